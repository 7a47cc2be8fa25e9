/* The table of kernel families, the kernels' files, and the limits of the plan's builder. */
#include "device/cases.h"
#include "host/check.h"
#include "runtime/compile/source.h"
#include "runtime/tune/knobs.h"
#include "support/caps.h"

#include <stdio.h>

static bool some_case_uses(const char *kernel) {
    wf_caps devices[] = {imagined_caps(WF_MATRIX_OFF, WF_GEMM_CLBLAST, 40, 32 * 1024, 256),
                         imagined_caps(WF_MATRIX_OFF, 0, 8, 32 * 1024, 256),
                         imagined_caps(WF_MATRIX_SM90, 0, H100_UNITS, H100_LOCAL_BYTES, 1024),
                         imagined_caps(WF_MATRIX_RDNA3, 0, 48, 64 * 1024, 256)};
    devices[1].cpu_vector = 8;
    bool used = false;
    for (size_t i = 0; i < 2 * portable_case_count + matrix_case_count && !used; i++) {
        size_t device = i < 2 * portable_case_count ? i % 2 : 2;
        const kernel_case *c =
            device < 2 ? &portable_cases[i / 2] : &matrix_cases[i - 2 * portable_case_count];
        if (c->big && c->algorithm && strcmp(c->kernel, kernel) != 0)
            continue;
        device += first_level(c) == WF_MATRIX_RDNA3;
        wf_model *model = build_case(c);
        wf_net_params params = {.max_batch = c->batch, .slots = 1, .algorithm = c->algorithm};
        params.gemm = device == 0 && !c->algorithm ? WF_GEMM_CLBLAST : WF_GEMM_NATIVE;
        wf_schedule schedule;
        wf_error err;
        require_ok(
            wf_schedule_make(&model->graph, &devices[device], &params, &c->forced, &schedule, &err),
            &err);
        used = schedule_uses(&schedule, kernel);
        wf_schedule_clear(&schedule);
        wf_model_destroy(model);
    }
    return used;
}

static void every_kernel_has_one_family_and_a_case(void **state) {
    (void)state;
    for (const wf_kernel_file *file = wf_kernel_files; file->name; file++) {
        char name[48], word[56];
        if (!strstr(file->name, ".cl") || strstr(file->name, "ceiling") ||
            strstr(file->name, "/pack"))
            continue;
        assert_int_equal(sscanf(file->name, "%*[^/]/%47[^.]", name), 1);
        snprintf(word, sizeof word, " %s ", name);
        uint32_t owners = 0;
        for (size_t i = 0; i < WF_FAMILY_COUNT; i++)
            owners += strstr(wf_families[i]->kernels, word) != NULL;
        require(owners == 1, "%u families list %s", owners, name);
        require(some_case_uses(name), "no case of device/cases.c uses %s", name);
    }
}

static int layer_of(const char *path) {
    static const char *const shared[] = {"common/", "arch/", "gemm/"};
    int layer = 0;
    while (layer < 3 && strncmp(path, shared[layer], strlen(shared[layer])) != 0)
        layer++;
    return layer;
}

static void includes_resolve_and_point_one_way(void **state) {
    (void)state;
    for (const wf_kernel_file *file = wf_kernel_files; file->name; file++) {
        wf_text text = {0};
        wf_error err;
        require_ok(wf_paste_source(&text, file, &err), &err);
        free(text.chars);
        for (const char *at = file->text; (at = strstr(at, "#include \""));) {
            at = strchr(at, '"') + 1;
            require(layer_of(at) < layer_of(file->name) ||
                        !strncmp(at, file->name, strcspn(at, "/") + 1),
                    "%s includes %.*s", file->name, (int)strcspn(at, "\""), at);
        }
    }
}

static void an_include_without_its_folder_is_refused(void **state) {
    (void)state;
    wf_text text = {0};
    wf_error err;
    wf_paste_source(&text, &(wf_kernel_file){"ops/new.cl", "\n#include \"dialect.h\"\n"}, &err);
    require_error(&err, WF_INVALID, "ops/new.cl:2 includes no file");
    free(text.chars);
}

static void the_released_knobs_keep_their_order(void **state) {
    (void)state;
    const char *released =
        "algorithm=direct tower_shape=split tower_links=off board_shape=64-short cpu_vector=16 "
        "gemm=native clblast_mwg=128 clblast_nwg=128 clblast_mdimc=16 clblast_ndimc=16 "
        "clblast_vwm=8 clblast_vwn=8 clblast_kwi=8 clblast_local=off clblast_strided=off "
        "gemm_shape=16x64 fusion=on matrix=off";
    wf_settings settings;
    char text[WF_SETTINGS_BYTES];
    wf_error err;
    require_ok(wf_settings_parse(released, &settings, &err), &err);
    wf_settings_format(&settings, text);
    assert_string_equal(text, released);
}

static void long_defines_are_refused(void **state) {
    (void)state;
    wf_schedule schedule = {0};
    wf_planner p = {.schedule = &schedule};
    wf_add_kernel(&p, (wf_kernel_spec){.name = "wordy"}, 1, "A=%0310d", 1);
    assert_int_equal(p.error.status, WF_OK);
    assert_true(strlen(schedule.kernels.at[0].defines) > 310);
    wf_add_kernel(&p, (wf_kernel_spec){.name = "wordy"}, 1, "A=%0400d", 1);
    require_error(&p.error, WF_UNSUPPORTED, "defines of kernel wordy");
    wf_schedule_clear(&schedule);
}

/* An output takes two of the kernel's parameters. */
static void too_many_arguments_are_refused(void **state) {
    (void)state;
    static const struct {
        wf_arg_kind kind;
        uint32_t most;
    } limits[] = {{WF_ARG_VALUE, WF_MAX_ARGS - 1}, {WF_ARG_OUTPUT, (WF_MAX_LAUNCH_ARGS - 1) / 2}};
    for (size_t i = 0; i < WF_COUNT(limits); i++) {
        wf_planner p = {0};
        wf_pass pass = {0};
        for (uint32_t count = 1; count < limits[i].most + 4; count++) {
            wf_add_arg(&pass, (wf_arg){limits[i].kind, 0});
            wf_add_pass(&p, pass, "full");
        }
        assert_int_equal(p.plan.passes.count, limits[i].most);
        require_error(&p.error, WF_UNSUPPORTED, "'full' has too many arguments");
        free(p.plan.passes.at);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_kernel_has_one_family_and_a_case),
                                       cmocka_unit_test(includes_resolve_and_point_one_way),
                                       cmocka_unit_test(an_include_without_its_folder_is_refused),
                                       cmocka_unit_test(the_released_knobs_keep_their_order),
                                       cmocka_unit_test(long_defines_are_refused),
                                       cmocka_unit_test(too_many_arguments_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
