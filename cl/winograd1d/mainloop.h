/* The products of lines.h, through the stages of pipeline.h, each of STAGE_STEPS steps:
 *
 *   ring_init       once
 *   ring_publish    readies the group's own stores for the ring; a barrier must follow
 *   ring_start      begins to load a tile of the product
 *   ring_multiply   adds the next stage to the sums, and loads a later one
 *   ring_settle     makes the sums readable
 *
 * The kernel defines:
 *   TAPS, BLOCKS    the tile has BLOCKS blocks of columns
 *   V_BYTES         what it loads of each step of v
 *   V_TAP_BYTES     how far a tap shifts v
 *   V_FIRST_TAP     where the first tap starts, within the zeros and what is loaded
 *   RINGS           if defined, how many share the group, each with its own warps (PTX 90 only)
 *   WHOLE_BOARDS    1 if no row above or below is loaded. The first tap then starts in zeros, and
 *                   the last leaves out the last row */
#ifndef WF_RING_H
#define WF_RING_H

#include "gemm/pipeline.h"
#include "winograd1d/lines.h"
#if PTX >= 90
#include "arch/wgmma.h"
#endif

#ifndef RINGS
#define RINGS 1
#endif
#define RING_ITEMS (GROUP / RINGS)
#define TEAMS (RING_ITEMS / 128) /* of four warps, each with 64 channels */
#define PAIRS (2 * BLOCKS)       /* the lane's tiles */
#define ZERO_BYTES (WHOLE_BOARDS * V_TAP_BYTES)

/* Local memory: the weights of each stage, then its steps of v with the zeros before each, then the
 * signals. The kernel may use what follows RING_BYTES. */
#define TEAM_BYTES (STAGE_STEPS * TAPS * TAP_BYTES)
#define V_PITCH (ZERO_BYTES + V_BYTES)
#define V_START (STAGES * TEAMS * TEAM_BYTES)
#define MBARRIERS_START (V_START + STAGES * STAGE_STEPS * V_PITCH)
#define RING_BYTES (MBARRIERS_START + MBARRIER_BYTES)

typedef struct {
    wf_shared memory;
    const WF_GLOBAL uchar *weights, *v; /* of the next stage to load */
    uint team_bytes;                    /* from one team's weights to the next one's */
    uint step_bytes;                    /* from one step of v to the next */
    uint left;                          /* stages of this tile not yet loaded */
    uint warp;
    wf_pipeline pipeline;
} wf_ring;

WF_FN wf_shared ring_weights(const wf_ring *ring, uint stage, uint team) {
    return ring->memory + (stage * TEAMS + team) * TEAM_BYTES;
}

WF_FN wf_shared ring_v(const wf_ring *ring, uint stage, uint step) {
    return ring->memory + V_START + (stage * STAGE_STEPS + step) * V_PITCH + ZERO_BYTES;
}

WF_FN void ring_loaded(wf_ring *ring) {
    ring->weights += TEAM_BYTES;
    ring->v += STAGE_STEPS * ring->step_bytes;
    ring->left--;
    wf_advance(&ring->pipeline.write);
}

#if PTX >= 90

WF_FN void ring_init(wf_ring *ring) {
    uint item = wf_item() % RING_ITEMS;
    for (uint at = 16 * item; at < STAGES * STAGE_STEPS * ZERO_BYTES; at += 16 * RING_ITEMS)
        wf_store16(ring_v(ring, 0, at / V_TAP_BYTES) - ZERO_BYTES + at % V_TAP_BYTES,
                   WF_ZERO_WORDS);
    ring->pipeline.mbarriers = ring->memory + MBARRIERS_START;
    wf_pipeline_init(&ring->pipeline, item, RING_ITEMS / 32);
}

