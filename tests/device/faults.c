/* What the runtime does when a driver lets it down. A wrapped backend table makes the faults.
 *
 *   test_faults DEVICE [PATTERN] */
#include "device/cases.h"
#include "device/harness.h"

#include <stdio.h>

#define BATCH 5

static const wf_backend *inner;
static wf_backend faulty;
static wf_caps true_caps;
static wf_model *model;
static wf_net_params params;
static wf_net *net;

static struct faults {
    uint32_t refused_matrix; /* and every level above it */
    const char *broken_kernel;
    bool no_gemm, lost;
    uint32_t failing_alloc; /* counts down to the one that fails */
} faults;

static wf_status compile(wf_context *context, const wf_kernel_spec *spec, const char *source,
                         wf_binary *binary, wf_kernel **out, wf_error *err) {
    const char *ptx = strstr(spec->defines, "PTX=");
    bool refused = faults.refused_matrix && ptx &&
                   strtoul(ptx + 4, NULL, 10) >= wf_ptx_level(faults.refused_matrix);
    bool broken = faults.broken_kernel && strcmp(spec->name, faults.broken_kernel) == 0;
    /* The driver's own compiler does the refusing, so that the messages are real. */
    return inner->compile(context, spec, refused || broken ? "#error planted\n" : source, binary,
                          out, err);
}

static wf_status load_gemm(wf_error *err) {
    return faults.no_gemm ? wf_fail(err, WF_UNSUPPORTED, "no such file") : inner->load_gemm(err);
}

static wf_status alloc(wf_context *context, size_t bytes, wf_buffer **out, wf_error *err) {
    if (faults.failing_alloc && --faults.failing_alloc == 0)
        return wf_fail(err, WF_NO_MEMORY, "the device is full");
    return inner->alloc(context, bytes, out, err);
}

static wf_status finish(wf_queue *queue, wf_error *err) {
    WF_TRY(inner->finish(queue, err));
    return faults.lost ? wf_fail(err, WF_DRIVER, "the device is lost") : WF_OK;
}

static int wrap_backend(void **state) {
    (void)state;
    inner = device->backend;
    faulty = *inner;
    faulty.compile = compile;
    faulty.load_gemm = load_gemm;
    faulty.alloc = alloc;
    faulty.finish = finish;
    device->backend = &faulty;
    true_caps = device->found.desc.caps;
    device->found.desc.caps.cpu_vector = 0; /* the faults are those of GPUs' kernels */
    model = build_case(&tiny_case);
    params = (wf_net_params){sizeof params, .max_batch = BATCH, .slots = 1};
    return model ? 0 : -1;
}

static int unwrap_backend(void **state) {
    (void)state;
    faults = (struct faults){0};
    wf_net_destroy(net);
    net = NULL;
    wf_model_destroy(model);
    device->backend = inner;
    device->found.desc.caps = true_caps;
    forget_kernels();
    assert_guards_intact();
    return 0;
}

static wf_status create(wf_error *err) {
    return wf_net_create(device, model, &params, &net, err);
}

static void assert_gave_up(const char *prefix, const char *name, const char *cause) {
    char line[128];
    snprintf(line, sizeof line, "not using %s%s: %s", prefix, name, cause);
    require_words(wf_net_describe(net), line);
}

/* A device without NVIDIA's instructions claims them all, and refuses them all. */
static void refuse_the_best_matrix(void) {
    bool has_matrix = wf_ptx_level(true_caps.matrix);
    faults.refused_matrix = has_matrix ? true_caps.matrix : WF_MATRIX_SM75;
    if (!has_matrix) {
        device->found.desc.caps.matrix = WF_MATRIX_SM90;
        device->found.desc.caps.local_bytes = 227 * 1024;
    }
}

