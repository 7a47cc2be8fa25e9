/* The building blocks on a context, a queue and buffers of the test's own. */
#include "builder/plain.h"
#include "device/harness.h"

#include <winofuse/opencl.h>

#define BATCH 3
#define OFFSET_BYTES 20
#define CHANNELS 10
#define SIDE 8

static cl_context context;
static cl_command_queue queue;
static wf_device *adopted;

static int adopt(void **state) {
    (void)state;
    cl_context theirs;
    cl_device_id id;
    assert_ok(wf_device_get_cl(device, &theirs, &id, &err));
    context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, id, 0, NULL);
    assert_non_null(queue);
    assert_ok(wf_device_adopt_cl(context, id, &adopted, &err));
    return 0;
}

static int release(void **state) {
    wf_device_destroy(adopted);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return free_plain(state);
}

typedef struct block_run {
    wf_net *net;
    wf_runner *runner;
    wf_layout layout;
} block_run;

/* Destroys the model. */
static block_run start_run(wf_model *model, wf_layout layout) {
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = BATCH;
    params.slots = WF_NO_SLOTS;
    params.gemm = WF_GEMM_NATIVE;
    params.layout = layout;
    block_run run = {.layout = layout};
    assert_ok(wf_net_create(adopted, model, &params, &run.net, &err));
    require(!wf_net_warning(run.net, 0), "%s", wf_net_warning(run.net, 0));
    assert_ok(wf_runner_create(run.net, &run.runner, &err));
    wf_model_destroy(model);
    return run;
}

static void end_run(block_run run) {
    wf_runner_destroy(run.runner);
    wf_net_destroy(run.net);
}

static float *laid_out(const plain batch[BATCH], wf_layout layout) {
    size_t count = count_of(batch[0]), channels = batch[0].channels, points = count / channels;
    float *values = new_floats(BATCH * count);
    for (size_t n = 0; n < BATCH; n++)
        for (size_t i = 0; i < count; i++)
            values[n * count + i] =
                batch[n].at[layout == WF_LAYOUT_NHWC ? i % channels * points + i / channels : i];
    return values;
}

static void assert_gives(block_run run, const plain inputs[BATCH], const plain expected[BATCH]) {
    size_t in_bytes = BATCH * count_of(inputs[0]) * sizeof(float);
    size_t count = BATCH * count_of(expected[0]);
    cl_mem memory = clCreateBuffer(context, CL_MEM_READ_WRITE,
                                   OFFSET_BYTES + in_bytes + count * sizeof(float), NULL, NULL);
    wf_cl_buffer in = {memory, OFFSET_BYTES}, out = {memory, OFFSET_BYTES + in_bytes};
    float *got = new_floats(count);
    assert_int_equal(clEnqueueWriteBuffer(queue, memory, CL_FALSE, in.offset_bytes, in_bytes,
                                          laid_out(inputs, run.layout), 0, NULL, NULL),
                     CL_SUCCESS);
    assert_ok(wf_runner_enqueue_cl(run.runner, queue, BATCH, &in, &out, 0, NULL, NULL, &err));
    assert_int_equal(clEnqueueReadBuffer(queue, memory, CL_TRUE, out.offset_bytes,
                                         count * sizeof(float), got, 0, NULL, NULL),
                     CL_SUCCESS);
    clReleaseMemObject(memory);
    bool half = wf_net_get_params(run.net)->precision == WF_PRECISION_FP16;
    assert_near(got, laid_out(expected, run.layout), count, half ? 2e-2 : 2e-4);
}

static plain seeded_board(uint32_t height, uint32_t width) {
    return (plain){CHANNELS, height, width, seeded((size_t)CHANNELS * height * width, 0, 1).data};
}

static void one_convolution(void **state) {
    (void)state;
    for (wf_layout layout = WF_LAYOUT_NCHW; layout <= WF_LAYOUT_NHWC; layout++) {
        wf_weights weights = seeded_weights(7, 9 * CHANNELS);
        wf_conv_params params = WF_CONV_PARAMS_INIT;
        params.channels = CHANNELS;
        params.height = 6;
        params.width = 7;
        params.filters = 7;
        params.stride = 2;
        params.activation = WF_MISH;
        params.weights = &weights;
        wf_model *model = NULL;
        assert_ok(wf_model_conv(&params, &model, &err));

        plain inputs[BATCH], expected[BATCH];
        for (int n = 0; n < BATCH; n++) {
            inputs[n] = seeded_board(6, 7);
            expected[n] = plain_activation(plain_conv(inputs[n], 3, 2, 1, &weights), WF_MISH);
        }
        block_run run = start_run(model, layout);
        assert_gives(run, inputs, expected);
        end_run(run);
    }
}

static wf_model *tower(const wf_block *blocks, size_t count) {
    wf_tower_params params = {sizeof params, CHANNELS, SIDE, SIDE, WF_RELU, blocks, count};
    wf_model *model = NULL;
    assert_ok(wf_model_tower(&params, &model, &err));
    return model;
}

static void assert_tower(block_run run, const wf_block blocks[2]) {
    plain inputs[BATCH], expected[BATCH];
    for (int n = 0; n < BATCH; n++) {
        inputs[n] = seeded_board(SIDE, SIDE);
        expected[n] = plain_block(plain_block(inputs[n], &blocks[0], WF_RELU), &blocks[1], WF_RELU);
    }
    assert_gives(run, inputs, expected);
}

static void one_tower_through_generations(void **state) {
    (void)state;
    for (wf_layout layout = WF_LAYOUT_NCHW; layout <= WF_LAYOUT_NHWC; layout++) {
        wf_block blocks[] = {seeded_block(CHANNELS, 2), seeded_block(CHANNELS, 1)};
        block_run run = start_run(tower(blocks, 2), layout);
        assert_tower(run, blocks);
        for (uint32_t generation = 0; generation < 2; generation++) {
            blocks[generation] = seeded_block(CHANNELS, 2 - generation);
            wf_model *next = tower(blocks, 2);
            assert_ok(wf_net_set_weights(run.net, next, &err));
            wf_model_destroy(next);
            assert_tower(run, blocks);
        }
        wf_model *shorter = tower(blocks, 1);
        assert_int_equal(wf_net_set_weights(run.net, shorter, NULL), WF_INVALID);
        wf_model_destroy(shorter);
        assert_tower(run, blocks);
        end_run(run);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_convolution),
                                       cmocka_unit_test(one_tower_through_generations)};
    int status = start_tests(argc, argv);
    return status ? status : close_device(cmocka_run_group_tests(tests, adopt, release));
}
