/* The builder's steps on the reference device, their plans, and their errors. */
#include "builder/plain.h"
#include "graph/model.h"
#include "support/caps.h"

#define TOLERANCE 1e-5

static wf_builder *b;
static wf_error err;

static wf_model *finish(void) {
    wf_model *model = NULL;
    require_ok(wf_builder_finish(b, &model, &err), &err);
    return model;
}

/* Runs one position, and destroys the model. */
static void assert_gives(wf_model *model, const float *input, const float *expected, size_t count) {
    wf_device *device = NULL;
    wf_net *net = NULL;
    float *got = new_floats(count);
    assert_int_equal(wf_model_output(model, 0)->elements, count);
    require_ok(wf_device_open("reference", &device, &err), &err);
    require_ok(wf_net_create(device, model, NULL, &net, &err), &err);
    require_ok(wf_net_run(net, 1, (const void *[]){input}, &got, &err), &err);
    assert_near(got, expected, count, TOLERANCE);
    wf_net_destroy(net);
    wf_device_destroy(device);
    wf_model_destroy(model);
}

static void layers_match_plain_loops(void **state) {
    (void)state;
    wf_weights stem = seeded_weights(6, 3 * 25), head = seeded_weights(7, 6 * 4 * 5);
    wf_block blocks[] = {seeded_block(6, 0), seeded_block(6, 1), seeded_block(6, 2)};
    wf_batch_norm norm = seeded_norm(6);
    plain input = {3, 7, 9, seeded((size_t)3 * 7 * 9, 0, 1).data};

    wf_value x = wf_builder_input(b, "planes", 3, 7, 9);
    x = wf_builder_conv(b, x, 6, 5, 2, WF_PAD_HALF, &stem);
    x = wf_builder_activation(b, wf_builder_batch_norm(b, x, &norm), WF_RELU);
    plain y = plain_activation(plain_norm(plain_conv(input, 5, 2, 2, &stem), &norm), WF_RELU);
    for (size_t i = 0; i < WF_COUNT(blocks); i++) {
        x = wf_builder_block(b, x, &blocks[i], WF_MISH);
        y = plain_block(y, &blocks[i], WF_MISH);
    }
    uint32_t dims[3];
    wf_builder_shape(b, x, dims);
    assert_memory_equal(dims, ((uint32_t[]){6, 4, 5}), sizeof dims);
    wf_builder_output(b, "out", wf_builder_dense(b, wf_builder_batch_norm(b, x, &norm), 7, &head));

    wf_model *model = finish();
    assert_string_equal(wf_model_get_info(model)->format, "builder");
    assert_string_equal(wf_model_get_info(model)->description,
                        "7 convolutions of up to 6 filters, 5 dense layers, 2 SE, ReLU, Mish");
    assert_false(wf_model_get_info(model)->any_board);
    assert_gives(model, input.at, plain_dense(plain_norm(y, &norm), &head).at, 7);
}

static wf_value start(void) {
    return wf_builder_input(b, "planes", 2, 1, 2);
}

/* On the two channels {1, 2} and {3, 6}. */
#define assert_step(step, ...)                                                                     \
    do {                                                                                           \
        const float expected[] = {__VA_ARGS__};                                                    \
        wf_value x = start();                                                                      \
        wf_builder_output(b, "out", step);                                                         \
        assert_gives(finish(), (float[]){1, 2, 3, 6}, expected, WF_COUNT(expected));               \
    } while (0)

static void small_steps_give_what_they_say(void **state) {
    (void)state;
    const float two[] = {2, -1};
    assert_step(wf_builder_mean(b, x), 1.5f, 4.5f);
    assert_step(wf_builder_add(b, x, x), 2, 4, 6, 12);
    assert_step(wf_builder_add(b, x, wf_builder_max(b, x)), 3, 4, 9, 12);
    assert_step(wf_builder_multiply(b, x, wf_builder_max(b, x)), 2, 4, 18, 36);
    assert_step(wf_builder_multiply(b, x, wf_builder_slice(b, x, 1, 1)), 3, 12, 9, 36);
    assert_step(wf_builder_concat(b, wf_builder_slice(b, x, 1, 1), x), 3, 6, 1, 2, 3, 6);
    assert_step(wf_builder_max_pool(b, x, 3, 2, WF_PAD_HALF), 2, 6);
    assert_step(wf_builder_average_pool(b, x, 3, 2, 1), 1.0f / 3, 1);
    assert_step(wf_builder_slice(b, wf_builder_flatten(b, x), 1, 2), 2, 3);
    assert_step(wf_builder_gather(b, x, (int32_t[]){3, -1, 0}, 3), 6, 0, 1);
    assert_step(wf_builder_softmax(b, wf_builder_max(b, x)), 0.0179862f, 0.9820138f);
    assert_step(wf_builder_log_softmax(b, wf_builder_max(b, x)), -4.01815f, -0.01815f);
    assert_step(wf_builder_activation(b, x, WF_IDENTITY), 1, 2, 3, 6);
    assert_step(wf_builder_batch_norm(b, x, &(wf_batch_norm){.gamma = {two, 2}}), 2, 4, -3, -6);
    assert_step(wf_builder_conv(b, x, 1, 1, 1, 0, &(wf_weights){.weights = {two, 2}}), -1, -2);
}

