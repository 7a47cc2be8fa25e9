/* The epilogue: what follows a layer's products. Every family keeps this order, and leaves out what
 * the planner's wf_layer lacks:
 *
 *   bias, [SE | shift], [skip], [store sum], [scale and bias], activation, [mask], store y
 *
 *   terms         [3][stride] in fp32: bias, then the scale and bias that follow the skip
 *   shift         a vector for each position
 *   skip, sum, y  tensors of the result's shape
 *   mask          a tensor of one channel
 * Merging the three representations would change their rounding. fp32 pairs are here, packed fp16
 * is in winograd1d/lines.h, and a CPU's vectors are in cpu/cpu.h. */
#ifndef WF_EPILOGUE_H
#define WF_EPILOGUE_H

#include "common/activation.h"
#include "common/tensor.h"

/* As wf_add_epilogue in the planner adds them. Any may be null. */
#define EPILOGUE_TENSORS(type, qualifier)                                                          \
    const WF_GLOBAL type *qualifier shift, const WF_GLOBAL type *qualifier skip,                   \
        const WF_GLOBAL wf_value *qualifier mask, WF_GLOBAL type *qualifier sum,                   \
        WF_GLOBAL type *qualifier y
#define EPILOGUE_ARGUMENTS terms, shift, skip, mask, sum, y

/* The steps after the sum is stored. `terms` is at the channels' bias, in rows of `pairs`. */
WF_FN float2 wf_scale_and_activate(float2 value, const WF_GLOBAL float2 *terms, uint pairs,
                                   bool scale_bias, uint act, bool masked) {
    if (scale_bias)
        value = terms[pairs] * value + terms[2 * pairs];
    value = wf_activate2(act, value);
    return masked ? WF_ZERO2 : value;
}

#endif
