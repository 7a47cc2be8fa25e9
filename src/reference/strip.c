#include "reference/strip.h"

void wf_strip_products(const wf_strip *strips, size_t count, const double *a, const double *b,
                       wf_strip sums[2]) {
    wf_strip first = sums[0], second = sums[1];
    for (size_t t = 0; t < count; t++) {
#pragma GCC unroll 4 /* keeps the sums in registers at -O2 too */
        for (size_t p = 0; p < WF_STRIP; p++) {
            first.at[p] += a[t] * strips[t].at[p];
            second.at[p] += b[t] * strips[t].at[p];
        }
    }
    sums[0] = first;
    sums[1] = second;
}
