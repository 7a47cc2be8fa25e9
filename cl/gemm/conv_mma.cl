/* conv_mma: small or narrow direct convolutions on matrix instructions. conv.h gives the arguments,
 * and conv_warps.h the split of the work.
 *
 * Lanes load their operands straight from global memory, and the L1 cache serves the reuse between
 * warps. SPLIT suits products of few rows. */
#include "gemm/conv_warps.h"

#if SPLIT > 1
/* Leaves the accumulators of all warps in the first one's, and nothing of use in the others'. */
WF_FN void join_parts(WF_LOCAL_PTR float2 *parts, uint part, float2 values[FRAGMENTS][4]) {
    parts += wf_lane();
    WF_UNROLL
    for (uint i = 0; i < FRAGMENTS * 4; i++)
        parts[(i * SPLIT + part) * WARP] = values[i / 4][i % 4];
    wf_barrier();
    WF_UNROLL
    for (uint other = 1; other < SPLIT; other++) {
        WF_UNROLL
        for (uint i = 0; i < FRAGMENTS * 4; i++)
            values[i / 4][i % 4] = values[i / 4][i % 4] + parts[(i * SPLIT + other) * WARP];
    }
}
#endif

/* Every load is made, from somewhere in the tensor, since a branch would make the warp wait for it.
 * Zeros in a cancel what b finds past the end of a tap. */
WF_FN wf_a load_a(const WF_GLOBAL wf_value *x, const wf_place places[2], uint tap, uint c0,
                  uint x_stride, uint height, uint width) {
    wf_a a;
    WF_UNROLL
    for (uint i = 0; i < 2; i++) {
        uint c = c0 + wf_a_depth(i), at = wf_source_row(places[i], tap, width) * x_stride + c;
        bool wanted = (c < x_stride) & wf_on_board(places[i], tap, height, width);
        uint4 piece = *(const WF_GLOBAL uint4 *)(x + (wanted ? at : 0));
        a.pieces[i] = wanted ? piece : wf_uint4(0, 0, 0, 0);
    }
    return a;
}

/* `weights` is at the start of a tap in the fragment's first column. */
WF_FN wf_b load_b(const WF_GLOBAL wf_value *weights, uint c0, uint x_stride) {
    wf_b b;
    WF_UNROLL
    for (uint i = 0; i < B_PIECES; i++) {
        uint c = c0 + wf_b_depth(i), at = wf_b_column(i) * TAPS * x_stride + (c < x_stride ? c : 0);
        b.pieces[i] = *(const WF_GLOBAL wf_b_piece *)(weights + at);
    }
    return b;
}

WF_KERNEL WF_WARP_ATTRIBUTE void conv_mma(CONV_PARAMETERS) {
    WF_LANES(lanes);
#if SPLIT > 1
    WF_LOCAL float2 parts[FRAGMENTS * 4 * GROUP];
#endif
    batch = BY_POSITION ? 1 : batch;
    uint rows = batch * rows_per_position, depth = TAPS * x_stride;
    wf_block block = wf_block_of(rows, y_stride);
    uint row0 = block.row + block.warp_row, column0 = block.column + block.warp_column;
    x += (size_t)block.product * rows * x_stride;
    weights += (size_t)block.product * y_stride * depth;

    wf_place places[2 * TALL];
    WF_UNROLL
    for (uint i = 0; i < 2 * TALL; i++)
        places[i] = wf_place_of(row0 + i / 2 * FRAGMENT_ROWS + wf_a_row(i % 2), height, width,
                                y_width, rows_per_position, batch);
    wf_fragment acc[FRAGMENTS];
    WF_UNROLL
    for (uint i = 0; i < FRAGMENTS; i++)
        acc[i] = wf_zero_fragment();

    WF_NO_UNROLL
    for (uint tap = 0; tap < TAPS; tap++) {
        WF_UNROLL_BY(2)
        for (uint start = 0; start < x_stride; start += FRAGMENT_DEPTH * SPLIT) {
            uint c0 = start + FRAGMENT_DEPTH * block.part;
            wf_a a[TALL];
            wf_b b[WIDE];
            WF_UNROLL
            for (uint i = 0; i < TALL; i++)
                a[i] = load_a(x, places + 2 * i, tap, c0, x_stride, height, width);
            WF_UNROLL
            for (uint j = 0; j < WIDE; j++) {
                uint column = min(column0 + j * FRAGMENT_COLUMNS, y_stride - FRAGMENT_COLUMNS);
                b[j] = load_b(weights + (column * depth + tap * x_stride), c0, x_stride);
            }
            WF_UNROLL
            for (uint i = 0; i < FRAGMENTS; i++)
                acc[i] = wf_multiply(lanes, a[i / WIDE], b[i % WIDE], acc[i]);
        }
    }

    float2 values[FRAGMENTS][4];
    WF_UNROLL
    for (uint i = 0; i < FRAGMENTS; i++)
        wf_read_fragment(acc[i], values[i]);
#if SPLIT > 1
    join_parts(parts, block.part, values);
#endif
    if (block.part == 0)
        wf_finish_block(values, block, rows, rows_per_position, FINISH_ARGUMENTS);
}