WF_FN void ring_load(wf_ring *ring) {
    if (!ring->left)
        return;
    if (wf_pipeline_acquire(&ring->pipeline, ring->warp,
                            TEAMS * TEAM_BYTES + STAGE_STEPS * V_BYTES)) {
        wf_shared full = wf_full(&ring->pipeline, ring->pipeline.write.stage);
        WF_UNROLL
        for (uint step = 0; step < STAGE_STEPS; step++)
            wf_copy_bulk(ring_v(ring, ring->pipeline.write.stage, step),
                         ring->v + step * ring->step_bytes, V_BYTES, full);
        WF_UNROLL
        for (uint team = 0; team < TEAMS; team++)
            wf_copy_bulk(ring_weights(ring, ring->pipeline.write.stage, team),
                         ring->weights + team * ring->team_bytes, TEAM_BYTES, full);
    }
    ring_loaded(ring);
}

/* `first` says that the sums are settled, so that no earlier stage is still being read. */
WF_FN void ring_multiply(wf_ring *ring, wf_lanes lanes, wf_accumulator sums[BLOCKS], bool first) {
    wf_operand weights =
        wf_operand_of(ring_weights(ring, ring->pipeline.read.stage, ring->warp / 4));
    wf_operand v =
        wf_operand_of(ring_v(ring, ring->pipeline.read.stage, 0) - ZERO_BYTES + V_FIRST_TAP);
    wf_pipeline_wait(&ring->pipeline);
    wf_wgmma_pin(BLOCKS, sums);
    wf_wgmma_fence();
    WF_UNROLL
    for (int tap = TAPS - 1; tap >= 0; tap--) {
        /* A change of shape needs a fence. */
        if (WHOLE_BOARDS && tap == 1)
            wf_wgmma_fence();
        WF_UNROLL
        for (uint step = 0; step < STAGE_STEPS; step++)
            wf_wgmma(tap == 2 ? BLOCKS - ZERO_BYTES / BLOCK_BYTES : BLOCKS, sums,
                     wf_operand_at(weights, (step * TAPS + tap) * TAP_BYTES),
                     wf_operand_at(v, step * V_PITCH + tap * V_TAP_BYTES));
    }
    wf_wgmma_commit();
    ring_load(ring);
    wf_wgmma_wait(1);
    if (!first)
        wf_pipeline_release(&ring->pipeline);
    wf_advance(&ring->pipeline.read);
}

WF_FN void ring_settle(wf_ring *ring, wf_accumulator sums[BLOCKS]) {
    wf_wgmma_wait(0);
    wf_wgmma_pin(BLOCKS, sums);
    wf_pipeline_release(&ring->pipeline);
}

/* `wrote_v` says that the group has written v itself. */
WF_FN void ring_publish(bool wrote_v) {
    if (wrote_v)
        wf_fence_async_global();
    wf_fence_async();
}

#else

#if STAGE_STEPS != 1
#error "without bulk copies, a stage is one step"
#endif

/* A work-item loads pieces of 16 bytes: one of each tap of its weights, and the rest of v. */
#define PIECES (TAPS + WF_CEIL_DIV(V_BYTES / 16, GROUP))
#define has_piece(i)                                                                               \
    ((i) + 1 < PIECES || 16 * (wf_item() + ((i)-TAPS) * GROUP) < V_BYTES ||                        \
     V_BYTES % (16 * GROUP) == 0)

#define ring_init(ring)
#define ring_settle(ring, sums)
#define ring_publish(wrote_v)

WF_FN const WF_GLOBAL uchar *piece_source(const wf_ring *ring, uint i) {
    if (i < TAPS)
        return ring->weights + (ring->warp / 4 * ring->team_bytes + wf_item() % 128 * 16) +
               i * TAP_BYTES;
    return ring->v + 16 * wf_item() + (i - TAPS) * 16 * GROUP;
}

WF_FN wf_shared piece_target(const wf_ring *ring, uint i) {
    if (i < TAPS)
        return ring_weights(ring, ring->pipeline.write.stage, ring->warp / 4) +
               wf_item() % 128 * 16 + i * TAP_BYTES;
    return ring_v(ring, ring->pipeline.write.stage, 0) + 16 * wf_item() + (i - TAPS) * 16 * GROUP;
}

