#include "plain.h"

#include <winofuse/opencl.h>

static cl_context context;
static cl_mem on_device;
static void *pinned;
static size_t copy_bytes;

static struct {
    cl_command_queue queue;
    wf_runner *runner;
    uint32_t batch;
    wf_cl_buffer buffers[1 + OUTPUTS];
} lanes[LANES];

static cl_mem create_buffer(cl_mem_flags flags, size_t bytes, const void *contents) {
    cl_int code;
    cl_mem memory = clCreateBuffer(context, flags, bytes, (void *)contents, &code);
    check(code, "clCreateBuffer");
    return memory;
}

static void start(wf_device *device, size_t bytes) {
    cl_device_id id;
    cl_int code;
    CHECK(wf_device_get_cl(device, &context, &id, &last_error));
    for (int i = 0; i < LANES; i++) {
        lanes[i].queue = clCreateCommandQueue(context, id, 0, &code);
        check(code, "clCreateCommandQueue");
    }
    copy_bytes = bytes;
    on_device = create_buffer(0, bytes, NULL);
    pinned =
        clEnqueueMapBuffer(lanes[0].queue, create_buffer(CL_MEM_ALLOC_HOST_PTR, bytes, NULL),
                           CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, &code);
    check(code, "clEnqueueMapBuffer");
}

static void copy(wf_direction direction) {
    cl_command_queue queue = lanes[0].queue;
    if (direction == WF_TO_DEVICE)
        CHECK(
            clEnqueueWriteBuffer(queue, on_device, CL_FALSE, 0, copy_bytes, pinned, 0, NULL, NULL));
    else
        CHECK(
            clEnqueueReadBuffer(queue, on_device, CL_FALSE, 0, copy_bytes, pinned, 0, NULL, NULL));
    CHECK(clFinish(queue));
}

static void load(int lane, wf_net *net, uint32_t batch, const void *input) {
    wf_cl_buffer *buffers = lanes[lane].buffers;
    CHECK(wf_runner_create(net, &lanes[lane].runner, &last_error));
    lanes[lane].batch = batch;
    buffers[0].memory =
        create_buffer(CL_MEM_COPY_HOST_PTR, batch * wf_net_input_bytes(net, 0), input);
    for (uint32_t i = 0; i < OUTPUTS; i++)
        buffers[1 + i].memory = create_buffer(0, batch * wf_net_output_bytes(net, i), NULL);
}

static void enqueue(int lane) {
    const wf_cl_buffer *buffers = lanes[lane].buffers;
    CHECK(wf_runner_enqueue_cl(lanes[lane].runner, lanes[lane].queue, lanes[lane].batch, buffers,
                               buffers + 1, 0, NULL, NULL, &last_error));
    CHECK(clFlush(lanes[lane].queue));
}

static void finish(int lane) {
    CHECK(clFinish(lanes[lane].queue));
}

static void unload(int lane) {
    wf_runner_destroy(lanes[lane].runner);
    for (int i = 0; i <= OUTPUTS; i++)
        clReleaseMemObject(lanes[lane].buffers[i].memory);
}

const plain_api plain_opencl = {start, copy, load, enqueue, finish, unload};
