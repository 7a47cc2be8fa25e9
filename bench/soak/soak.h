/* The parts of the soak. */
#ifndef WF_BENCH_SOAK_H
#define WF_BENCH_SOAK_H

#include "../common.h"

#include <stdbool.h>

/* ---- main.c ---- */

/* Seeded, and below `limit`. */
uint32_t draw(uint32_t limit);

/* ---- positions.c: chess positions whose answers the reference has given ---- */

#define POSITIONS 61 /* a prime, so that no size of a tile hides a mix-up */

void make_positions(const wf_model *model);
void free_positions(void);

/* Writes `count` packed positions, from number `first` on and round again. */
void copy_positions(void *to, uint32_t first, uint32_t count);

/* The distance from the answer, as a share of that output's usual length. NaN is infinite. */
double distance_from_answer(uint32_t position, uint32_t output, const float *got);

/* ---- usage.c: what the process holds ---- */

typedef enum resource {
    HEAP,
    RESIDENT,
    DEVICE_MEMORY,
    THREADS,
    FILES,
    RESOURCES
} resource;

typedef struct usage {
    long long of[RESOURCES]; /* negative where this system does not say */
} usage;

/* From now on, counts what NVIDIA's driver says is in use on the cards of that name. */
void watch_cards(const char *name);

usage measure_usage(void);

/* Prints one line, with the changes. Says whether all stayed within the noise of allocators. */
bool print_usage(usage before, usage after);

#endif
