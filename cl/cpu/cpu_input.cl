/* cpu_input: input.cl for a CPU. A group is one work-item, and takes EDGE points of a position. */
#include "common/input.h"
#include "common/tensor.h"

WF_KERNEL void cpu_input(const WF_GLOBAL uchar *source, wf_u64 source_offset, WF_GLOBAL wf_value *y,
                         uint type, uint nhwc, uint channels, uint stride, uint points,
                         uint batch) {
    uint pieces = WF_CEIL_DIV(points, EDGE), first = wf_group() % pieces * EDGE;
    size_t position = wf_group() / pieces;
    source += source_offset;
    for (uint point = first; point < min(first + EDGE, points); point++) {
        size_t row = position * points + point, plane = (nhwc ? row : position) * channels;
        uint run = nhwc ? 1 : points, at = nhwc ? 0 : point;
        for (uint c = 0; c < channels; c++)
            y[row * stride + c] = wf_put(wf_read_input(source, type, plane + c, run, at));
        for (uint c = channels; c < stride; c++)
            y[row * stride + c] = 0;
    }
}
