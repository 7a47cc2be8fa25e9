/* Each kernel against the reference.
 *
 *   test_kernels DEVICE portable|matrix|emulated [small] [PATTERN]
 *
 * "matrix" runs every level of matrix instructions that the device has. "emulated" runs them in
 * plain C on any OpenCL device. "small" leaves out what a simulator would take too long for. */
#include "device/cases.h"
#include "device/harness.h"

#include <stdio.h>
#include <string.h>

static bool emulated, small;

static void run(const kernel_case *c, wf_net_params params, wf_overrides overrides) {
    char label[160];
    snprintf(label, sizeof label, "%s, precision %u, fusion %u, gemm %u, matrix %s", c->name,
             params.precision, params.fusion, params.gemm, wf_matrix_name(params.matrix));
    params.max_batch = c->batch;
    params.slots = 1;
    params.algorithm = c->algorithm;
    overrides.separate_buffers = true;
    wf_model *model = build_case(c);
    wf_net *net = NULL;
    assert_ok(wf_net_create_with(device, model, &params, &overrides, &net, &err));
    assert_true(schedule_uses(&net->schedule, c->kernel));
    check_net(net, model, c->batch, label);
    if (!small)
        check_net(net, model, 1, label);
    wf_net_destroy(net);
    wf_model_destroy(model);
    assert_guards_intact();
}

static void portable(void **state) {
    const kernel_case *c = *state;
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.matrix = WF_MATRIX_OFF;
    /* Oclgrind takes minutes to compile CLBlast. */
    bool vendor = *wf_device_get_info(device)->vendor_gemm && !small;
    for (params.precision = WF_PRECISION_FP32; params.precision <= WF_PRECISION_FP16;
         params.precision++) {
        for (params.fusion = WF_FUSION_ON;
             params.fusion <=
             (c->algorithm == WF_ALGORITHM_WINOGRAD ? WF_FUSION_OFF : WF_FUSION_ON);
             params.fusion++) {
            /* Each GEMM has its own layouts, and meets each precision and each fusion. */
            params.gemm =
                vendor && params.precision == params.fusion ? WF_GEMM_AUTO : WF_GEMM_NATIVE;
            run(c, params, (wf_overrides){0});
        }
    }
}

static void matrix(void **state) {
    const kernel_case *c = *state;
    wf_net_params params = WF_NET_PARAMS_INIT;
    uint32_t best = emulated ? WF_MATRIX_SM90 : wf_device_get_info(device)->matrix;
    /* The emulation is the same for all levels, but for the ring of the tower. */
    bool one_level = emulated && strcmp(c->kernel, "tower") != 0;
    for (params.matrix = one_level ? best : WF_MATRIX_SM75; params.matrix <= best; params.matrix++)
        run(c, params,
            (wf_overrides){.emulated_matrix = emulated ? best : 0, .tower_shape = c->tower});
}

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    int status = open_device(argv[1]);
    if (status)
        return status;
    bool anywhere = strcmp(argv[2], "portable") == 0;
    emulated = strcmp(argv[2], "emulated") == 0;
    small = argc > 3 && strcmp(argv[3], "small") == 0;
    if (argc > 3 + small)
        cmocka_set_test_filter(argv[3 + small]);
    if (!anywhere && !emulated && wf_device_get_info(device)->matrix == WF_MATRIX_OFF) {
        close_device(0);
        return missing("matrix instructions", false);
    }

    struct CMUnitTest tests[64];
    size_t count = 0;
    for (size_t i = 0; i < (anywhere ? portable_case_count : matrix_case_count); i++) {
        const kernel_case *c = anywhere ? &portable_cases[i] : &matrix_cases[i];
        if (!small || !c->big)
            tests[count++] = (struct CMUnitTest){.name = c->name,
                                                 .test_func = anywhere ? portable : matrix,
                                                 .initial_state = (void *)c};
    }
    return close_device(_cmocka_run_group_tests(argv[2], tests, count, NULL, NULL));
}
