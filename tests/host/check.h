/* cmocka, with the headers that it needs first, and assertions about statuses. */
#ifndef WF_TESTS_HOST_CHECK_H
#define WF_TESTS_HOST_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/base.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXIT_SKIPPED 77

/* cmocka leaves a failed test by longjmp. The abort is never reached; it tells static analysis. */
#define require(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg(__VA_ARGS__);                                                                 \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define require_ok(call, err) require((call) == WF_OK, "%s", (err)->message)

#define require_error(err, expected_status, words)                                                 \
    require((err)->status == (expected_status) && strstr((err)->message, words),                   \
            "expected status %d and '%s', got %d and '%s'", expected_status, words, (err)->status, \
            (err)->message)

#define require_words(text, words) require(strstr(text, words), "no '%s' in:\n%s", words, text)

/* Says what is missing, and gives the exit status for that: a skip, unless it is required. */
static inline int missing(const char *what, bool could_be_required) {
    const char *required = getenv("WINOFUSE_REQUIRE_TOOLS");
    bool fatal = could_be_required && required && strcmp(required, "1") == 0;
    printf("%s: no %s\n", fatal ? "FAILED" : "SKIPPED", what);
    return fatal ? 1 : EXIT_SKIPPED;
}

static inline void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    require(memory, "out of memory for %zu items", count);
    return memory;
}

#endif
