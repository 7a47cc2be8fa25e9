/* conv: the portable direct convolution, by the method of panels.h; conv.h gives the arguments.
 * Groups count channels first, then rows. */
#define RIGHT_IN_LINES 1
#include "gemm/conv.h"
#include "gemm/panels.h"

/* Where the work-item's loads come from. */
struct wf_operands {
    const WF_GLOBAL wf_quad *x, *weights;
    wf_place places[LEFT_LOADS];
    uint lines[RIGHT_LOADS];
    uint x_quads, height, width;
    uint tap, quad; /* of the next load */
};

WF_FN void wf_fetch(wf_operands *from, uint k, wf_loads *loads) {
    uint x_quads = from->x_quads, height = from->height, width = from->width;
    WF_UNROLL
    for (uint i = 0; i < LEFT_LOADS; i++) {
        size_t row = wf_source_row(from->places[i], from->tap, width);
        loads->left[i] = wf_on_board(from->places[i], from->tap, height, width)
                             ? from->x[row * x_quads + from->quad]
                             : wf_put_quad(WF_ZERO4);
    }
    WF_UNROLL
    for (uint i = 0; i < RIGHT_LOADS; i++)
        loads->right[i] = from->weights[from->lines[i] + from->tap * x_quads + from->quad];
    from->quad += LINE_QUADS;
    if (from->quad == x_quads) {
        from->quad = 0;
        from->tap = (from->tap + 1) % TAPS;
    }
}

WF_KERNEL void conv(CONV_PARAMETERS) {
    WF_PANELS(panels);
    uint rows = batch * rows_per_position, x_quads = x_stride / 4;
    uint across = WF_CEIL_DIV(y_stride, COLUMNS);
    uint column0 = wf_group() % across * COLUMNS, row0 = wf_group() / across * ROWS;
    wf_operands from;
    from.x = (const WF_GLOBAL wf_quad *)x + wf_item() % LINE_QUADS;
    from.weights = (const WF_GLOBAL wf_quad *)weights + wf_item() % LINE_QUADS;
    from.x_quads = x_quads, from.height = height, from.width = width, from.tap = from.quad = 0;
    WF_UNROLL
    for (uint i = 0; i < LEFT_LOADS; i++)
        from.places[i] =
            wf_place_of(row0 + wf_line_of(i), height, width, y_width, rows_per_position, batch);
    WF_UNROLL
    for (uint i = 0; i < RIGHT_LOADS; i++)
        from.lines[i] = min(column0 + wf_line_of(i), y_stride - 1) * TAPS * x_quads;

    wf_product product;
    wf_multiply_panels(&product, panels, &from, TAPS * x_stride);

    /* Unrolled, this would triple the time to compile. */
    WF_NO_UNROLL
    for (uint i = 0; i < TALL; i++, wf_next_row(&product)) {
        uint row = row0 + wf_own_row(i);
        WF_UNROLL
        for (uint j = 0; j < WIDE / 2; j++) {
            float4 four = product.acc[0][j / 2];
            uint column = column0 + 4 * wf_own_quad(j / 2) + j % 2 * 2;
            float2 pair = j % 2 ? wf_float2(four.z, four.w) : wf_float2(four.x, four.y);
            if (row < rows && column < y_stride)
                wf_finish_run(&pair, row, row / rows_per_position, column, epilogue,
                              FINISH_ARGUMENTS);
        }
    }
}
