/* pointwise: the element-wise operations that no convolution has absorbed.
 *   x, y    tensors of the same shape
 *   z       has `z_points` and `z_channels`, each of which is 1 or as in x; for GATE, twice the
 *           channels
 *   terms   for SCALE_BIAS [2][stride]
 * One work-item for each value of y. */
#include "common/activation.h"
#include "common/tensor.h"
#include "ops/pointwise.h"

WF_KERNEL void pointwise(const WF_GLOBAL wf_value *x, const WF_GLOBAL wf_value *z,
                         const WF_GLOBAL float *terms, WF_GLOBAL wf_value *y, uint op, uint act,
                         uint channels, uint z_channels, uint z_points, uint points, uint batch) {
    wf_grid_dependency_sync();
    uint stride = WF_ROUND_UP(channels, 16), i = wf_global_item(), row = i / stride, c = i % stride;
    if (row >= batch * points)
        return;
    size_t in_z = (size_t)(z_points > 1 ? row : row / points) * WF_ROUND_UP(z_channels, 16) +
                  (z_channels > 1 ? c : 0);
    float v = wf_get(x[i]);
    if (c >= channels)
        v = 0.0f;
    else if (op == OP_ACTIVATION)
        v = wf_activate(act, v);
    else if (op == OP_SCALE_BIAS)
        v = terms[c] * v + terms[stride + c];
    else if (op == OP_ADD)
        v += wf_get(z[in_z]);
    else if (op == OP_MUL)
        v *= wf_get(z[in_z]);
    else if (op == OP_GATE)
        v = wf_sigmoid(wf_get(z[in_z])) * v + wf_get(z[in_z + channels]);
    else if (wf_is_masked(z, row))
        v = 0.0f;
    y[i] = wf_put(v);
}
