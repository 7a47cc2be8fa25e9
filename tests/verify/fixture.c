/* The self-check, reports and tuning on a device.
 *
 *   test_verify DEVICE [PATTERN] */
#include "verify/fixture.h"

#include "device/cases.h"

wf_model *model;
wf_net_params params;
wf_net *net;
uint32_t reference_steps;

static void count_reference(void *user, const char *stage, uint32_t done, uint32_t total) {
    (void)user, (void)done, (void)total;
    reference_steps += strcmp(stage, "running the reference") == 0;
}

int set_up(void **state) {
    model = build_case(&tiny_case);
    params = (wf_net_params){sizeof params,
                             .max_batch = BATCH,
                             .slots = 1,
                             .gemm = WF_GEMM_NATIVE,
                             .precision = WF_PRECISION_FP32,
                             .matrix = WF_MATRIX_OFF,
                             .progress = count_reference};
    return model ? begin_sabotage(state) : -1;
}

int tear_down(void **state) {
    wf_net_destroy(net);
    net = NULL;
    wf_model_destroy(model);
    return end_sabotage(state);
}

wf_status create(wf_error *err) {
    wf_net_destroy(net);
    reference_steps = 0;
    return wf_net_create(device, model, &params, &net, err);
}

void assert_says(const char *words) {
    require_words(wf_net_describe(net), words);
}

void assert_cured_by(const char *words) {
    uint32_t count = 0;
    while (wf_net_warning(net, count))
        count++;
    require(count && strstr(wf_net_warning(net, count - 1), words), "no '%s' in:\n%s", words,
            wf_net_describe(net));
    assert_says(wf_net_warning(net, count - 1));
    assert_says("the self-check passed");
    check_net(net, model, BATCH, words);
}

int main(int argc, char **argv) {
    int status = start_tests(argc, argv);
    return status ? status
                  : close_device(run_self_check_tests() + run_report_tests() + run_tuning_tests() +
                                 run_timing_tests());
}
