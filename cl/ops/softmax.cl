/* softmax: over each of `groups` runs of `width` channels; its logarithm if `logarithm` is set.
 * `lanes` neighbouring work-items share a run. */
#include "ops/lanes.h"

WF_KERNEL void softmax(const WF_GLOBAL wf_value *WF_RESTRICT x, WF_GLOBAL wf_value *WF_RESTRICT y,
                       uint logarithm, uint lanes, uint width, uint groups, uint stride,
                       uint points, uint batch) {
    WF_LOCAL float parts[GROUP];
    wf_grid_dependency_sync();
    uint run = wf_global_item() / lanes, row = run / groups;
    /* Work-items past the end have no channels, but must still reach the barriers. */
    uint first = row < batch * points ? run % groups * width + wf_item() % lanes : stride;
    uint end = (run % groups + 1) * width;
    size_t base = (size_t)row * stride;

    float top = WF_LOWEST, sum = 0.0f;
    for (uint c = first; c < end; c += lanes) {
        float v = wf_get(x[base + c]);
        top = wf_larger(top, wf_finite_or_nan(v));
    }
    top = wf_join_lanes(parts, lanes, true, top);
    for (uint c = first; c < end; c += lanes)
        sum += wf_exp(wf_get(x[base + c]) - top);
    sum = wf_join_lanes(parts, lanes, false, sum);
    /* The last run also clears the padding. */
    for (uint c = first; c < (end == groups * width ? stride : end); c += lanes) {
        float d = wf_get(x[base + c]) - top;
        y[base + c] = wf_put(c >= end ? 0.0f : logarithm ? d - log(sum) : wf_exp(d) / sum);
    }
}
