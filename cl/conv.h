/* What conv.cl and conv_mma.cl share: a direct convolution as one matrix product. A dense layer is
 * the case of one point and one tap, and the products of F(4x4,3x3) are 36 dense layers.
 *   x        [products][rows][x_stride], with rows = batch * rows_per_position
 *   weights  [products][y_stride][taps * x_stride], zero in all padding
 *   bias     [y_stride], or null
 *   skip, y  [products][rows][y_stride]; skip may be null
 * Defines: ACT. */
#ifndef WF_CONV_H
#define WF_CONV_H

#include "activation.h"
#include "tensor.h"

#define CONV_PARAMETERS                                                                            \
    const WF_GLOBAL wf_value *WF_RESTRICT x, const WF_GLOBAL wf_value *WF_RESTRICT weights,        \
        const WF_GLOBAL float2 *WF_RESTRICT bias, const WF_GLOBAL wf_pair *WF_RESTRICT skip,       \
        WF_GLOBAL wf_pair *WF_RESTRICT y, uint x_stride, uint y_stride, uint size, uint height,    \
        uint width, uint rows_per_position, uint batch

/* Where a row of the product lies on its board. Rows past the end lie far off it. */
typedef struct {
    int down, across;
} wf_place;

WF_FN wf_place wf_place_of(uint row, uint rows, uint height, uint width) {
    wf_place place = {row < rows ? (int)(row / width % height) : -0x10000, (int)(row % width)};
    return place;
}

/* A tap's step from the centre of a kernel of `size` x `size`. */
WF_FN wf_place wf_tap_step(uint tap, uint size) {
    wf_place step = {(int)(tap / size) - (int)(size / 2), (int)(tap % size) - (int)(size / 2)};
    return step;
}

WF_FN bool wf_on_board(wf_place place, wf_place step, uint height, uint width) {
    return (uint)(place.down + step.down) < height && (uint)(place.across + step.across) < width;
}

/* Stores channels `column` and `column` + 1 of a row. */
WF_FN void wf_finish_pair(float2 sum, const WF_GLOBAL float2 *bias, const WF_GLOBAL wf_pair *skip,
                          WF_GLOBAL wf_pair *y, uint y_stride, size_t row, uint column) {
    size_t at = (row * y_stride + column) / 2;
    if (bias)
        sum = sum + bias[column / 2];
    if (skip)
        sum = sum + wf_get_pair(skip[at]);
    y[at] = wf_put_pair(wf_activate2(ACT, sum));
}

#endif
