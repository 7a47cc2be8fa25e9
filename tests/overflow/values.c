/* In fp16, each output of a position is either right or not finite, and the status says which.
 *
 *   test_overflow_values DEVICE [PATTERN] */
#include "overflow/spike.h"

#include "device/cases.h"
#include "reference/reference.h"

#define SPIKES 24
#define RAMP 40

static uint32_t spoilt_outputs;

/* Returns the first position that is not finite, or `count`. It frees the data. */
static uint32_t run(const wf_model *model, wf_net_params params, wf_overrides overrides,
                    test_data got, uint32_t count) {
    const void *const *inputs = (const void *const *)got.inputs;
    test_data expected = make_data(model, count, 0);
    assert_ok(
        wf_reference_run(&model->graph, WF_INPUT_FLOAT32, count, inputs, expected.outputs, &err));
    params.size = sizeof params;
    params.precision = WF_PRECISION_FP16;
    params.max_batch = count;
    params.slots = 1;
    wf_net *net = NULL;
    assert_ok(wf_net_create_with(device, model, &params, &overrides, &net, &err));
    wf_status status = wf_net_run(net, count, inputs, got.outputs, NULL);

    uint32_t first = count;
    spoilt_outputs = 0;
    for (uint32_t position = count; position-- > 0;) {
        for (uint32_t i = 0; i < model->graph.output_count; i++) {
            size_t elements = model->outputs[i].elements, at = position * elements;
            bool finite = all_finite(got.outputs[i] + at, elements);
            require(!finite || is_close(net, model, i, got.outputs[i] + at,
                                        expected.outputs[i] + at, 1, "finite"),
                    "position %u is wrong in silence\n%s", position, wf_net_describe(net));
            first = finite ? first : position;
            spoilt_outputs += !finite;
        }
    }
    assert_int_equal(status, first < count ? WF_NOT_FINITE : WF_OK);
    wf_net_destroy(net);
    free_data(&got);
    free_data(&expected);
    return first;
}

/* ---- Single operations ---- */

static wf_node_id scaled(wf_graph *g, wf_node_id x, float factor) {
    return wf_graph_scale_bias(g, x, ARRAY(factor, factor), ARRAY(0, 0));
}

/* Minus a hundredth of the input. From 66 on, that is minus infinity in fp16. The slices keep the
 * scalings out of any formula, which would compute them in fp32. */
static wf_node_id detour(wf_graph *g) {
    wf_node_id large = scaled(g, wf_graph_input(g, "x", (wf_shape){2, 3, 3}), -1000);
    return wf_graph_slice(g, scaled(g, wf_graph_slice(g, large, 0, 2), 1e-5f), 0, 2);
}

static void check_every_output_shows_it(wf_graph *g) {
    wf_model *model = finish_graph(g);
    test_data data = make_data(model, 3, 1);
    ((float *)data.inputs[0])[wf_model_input(model, 0)->elements] = 100;
    assert_int_equal(run(model, (wf_net_params){0}, (wf_overrides){0}, data, 3), 1);
    assert_int_equal(spoilt_outputs, model->graph.output_count);
    wf_model_destroy(model);
}

static void no_activation_hides_an_infinity(void **state) {
    (void)state;
    for (uint32_t first = WF_ACT_NONE; first <= WF_ACT_LAST + 1; first += WF_MAX_PORTS) {
        wf_graph g = {0};
        wf_node_id x = detour(&g);
        for (uint32_t act = first; act < first + WF_MAX_PORTS; act++)
            wf_graph_output(
                &g, (char[]){(char)('a' + act), 0},
                wf_graph_activation(&g, x, act <= WF_ACT_LAST ? act : wf_leaky_relu(0)));
        check_every_output_shows_it(&g);
    }
}

static void no_reduction_hides_an_infinity(void **state) {
    (void)state;
    wf_graph g = {0};
    wf_node_id x = detour(&g), largest = wf_graph_max(&g, x);
    wf_node_id norm = wf_graph_rms_norm(&g, x, WF_NO_NODE, ARRAY(1, 1), ARRAY(1, 1), 0.1f);
    wf_graph_output(&g, "maximum", largest);
    wf_graph_output(&g, "pool", wf_graph_pool(&g, x, wf_square_window(2, 1, 0), WF_POOL_MAX));
    wf_graph_output(&g, "softmax", wf_graph_softmax(&g, x, 1));
    wf_graph_output(&g, "norm", wf_graph_slice(&g, norm, 1, 1));
    wf_graph_output(&g, "statistic", wf_graph_statistic(&g, x, WF_LARGEST, 1, false));
    wf_graph_output(&g, "formula", wf_graph_function(&g, WF_GREATER, (wf_node_id[]){x, x}));
    wf_graph_output(&g, "gate",
                    wf_graph_channel_affine(&g, wf_graph_slice(&g, x, 1, 1), wf_graph_mean(&g, x)));
    check_every_output_shows_it(&g);
}

