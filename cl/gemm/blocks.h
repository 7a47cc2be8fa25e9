/* Where a lane of warpgroup.h finds its part of a run in a tensor of fp16.
 *
 * A tensor that only linear layers read is blocked: [row / 64][channel / 8][64 rows][8 channels],
 * with the rows in wf_run_order. Any channels of 64 rows are then one bulk copy, and already core
 * matrices. For a dense layer, all the points of a position make one row. `blocked` is the number
 * of points in a row, or 0 for a tensor of tensor.h. */
#ifndef WF_BLOCKS_H
#define WF_BLOCKS_H

#include "arch/mma.h"
#include "arch/swizzle.h"

/* These count 16 bytes. */
#define wf_run_pitch(blocked) ((blocked) ? 256 : 4)

WF_FN uint wf_place(uint blocked, uint point, uint channel, uint stride) {
    if (!blocked)
        return (point * stride + channel) / 8 + wf_lane_t();
    uint row = point / blocked;
    channel += point % blocked * stride;
    return row / 64 * 8 * stride * blocked + (channel / 8 + wf_lane_t()) * 64 +
           wf_run_order(row % 64);
}

/* The warp starts to bring up to 8 runs of each lane's row into the L2 cache. */
WF_FN void wf_prefetch_runs(uint blocked, const WF_GLOBAL uint4 *own, uint runs) {
    uint run = blocked ? wf_lane_g() : 2 * wf_lane_t();
    if (run < runs)
        wf_prefetch(own + run * wf_run_pitch(blocked));
}

#endif