static void transformers_steps_give_what_they_say(void **state) {
    (void)state;
    const wf_floats none = {0}, two = {(const float[]){2, -1}, 2},
                    four = {(const float[]){1, 2, 3, 4}, 4};
    assert_step(wf_builder_activation(b, x, WF_SQUARED_RELU), 1, 4, 9, 36);
    assert_step(wf_builder_layer_norm(b, x, two, none, 1e-9f), -2, -2, -1, -1);
    assert_step(wf_builder_rms_norm(b, x, WF_NO_VALUE, none, two, 5), 2.316228f, 2.4f, -0.051317f,
                0.2f);
    assert_step(wf_builder_rms_norm(b, x, wf_builder_slice(b, x, 0, 1), none, none, 3.5f), 0.25f,
                0.5f, 0.75f, 1.5f);
    assert_step(wf_builder_point_affine(b, x, four, none), 1, 4, 9, 24);
    assert_step(wf_builder_point_affine(b, x, none, four), 2, 4, 6, 10);
    assert_step(wf_builder_mean(b, wf_builder_gather_board(b, x, (int32_t[]){0, 2, 1, 3}, 2, 2, 1)),
                2, 4);
}

/* The arrays outlive the step that brought them, and no scaling is folded into them. */
static void a_convolution_can_be_used_again(void **state) {
    (void)state;
    const wf_weights weights = {.weights = {(const float[]){2, -1}, 2}};
    const wf_batch_norm tenfold = {.gamma = {(const float[]){10}, 1}};
    assert_step(wf_builder_conv_again(b, x, wf_builder_conv(b, x, 1, 1, 1, 0, &weights)), -1, -2);

    wf_value x = start(), first = wf_builder_conv(b, x, 1, 1, 1, 0, &weights);
    wf_value again = wf_builder_conv_again(b, wf_builder_add(b, x, x), first);
    again = wf_builder_batch_norm(b, again, &tenfold);
    wf_builder_output(b, "out",
                      wf_builder_concat(b, again, wf_builder_batch_norm(b, first, &tenfold)));
    wf_model *model = finish();
    assert_int_equal(wf_model_get_info(model)->parameters, 3 + 2 + 2);
    assert_gives(model, (float[]){1, 2, 3, 6}, (float[]){-20, -40, -10, -20}, 4);
}

/* Of one head of width 2, whose queries, keys and values are all `x`. */
static wf_attention_params self_attention(wf_value x) {
    wf_attention_params params = WF_ATTENTION_PARAMS_INIT;
    params.queries = params.keys = params.values = x;
    return params;
}

static void check_attention(wf_attention_params params, float first, float second) {
    wf_builder_output(b, "out", wf_builder_slice(b, wf_builder_attention(b, &params), 0, 1));
    assert_gives(finish(), (float[]){0, 1, 1, 1}, (float[]){first, second}, 2);
}

/* The tokens are (0, 1) and (1, 1), so the result's first channel is the weight of the second. */
static void attention_takes_each_option(void **state) {
    (void)state;
    check_attention(self_attention(start()), 0.5f, 0.6697615f);
    wf_attention_params params = self_attention(start());
    params.heads = 2;
    params.scale = 1.0986123f;
    check_attention(params, 0.5f, 0.75f);
    params = self_attention(start());
    params.mask = wf_builder_slice(b, params.keys, 0, 1);
    check_attention(params, 1, 1);
    params = self_attention(start());
    params.bias = wf_builder_gather(b, params.keys, (int32_t[]){1, -1, -1, -1}, 4);
    params.bias_scale = 1.0986123f;
    check_attention(params, 0.25f, 0.6697615f);
    params = self_attention(start());
    params.scale = 1;
    params.rotary = (wf_floats){(const float[]){3.1415927f, 0}, 2};
    check_attention(params, 0.1192029f, 0.9525741f);
}

