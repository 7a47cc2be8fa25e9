/* pack_linear: puts one layer's weights and bias into a constant of layout.h, once, at load. The
 * constant starts as zeros. A group takes one output.
 *
 *   weights   [outputs][inputs][taps] in fp32, where the taps are the points of a dense layer
 *   terms     the bias, then if `norm` is set the gamma and beta of a norm that is folded in
 *
 * Several layers may share the columns: each `run` outputs take the start of `period` columns, and
 * the first is column `first`. In fp8, each output is scaled so that its largest weight is FP8_MAX.
 */
#include "arch/fp8.h"
#include "arch/swizzle.h"
#include "common/tensor.h"
#include "linear/layout.h"

WF_FN float join(WF_LOCAL_PTR float *parts, float value, bool largest) {
    wf_barrier();
    parts[wf_item()] = value;
    wf_barrier();
    value = 0.0f;
    for (uint i = 0; i < GROUP; i++)
        value = largest ? wf_fmax(value, parts[i]) : value + parts[i];
    return value;
}

WF_KERNEL void pack_linear(WF_GLOBAL uchar *target, const WF_GLOBAL float *weights,
                           const WF_GLOBAL float *terms, uint offset, uint inputs, uint taps,
                           uint columns, uint first, uint run, uint period, uint norm, uint form) {
    bool fp8 = form & FORM_FP8;
    WF_LOCAL float parts[GROUP];
    uint output = wf_group(), column = first + output / run * period + output % run,
         count = inputs * taps;
    const WF_GLOBAL float *gamma = terms + wf_groups(), *beta = gamma + inputs;
    weights += (size_t)output * count;
    float sum = 0.0f, shift = 0.0f, largest = 0.0f;
    for (uint i = wf_item(); i < count && norm; i += GROUP) {
        sum += weights[i] * gamma[i];
        shift += weights[i] * beta[i];
    }
    sum = join(parts, sum, false);
    shift = join(parts, shift, false);
    /* Weights whose mean is 0 give the same product for x as for x less its mean. */
    float mean = norm & NORM_CENTRED ? sum / (float)count : 0.0f;
#define folded(i) (norm ? weights[i] * gamma[i] - mean : weights[i])
    for (uint i = wf_item(); i < count && fp8; i += GROUP)
        largest = wf_fmax(largest, fabs(folded(i)));
    float scale = wf_fmax(join(parts, largest, true), 1e-30f) / FP8_MAX;
    if (wf_item() == 0) {
        ((WF_GLOBAL float *)target)[column] = terms[output] + shift;
        ((WF_GLOBAL float *)target)[columns + column] = scale;
    }

    uint line = wf_run_order(column);
    target = wf_linear_weights(target, columns) + line / 8 * 8 * CORE_BYTES + line % 8 * 16;
    for (uint i = wf_item(); i < count; i += GROUP) {
        uint k = i % taps * WF_ROUND_UP(inputs, 16) + i / taps;
        k = form & FORM_STAGED ? wf_run_order(k) : k;
        /* A word of fp8 is two neighbouring words of fp16, from one of two runs. */
        uint byte = fp8 ? k / 64 * 64 + (k / 32 % 2 * 2 + k / 4 % 2) * 16 + k / 8 % 4 * 4 + k % 4
                        : 2 * wf_run_order(k);
        WF_GLOBAL uchar *to = target + (size_t)(byte / STEP_BYTES) * columns * STEP_BYTES +
                              byte % STEP_BYTES / 16 * CORE_BYTES + byte % 16;
        if (fp8)
            *to = wf_fp8_of_float(folded(i) / scale);
        else
            *(WF_GLOBAL ushort *)to = wf_half_of_float(folded(i));
    }
}
