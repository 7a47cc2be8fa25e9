/* vendor_in: x[rows][depth] as CLBlast reads it, v[depth][rows] in fp32, with rows of zeros up to a
 * multiple of `row_align`. A work-item takes four depths of one row, and rows count first. */
#include "common/tensor.h"

WF_KERNEL void vendor_in(const WF_GLOBAL wf_value *WF_RESTRICT x, WF_GLOBAL float *WF_RESTRICT v,
                         uint depth, uint row_align, uint rows_per_position, uint batch) {
    uint rows = batch * rows_per_position, padded = WF_ROUND_UP(rows, row_align);
    uint row = wf_global_item() % padded, k = wf_global_item() / padded * 4;
    if (k >= depth)
        return;
    float4 quad = row < rows ? wf_load4(x + (size_t)row * depth + k) : WF_ZERO4;
    WF_UNROLL
    for (uint i = 0; i < 4; i++)
        v[(size_t)(k + i) * padded + row] = wf_part_of(quad, i);
}
