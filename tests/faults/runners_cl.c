/* An application with its own OpenCL context, queues, buffers and allocator. */
#include "faults/scenarios.h"

#include <winofuse/opencl.h>

#define WORKSPACE_OFFSET 4096

typedef struct application {
    cl_device_id id;
    cl_context context;
    cl_command_queue queues[2]; /* in order, and out of order */
    cl_mem buffers[1 + OUTPUTS];
    cl_event ready[2];
} application;

static void *allocate(void *context, size_t bytes) {
    return clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
}

static void deallocate(void *context, void *block, size_t bytes) {
    machine_lock();
    check_unused(block, NULL, "deallocate");
    machine_unlock();
    OWN(clReleaseMemObject(block));
}

static void start(application *app) {
    cl_platform_id platform;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &app->id, NULL);
    app->context = clCreateContext(NULL, 1, &app->id, NULL, NULL, NULL);
    for (int i = 0; i < 2; i++) {
        app->queues[i] = clCreateCommandQueue(app->context, app->id,
                                              i ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0, NULL);
        clEnqueueMarkerWithWaitList(app->queues[i], 0, NULL, &app->ready[i]);
        clFlush(app->queues[i]);
    }
    for (size_t i = 0; i < WF_COUNT(app->buffers); i++)
        app->buffers[i] = allocate(app->context, BUFFER_BYTES);
}

static void stop(application *app) {
    for (int i = 0; i < 2; i++) {
        clFinish(app->queues[i]);
        clReleaseEvent(app->ready[i]);
        clReleaseCommandQueue(app->queues[i]);
    }
    for (size_t i = 0; i < WF_COUNT(app->buffers); i++)
        clReleaseMemObject(app->buffers[i]);
    clReleaseContext(app->context);
}

static void enqueue(const application *app, wf_runner *runner, int queue, cl_uint wait_count) {
    const cl_mem *b = app->buffers;
    const wf_cl_buffer input = {b[0]}, outputs[OUTPUTS] = {{b[1]}, {b[2]}, {b[3]}};
    cl_event done = NULL;
    if (STEP(wf_runner_enqueue_cl(runner, app->queues[queue], MAX_BATCH, &input, outputs,
                                  wait_count, app->ready, &done, &err)))
        OWN(clReleaseEvent(done));
}

static void enqueue_timed(const application *app, wf_runner *runner) {
    const cl_mem *b = app->buffers;
    const wf_cl_buffer input = {b[0]}, outputs[OUTPUTS] = {{b[1]}, {b[2]}, {b[3]}};
    cl_event first = NULL, last = NULL;
    if (STEP(wf_runner_enqueue_timed_cl(runner, app->queues[0], MAX_BATCH, &input, outputs, 0, NULL,
                                        &first, &last, &err))) {
        OWN(clReleaseEvent(first));
        OWN(clReleaseEvent(last));
    }
}

/* On a sub-buffer, which the application releases at once. */
static wf_runner *make_guest(const application *app, wf_net *net) {
    cl_buffer_region region = {WORKSPACE_OFFSET, net ? wf_net_get_memory(net)->workspace_bytes : 1};
    cl_mem whole, part;
    OWN(whole = allocate(app->context, region.origin + region.size));
    OWN(part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL));
    wf_runner *runner = NULL;
    STEP(wf_runner_create_cl(net, (wf_cl_buffer){part}, &runner, &err));
    OWN(clReleaseMemObject(part));
    OWN(clReleaseMemObject(whole));
    return runner;
}

/* Batches are in flight when a workspace goes back to the pool, and when the weights change. */
static void run_batches(const application *app, wf_net *net) {
    wf_runner *guest = make_guest(app, net), *first = NULL, *second = NULL;
    enqueue(app, guest, 0, 0);
    enqueue(app, guest, 1, 1);
    enqueue(app, guest, 0, 2);
    STEP(wf_runner_create(net, &first, &err));
    enqueue(app, first, 0, 0);
    wf_runner_destroy(first);
    STEP(wf_runner_create(net, &second, &err));
    enqueue(app, guest, 1, 0);
    STEP(wf_net_set_weights(net, models[1], &err));
    wf_net_destroy(net);
    enqueue_timed(app, second);
    wf_runner_destroy(guest);
    wf_runner_destroy(second);
}

/* With `detail`, memory comes from the application's allocator. */
void use_cl_runners(const scenario *s) {
    application app;
    wf_device *device = NULL;
    wf_net_params params = params_of(s);
    start(&app);
    params.slots = WF_NO_SLOTS;
    params.allocate = s->detail ? allocate : NULL;
    params.deallocate = s->detail ? deallocate : NULL;
    params.allocator_user = app.context;
    arm();
    STEP(wf_device_adopt_cl(app.context, app.id, &device, &err));
    wf_net *net = make_net(device, &params);
    wf_device_destroy(device);
    run_batches(&app, net);
    OWN(stop(&app));
}
