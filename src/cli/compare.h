/* One case of `check`: a net at one batch size against the reference. */
#pragma once

#include "expected.h"
#include "samples.h"

typedef struct comparison {
    /* |got - expected| / |expected| for each output, in the Euclidean norm over all the case's
     * positions. Not finite if an output is not. */
    double errors[MAX_TENSORS];
    bool repeatable; /* each batch gave the same bits twice */
} comparison;

/* Runs as many full batches as it takes to see every sample. A batch repeats the samples in an
 * irregular order, so that a result that lands at the wrong position shows. */
bool compare_batches(const session *s, const samples *inputs, const expected *wanted,
                     uint32_t batch, comparison *out);
