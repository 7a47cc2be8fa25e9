/* Attention of a warpgroup's 64 queries to 64 keys at a time, on the products of warpgroup.h. Each
 * query keeps a running sum and a top score, as in FlashAttention. But the top is only raised when
 * a weight would not fit fp16, so most blocks need no maximum.
 *
 * A block of keys or values is [8 tokens][8 channels] core matrices, the channels first. Tokens lie
 * in wf_run_order, so a lane's scores are those of runs of neighbouring keys.
 *
 * Defines: KEY_WIDTH and VALUE_WIDTH, multiples of 32. */
#ifndef WF_FLASH_H
#define WF_FLASH_H

#include "arch/warpgroup.h"

#define KEY_RUNS (KEY_WIDTH / 32)
#define VALUE_RUNS (VALUE_WIDTH / 32)
#define KEY_BLOCK_BYTES (128 * KEY_WIDTH)
#define HEAVIEST 16384.0f
#define BLOCK_PAIR_BYTES (128 * (KEY_WIDTH + VALUE_WIDTH)) /* the keys, then the values */

/* Of the lane's upper and lower row. */
typedef struct {
    wf_accumulator mixed[4 * VALUE_RUNS];
    float top[2], total[2];
} wf_flash;

WF_FN void wf_flash_start(wf_flash *f) {
    WF_UNROLL
    for (uint i = 0; i < 4 * VALUE_RUNS; i++)
        f->mixed[i] = wf_accumulator_of_rows(WF_ZERO2, WF_ZERO2);
    f->top[0] = f->top[1] = -1e30f; /* so that a masked score minus it is not NaN */
    f->total[0] = f->total[1] = 0.0f;
}

#define wf_keys_at(block)                                                                          \
    { block, 16 * KEY_WIDTH, CORE_BYTES } /* or queries */

/* Ends the products of queries and keys, and those of the last wf_flash_mix. Gives
 * scores[row][key], for the lane's 16 keys. */
WF_FN void wf_flash_scores(wf_flash *f, wf_accumulator acc[8], float scores[2][16]) {
    wf_products_commit();
    wf_products_wait(0);
    wf_pin(8, acc);
    wf_pin(4 * VALUE_RUNS, f->mixed);
    WF_UNROLL
    for (uint i = 0; i < 32; i++)
        scores[i / 2 % 2][i / 4 * 2 + i % 2] = wf_read_out(acc[i / 4], i % 4);
}

/* `words` are [row][run] of a bias in fp16. */
WF_FN void wf_flash_add_bias(float scores[2][16], const uint4 words[4], float factor) {
    WF_UNROLL
    for (uint i = 0; i < 16; i++) {
        float2 bias = wf_unpack(wf_part_of(wf_finite_words(words[i / 4]), i % 4));
        scores[i / 8][i % 8 * 2] += factor * bias.x;
        scores[i / 8][i % 8 * 2 + 1] += factor * bias.y;
    }
}

WF_FN void raise_tops(wf_lanes lanes, wf_flash *f, float scores[2][16], float scale, bool fades) {
    float fade[2];
    WF_UNROLL
    for (uint row = 0; row < 2; row++) {
        float tops[4];
        WF_UNROLL
        for (uint i = 0; i < 16; i++)
            tops[i % 4] = i < 4 ? scores[row][i] : wf_fmax(tops[i % 4], scores[row][i]);
        float top =
            wf_row_max(lanes, wf_fmax(wf_fmax(tops[0], tops[1]), wf_fmax(tops[2], tops[3])));
        top = wf_fmax(scale * top, f->top[row]);
        fade[row] = fades ? wf_exp2(f->top[row] - top) : 1.0f;
        f->top[row] = top;
        f->total[row] *= fade[row];
    }
    WF_UNROLL
    for (uint i = 0; i < 4 * VALUE_RUNS && fades; i++)
        f->mixed[i] = wf_accumulator_of_rows(fade[0] * wf_read_row(f->mixed[i], 0),
                                             fade[1] * wf_read_row(f->mixed[i], 1));
}

/* Returns the lane's sum for each row. */
WF_FN float2 weigh(const wf_flash *f, float scores[2][16], float scale, uint weights[2][8]) {
    float sums[2];
    WF_UNROLL
    for (uint i = 0; i < 16; i++) {
        uint row = i / 8, at = i % 8;
        float2 pair = wf_float2(wf_exp2(scale * scores[row][2 * at] - f->top[row]),
                                wf_exp2(scale * scores[row][2 * at + 1] - f->top[row]));
        sums[row] = at ? sums[row] + (pair.x + pair.y) : pair.x + pair.y;
        weights[row][at] = wf_pack(pair);
    }
    return wf_float2(sums[0], sums[1]);
}

/* Weighs the block's values by 2 ^ (scale * score), where the scale is positive. */
WF_FN void wf_flash_mix(wf_lanes lanes, wf_flash *f, float scores[2][16], float scale,
                        wf_shared block, bool first) {
    uint weights[2][8];
    if (first)
        raise_tops(lanes, f, scores, scale, false);
    float2 sums = weigh(f, scores, scale, weights);
    if (!first && wf_any(lanes, wf_fmax(sums.x, sums.y) > HEAVIEST)) {
        raise_tops(lanes, f, scores, scale, true);
        sums = weigh(f, scores, scale, weights);
    }
    f->total[0] += sums.x;
    f->total[1] += sums.y;
    wf_left left[2];
    WF_UNROLL
    for (uint i = 0; i < 4; i++)
        left[i / 2].halves[i % 2] = wf_uint4(weights[0][2 * i], weights[1][2 * i],
                                             weights[0][2 * i + 1], weights[1][2 * i + 1]);
    wf_right values = {block + KEY_BLOCK_BYTES, CORE_BYTES, 16 * VALUE_WIDTH, true};
    wf_pin_left(2, left);
    wf_pin(4 * VALUE_RUNS, f->mixed);
    wf_products_begin();
    WF_UNROLL
    for (uint run = 0; run < 2; run++)
        wf_multiply_run(lanes, 1, 4 * VALUE_RUNS, f->mixed, left + run, values, run, false);
    wf_products_commit();
}

/* Gives the results, as [run][row]. */
WF_FN void wf_flash_finish(wf_lanes lanes, wf_flash *f, uint4 out[VALUE_RUNS][2]) {
    /* The largest score weighs at least 1, so only a query with no keys has a total far below that.
     */
    float shares[2] = {wf_divide(1.0f, wf_fmax(wf_row_sum(lanes, f->total[0]), 1e-9f)),
                       wf_divide(1.0f, wf_fmax(wf_row_sum(lanes, f->total[1]), 1e-9f))};
    wf_products_wait(0);
    wf_pin(4 * VALUE_RUNS, f->mixed);
    WF_UNROLL
    for (uint i = 0; i < 2 * VALUE_RUNS; i++) {
        uint words[4];
        WF_UNROLL
        for (uint j = 0; j < 4; j++)
            words[j] = wf_pack(shares[i % 2] * wf_read_row(f->mixed[i / 2 * 4 + j], i % 2));
        out[i / 2][i % 2] = wf_uint4(words[0], words[1], words[2], words[3]);
    }
}

#endif
