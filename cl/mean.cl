/* mean: averages each channel over the board. One work-item for each value of y. */
#include "tensor.h"

WF_KERNEL void mean(const WF_GLOBAL wf_value *WF_RESTRICT x, WF_GLOBAL wf_value *WF_RESTRICT y,
                    uint stride, uint points, uint batch) {
    uint i = wf_global_item();
    if (i >= batch * stride)
        return;
    x += (size_t)(i / stride) * points * stride + i % stride;
    float sum = 0.0f;
    for (uint p = 0; p < points; p++)
        sum += wf_get(x[p * stride]);
    y[i] = wf_put(sum / (float)points);
}
