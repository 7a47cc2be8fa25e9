/* tower: whole layers of a residual tower, products and seam, for large batches. tower.h gives the
 * method and the layouts.
 *
 * A group takes 4 * QUADS positions and GROUP / 2 output channels at a time. `tiles_across` groups
 * share a layer. If that is 1, no group depends on another, and one launch can run many layers.
 * With LINKED it can anyway: the groups that share positions wait for each other between layers.
 * They are neighbours in the grid, and NVIDIA's cards start groups in order. So at most one such
 * crew of a launch is incomplete, and the others run to their end and make room for it. */
#include "tower.h"

#define TAPS 3
#define BLOCKS (8 * QUADS)
#define V_BYTES V_STEP_BYTES
#define V_TAP_BYTES ROW_BYTES
#define V_FIRST_TAP 0
#define WHOLE_BOARDS 1
#include "points.h"

#if RING_BYTES + 4 * POSITIONS * SE_STRIDE != LOCAL_BYTES
#error "the planner and the kernel disagree on local memory"
#endif

WF_FN void prefetch_for_seam(const wf_work *work) {
    for (uint at = work->layer.bias + 8 * wf_item(); at <= work->layer.se_bias; at += 8 * GROUP)
        wf_prefetch(work->constants + at);
    WF_UNROLL
    for (uint i = 0; i < 2 * QUADS && work->layer.flags & LAYER_SKIP; i++)
        wf_prefetch(wf_kept_row(work, 0, 0) + 7 * wf_lane() + 256 * i);
    for (uint at = 8 * wf_lane(); at < SQUEEZE_UNITS && work->layer.flags & LAYER_SQUEEZE;
         at += 256)
        wf_prefetch(work->constants + work->layer.squeeze + work->block * SQUEEZE_UNITS + at);
}

/* Whether there are registers to load a board's skip while the one before is finished. If not, it
 * is loaded half a board at a time. */
#define SKIP_AHEAD (ACT <= ACT_RELU && (PTX >= 90 || QUADS == 1))
#define SKIP_ROWS (SKIP_AHEAD ? 8 : 4)

WF_FN void load_skips(const wf_work *work, uint row, uint quad, uint4 skip[2 * SKIP_ROWS]) {
    WF_UNROLL
    for (uint i = 0; i < 2 * SKIP_ROWS; i++)
        skip[i] = WF_ZERO_WORDS;
    if (quad < QUADS && work->layer.flags & LAYER_SKIP) {
        const WF_GLOBAL uint4 *kept = wf_kept_row(work, row, quad);
        WF_UNROLL
        for (uint i = 0; i < 2 * SKIP_ROWS; i++)
            skip[i] = kept[i / 2 * QUADS * 64 + i % 2 * 32];
    }
}

/* The seam is a loop over the lane's boards, which keeps it within the instruction cache. A loop
 * cannot index registers, so the second board moves into the place of the first. */
WF_FN void finish(const wf_work *work, wf_lanes lanes, const WF_LOCAL_PTR float *hidden,
                  uint held[4][PAIRS]) {
    uint means[QUADS][9] = {{0}};
    uint4 skip[2 * SKIP_ROWS];
    if (SKIP_AHEAD)
        load_skips(work, 0, 0, skip);
    wf_gate gates[QUADS];
    wf_open_gates(work, lanes, hidden, gates);
    WF_NO_UNROLL
    for (uint quad = 0; quad < QUADS; quad++) {
        uint x[64], sums[8][3];
        WF_UNROLL
        for (uint i = 0; i < 64; i++) {
            uint *tile = held[i % 4] + i / 8 * 2 * QUADS + i / 4 % 2;
            x[i] = tile[0];
            tile[0] = tile[2 * (QUADS - 1)];
        }
        WF_UNROLL
        for (uint row = 0; row < 8; row++) {
            if (!SKIP_AHEAD && row % SKIP_ROWS == 0)
                load_skips(work, row, quad, skip);
            wf_gate_row(gates[0], skip + row % SKIP_ROWS * 2, x + 8 * row);
        }
        gates[0] = gates[QUADS - 1];
        if (SKIP_AHEAD)
            load_skips(work, 0, quad + 1, skip);
        wf_finish_rows(work, 0, 8, quad, x);
        if (work->layer.flags & LAYER_SQUEEZE) {
            WF_UNROLL
            for (uint row = 0; row < 8; row++)
                wf_sum_row(x + 8 * row, sums[row]);
            WF_UNROLL
            for (uint tap = 0; tap < 9; tap++)
                means[0][tap] = means[QUADS - 1][tap];
            wf_tap_means(sums, means[QUADS - 1]);
        }
    }
    if (work->layer.flags & LAYER_SQUEEZE)
        wf_squeeze(work, lanes, means, true);
}

WF_KERNEL void tower(TOWER_PARAMETERS) {
    WF_LOCAL_BYTES(memory);
    WF_LANES(lanes);
    WF_LOCAL_PTR float *hidden = (WF_LOCAL_PTR float *)(memory + RING_BYTES);
    wf_ring ring = {wf_shared_of(memory)};
    ring.warp = wf_warp();
    ring.step_bytes = V_STEP_BYTES;
    ring_init(&ring);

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
        if (ring.warp == 0)
            wf_meet(wf_arrivals(work.workspace, workspace_bytes), (layer + 1) * tiles_across);
#endif
        WF_NO_UNROLL
        for (uint tile = wf_group() % tiles_across; tile * 64 * TEAMS < work.layer.channels;
             tile += tiles_across) {
            work.block = tile * 4 * TEAMS + ring.warp;
            ring_publish(layer != first_layer);
            wf_barrier_global();
            uint steps = work.layer.steps, held[4][PAIRS];
            ring_start(&ring, constants + work.layer.weights, wf_area(&work, work.layer.v_in), tile,
                       6 * steps);
            if (work.layer.flags & LAYER_SE) {
                wf_sum_hidden(&work, hidden);
                wf_barrier();
            }
            multiply_four(&ring, lanes, steps, held);
            multiply_fifth(&ring, lanes, steps, held);
            prefetch_for_seam(&work);
            multiply_point(&ring, lanes, steps, held[3], held[3]);
            work.layer = layers[wf_forget(layer)]; /* cheaper than registers to hold it */
            finish(&work, lanes, hidden, held);
        }
    }
}
