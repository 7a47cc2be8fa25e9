/* The tile of tower.cl where two warpgroups share 64 channels. Each has a pipeline, multiplies
 * three of the points, and finishes half of the rows: one of two quads, or the top or bottom of
 * one. That is the shortest way through a layer for a group that has a multiprocessor to itself. */
#include "winograd1d/tower_tile.h"

#if PIPELINES != 2 || WARPGROUPS != 1 || PTX < 90
#error "two warpgroups share the channels of one, with bulk copies"
#endif

#define OWN_ROWS (4 * QUADS)
#define POINT_WORDS (OWN_ROWS / 2) /* of 16 bytes, for each lane */

/* Where tile `i` of a warpgroup's rows lies among the lane's pairs. */
#define tile_of(own, i) (QUADS == 2 ? (i) / 2 * 4 + 2 * (own) + (i) % 2 : 8 * (own) + (i))

/* Leaves the products for the lane's rows in x. The other warpgroup has three of its
 * points, and wants three of ours, which pass through the idle pipelines. */
WF_FN void trade_points(WF_LOCAL_PTR uchar *memory, uint own, uint held[3][PAIRS],
                        uint x[8 * OWN_ROWS]) {
    WF_LOCAL_PTR uint4 *words = (WF_LOCAL_PTR uint4 *)memory + wf_item() % 128;
    wf_barrier();
    WF_UNROLL
    for (uint i = 0; i < 3 * POINT_WORDS; i++) {
        uint given[4];
        WF_UNROLL
        for (uint j = 0; j < 4; j++)
            given[j] = own ? held[i / POINT_WORDS][tile_of(0, i % POINT_WORDS * 4 + j)]
                           : held[i / POINT_WORDS][tile_of(1, i % POINT_WORDS * 4 + j)];
        (words + own * (PIPELINE_PITCH / 16))[128 * i] = wf_words_of(given);
    }
    wf_barrier();
    words += (1 - own) * (PIPELINE_PITCH / 16);
    WF_UNROLL
    for (uint i = 0; i < 2 * OWN_ROWS; i++, x += 4) {
        uint m[6];
        WF_UNROLL
        for (uint slot = 0; slot < 3; slot++) {
            uint4 four = words[128 * (POINT_WORDS * slot + i / 4)];
            uint taken = wf_part_of(four, i % 4);
            m[slot] = own ? taken : held[slot][tile_of(0, i)];
            m[3 + slot] = own ? held[slot][tile_of(1, i)] : taken;
        }
        wf_transform_out_packed(m[0], m[1], m[2], m[3], x);
        x[0] = wf_add_packed(x[0], m[4]);
        x[3] = wf_add_packed(x[3], m[5]);
    }
}

/* The sums of half a board pass in the same way, behind the points. Only the first warpgroup
 * then has the board's means, and only its share of the hidden units is stored. */
WF_FN void find_means(WF_LOCAL_PTR uchar *memory, uint own, const uint x[8 * OWN_ROWS],
                      uint means[QUADS][9]) {
#if QUADS == 2
    wf_board_means(x, means[0]);
    wf_board_means(x, means[1]);
#else
    WF_LOCAL_PTR uint *words =
        (WF_LOCAL_PTR uint *)memory + 4 * 128 * 3 * POINT_WORDS + wf_item() % 128;
    uint sums[8][3];
    WF_UNROLL
    for (uint row = 0; row < 4; row++)
        wf_sum_row(x + 8 * row, sums[row]);
    if (own) {
        WF_UNROLL
        for (uint i = 0; i < 12; i++)
            words[128 * i] = sums[i / 3][i % 3];
    }
    wf_barrier();
    WF_UNROLL
    for (uint i = 0; i < 12; i++)
        sums[4 + i / 3][i % 3] = words[128 * i];
    wf_tap_means(sums, means[0]);
#endif
}

WF_FN void run_tile(TILE_PARAMETERS) {
    uint steps = work->layer.steps, held[3][PAIRS], x[8 * OWN_ROWS];
    uint first_row = QUADS == 2 ? 0 : 4 * own, quad = QUADS == 2 ? own : 0;
    wf_gate gates[QUADS];
    uint4 skip[2 * SKIP_ROWS];
    prefetch_for_seam(work);
    multiply_point(loop, lanes, steps, 0, held[0]);
    wf_open_gates(work, lanes, wf_hidden_in(memory), gates); /* while the pipeline fills */
    multiply_point(loop, lanes, steps, 0, held[1]);
    multiply_point(loop, lanes, steps, 0, held[2]);
    load_skips(work, first_row, quad, skip);
    trade_points(memory, own, held, x);
    if (own)
        gates[0] = gates[QUADS - 1];
    WF_UNROLL
    for (uint row = 0; row < OWN_ROWS; row++)
        wf_gate_row(gates[0], skip + row * 2, x + 8 * row);
    wf_finish_rows(work, first_row, OWN_ROWS, quad, x);
    if (work->layer.flags & LAYER_SQUEEZE) {
        uint means[QUADS][9];
        find_means(memory, own, x, means);
        wf_squeeze(work, lanes, means, 1 << own);
    }
}
