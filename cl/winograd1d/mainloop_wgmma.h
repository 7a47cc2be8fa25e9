/* mainloop.h on Hopper: bulk copies fill the stages, and wgmma reads both operands from there. */
#include "arch/wgmma.h"

#define mainloop_begin(loop, lanes)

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
