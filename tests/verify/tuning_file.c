/* Tuning files and settings as text, with no device. */
#include "cache/folder.h"
#include "device/cases.h"
#include "runtime/tune/file.h"

#include <unistd.h>

#define HEAD "winofuse-tuning 1\n"
#define BODY "device a\nnetwork b\noptions c\nbatches d\ndriver e\n"

static wf_tuning tuning;
static wf_error err;

static wf_status parse(const char *text) {
    return wf_tuning_parse(text, strlen(text), &tuning, &err);
}

static void version_1_keeps_its_meaning(void **state) {
    (void)state;
    wf_settings settings;
    require_ok(wf_tuning_read(SAMPLE_V1, &tuning, &err), &err);
    assert_string_equal(tuning.lines[WF_TUNING_DEVICE], "Some Card 24GB");
    assert_string_equal(tuning.lines[WF_TUNING_DRIVER], "CUDA 13.0, sm_90");
    require_ok(wf_tuning_match(&tuning, &tuning, &settings, &err), &err);
    wf_net net = {.params.max_batch = 200,
                  .caps = {.vendor_gemm = WF_GEMM_CLBLAST, .cpu_vector = 8}};
    wf_settings_apply(&settings, &net);
    const wf_overrides *o = &net.overrides;
    const uint32_t got[] = {net.params.algorithm,
                            o->shapes[WF_FAMILY_TOWER],
                            o->shapes[WF_FAMILY_BOARD],
                            o->shapes[WF_FAMILY_DIRECT],
                            o->cpu_vector,
                            net.params.gemm,
                            net.params.fusion,
                            net.params.matrix,
                            o->shapes_above};
    const uint32_t expected[] = {WF_ALGORITHM_WINOGRAD_1D,
                                 WF_TOWER_128X4,
                                 WF_BOARD_64_LONG,
                                 WF_PANELS_64X128,
                                 4,
                                 WF_GEMM_CLBLAST,
                                 WF_FUSION_OFF,
                                 WF_MATRIX_SM80,
                                 128};
    const wf_gemm_tuning clblast = {128, 32, 16, 4, 2, 1, 8, WF_SWITCH_OFF, WF_SWITCH_ON};
    assert_memory_equal(got, expected, sizeof got);
    assert_true(o->unlinked);
    assert_memory_equal(&o->clblast, &clblast, sizeof clblast);

    net = (wf_net){.params = {.max_batch = 1, .gemm = WF_GEMM_NATIVE}};
    wf_settings_apply(&settings, &net);
    assert_int_equal(net.params.gemm, WF_GEMM_NATIVE);
    assert_int_equal(o->cpu_vector + o->clblast.mwg, 0);
}

static void every_setting_survives_as_text(void **state) {
    (void)state;
    wf_settings written = {0}, read;
    char text[WF_SETTINGS_BYTES];
    for (uint32_t knob = 0; wf_knob_values(knob); knob++) {
        for (uint32_t value = 0; value < wf_knob_values(knob); value++) {
            written.at[knob] = (uint8_t)value;
            wf_settings_format(&written, text);
            require_ok(wf_settings_parse(text, &read, &err), &err);
            assert_memory_equal(&written, &read, sizeof read);
        }
    }
}

static void an_edited_file_is_read(void **state) {
    (void)state;
    require_ok(
        parse("\xef\xbb\xbfwinofuse-tuning 1\r\n\r\n  settings  gemm=native \r\n# note\n" BODY
              "\n\n"),
        &err);
    assert_string_equal(tuning.lines[WF_TUNING_SETTINGS], "gemm=native");
    assert_string_equal(tuning.lines[WF_TUNING_DRIVER], "e");
}

static void damage_is_named(void **state) {
    (void)state;
    const char *const cases[][2] = {{"", "no tuning file"},
                                    {"<html>", "no tuning file"},
                                    {"winofuse-tuning\n", "format is missing"},
                                    {"winofuse-tuning 99999999999\n", "not a number"},
                                    {HEAD BODY, "no line 'settings'"},
                                    {HEAD BODY "device x\n", "line 7: 'device' is given twice"},
                                    {HEAD "colour red\n", "line 2: the key 'colour'"}};
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        assert_int_equal(parse(cases[i][0]), WF_INVALID);
        require_error(&err, WF_INVALID, cases[i][1]);
    }
    assert_int_equal(parse("winofuse-tuning 2\nanything\n"), WF_UNSUPPORTED);
    require_error(&err, WF_UNSUPPORTED, "it has format 2");

    const char *const settings[][2] = {{"gemm", "not NAME=VALUE"},
                                       {"gemm=2", "one of auto|native|clblast|cublas, not '2'"},
                                       {"gemm=native,warp=9", "no setting 'warp'"}};
    for (size_t i = 0; i < WF_COUNT(settings); i++) {
        assert_int_equal(wf_settings_parse(settings[i][0], &(wf_settings){0}, &err), WF_INVALID);
        require_error(&err, WF_INVALID, settings[i][1]);
    }
}

static void writing_replaces_the_file_whole(void **state) {
    (void)state;
    wf_tuning read;
    enter_new_folder();
    require_ok(parse(HEAD BODY "settings\n"), &err);
    require_ok(wf_tuning_write("t", NULL, &err), &err);
    assert_int_equal(count_files("*"), 0);
    require_ok(wf_tuning_write("t", &tuning, &err), &err);
    assert_int_equal(link("t", "old"), 0);
    wf_tuning_set(&tuning, WF_TUNING_DEVICE, " two\nlines ", 11);
    require_ok(wf_tuning_write("t", &tuning, &err), &err);
    require_ok(wf_tuning_read("t", &read, &err), &err);
    assert_string_equal(read.lines[WF_TUNING_DEVICE], "two lines");
    require_ok(wf_tuning_read("old", &read, &err), &err);
    assert_string_equal(read.lines[WF_TUNING_DEVICE], "a");
    assert_int_equal(count_files("*"), 2);
    assert_int_equal(wf_tuning_write("none/t", &tuning, &err), WF_IO);
    require_error(&err, WF_IO, "cannot write tuning file none/t");
    remove_folder();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_keeps_its_meaning),
        cmocka_unit_test(every_setting_survives_as_text), cmocka_unit_test(an_edited_file_is_read),
        cmocka_unit_test(damage_is_named), cmocka_unit_test(writing_replaces_the_file_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
