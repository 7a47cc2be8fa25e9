/* An application's own CUDA streams, graphs and contexts. */
#include "runtime/memory.h"
#include "runtime/shared.h"

#include "base/driver.h"

#include <cuda_runtime_api.h>
#include <semaphore.h>

#define assert_cuda(call) assert_int_equal(call, cudaSuccess)

static int (*create_context)(struct CUctx_st **, unsigned, int);
static int (*destroy_context)(struct CUctx_st *);
static int (*pop_context)(struct CUctx_st **);
static int (*current_context)(struct CUctx_st **);

static int start_cuda(void **state) {
    (void)state;
    const char *const files[] = {"libcuda.so.1", NULL};
    const wf_symbol symbols[] = {{"cuCtxCreate_v2", &create_context},
                                 {"cuCtxDestroy_v2", &destroy_context},
                                 {"cuCtxPopCurrent_v2", &pop_context},
                                 {"cuCtxGetCurrent", &current_context}};
    assert_ok(wf_load_library(files, symbols, WF_COUNT(symbols), &err));
    return cudaSetDevice((int)device->found.index);
}

static device_batch start(void) {
    make_net();
    assert_ok(wf_runner_create(net, &runner, &err));
    return upload_batch(net, MAX_BATCH, expected.inputs);
}

static cudaStream_t make_stream(void) {
    cudaStream_t stream;
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static wf_status enqueue(cudaStream_t stream, const device_batch *b, wf_error *err) {
    wf_cuda_buffer buffers[2 * PORTS];
    describe_for_cuda(b, buffers);
    return wf_runner_enqueue_cuda(runner, stream, b->batch, buffers, buffers + PORTS, err);
}

static void wait_at(void *gate) {
    sem_wait(gate);
}

static void batches_run_in_turn_across_streams_and_nothing_waits(void **state) {
    (void)state;
    device_batch first = start(), second = upload_batch(net, 2, expected.inputs);
    cudaStream_t streams[] = {make_stream(), make_stream()};
    sem_t gate;
    sem_init(&gate, 0, 0);
    assert_cuda(cudaLaunchHostFunc(streams[0], wait_at, &gate));
    wf_status status = enqueue(streams[0], &first, NULL) | enqueue(streams[1], &second, NULL);
    wf_sleep(0.02);
    cudaError_t held = cudaStreamQuery(streams[1]);
    sem_post(&gate);
    assert_int_equal(status, WF_OK);
    assert_int_equal(held, cudaErrorNotReady);
    end_test(state); /* with both in flight */
    assert_cuda(cudaStreamSynchronize(streams[1]));
    assert_batch_holds(&first, &expected);
    assert_batch_holds(&second, &expected);
    cudaStreamDestroy(streams[0]);
    cudaStreamDestroy(streams[1]);
    free_batch(&first);
    free_batch(&second);
}

static void check_capture(void) {
    device_batch b = start();
    cudaStream_t stream = make_stream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(enqueue(stream, &b, &err));
    assert_ok(enqueue(stream, &b, &err));
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    float *untouched = download_output(&b, 0);
    assert_true(isnan(untouched[0]));
    free(untouched);
    for (int generation = 0; generation < 2; generation++) {
        assert_cuda(cudaGraphLaunch(executable, stream));
        assert_cuda(cudaStreamSynchronize(stream));
        assert_batch_holds(&b, generation ? &other_expected : &expected);
        assert_ok(wf_net_set_weights(net, other_model, &err));
    }
    assert_runner_gives(runner, &b, &other_expected);
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
    free_batch(&b);
}

static void a_batch_can_be_captured_with_either_gemm(void **state) {
    check_capture();
    end_test(state);
    start_test(state);
    params.gemm =
        *wf_device_vendor_gemm(wf_device_get_info(device)) ? WF_GEMM_CUBLAS : WF_GEMM_NATIVE;
    check_capture();
}

static void assert_input_gives(const device_batch *good, void *pointer, const char *words) {
    device_batch b = *good;
    b.places[0] = (wf_place){&(wf_buffer){.native = pointer, .bytes = b.bytes[0]}, 0};
    if (words) {
        assert_fails(enqueue_batch(runner, &b, &err), WF_INVALID, words);
        return;
    }
    assert_cuda(cudaMemcpy(pointer, expected.inputs[0], b.bytes[0], cudaMemcpyDefault));
    assert_runner_gives(runner, &b, &expected);
}

static void any_memory_of_the_context_serves_and_no_other(void **state) {
    (void)state;
    device_batch b = start();
    struct CUctx_st *other;
    void *foreign, *plain, *pinned;
    assert_cuda(create_context(&other, 0, (int)device->found.index));
    assert_cuda(cudaMalloc(&foreign, b.bytes[0]));
    cudaStream_t foreign_stream = make_stream();
    assert_cuda(pop_context(&other));
    assert_input_gives(&b, foreign, "input 0: it belongs to another context");
    assert_input_gives(&b, expected.inputs[0], "not memory that CUDA knows");
    assert_fails(enqueue(foreign_stream, &b, &err), WF_INVALID,
                 "stream belongs to another context");
    assert_cuda(destroy_context(other));

    assert_cuda(cudaMalloc(&plain, b.bytes[0]));
    assert_cuda(cudaMallocHost(&pinned, b.bytes[0]));
    assert_input_gives(&b, plain, NULL);
    assert_input_gives(&b, pinned, NULL);
    cudaFree(plain);
    cudaFreeHost(pinned);
    free_batch(&b);
}

static void weights_go_to_a_second_context(void **state) {
    (void)state;
    struct CUctx_st *primary, *second, *current;
    wf_device *adopted = NULL;
    wf_net *copy = NULL;
    make_net();
    assert_cuda(current_context(&primary));
    assert_cuda(create_context(&second, 0, (int)device->found.index));
    assert_ok(wf_device_adopt_cuda(NULL, &adopted, &err));
    assert_cuda(pop_context(&second));
    assert_string_equal(wf_device_get_info(adopted)->id, device->found.id);
    assert_ok(wf_net_create_from(adopted, model, &params, net, &copy, &err));
    assert_int_equal(wf_net_get_memory(copy)->peer_bytes, wf_net_get_memory(copy)->weight_bytes);
    assert_net_gives(copy, &expected);

    assert_ok(wf_runner_create(copy, &runner, &err));
    device_batch b = upload_batch(copy, 3, expected.inputs);
    assert_runner_gives(runner, &b, &expected);
    free_batch(&b);
    end_test(state);
    wf_net_destroy(copy);
    wf_device_destroy(adopted);
    assert_cuda(current_context(&current));
    assert_ptr_equal(current, primary);
    assert_cuda(destroy_context(second));
}

int test_cuda(void) {
    const struct CMUnitTest tests[] = {TEST(batches_run_in_turn_across_streams_and_nothing_waits),
                                       TEST(a_batch_can_be_captured_with_either_gemm),
                                       TEST(any_memory_of_the_context_serves_and_no_other),
                                       TEST(weights_go_to_a_second_context)};
    return cmocka_run_group_tests(tests, start_cuda, NULL);
}
