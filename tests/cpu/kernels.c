/* The kernels for CPUs against the reference, and when they are chosen.
 *
 *   test_cpu_kernels [widths | all | small]
 *
 * Plainly it runs the device's vector width in both precisions. "widths" runs every width in fp32
 * and "all" in both. "small" leaves out what a simulator would take too long for. */
#include "device/cases.h"
#include "device/harness.h"

#include <stdio.h>

static bool small, other_widths, both_precisions;

static wf_net *create(const wf_model *model, wf_net_params params, wf_overrides overrides) {
    wf_net *net = NULL;
    params.slots = 1;
    overrides.separate_buffers = true;
    assert_ok(wf_net_create_with(device, model, &params, &overrides, &net, &err));
    return net;
}

static void run(const kernel_case *c, uint32_t precision, uint32_t vector, uint32_t workers) {
    char label[160];
    snprintf(label, sizeof label, "%s, precision %u, vector %u, %u workers", c->name, precision,
             vector, workers);
    wf_net_params params = {sizeof params, .max_batch = c->batch, .precision = precision,
                            .algorithm = c->algorithm};
    wf_model *model = build_case(c);
    wf_net *net =
        create(model, params, (wf_overrides){.cpu_vector = vector, .compute_units = workers});
    assert_true(schedule_uses(&net->schedule,
                              family_of(c) == &wf_attention_family ? "attention" : "cpu_layer"));
    check_net(net, model, c->batch, label);
    if (!small)
        check_net(net, model, 1, label);
    wf_net_destroy(net);
    wf_model_destroy(model);
    assert_guards_intact();
}

static bool is_layer_case(const kernel_case *c) {
    if (small)
        return c == find_case("conv_strided") || c == find_case("wino_ragged_se");
    return (family_of(c) == &wf_direct_family || c == find_case("attention") ||
            family_of(c) == &wf_winograd2d_family) &&
           c->channels < 512;
}

/* One worker has several chunks. Of twelve, some share columns and some have nothing to do. */
static void run_cases(uint32_t vector) {
    uint32_t last = both_precisions ? WF_PRECISION_FP16 : WF_PRECISION_FP32;
    for (uint32_t precision = WF_PRECISION_FP32; precision <= last; precision++) {
        for (const kernel_case *c = portable_cases; c < portable_cases + portable_case_count; c++) {
            if (!is_layer_case(c))
                continue;
            run(c, precision, vector, 12);
            if (!small)
                run(c, precision, vector, 1);
        }
    }
}

static void layers_match_the_reference(void **state) {
    (void)state;
    static const uint32_t widths[] = {1, 4, 8, 16};
    for (size_t i = 0; other_widths && i < WF_COUNT(widths); i++)
        run_cases(widths[i]);
    if (!other_widths)
        run_cases(0);
}

static void every_activation_matches_the_reference(void **state) {
    (void)state;
    kernel_case c = portable_cases[0];
    for (c.act = WF_ACT_RELU; c.act <= WF_ACT_LAST; c.act++)
        run(&c, WF_PRECISION_FP32, 0, 0);
    c.act = wf_leaky_relu(0.2);
    run(&c, WF_PRECISION_FP32, 0, 0);
}

static bool plans_for_cpu(wf_caps caps, uint32_t gemm, uint32_t fusion) {
    wf_net_params params = {sizeof params, .max_batch = 3, .slots = 1, .gemm = gemm,
                            .fusion = fusion};
    wf_model *model = build_case(&tiny_case);
    wf_schedule schedule;
    assert_ok(wf_schedule_make(&model->graph, &caps, &params, &(wf_overrides){0}, &schedule, &err));
    bool cpu = schedule_uses(&schedule, "cpu_layer");
    assert_int_equal(schedule_uses(&schedule, "wino_seam"), !cpu);
    assert_int_equal(schedule.uses_vendor_gemm, !cpu && gemm != WF_GEMM_NATIVE);
    wf_schedule_clear(&schedule);
    wf_model_destroy(model);
    return cpu;
}

static void they_are_chosen_unless_the_options_name_others(void **state) {
    (void)state;
    wf_caps caps = device->found.desc.caps;
    assert_true(plans_for_cpu(caps, WF_GEMM_AUTO, WF_FUSION_AUTO));
    assert_true(plans_for_cpu(caps, WF_GEMM_NATIVE, WF_FUSION_ON));
    assert_false(plans_for_cpu(caps, WF_GEMM_CLBLAST, WF_FUSION_AUTO));
    assert_false(plans_for_cpu(caps, WF_GEMM_NATIVE, WF_FUSION_OFF));
    caps.cpu_vector = 0;
    assert_false(plans_for_cpu(caps, WF_GEMM_AUTO, WF_FUSION_AUTO));
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    small = strcmp(mode, "small") == 0;
    both_precisions = !small && strcmp(mode, "widths") != 0;
    other_widths = strcmp(mode, "widths") == 0 || strcmp(mode, "all") == 0;
    if (small)
        cmocka_set_test_filter("layers*");
    int status = open_device("opencl-cpu");
    if (status)
        return status;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_match_the_reference),
        cmocka_unit_test(every_activation_matches_the_reference),
        cmocka_unit_test(they_are_chosen_unless_the_options_name_others)};
    return close_device(cmocka_run_group_tests(tests, NULL, NULL));
}
