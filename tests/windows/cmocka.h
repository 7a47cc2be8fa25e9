/* What the planner's tests use of cmocka, which Debian does not build for Windows. The first
 * failure ends the program. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CMUnitTest {
    void (*run)(void **state);
};

#define cmocka_unit_test(function)                                                                 \
    { function }
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    run_tests(tests, sizeof tests / sizeof *tests)

static inline int run_tests(const struct CMUnitTest *tests, size_t count) {
    for (size_t i = 0; i < count; i++)
        tests[i].run(NULL);
    printf("%zu tests passed\n", count);
    return 0;
}

#define fail_msg(...) (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), exit(1))
#define assert_true(condition) ((condition) ? (void)0 : fail_msg("not so: %s", #condition))
#define assert_false(condition) assert_true(!(condition))
#define assert_non_null(pointer) assert_true(pointer)
#define assert_null(pointer) assert_false(pointer)
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#define assert_in_range(a, least, most) assert_true((a) >= (least) && (a) <= (most))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_memory_equal(a, b, bytes) assert_true(memcmp(a, b, bytes) == 0)
