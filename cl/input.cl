/* input: expands the caller's input into a tensor. One work-item for each pair of channels. */
#include "input.h"
#include "tensor.h"

WF_KERNEL void input(const WF_GLOBAL uchar *WF_RESTRICT source, WF_GLOBAL wf_pair *WF_RESTRICT y,
                     uint type, uint channels, uint stride, uint points, uint batch) {
    uint i = wf_global_item(), row = i / (stride / 2), c = i % (stride / 2) * 2;
    if (row >= batch * points)
        return;
    size_t plane = (size_t)(row / points) * channels + c;
    float2 v = WF_ZERO2;
    if (c < channels)
        v.x = wf_read_input(source, type, plane, points, row % points);
    if (c + 1 < channels)
        v.y = wf_read_input(source, type, plane + 1, points, row % points);
    y[i] = wf_put_pair(v);
}
