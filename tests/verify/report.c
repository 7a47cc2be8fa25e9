/* Reports for bugs. */
#include "runtime/report/writer.h"
#include "verify/fixture.h"

#include <stdio.h>

static char text[1 << 16];

static void keep(void *user, const char *line) {
    (void)user;
    size_t used = strlen(text);
    snprintf(text + used, sizeof text - used, "%s\n", line);
}

static wf_status report(wf_error *err) {
    *text = '\0';
    return wf_report_net(device, model, &params, keep, NULL, err);
}

static void assert_has(const char *words, bool wanted) {
    require(!strstr(text, words) == !wanted, "'%s' should %sbe in:\n%s", words,
            wanted ? "" : "not ", text);
}

static void a_sound_device_is_described(void **state) {
    (void)state;
    assert_ok(report(&err));
    assert_ok(wf_report_device(device, keep, NULL, &err));
    const char *const facts[] = {wf_version(), device->found.desc.driver, "bytes of local memory",
                                 "wino_seam: built", "the self-check passed"};
    for (size_t i = 0; i < WF_COUNT(facts); i++)
        assert_has(facts[i], true);
    assert_has("CL_DEVICE_EXTENSIONS: cl_", *device->found.id == 'o');
    assert_has("Safer plans", false);
    assert_fails(wf_report_device(device, NULL, NULL, &err), WF_INVALID, "NULL");
}

static void the_first_wrong_kernel_is_named(void **state) {
    (void)state;
    planted = (sabotage){"FUSE=1", DOES_NOTHING};
    assert_fails(report(&err), WF_DRIVER, "the self-check failed");
    const char *suspect = strstr(text, "suspect: ");
    require(suspect, "no suspect in:\n%s", text);
    const char *fused = strstr(suspect, "FUSE=1");
    require(fused && fused < strchr(suspect, '\n'), "the wrong suspect in:\n%s", text);
    assert_has("not using fusion", true);
}

static void a_build_log_is_whole(void **state) {
    (void)state;
    planted = (sabotage){"wino_in", CANNOT_BUILD};
    forget_victims();
    assert_fails(report(&err), WF_DRIVER, "kernel 'wino_in' failed to build");
    assert_has("planted_second", true);
    assert_has("/pocl/", false);
    assert_has("not using Winograd's method", true);
}

static void paths_lose_their_folders(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"error: /home/A B (c)/.cache/pocl/x.cl:3:1: no", "error: x.cl:3:1: no\n"},
        {"/home/a/lib.so: missing\n\"C:\\Users\\A B\\k.cl\", line 2",
         "lib.so: missing\n\"k.cl\", line 2\n"},
        {"file \\\\server\\a\\t.txt\x1b[2J", "file t.txt [2J\n"},
        {"x = a / b; /* and/or */ // so", "x = a / b; /* and/or */ // so\n"}};
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        *text = '\0';
        wf_write_text(&(wf_writer){keep, NULL}, "", cases[i][0]);
        assert_string_equal(text, cases[i][1]);
    }
}

int run_report_tests(void) {
    const struct CMUnitTest tests[] = {TEST(a_sound_device_is_described),
                                       TEST(the_first_wrong_kernel_is_named),
                                       TEST(a_build_log_is_whole), TEST(paths_lose_their_folders)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
