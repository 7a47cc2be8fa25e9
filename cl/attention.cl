/* attention: for each position and head, y = scale * x * z, a product of two activations.
 *   x   [point][head][depth]
 *   z   element (k, j) of a head lies at head * z_head + k * z_depth + j * z_column
 *   y   [point][head][columns]
 * With z read across its channels this gives scores; read along its points, it mixes values.
 * A group of SIDE * SIDE work-items computes a TILE x TILE block. */
#include "product.h"

WF_KERNEL void attention(const WF_GLOBAL wf_value *WF_RESTRICT x,
                         const WF_GLOBAL wf_value *WF_RESTRICT z, WF_GLOBAL wf_value *WF_RESTRICT y,
                         float scale, uint points, uint heads, uint depth, uint columns,
                         uint x_stride, uint z_stride, uint y_stride, uint z_head, uint z_depth,
                         uint z_column, uint batch) {
    WF_LOCAL float left[PANEL], right[PANEL];
    uint across = WF_CEIL_DIV(columns, TILE), down = WF_CEIL_DIV(points, TILE), g = wf_group();
    uint column0 = g % across * TILE, row0 = g / across % down * TILE;
    uint head = g / (across * down) % heads;
    size_t first_point = (size_t)(g / (across * down * heads)) * points;
    x += first_point * x_stride + head * depth;
    z += first_point * z_stride + head * z_head;
    y += first_point * y_stride;

    float sums[4][4] = {{0.0f}};
    for (uint k0 = 0; k0 < depth; k0 += DEPTH) {
        for (uint i = wf_item(); i < TILE * DEPTH; i += GROUP) {
            uint line = i / DEPTH, k = k0 + i % DEPTH, at = i % DEPTH * PITCH + line;
            uint row = row0 + line, column = column0 + line;
            left[at] = k < depth && row < points ? wf_get(x[row * x_stride + k]) : 0.0f;
            right[at] =
                k < depth && column < columns ? wf_get(z[k * z_depth + column * z_column]) : 0.0f;
        }
        wf_multiply_panels(left, right, sums);
    }

    WF_UNROLL
    for (uint i = 0; i < 4; i++) {
        uint row = row0 + wf_item() / SIDE * 4 + i;
        WF_UNROLL
        for (uint j = 0; j < 4; j++) {
            uint column = column0 + wf_item() % SIDE * 4 + j;
            if (row < points && column < columns)
                y[row * y_stride + head * columns + column] = wf_put(scale * sums[i][j]);
        }
        if (row < points && head == 0 && column0 == 0 && wf_item() % SIDE == 0)
            for (uint c = heads * columns; c < y_stride; c++)
                y[row * y_stride + c] = wf_put(0.0f);
    }
}
