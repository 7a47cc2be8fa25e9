/* output: gives the caller a whole tensor as float32, NCHW or NHWC. transpose.h gives the grid. */
#include "ops/transpose.h"

WF_KERNEL void output(const WF_GLOBAL wf_value *WF_RESTRICT x, WF_GLOBAL float *WF_RESTRICT y,
                      wf_u64 y_offset, ALARM_PARAMETERS, uint nhwc, uint channels, uint stride,
                      uint points, uint batch) {
    WF_LOCAL float tile[TILE_FLOATS];
    uint run = nhwc ? 1 : points; /* neighbouring values of one channel */
    y += y_offset / 4;
    WF_UNROLL_BY(4)
    for (uint i = wf_item(); i < EDGE * EDGE; i += GROUP) {
        wf_cell cell = wf_cell_at(i, true, stride);
        if (cell.row < batch * points && cell.channel < channels)
            tile[cell.in_tile] = wf_get(x[(size_t)cell.row * stride + cell.channel]);
    }
    wf_barrier();
    float witness = 0.0f;
    for (uint i = wf_item(); i < EDGE * EDGE; i += GROUP) {
        wf_cell cell = wf_cell_at(i, run == 1, stride);
        size_t plane = (size_t)(cell.row / run) * channels + cell.channel;
        if (cell.row < batch * points && cell.channel < channels) {
            y[plane * run + cell.row % run] = tile[cell.in_tile];
            witness = wf_witness(witness, tile[cell.in_tile]);
        }
    }
    wf_alarm_unless_finite(witness);
}
