/* The products of linear.cl and linear_attention.cl: x[rows][X_STRIDE] by the weights of layout.h.
 *
 * A group keeps its COLUMNS columns and walks down the rows, so narrow weights stay in local
 * memory. Groups count columns first. Each warpgroup takes TALL times 64 rows of a tile. x comes by
 * the method of x_staged.h if X_STAGES is not 0, and else by that of x_fetched.h.
 *
 * With FP8, x is converted on the way. Each row's scale comes from its statistics: no value is
 * larger than the root of the sum of squares. With HALF_SUMS, a row takes the power of two in its
 * norm's factor on the way, or the sums of a large stream would overflow.
 *
 * Defines: those of rows.h and stream.h; STEPS; TALL; X_STRIDE; X_BLOCKED; X_TURNS, as for
 * wf_load_statistics; FP8. */
#ifndef WF_LINEAR_MAINLOOP_H
#define WF_LINEAR_MAINLOOP_H

#define STAGE_BYTES (SPAN * COLUMNS * STEP_BYTES)
#define TILE_STAGES (STEPS / SPAN)
#include "linear/rows.h"

#define RUNS (COLUMNS / 32)
#define BLOCKS (COLUMNS / 8)
#define OWN_ROWS (2 * TALL)
#define TILE_ROWS (64 * TALL * WARPGROUPS)
#define STEP_RUNS (FP8 ? 4 : 2) /* of x */
#define STEP_CHANNELS (32 * STEP_RUNS)
#define LINEAR_BYTES (STREAM_BYTES + X_BYTES + 4 * LINEAR_TERMS * COLUMNS)

#define LINEAR_PARAMETERS                                                                          \
    const WF_GLOBAL uint4 *x, const WF_GLOBAL float2 *x_statistics, const WF_GLOBAL uchar *packed, \
        WF_GLOBAL float2 *y_statistics, uint x_kind, float x_epsilon, uint columns, uint y_stride, \
        uint rows_per_position

typedef struct {
    uint rows;           /* of the batch */
    uint left, row_step; /* the group's tiles, and their distance */
    uint warp;
    uint first_row; /* of the warpgroup, in its first tile */
    uint row;       /* the lane's first in this tile */
} wf_tiles;

#define wf_row_at(first, i) ((first) + (i) / 2 * 64 + (i) % 2 * 2)

/* One row's part of run `run` of the left operand. */
WF_FN uint4 operand_of(const uint4 *loaded, uint run, uint scale) {
#if FP8
    uint bytes[4];
    FOR(i, 4) {
        uint4 words = loaded[2 * run + i / 2];
        bytes[i] = wf_fp8_of_halves(wf_fma_packed(i % 2 ? words.z : words.x, scale, 0),
                                    wf_fma_packed(i % 2 ? words.w : words.y, scale, 0));
    }
    return wf_uint4(bytes[0], bytes[1], bytes[2], bytes[3]);
#else
    return PTX >= 90 ? wf_finite_words(loaded[run]) : loaded[run];
#endif
}

#define X_SCALED (HALF_SUMS && X_TURNS)

WF_FN wf_left scaled(wf_left a, const uint scales[2]) {
    FOR(i, X_SCALED * 2) {
        uint4 w = a.halves[i];
        a.halves[i] = wf_uint4(wf_fma_packed(w.x, scales[0], 0), wf_fma_packed(w.y, scales[1], 0),
                               wf_fma_packed(w.z, scales[0], 0), wf_fma_packed(w.w, scales[1], 0));
    }
    return a;
}

/* Before the products of a step. */
WF_FN void fold_sums(uint step, wf_accumulator *acc) {
    if (step && step % 4 == 0)
        wf_fold_sums(TALL * BLOCKS, acc);
}

#if X_STAGES
#include "linear/x_staged.h"
#else
#include "linear/x_fetched.h"
#endif

typedef struct {
    wf_tiles tiles;
    wf_stream stream;
    wf_x x;
    wf_norm norm;
    WF_LOCAL_PTR float *terms;
    uint part, parts;        /* which columns the group has */
    float2 sums[OWN_ROWS];   /* of the next tile, on their way */
    float factors[OWN_ROWS]; /* by which this tile's rows of products must be multiplied */
} wf_walk;

WF_FN const WF_GLOBAL uchar *wf_stage_source(const wf_stream *s, uint index, uint *bytes) {
    return s->weights[0] + index * SPAN * s->pitch;
}

