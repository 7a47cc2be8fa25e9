/* conv_split: a dense layer or 1x1 convolution with too few accumulators to keep conv.cl busy;
 * conv.h gives the arguments. A group computes 4 rows by 4 channels, and its work-items share the
 * depth. Groups count channels first. */
#include "arch/subgroups.h"
#include "gemm/conv.h"

#if !POINTWISE
#error "conv_split has no window"
#endif

WF_KERNEL void conv_split(CONV_PARAMETERS) {
    WF_LOCAL float2 parts[8][GROUP];
    uint rows = batch * rows_per_position;
    uint column0 = wf_group() % (y_stride / 4) * 4, row0 = wf_group() / (y_stride / 4) * 4;
    float acc[4][4] = {{0.0f}};
    WF_UNROLL_BY(2)
    for (uint k = 4 * wf_item(); k < x_stride; k += 4 * GROUP) {
        float4 a[4], b[4];
        WF_UNROLL
        for (uint i = 0; i < 4; i++) {
            a[i] = wf_load4(x + (size_t)min(row0 + i, rows - 1) * x_stride + k);
            b[i] = wf_load4(weights + (size_t)(column0 + i) * x_stride + k);
        }
        WF_UNROLL
        for (uint i = 0; i < 16; i++)
            acc[i / 4][i % 4] += wf_dot4(a[i / 4], b[i % 4]);
    }
    WF_UNROLL
    for (uint i = 0; i < 8; i++) {
        float2 pair = wf_float2(wf_subgroup_sum(acc[i / 2][i % 2 * 2]),
                                wf_subgroup_sum(acc[i / 2][i % 2 * 2 + 1]));
        if (wf_leads_subgroup())
            parts[i][wf_subgroup()] = pair;
    }
    uint count = wf_subgroup_count(), row = row0 + wf_item() / 2;
    wf_barrier();
    if (wf_item() < 8 && row < rows) {
        float2 value = WF_ZERO2;
        for (uint part = 0; part < count; part++)
            value = value + parts[wf_item()][part];
        wf_finish_run(&value, row, row / rows_per_position, column0 + wf_item() % 2 * 2, epilogue,
                      FINISH_ARGUMENTS);
    }
}
