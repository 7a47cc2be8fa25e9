/* tower: whole layers of a residual tower, products and seam, for large batches. tower.h gives the
 * method and the layouts.
 *
 * A group takes 4 * QUADS positions and GROUP / PIPELINES / 2 output channels at a time.
 * `tiles_across` groups share a layer. If that is 1, no group depends on another, and one launch
 * can run many layers. With LINKED it can anyway: the groups that share positions wait for each
 * other between layers. They are neighbours in the grid, and NVIDIA's cards start groups in order.
 * So at most one such crew of a launch is incomplete, and the others run to their end and make room
 * for it.
 *
 * Defines: those of tower.h; STAGES, STAGE_STEPS and PIPELINES as in mainloop.h; LINKED. */
#if PIPELINES == 1
#include "winograd1d/tower_whole.h"
#else
#include "winograd1d/tower_shared.h"
#endif

WF_KERNEL void tower(TOWER_PARAMETERS) {
    WF_LOCAL_BYTES(memory);
    WF_LANES(lanes);
    uint warp = wf_warp(), own = PIPELINES > 1 ? warp / 4 : 0;
    wf_mainloop loop = {wf_shared_of(memory) + own * PIPELINE_PITCH};
    loop.warp = PIPELINES > 1 ? warp % 4 : warp;
    loop.step_bytes = V_STEP_BYTES;
    mainloop_init(&loop);

    wf_work work;
    work.constants = constants;
    work.first_position = wf_group() / tiles_across * POSITIONS;
    work.batch = batch;
    work.workspace = workspace + (size_t)work.first_position * workspace_bytes;
    WF_NO_UNROLL
    for (uint layer = first_layer; layer < first_layer + layer_count; layer++) {
        work.layer = layers[layer];
        work.out = work.layer.flags & LAYER_OUT_A ? out_a : out_b;
#if LINKED
        wf_barrier_global();
        if (warp == 0) {
            wf_arrive(wf_arrivals(work.workspace, workspace_bytes));
            wf_await(wf_arrivals(work.workspace, workspace_bytes), (layer + 1) * tiles_across);
        }
#endif
        WF_NO_UNROLL
        for (uint tile = wf_group() % tiles_across; tile * 64 * WARPGROUPS < work.layer.channels;
             tile += tiles_across) {
            work.block = tile * 4 * WARPGROUPS + loop.warp;
            mainloop_publish(layer != first_layer);
            wf_barrier_global();
            uint steps = 6 / PIPELINES * work.layer.steps;
            mainloop_start(&loop, constants + work.layer.weights,
                           wf_area(&work, work.layer.v_in) + own * steps * V_STEP_BYTES,
                           PIPELINES * tile + own, steps);
            if (work.layer.flags & LAYER_SE) {
                wf_sum_hidden(&work, wf_hidden_in(memory));
                wf_barrier();
            }
            run_tile(&work, &loop, lanes, memory, own, layers, layer);
        }
    }
}
