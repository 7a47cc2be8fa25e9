/* What the cost models know of a card. */
#pragma once

#include "plan/families/families.h"

#include "common/pack_layout.h"

#include <math.h>

/* What one multiprocessor does in a cycle. The Hopper figures are fitted to an H100. The others
 * are not measured on any card: those of `caps` follow from its specifications, and the rest are
 * rough estimates. */
typedef struct wf_rates {
    double products; /* fp16 multiply-adds */
    double cache;    /* bytes from L2 while all multiprocessors read */
    double cache_alone;
    double memory; /* its share of the bytes from device memory */
} wf_rates;

#define WF_LAUNCH_CYCLES 5000.0

static inline wf_rates wf_rates_of(const wf_planner *p) {
    if (p->schedule->matrix == WF_MATRIX_SM90)
        return (wf_rates){1800, 45, 60, 13};
    wf_rates r = p->schedule->matrix == WF_MATRIX_SM80 ? (wf_rates){450, 20, 40, 5}
                                                       : (wf_rates){400, 16, 30, 5};
    if (p->caps.matrix_rate) {
        r.products = p->caps.matrix_rate * (p->half_sums && p->caps.half_sums_pay ? 2 : 1);
        r.memory = p->caps.memory_rate;
    }
    return r;
}

/* Cycles for a group's products, which wait for the arithmetic or for their operands. `load` is the
 * number of groups for each multiprocessor. */
static inline double wf_product_cycles(const wf_planner *p, double multiply_adds, double bytes,
                                       double load) {
    wf_rates r = wf_rates_of(p);
    return fmax(multiply_adds / r.products, bytes / fmin(r.cache_alone, r.cache / fmin(load, 1)));
}

/* Turns that a launch takes, if its groups fill the device `fill` times. Other batches use what the
 * last turn leaves. */
static inline double wf_waves(double fill, double in_flight) {
    return in_flight > 1 ? fmax(fill, 1) : ceil(fill);
}

/* Batches that share the device. Callers of small ones wait for each answer. Large ones overlap if
 * there are slots, each of which spends some of its time on copies. */
static inline double wf_in_flight(const wf_planner *p, wf_shape board) {
    uint32_t slots = p->params.slots < 4 ? p->params.slots : 4;
    bool small = (uint64_t)p->plan.max_batch * wf_shape_points(board) <= 2048;
    return small || slots < 2 ? 1 : 0.75 * slots;
}

/* The middle of the plan's range, which for large batches is the top fifth or less. */
static inline uint32_t wf_usual_batch(const wf_planner *p) {
    return p->plan.max_batch - p->plan.max_batch / 12;
}

/* Channels in whole warpgroups of mainloop.h. */
static inline uint32_t wf_wide_stride(wf_shape shape) {
    return wf_round_up(shape.channels, 64);
}

/* STAGED_WEIGHTS of lines.h. */
static inline bool wf_stages_weights(const wf_planner *p) {
    return p->schedule->matrix != WF_MATRIX_SM75;
}

static inline uint32_t wf_lines_form(const wf_planner *p, uint32_t taps) {
    if (wf_stages_weights(p))
        return taps == 3 ? PACK_LINES : PACK_PLAIN_LINES;
    return taps == 3 ? PACK_WORDS : PACK_PLAIN_WORDS;
}

/* The local memory for one group of a pipeline. Two groups of one warpgroup share a multiprocessor
 * if they can, and the driver keeps 1 KB for each. */
static inline uint32_t wf_local_share(const wf_planner *p, uint32_t group) {
    return group == 128 ? (p->caps.local_bytes - 1024) / 2 : p->caps.local_bytes;
}

/* The steps in a stage of mainloop.h. Two halve its waits, if there is room for two such stages.
 * Only cp.async can do with one. */
static inline uint32_t wf_stage_steps(const wf_planner *p, uint32_t group, uint32_t step_bytes,
                                      uint32_t other_bytes) {
    bool fits = 2 * (2 * step_bytes + 16) + other_bytes <= wf_local_share(p, group);
    return fits || p->schedule->matrix != WF_MATRIX_SM80 ? 2 : 1;
}

/* The stages of a pipeline: as many as fit that share beside `other_bytes`, within the limits of
 * the level of instructions. The fewest may not fit. */
static inline uint32_t wf_pipeline_stages(const wf_planner *p, uint32_t group,
                                          uint32_t most_on_hopper, uint32_t stage_bytes,
                                          uint32_t other_bytes) {
    uint32_t matrix = p->schedule->matrix, fewest = matrix == WF_MATRIX_SM90 ? 3 : 2;
    uint32_t stages = matrix == WF_MATRIX_SM90 ? most_on_hopper : matrix == WF_MATRIX_SM80 ? 4 : 2;
    while (stages > fewest && stages * stage_bytes + other_bytes > wf_local_share(p, group))
        stages--;
    return stages;
}
