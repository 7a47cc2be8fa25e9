/* The timing at load, on a device that is made to look unknown. Nothing here depends on which plan
 * is faster; search.c covers that. */
#include "cache/folder.h"
#include "runtime/compile/cache.h"
#include "runtime/tune/probe.h"
#include "verify/fixture.h"

#include <glob.h>
#include <winofuse/tune.h>

#define UNKNOWN "WINOFUSE_UNKNOWN_DEVICE"

static int begin(void **state) {
    int failed = set_up(state) || setenv(UNKNOWN, "1", 1);
    params.cache_folder = CACHE;
    return failed;
}

static int end(void **state) {
    return unsetenv(UNKNOWN) || tear_down(state);
}

static void assert_untimed(void) {
    assert_ok(create(&err));
    require(!strstr(wf_net_describe(net), "timing:"), "%s", wf_net_describe(net));
}

/* An entry's file begins with its key. */
static void plant_choice(const char *entry) {
    glob_t files;
    uint32_t planted_count = 0;
    assert_int_equal(glob(CACHE "/*" WF_CACHE_SUFFIX, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char key[4096] = "";
        FILE *file = fopen(files.gl_pathv[i], "rb");
        require(file && fread(key, 1, sizeof key - 1, file) && !fclose(file), "cannot read");
        if (strstr(key, "timing format") && ++planted_count)
            wf_cache_write(CACHE, key, &(wf_binary){(char *)entry, strlen(entry)});
    }
    globfree(&files);
    assert_int_equal(planted_count, 1);
}

static void the_first_load_times_and_the_rest_recall(void **state) {
    (void)state;
    assert_ok(create(&err));
    assert_says("timing: the defaults: ");
    assert_says("timing: algorithm=direct: ");
    assert_null(strstr(wf_net_describe(net), "(cached)"));
    check_net(net, model, BATCH, "timed");

    plant_choice("algorithm=direct\n");
    wf_memory_info planned = WF_MEMORY_INFO_INIT;
    assert_ok(wf_net_plan_memory(device, model, &params, &planned, &err));
    assert_ok(create(&err));
    assert_says("timing: chose algorithm=direct (cached)\n");
    assert_null(strstr(wf_net_describe(net), "wino_seam"));
    assert_int_equal(planned.weight_bytes, net->memory.weight_bytes);
    assert_ok(wf_net_set_weights(net, model, &err));
    check_net(net, model, BATCH, "recalled");

    plant_choice("algorithm=winograd1d\n");
    assert_ok(create(&err));
    assert_says("timing: not using that choice: algorithm winograd1d needs fp16");
    check_net(net, model, BATCH, "refused");
}

static void a_wrong_choice_is_given_up(void **state) {
    (void)state;
    planted = (sabotage){"TAPS_DOWN=3", DOES_NOTHING};
    assert_ok(create(&err));
    plant_choice("algorithm=direct\n");
    assert_ok(create(&err));
    assert_cured_by("not using the tuning: the self-check failed");
}

static void only_the_first_layers_are_timed(void **state) {
    (void)state;
    wf_model *deep;
    wf_probe probe;
    assert_ok(wf_model_random("256x6-se8", &deep, &err));
    assert_ok(wf_net_new(device, deep, &params, &net, &err));
    assert_ok(wf_probe_init(&probe, net, deep, &err));
    uint32_t convolutions = 0;
    for (wf_node_id id = 0; id < probe.model->graph.node_count; id++)
        convolutions += probe.model->graph.nodes[id].op == WF_OP_CONV;
    assert_int_equal(convolutions, 8);
    assert_true(probe.model->info.output_count == 1 && probe.model->outputs[0].elements == 256);
    wf_probe_clear(&probe);
    wf_model_destroy(deep);
}

static int stop(void *user, const wf_tune_trial *trial) {
    (void)user, (void)trial;
    return 1;
}

static void some_loads_time_nothing(void **state) {
    (void)state;
    const wf_net_params usual = params;
    params.cache_folder = NULL;
    assert_untimed();
    params.cache_folder = "/dev/null/" CACHE;
    assert_untimed();
    params = usual;
    params.tuning_file = "";
    assert_untimed();
    params = usual;
    params.self_check = WF_SELF_CHECK_OFF;
    assert_untimed();
    params = usual;
    if (device->found.desc.kind == WF_DEVICE_CPU) {
        unsetenv(UNKNOWN);
        assert_untimed();
        setenv(UNKNOWN, "1", 1);
    }
    wf_tune_result result = WF_TUNE_RESULT_INIT;
    const wf_tune_params how = {sizeof how, .trial = stop};
    assert_ok(wf_tune(device, model, &params, &how, &result, &err));
    assert_untimed();
}

int run_timing_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_first_load_times_and_the_rest_recall, begin, end),
        cmocka_unit_test_setup_teardown(a_wrong_choice_is_given_up, begin, end),
        TEST(only_the_first_layers_are_timed),
        cmocka_unit_test_setup_teardown(some_loads_time_nothing, begin, end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
