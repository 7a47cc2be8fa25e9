/* The cache with a real driver. PoCL is made to use it, and threads, although it does not gain.
 *
 *   test_cached_net DEVICE [PATTERN] */
#include "cache/folder.h"
#include "device/cases.h"
#include "device/harness.h"
#include "graph/model.h"

#include <stdio.h>

#define BATCH 3

static const wf_backend *inner;
static wf_backend counting;
static wf_model *model;
static uint32_t kernels;
static atomic_uint compiles, refusals;
static bool spoil_binaries;

static wf_status compile(wf_context *context, const wf_kernel_spec *spec, const char *source,
                         wf_binary *binary, wf_kernel **out, wf_error *err) {
    compiles++;
    WF_TRY(inner->compile(context, spec, source, binary, out, err));
    if (spoil_binaries && binary && binary->bytes)
        memset(binary->data, '?', binary->bytes);
    return WF_OK;
}

static wf_status load(wf_context *context, const wf_kernel_spec *spec, const wf_binary *binary,
                      wf_kernel **out, wf_error *err) {
    wf_status status = inner->load(context, spec, binary, out, err);
    refusals += status != WF_OK;
    return status;
}

/* As few kernels as can be, since PoCL is slow to give a binary. */
static wf_model *smallest_model(void) {
    wf_graph graph = {0};
    wf_model *made = NULL;
    wf_graph_output(&graph, "y", wf_graph_input(&graph, "x", (wf_shape){4, 8, 8}));
    assert_ok(wf_model_from_graph(&graph, &(wf_model_info){.format = "test", .description = "copy"},
                                  &made, &err));
    return made;
}

/* Makes and checks a net as a new process would. Returns the number of kernels compiled. */
static uint32_t run(const char *folder) {
    forget_kernels();
    compiles = refusals = 0;
    char passing[32];
    snprintf(passing, sizeof passing, "%s", folder ? folder : "");
    wf_net_params params = {sizeof params, .max_batch = BATCH, .slots = 1,
                            .cache_folder = folder ? passing : NULL};
    wf_net *net = NULL;
    /* NVIDIA's OpenCL builds wgmma kernels twice, and the second binary is the one to keep. */
    bool hopper = device->found.desc.caps.matrix == WF_MATRIX_SM90;
    params.algorithm = hopper ? WF_ALGORITHM_WINOGRAD_1D : WF_ALGORITHM_AUTO;
    wf_overrides forced = {.shapes[WF_FAMILY_TOWER] = hopper ? WF_TOWER_64X4 : WF_TOWER_AUTO};
    assert_ok(wf_net_create_with(device, model, &params, &forced, &net, &err));
    *passing = '\0';
    if (folder && *folder)
        assert_string_equal(wf_net_get_params(net)->cache_folder, folder);
    kernels = net->schedule.kernels.count;
    bool wgmma = false;
    for (uint32_t i = 0; i < kernels; i++)
        wgmma |= net->schedule.kernels.at[i].uses_wgmma;
    assert_int_equal(wgmma, hopper);
    check_net(net, model, BATCH, "a net");
    wf_net_destroy(net);
    return compiles;
}

static void assert_compiles_all(const char *folder) {
    uint32_t compiled = run(folder);
    assert_int_equal(compiled, kernels);
}

static void there_is_no_cache_by_default(void **state) {
    (void)state;
    setenv("WINOFUSE_CACHE", CACHE, 1);
    assert_compiles_all(NULL);
    assert_compiles_all("");
    assert_int_equal(count_files("*"), 0);
}

static void a_second_run_compiles_only_what_is_damaged(void **state) {
    (void)state;
    assert_compiles_all(CACHE);
    assert_int_equal(count_files(CACHE "/*"), kernels);
    assert_int_equal(run(CACHE), 0);
    flip_bit(entry(0), file_bytes(entry(0)) - 100);
    assert_int_equal(run(CACHE), 1);
    assert_int_equal(refusals, 0);
    assert_int_equal(run(CACHE), 0);
}

static void entries_that_the_driver_refuses_are_replaced(void **state) {
    (void)state;
    spoil_binaries = true;
    assert_compiles_all(CACHE);
    spoil_binaries = false;
    assert_compiles_all(CACHE);
    assert_int_equal(refusals, kernels);
    assert_int_equal(run(CACHE), 0);
}

static int set_up(void **state) {
    (void)state;
    inner = device->backend;
    counting = *inner;
    counting.compile = compile;
    counting.load = load;
    device->backend = &counting;
    if (strstr(device->found.desc.driver, "Portable Computing Language"))
        device->compiler.worth_caching = device->compiler.parallel = true;
    if (device->found.desc.kind == WF_DEVICE_CPU)
        model = smallest_model();
    else
        assert_ok(wf_model_random("64x1-se8", &model, &err));
    enter_new_folder();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    device->backend = inner;
    wf_model_destroy(model);
    remove_folder();
    assert_guards_intact();
    return 0;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv) {
    int status = start_tests(argc, argv);
    if (status)
        return status;
    const struct CMUnitTest tests[] = {TEST(there_is_no_cache_by_default),
                                       TEST(a_second_run_compiles_only_what_is_damaged),
                                       TEST(entries_that_the_driver_refuses_are_replaced)};
    return close_device(cmocka_run_group_tests(tests, NULL, NULL));
}
