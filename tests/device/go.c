/* KataGo and Leela Zero files against the reference, and the NHWC layout.
 *
 *   test_go DEVICE [PATTERN] */
#include "device/cases.h"
#include "device/harness.h"
#include "host/go_sample.h"
#include "reference/reference.h"

#define BATCH 5

static wf_overrides overrides;

/* Where a CPU stands in for a GPU, compiling takes most of the time, and direct convolutions share
 * their kernels. */
static uint32_t usual_algorithm(void) {
    return overrides.gpu_kernels ? WF_ALGORITHM_DIRECT : WF_ALGORITHM_AUTO;
}

static wf_net *create(const wf_model *model, uint32_t precision, uint32_t algorithm,
                      uint32_t layout) {
    wf_net_params params = {sizeof params,          .max_batch = BATCH,     .slots = 1,
                            .precision = precision, .algorithm = algorithm, .layout = layout};
    wf_net *net = NULL;
    assert_ok(wf_net_create_with(device, model, &params, &overrides, &net, &err));
    poison_workspace(net);
    return net;
}

/* Destroys the net. */
static void check_outputs(wf_net *net, const wf_model *model, const test_data *expected) {
    test_data got = make_data(model, BATCH, 0);
    assert_ok(wf_net_run(net, BATCH, (const void *const *)expected->inputs, got.outputs, &err));
    for (uint32_t i = 0; wf_model_output(model, i); i++) {
        assert_true(is_close(net, model, i, got.outputs[i], expected->outputs[i], BATCH,
                             wf_model_get_info(model)->description));
        bool off_board_is_zero = strcmp(wf_model_output(model, i)->name, "ownership") == 0;
        for (size_t j = 0; off_board_is_zero && j < BATCH * wf_model_output(model, i)->elements;
             j++)
            assert_true(expected->outputs[i][j] != 0 || got.outputs[i][j] == 0);
    }
    free_data(&got);
    wf_net_destroy(net);
    assert_guards_intact();
}

/* The last position has no board at all, as a caller's padding might. */
static void check_katago(katago_options options, uint32_t algorithm) {
    static const uint32_t boards[BATCH][2] = {{19, 19}, {9, 9}, {13, 10}, {2, 19}, {0, 0}};
    wf_model *model = load_file(katago_file(options));
    test_data expected = make_data(model, BATCH, 1);
    for (size_t i = 0; i < BATCH; i++)
        katago_planes(model, boards[i][0], boards[i][1],
                      (float *)expected.inputs[0] + i * wf_model_input(model, 0)->elements);
    assert_ok(wf_reference_run(&model->graph, WF_INPUT_FLOAT32, BATCH,
                               (const void *const *)expected.inputs, expected.outputs, &err));
    for (uint32_t precision = WF_PRECISION_FP32; precision <= WF_PRECISION_FP16; precision++)
        check_outputs(create(model, precision, algorithm, WF_LAYOUT_NCHW), model, &expected);
    free_data(&expected);
    wf_model_destroy(model);
}

static void katago_mixes_boards(void **state) {
    (void)state;
    check_katago((katago_options){"o(go)", .version = 17, .meta = true, .tip = SPATIAL_TIP},
                 usual_algorithm());
}

/* As the file has them, the trunk's sums pass 65504. Winograd's products would need more room. */
static void large_sums_fit_fp16(void **state) {
    (void)state;
    check_katago((katago_options){"o(o)", .version = 14, .gain = 15}, WF_ALGORITHM_DIRECT);
}

static void leela_zero(void **state) {
    (void)state;
    wf_model *model =
        load_file(leela_file((leela_options){.board = 19, .channels = 8, .blocks = 1}));
    test_data expected = make_expected(model, BATCH, 1);
    for (uint32_t precision = WF_PRECISION_FP32; precision <= WF_PRECISION_FP16; precision++)
        check_outputs(create(model, precision, usual_algorithm(), WF_LAYOUT_NCHW), model,
                      &expected);
    free_data(&expected);
    wf_model_destroy(model);
}

static void to_nhwc(const wf_tensor_info *info, float *values) {
    size_t channels = info->rank == 3 ? info->dims[0] : 1, points = info->elements / channels;
    float *position = allocate(info->elements, sizeof *position);
    for (size_t n = 0; n < BATCH; n++, values += info->elements) {
        memcpy(position, values, info->elements * sizeof *values);
        for (size_t i = 0; i < info->elements; i++)
            values[i % points * channels + i / points] = position[i];
    }
    free(position);
}

static void nhwc(void **state) {
    (void)state;
    wf_model *model = build_case(&layout_case);
    test_data expected = make_expected(model, BATCH, 1);
    check_outputs(create(model, WF_PRECISION_AUTO, usual_algorithm(), WF_LAYOUT_NCHW), model,
                  &expected);
    for (uint32_t i = 0; wf_model_input(model, i); i++)
        to_nhwc(wf_model_input(model, i), expected.inputs[i]);
    for (uint32_t i = 0; wf_model_output(model, i); i++)
        to_nhwc(wf_model_output(model, i), expected.outputs[i]);
    check_outputs(create(model, WF_PRECISION_AUTO, usual_algorithm(), WF_LAYOUT_NHWC), model,
                  &expected);
    free_data(&expected);
    wf_model_destroy(model);
}

int main(int argc, char **argv) {
    int status = start_tests(argc, argv);
    if (status)
        return status;
    const struct CMUnitTest tests[] = {cmocka_unit_test(katago_mixes_boards),
                                       cmocka_unit_test(leela_zero), cmocka_unit_test(nhwc),
                                       cmocka_unit_test(large_sums_fit_fp16)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    overrides.gpu_kernels = device->found.desc.kind == WF_DEVICE_CPU;
    if (overrides.gpu_kernels)
        failures += cmocka_run_group_tests_name("as a GPU", tests, NULL, NULL);
    return close_device(failures);
}
