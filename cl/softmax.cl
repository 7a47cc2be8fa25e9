/* softmax: over each of `groups` runs of `width` channels. One work-item for each run. */
#include "tensor.h"

WF_KERNEL void softmax(const WF_GLOBAL wf_value *WF_RESTRICT x, WF_GLOBAL wf_value *WF_RESTRICT y,
                       uint width, uint groups, uint stride, uint points, uint batch) {
    uint i = wf_global_item(), row = i / groups, first = i % groups * width;
    if (row >= batch * points)
        return;
    x += (size_t)row * stride;
    y += (size_t)row * stride;
    float top = wf_get(x[first]), sum = 0.0f;
    for (uint c = first; c < first + width; c++)
        top = wf_fmax(top, wf_get(x[c]));
    for (uint c = first; c < first + width; c++)
        sum += wf_exp(wf_get(x[c]) - top);
    for (uint c = first; c < first + width; c++)
        y[c] = wf_put(wf_exp(wf_get(x[c]) - top) / sum);
    if (first == 0)
        for (uint c = groups * width; c < stride; c++)
            y[c] = wf_put(0.0f);
}
