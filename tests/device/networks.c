/* Whole seeded networks against the reference, at batches on both sides of every change of plan.
 *
 *   test_networks DEVICE [PATTERN] */
#include "device/harness.h"
#include "support/goldens.h"

#include <stdio.h>

/* A batch repeats these, which spares the reference. No tile of positions is a multiple of it. */
#define DISTINCT 3

typedef struct network {
    const char *spec;
    uint32_t algorithm, max_batch;
    bool fp32, fp16, needs_gpu;
} network;

static const network networks[] = {
    {"20x2-se5-mish", WF_ALGORITHM_AUTO, 37, .fp32 = true},
    {"40x1", WF_ALGORITHM_AUTO, 9, .fp16 = true},
    {"512x1-se32", WF_ALGORITHM_WINOGRAD, 33, true, true, true},
    {"768x1-se32", WF_ALGORITHM_WINOGRAD, 33, true, true, true},
    {"64x2-se8", WF_ALGORITHM_AUTO, 1024, false, true, true},
    {"128x2-se32", WF_ALGORITHM_AUTO, 1024, false, true, true},
    {"192x2-se32", WF_ALGORITHM_AUTO, 1024, false, true, true},
    {"256x2-se32-mish", WF_ALGORITHM_AUTO, 1024, false, true, true},
};

/* The error in the worst output of one position. It is relative to the typical size of that output,
 * since one scalar may lie near zero. */
static double position_error(const wf_model *model, const test_data *got, size_t position,
                             const test_data *expected, size_t source, const char **worst) {
    double most = 0;
    const wf_tensor_info *info;
    for (uint32_t i = 0; (info = wf_model_output(model, i)); i++) {
        const float *a = got->outputs[i] + position * info->elements;
        const float *b = expected->outputs[i] + source * info->elements;
        double wrong = 0, whole = 0;
        for (size_t j = 0; j < info->elements; j++)
            wrong += pow((double)a[j] - b[j], 2);
        for (size_t j = 0; j < DISTINCT * info->elements; j++)
            whole += pow(expected->outputs[i][j], 2);
        double error = isfinite(wrong) ? sqrt(DISTINCT * wrong / whole) : INFINITY;
        if (error >= most) {
            most = error;
            *worst = info->name;
        }
    }
    return most;
}

/* Each position is judged alone, so that a large batch cannot hide a wrong one. */
static bool check_batch(wf_net *net, const wf_model *model, const test_data *expected,
                        uint32_t batch, double *most) {
    test_data got = make_data(model, batch, 0);
    size_t bytes = wf_net_input_bytes(net, 0), worst_position = 0;
    for (size_t i = 0; i < batch; i++)
        memcpy((char *)got.inputs[0] + i * bytes,
               (const char *)expected->inputs[0] + (i + batch) % DISTINCT * bytes, bytes);
    poison_workspace(net);
    assert_ok(wf_net_run(net, batch, (const void *const *)got.inputs, got.outputs, &err));

    double worst = 0;
    const char *worst_output = "", *output = "";
    for (size_t i = 0; i < batch; i++) {
        double error = position_error(model, &got, i, expected, (i + batch) % DISTINCT, &output);
        if (error > worst) {
            worst = error;
            worst_position = i;
            worst_output = output;
        }
    }
    free_data(&got);
    *most = fmax(*most, worst);
    bool half = net->params.precision == WF_PRECISION_FP16;
    if (worst <= (half ? GOLDEN_FP16_TOLERANCE : GOLDEN_FP32_TOLERANCE))
        return true;
    print_error("batch %u: '%s' of position %zu is off by %.2g\n", batch, worst_output,
                worst_position, worst);
    return false;
}

static bool check_options(const network *n, const wf_model *model, const test_data *expected,
                          uint32_t precision, uint32_t fusion) {
    static const uint32_t batches[] = {1, 16, 33, 150};
    static const char *const fusions[] = {"auto", "on", "off"};
    wf_net_params params = {sizeof params, .max_batch = n->max_batch, .precision = precision,
                            .fusion = fusion, .algorithm = n->algorithm};
    wf_net *net = NULL;
    wf_overrides overrides = {.gpu_kernels = fusion != WF_FUSION_AUTO};
    assert_ok(wf_net_create_with(device, model, &params, &overrides, &net, &err));
    bool right = !strstr(wf_net_describe(net), "not using matrix");
    double most = 0;
    for (size_t i = 0; i < WF_COUNT(batches) && batches[i] < n->max_batch; i++)
        right &= check_batch(net, model, expected, batches[i], &most);
    for (uint32_t i = 0; i < net->schedule.plans.count; i++) {
        uint32_t edge = net->schedule.plans.at[i].max_batch;
        right &= check_batch(net, model, expected, edge, &most);
        if (edge < n->max_batch)
            right &= check_batch(net, model, expected, edge + 1, &most);
    }
    printf("%s %s fusion %s, %u plans: %.2e\n", n->spec,
           precision == WF_PRECISION_FP16 ? "fp16" : "fp32", fusions[fusion],
           net->schedule.plans.count, most);
    if (!right)
        printf("%s\n", wf_net_describe(net));
    wf_net_destroy(net);
    return right;
}

static void matches(void **state) {
    const network *n = *state;
    wf_model *model = NULL;
    assert_ok(wf_model_random(n->spec, &model, &err));
    test_data expected = make_expected(model, DISTINCT, 1);
    bool right = true;
    /* A CPU runs its own kernels, and then stands in for a GPU. */
    uint32_t first = device->found.desc.kind == WF_DEVICE_CPU ? WF_FUSION_AUTO : WF_FUSION_ON;
    for (uint32_t fusion = first; fusion <= WF_FUSION_OFF; fusion++) {
        if (n->fp32)
            right &= check_options(n, model, &expected, WF_PRECISION_FP32, fusion);
        if (n->fp16)
            right &= check_options(n, model, &expected, WF_PRECISION_FP16, fusion);
    }
    free_data(&expected);
    wf_model_destroy(model);
    assert_true(right);
    assert_guards_intact();
}

int main(int argc, char **argv) {
    int status = start_tests(argc, argv);
    if (status)
        return status;
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct CMUnitTest tests[WF_COUNT(networks)];
    size_t count = 0;
    for (const network *n = networks; n < networks + WF_COUNT(networks); n++)
        if (!n->needs_gpu || device->found.desc.kind > WF_DEVICE_CPU)
            tests[count++] = (struct CMUnitTest){
                .name = n->spec, .test_func = matches, .initial_state = (void *)n};
    return close_device(_cmocka_run_group_tests("networks", tests, count, NULL, NULL));
}
