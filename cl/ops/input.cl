/* input: expands the caller's input, NCHW or NHWC, into a tensor. transpose.h gives the grid. */
#include "common/input.h"
#include "ops/transpose.h"

WF_KERNEL void input(const WF_GLOBAL uchar *WF_RESTRICT source, wf_u64 source_offset,
                     WF_GLOBAL wf_value *WF_RESTRICT y, uint type, uint nhwc, uint channels,
                     uint stride, uint points, uint batch) {
    WF_LOCAL float tile[TILE_FLOATS];
    uint run = nhwc ? 1 : points; /* neighbouring values of one channel */
    source += source_offset;
    WF_UNROLL_BY(4)
    for (uint i = wf_item(); i < EDGE * EDGE; i += GROUP) {
        wf_cell cell = wf_cell_at(i, run == 1, stride);
        size_t plane = (size_t)(cell.row / run) * channels + cell.channel;
        bool inside = cell.row < batch * points && cell.channel < channels;
        tile[cell.in_tile] =
            inside ? wf_read_input(source, type, plane, run, cell.row % run) : 0.0f;
    }
    wf_barrier();
    for (uint i = wf_item(); i < EDGE * EDGE; i += GROUP) {
        wf_cell cell = wf_cell_at(i, true, stride);
        if (cell.row < batch * points && cell.channel < stride)
            y[(size_t)cell.row * stride + cell.channel] = wf_put(tile[cell.in_tile]);
    }
}
