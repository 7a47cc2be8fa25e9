/* For mainloop.h: x goes from global memory straight to registers, so any tensor will do. It comes
 * FETCHED steps at a time, while those before are multiplied, since the hardware's wait for one
 * load is a wait for all. STEPS is a multiple of FETCHED. */
#ifndef WF_X_FETCHED_H
#define WF_X_FETCHED_H

#define X_BYTES 0

typedef struct {
    const WF_GLOBAL uint4 *tensor;
    uint sources[OWN_ROWS]; /* where the next loads start */
    uint4 fetched[OWN_ROWS][FETCHED * STEP_RUNS];
} wf_x;

WF_FN void aim_at(wf_x *x, uint row, uint rows) {
    FOR(i, OWN_ROWS) {
        x->sources[i] = wf_place(X_BLOCKED, min(wf_row_at(row, i), rows - 1), 0, X_STRIDE);
    }
}

/* `first` is the step at which `sources` point. */
WF_FN void fetch(wf_x *x, uint first) {
    FOR(run, FETCHED * STEP_RUNS) {
        bool inside = X_STRIDE == STEPS * STEP_CHANNELS ||
                      first * STEP_CHANNELS + 32 * run + 8 * wf_lane_t() < X_STRIDE;
        FOR(i, OWN_ROWS) {
            x->fetched[i][run] =
                inside ? wf_load_once(x->tensor + x->sources[i] + run * wf_run_pitch(X_BLOCKED))
                       : WF_ZERO_WORDS;
        }
    }
}

#define wf_x_init(x, memory, warp)
#define wf_x_settle(x, tiles)

WF_FN void wf_x_start(wf_x *x, const wf_tiles *tiles) {
    aim_at(x, tiles->row, tiles->rows);
    fetch(x, 0);
}

WF_FN void wf_x_multiply(wf_x *x, const wf_tiles *tiles, wf_stream *s, wf_lanes lanes,
                         wf_accumulator *acc, const uint scales[OWN_ROWS]) {
    uint step = 0;
    WF_NO_UNROLL
    do {
        wf_left left[2 * FETCHED][TALL];
        if (FETCHED < STEPS)
            wf_stream_settle(s, 0, acc);
        FOR(run, 2 * FETCHED) {
            FOR(i, TALL) {
                left[run][i] =
                    scaled(wf_left_of(operand_of(x->fetched[2 * i], run, scales[2 * i]),
                                      operand_of(x->fetched[2 * i + 1], run, scales[2 * i + 1])),
                           scales + 2 * i);
            }
            wf_pin_left(TALL, left[run]);
        }
        step += FETCHED;
        FOR(i, OWN_ROWS) {
            x->sources[i] += FETCHED * STEP_RUNS * wf_run_pitch(X_BLOCKED);
        }
        if (step == STEPS)
            aim_at(x, tiles->row + tiles->row_step, tiles->rows);
        FOR(i, FETCHED) {
            fold_sums(step - FETCHED + i, acc);
            wf_right weights = wf_stage_begin(s);
            if (i == 0 && PTX < 90)
                fetch(x, step % STEPS);
            FOR(run, 2) {
                wf_multiply_run(lanes, TALL, BLOCKS, acc, left[2 * i + run], weights, run, false);
            }
            if (i == 0 && PTX >= 90)
                fetch(x, step % STEPS);
            wf_stage_end(s);
        }
    } while (step < STEPS);
}

#endif
