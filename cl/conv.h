/* What conv.cl and conv_mma.cl share: a direct convolution as one matrix product, followed by
 *
 *   bias, shift, skip, store sum, scale and bias, activation, mask
 *
 * A dense layer is the case of one point and one tap, and the products of F(4x4,3x3) are 36 dense
 * layers. Any pointer but x, weights and y may be null.
 *   x             [products][source rows][x_stride]
 *   weights       [products][y_stride][TAPS * x_stride], zero in all padding
 *   terms         [3][y_stride]: bias, then the scale and bias that follow the skip
 *   skip, sum, y  [products][rows][y_stride], with rows = batch * rows_per_position
 *   shift         a vector for each position
 *   mask          a tensor of one channel
 *   ending        2 * activation, plus 1 for the scale and bias
 * Defines: those of window.h. */
#ifndef WF_CONV_H
#define WF_CONV_H

#include "activation.h"
#include "tensor.h"
#include "window.h"

/* Oclgrind cannot run an inlined function whose pointers are restricted. */
#define FINISH_PARAMETERS(qualifier)                                                               \
    const WF_GLOBAL float2 *qualifier terms, const WF_GLOBAL wf_pair *qualifier skip,              \
        WF_GLOBAL wf_pair *qualifier y, const WF_GLOBAL wf_pair *qualifier shift,                  \
        const WF_GLOBAL wf_value *qualifier mask, WF_GLOBAL wf_pair *qualifier sum, uint y_stride
#define FINISH_ARGUMENTS terms, skip, y, shift, mask, sum, y_stride

#define CONV_PARAMETERS                                                                            \
    const WF_GLOBAL wf_value *WF_RESTRICT x, const WF_GLOBAL wf_value *WF_RESTRICT weights,        \
        FINISH_PARAMETERS(WF_RESTRICT), uint ending, uint x_stride, WINDOW_PARAMETERS

/* Stores channels `column` and `column` + 1 of a row. */
WF_FN void wf_finish_pair(float2 value, uint row, uint position, uint column, uint ending,
                          FINISH_PARAMETERS(const)) {
    uint pairs = y_stride / 2, pair = column / 2;
    size_t at = (size_t)row * pairs + pair;
    if (terms)
        value = value + terms[pair];
    if (shift)
        value = value + wf_get_pair(shift[position * pairs + pair]);
    if (skip)
        value = value + wf_get_pair(skip[at]);
    if (ending % 2 && sum)
        sum[at] = wf_put_pair(value);
    if (ending % 2)
        value = terms[pairs + pair] * value + terms[2 * pairs + pair];
    y[at] = wf_put_pair(wf_is_masked(mask, row) ? WF_ZERO2 : wf_activate2(ending / 2, value));
}

#endif
