/* Small helpers that every layer uses. */
#pragma once

#include "base/half.h"
#include "base/os.h"

#include <stdbool.h>
#include <winofuse/winofuse.h>

/* Sizes are products of checked 32-bit numbers, and are not checked again. */
_Static_assert(sizeof(size_t) >= 8, "winofuse needs a 64-bit system");

#define WF_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Returns from the calling function unless `call` gives WF_OK. */
#define WF_TRY(call)                                                                               \
    do {                                                                                           \
        wf_status try_status = (call);                                                             \
        if (try_status != WF_OK)                                                                   \
            return try_status;                                                                     \
    } while (0)

/* `err` may be NULL. Whatever the arguments hold, the message is one line of valid UTF-8. */
void wf_error_set(wf_error *err, wf_status status, int32_t driver_code, const char *format, ...)
    WF_PRINTF(4, 5);

/* Puts "CONTEXT: " before the message. */
void wf_error_prefix(wf_error *err, const char *format, ...) WF_PRINTF(2, 3);

/* Fills `err` and yields `status`. A macro, so that static analysis sees the result. */
#define wf_fail(err, status, ...) (wf_error_set(err, status, 0, __VA_ARGS__), status)

/* Refuses what a parent process made or started when wf_forks gave `forks`. Its threads are not in
 * this process, nor are the driver's, and its locks may be held. Destructors leave it alone. */
wf_status wf_check_fork(uint32_t forks, wf_error *err);

static inline uint32_t wf_max(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

static inline uint32_t wf_ceil_div(uint32_t n, uint32_t d) {
    return (n + d - 1) / d;
}

static inline uint32_t wf_round_up(uint32_t n, uint32_t multiple) {
    return wf_ceil_div(n, multiple) * multiple;
}

static inline size_t wf_round_up_bytes(size_t bytes, size_t multiple) {
    return (bytes + multiple - 1) / multiple * multiple;
}

/* FNV-1a, which goes on from `hash`. */
#define WF_HASH_START 0xcbf29ce484222325u
uint64_t wf_hash(uint64_t hash, const void *data, size_t bytes);

/* Sorts the values. */
double wf_median(double *values, size_t count);
