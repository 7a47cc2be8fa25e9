#include "common.h"

#include <stdio.h>
#include <stdlib.h>

wf_error last_error;

void check(int code, const char *call) {
    if (code) {
        fprintf(stderr, "%s gave %d. %s\n", call, code, last_error.message);
        exit(1);
    }
}

double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double now(void) {
    return seconds_on(CLOCK_MONOTONIC);
}
