/* The epilogue of the linear kernels, on the runs of warpgroup.h, and their norms.
 *
 * A norm is no pass of its own. The kernel before it stores its input, and for each row the sums
 * and the sums of squares of its tile, in fp32. A product that reads the norm takes that input
 * instead: gamma, beta and the centring are folded into its weights, and the row's factor
 * multiplies its results. A skip that reads the norm applies it as it loads.
 *
 * Defines: COLUMNS, of a group; ACT; SCALE_BIAS, 1 if there may be a mask, and 2 for that step too;
 * STATISTICS; Y_BLOCKED and SKIP_BLOCKED, as in blocks.h. */
#ifndef WF_ROWS_H
#define WF_ROWS_H

#include "common/epilogue.h"
#include "gemm/blocks.h"
#include "linear/stream.h"

#define FOR(i, count)                                                                              \
    WF_UNROLL                                                                                      \
    for (uint i = 0; i < (count); i++)

/* A lane's part of one run of one row. */
typedef struct {
    float2 pairs[4];
} wf_values;

WF_FN wf_values wf_values_of(const wf_accumulator *acc, uint run, uint lower) {
    wf_values v;
    FOR(i, 4) {
        v.pairs[i] = wf_read_row(acc[4 * run + i], lower);
    }
    return v;
}

WF_FN uint4 wf_pack_values(wf_values v) {
    return wf_uint4(wf_pack(v.pairs[0]), wf_pack(v.pairs[1]), wf_pack(v.pairs[2]),
                    wf_pack(v.pairs[3]));
}

WF_FN float2 wf_both(float value) {
    return wf_float2(value, value);
}

/* ---- Terms ---- */

typedef const WF_LOCAL_PTR float *wf_terms;

/* Copies the group's columns of [rows][width] into local memory. `from` may be null. */
WF_FN void wf_stage_terms(WF_LOCAL_PTR float *terms, uint term, uint rows,
                          const WF_GLOBAL void *from, uint first, uint width) {
    for (uint i = wf_item(); i < rows * COLUMNS && from; i += GROUP)
        terms[term * COLUMNS + i] =
            ((const WF_GLOBAL float *)
                 from)[i / COLUMNS * width + min(first + i % COLUMNS, width - 1)];
}

WF_FN wf_values wf_term(wf_terms terms, uint term, uint run) {
    const WF_LOCAL_PTR float4 *at =
        (const WF_LOCAL_PTR float4 *)(terms + 8 * wf_lane_t()) + (term * COLUMNS + 32 * run) / 4;
    float4 low = at[0], high = at[1];
    wf_values v = {{wf_float2(low.x, low.y), wf_float2(low.z, low.w), wf_float2(high.x, high.y),
                    wf_float2(high.z, high.w)}};
    return v;
}

/* ---- Norms ---- */

typedef struct {
    const WF_GLOBAL float2 *statistics;
    uint kind; /* see layout.h */
    float epsilon;
} wf_norm;

/* The lane's share of the sum and the sum of squares of each of `count` rows. It has `turns` of
 * the parts, which is a constant. With one, nothing here waits for the loads. */
WF_FN void wf_load_statistics(wf_norm norm, uint turns, uint count, const uint *rows,
                              float2 *sums) {
    uint parts = norm.kind % NORM_APPLIED;
    FOR(i, turns * count) {
        uint part = i / count * 4 + wf_lane_t();
        float2 own = part < parts ? norm.statistics[rows[i % count] * parts + part] : WF_ZERO2;
        sums[i % count] = i < count ? own : sums[i % count] + own;
    }
}

WF_FN float2 wf_join_statistics(wf_lanes lanes, float2 sums) {
    return wf_float2(wf_row_sum(lanes, sums.x), wf_row_sum(lanes, sums.y));
}

/* The factor and the offset that normalise a row. */
WF_FN float2 wf_normaliser(wf_norm norm, float2 sums, uint width) {
    float share = wf_divide(1.0f, (float)width);
    float mean = norm.kind & NORM_CENTRED ? sums.x * share : 0.0f;
    float factor = wf_rsqrt(wf_relu(sums.y * share - mean * mean) + norm.epsilon);
    return wf_float2(factor, -mean * factor);
}

WF_FN void wf_add_skip(wf_values *v, uint4 skip, bool normed, float2 normaliser, wf_terms terms,
                       uint run) {
    wf_values gamma = wf_term(terms, TERM_SKIP_NORM, run),
              beta = wf_term(terms, TERM_SKIP_NORM + 1, run);
    FOR(i, 4) {
        float2 pair = wf_unpack(wf_part_of(skip, i));
        if (normed)
            pair = gamma.pairs[i] * (normaliser.x * pair + wf_both(normaliser.y)) + beta.pairs[i];
        v->pairs[i] = v->pairs[i] + pair;
    }
}

/* ---- Results ---- */

/* One of the lane's rows on its way out. `at` is the place of its first run, in 16 bytes. */
typedef struct {
    uint at;
    bool exists, masked;
    float2 sums;
} wf_output_row;

WF_FN wf_output_row wf_output_row_of(uint row, uint rows, uint first_column, uint stride,
                                     const WF_GLOBAL wf_value *mask) {
    uint known = min(row, rows - 1);
    wf_output_row out = {wf_place(Y_BLOCKED, known, first_column, stride), row < rows,
                         SCALE_BIAS && wf_is_masked(mask, known), WF_ZERO2};
    return out;
}

/* Statistics are those of the stored values, so they show an overflow too. */
WF_FN void wf_store_words(wf_output_row *row, uint4 words, uint run, bool inside,
                          WF_GLOBAL uint4 *y) {
    if (row->exists && inside)
        y[row->at + run * wf_run_pitch(Y_BLOCKED)] = words;
    float2 sums = row->sums;
    FOR(i, 4 * STATISTICS) {
        float2 pair = wf_unpack(wf_part_of(words, i));
        sums = wf_float2(sums.x + (pair.x + pair.y), sums.y + pair.x * pair.x + pair.y * pair.y);
    }
    row->sums = inside ? sums : row->sums;
}

/* The steps after the skip. */
WF_FN void wf_finish_values(wf_output_row *row, wf_values v, uint act, wf_terms terms, uint run,
                            bool inside, WF_GLOBAL uint4 *sum, WF_GLOBAL uint4 *y) {
    if (SCALE_BIAS == 2) {
        if (sum && row->exists && inside)
            sum[row->at + run * wf_run_pitch(Y_BLOCKED)] = wf_pack_values(v);
        wf_values scale = wf_term(terms, TERM_SCALE_BIAS, run),
                  bias = wf_term(terms, TERM_SCALE_BIAS + 1, run);
        FOR(i, 4) {
            v.pairs[i] = scale.pairs[i] * v.pairs[i] + bias.pairs[i];
        }
    }
    FOR(i, 4) {
        v.pairs[i] = wf_activate2(act, v.pairs[i]);
    }
    wf_store_words(row, row->masked ? WF_ZERO_WORDS : wf_pack_values(v), run, inside, y);
}

WF_FN void wf_store_statistics(wf_lanes lanes, const wf_output_row *row,
                               WF_GLOBAL float2 *statistics, uint at) {
    if (!STATISTICS)
        return;
    float2 sums = wf_join_statistics(lanes, row->sums);
    if (row->exists && wf_lane_t() == 0)
        statistics[at] = sums;
}

#endif