static wf_model *tower(uint32_t channels, uint32_t side, const wf_block *blocks, size_t count) {
    wf_tower_params params = WF_TOWER_PARAMS_INIT;
    params.channels = channels;
    params.height = params.width = side;
    params.blocks = blocks;
    params.block_count = count;
    wf_model *model = NULL;
    require_ok(wf_model_tower(&params, &model, &err), &err);
    return model;
}

static void a_tower_takes_another_board(void **state) {
    (void)state;
    wf_block block = seeded_block(4, 2);
    wf_model *model = tower(4, 8, &block, 1), *resized = NULL;
    require_ok(wf_model_with_board(model, 3, 5, &resized, &err), &err);
    wf_model_destroy(model);
    plain input = {4, 3, 5, seeded(60, 0, 1).data};
    assert_gives(resized, input.at, plain_block(input, &block, WF_RELU).at, 60);
}

/* On an H100. Destroys the model. */
static void assert_fused(wf_model *model) {
    const wf_caps caps = imagined_caps(WF_MATRIX_SM90, 0, H100_UNITS, H100_LOCAL_BYTES, 1024);
    wf_schedule schedule;
    require_ok(wf_schedule_make(&model->graph, &caps,
                                &(wf_net_params){.max_batch = 256, .slots = 1}, &(wf_overrides){0},
                                &schedule, &err),
               &err);
    for (uint32_t i = 0; i < schedule.kernels.count; i++)
        assert_string_not_equal(schedule.kernels.at[i].name, "pointwise");
    wf_schedule_clear(&schedule);
    wf_model_destroy(model);
}

static void towers_are_fused(void **state) {
    (void)state;
    wf_block blocks[] = {seeded_block(64, 2), seeded_block(64, 1), seeded_block(64, 0)};
    assert_fused(tower(64, 8, blocks, WF_COUNT(blocks)));
    assert_fused(tower(64, 19, blocks, WF_COUNT(blocks)));
}

static void a_late_shift_and_a_separate_norm_are_fused(void **state) {
    (void)state;
    wf_weights conv = seeded_weights(8, 9 * 8), dense = seeded_weights(8, 3);
    wf_value x = wf_builder_input(b, "planes", 8, 9, 9);
    x = wf_builder_batch_norm(b, wf_builder_conv(b, x, 8, 3, 1, 1, &conv), &conv.norm);
    wf_builder_softmax(b, x); /* unused, so it must not keep the sum from fusing */
    wf_value shift = wf_builder_dense(b, wf_builder_input(b, "globals", 3, 1, 1), 8, &dense);
    wf_builder_output(b, "out", wf_builder_activation(b, wf_builder_add(b, x, shift), WF_RELU));
    assert_fused(finish());
}

#define assert_refused(step, words)                                                                \
    do {                                                                                           \
        wf_value x = start();                                                                      \
        assert_int_equal(x, 0);                                                                    \
        assert_int_equal(step, WF_NO_VALUE);                                                       \
        assert_int_equal(wf_builder_mean(b, x), WF_NO_VALUE);                                      \
        wf_model *model = NULL;                                                                    \
        wf_builder_finish(b, &model, &err);                                                        \
        require_error(&err, WF_INVALID, words);                                                    \
    } while (0)

