/* The tile of tower.cl where each warpgroup has 64 channels of its own, at all six points. */
#include "winograd1d/tower_tile.h"

/* The seam is a loop over the lane's boards, which keeps it within the instruction cache. A loop
 * cannot index registers, so the second board moves into the place of the first. */
WF_FN void finish(const wf_work *work, wf_lanes lanes, const WF_LOCAL_PTR float *hidden,
                  uint held[4][PAIRS]) {
    uint means[QUADS][9] = {{0}};
    uint4 skip[2 * SKIP_ROWS];
    if (SKIP_AHEAD)
        load_skips(work, 0, 0, skip);
    wf_gate gates[QUADS];
    wf_open_gates(work, lanes, hidden, gates);
    WF_NO_UNROLL
    for (uint quad = 0; quad < QUADS; quad++) {
        uint x[64];
        WF_UNROLL
        for (uint i = 0; i < 64; i++) {
            uint *tile = held[i % 4] + i / 8 * 2 * QUADS + i / 4 % 2;
            x[i] = tile[0];
            tile[0] = tile[2 * (QUADS - 1)];
        }
        WF_UNROLL
        for (uint row = 0; row < 8; row++) {
            if (!SKIP_AHEAD && row % SKIP_ROWS == 0)
                load_skips(work, row, quad, skip);
            wf_gate_row(gates[0], skip + row % SKIP_ROWS * 2, x + 8 * row);
        }
        gates[0] = gates[QUADS - 1];
        if (SKIP_AHEAD)
            load_skips(work, 0, quad + 1, skip);
        wf_finish_rows(work, 0, 8, quad, x);
        if (work->layer.flags & LAYER_SQUEEZE) {
            WF_UNROLL
            for (uint tap = 0; tap < 9; tap++)
                means[0][tap] = means[QUADS - 1][tap];
            wf_board_means(x, means[QUADS - 1]);
        }
    }
    if (work->layer.flags & LAYER_SQUEEZE)
        wf_squeeze(work, lanes, means, ~0u);
}

WF_FN void run_tile(TILE_PARAMETERS) {
    uint steps = work->layer.steps, held[4][PAIRS];
    multiply_four(loop, lanes, steps, held);
    multiply_fifth(loop, lanes, steps, held);
    prefetch_for_seam(work);
    multiply_point(loop, lanes, steps, held[3], held[3]);
    work->layer = layers[wf_forget(layer)]; /* cheaper than registers to hold it */
    finish(work, lanes, wf_hidden_in(memory), held);
}
