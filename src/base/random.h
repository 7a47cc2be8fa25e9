/* Seeded bits that are the same on every machine: Steele, Lea and Flood's SplitMix64. */
#pragma once

#include <stdint.h>

#define WF_RANDOM_STEP 0x9e3779b97f4a7c15u

static inline uint64_t wf_next_bits(uint64_t *state) {
    uint64_t bits = *state += WF_RANDOM_STEP;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

/* Neighbouring numbers give unrelated bits. */
static inline uint64_t wf_scramble(uint64_t number) {
    uint64_t state = number * WF_RANDOM_STEP;
    return wf_next_bits(&state);
}
