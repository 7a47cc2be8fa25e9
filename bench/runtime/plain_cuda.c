#include "plain.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>
#include <winofuse/cuda.h>

static void *on_device, *pinned;
static size_t copy_bytes;

static struct {
    cudaStream_t stream;
    wf_runner *runner;
    cudaGraphExec_t graph;
    wf_cuda_buffer buffers[1 + OUTPUTS];
} lanes[LANES];

static void start(wf_device *device, size_t bytes) {
    CHECK(cudaSetDevice((int)strtol(wf_device_get_info(device)->id + strlen("cuda:"), NULL, 10)));
    for (int i = 0; i < LANES; i++)
        CHECK(cudaStreamCreateWithFlags(&lanes[i].stream, cudaStreamNonBlocking));
    copy_bytes = bytes;
    CHECK(cudaMalloc(&on_device, bytes));
    CHECK(cudaMallocHost(&pinned, bytes));
}

static void finish(int lane) {
    CHECK(cudaStreamSynchronize(lanes[lane].stream));
}

static void copy(wf_direction direction) {
    void *to = direction == WF_TO_DEVICE ? on_device : pinned;
    const void *from = direction == WF_TO_DEVICE ? pinned : on_device;
    CHECK(cudaMemcpyAsync(to, from, copy_bytes, cudaMemcpyDefault, lanes[0].stream));
    finish(0);
}

/* As a graph, like a slot's batch. */
static void load(int lane, wf_net *net, uint32_t batch, const void *input) {
    wf_cuda_buffer *buffers = lanes[lane].buffers;
    cudaStream_t stream = lanes[lane].stream;
    cudaGraph_t graph;
    CHECK(wf_runner_create(net, &lanes[lane].runner, &last_error));
    for (uint32_t i = 0; i <= OUTPUTS; i++) {
        buffers[i].bytes =
            batch * (i ? wf_net_output_bytes(net, i - 1) : wf_net_input_bytes(net, 0));
        CHECK(cudaMalloc(&buffers[i].pointer, buffers[i].bytes));
    }
    CHECK(cudaMemcpyAsync(buffers[0].pointer, input, buffers[0].bytes, cudaMemcpyDefault, stream));
    finish(lane);
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(wf_runner_enqueue_cuda(lanes[lane].runner, stream, batch, buffers, buffers + 1,
                                 &last_error));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&lanes[lane].graph, graph, 0));
    CHECK(cudaGraphDestroy(graph));
}

static void enqueue(int lane) {
    CHECK(cudaGraphLaunch(lanes[lane].graph, lanes[lane].stream));
}

static void unload(int lane) {
    CHECK(cudaGraphExecDestroy(lanes[lane].graph));
    wf_runner_destroy(lanes[lane].runner);
    for (int i = 0; i <= OUTPUTS; i++)
        CHECK(cudaFree(lanes[lane].buffers[i].pointer));
}

const plain_api plain_cuda = {start, copy, load, enqueue, finish, unload};
