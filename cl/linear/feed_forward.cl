/* feed_forward: all of a transformer layer that follows attention, for streams of up to 256
 * channels:
 *
 *   z = skip + projection(x);  n = norm(z);  y = (POST_NORM ? n : z) + contract(ACT(expand(n)))
 *
 * and then the end of the epilogue of rows.h, with LAST_ACT. If GATED is 1, `expand` is as in
 * linear.cl.
 *
 * A warpgroup takes 64 rows and keeps their stream in its accumulators, in fp32. n waits in local
 * memory, and the hidden layer passes through registers, 128 columns of `expand` at a time. Only
 * the weights stream, as stages of one step of 128 columns, or of half the stream's.
 *
 * Defines: those of rows.h and stream.h, where COLUMNS is the stream's width; X_STRIDE and
 * X_BLOCKED; EXPANDED, the columns of `expand`; SKIP_TURNS as in linear.cl; GATED; POST_NORM;
 * LAST_ACT. */
#define RESIDENT 0
#define SPAN 1
#define LEAD 0
#define STAGE_BYTES FEED_FORWARD_STAGE_BYTES
#define HALVES (COLUMNS > 128 ? 2 : 1)
#define HIDDEN_STEPS (2 - GATED) /* that 128 columns of `expand` give */
#define PROJECTION_STAGES (X_STRIDE / 64 * HALVES)
#define CHUNK_STAGES (COLUMNS / 64 + HIDDEN_STEPS * HALVES)
#define TILE_STAGES (PROJECTION_STAGES + EXPANDED / 128 * CHUNK_STAGES)
#include "linear/rows.h"

#define RUNS (COLUMNS / 32)
#define BLOCKS (COLUMNS / 8)
#define NORMED_BYTES (64 * 2 * COLUMNS)
#define TERMS_START (STREAM_BYTES + WARPGROUPS * NORMED_BYTES)
#if LOCAL_BYTES != TERMS_START + 4 * (FEED_FORWARD_TERMS * COLUMNS + EXPANDED)
#error "the planner and the kernel disagree on local memory"
#endif

WF_FN const WF_GLOBAL uchar *wf_stage_source(const wf_stream *s, uint index, uint *bytes) {
    uint chunk = (index - PROJECTION_STAGES) / CHUNK_STAGES,
         own = (index - PROJECTION_STAGES) % CHUNK_STAGES;
    if (index >= PROJECTION_STAGES && own < COLUMNS / 64)
        return s->weights[1] + (own * EXPANDED + chunk * 128) * STEP_BYTES;
    *bytes = COLUMNS / HALVES * STEP_BYTES;
    if (index < PROJECTION_STAGES)
        return s->weights[0] + index * *bytes;
    return s->weights[2] + (chunk * HIDDEN_STEPS * HALVES + own - COLUMNS / 64) * *bytes;
}

/* Adds `steps` steps of a product to the stream. */
WF_FN void add_to_stream(wf_stream *s, wf_lanes lanes, wf_accumulator *acc, wf_left *left,
                         uint steps) {
    wf_pin_left(2 * steps, left);
    wf_pin(BLOCKS, acc);
    FOR(i, steps * HALVES) {
        wf_right weights = wf_stage_begin(s);
        FOR(run, 2) {
            wf_multiply_run(lanes, 1, BLOCKS / HALVES, acc + i % HALVES * (BLOCKS / HALVES),
                            left + i / HALVES * 2 + run, weights, run, false);
        }
        wf_stage_end(s);
    }
}

WF_FN void set_run(wf_accumulator *acc, uint run, const wf_values v[2]) {
    FOR(i, 4) {
        acc[4 * run + i] = wf_accumulator_of_rows(v[0].pairs[i], v[1].pairs[i]);
    }
}

WF_FN void start_stream(wf_lanes lanes, wf_accumulator *acc, const WF_GLOBAL uint4 *skip,
                        wf_norm norm, const uint rows[2], wf_terms terms) {
    uint4 skipped[RUNS][2];
    float2 normalisers[2];
    FOR(i, 2 * RUNS) {
        skipped[i / 2][i % 2] =
            wf_load_once(skip + wf_place(SKIP_BLOCKED, rows[i % 2], 0, COLUMNS) +
                         i / 2 * wf_run_pitch(SKIP_BLOCKED));
    }
    wf_load_statistics(norm, SKIP_TURNS, 2, rows, normalisers);
    FOR(i, SKIP_TURNS ? 2 : 0) {
        normalisers[i] = wf_normaliser(norm, wf_join_statistics(lanes, normalisers[i]), COLUMNS);
    }
    FOR(run, RUNS) {
        wf_hold_loads();
        wf_values v[2] = {wf_term(terms, TERM_BIAS, run), wf_term(terms, TERM_BIAS, run)};
        FOR(i, 2) {
            wf_add_skip(v + i, skipped[run][i], SKIP_TURNS, normalisers[i], terms, run);
        }
        set_run(acc, run, v);
    }
}

