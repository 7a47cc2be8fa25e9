/* wino_in: the input transform of F(4x4,3x3); wino_tile.h gives the layouts.
 * One work-item for each tile and pair of channels, in the order that makes the writes contiguous.
 */
#include "winograd2d/wino_tile.h"

WF_KERNEL void wino_in(const WF_GLOBAL wf_pair *WF_RESTRICT x, WF_GLOBAL wino_pair *WF_RESTRICT v,
                       uint batch) {
    uint i = wf_global_item();
    if (i >= batch * TILES * PAIRS)
        return;
    uint position = i / (TILES * PAIRS);
    uint tile = TILES_LAST ? i % TILES : i / PAIRS % TILES;
    uint pair = TILES_LAST ? i / TILES % PAIRS : i % PAIRS;
    x += (size_t)position * POINTS * PAIRS + pair;

    float2 d[6][6];
    WF_UNROLL
    for (int at = 0; at < 36; at++) {
        int point = wf_tile_point(tile, at / 6 - 1, at % 6 - 1);
        d[at / 6][at % 6] = point < 0 ? WF_ZERO2 : wf_get_pair(x[point * PAIRS]);
    }
    wf_tile_in(d, v, wf_tile_rows(batch), position * TILES + tile, pair);
}
