/* linear: a 1x1 convolution or a dense layer by the method of mainloop.h, with the epilogue of
 * rows.h. If GATED is 1, runs of columns take turns: the activation of one, times the next, is a
 * run of y.
 *
 * Defines: those of mainloop.h; GATED; WHOLE, 1 if the groups' columns end with y's; SKIP;
 * SKIP_TURNS, as for wf_load_statistics if the skip is normalised, and else 0. */
#include "linear/mainloop.h"

#define Y_RUNS (RUNS >> GATED)
/* The runs of the skip that are on their way: as many as the other registers leave room for. */
#define SPARE_RUNS (SCALE_BIAS == 2 || !WHOLE ? 3 : X_STAGES && !FP8 && PTX >= 90 ? 6 : 4)
#define SKIPS_AHEAD WF_MIN(Y_RUNS, SPARE_RUNS / TALL)
#if LOCAL_BYTES != LINEAR_BYTES
#error "the planner and the kernel disagree on local memory"
#endif

WF_KERNEL void linear(LINEAR_PARAMETERS, const WF_GLOBAL uint4 *skip,
                      const WF_GLOBAL float2 *skip_statistics, const WF_GLOBAL float *skip_terms,
                      uint skip_kind, float skip_epsilon, const WF_GLOBAL float *scale_bias,
                      const WF_GLOBAL wf_value *mask, WF_GLOBAL uint4 *sum, WF_GLOBAL uint4 *y,
                      uint batch) {
    WF_LOCAL_BYTES(memory);
    WF_LANES(lanes);
    wf_walk w;
    wf_walk_start(&w, memory, x, x_statistics, packed, y_statistics, x_kind, x_epsilon, columns,
                  y_stride, rows_per_position, batch);
    uint first = w.part * 32 * Y_RUNS;
    if (SKIP_TURNS)
        wf_stage_terms(w.terms, TERM_SKIP_NORM, 2, skip_terms, first, y_stride);
    if (SCALE_BIAS == 2)
        wf_stage_terms(w.terms, TERM_SCALE_BIAS, 2, scale_bias, first, y_stride);
    wf_walk_ready(&w);
#define inside(run) (WHOLE || first + 32 * (run) + 8 * wf_lane_t() < y_stride)
#define load_skip(run, i)                                                                          \
    (inside(run) ? wf_load_once(skip + skip_at[i] + (run)*wf_run_pitch(SKIP_BLOCKED))              \
                 : WF_ZERO_WORDS)

    WF_NO_UNROLL
    do {
        uint rows[OWN_ROWS], skip_at[OWN_ROWS];
        float2 normalisers[OWN_ROWS];
        wf_norm norm = {skip_statistics, skip_kind, skip_epsilon};
        wf_own_rows(&w, 0, rows);
        FOR(i, SKIP * OWN_ROWS) {
            skip_at[i] = wf_place(SKIP_BLOCKED, rows[i], first, y_stride);
            wf_prefetch_runs(SKIP_BLOCKED, skip + skip_at[i],
                             min((uint)Y_RUNS, (y_stride - first) / 32));
        }
        wf_load_statistics(norm, SKIP_TURNS, OWN_ROWS, rows, normalisers);
        wf_accumulator acc[TALL * BLOCKS];
        wf_walk_multiply(&w, lanes, acc);

        wf_output_row out[OWN_ROWS];
        uint4 skipped[SKIPS_AHEAD][OWN_ROWS];
        FOR(i, OWN_ROWS) {
            FOR(run, SKIP * SKIPS_AHEAD) {
                skipped[run][i] = load_skip(run, i);
            }
            out[i] =
                wf_output_row_of(wf_row_at(w.tiles.row, i), w.tiles.rows, first, y_stride, mask);
        }
        FOR(i, SKIP_TURNS ? OWN_ROWS : 0) {
            normalisers[i] =
                wf_normaliser(norm, wf_join_statistics(lanes, normalisers[i]), y_stride);
        }
        wf_walk_settle(&w, acc);

        FOR(run, Y_RUNS) {
            FOR(i, OWN_ROWS) {
                wf_values v = wf_biased(&w, acc, run << GATED, i);
                if (GATED) {
                    wf_values gate = wf_biased(&w, acc, 2 * run + 1, i);
                    FOR(j, 4) {
                        v.pairs[j] = wf_activate2(ACT, v.pairs[j]) * gate.pairs[j];
                    }
                }
                if (SKIP) {
                    wf_add_skip(&v, skipped[run % SKIPS_AHEAD][i], SKIP_TURNS, normalisers[i],
                                w.terms, run);
                    if (run + SKIPS_AHEAD < Y_RUNS)
                        skipped[run % SKIPS_AHEAD][i] = load_skip(run + SKIPS_AHEAD, i);
                }
                wf_finish_values(out + i, v, GATED ? ACT_NONE : ACT, w.terms, run, inside(run), sum,
                                 y);
            }
        }
        FOR(i, OWN_ROWS) {
            wf_store_statistics(lanes, out + i, y_statistics,
                                wf_row_at(w.tiles.row, i) * w.parts + w.part);
        }
    } while (wf_walk_on(&w));
}
