/* An application with its own CUDA context, streams, graph, memory and allocator. */
#include "faults/cuda_null.h"
#include "faults/scenarios.h"

#include <winofuse/cuda.h>

typedef struct application {
    CUcontext context;
    CUstream streams[2];
    wf_cuda_buffer buffers[1 + OUTPUTS], workspace;
} application;

static void *allocate(void *user, size_t bytes) {
    CUdeviceptr address = 0;
    OWN(cuMemAlloc(&address, bytes));
    return (void *)address;
}

static void deallocate(void *user, void *block, size_t bytes) {
    OWN(cuMemFree((CUdeviceptr)block));
}

static void start(application *app) {
    cuDevicePrimaryCtxRetain(&app->context, 1);
    cuCtxPushCurrent(app->context);
    for (int i = 0; i < 2; i++)
        cuStreamCreate(&app->streams[i], CU_STREAM_NON_BLOCKING);
    for (size_t i = 0; i < WF_COUNT(app->buffers); i++)
        app->buffers[i] = (wf_cuda_buffer){allocate(NULL, BUFFER_BYTES), BUFFER_BYTES};
}

static void stop(application *app) {
    for (int i = 0; i < 2; i++) {
        cuStreamSynchronize(app->streams[i]);
        cuStreamDestroy(app->streams[i]);
    }
    for (size_t i = 0; i < WF_COUNT(app->buffers); i++)
        deallocate(NULL, app->buffers[i].pointer, 0);
    deallocate(NULL, app->workspace.pointer, 0);
    CUcontext left;
    if (cuCtxPopCurrent(&left) || left != app->context || cu_current())
        complain("the current context has changed");
    cuDevicePrimaryCtxRelease(1);
}

static void enqueue(const application *app, wf_runner *runner, int stream) {
    STEP(wf_runner_enqueue_cuda(runner, app->streams[stream], MAX_BATCH, app->buffers,
                                app->buffers + 1, &err));
}

static void capture(const application *app, wf_runner *runner) {
    CUgraph graph;
    OWN(cuStreamBeginCapture(app->streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    enqueue(app, runner, 0);
    OWN(cuStreamEndCapture(app->streams[0], &graph));
    current.work += graph->work;
    OWN(cuGraphDestroy(graph));
}

static wf_runner *make_guest(application *app, wf_net *net) {
    wf_runner *runner = NULL;
    app->workspace.bytes = net ? wf_net_get_memory(net)->workspace_bytes : 1;
    OWN(app->workspace.pointer = (void *)cu_workspace(app->workspace.bytes));
    STEP(wf_runner_create_cuda(net, app->workspace, &runner, &err));
    return runner;
}

/* Batches are in flight when a workspace goes back to the pool, and when the weights change. */
static void run_batches(application *app, wf_net *net) {
    wf_runner *guest = make_guest(app, net), *own = NULL;
    enqueue(app, guest, 0);
    enqueue(app, guest, 1);
    capture(app, guest);
    STEP(wf_runner_create(net, &own, &err));
    enqueue(app, own, 0);
    wf_runner_destroy(own);
    STEP(wf_net_set_weights(net, models[1], &err));
    wf_net_destroy(net);
    enqueue(app, guest, 0);
    wf_runner_destroy(guest);
}

/* With `detail`, memory comes from the application's allocator. */
void use_cuda_runners(const scenario *s) {
    application app;
    wf_device *device = NULL;
    wf_net_params params = params_of(s);
    OWN(start(&app));
    params.slots = WF_NO_SLOTS;
    params.allocate = s->detail ? allocate : NULL;
    params.deallocate = s->detail ? deallocate : NULL;
    arm();
    STEP(wf_device_adopt_cuda(NULL, &device, &err));
    wf_net *net = make_net(device, &params);
    wf_device_destroy(device);
    run_batches(&app, net);
    OWN(stop(&app));
}
