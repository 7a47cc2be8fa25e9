/* The products of all six points, and the output transform.
 *
 * The points are multiplied one after another into the same accumulators, and the transform is
 * applied on the way. That takes three tensors of packed halves beside the accumulators, where six
 * sets of accumulators would leave room for a tile of less than half the size. */
#ifndef WF_POINTS_H
#define WF_POINTS_H

#include "winograd1d/mainloop.h"

#define FOLD_STEPS (12 / TAPS)

/* Adds one point's product to `start`, and leaves the result in `result`. */
WF_FN void multiply_point(wf_mainloop *loop, wf_lanes lanes, uint steps, const uint *start,
                          uint result[PAIRS]) {
    wf_accumulator acc[BLOCKS];
    WF_UNROLL
    for (uint i = 0; i < BLOCKS; i++)
        acc[i] = start ? wf_begin_columns(start[2 * i], start[2 * i + 1])
                       : wf_accumulator_of_rows(WF_ZERO2, WF_ZERO2);
    /* With a path round this loop, the assembler would serialise wgmma. */
    uint step = 0;
    WF_NO_UNROLL
    do {
        if (step && step % FOLD_STEPS == 0)
            wf_fold_sums(BLOCKS, acc);
        mainloop_multiply(loop, lanes, acc, step == 0);
    } while ((step += STAGE_STEPS) < steps);
    mainloop_settle(loop, acc);
    WF_UNROLL
    for (uint i = 0; i < BLOCKS; i++) {
        uint2 columns = wf_end_columns(acc[i]);
        result[2 * i] = columns.x;
        result[2 * i + 1] = columns.y;
    }
}

/* Leaves the products of the first four slots in `held`. */
WF_FN void multiply_four(wf_mainloop *loop, wf_lanes lanes, uint steps, uint held[4][PAIRS]) {
    mainloop_begin(loop, lanes);
    WF_UNROLL
    for (uint slot = 0; slot < 4; slot++)
        multiply_point(loop, lanes, steps, 0, held[slot]);
}

/* Turns those into the four outputs of each tile, but for point 5, which the caller adds onto
 * `held[3]`. Points 0 and 5 belong to one output each, so their products go straight onto it. */
WF_FN void multiply_fifth(wf_mainloop *loop, wf_lanes lanes, uint steps, uint held[4][PAIRS]) {
    WF_UNROLL
    for (uint i = 0; i < PAIRS; i++) {
        uint y[4];
        wf_transform_out_packed(held[0][i], held[1][i], held[2][i], held[3][i], y);
        WF_UNROLL
        for (uint j = 0; j < 4; j++)
            held[j][i] = y[j];
    }
    multiply_point(loop, lanes, steps, held[0], held[0]);
}

#endif
