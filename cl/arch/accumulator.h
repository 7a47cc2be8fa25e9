/* A lane's accumulators for one block of 16 rows and 8 columns of NVIDIA's matrix instructions.
 * With g = lane / 4 and t = lane % 4, 0 and 1 are in row g, and 2 and 3 in row g + 8, at columns 2t
 * and 2t + 1. Only this folder knows that they are fp32; mma.h and wgmma.h multiply into them,
 * and half_sums.h gives them another form meanwhile. */
#ifndef WF_ACCUMULATOR_H
#define WF_ACCUMULATOR_H

#include "common/dialect.h"

typedef struct {
    float values[4];
} wf_accumulator;

#define WF_ZERO_ACCUMULATOR                                                                        \
    {                                                                                              \
        { 0.0f }                                                                                   \
    } /* an initialiser */
#define wf_read_out(accumulator, i) ((accumulator).values[i])

/* Its two values in row g or g + 8, and those in column 2t or 2t + 1. */
#define wf_read_row(a, lower)                                                                      \
    wf_float2(wf_read_out(a, 2 * (lower)), wf_read_out(a, 2 * (lower) + 1))
#define wf_read_column(a, odd) wf_float2(wf_read_out(a, odd), wf_read_out(a, 2 + (odd)))

WF_FN wf_accumulator wf_accumulator_of_rows(float2 upper, float2 lower) {
    wf_accumulator a = {{upper.x, upper.y, lower.x, lower.y}};
    return a;
}

WF_FN wf_accumulator wf_accumulator_of_columns(float2 even, float2 odd) {
    wf_accumulator a = {{even.x, odd.x, even.y, odd.y}};
    return a;
}

#endif
