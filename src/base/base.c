#include "base/base.h"

#include "base/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *wf_version(void) {
    return WF_VERSION;
}

void wf_error_set(wf_error *err, wf_status status, int32_t driver_code, const char *format, ...) {
    if (!err)
        return;
    err->status = status;
    err->driver_code = driver_code;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    wf_make_plain(err->message);
}

void wf_error_prefix(wf_error *err, const char *format, ...) {
    if (!err)
        return;
    char context[sizeof err->message / 2]; /* a long context must not push out the cause */
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    wf_error cause = *err;
    wf_error_set(err, cause.status, cause.driver_code, "%s: %s", context, cause.message);
}

wf_status wf_check_fork(uint32_t forks, wf_error *err) {
    if (forks == wf_forks())
        return WF_OK;
    return wf_fail(err, WF_UNSUPPORTED,
                   "this process was forked from one that had devices in use, and they do not "
                   "survive a fork; use multiprocessing's 'spawn' start method, or fork before "
                   "listing or opening any device");
}

uint64_t wf_hash(uint64_t hash, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3u;
    return hash;
}

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double wf_median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
    return values[count / 2];
}