/* The kernel may stage more terms before it calls wf_walk_ready. */
WF_FN void wf_walk_start(wf_walk *w, WF_LOCAL_PTR uchar *memory, LINEAR_PARAMETERS, uint batch) {
    wf_norm norm = {x_statistics, x_kind, x_epsilon};
    wf_tiles *t = &w->tiles;
    w->x.tensor = x;
    w->norm = norm;
    w->terms = (WF_LOCAL_PTR float *)(memory + STREAM_BYTES + X_BYTES);
    w->parts = WF_CEIL_DIV(columns, COLUMNS);
    w->part = wf_group() % w->parts;
    t->warp = wf_warp();
    t->rows = batch * rows_per_position;
    t->row_step = wf_groups() / w->parts * TILE_ROWS;
    t->first_row = wf_group() / w->parts * TILE_ROWS;
    t->left = WF_CEIL_DIV(t->rows - t->first_row, t->row_step);
    t->first_row += t->warp / 4 * 64 * TALL;
    t->row = t->first_row + wf_own_row(t->warp);
    w->stream.weights[0] = wf_linear_weights(packed, columns) + w->part * COLUMNS * STEP_BYTES;
    w->stream.pitch = columns * STEP_BYTES;
    wf_x_init(&w->x, memory + STREAM_BYTES, t->warp);
    wf_stream_start(&w->stream, memory, t->warp, t->left);
    wf_stage_terms(w->terms, TERM_BIAS, 1 + FP8, packed, w->part * COLUMNS, columns);
}

/* Those of the tile that is `ahead` rows further down. */
WF_FN void wf_own_rows(const wf_walk *w, uint ahead, uint rows[OWN_ROWS]) {
    FOR(i, OWN_ROWS) {
        rows[i] = min(wf_row_at(w->tiles.row + ahead, i), w->tiles.rows - 1);
    }
}

WF_FN void load_sums(wf_walk *w, uint ahead) {
    uint rows[OWN_ROWS];
    wf_own_rows(w, ahead, rows);
    wf_load_statistics(w->norm, X_TURNS, OWN_ROWS, rows, w->sums);
}

WF_FN void wf_walk_ready(wf_walk *w) {
    wf_stream_ready();
    wf_grid_dependency_sync();
    wf_x_start(&w->x, &w->tiles);
    load_sums(w, 0);
    wf_stream_follow(&w->stream);
}

/* Leaves the tile's last products running, so that the epilogue can start its loads meanwhile. */
WF_FN void wf_walk_multiply(wf_walk *w, wf_lanes lanes, wf_accumulator acc[TALL * BLOCKS]) {
    uint scales[OWN_ROWS] = {0}; /* for FP8 and X_SCALED, as two halves */
    FOR(i, OWN_ROWS) {
        float2 sums = X_TURNS ? wf_join_statistics(lanes, w->sums[i]) : WF_ZERO2;
        w->factors[i] = X_TURNS && w->norm.kind & NORM_APPLIED
                            ? wf_normaliser(w->norm, sums, X_STRIDE).x
                            : 1.0f;
        if (FP8)
            scales[i] = wf_pack(wf_both(FP8_MAX * wf_rsqrt(wf_finite_or_nan(sums.y) + 1e-4f)));
        if (X_SCALED)
            scales[i] = wf_pack(wf_both(-wf_fmax(-wf_fmax(w->factors[i], 1.0f / 16384), -1.0f))) &
                        0x7c007c00;
        if (FP8 || X_SCALED)
            w->factors[i] = wf_divide(w->factors[i], wf_unpack(scales[i]).x);
    }
    if (w->tiles.left > 1)
        load_sums(w, w->tiles.row_step);
    FOR(i, TALL * BLOCKS) {
        acc[i] = wf_accumulator_of_rows(WF_ZERO2, WF_ZERO2);
    }
    wf_pin(TALL * BLOCKS, acc);
    wf_x_multiply(&w->x, &w->tiles, &w->stream, lanes, acc, scales);
}

WF_FN void wf_walk_settle(wf_walk *w, wf_accumulator acc[TALL * BLOCKS]) {
    wf_stream_settle(&w->stream, TALL * BLOCKS, acc);
    wf_x_settle(&w->x, &w->tiles);
    wf_end_sums(TALL * BLOCKS, acc);
}

/* A run of the lane's row `i`, with its factor and bias. */
WF_FN wf_values wf_biased(const wf_walk *w, const wf_accumulator *acc, uint run, uint i) {
    wf_values v = wf_values_of(acc + i / 2 * BLOCKS, run, i % 2);
    wf_values bias = wf_term(w->terms, TERM_BIAS, run),
              scale = wf_term(w->terms, TERM_WEIGHT_SCALE, run);
    FOR(j, 4) {
        v.pairs[j] =
            w->factors[i] * (FP8 ? scale.pairs[j] * v.pairs[j] : v.pairs[j]) + bias.pairs[j];
    }
    return v;
}

/* False after the last tile. */
WF_FN bool wf_walk_on(wf_walk *w) {
    w->tiles.row += w->tiles.row_step;
    return --w->tiles.left;
}

#endif
