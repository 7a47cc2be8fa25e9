/* pool: the maximum or mean of each window; window.h gives the defines.
 * One work-item for each pair of channels of y. */
#include "common/tensor.h"
#include "common/window.h"
#include "ops/pooling.h"

WF_KERNEL void pool(const WF_GLOBAL wf_pair *WF_RESTRICT x, WF_GLOBAL wf_pair *WF_RESTRICT y,
                    uint pooling, uint pairs, WINDOW_PARAMETERS) {
    uint i = wf_global_item(), row = i / pairs;
    if (row >= batch * rows_per_position)
        return;
    wf_place place = wf_place_of(row, height, width, y_width, rows_per_position, batch);
    float2 sum = WF_ZERO2, top = wf_float2(WF_LOWEST, WF_LOWEST);
    uint count = 0;
    WF_UNROLL_BY(9)
    for (uint tap = 0; tap < TAPS; tap++) {
        if (!wf_on_board(place, tap, height, width))
            continue;
        float2 v = wf_get_pair(x[(size_t)wf_source_row(place, tap, width) * pairs + i % pairs]);
        sum = sum + v;
        v = wf_float2(wf_finite_or_nan(v.x), wf_finite_or_nan(v.y));
        top = wf_float2(wf_larger(top.x, v.x), wf_larger(top.y, v.y));
        count++;
    }
    float share = 1.0f / (float)(pooling == POOL_MEAN ? count : TAPS);
    y[i] = wf_put_pair(pooling == POOL_MAX ? top : share * sum);
}
