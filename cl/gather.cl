/* gather: picks values out of each position's tensor. It also writes the network's outputs.
 *   indices  [count]  offsets into the `size` values of one position of x; -1 gives 0
 *   y        [position][stride], starting at `y_offset`; float32 if TO_FLOAT is 1
 * One work-item for each value of y. */
#include "tensor.h"

#if TO_FLOAT
typedef float result_t;
#define put_result(v) (v)
#else
typedef wf_value result_t;
#define put_result wf_put
#endif

WF_KERNEL void gather(const WF_GLOBAL wf_value *WF_RESTRICT x,
                      const WF_GLOBAL int *WF_RESTRICT indices, WF_GLOBAL result_t *WF_RESTRICT y,
                      uint y_offset, uint size, uint count, uint stride, uint batch) {
    uint i = wf_global_item();
    if (i >= batch * stride)
        return;
    int at = i % stride < count ? indices[i % stride] : -1;
    y[y_offset + i] = put_result(at < 0 ? 0.0f : wf_get(x[(size_t)(i / stride) * size + at]));
}