/* Stores n without gamma and beta, which are folded into `expand`, and starts the sum for y. */
WF_FN void normalise(wf_lanes lanes, wf_accumulator *acc, wf_norm norm, wf_terms terms,
                     WF_LOCAL_PTR uchar *normed) {
    float2 normalisers[2];
    FOR(i, 2) {
        float2 sums = WF_ZERO2, squares = WF_ZERO2;
        FOR(block, BLOCKS) {
            sums = sums + wf_read_row(acc[block], i);
            squares = squares + wf_read_row(acc[block], i) * wf_read_row(acc[block], i);
        }
        normalisers[i] = wf_normaliser(
            norm,
            wf_float2(wf_row_sum(lanes, sums.x + sums.y), wf_row_sum(lanes, squares.x + squares.y)),
            COLUMNS);
    }
    FOR(run, RUNS) {
        wf_values z[2], gamma = wf_term(terms, TERM_NORM, run),
                        beta = wf_term(terms, TERM_NORM + 1, run),
                        bias = wf_term(terms, TERM_LAST_BIAS, run);
        FOR(i, 2) {
            wf_values n = z[i] = wf_values_of(acc, run, i);
            FOR(j, 4) {
                n.pairs[j] = normalisers[i].x * n.pairs[j] + wf_both(normalisers[i].y);
                z[i].pairs[j] = POST_NORM
                                    ? gamma.pairs[j] * n.pairs[j] + (beta.pairs[j] + bias.pairs[j])
                                    : z[i].pairs[j] + bias.pairs[j];
            }
            wf_store_lines(normed + (i * RUNS + run) * 4 * CORE_BYTES, wf_pack_values(n));
        }
        set_run(acc, run, z);
    }
}

/* `bias` is at the chunk's first column. */
WF_FN void expand_chunk(wf_stream *s, wf_lanes lanes, wf_shared normed, wf_terms bias,
                        wf_left hidden[2 * HIDDEN_STEPS]) {
    wf_accumulator acc[16];
    FOR(step, COLUMNS / 64) {
        wf_right weights = wf_stage_begin(s),
                 rows = {normed + step * 8 * CORE_BYTES, 16 * COLUMNS, CORE_BYTES};
        FOR(run, 2) {
            wf_multiply_stored(lanes, 16, acc, rows, weights, s->warp, run, step + run == 0);
        }
        wf_stage_end(s);
    }
    wf_stream_settle(s, 16, acc);
    FOR(run, 2 * HIDDEN_STEPS) {
        wf_values first = wf_term(bias, 0, run << GATED),
                  second = wf_term(bias, 0, (run << GATED) + GATED), v[2];
        FOR(i, 8) {
            float2 pair = wf_activate2(ACT, wf_read_row(acc[(4 * run << GATED) + i % 4], i / 4) +
                                                first.pairs[i % 4]);
            v[i / 4].pairs[i % 4] =
                GATED ? pair * (wf_read_row(acc[(8 * run + 4 + i % 4) % 16], i / 4) +
                                second.pairs[i % 4])
                      : pair;
        }
        hidden[run] = wf_left_of(wf_pack_values(v[0]), wf_pack_values(v[1]));
    }
}

