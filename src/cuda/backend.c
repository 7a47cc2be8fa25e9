/* Kernels and graphs, and the module's table. */
#include "cuda/module.h"

#include "cuda/nvrtc.h"

#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

struct wf_kernel {
    wf_context *context;
    CUmodule module;
    CUfunction function;
    uint32_t group, local_bytes;
    bool overlaps;
};

struct wf_recording {
    wf_context *context;
    CUgraphExec graph;
};

static void kernel_destroy(wf_kernel *kernel) {
    if (kernel && kernel->module) {
        wf_cu_settle(kernel->context);
        WF_ALWAYS(kernel->context, cuModuleUnload, kernel->module);
    }
    free(kernel);
}

static wf_status load_kernel(wf_kernel *kernel, const char *name, const char *image,
                             wf_error *err) {
    WF_CU(kernel->context, cuModuleLoadData, &kernel->module, image);
    WF_CU(kernel->context, cuModuleGetFunction, &kernel->function, kernel->module, name);
    WF_CU(kernel->context, cuFuncSetAttribute, kernel->function,
          CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)kernel->local_bytes);
    return WF_OK;
}

static wf_status load(wf_context *context, const wf_kernel_spec *spec, const wf_binary *binary,
                      wf_kernel **out, wf_error *err) {
    wf_kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a kernel");
    *kernel = (wf_kernel){context, NULL, NULL, spec->group, spec->local_bytes, spec->overlaps};
    wf_status status = load_kernel(kernel, spec->name, binary->data, err);
    if (status == WF_OK)
        *out = kernel;
    else
        kernel_destroy(kernel);
    return status;
}

static wf_status compile(wf_context *context, const wf_kernel_spec *spec, const char *source,
                         wf_binary *binary, wf_kernel **out, wf_error *err) {
    wf_binary image = {0};
    wf_status status = wf_nvrtc_compile(spec->name, source, context->capability, &image, NULL, err);
    if (status == WF_OK)
        status = load(context, spec, &image, out, err);
    if (binary)
        *binary = image;
    else
        free(image.data);
    return status;
}

/* NVRTC's guide allows distinct programs on distinct threads, and WF_CU makes the context current
 * on whichever thread calls. */
static void describe_compiler(wf_context *context, wf_compiler *out) {
    wf_nvrtc_identify(context->capability, out->identity, sizeof out->identity);
    out->parallel = out->worth_caching = true;
}

static wf_status launch_kernel(wf_queue *queue, const wf_launch *launch, double *seconds,
                               wf_error *err) {
    const wf_kernel *kernel = launch->kernel;
    uint64_t values[WF_MAX_LAUNCH_ARGS]; /* little-endian, so they serve as 32 bits too */
    void *pointers[WF_MAX_LAUNCH_ARGS + 1];
    pointers[launch->arg_count] = NULL; /* for tools that do not know the kernel */
    for (uint32_t i = 0; i < launch->arg_count; i++) {
        const wf_launch_arg *arg = &launch->args[i];
        values[i] = arg->is_buffer ? wf_cu_address(arg->buffer) : arg->value;
        pointers[i] = &values[i];
    }
    CUlaunchAttribute overlap = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {
        launch->groups,  1, 1, kernel->group, 1, 1, kernel->local_bytes, queue->stream, &overlap,
        kernel->overlaps};
    WF_TRY(wf_cu_start_timer(queue, seconds, err));
    WF_CU(queue->context, cuLaunchKernelEx, &config, kernel->function, pointers, NULL);
    return wf_cu_stop_timer(queue, seconds, err);
}

static wf_status record_begin(wf_queue *queue, wf_error *err) {
    WF_CU(queue->context, cuStreamBeginCapture, queue->stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    return WF_OK;
}

static wf_status record_end(wf_queue *queue, wf_recording **out, wf_error *err) {
    CUgraph captured = NULL;
    WF_CU_ALWAYS(queue->context, cuStreamEndCapture, queue->stream, &captured);
    wf_recording *recording = *out = calloc(1, sizeof *recording);
    CUresult code = CUDA_ERROR_OUT_OF_MEMORY;
    if (recording) {
        recording->context = queue->context;
        code = WF_IN(queue->context, cuGraphInstantiateWithFlags, &recording->graph, captured, 0);
    }
    WF_ALWAYS(queue->context, cuGraphDestroy, captured);
    return wf_cu_check(code, "cuGraphInstantiate", err);
}

static wf_status replay(wf_queue *queue, wf_recording *recording, wf_error *err) {
    WF_CU(queue->context, cuGraphLaunch, recording->graph, queue->stream);
    return WF_OK;
}

static void recording_destroy(wf_recording *recording) {
    if (recording && recording->graph)
        WF_ALWAYS(recording->context, cuGraphExecDestroy, recording->graph);
    free(recording);
}

static void name_range(const char *name) {
    if (name)
        nvtxRangePushA(name);
    else
        nvtxRangePop();
}

WF_API const wf_backend wf_cuda_backend = {
    .version = WF_VERSION,
    .enumerate = wf_cu_enumerate,
    .open = wf_cu_open,
    .adopt = wf_cu_adopt,
    .close = wf_cu_close,
    .queue_create = wf_cu_queue_create,
    .queue_destroy = wf_cu_queue_destroy,
    .settle = wf_cu_settle,
    .flush = wf_cu_flush,
    .poll = wf_cu_poll,
    .finish = wf_cu_finish,
    .visit_begin = wf_cu_visit_begin,
    .visit_end = wf_cu_visit_end,
    .alloc = wf_cu_alloc,
    .inspect = wf_cu_inspect,
    .view = wf_cu_view,
    .free = wf_cu_free,
    .fill = wf_cu_fill,
    .write = wf_cu_write,
    .read = wf_cu_read,
    .reach = wf_cu_reach,
    .copy = wf_cu_copy,
    .staging_create = wf_cu_staging_create,
    .staging_destroy = wf_cu_staging_destroy,
    .to_device = wf_cu_to_device,
    .to_host = wf_cu_to_host,
    .describe_compiler = describe_compiler,
    .compile = compile,
    .load = load,
    .kernel_destroy = kernel_destroy,
    .launch = launch_kernel,
    .gemm = wf_cu_gemm,
    .load_gemm = wf_cu_load_gemm,
    .prepare_gemm = wf_cu_prepare_gemm,
    .gemm_workspace_bytes = WF_CUBLAS_WORKSPACE_BYTES,
    .gemm_address = wf_cu_gemm_address,
    .records_copies = true,
    .record_begin = record_begin,
    .record_end = record_end,
    .replay = replay,
    .recording_destroy = recording_destroy,
    .name_range = name_range,
};
