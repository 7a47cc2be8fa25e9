/* conv_mma: the direct convolution on matrix instructions; conv.h gives the arguments.
 *
 * Lanes load their operands straight from global memory, 16 bytes at a time, and the L1 cache
 * serves the reuse between warps. A warp computes WARP_ROWS x WARP_COLUMNS. A group's warps lie
 * WARPS_DOWN x WARPS_ACROSS, or with SPLIT they all share one block and divide its sum, which suits
 * products of few rows. Groups count channels first, then rows. ENDING repeats `ending`. */
#include "conv.h"
#include "mma.h"

#if !HALF || GROUP != 32 * WARPS_DOWN * WARPS_ACROSS * SPLIT
#error "conv_mma needs fp16 and one warp for each part"
#endif

#define TALL (WARP_ROWS / 16)
#define WIDE (WARP_COLUMNS / 8)
#define GROUP_ROWS (WARP_ROWS * WARPS_DOWN)
#define GROUP_COLUMNS (WARP_COLUMNS * WARPS_ACROSS)

#if SPLIT > 1
/* Leaves the sums of all warps in the first one's. */
WF_FN void join_sums(WF_LOCAL_PTR float *parts, uint part, float sums[TALL][WIDE][4]) {
    parts += wf_lane();
    WF_UNROLL
    for (uint i = 0; i < TALL * WIDE * 4; i++)
        parts[(i * SPLIT + part) * 32] = sums[i / 4 / WIDE][i / 4 % WIDE][i % 4];
    wf_barrier();
    WF_UNROLL
    for (uint i = 0; i < TALL * WIDE * 4; i++)
        for (uint other = 1; other < SPLIT && part == 0; other++)
            sums[i / 4 / WIDE][i / 4 % WIDE][i % 4] += parts[(i * SPLIT + other) * 32];
}
#endif

WF_KERNEL void conv_mma(CONV_PARAMETERS) {
    WF_LANES(lanes);
#if SPLIT > 1
    WF_LOCAL float parts[TALL * WIDE * 4 * GROUP];
#endif
    uint rows = batch * rows_per_position, depth = TAPS * x_stride;
    uint across = WF_CEIL_DIV(y_stride, GROUP_COLUMNS), down = WF_CEIL_DIV(rows, GROUP_ROWS);
    uint warp = wf_warp(), part = warp % SPLIT, place = warp / SPLIT;
    uint column0 = wf_group() % across * GROUP_COLUMNS + place % WARPS_ACROSS * WARP_COLUMNS;
    uint row0 = wf_group() / across % down * GROUP_ROWS + place / WARPS_ACROSS * WARP_ROWS;
    uint product = wf_group() / (across * down);
    uint own_row = row0 + wf_lane_g(), own_column = column0 + wf_lane_g();
    x += (size_t)product * rows * x_stride;
    weights += ((size_t)product * y_stride + own_column) * depth;

    wf_place places[2 * TALL];
    WF_UNROLL
    for (uint i = 0; i < 2 * TALL; i++)
        places[i] = wf_place_of(own_row + 8 * i, height, width, y_width, rows_per_position, batch);

    float sums[TALL][WIDE][4] = {{{0.0f}}};
    WF_NO_UNROLL
    for (uint tap = 0; tap < TAPS; tap++) {
        WF_UNROLL_BY(2)
        for (uint c0 = 0; c0 < x_stride; c0 += 32 * SPLIT) {
            uint c = c0 + 32 * part + 8 * wf_lane_t();
            uint4 a[2 * TALL], b[WIDE];
            WF_UNROLL
            for (uint i = 0; i < 2 * TALL; i++)
                a[i] =
                    c < x_stride && wf_on_board(places[i], tap, height, width)
                        ? *(const WF_GLOBAL uint4 *)(x +
                                                     (size_t)wf_source_row(places[i], tap, width) *
                                                         x_stride +
                                                     c)
                        : WF_ZERO_WORDS;
            WF_UNROLL
            for (uint j = 0; j < WIDE; j++)
                b[j] =
                    c < x_stride && column0 + 8 * j < y_stride
                        ? *(const WF_GLOBAL uint4 *)(weights + 8 * j * depth + tap * x_stride + c)
                        : WF_ZERO_WORDS;
            WF_UNROLL
            for (uint i = 0; i < TALL * WIDE; i++)
                wf_mma32(lanes, sums[i / WIDE][i % WIDE], a[i / WIDE * 2], a[i / WIDE * 2 + 1],
                         b[i % WIDE]);
        }
    }
#if SPLIT > 1
    join_sums(parts, part, sums);
#endif

    WF_UNROLL
    for (uint i = 0; i < 2 * TALL; i++) {
        WF_UNROLL
        for (uint j = 0; j < WIDE; j++) {
            float2 value = wf_float2(sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]);
            uint row = own_row + 8 * i, column = column0 + 8 * j + 2 * wf_lane_t();
            if (part == 0 && row < rows && column < y_stride)
                wf_finish_pair(value, product * rows + row, row / rows_per_position, column, ENDING,
                               FINISH_ARGUMENTS);
        }
    }
}