/* ---- Convolutions ---- */

/* The input fits fp16 and so does the result, but Winograd's transform of the input may not. One
 * point of it then becomes minus infinity where the result is positive, just before the ReLU. */
static uint32_t run_spikes(uint32_t side, wf_net_params params, wf_overrides overrides) {
    uint32_t first = SPIKES;
    for (int sign = -1; sign <= 1; sign += 2) {
        float heights[SPIKES];
        for (int i = 0; i < SPIKES; i++)
            heights[i] = (float)sign * 60000 * powf(0.9f, (float)(SPIKES - 1 - i));
        wf_model *model = spike_model(side, 0.1f * (float)sign);
        uint32_t found = run(model, params, overrides, make_spikes(model, heights, SPIKES), SPIKES);
        first = found < first ? found : first;
        wf_model_destroy(model);
    }
    return first;
}

static void spikes_through_portable_kernels(void **state) {
    (void)state;
    wf_net_params params = {
        .matrix = WF_MATRIX_OFF, .algorithm = WF_ALGORITHM_WINOGRAD, .gemm = WF_GEMM_NATIVE};
    assert_in_range(run_spikes(8, params, (wf_overrides){.gpu_kernels = true}), 1, SPIKES - 1);
}

static void spikes_through_matrix_kernels(void **state) {
    (void)state;
    wf_overrides overrides = {0};
    wf_net_params params = {.algorithm = WF_ALGORITHM_WINOGRAD_1D,
                            .matrix = wf_device_get_info(device)->matrix};
    if (!wf_ptx_level(params.matrix))
        skip();
    for (; wf_ptx_level(params.matrix); params.matrix = wf_matrix_below(params.matrix)) {
        assert_in_range(run_spikes(5, params, overrides), 1, SPIKES - 1);
        for (overrides.shapes[WF_FAMILY_TOWER] = WF_TOWER_SPLIT;
             overrides.shapes[WF_FAMILY_TOWER] <= WF_TOWER_64X4;
             overrides.shapes[WF_FAMILY_TOWER]++)
            assert_in_range(run_spikes(8, params, overrides), 1, SPIKES - 1);
    }
}

/* Each position is larger than the one before, from ordinary to far beyond fp16. */
static void a_ramp_through_towers(void **state) {
    (void)state;
    static const wf_shape towers[] = {{8, 8, 8}, {64, 8, 8}, {64, 9, 9}};
    bool cpu = wf_device_get_info(device)->kind == WF_DEVICE_CPU;
    for (size_t i = 0; i < (cpu ? 1 : WF_COUNT(towers)); i++) {
        kernel_case tower = tiny_case;
        tower.in = towers[i];
        tower.channels = towers[i].channels;
        tower.extra = 0; /* SE's gates would magnify rounding at this size */
        wf_model *model = build_case(&tower);
        test_data data = make_data(model, RAMP, 1);
        size_t elements = wf_model_input(model, 0)->elements;
        for (size_t position = 0; position < RAMP; position++)
            for (size_t at = position * elements; at < (position + 1) * elements; at++)
                ((float *)data.inputs[0])[at] *= 100 * powf(1.2f, (float)position);
        assert_in_range(run(model, (wf_net_params){0}, (wf_overrides){0}, data, RAMP), 10,
                        RAMP - 1);
        wf_model_destroy(model);
    }
}

int main(int argc, char **argv) {
    int status = start_tests(argc, argv);
    if (status)
        return status;
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_activation_hides_an_infinity),
                                       cmocka_unit_test(no_reduction_hides_an_infinity),
                                       cmocka_unit_test(spikes_through_portable_kernels),
                                       cmocka_unit_test(spikes_through_matrix_kernels),
                                       cmocka_unit_test(a_ramp_through_towers)};
    return close_device(cmocka_run_group_tests(tests, NULL, NULL));
}
