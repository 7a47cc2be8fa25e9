/* reduce: pools each channel over the board, or over the points that `mask` leaves if it is not
 * null. y is a vector of one run of `channels`, or of three for the sized poolings.
 *
 * A group takes 4 * `lanes` channels of one position. `lanes` neighbouring work-items share a
 * point, so the group walks the board in GROUP / lanes parts, which it then joins in a fixed order.
 */
#include "common/tensor.h"
#include "ops/pooling.h"

#define DEPTH 6 /* so that 64 parts cover 19x19 in one round */

WF_FN void finish(WF_GLOBAL wf_value *y, uint pooling, uint channels, float sum, float top,
                  float count) {
    float mean = sum / wf_fmax(count, 1.0f), k = (wf_sqrt(count) - 14.0f) * 0.1f;
    y[0] = wf_put(pooling == POOL_MAX                ? top
                  : pooling == POOL_ROOT_MEAN_SQUARE ? wf_sqrt(mean)
                                                     : mean);
    if (pooling == POOL_SIZED_MAX || pooling == POOL_SIZED_SQUARE) {
        y[channels] = wf_put(mean * k);
        y[2 * channels] =
            wf_put(pooling == POOL_SIZED_MAX ? wf_larger(top, -1.0f) : mean * (k * k - 0.1f));
    }
}

WF_KERNEL void reduce(const WF_GLOBAL wf_value *WF_RESTRICT x,
                      const WF_GLOBAL wf_value *WF_RESTRICT mask, WF_GLOBAL wf_value *WF_RESTRICT y,
                      uint pooling, uint lanes, uint channels, uint y_channels, uint points,
                      uint batch) {
    WF_LOCAL float sums[4 * GROUP], tops[4 * GROUP], counts[GROUP];
    wf_grid_dependency_sync();
    uint stride = WF_ROUND_UP(channels, 16), blocks = WF_CEIL_DIV(stride, 4 * lanes),
         parts = GROUP / lanes;
    uint position = wf_group() / blocks, first = wf_group() % blocks * 4 * lanes;
    x += min(first + wf_item() % lanes * 4, stride - 4);

    float sum[4] = {0.0f}, top[4] = {WF_LOWEST, WF_LOWEST, WF_LOWEST, WF_LOWEST}, count = 0.0f;
    /* Loads with no conditions on them are all in flight together. */
    for (uint start = wf_item() / lanes; start < points; start += DEPTH * parts) {
        float4 loaded[DEPTH];
        bool wanted[DEPTH];
        WF_UNROLL
        for (uint i = 0; i < DEPTH; i++) {
            uint row = position * points + min(start + i * parts, points - 1);
            loaded[i] = wf_load4(x + (size_t)row * stride);
            wanted[i] = !wf_is_masked(mask, row) && start + i * parts < points;
        }
        WF_UNROLL
        for (uint i = 0; i < DEPTH; i++) {
            float v[4] = {loaded[i].x, loaded[i].y, loaded[i].z, loaded[i].w};
            count += wanted[i] ? 1.0f : 0.0f;
            WF_UNROLL
            for (uint j = 0; j < 4; j++) {
                sum[j] += !wanted[i] ? 0.0f : pooling == POOL_ROOT_MEAN_SQUARE ? v[j] * v[j] : v[j];
                top[j] = wanted[i] ? wf_larger(top[j], wf_finite_or_nan(v[j])) : top[j];
            }
        }
    }
    WF_UNROLL
    for (uint j = 0; j < 4; j++) {
        sums[4 * wf_item() + j] = sum[j];
        tops[4 * wf_item() + j] = top[j];
    }
    counts[wf_item()] = count;
    wf_barrier();

    uint y_stride = WF_ROUND_UP(y_channels, 16);
    y += (size_t)position * y_stride;
    if (first == 0 && y_channels + wf_item() < y_stride)
        y[y_channels + wf_item()] = wf_put(0.0f);
    if (wf_item() < 4 * lanes && first + wf_item() < channels) {
        float total = 0.0f, largest = WF_LOWEST, on_board = 0.0f;
        WF_UNROLL_BY(8)
        for (uint part = 0; part < parts; part++) {
            total += sums[4 * lanes * part + wf_item()];
            largest = wf_larger(largest, tops[4 * lanes * part + wf_item()]);
            on_board += counts[lanes * part];
        }
        finish(y + first + wf_item(), pooling, channels, total, largest, on_board);
    }
}
