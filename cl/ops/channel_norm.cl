/* channel_norm: normalises the channels of each point, then applies `act` and the mask, which may
 * be null. It is a layer norm if `centred` is set, and else an RMS norm.
 *   terms   [2][stride]: gamma, then beta, both zero in the padding
 *   sizes   null, or a vector for each position, whose mean square stands for that of every point
 * `lanes` neighbouring work-items share a point. */
#include "common/activation.h"
#include "ops/lanes.h"

WF_KERNEL void channel_norm(const WF_GLOBAL wf_value *WF_RESTRICT x,
                            const WF_GLOBAL float *WF_RESTRICT terms,
                            const WF_GLOBAL wf_value *WF_RESTRICT sizes,
                            const WF_GLOBAL wf_value *WF_RESTRICT mask,
                            WF_GLOBAL wf_value *WF_RESTRICT y, float epsilon, uint centred,
                            uint act, uint lanes, uint channels, uint stride, uint points,
                            uint batch) {
    WF_LOCAL float parts[GROUP];
    uint row = wf_global_item() / lanes;
    /* Work-items past the end have no channels, but must still reach the barriers. */
    uint first = row < batch * points ? wf_item() % lanes : stride;
    size_t base = (size_t)row * stride, vector = (size_t)(row / points) * stride;

    float sum = 0.0f, squares = 0.0f;
    for (uint c = first; c < channels && centred; c += lanes)
        sum += wf_get(x[base + c]);
    float centre = wf_join_lanes(parts, lanes, false, sum) / (float)channels;
    for (uint c = first; c < channels; c += lanes) {
        float d = sizes ? wf_get(sizes[vector + c]) : wf_get(x[base + c]) - centre;
        squares += d * d;
    }
    squares = wf_join_lanes(parts, lanes, false, squares);
    float scale = 1.0f / wf_sqrt(wf_finite_or_nan(squares) / (float)channels + epsilon);
    for (uint c = first; c < stride; c += lanes) {
        float v = terms[c] * (wf_get(x[base + c]) - centre) * scale + terms[stride + c];
        y[base + c] = wf_put(wf_is_masked(mask, row) ? 0.0f : wf_activate(act, v));
    }
}
