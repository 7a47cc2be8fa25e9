/* tower: whole layers of a residual tower, products and seam, for large batches. tower.h gives the
 * method and the layouts.
 *
 * A group takes 4 * QUADS positions and GROUP / 2 output channels at a time. `tiles_across` groups
 * share a layer. If that is 1, no group depends on another, and one launch can run many layers.
 *
 * The six points are multiplied one after another into the same sums, and the output transform is
 * applied on the way. That takes three tensors of packed halves beside the sums, where six sets of
 * sums would leave room for a tile of less than half the size. */
#include "tower_ring.h"

#define PAIRS (SUMS / 2) /* [row][quad][tile] */

WF_FN float2 get_pair(const float sums[SUMS], uint i) {
    return wf_float2(sums[i / 2 * 4 + i % 2], sums[i / 2 * 4 + 2 + i % 2]);
}

WF_FN void set_pair(float sums[SUMS], uint i, float2 value) {
    sums[i / 2 * 4 + i % 2] = value.x;
    sums[i / 2 * 4 + 2 + i % 2] = value.y;
}

WF_FN void multiply_point(wf_ring *ring, wf_lanes lanes, uint steps, float sums[SUMS]) {
    WF_NO_UNROLL
    for (uint step = 0; step < steps; step += STAGE_STEPS)
        ring_multiply(ring, lanes, sums, step == 0);
    ring_settle(ring, sums);
}

/* Leaves the first three outputs of each tile in `held`, and the fourth in `sums`. */
WF_FN void multiply(wf_ring *ring, wf_lanes lanes, const wf_work *work, float sums[SUMS],
                    uint held[3][PAIRS]) {
    uint steps = work->layer.steps;
    WF_UNROLL
    for (uint slot = 0; slot < 4; slot++) {
        WF_UNROLL
        for (uint i = 0; i < PAIRS; i++) {
            if (slot > 0)
                held[slot - 1][i] = wf_pack(get_pair(sums, i));
            set_pair(sums, i, WF_ZERO2);
        }
        multiply_point(ring, lanes, steps, sums);
    }
    WF_UNROLL
    for (uint i = 0; i < PAIRS; i++) {
        float2 y[4];
        wf_transform_out_inner(wf_unpack(held[0][i]), wf_unpack(held[1][i]), wf_unpack(held[2][i]),
                               get_pair(sums, i), y);
        set_pair(sums, i, y[0]);
        held[0][i] = wf_pack(y[3]);
        held[1][i] = wf_pack(y[1]);
        held[2][i] = wf_pack(y[2]);
    }
    multiply_point(ring, lanes, steps, sums);
    WF_UNROLL
    for (uint i = 0; i < PAIRS; i++) {
        float2 last = wf_unpack(held[0][i]);
        held[0][i] = wf_pack(get_pair(sums, i));
        set_pair(sums, i, last);
    }
    if (work->layer.flags & LAYER_SKIP) {
        WF_UNROLL
        for (uint i = 0; i < 2 * QUADS; i++)
            wf_prefetch(wf_kept_row(work, 0, 0) + 7 * wf_lane() + 256 * i);
    }
    multiply_point(ring, lanes, steps, sums);
}

#ifndef SKIP_AHEAD
#define SKIP_AHEAD 3 /* rows of a quad that are loaded before their use */
#endif

WF_FN void finish(const wf_work *work, wf_lanes lanes, const wf_gate gates[QUADS],
                  const float sums[SUMS], uint held[3][PAIRS]) {
    uint4 skip[8 * QUADS][2];
    float2 regions[QUADS][9];
    WF_UNROLL
    for (int turn = -SKIP_AHEAD; turn < 8 * QUADS; turn++) {
        uint later = turn + SKIP_AHEAD;
        if (later < 8 * QUADS) {
            const WF_GLOBAL uint4 *kept = wf_kept_row(work, later / QUADS, later % QUADS);
            bool wanted = work->layer.flags & LAYER_SKIP;
            skip[later][0] = wanted ? kept[0] : WF_ZERO_WORDS;
            skip[later][1] = wanted ? kept[32] : WF_ZERO_WORDS;
        }
        if (turn < 0)
            continue;
        float2 x[8], row_sums[3];
        WF_UNROLL
        for (uint i = 0; i < 8; i++)
            x[i] = i % 4 < 3 ? wf_unpack(held[i % 4][2 * turn + i / 4])
                             : get_pair(sums, 2 * turn + i / 4);
        wf_finish_row(work, turn / QUADS, turn % QUADS, gates[turn % QUADS], skip[turn], x);
        wf_sum_row(x, row_sums);
        wf_add_row(turn / QUADS, row_sums, regions[turn % QUADS]);
    }
    if (work->layer.flags & LAYER_SQUEEZE)
        wf_squeeze(work, lanes, regions, true);
}

WF_KERNEL void tower(TOWER_PARAMETERS) {
    WF_LOCAL_BYTES(memory);
    WF_LANES(lanes);
    WF_LOCAL_PTR float *hidden = (WF_LOCAL_PTR float *)(memory + HIDDEN_START);
    wf_ring ring = {wf_shared_of(memory)};
    ring.warp = wf_warp();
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
        WF_NO_UNROLL
        for (uint tile = wf_group() % tiles_across; tile * 64 * TEAMS < work.layer.channels;
             tile += tiles_across) {
            work.block = tile * 4 * TEAMS + ring.warp;
            ring_publish();
            wf_barrier_global();
            ring_start(&ring, &work, tile * 4 * TEAMS);
            if (work.layer.flags & LAYER_SE) {
                wf_sum_hidden(&work, hidden);
                wf_barrier();
            }
            wf_gate gates[QUADS];
            float sums[SUMS];
            uint held[3][PAIRS];
            wf_open_gates(&work, lanes, hidden, gates);
            multiply(&ring, lanes, &work, sums, held);
            finish(&work, lanes, gates, sums, held);
        }
    }
}
