/* The reference's outputs for the first few sample positions. */
#pragma once

#include "outputs.h"

/* Start from zero. */
typedef struct expected {
    uint32_t count;
    host_outputs outputs;
} expected;

/* Spreads the positions over the host's cores. The reference reads float32 inputs, so it shares no
 * decoding of other input types with the device. */
bool expected_compute(expected *out, const wf_model *model, uint32_t count);

void expected_destroy(expected *results);