static void errors_name_the_step_and_the_cause(void **state) {
    (void)state;
    const wf_weights good = seeded_weights(3, 18);
    const float nan[] = {NAN, 1}, negative[] = {1, -1};
    assert_refused(
        wf_builder_conv(b, x, 4, 3, 1, 1, &good),
        "wf_builder_conv (step 2): 4 outputs of 18 weights each need 72 weights, not 54");
    assert_refused(wf_builder_conv(b, x, 3, 3, 0, 1, &good), "size and stride must be from 1");
    assert_refused(wf_builder_conv(b, x, 3, 3, 1, 0, &good), "does not fit");
    assert_refused(wf_builder_conv(b, x, 3, 3, 1, 1, NULL), "the weights are NULL");
    assert_refused(wf_builder_conv(b, 7, 3, 3, 1, 1, &good), "7 is no value of this builder");
    assert_refused(wf_builder_conv(b, x, 3, 3, 1, 1, &(wf_weights){good.weights, {nan, 2}}),
                   "the bias must have 3 values, not 2");
    assert_refused(wf_builder_dense(b, x, 1, &(wf_weights){.weights = {NULL, 4}}), "is NULL");
    assert_refused(wf_builder_dense(b, x, 0, &(wf_weights){0}), "must hold from 1");
    assert_refused(wf_builder_batch_norm(b, x, &(wf_batch_norm){.beta = {nan, 2}}), "NaN");
    assert_refused(wf_builder_batch_norm(b, x, &(wf_batch_norm){.variance = {negative, 2}}),
                   "the variance of channel 1 is -1");
    assert_refused(wf_builder_activation(b, x, 99), "99 is no wf_nonlinearity");
    assert_refused(wf_builder_se(b, x, &good, WF_RELU, &(wf_weights){0}),
                   "excite must have 54 weights, or 108 with shifts, not 0");
    assert_refused(wf_builder_add(b, x, wf_builder_slice(b, x, 0, 1)),
                   "wf_builder_add (step 3): cannot add");
    assert_refused(wf_builder_gather(b, x, NULL, 2), "the indices are NULL");
    assert_refused(wf_builder_layer_norm(b, x, good.bias, good.bias, 1),
                   "gamma must have 2 values, not 3");
    assert_refused(wf_builder_point_affine(b, x, (wf_floats){0}, good.bias),
                   "the bias must have 4 values");
    assert_refused(wf_builder_conv_again(b, x, x), "is not a convolution");
    assert_refused(wf_builder_attention(b, NULL), "params is NULL");
    assert_refused(wf_builder_attention(b, &(wf_attention_params){0}),
                   "wf_attention_params.size is 0");
    wf_attention_params attention = self_attention(0);
    attention.rotary = good.bias;
    assert_refused(wf_builder_attention(b, &attention),
                   "wf_builder_attention (step 2): rotary must have 2 values");
    assert_refused(wf_builder_input(b, "planes", 1, 1, 1), "'planes' is used twice");
    assert_refused(wf_builder_input(b, NULL, 1, 1, 1), "empty");

    wf_model *model = NULL;
    start();
    wf_builder_finish(b, &model, &err);
    require_error(&err, WF_INVALID, "needs an input and an output");
    assert_int_equal(wf_builder_mean(NULL, 0), WF_NO_VALUE);
    assert_int_equal(wf_builder_finish(NULL, &model, NULL), WF_INVALID);
}

static void errors_of_the_building_blocks(void **state) {
    (void)state;
    wf_model *model = NULL;
    wf_block blocks[] = {seeded_block(4, 1), seeded_block(4, 1)};
    wf_tower_params params = {sizeof params, 4, 8, 8, WF_RELU, blocks, 0};
    wf_model_tower(&params, &model, &err);
    require_error(&err, WF_INVALID, "at least one block");
    params.block_count = 2;
    blocks[1].excite.norm.mean.count = 3;
    wf_model_tower(&params, &model, &err);
    require_error(&err, WF_INVALID, "blocks[1]: excite: the batch norm's mean must have 4 values");
    blocks[0].second.weights.count--;
    wf_model_tower(&params, &model, &err);
    require_error(&err, WF_INVALID, "blocks[0]: second: 4 outputs of 36 weights each");

    wf_model_conv(&(wf_conv_params){0}, &model, &err);
    require_error(&err, WF_INVALID, "wf_conv_params.size is 0");
    wf_conv_params later[2] = {WF_CONV_PARAMS_INIT, {.size = 1}}; /* as if it had grown */
    later->size = sizeof *later + sizeof later[1].size;
    wf_model_conv(later, &model, &err);
    require_error(&err, WF_UNSUPPORTED, "wf_conv_params sets a field");
    wf_model_conv(&(wf_conv_params)WF_CONV_PARAMS_INIT, &model, &err);
    require_error(&err, WF_INVALID, "a tensor of 0 x 0 x 0");
    assert_int_equal(wf_model_conv(NULL, &model, NULL), WF_INVALID);
    assert_null(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_match_plain_loops),
        cmocka_unit_test(small_steps_give_what_they_say),
        cmocka_unit_test(transformers_steps_give_what_they_say),
        cmocka_unit_test(a_convolution_can_be_used_again),
        cmocka_unit_test(attention_takes_each_option),
        cmocka_unit_test(a_tower_takes_another_board),
        cmocka_unit_test(towers_are_fused),
        cmocka_unit_test(a_late_shift_and_a_separate_norm_are_fused),
        cmocka_unit_test(errors_name_the_step_and_the_cause),
        cmocka_unit_test(errors_of_the_building_blocks),
    };
    if (wf_builder_create(&b, NULL) != WF_OK)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, free_plain);
    wf_builder_destroy(b);
    return failures;
}
