/* The products of lines.h, through the stages of pipeline.h, each of STAGE_STEPS steps:
 *
 *   mainloop_init       once
 *   mainloop_publish    readies the group's own stores for the pipeline; a barrier must follow
 *   mainloop_start      begins to load a tile of the product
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
#ifndef WF_RING_H
#define WF_RING_H

#include "gemm/pipeline.h"
#include "winograd1d/lines.h"
#if PTX >= 90
#include "arch/wgmma.h"
#endif

#ifndef PIPELINES
#define PIPELINES 1
#endif
#define PIPELINE_ITEMS (GROUP / PIPELINES)
#define WARPGROUPS (PIPELINE_ITEMS / 128) /* of four warps, each with 64 channels */
#define PAIRS (2 * BLOCKS)                /* the lane's tiles */
#define ZERO_BYTES (WHOLE_BOARDS * V_TAP_BYTES)

/* Local memory: the weights of each stage, then its steps of v with the zeros before each, then the
 * mbarriers. The kernel may use what follows PIPELINE_BYTES. */
#define WEIGHT_BYTES (STAGE_STEPS * TAPS * TAP_BYTES)
#define V_PITCH (ZERO_BYTES + V_BYTES)
#define V_START (STAGES * WARPGROUPS * WEIGHT_BYTES)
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

WF_FN void mainloop_init(wf_mainloop *loop) {
    uint item = wf_item() % PIPELINE_ITEMS;
    for (uint at = 16 * item; at < STAGES * STAGE_STEPS * ZERO_BYTES; at += 16 * PIPELINE_ITEMS)
        wf_store16(mainloop_v(loop, 0, at / V_TAP_BYTES) - ZERO_BYTES + at % V_TAP_BYTES,
                   WF_ZERO_WORDS);
    loop->pipeline.mbarriers = loop->memory + MBARRIERS_START;
    wf_pipeline_init(&loop->pipeline, item, PIPELINE_ITEMS / 32);
}

WF_FN void mainloop_load(wf_mainloop *loop) {
    if (!loop->left)
        return;
    if (wf_pipeline_acquire(&loop->pipeline, loop->warp,
                            WARPGROUPS * WEIGHT_BYTES + STAGE_STEPS * V_BYTES)) {
        wf_shared full = wf_full(&loop->pipeline, loop->pipeline.write.stage);
        WF_UNROLL
        for (uint step = 0; step < STAGE_STEPS; step++)
            wf_copy_bulk(mainloop_v(loop, loop->pipeline.write.stage, step),
                         loop->v + step * loop->step_bytes, V_BYTES, full);
        WF_UNROLL
        for (uint warpgroup = 0; warpgroup < WARPGROUPS; warpgroup++)
            wf_copy_bulk(mainloop_weights(loop, loop->pipeline.write.stage, warpgroup),
                         loop->weights + warpgroup * loop->warpgroup_bytes, WEIGHT_BYTES, full);
    }
    mainloop_loaded(loop);
}

/* `first` says that the accumulators are settled, so that no earlier stage is still being read. */
WF_FN void mainloop_multiply(wf_mainloop *loop, wf_lanes lanes, wf_accumulator acc[BLOCKS],
                             bool first) {
    wf_operand weights =
        wf_operand_of(mainloop_weights(loop, loop->pipeline.read.stage, loop->warp / 4));
    wf_operand v =
        wf_operand_of(mainloop_v(loop, loop->pipeline.read.stage, 0) - ZERO_BYTES + V_FIRST_TAP);
    wf_pipeline_wait(&loop->pipeline);
    wf_wgmma_pin(BLOCKS, acc);
    wf_wgmma_fence();
    WF_UNROLL
    for (int tap = TAPS - 1; tap >= 0; tap--) {
        /* A change of shape needs a fence. */
        if (WHOLE_BOARDS && tap == 1)
            wf_wgmma_fence();
        WF_UNROLL
        for (uint step = 0; step < STAGE_STEPS; step++)
            wf_wgmma(tap == 2 ? BLOCKS - ZERO_BYTES / BLOCK_BYTES : BLOCKS, acc,
                     wf_operand_at(weights, (step * TAPS + tap) * TAP_BYTES),
                     wf_operand_at(v, step * V_PITCH + tap * V_TAP_BYTES));
    }
    wf_wgmma_commit();
    mainloop_load(loop);
    wf_wgmma_wait(1);
    if (!first)
        wf_pipeline_release(&loop->pipeline);
    wf_advance(&loop->pipeline.read);
}

WF_FN void mainloop_settle(wf_mainloop *loop, wf_accumulator acc[BLOCKS]) {
    wf_wgmma_wait(0);
    wf_wgmma_pin(BLOCKS, acc);
    wf_pipeline_release(&loop->pipeline);
}

/* `wrote_v` says that the group has written v itself. */
WF_FN void mainloop_publish(bool wrote_v) {
    if (wrote_v)
        wf_fence_async_global();
    wf_fence_async();
}

#else

/* A work-item loads pieces of 16 bytes. For each step, that is one of each tap of its weights, and
 * the rest of v. */
#define STEP_PIECES (TAPS + WF_CEIL_DIV(V_BYTES / 16, GROUP))
#define PIECES (STAGE_STEPS * STEP_PIECES)
#define has_piece(i)                                                                               \
    (((i) + 1) % STEP_PIECES || 16 * (wf_item() + (STEP_PIECES - 1 - TAPS) * GROUP) < V_BYTES ||   \
     V_BYTES % (16 * GROUP) == 0)

