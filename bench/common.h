/* What the benchmarks on the public API share. Any failure of a call ends the program. */
#ifndef WF_BENCH_COMMON_H
#define WF_BENCH_COMMON_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <winofuse/winofuse.h>

extern wf_error last_error;

/* Ends the program unless `code` is 0, which is success in winofuse, OpenCL and CUDA alike. */
static inline void check(int code, const char *call) {
    if (code) {
        fprintf(stderr, "%s gave %d. %s\n", call, code, last_error.message);
        exit(1);
    }
}

#define CHECK(call) check((int)(call), #call)

double seconds_on(clockid_t clock);
double now(void);

/* Sorts the values. */
double median(double *values, size_t count);

#endif
