/* Finds the positions whose outputs hold NaN or infinity. It reads every value, so it is for
 * batches in which a kernel has noticed one. */
#pragma once

#include "base/base.h"

#include <float.h>

typedef struct wf_results {
    const float *const *outputs; /* NULL ones are left out */
    const size_t *bytes;         /* of one position in each */
    uint32_t output_count;
    size_t positions;
    bool half;  /* they were computed in fp16 */
    bool moves; /* the net takes them */
} wf_results;

/* WF_OK, or WF_NOT_FINITE with the positions and the remedy. */
wf_status wf_check_finite(wf_results results, wf_error *err);

/* A value this low only masks a move or a key, as -1e9 does. */
#define WF_MASKED (-1e4)

static inline bool wf_both_masked(double a, double b) {
    return a <= WF_MASKED && b <= WF_MASKED && a >= -FLT_MAX;
}

/* Whether a batch that ended so has its outputs. */
static inline bool wf_has_outputs(wf_status status) {
    return status == WF_OK || status == WF_NOT_FINITE;
}
