/* vendor_out: the epilogue of conv.h, on CLBlast's products m[rows][m_stride] in fp32. One
 * work-item for each two channels of y. */
#include "gemm/conv.h"

WF_KERNEL void vendor_out(const WF_GLOBAL float2 *WF_RESTRICT m, FINISH_PARAMETERS(WF_RESTRICT),
                          uint epilogue, uint m_stride, uint rows_per_position, uint batch) {
    uint row = wf_global_item() / (y_stride / 2), pair = wf_global_item() % (y_stride / 2);
    if (row >= batch * rows_per_position)
        return;
    float2 value = m[(size_t)row * (m_stride / 2) + pair];
    wf_finish_run(&value, row, row / rows_per_position, 2 * pair, epilogue, FINISH_ARGUMENTS);
}
