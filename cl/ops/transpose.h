/* Moves values between a tensor and the caller's order, through a tile in local memory, so that
 * neighbouring work-items touch neighbouring addresses on both sides. Rows count the points of the
 * whole batch. A group takes EDGE rows and EDGE channels, and groups count channels first. */
#ifndef WF_TRANSPOSE_H
#define WF_TRANSPOSE_H

#include "common/tensor.h"

#define TILE_FLOATS (EDGE * (EDGE + 1)) /* a spare column spreads a column over the banks */

typedef struct {
    uint row, channel, in_tile;
} wf_cell;

/* Cell `i` of the group's tile, counting either channels or rows first. */
WF_FN wf_cell wf_cell_at(uint i, bool channels_first, uint stride) {
    uint across = WF_CEIL_DIV(stride, EDGE);
    uint row = channels_first ? i / EDGE : i % EDGE, channel = channels_first ? i % EDGE : i / EDGE;
    wf_cell cell = {wf_group() / across * EDGE + row, wf_group() % across * EDGE + channel,
                    row * (EDGE + 1) + channel};
    return cell;
}

#endif