static void the_next_matrix_level_takes_over(void **state) {
    (void)state;
    refuse_the_best_matrix();
    assert_ok(create(&err));
    for (uint32_t level = faults.refused_matrix; level <= device->found.desc.caps.matrix; level++)
        assert_gave_up("matrix ", wf_matrix_name(level), "kernel '");
    assert_int_equal(net->schedule.matrix, wf_matrix_below(faults.refused_matrix));
    assert_int_equal(wf_net_get_params(net)->precision,
                     net->schedule.matrix == WF_MATRIX_OFF ? WF_PRECISION_FP32 : WF_PRECISION_FP16);
    check_net(net, model, BATCH, "after falling back");
}

static void a_forced_matrix_level_is_not_given_up(void **state) {
    (void)state;
    refuse_the_best_matrix();
    params.matrix = faults.refused_matrix;
    assert_fails(create(&err), WF_DRIVER, "kernel 'pack' failed to build");
    assert_null(net);
}

static void a_kernel_that_never_builds_is_named(void **state) {
    (void)state;
    faults.broken_kernel = "input";
    assert_fails(create(&err), WF_DRIVER, "kernel 'input' failed to build");
    assert_fails(create(&err), WF_DRIVER, "planted");
    assert_null(net);
    faults.broken_kernel = NULL;
    assert_ok(create(&err));
    check_net(net, model, BATCH, "after a failed build");
}

static void a_missing_gemm_is_an_error_only_if_asked_for(void **state) {
    (void)state;
    const char *name = wf_vendor_gemm_name(true_caps.vendor_gemm);
    faults.no_gemm = true;
    params.precision = WF_PRECISION_FP32;
    params.gemm = true_caps.vendor_gemm;
    assert_fails(create(&err), WF_UNSUPPORTED, name);
    assert_fails(create(&err), WF_UNSUPPORTED, "no such file");
    params.gemm = WF_GEMM_AUTO;
    assert_ok(create(&err));
    assert_gave_up("", name, "no such file");
    assert_false(net->schedule.uses_vendor_gemm);
    check_net(net, model, BATCH, "with the native GEMM");
}

/* close_device checks that each attempt freed what it had. */
static void any_allocation_may_fail(void **state) {
    (void)state;
    uint32_t which = 0;
    wf_error err;
    while (faults.failing_alloc = ++which, create(&err) != WF_OK) {
        require_error(&err, WF_NO_MEMORY, "the device is full");
        assert_int_equal(faults.failing_alloc, 0);
    }
    require(which > 1 && faults.failing_alloc, "failed allocation %u went unnoticed", which);
    check_net(net, model, BATCH, "after failed allocations");
}

static void a_slot_gives_no_results_after_the_driver_fails(void **state) {
    (void)state;
    wf_slot *slot = NULL;
    assert_ok(create(&err));
    assert_ok(wf_net_acquire(net, &slot, &err));
    for (uint32_t i = 0; i < net->input_count; i++)
        memset(wf_slot_input(slot, i), 0, wf_net_input_bytes(net, i));
    assert_ok(wf_slot_submit(slot, 1, &err));
    faults.lost = true;
    assert_fails(wf_slot_wait(slot, &err), WF_DRIVER, "the device is lost");
    assert_null(wf_slot_output(slot, 0));
    assert_null(wf_slot_input(slot, 0));
    assert_fails(wf_slot_submit(slot, 1, &err), WF_DRIVER, "make the net again");
    wf_slot_release(slot);
}

#define WRAPPED(test) cmocka_unit_test_setup_teardown(test, wrap_backend, unwrap_backend)

int main(int argc, char **argv) {
    int status = start_tests(argc, argv);
    if (status)
        return status;
    const struct CMUnitTest tests[] = {WRAPPED(the_next_matrix_level_takes_over),
                                       WRAPPED(a_forced_matrix_level_is_not_given_up),
                                       WRAPPED(a_kernel_that_never_builds_is_named),
                                       WRAPPED(a_missing_gemm_is_an_error_only_if_asked_for),
                                       WRAPPED(any_allocation_may_fail),
                                       WRAPPED(a_slot_gives_no_results_after_the_driver_fails)};
    return close_device(cmocka_run_group_tests(tests, NULL, NULL));
}
