/* What the tests on a device share. They are one program, so that each kernel is built once. */
#ifndef WF_TESTS_VERIFY_FIXTURE_H
#define WF_TESTS_VERIFY_FIXTURE_H

#include "verify/sabotage.h"

#define BATCH 5
#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* One residual block, in fp32 with our own GEMM, on a device that can be sabotaged. */
extern wf_model *model;
extern wf_net_params params;
extern wf_net *net;
extern uint32_t reference_steps; /* since the last `create` began */

int set_up(void **state);
int tear_down(void **state);

/* Replaces `net`. */
wf_status create(wf_error *err);

void assert_says(const char *words);

/* The last thing given up; and then the net is right, although the fault is still there. */
void assert_cured_by(const char *words);

int run_self_check_tests(void);
int run_report_tests(void);
int run_tuning_tests(void);
int run_timing_tests(void);

#endif
