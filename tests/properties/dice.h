/* Seeded choices that are the same on every machine. C leaves the order of a call's arguments open,
 * so roll at most once among them. */
#ifndef WF_TESTS_DICE_H
#define WF_TESTS_DICE_H

#include "base/base.h"
#include "base/random.h"

typedef struct dice {
    uint64_t state;
} dice;

/* From 0 to `sides` - 1. */
static inline uint32_t roll(dice *d, uint32_t sides) {
    return (uint32_t)((wf_next_bits(&d->state) >> 32) * sides >> 32);
}

static inline uint32_t between(dice *d, uint32_t least, uint32_t most) {
    return least + roll(d, most - least + 1);
}

static inline bool chance(dice *d, uint32_t percent) {
    return roll(d, 100) < percent;
}

/* Uniform, with mean 0 and deviation 1. */
static inline float noise(dice *d) {
    return 3.4641f * ((float)roll(d, 1 << 24) * 0x1p-24f - 0.5f);
}

#define one_of(d, ...)                                                                             \
    ((const uint32_t[]){__VA_ARGS__})[roll(d, WF_COUNT(((const uint32_t[]){__VA_ARGS__})))]

#endif
