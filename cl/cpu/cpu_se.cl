/* cpu_se: squeeze and excitation on a CPU, and the epilogue of its layer. A group takes one
 * position, which stays in its cache between the pooling and the gating.
 *   x        the convolution's result, with its bias; the bias in `terms` is zero
 *   dense    each dense layer's bias and then its PACK_PANELS, to hidden_stride and 2 * stride
 *   scratch  [position][3 * stride + hidden_stride] */
#include "cpu/cpu.h"

WF_FN void pool(const WF_GLOBAL wf_value *x, wf_cpu_epilogue shape, WF_GLOBAL float *means) {
    for (uint c = 0; c < shape.stride; c += VECTOR)
        wf_store_floats(means + c, (wf_vector)0.0f);
    for (uint point = 0; point < shape.points; point++, x += shape.stride)
        for (size_t c = 0; c < shape.stride; c += VECTOR)
            wf_store_floats(means + c, wf_load_floats(means + c) + wf_load_values(x + c));
    for (uint c = 0; c < shape.stride; c += VECTOR)
        wf_store_floats(means + c, wf_load_floats(means + c) / (float)shape.points);
}

/* Returns what follows the layer's weights. */
WF_FN const WF_GLOBAL float *dense_layer(const WF_GLOBAL float *x, uint depth,
                                         const WF_GLOBAL float *bias, uint columns, uint act,
                                         WF_GLOBAL float *y) {
    for (uint c = 0; c < columns; c += VECTOR) {
        const WF_GLOBAL float *weights = wf_column_weights(bias + columns, depth, c);
        wf_vector sum = wf_load_floats(bias + c);
        for (size_t k = 0; k < depth; k++)
            sum = x[k] * wf_load_floats(weights + k * PACK_PANEL) + sum;
        wf_store_floats(y + c, wf_activate_vector(act, sum));
    }
    return bias + (size_t)(depth + 1) * columns;
}

WF_CPU_KERNEL void cpu_se(const WF_GLOBAL wf_cpu_se *description, const WF_GLOBAL wf_value *x,
                          const WF_GLOBAL float *dense, WF_GLOBAL float *scratch,
                          EPILOGUE_PARAMETERS, uint batch) {
    const wf_cpu_se se = *description;
    uint position = wf_group(), stride = se.epilogue.stride;
    WF_GLOBAL float *row = scratch + (size_t)position * (3 * stride + se.hidden_stride);
    WF_GLOBAL float *hidden = row + stride, *excited = hidden + se.hidden_stride;
    x += (size_t)position * se.epilogue.points * stride;

    pool(x, se.epilogue, row);
    dense = dense_layer(row, se.channels, dense, se.hidden_stride, se.hidden_act, hidden);
    dense_layer(hidden, se.hidden, dense, 2 * stride, ACT_NONE, excited);
    /* The shifts start where the gates end, so they move up before the gates are padded. */
    WF_GLOBAL float *gates = excited, *shifts = excited + stride;
    for (uint c = stride; c-- > 0 && se.channels < stride;)
        shifts[c] = excited[se.channels + c];
    for (uint c = 0; c < stride; c += VECTOR)
        wf_store_floats(gates + c, wf_activate_vector(ACT_SIGMOID, wf_load_floats(gates + c)));

    for (uint point = 0; point < se.epilogue.points; point++, x += stride) {
        for (size_t c = 0; c < stride; c += VECTOR)
            wf_store_floats(row + c, wf_load_floats(gates + c) * wf_load_values(x + c) +
                                         wf_load_floats(shifts + c));
        wf_finish_row(row, position, point, 0, stride, se.epilogue, EPILOGUE_ARGUMENTS);
    }
}
