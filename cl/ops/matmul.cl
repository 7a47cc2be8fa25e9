/* matmul: for each position and head, y = scale * x * z, a product of two activations.
 *   x   [point][head][depth]
 *   z   element (k, j) of a head lies at head * z_head + k * z_depth + j * z_column
 *   y   [point][head][columns]
 * With z read across its channels this gives scores; read along its points, it mixes values.
 * The method is that of panels.h. */
#define RIGHT_IN_LINES 1
#include "gemm/panels.h"

/* The work-item's four terms from depth `k0` on, of a line whose terms lie `step` apart. */
WF_FN wf_quad load_terms(const WF_GLOBAL wf_value *line, uint step, uint k0, uint depth) {
    uint k = k0 + wf_item() % LINE_QUADS * 4;
    float terms[4];
    WF_UNROLL
    for (uint i = 0; i < 4; i++)
        terms[i] = k + i < depth ? wf_get(line[(k + i) * step]) : 0.0f;
    return wf_put_quad(wf_float4(terms[0], terms[1], terms[2], terms[3]));
}

struct wf_operands {
    const WF_GLOBAL wf_value *x, *z;
    uint depth, row0, last_row, x_stride, column0, last_column, z_column, z_depth;
};

WF_FN void wf_fetch(wf_operands *o, uint k, wf_loads *loads) {
    WF_UNROLL
    for (uint i = 0; i < LEFT_LOADS; i++)
        loads->left[i] = load_terms(o->x + min(o->row0 + wf_line_of(i), o->last_row) * o->x_stride,
                                    1, k, o->depth);
    WF_UNROLL
    for (uint i = 0; i < RIGHT_LOADS; i++)
        loads->right[i] =
            load_terms(o->z + min(o->column0 + wf_line_of(i), o->last_column) * o->z_column,
                       o->z_depth, k, o->depth);
}

WF_KERNEL void matmul(const WF_GLOBAL wf_value *WF_RESTRICT x,
                      const WF_GLOBAL wf_value *WF_RESTRICT z, WF_GLOBAL wf_value *WF_RESTRICT y,
                      float scale, uint points, uint heads, uint depth, uint columns, uint x_stride,
                      uint z_stride, uint y_stride, uint z_head, uint z_depth, uint z_column,
                      uint batch) {
    WF_PANELS(panels);
    uint across = WF_CEIL_DIV(columns, COLUMNS), down = WF_CEIL_DIV(points, ROWS), g = wf_group();
    uint column0 = g % across * COLUMNS, row0 = g / across % down * ROWS;
    uint head = g / (across * down) % heads;
    size_t first_point = (size_t)(g / (across * down * heads)) * points;
    x += first_point * x_stride + head * depth;
    z += first_point * z_stride + head * z_head;
    y += first_point * y_stride;

    wf_product product;
    wf_operands from = {x,        z,       depth,       row0,     points - 1,
                        x_stride, column0, columns - 1, z_column, z_depth};
    wf_multiply_panels(&product, panels, &from, WF_ROUND_UP(depth, DEPTH));

    WF_UNROLL
    for (uint i = 0; i < TALL; i++) {
        uint row = row0 + wf_own_row(i);
        WF_UNROLL
        for (uint j = 0; j < WIDE; j++) {
            uint column = column0 + 4 * wf_own_quad(j / 4) + j % 4;
            if (row < points && column < columns)
                y[row * y_stride + head * columns + column] =
                    wf_put(scale * wf_part_of(product.acc[i][j / 4], j % 4));
        }
        if (row < points && head == 0 && column0 == 0 && wf_item_across() == 0)
            for (uint c = heads * columns; c < y_stride; c++)
                y[row * y_stride + c] = wf_put(0.0f);
    }
}
