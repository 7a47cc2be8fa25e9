/* gather: picks values out of each position's tensor. It also writes the network's outputs.
 *   indices  [count]  offsets into one position's `x_size` values of x, followed by its `z_size`
 *                     values of z; -1 gives 0
 *   y        [position][count]; if TO_FLOAT is 1, float32 from byte `y_offset` on
 * One work-item for each value of y. */
#include "common/tensor.h"

#if TO_FLOAT
typedef float result_t;
#define put_result(v) (v)
#else
typedef wf_value result_t;
#define put_result wf_put
#endif

WF_KERNEL void gather(const WF_GLOBAL wf_value *WF_RESTRICT x,
                      const WF_GLOBAL wf_value *WF_RESTRICT z,
                      const WF_GLOBAL int *WF_RESTRICT indices, WF_GLOBAL result_t *WF_RESTRICT y,
#if TO_FLOAT
                      wf_u64 y_offset, ALARM_PARAMETERS,
#endif
                      uint x_size, uint z_size, uint count, uint batch) {
    wf_grid_dependency_sync();
    uint i = wf_global_item();
    if (i >= batch * count)
        return;
    size_t position = i / count;
    int at = indices[i % count];
    float value = 0.0f;
    if (at >= (int)x_size)
        value = wf_get(z[position * z_size + at - x_size]);
    else if (at >= 0)
        value = wf_get(x[position * x_size + at]);
#if TO_FLOAT
    y += y_offset / 4;
    wf_alarm_unless_finite(value);
#endif
    y[i] = put_result(value);
}