/* A load has two halves. Without cp.async, the data waits in registers between them. */
WF_FN void ring_fetch(wf_ring *ring, uint4 held[PIECES]) {
    WF_UNROLL
    for (uint i = 0; i < PIECES; i++)
        if (ring->left && has_piece(i))
#if PTX >= 80
            wf_copy16(piece_target(ring, i), piece_source(ring, i));
    wf_copies_commit();
#else
            held[i] = *(const WF_GLOBAL uint4 *)piece_source(ring, i);
#endif
}

WF_FN void ring_deposit(wf_ring *ring, const uint4 held[PIECES]) {
    if (!ring->left)
        return;
    WF_UNROLL
    for (uint i = 0; i < PIECES; i++)
        if (PTX < 80 && has_piece(i))
            wf_store16(piece_target(ring, i), held[i]);
    ring_loaded(ring);
}

WF_FN void ring_load(wf_ring *ring) {
    uint4 held[PIECES];
    ring_fetch(ring, held);
    ring_deposit(ring, held);
}

/* Blocks `block` and `block` + 1 of the columns that start `at` bytes into `v`. */
WF_FN uint4 load_columns(wf_lanes lanes, wf_shared v, uint at, uint block) {
    uint lane = wf_lane(), line = at / LINE_BYTES + lane % 8;
    if (block + 1 < BLOCKS)
        line += lane / 16 * 8;
    return wf_load_blocks(lanes, v + block * BLOCK_BYTES, wf_swizzle(line, lane / 8 % 2 * 16));
}

WF_FN void multiply_block(wf_lanes lanes, wf_accumulator sums[BLOCKS], uint target, uint4 weights,
                          uint4 two, uint which) {
    if (target < BLOCKS)
        wf_mma(lanes, sums + target, weights,
               which ? wf_uint2(two.z, two.w) : wf_uint2(two.x, two.y));
}

WF_FN void multiply_step(wf_lanes lanes, wf_accumulator sums[BLOCKS], wf_shared weights,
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
            multiply_block(lanes, sums, block + i % 2 + (1 - i / 2) * (V_TAP_BYTES / BLOCK_BYTES),
                           taps[i / 2], two, i % 2);
    }
#else
    WF_UNROLL
    for (uint tap = 0; tap < TAPS; tap++) {
        WF_UNROLL
        for (uint block = 0; block < BLOCKS; block += 2) {
            uint4 two = load_columns(lanes, v, V_FIRST_TAP + tap * V_TAP_BYTES, block);
            multiply_block(lanes, sums, block, taps[tap], two, 0);
            multiply_block(lanes, sums, block + 1, taps[tap], two, 1);
        }
    }
#endif
}

WF_FN void ring_multiply(wf_ring *ring, wf_lanes lanes, wf_accumulator sums[BLOCKS], bool first) {
    wf_pipeline_wait(&ring->pipeline);
    uint4 held[PIECES];
    ring_fetch(ring, held);
    wf_shared weights =
        ring_weights(ring, ring->pipeline.read.stage, ring->warp / 4) + ring->warp % 4 * 512;
    multiply_step(lanes, sums, weights, ring_v(ring, ring->pipeline.read.stage, 0));
    ring_deposit(ring, held);
    wf_advance(&ring->pipeline.read);
}

#endif

/* `tile` counts the group's widths of channels, and `steps` those of all slots. */
WF_FN void ring_start(wf_ring *ring, const WF_GLOBAL uint4 *weights, const WF_GLOBAL uchar *v,
                      uint tile, uint steps) {
    ring->team_bytes = steps * TAPS * TAP_BYTES;
    ring->weights = (const WF_GLOBAL uchar *)weights + (size_t)(tile * TEAMS) * ring->team_bytes;
    ring->v = v;
    ring->left = steps / STAGE_STEPS;
    WF_NO_UNROLL
    for (uint i = 0; i < AHEAD; i++)
        ring_load(ring);
}

#endif
