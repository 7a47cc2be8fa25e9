/* The null driver's streams, events, graphs and kernels. */
#include "faults/cuda_null.h"

struct CUevent_st {
    command *recorded;
};

struct CUmod_st {
    CUcontext context;
    int local_bytes;
};

/* Nothing else may be asked of a stream while it captures. */
static void check_stream(CUstream stream, const char *call) {
    ledger_check(stream, call);
    if (stream->capture && !device_is_lost())
        complain("%s got a stream that is capturing", call);
}

void cu_enqueue(CUstream stream) {
    ledger_check(stream, "a command");
    if (stream->capture) {
        stream->capture->work++;
    } else {
        stream->last = command_after(stream->last, NULL);
        current.work++;
    }
}

void cu_use(CUstream stream, const void *memory, bool writes, const char *call) {
    CUgraph graph = stream->capture;
    if (!graph)
        command_uses(stream->last, memory, writes, call);
    else if (graph->use_count < MAX_GRAPH_USES)
        graph->uses[graph->use_count++] = (struct graph_use){memory, writes};
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    BEGIN(NULL);
    *stream = cu_make(sizeof **stream, __func__);
    (*stream)->context = cu_current();
    return cu_end(CUDA_SUCCESS);
}

CUresult cuStreamDestroy(CUstream stream) {
    return cu_release(stream, __func__);
}

/* The errors of a wait are those of the work, which has then ended. */
CUresult cuStreamSynchronize(CUstream stream) {
    CUresult code = cu_begin(__func__, NULL);
    check_stream(stream, __func__);
    command_wait(stream->last);
    return cu_end(code);
}

CUresult cuStreamQuery(CUstream stream) {
    BEGIN(NULL);
    check_stream(stream, __func__);
    return cu_end(command_poll(stream->last) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    BEGIN(NULL);
    *context = stream->context;
    return cu_end(CUDA_SUCCESS);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    BEGIN(NULL);
    check_stream(stream, __func__);
    stream->last = command_after(stream->last, event->recorded);
    return cu_end(CUDA_SUCCESS);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    BEGIN(NULL);
    *event = cu_make(sizeof **event, __func__);
    return cu_end(CUDA_SUCCESS);
}

CUresult cuEventDestroy(CUevent event) {
    return cu_release(event, __func__);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    BEGIN(stream->context);
    check_stream(stream, __func__);
    event->recorded = stream->last;
    return cu_end(CUDA_SUCCESS);
}

CUresult cuEventSynchronize(CUevent event) {
    CUresult code = cu_begin(__func__, NULL);
    command_wait(event->recorded);
    return cu_end(code);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    BEGIN(NULL);
    *milliseconds = 10;
    return cu_end(CUDA_SUCCESS);
}

/* ---- Graphs ---- */

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    BEGIN(NULL);
    *status = stream->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return cu_end(CUDA_SUCCESS);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    BEGIN(stream->context);
    check_stream(stream, __func__);
    stream->capture = trial_memory(sizeof *stream->capture);
    return cu_end(CUDA_SUCCESS);
}

/* A capture that fails has ended too. */
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    CUresult code = cu_begin(__func__, NULL);
    *graph = code ? NULL : stream->capture;
    if (*graph)
        ledger_add(*graph, __func__);
    stream->capture = NULL;
    return cu_end(code);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long flags) {
    BEGIN(NULL);
    ledger_check(graph, __func__);
    *out = cu_make(sizeof graph, __func__);
    *(CUgraph *)*out = graph;
    return cu_end(CUDA_SUCCESS);
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
    BEGIN(stream->context);
    ledger_check(exec, __func__);
    const struct CUgraph_st *graph = *(CUgraph *)exec;
    stream->last = command_after(stream->last, NULL);
    current.work += graph->work;
    for (const struct graph_use *u = graph->uses; u < graph->uses + graph->use_count; u++) {
        ledger_check(u->memory, __func__);
        cu_use(stream, u->memory, u->writes, "graph");
    }
    return cu_end(CUDA_SUCCESS);
}

CUresult cuGraphDestroy(CUgraph graph) {
    return cu_release(graph, __func__);
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
    return cu_release(exec, __func__);
}

/* ---- Kernels: a module is its own function ---- */

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    BEGIN(NULL);
    if (strcmp(image, "image") != 0)
        complain("cuModuleLoadData got what no compiler gave");
    *module = cu_make(sizeof **module, __func__);
    **module = (struct CUmod_st){cu_current(), 48 << 10};
    return cu_end(CUDA_SUCCESS);
}

CUresult cuModuleUnload(CUmodule module) {
    machine_lock();
    check_unused(module, NULL, __func__);
    return cu_end(cu_release(module, __func__));
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    BEGIN(module->context);
    *function = (CUfunction)module;
    return cu_end(CUDA_SUCCESS);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute name, int value) {
    BEGIN(NULL);
    ((CUmodule)function)->local_bytes = value;
    return cu_end(CUDA_SUCCESS);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra) {
    CUmodule module = (CUmodule)function;
    BEGIN(module->context);
    if (!config->gridDimX || config->gridDimX > INT32_MAX || config->blockDimX > 1024 ||
        (int)config->sharedMemBytes > module->local_bytes)
        complain("cuLaunchKernelEx got a grid, a block or shared memory past the limits");
    cu_enqueue(config->hStream);
    cu_use(config->hStream, module, false, "kernel");
    for (; *arguments; arguments++)
        if (*(CUdeviceptr *)*arguments >= FIRST_ADDRESS)
            cu_use_address(config->hStream, *(CUdeviceptr *)*arguments, 0, false, "kernel");
    return cu_end(CUDA_SUCCESS);
}
