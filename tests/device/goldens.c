/* Every golden on a device, in both precisions. lc0's run fused and unfused, in batches of 1, 7 and
 * 32, through each input type. The Go networks run by the direct and by the default algorithm. On a
 * CPU, where each kernel is slow to compile, transformers run briefly.
 *
 *   test_device_goldens DEVICE [brief | PATTERN | SHARD SHARDS]
 *
 * "brief" runs each by its default plan in batches of 7, with one input type for each precision.
 * Shards count from 1. Each is a run of neighbours by name, which tend to share kernels. */
#include "support/goldens.h"
#include "base/half.h"
#include "device/harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAIA_FP16_TOLERANCE 3e-3

static bool brief;

/* The goldens' planes hold small whole numbers, which every type holds exactly. */
static void *convert(const float *values, size_t count, wf_input_type type) {
    void *out = calloc(count, sizeof(float));
    assert_non_null(out);
    for (size_t i = 0; i < count; i++) {
        assert_true(values[i] == (float)(uint8_t)values[i]);
        if (type == WF_INPUT_FLOAT32) {
            ((float *)out)[i] = values[i];
        } else if (type == WF_INPUT_FLOAT16) {
            ((uint16_t *)out)[i] = wf_float_to_half(values[i]);
        } else if (type == WF_INPUT_UINT8) {
            ((uint8_t *)out)[i] = (uint8_t)values[i];
        } else if (values[i] != 0) {
            ((wf_packed_plane *)out)[i / 64].mask |= UINT64_C(1) << i % 64;
            ((wf_packed_plane *)out)[i / 64].value = values[i];
        }
    }
    return out;
}

/* Returns the largest error of any output. */
static double run_in_batches(wf_net *net, const golden_case *golden, const char *input,
                             size_t batch) {
    test_data got = make_data(golden->model, golden->positions, 1);
    const wf_tensor_info *info;
    for (size_t first = 0; first < golden->positions; first += batch) {
        const void *inputs[WF_MAX_PORTS] = {input + first * wf_net_input_bytes(net, 0)};
        for (uint32_t i = 1; (info = wf_model_input(golden->model, i)); i++)
            inputs[i] = golden->inputs[i].data + first * info->elements;
        float *outputs[WF_MAX_PORTS];
        for (uint32_t i = 0; (info = wf_model_output(golden->model, i)); i++)
            outputs[i] = got.outputs[i] + first * info->elements;
        size_t left = golden->positions - first;
        assert_ok(wf_net_run(net, left < batch ? left : batch, inputs, outputs, &err));
    }
    double worst = 0;
    for (uint32_t i = 0; (info = wf_model_output(golden->model, i)); i++)
        worst = fmax(worst, golden_relative_error(got.outputs[i], golden->expected[i].data,
                                                  golden->positions * info->elements));
    free_data(&got);
    return worst;
}

static double run_net(const golden_case *golden, const wf_net_params *params, size_t batch_sizes) {
    static const size_t batches[] = {7, 1};
    wf_net *net = NULL;
    assert_ok(wf_net_create(device, golden->model, params, &net, &err));
    require(!wf_net_warning(net, 0), "%s", wf_net_warning(net, 0));
    poison_workspace(net);
    void *input = convert(golden->inputs[0].data, golden->inputs[0].count, params->input_type);
    double worst = 0;
    for (size_t i = 0; i < batch_sizes; i++)
        worst =
            fmax(worst, run_in_batches(net, golden, input, i ? batches[i - 1] : params->max_batch));
    free(input);
    wf_net_destroy(net);
    return worst;
}

static double run_chess(const golden_case *golden, wf_net_params params) {
    double worst = 0;
    for (params.fusion = WF_FUSION_ON; params.fusion <= WF_FUSION_OFF; params.fusion++)
        for (params.input_type = 0; params.input_type <= WF_INPUT_PACKED; params.input_type++)
            worst = fmax(worst, run_net(golden, &params, 3));
    return worst;
}

static double run_go(const golden_case *golden, wf_net_params params) {
    params.input_type = params.precision == WF_PRECISION_FP16 ? WF_INPUT_UINT8 : WF_INPUT_FLOAT32;
    bool cpu = device->found.desc.kind <= WF_DEVICE_CPU;
    double worst = run_net(golden, &params, cpu ? 1 : 3);
    params.algorithm = WF_ALGORITHM_DIRECT;
    return fmax(worst, run_net(golden, &params, 1));
}

static double run_briefly(const golden_case *golden, wf_net_params params) {
    params.input_type = params.precision == WF_PRECISION_FP16 ? WF_INPUT_UINT8 : WF_INPUT_FLOAT32;
    params.max_batch = 7;
    return run_net(golden, &params, 1);
}

static void matches(void **state) {
    const char *name = *state;
    golden_case golden;
    assert_ok(golden_open(name, &golden, &err));
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = 32;
    params.slots = 1;
    bool within = true;
    for (params.precision = WF_PRECISION_FP32; params.precision <= WF_PRECISION_FP16;
         params.precision++) {
        bool half = params.precision == WF_PRECISION_FP16;
        double tolerance = !half                  ? GOLDEN_FP32_TOLERANCE
                           : strstr(name, "maia") ? MAIA_FP16_TOLERANCE
                                                  : GOLDEN_FP16_TOLERANCE;
        bool chess = wf_model_get_info(golden.model)->chess_input_format;
        bool briefly = brief || (strstr(name, "tf-") && device->found.desc.kind <= WF_DEVICE_CPU);
        double error = (briefly ? run_briefly : chess ? run_chess : run_go)(&golden, params);
        printf("%s %s: %.2e\n", name, half ? "fp16" : "fp32", error);
        within &= error <= tolerance;
    }
    /* It must load with no warning, so its self-check has passed. */
    params.precision = WF_PRECISION_FP8;
    if (strstr(name, "tf-") && device->found.desc.caps.has_fp8)
        printf("%s fp8: %.2e\n", name, run_briefly(&golden, params));
    golden_close(&golden);
    assert_true(within);
    assert_guards_intact();
}

int main(int argc, char **argv) {
    static golden_list list;
    golden_list_cases("", &list);
    if (!list.count)
        return missing("goldens", false);
    int status = argc > 1 ? open_device(argv[1]) : 2;
    if (status)
        return status;
    brief = argc == 3 && strcmp(argv[2], "brief") == 0;
    if (argc == 3 && !brief)
        cmocka_set_test_filter(argv[2]);
    struct CMUnitTest tests[GOLDEN_MAX_CASES];
    size_t shard = argc > 3 ? strtoul(argv[2], NULL, 10) : 1, count = 0;
    size_t shards = argc > 3 ? strtoul(argv[3], NULL, 10) : 1;
    for (size_t i = 0; i < list.count; i++)
        if (i * shards / list.count + 1 == shard)
            tests[count++] = (struct CMUnitTest){
                .name = list.names[i], .test_func = matches, .initial_state = list.names[i]};
    return close_device(_cmocka_run_group_tests("goldens", tests, count, NULL, NULL));
}
