/* splice: at each point, `taken` channels of x from `first`, then those of z until y has
 * `channels`. One work-item for each four values of y. */
#include "common/tensor.h"

WF_KERNEL void splice(const WF_GLOBAL wf_value *x, const WF_GLOBAL wf_value *z,
                      WF_GLOBAL wf_quad *y, uint first, uint taken, uint channels, uint x_stride,
                      uint z_stride, uint stride, uint points, uint batch) {
    wf_grid_dependency_sync();
    uint i = wf_global_item(), row = 4 * i / stride;
    if (row >= batch * points)
        return;
    float v[4];
    WF_UNROLL
    for (uint j = 0; j < 4; j++) {
        uint c = 4 * i % stride + j;
        v[j] = c < taken      ? wf_get(x[(size_t)row * x_stride + first + c])
               : c < channels ? wf_get(z[(size_t)row * z_stride + c - taken])
                              : 0.0f;
    }
    y[i] = wf_put_quad(wf_float4(v[0], v[1], v[2], v[3]));
}
