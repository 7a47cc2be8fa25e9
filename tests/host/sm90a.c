/* The edit of PTX text that lets NVIDIA's OpenCL assemble wgmma. */
#include "host/check.h"
#include "opencl/opencl.h"

static void assert_becomes(const char *ptx, const char *expected) {
    char *edited = wf_cl_enable_sm90a(ptx);
    require(edited, "refused:\n%s", ptx);
    assert_string_equal(edited, expected);
    free(edited);
}

static void the_target_changes_and_marked_lines_become_code(void **state) {
    (void)state;
    assert_becomes(".version 8.2\n.target sm_90, texmode_independent\n"
                   "\t// begin inline asm\n\t//sm_90a wgmma.fence;\n\tadd.s32 %r1, %r1, 1;\n"
                   "//sm_90a wgmma.commit_group;\n//sm_90a wgmma.wait_group 0;",
                   ".version 8.2\n.target sm_90a, texmode_independent\n"
                   "\t// begin inline asm\n\twgmma.fence;\n\tadd.s32 %r1, %r1, 1;\n"
                   "wgmma.commit_group;\nwgmma.wait_group 0;");
}

static void a_target_that_is_already_right_stays(void **state) {
    (void)state;
    assert_becomes(".target sm_90a\n//sm_90a wgmma.fence;\n", ".target sm_90a\nwgmma.fence;\n");
}

static void the_text_may_end_anywhere(void **state) {
    (void)state;
    assert_becomes(".target sm_90", ".target sm_90a");
    assert_becomes(".target sm_90\n//sm_90a ", ".target sm_90a\n");
    assert_becomes(".target sm_90\n//sm_90", ".target sm_90a\n//sm_90");
}

static void other_texts_are_refused(void **state) {
    (void)state;
    assert_null(wf_cl_enable_sm90a(""));
    assert_null(wf_cl_enable_sm90a("\177ELF"));
    assert_null(wf_cl_enable_sm90a(".target sm_89\n//sm_90a wgmma.fence;\n"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_target_changes_and_marked_lines_become_code),
        cmocka_unit_test(a_target_that_is_already_right_stays),
        cmocka_unit_test(the_text_may_end_anywhere), cmocka_unit_test(other_texts_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