WF_KERNEL void feed_forward(const WF_GLOBAL uint4 *x, const WF_GLOBAL uchar *projection,
                            const WF_GLOBAL uchar *expand, const WF_GLOBAL uchar *contract,
                            const WF_GLOBAL float *norm_terms, WF_GLOBAL float2 *y_statistics,
                            uint kind, float epsilon, uint rows_per_position,
                            const WF_GLOBAL uint4 *skip, const WF_GLOBAL float2 *skip_statistics,
                            const WF_GLOBAL float *skip_terms, uint skip_kind, float skip_epsilon,
                            const WF_GLOBAL float *scale_bias, const WF_GLOBAL wf_value *mask,
                            WF_GLOBAL uint4 *sum, WF_GLOBAL uint4 *y, uint batch) {
    WF_LOCAL_BYTES(memory);
    WF_LANES(lanes);
    WF_LOCAL_PTR float *terms = (WF_LOCAL_PTR float *)(memory + TERMS_START),
                       *expand_bias = terms + FEED_FORWARD_TERMS * COLUMNS;
    uint all_rows = batch * rows_per_position, row_step = wf_groups() * (GROUP / 2);
    uint tiles = WF_CEIL_DIV(all_rows - wf_group() * (GROUP / 2), row_step);
    wf_stream s;
    s.pitch = 0;
    s.weights[0] = wf_linear_weights(projection, COLUMNS);
    s.weights[1] = wf_linear_weights(expand, EXPANDED);
    s.weights[2] = wf_linear_weights(contract, COLUMNS);
    wf_stream_start(&s, memory, wf_warp(), tiles);
    wf_stage_terms(terms, TERM_BIAS, 1, projection, 0, COLUMNS);
    wf_stage_terms(terms, TERM_LAST_BIAS, 1, contract, 0, COLUMNS);
    wf_stage_terms(terms, TERM_SKIP_NORM, SKIP_TURNS ? 2 : 0, skip_terms, 0, COLUMNS);
    wf_stage_terms(terms, TERM_NORM, 2 * POST_NORM, norm_terms, 0, COLUMNS);
    wf_stage_terms(terms, TERM_SCALE_BIAS, 2 * (SCALE_BIAS == 2), scale_bias, 0, COLUMNS);
    for (uint i = wf_item(); i < EXPANDED; i += GROUP)
        expand_bias[i] = ((const WF_GLOBAL float *)expand)[i];
    wf_stream_ready();
    wf_grid_dependency_sync();

    WF_LOCAL_PTR uchar *normed = memory + STREAM_BYTES + s.warp / 4 * NORMED_BYTES;
    uint row = wf_group() * (GROUP / 2) + s.warp / 4 * 64 + wf_own_row(s.warp);
    WF_NO_UNROLL
    do {
        uint rows[2] = {min(row, all_rows - 1), min(row + 2, all_rows - 1)};
        wf_accumulator acc[BLOCKS];
        wf_norm skip_norm = {skip_statistics, skip_kind, skip_epsilon}, norm = {0, kind, epsilon};
        start_stream(lanes, acc, skip, skip_norm, rows, terms);
        wf_left attended[X_STRIDE / 32];
        FOR(run, X_STRIDE / 32) {
            const WF_GLOBAL uint4 *from = x + run * wf_run_pitch(X_BLOCKED);
            attended[run] =
                wf_left_of(wf_load_once(from + wf_place(X_BLOCKED, rows[0], 0, X_STRIDE)),
                           wf_load_once(from + wf_place(X_BLOCKED, rows[1], 0, X_STRIDE)));
        }
        add_to_stream(&s, lanes, acc, attended, X_STRIDE / 64);
        wf_stream_settle(&s, BLOCKS, acc);
        normalise(lanes, acc, norm, terms, normed + s.warp % 4 * 2 * 16 * COLUMNS);
        wf_publish_operand();
        wf_warpgroup_barrier(s.warp / 4);
        FOR(i, 2) {
            uint next = min(row + row_step + 2 * i, all_rows - 1);
            wf_prefetch_runs(X_BLOCKED, x + wf_place(X_BLOCKED, next, 0, X_STRIDE), X_STRIDE / 32);
            wf_prefetch_runs(SKIP_BLOCKED, skip + wf_place(SKIP_BLOCKED, next, 0, COLUMNS), RUNS);
        }
        uint column = 0;
        WF_NO_UNROLL
        do {
            wf_left hidden[2 * HIDDEN_STEPS];
            expand_chunk(&s, lanes, wf_shared_of(normed), expand_bias + column, hidden);
            add_to_stream(&s, lanes, acc, hidden, HIDDEN_STEPS);
        } while ((column += 128) < EXPANDED);
        row = wf_forget(row); /* or the places of the results would hold registers till now */
        wf_output_row out[2] = {wf_output_row_of(row, all_rows, 0, COLUMNS, mask),
                                wf_output_row_of(row + 2, all_rows, 0, COLUMNS, mask)};
        wf_stream_settle(&s, BLOCKS, acc);
        FOR(i, 2 * RUNS) {
            if (i % 4 == 0)
                wf_hold_loads();
            wf_finish_values(out + i % 2, wf_values_of(acc, i / 2, i % 2), LAST_ACT, terms, i / 2,
                             true, sum, y);
        }
        FOR(i, 2) {
            wf_store_statistics(lanes, out + i, y_statistics, row + 2 * i);
        }
        row += row_step;
    } while (--tiles);
}
