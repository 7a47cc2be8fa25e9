/* The tile of tower.cl where two warpgroups share 64 channels of 8 positions. Each has a pipeline,
 * multiplies three of the points, and finishes four of the positions. That is the shortest way
 * through a layer for a group that has a multiprocessor to itself. */
#include "winograd1d/tower_tile.h"

#if PIPELINES != 2 || QUADS != 2 || WARPGROUPS != 1 || PTX < 90
#error "two warpgroups share two quads, with bulk copies"
#endif

/* Where tile `i` of a board lies among the lane's pairs. */
#define tile_of(quad, i) ((i) / 2 * 4 + 2 * (quad) + (i) % 2)

/* Leaves the products for board `own` of the lane in x. The other warpgroup has three of its
 * points, and wants three of ours, which pass through the idle pipelines. */
WF_FN void trade_points(WF_LOCAL_PTR uchar *memory, uint own, uint held[3][PAIRS], uint x[64]) {
    WF_LOCAL_PTR uint4 *words = (WF_LOCAL_PTR uint4 *)memory + wf_item() % 128;
    wf_barrier();
    WF_UNROLL
    for (uint i = 0; i < 12; i++) {
        uint given[4];
        WF_UNROLL
        for (uint j = 0; j < 4; j++)
            given[j] = own ? held[i / 4][tile_of(0, i % 4 * 4 + j)]
                           : held[i / 4][tile_of(1, i % 4 * 4 + j)];
        (words + own * (PIPELINE_PITCH / 16))[128 * i] = wf_words_of(given);
    }
    wf_barrier();
    words += (1 - own) * (PIPELINE_PITCH / 16);
    WF_UNROLL
    for (uint i = 0; i < 16; i++, x += 4) {
        uint m[6];
        WF_UNROLL
        for (uint slot = 0; slot < 3; slot++) {
            uint4 four = words[128 * (4 * slot + i / 4)];
            uint taken = wf_part_of(four, i % 4);
            m[slot] = own ? taken : held[slot][tile_of(0, i)];
            m[3 + slot] = own ? held[slot][tile_of(1, i)] : taken;
        }
        wf_transform_out_packed(m[0], m[1], m[2], m[3], x);
        x[0] = wf_add_packed(x[0], m[4]);
        x[3] = wf_add_packed(x[3], m[5]);
    }
}

WF_FN void run_tile(TILE_PARAMETERS) {
    uint steps = work->layer.steps, held[3][PAIRS], x[64];
    wf_gate gates[QUADS];
    uint4 skip[2 * SKIP_ROWS];
    prefetch_for_seam(work);
    multiply_point(loop, lanes, steps, 0, held[0]);
    wf_open_gates(work, lanes, wf_hidden_in(memory), gates); /* while the pipeline fills */
    multiply_point(loop, lanes, steps, 0, held[1]);
    multiply_point(loop, lanes, steps, 0, held[2]);
    load_skips(work, 0, own, skip);
    trade_points(memory, own, held, x);
    if (own)
        gates[0] = gates[1];
    WF_UNROLL
    for (uint row = 0; row < 8; row++)
        wf_gate_row(gates[0], skip + row * 2, x + 8 * row);
    wf_finish_rows(work, 0, 8, own, x);
    if (work->layer.flags & LAYER_SQUEEZE) {
        uint means[QUADS][9];
        wf_board_means(x, means[0]);
        wf_board_means(x, means[1]);
        wf_squeeze(work, lanes, means, 1 << own);
    }
}
