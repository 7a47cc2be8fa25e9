/* Seeded random positions for bench and check. Position N is the same in every run, and every input
 * type holds it exactly. */
#pragma once

#include "session.h"

/* Start from zero. */
typedef struct samples {
    uint32_t count;
    uint32_t input_count;
    char *data[MAX_TENSORS]; /* [count] positions for each input */
    size_t position_bytes[MAX_TENSORS];
} samples;

/* Makes positions 0 to `count - 1` in the form that `net` takes. */
bool samples_create(samples *out, const wf_model *model, const wf_net *net, uint32_t count);

void samples_destroy(samples *set);

/* Gives a pointer for each input, to the positions from `first` on. */
void samples_point_at(const samples *set, uint32_t first, const void **inputs);

/* Copies `count` positions, from `first` on, into the slot from its position `at` on. */
void samples_copy(const samples *set, uint32_t first, uint32_t count, wf_slot *slot, uint32_t at);
