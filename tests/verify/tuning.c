/* Tuning on a device. Nothing here depends on which plan is faster; search.c covers that. */
#include "cache/folder.h"
#include "runtime/load.h"
#include "runtime/tune/file.h"
#include "verify/fixture.h"

#include <stdio.h>
#include <winofuse/tune.h>

static wf_tune_result result;
static char reason[sizeof((wf_error *)0)->message];

/* Stops after the starts, so that no other kernel is built. */
static int stop(void *user, const wf_tune_trial *trial) {
    (void)user;
    snprintf(reason, sizeof reason, "%s", trial->reason ? trial->reason : "");
    return 1;
}

static wf_status tune(const char *start, wf_error *err) {
    result = (wf_tune_result)WF_TUNE_RESULT_INIT;
    const wf_tune_params how = {sizeof how, 0, start, stop, NULL};
    return wf_tune(device, model, &params, &how, &result, err);
}

static void edit(wf_tuning_line line, const char *text) {
    wf_tuning tuning;
    assert_ok(wf_tuning_read(result.file, &tuning, &err));
    wf_tuning_set(&tuning, line, text, strlen(text));
    assert_ok(wf_tuning_write(result.file, &tuning, &err));
}

static void plant_tuning(const char *settings) {
    assert_ok(tune("", &err));
    edit(WF_TUNING_SETTINGS, settings);
}

static void assert_untuned(const char *warning) {
    assert_ok(create(&err));
    assert_false(net->tuned);
    assert_int_equal(net->params.algorithm, WF_ALGORITHM_AUTO);
    const char *got = wf_net_warning(net, 0);
    require(warning ? got && strstr(got, warning) : !got, "the warning is '%s'", got);
}

static void the_cache_s_tuning_is_used_where_it_fits(void **state) {
    (void)state;
    params.cache_folder = "new/" CACHE;
    plant_tuning("algorithm=direct");
    assert_true(result.untuned_positions_per_s > 0);
    wf_memory_info planned = WF_MEMORY_INFO_INIT;
    assert_ok(wf_net_plan_memory(device, model, &params, &planned, &err));
    assert_ok(create(&err));
    assert_says("tuned: algorithm=direct\n");
    assert_null(strstr(wf_net_describe(net), "wino_seam"));
    assert_int_equal(planned.weight_bytes, net->memory.weight_bytes);
    assert_ok(wf_net_set_weights(net, model, &err));
    check_net(net, model, BATCH, "tuned");

    params.tuning_file = "";
    assert_untuned(NULL);
    params.tuning_file = NULL;
    edit(WF_TUNING_DRIVER, "an older one");
    assert_untuned("it is for driver 'an older one', not '");
    flip_bit(result.file, 0);
    assert_untuned("no tuning file");
    params.max_batch = 4;
    assert_untuned(NULL);
}

/* These words are in users' files. */
static void a_tuning_says_what_it_is_for(void **state) {
    (void)state;
    wf_tuning tuning;
    params.tuning_file = "t";
    assert_ok(tune(NULL, &err));
    assert_ok(wf_tuning_read("t", &tuning, &err));
    assert_string_equal(tuning.lines[WF_TUNING_NETWORK],
                        "input 3x8x8, 3 convolutions with 1368 weights");
    assert_string_equal(tuning.lines[WF_TUNING_OPTIONS],
                        "precision=fp32 matrix=off fusion=auto gemm=native algorithm=auto");
    assert_string_equal(tuning.lines[WF_TUNING_BATCHES], "5 to 8");
}

static void a_foreign_tuning_is_reported(void **state) {
    (void)state;
    params.tuning_file = "t";
    assert_fails(create(&err), WF_IO, "tuning file t: No such file");
    for (wf_tuning_line line = 0; line < WF_TUNING_SETTINGS; line++) {
        plant_tuning("algorithm=direct");
        edit(line, "other");
        assert_untuned(wf_tuning_keys[line]);
    }
    plant_tuning("algorithm=direct novelty=1");
    assert_untuned("no setting 'novelty'");
    plant_tuning("algorithm=winograd1d");
    assert_untuned("needs fp16");
    flip_bit("t", 0);
    assert_fails(create(&err), WF_INVALID, "no tuning file");
    assert_fails(tune(NULL, &err), WF_INVALID, "it is left as it is");
    params.tuning_file = "none/t";
    assert_fails(tune(NULL, &err), WF_IO, "cannot write");
    assert_true(result.untuned_positions_per_s == 0);
}

static void wrong_results_are_neither_kept_nor_used(void **state) {
    (void)state;
    params.tuning_file = "t";
    planted = (sabotage){"TAPS_DOWN=3", DOES_NOTHING};
    assert_ok(tune("algorithm=direct", &err));
    assert_non_null(strstr(reason, "the self-check failed"));
    assert_string_equal(result.settings, "");
    edit(WF_TUNING_SETTINGS, "algorithm=direct");
    assert_untuned("not using the tuning: the self-check failed");
    planted.victim = "input";
    assert_fails(tune(NULL, &err), WF_DRIVER, "the self-check failed");
}

static bool plans_with(const char *text, uint32_t *columns) {
    wf_settings settings;
    wf_net *planned = NULL;
    assert_ok(wf_settings_parse(text, &settings, &err));
    assert_ok(wf_net_new(device, model, &params, &planned, &err));
    wf_settings_apply(&settings, planned);
    bool legal = wf_net_plan(planned, &model->graph, NULL) == WF_OK;
    for (uint32_t i = 0; legal && i < planned->schedule.plans.at->passes.count; i++)
        *columns = wf_max(*columns, planned->schedule.plans.at->passes.at[i].gemm.columns);
    wf_net_destroy(planned);
    return legal;
}

/* CLBlast takes many seconds to compile on a CPU, so there the parameters are only planned. */
static void clblast_s_parameters_are_checked_and_used(void **state) {
    (void)state;
    const char *wide = "clblast_mwg=128 clblast_nwg=32 clblast_mdimc=16 clblast_ndimc=4";
    uint32_t columns = 0;
    params.gemm = WF_GEMM_CLBLAST;
    if (!plans_with("", &columns))
        skip();
    assert_false(plans_with("clblast_mwg=16 clblast_mdimc=16 clblast_vwm=2", &columns));
    assert_true(columns < 128 && plans_with(wide, &columns) && columns == 128);
    if (device->found.desc.kind == WF_DEVICE_CPU)
        return;
    wf_net *untuned = NULL;
    assert_ok(wf_net_create(device, model, &params, &untuned, &err));
    params.tuning_file = "t";
    plant_tuning(wide);
    assert_ok(create(&err));
    assert_true(net->tuned);
    check_net(untuned, model, BATCH, "beside a tuned net");
    check_net(net, model, BATCH, wide);
    wf_net_destroy(untuned);
}

int run_tuning_tests(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_cache_s_tuning_is_used_where_it_fits), TEST(a_tuning_says_what_it_is_for),
        TEST(a_foreign_tuning_is_reported), TEST(wrong_results_are_neither_kept_nor_used),
        TEST(clblast_s_parameters_are_checked_and_used)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
