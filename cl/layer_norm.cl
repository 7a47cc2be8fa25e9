/* layer_norm: normalises the channels of each point.
 *   terms   [2][stride]: gamma, then beta, both zero in the padding
 * LANES neighbouring work-items share a point. */
#include "tensor.h"

/* Gives each of a point's work-items the sum of their values. */
WF_FN float sum_lanes(WF_LOCAL_PTR float *parts, float value) {
    wf_barrier();
    parts[wf_item()] = value;
    wf_barrier();
    float sum = 0.0f;
    for (uint lane = 0; lane < LANES; lane++)
        sum += parts[wf_item() / LANES * LANES + lane];
    return sum;
}

WF_KERNEL void layer_norm(const WF_GLOBAL wf_value *WF_RESTRICT x,
                          const WF_GLOBAL float *WF_RESTRICT terms,
                          WF_GLOBAL wf_value *WF_RESTRICT y, float epsilon, uint channels,
                          uint stride, uint points, uint batch) {
    WF_LOCAL float parts[GROUP];
    uint row = wf_global_item() / LANES;
    /* Work-items past the end have no channels, but must still reach the barriers. */
    uint first = row < batch * points ? wf_item() % LANES : stride;
    size_t base = (size_t)row * stride;

    float sum = 0.0f, squares = 0.0f;
    for (uint c = first; c < channels; c += LANES)
        sum += wf_get(x[base + c]);
    float centre = sum_lanes(parts, sum) / (float)channels;
    for (uint c = first; c < channels; c += LANES) {
        float d = wf_get(x[base + c]) - centre;
        squares += d * d;
    }
    float scale = 1.0f / wf_sqrt(sum_lanes(parts, squares) / (float)channels + epsilon);
    for (uint c = first; c < stride; c += LANES)
        y[base + c] = wf_put(terms[c] * (wf_get(x[base + c]) - centre) * scale + terms[stride + c]);
}
