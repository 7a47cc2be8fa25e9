/* The weights' way through local memory: STAGES stages of STAGE_BYTES. Each is SPAN contiguous
 * copies, `pitch` apart, and SPAN is 1 below PTX 90.
 *
 *   wf_stream_start; wf_stream_ready; wf_stream_follow
 *   for each stage: wf_stage_begin; products; wf_stage_end
 *   before their results are read: wf_stream_settle
 *
 * With PTX 90, the last warp to leave a stage refills it, so none waits for another. The kernel
 * defines wf_stage_source. If RESIDENT is 1, the stages are loaded once and read again and again.
 * One warpgroup starts LEAD stages after the other, and so multiplies during its epilogue. */
#ifndef WF_STREAM_H
#define WF_STREAM_H

#include "arch/warpgroup.h"
#include "gemm/pipeline.h"
#include "linear/layout.h"

#define WARPGROUPS (GROUP / 128)
#define STREAM_BYTES wf_ring_bytes(PTX, STAGES, STAGE_BYTES)
#define STAGE_PIECES WF_CEIL_DIV(STAGE_BYTES, 16 * GROUP)

typedef struct {
    const WF_GLOBAL uchar *weights[3];
    uint pitch; /* these two are the kernel's */
    wf_shared stages;
    wf_pipeline pipeline;
    uint warp;
    uint next, left;          /* the stage to load, within its tile; and those to load in all */
    uint lead;                /* stages until the other warpgroup may start */
    bool unreleased;          /* the stage before the one to read */
    uint4 held[STAGE_PIECES]; /* without cp.async, a stage waits here */
} wf_stream;

/* Stage `index` of the TILE_STAGES that each tile takes. It may lower `bytes`. */
WF_FN const WF_GLOBAL uchar *wf_stage_source(const wf_stream *s, uint index, uint *bytes);

#define has_piece(i, bytes) (16 * (wf_item() + (i)*GROUP) < (bytes))

/* With PTX 90, only the lane that `copies` does. */
WF_FN void stream_fetch(wf_stream *s, bool copies) {
    uint bytes = STAGE_BYTES;
    wf_shared to = s->stages + s->pipeline.write.stage * STAGE_BYTES;
#if PTX >= 90
    if (s->left && copies) {
        const WF_GLOBAL uchar *from = wf_stage_source(s, s->next, &bytes);
        wf_mbarrier_expect(wf_full(&s->pipeline, s->pipeline.write.stage), bytes);
        WF_UNROLL
        for (uint i = 0; i < SPAN; i++)
            wf_copy_bulk(to + i * (bytes / SPAN), from + i * s->pitch, bytes / SPAN,
                         wf_full(&s->pipeline, s->pipeline.write.stage));
    }
#else
    const WF_GLOBAL uchar *from = wf_stage_source(s, s->next, &bytes) + 16 * wf_item();
    WF_UNROLL
    for (uint i = 0; i < STAGE_PIECES; i++) {
        if (!s->left || (STAGE_BYTES % (16 * GROUP) && !has_piece(i, STAGE_BYTES)))
            continue;
#if PTX >= 80
        wf_copy16(to + 16 * (wf_item() + i * GROUP), from + 16 * i * GROUP);
#else
        s->held[i] = ((const WF_GLOBAL uint4 *)from)[i * GROUP];
#endif
    }
#endif
#if PTX == 80
    wf_copies_commit();
#endif
}

WF_FN void stream_deposit(wf_stream *s) {
    if (!s->left)
        return;
    WF_UNROLL
    for (uint i = 0; i < STAGE_PIECES && PTX < 80; i++)
        if (has_piece(i, STAGE_BYTES))
            wf_store16(s->stages + s->pipeline.write.stage * STAGE_BYTES +
                           16 * (wf_item() + i * GROUP),
                       s->held[i]);
    s->next = s->next + 1 < TILE_STAGES ? s->next + 1 : 0;
    s->left--;
    wf_advance(&s->pipeline.write);
}

WF_FN void wf_stream_start(wf_stream *s, WF_LOCAL_PTR uchar *memory, uint warp, uint tiles) {
    s->stages = wf_shared_of(memory);
    wf_pipeline pipeline = {s->stages + STAGES * STAGE_BYTES};
    s->pipeline = pipeline;
    s->warp = warp;
    s->next = 0;
    s->left = (RESIDENT ? 1 : tiles) * TILE_STAGES;
    s->lead = warp / 4 ? LEAD : 0;
    s->unreleased = false;
#if PTX >= 90
    if (wf_item() < STAGES)
        wf_stage_init(wf_full(&s->pipeline, wf_item()));
    wf_fence_async();
    wf_barrier();
#endif
    WF_NO_UNROLL
    for (uint i = 0; i < (RESIDENT || PTX >= 90 ? STAGES : AHEAD); i++) {
        stream_fetch(s, warp == 0 && wf_elect());
        stream_deposit(s);
    }
}

WF_FN void wf_stream_ready(void) {
#if PTX == 80
    if (RESIDENT)
        wf_copies_wait(0);
#endif
    wf_barrier();
}

WF_FN void wf_stream_follow(const wf_stream *s) {
    if (LEAD && s->warp < 4)
        wf_follow(false);
}

WF_FN wf_right wf_stage_begin(wf_stream *s) {
#if PTX >= 90
    wf_mbarrier_wait(wf_full(&s->pipeline, s->pipeline.read.stage),
                     RESIDENT ? 0 : s->pipeline.read.phase);
#else
    if (!RESIDENT) {
        wf_pipeline_wait(&s->pipeline);
        stream_fetch(s, true);
    }
#endif
    wf_products_begin();
    wf_right weights = {s->stages + s->pipeline.read.stage * STAGE_BYTES,
                        8 * CORE_BYTES,
                        CORE_BYTES,
                        false,
                        FP8,
                        HALF_SUMS};
    return weights;
}

WF_FN void stream_release(wf_stream *s) {
#if PTX >= 90
    if (!RESIDENT && s->unreleased && s->left) {
        stream_fetch(s, wf_leaves_last(wf_full(&s->pipeline, s->pipeline.write.stage), GROUP / 32));
        stream_deposit(s);
    }
#endif
    s->unreleased = false;
}

/* The products of the stage before have then ended. */
WF_FN void wf_stage_end(wf_stream *s) {
    wf_products_commit();
    if (LEAD && s->lead && !--s->lead)
        wf_follow(true);
    if (!RESIDENT && PTX < 90)
        stream_deposit(s);
    wf_products_wait(1);
    stream_release(s);
    s->unreleased = true;
    wf_advance(&s->pipeline.read);
}

WF_FN void wf_stream_settle(wf_stream *s, uint blocks, wf_accumulator *acc) {
    wf_products_wait(0);
    wf_pin(blocks, acc);
    stream_release(s);
}

#endif
