/* statistic: one value from each of `groups` runs of `width` channels, over `span` points, which is
 * one or a whole board. y has `groups` channels and `points` points.
 * `lanes` neighbouring work-items share a value of y; for a product, that must be one. */
#include "ops/lanes.h"

/* As wf_statistic in src/graph/graph.h. */
#define MEAN 1
#define LARGEST 2
#define PRODUCT 3
#define ROOT_MEAN_SQUARE 4
#define DEVIATION 5

WF_KERNEL void statistic(const WF_GLOBAL wf_value *WF_RESTRICT x, WF_GLOBAL wf_value *WF_RESTRICT y,
                         uint kind, uint lanes, uint width, uint groups, uint span, uint points,
                         uint batch) {
    WF_LOCAL float parts[GROUP];
    wf_grid_dependency_sync();
    uint run = wf_global_item() / lanes, row = run / groups, group = run % groups;
    uint stride = WF_ROUND_UP(width * groups, 16), y_stride = WF_ROUND_UP(groups, 16);
    /* Work-items past the end have no values, but must still reach the barriers. */
    uint count = width * span, first = row < batch * points ? wf_item() % lanes : count;
    size_t base = (size_t)row * span * stride + group * width;

    /* A mean is taken about the first value, so that equal values give theirs exactly. */
    float pivot = first < count && (kind == MEAN || kind == DEVIATION) ? wf_get(x[base]) : 0.0f;
    float total = kind == LARGEST ? WF_LOWEST : kind == PRODUCT ? 1.0f : 0.0f, squares = 0.0f;
    for (uint i = first; i < count && kind != ROOT_MEAN_SQUARE; i += lanes) {
        float v = wf_get(x[base + i / width * stride + i % width]);
        total = kind == LARGEST   ? wf_larger(total, wf_finite_or_nan(v))
                : kind == PRODUCT ? total * v
                                  : total + (v - pivot);
    }
    total = wf_join_lanes(parts, lanes, kind == LARGEST, total);
    float mean = pivot + total / (float)count;
    for (uint i = first; i < count && kind >= ROOT_MEAN_SQUARE; i += lanes) {
        float d = wf_get(x[base + i / width * stride + i % width]) - mean;
        squares += d * d;
    }
    squares = wf_join_lanes(parts, lanes, false, squares);
    if (first != 0)
        return;
    y += (size_t)row * y_stride;
    total = kind == MEAN ? mean : total;
    y[group] = wf_put(kind >= ROOT_MEAN_SQUARE ? wf_sqrt(squares / (float)count) : total);
    for (uint c = groups; group == 0 && c < y_stride; c++)
        y[c] = wf_put(0.0f);
}
