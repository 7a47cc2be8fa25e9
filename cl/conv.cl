/* conv: the portable direct convolution; conv.h gives the arguments.
 * A group computes TILE rows by TILE channels. Groups count channels first, then rows. */
#include "conv.h"
#include "product.h"

#define LINES (TILE * DEPTH / 4 / GROUP) /* that a work-item loads four values of */

WF_FN void put_line(WF_LOCAL_PTR float *panel, uint line, float4 v) {
    panel += wf_item() % 4 * 4 * PITCH + line;
    panel[0] = v.x;
    panel[PITCH] = v.y;
    panel[2 * PITCH] = v.z;
    panel[3 * PITCH] = v.w;
}

WF_KERNEL void conv(CONV_PARAMETERS) {
    WF_LOCAL float left[PANEL], right[PANEL];
    uint rows = batch * rows_per_position, depth = TAPS * x_stride;
    uint across = WF_CEIL_DIV(y_stride, TILE), down = WF_CEIL_DIV(rows, TILE);
    uint column0 = wf_group() % across * TILE, row0 = wf_group() / across % down * TILE;
    uint product = wf_group() / (across * down);
    x += (size_t)product * rows * x_stride + wf_item() % 4 * 4;
    weights += (size_t)product * y_stride * depth + wf_item() % 4 * 4;

    wf_place places[LINES];
    WF_UNROLL
    for (uint i = 0; i < LINES; i++)
        places[i] = wf_place_of(row0 + (wf_item() + i * GROUP) / 4, height, width, y_width,
                                rows_per_position, batch);

    float sums[4][4] = {{0.0f}};
    for (uint k = 0; k < depth; k += DEPTH) {
        uint tap = TAPS > 1 ? k / x_stride : 0;
        WF_UNROLL
        for (uint i = 0; i < LINES; i++) {
            uint line = (wf_item() + i * GROUP) / 4;
            uint source = wf_source_row(places[i], tap, width);
            float4 a = wf_float4(0.0f, 0.0f, 0.0f, 0.0f), b = a;
            if (wf_on_board(places[i], tap, height, width))
                a = wf_load4(x + (size_t)source * x_stride + (k - tap * x_stride));
            if (column0 + line < y_stride)
                b = wf_load4(weights + (size_t)(column0 + line) * depth + k);
            put_line(left, line, a);
            put_line(right, line, b);
        }
        wf_multiply_panels(left, right, sums);
    }

    /* The loop below is not unrolled, which would triple the time to compile. It indexes a copy, so
     * that the sums themselves stay in registers. */
    float2 pairs[8];
    WF_UNROLL
    for (uint i = 0; i < 8; i++)
        pairs[i] = wf_float2(sums[i / 2][i % 2 * 2], sums[i / 2][i % 2 * 2 + 1]);
    WF_NO_UNROLL
    for (uint i = 0; i < 8; i++) {
        uint row = row0 + wf_item() / SIDE * 4 + i / 2,
             column = column0 + wf_item() % SIDE * 4 + i % 2 * 2;
        if (row < rows && column < y_stride)
            wf_finish_pair(pairs[i], product * rows + row, row / rows_per_position, column, ending,
                           FINISH_ARGUMENTS);
    }
}