#define mainloop_init(loop)
#define mainloop_settle(loop, acc)
#define mainloop_publish(wrote_v)

WF_FN const WF_GLOBAL uchar *piece_source(const wf_mainloop *loop, uint piece) {
    uint step = piece / STEP_PIECES, i = piece % STEP_PIECES;
    if (i < TAPS)
        return loop->weights + (loop->warp / 4 * loop->warpgroup_bytes + wf_item() % 128 * 16) +
               (step * TAPS + i) * TAP_BYTES;
    return loop->v + step * loop->step_bytes + 16 * wf_item() + (i - TAPS) * 16 * GROUP;
}

WF_FN wf_shared piece_target(const wf_mainloop *loop, uint piece) {
    uint step = piece / STEP_PIECES, i = piece % STEP_PIECES;
    if (i < TAPS)
        return mainloop_weights(loop, loop->pipeline.write.stage, loop->warp / 4) +
               wf_item() % 128 * 16 + (step * TAPS + i) * TAP_BYTES;
    return mainloop_v(loop, loop->pipeline.write.stage, step) + 16 * wf_item() +
           (i - TAPS) * 16 * GROUP;
}

/* A load has two halves. Without cp.async, the data waits in registers between them. */
WF_FN void mainloop_fetch(wf_mainloop *loop, uint4 held[PIECES]) {
    WF_UNROLL
    for (uint i = 0; i < PIECES; i++)
        if (loop->left && has_piece(i))
#if PTX >= 80
            wf_copy16(piece_target(loop, i), piece_source(loop, i));
    wf_copies_commit();
#else
            held[i] = *(const WF_GLOBAL uint4 *)piece_source(loop, i);
#endif
}

WF_FN void mainloop_deposit(wf_mainloop *loop, const uint4 held[PIECES]) {
    if (!loop->left)
        return;
    WF_UNROLL
    for (uint i = 0; i < PIECES; i++)
        if (PTX < 80 && has_piece(i))
            wf_store16(piece_target(loop, i), held[i]);
    mainloop_loaded(loop);
}

WF_FN void mainloop_load(wf_mainloop *loop) {
    uint4 held[PIECES];
    mainloop_fetch(loop, held);
    mainloop_deposit(loop, held);
}

/* Blocks `block` and `block` + 1 of the columns that start `at` bytes into `v`. */
WF_FN uint4 load_columns(wf_lanes lanes, wf_shared v, uint at, uint block) {
    uint lane = wf_lane(), line = at / LINE_BYTES + lane % 8;
    if (block + 1 < BLOCKS)
        line += lane / 16 * 8;
    return wf_load_blocks(lanes, v + block * BLOCK_BYTES, wf_swizzle(line, lane / 8 % 2 * 16));
}

WF_FN void multiply_block(wf_lanes lanes, wf_accumulator acc[BLOCKS], uint target, uint4 weights,
                          uint4 two, uint which) {
    if (target < BLOCKS)
        wf_sum_products(lanes, acc + target, weights,
                        which ? wf_uint2(two.z, two.w) : wf_uint2(two.x, two.y));
}

WF_FN void multiply_step(wf_lanes lanes, wf_accumulator acc[BLOCKS], wf_shared weights,
                         wf_shared v) {
    uint lane = wf_lane();
    uint4 taps[TAPS];
    WF_UNROLL
    for (uint tap = 0; tap < TAPS; tap++)
        taps[tap] =
            wf_load_blocks(lanes, weights + tap * TAP_BYTES, wf_swizzle(lane % 16, lane / 16 * 16));
#if WHOLE_BOARDS
    /* A tap shifts by whole blocks, so one load serves all three. */
    WF_UNROLL
    for (uint block = 0; block < BLOCKS; block += 2) {
        uint4 two = load_columns(lanes, v, 0, block);
        WF_UNROLL
        for (uint i = 0; i < 6; i++)
            multiply_block(lanes, acc, block + i % 2 + (1 - i / 2) * (V_TAP_BYTES / BLOCK_BYTES),
                           taps[i / 2], two, i % 2);
    }
#else
    WF_UNROLL
    for (uint tap = 0; tap < TAPS; tap++) {
        WF_UNROLL
        for (uint block = 0; block < BLOCKS; block += 2) {
            uint4 two = load_columns(lanes, v, V_FIRST_TAP + tap * V_TAP_BYTES, block);
            multiply_block(lanes, acc, block, taps[tap], two, 0);
            multiply_block(lanes, acc, block + 1, taps[tap], two, 1);
        }
    }
#endif
}

WF_FN void mainloop_multiply(wf_mainloop *loop, wf_lanes lanes, wf_accumulator acc[BLOCKS],
                             bool first) {
    wf_pipeline_wait(&loop->pipeline);
    uint4 held[PIECES];
    mainloop_fetch(loop, held);
    wf_shared weights =
        mainloop_weights(loop, loop->pipeline.read.stage, loop->warp / 4) + loop->warp % 4 * 512;
    WF_UNROLL
    for (uint step = 0; step < STAGE_STEPS; step++)
        multiply_step(lanes, acc, weights + step * TAPS * TAP_BYTES,
                      mainloop_v(loop, loop->pipeline.read.stage, step));
    mainloop_deposit(loop, held);
    wf_advance(&loop->pipeline.read);
}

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
