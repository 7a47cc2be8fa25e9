/* unblock: a tensor of blocks.h as an ordinary one, for a reader that is no linear layer. One
 * work-item for each 8 channels of y. */
#include "gemm/blocks.h"

WF_KERNEL void unblock(const WF_GLOBAL uint4 *x, WF_GLOBAL uint4 *y, uint stride, uint points,
                       uint batch) {
    wf_grid_dependency_sync();
    uint i = wf_global_item(), point = i / (stride / 8);
    if (point < batch * points)
        y[i] = x[wf_place(1, point, 0, stride) + (i % (stride / 8) - wf_lane_t()) * 64];
}
