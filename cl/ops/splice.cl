/* splice: at each point, `taken` channels of x from `first`, then those of z until y has
 * `channels`. One work-item for each value of y. */
#include "common/tensor.h"

WF_KERNEL void splice(const WF_GLOBAL wf_value *x, const WF_GLOBAL wf_value *z,
                      WF_GLOBAL wf_value *WF_RESTRICT y, uint first, uint taken, uint channels,
                      uint x_stride, uint z_stride, uint stride, uint points, uint batch) {
    uint i = wf_global_item(), row = i / stride, c = i % stride;
    if (row >= batch * points)
        return;
    if (c < taken)
        y[i] = x[(size_t)row * x_stride + first + c];
    else
        y[i] = c < channels ? z[(size_t)row * z_stride + c - taken] : wf_put(0.0f);
}
