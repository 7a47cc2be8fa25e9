/* pointwise: the element-wise operations that no convolution has absorbed.
 *   x, y    tensors of the same shape
 *   z       for ADD the same shape again; for SHIFT and GATE a vector; for MASK one channel
 *   terms   for SCALE_BIAS [2][stride]
 * One work-item for each value of y. */
#include "activation.h"
#include "tensor.h"

/* Numbered as in src/plan/emit_ops.c. */
#define OP_ACTIVATION 0
#define OP_SCALE_BIAS 1
#define OP_ADD 2
#define OP_SHIFT 3
#define OP_GATE 4
#define OP_MASK 5

WF_KERNEL void pointwise(const WF_GLOBAL wf_value *x, const WF_GLOBAL wf_value *z,
                         const WF_GLOBAL float *terms, WF_GLOBAL wf_value *y, uint op, uint act,
                         uint channels, uint stride, uint z_stride, uint points, uint batch) {
    uint i = wf_global_item(), row = i / stride, c = i % stride;
    if (row >= batch * points)
        return;
    size_t in_vector = (size_t)(row / points) * z_stride + c;
    float v = wf_get(x[i]);
    if (c >= channels)
        v = 0.0f;
    else if (op == OP_ACTIVATION)
        v = wf_activate(act, v);
    else if (op == OP_SCALE_BIAS)
        v = terms[c] * v + terms[stride + c];
    else if (op == OP_ADD)
        v += wf_get(z[i]);
    else if (op == OP_SHIFT)
        v += wf_get(z[in_vector]);
    else if (op == OP_GATE)
        v = wf_sigmoid(wf_get(z[in_vector])) * v + wf_get(z[in_vector + channels]);
    else if (wf_get(z[(size_t)row * z_stride]) == 0.0f)
        v = 0.0f;
    y[i] = wf_put(v);
}
