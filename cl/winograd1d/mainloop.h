/* The products of lines.h, through the stages of pipeline.h, each of STAGE_STEPS steps:
 *
 *   mainloop_init       once
 *   mainloop_publish    readies the group's own stores for the pipeline; a barrier must follow
 *   mainloop_start      begins to load a tile of the product
 *   mainloop_begin      comes before the tile's first stage; it is empty with PTX 90
 *   mainloop_multiply   adds the next stage to the accumulators, and loads a later one
 *   mainloop_settle     makes the accumulators readable
 *
 * The kernel defines:
 *   TAPS, BLOCKS    the tile has BLOCKS blocks of columns
 *   V_BYTES         what it loads of each step of v
 *   V_TAP_BYTES     how far a tap shifts v
 *   V_FIRST_TAP     where the first tap starts, within the zeros and what is loaded
 *   PIPELINES       if defined, how many share the group, each with its own warps (PTX 90 only)
 *   WHOLE_BOARDS    1 if no row above or below is loaded. The first tap then starts in zeros, and
 *                   the last leaves out the last row */
#ifndef WF_MAINLOOP_H
#define WF_MAINLOOP_H

#include "gemm/pipeline.h"
#include "winograd1d/lines.h"

#ifndef PIPELINES
#define PIPELINES 1
#endif
#define PIPELINE_ITEMS (GROUP / PIPELINES)
#define WARPGROUPS (PIPELINE_ITEMS / 128) /* of four warps, each with 64 channels */
#define PAIRS (2 * BLOCKS)                /* the lane's tiles */
#define ZERO_BYTES (WHOLE_BOARDS * V_TAP_BYTES)

/* Local memory: any weights of each stage, then its steps of v with the zeros before each, then the
 * mbarriers. The kernel may use what follows PIPELINE_BYTES. */
#define WEIGHT_BYTES (STAGE_STEPS * TAPS * TAP_BYTES)
#define V_PITCH (ZERO_BYTES + V_BYTES)
#define V_START (STAGED_WEIGHTS * STAGES * WARPGROUPS * WEIGHT_BYTES)
#define MBARRIERS_START (V_START + STAGES * STAGE_STEPS * V_PITCH)
#define PIPELINE_BYTES (MBARRIERS_START + MBARRIER_BYTES)

typedef struct {
    wf_shared memory;
    const WF_GLOBAL uchar *weights, *v; /* of the next stage to load */
    uint warpgroup_bytes;               /* from one warpgroup's weights to the next one's */
    uint step_bytes;                    /* from one step of v to the next */
    uint left;                          /* stages of this tile not yet loaded */
    uint warp;
    wf_pipeline pipeline;
#if PTX < 90
    /* What mma.sync takes next. Weights that are not staged wait here for a whole stage. */
    uint4 taps[STAGED_WEIGHTS ? 1 : STAGE_STEPS][TAPS], columns;
#endif
} wf_mainloop;

WF_FN wf_shared mainloop_weights(const wf_mainloop *loop, uint stage, uint warpgroup) {
    return loop->memory + (stage * WARPGROUPS + warpgroup) * WEIGHT_BYTES;
}

WF_FN wf_shared mainloop_v(const wf_mainloop *loop, uint stage, uint step) {
    return loop->memory + V_START + (stage * STAGE_STEPS + step) * V_PITCH + ZERO_BYTES;
}

WF_FN void mainloop_loaded(wf_mainloop *loop) {
    loop->weights += WEIGHT_BYTES;
    loop->v += STAGE_STEPS * loop->step_bytes;
    loop->left--;
    wf_advance(&loop->pipeline.write);
}

#if PTX >= 90
#include "winograd1d/mainloop_wgmma.h"
#else
#include "winograd1d/mainloop_mma.h"
#endif

/* `tile` counts the group's widths of channels, and `steps` those of all slots. */
WF_FN void mainloop_start(wf_mainloop *loop, const WF_GLOBAL uint4 *weights,
                          const WF_GLOBAL uchar *v, uint tile, uint steps) {
    loop->warpgroup_bytes = steps * TAPS * TAP_BYTES;
    loop->weights =
        (const WF_GLOBAL uchar *)weights + (size_t)(tile * WARPGROUPS) * loop->warpgroup_bytes;
    loop->v = v;
    loop->left = steps / STAGE_STEPS;
    WF_NO_UNROLL
    for (uint i = 0; i < AHEAD; i++)
        mainloop_load(loop);
}

#endif
