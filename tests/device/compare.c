/* The harness's seeded inputs, and its comparisons with the reference. */
#include "device/harness.h"

#include "reference/reference.h"
#include "support/goldens.h"

/* Small graphs are held to far less than whole networks may have. */
#define FP32_TOLERANCE 2e-5
#define FP16_TOLERANCE 8e-3
#define FP8_TOLERANCE 2e-1

test_data make_data(const wf_model *model, size_t positions, uint32_t seed) {
    test_data data = {0};
    const wf_tensor_info *info;
    for (uint32_t i = 0; (info = wf_model_input(model, i)); i++) {
        float *values = data.inputs[i] = malloc(positions * info->elements * sizeof(float));
        assert_non_null(values);
        bool mask = strcmp(info->name, "mask") == 0;
        for (size_t j = 0; j < positions * info->elements; j++) {
            seed = seed * 1664525u + 1013904223u;
            float uniform = (float)(seed >> 8) * 0x1p-24f;
            values[j] = mask ? (float)(uniform < 0.7f) : 2 * uniform - 0.8f;
            if (strcmp(info->name, "moves") == 0)
                values[j] = floorf(uniform * 100) - 10;
        }
    }
    for (uint32_t i = 0; (info = wf_model_output(model, i)); i++) {
        data.outputs[i] = malloc(positions * info->elements * sizeof(float));
        assert_non_null(data.outputs[i]);
        memset(data.outputs[i], 0xff, positions * info->elements * sizeof(float));
    }
    return data;
}

void free_data(test_data *data) {
    for (int i = 0; i < WF_MAX_PORTS; i++) {
        free(data->inputs[i]);
        free(data->outputs[i]);
    }
}

test_data make_expected(const wf_model *model, size_t positions, uint32_t seed) {
    test_data data = make_data(model, positions, seed);
    assert_ok(wf_reference_run(&model->graph, WF_INPUT_FLOAT32, positions,
                               (const void *const *)data.inputs, data.outputs, &err));
    return data;
}

bool is_close(const wf_net *net, const wf_model *model, uint32_t index, const float *got,
              const float *expected, size_t count, const char *label) {
    const wf_tensor_info *info = wf_model_output(model, index);
    size_t values = count * info->elements, worst = 0;
    double error = golden_relative_error(got, expected, values);
    if (error <= (net->schedule.fp8                            ? FP8_TOLERANCE
                  : net->params.precision == WF_PRECISION_FP16 ? FP16_TOLERANCE
                                                               : FP32_TOLERANCE))
        return true;
    for (size_t i = 0; i < values && isfinite(got[worst]); i++)
        if (!(fabsf(got[i] - expected[i]) <= fabsf(got[worst] - expected[worst])))
            worst = i;
    print_error("%s, %zu positions: '%s' is off by %.2g; position %zu, value %zu is %g, not %g\n",
                label, count, info->name, error, worst / info->elements, worst % info->elements,
                got[worst], expected[worst]);
    return false;
}

void check_net(wf_net *net, const wf_model *model, uint32_t batch, const char *label) {
    test_data expected = make_expected(model, batch, batch), got[2];
    const void *const *inputs = (const void *const *)expected.inputs;
    poison_workspace(net);
    bool twice = !strstr(device->found.desc.name, "Oclgrind");
    for (int run = 0; run < 2; run++) {
        got[run] = make_data(model, batch, batch);
        if (run == 0 || twice)
            assert_ok(wf_net_run(net, batch, inputs, got[run].outputs, &err));
    }
    bool close = true, repeatable = true;
    const wf_tensor_info *info;
    for (uint32_t i = 0; (info = wf_model_output(model, i)); i++) {
        close &= is_close(net, model, i, got[0].outputs[i], expected.outputs[i], batch, label);
        repeatable &= !twice || !memcmp(got[0].outputs[i], got[1].outputs[i],
                                        batch * info->elements * sizeof(float));
    }
    free_data(&expected);
    free_data(&got[0]);
    free_data(&got[1]);
    if (!close || !repeatable)
        fail_msg("%s: %s\n%s", label, close ? "two runs differ" : "wrong result",
                 wf_net_describe(net));
}
