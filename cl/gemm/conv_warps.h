/* What conv_mma.cl and conv_tiled.cl share: how warps divide a product, and how they finish it.
 *
 * A group computes GROUP_ROWS x GROUP_COLUMNS, and a warp WARP_ROWS x WARP_COLUMNS of that, which
 * is TALL x WIDE fragments. SPLIT warps share each such block and divide its sum. Groups count
 * channels first, then rows. EPILOGUE repeats `epilogue`, and BARE is 1 if only the accumulators
 * are stored. */
#ifndef WF_CONV_WARPS_H
#define WF_CONV_WARPS_H

#include "arch/fragment.h" /* sets RUN */

#include "gemm/conv.h"

/* With BY_POSITION, each position is a product of its own, and its weights are another tensor. */
#ifndef BY_POSITION
#define BY_POSITION 0
#endif

#define TALL (WARP_ROWS / FRAGMENT_ROWS)
#define WIDE (WARP_COLUMNS / FRAGMENT_COLUMNS)
#define FRAGMENTS (TALL * WIDE)
#define WARPS_ACROSS (GROUP_COLUMNS / WARP_COLUMNS)

#if !HALF || GROUP != WARP * (GROUP_ROWS / WARP_ROWS) * WARPS_ACROSS * SPLIT
#error "matrix instructions need fp16, and one warp for each part"
#endif

typedef struct {
    uint product, row, column;  /* where the group's block starts */
    uint warp_row, warp_column; /* where the warp's starts within it */
    uint part;
} wf_block;

WF_FN wf_block wf_block_of(uint rows, uint y_stride) {
    uint across = WF_CEIL_DIV(y_stride, GROUP_COLUMNS), down = WF_CEIL_DIV(rows, GROUP_ROWS);
    uint warp = wf_warp(), place = warp / SPLIT;
    wf_block block = {wf_group() / (across * down),        wf_group() / across % down * GROUP_ROWS,
                      wf_group() % across * GROUP_COLUMNS, place / WARPS_ACROSS * WARP_ROWS,
                      place % WARPS_ACROSS * WARP_COLUMNS, warp % SPLIT};
    return block;
}

/* The lane's accumulators in the warp's fragment `index`. */
WF_FN void wf_finish_fragment(float2 values[4], wf_block block, uint index, uint rows,
                              uint rows_per_position, FINISH_PARAMETERS(const)) {
    uint column =
        block.column + block.warp_column + index % WIDE * FRAGMENT_COLUMNS + wf_run_column();
    WF_UNROLL
    for (uint i = 0; i < 8 / RUN; i++) {
        uint row = block.row + block.warp_row + index / WIDE * FRAGMENT_ROWS + wf_run_row(i);
        if (row >= rows || column >= y_stride)
            continue;
#if BARE
        wf_store_run(values + i * RUN / 2,
                     y + ((block.product * rows + row) * y_stride + column) / 2);
#else
        wf_finish_run(values + i * RUN / 2, block.product * rows + row, row / rows_per_position,
                      column, EPILOGUE, FINISH_ARGUMENTS);
#endif
    }
}

WF_FN void wf_finish_block(float2 values[FRAGMENTS][4], wf_block block, uint rows,
                           uint rows_per_position, FINISH_PARAMETERS(const)) {
#if BARE
    WF_UNROLL
    for (uint i = 0; i < FRAGMENTS; i++)
        wf_finish_fragment(values[i], block, i, rows, rows_per_position, FINISH_ARGUMENTS);
#else
    /* This is too long for Intel's compiler to unroll. The fragments move up in turn, because an
     * index would put them in memory. */
    WF_NO_UNROLL
    for (uint i = 0; i < FRAGMENTS; i++) {
        wf_finish_fragment(values[0], block, i, rows, rows_per_position, FINISH_ARGUMENTS);
        WF_UNROLL
        for (uint j = 4; j < 4 * FRAGMENTS; j++)
            values[j / 4 - 1][j % 4] = values[j / 4][j % 4];
    }
#endif
}

#endif
