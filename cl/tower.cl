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

/* The share of points 1 to 4 in the outputs, as in wf_transform_out but on packed halves: in
 * fp32 it takes four times the instructions, and more registers than there are. */
WF_FN void transform_packed(uint m1, uint m2, uint m3, uint m4, uint y[4]) {
    uint sum_a = wf_fma_packed(1.0f, m2, m1), odd_a = wf_fma_packed(-1.0f, m2, m1);
    uint sum_b = wf_fma_packed(1.0f, m4, m3), odd_b = wf_fma_packed(-1.0f, m4, m3);
    y[0] = wf_fma_packed(1.0f, sum_b, sum_a);
    y[1] = wf_fma_packed(POINT_B, odd_b, wf_fma_packed(POINT_A, odd_a, 0));
    y[2] = wf_fma_packed(2.0f, sum_b, wf_fma_packed(0.5f, sum_a, 0));
    y[3] = wf_fma_packed(2 * POINT_B, odd_b, wf_fma_packed(POINT_A / 2, odd_a, 0));
}

/* Adds one point's product to `start`, and leaves the result in `result`. */
WF_FN void multiply_point(wf_ring *ring, wf_lanes lanes, uint steps, const uint *start,
                          uint result[PAIRS]) {
    float sums[SUMS];
    WF_UNROLL
    for (uint i = 0; i < PAIRS; i++) {
        float2 pair = start ? wf_unpack(start[i]) : WF_ZERO2;
        sums[i / 2 * 4 + i % 2] = pair.x;
        sums[i / 2 * 4 + 2 + i % 2] = pair.y;
    }
    /* With a path round this loop, the assembler would serialise wgmma. */
    uint step = 0;
    WF_NO_UNROLL
    do
        ring_multiply(ring, lanes, sums, step == 0);
    while ((step += STAGE_STEPS) < steps);
    ring_settle(ring, sums);
    WF_UNROLL
    for (uint i = 0; i < PAIRS; i++)
        result[i] = wf_pack(wf_float2(sums[i / 2 * 4 + i % 2], sums[i / 2 * 4 + 2 + i % 2]));
}

/* Leaves the four outputs of each tile in `held`. Points 0 and 5 belong to one output each, so
 * their products are added straight onto it. */
WF_FN void multiply(wf_ring *ring, wf_lanes lanes, const wf_work *work, uint held[4][PAIRS]) {
    WF_UNROLL
    for (uint slot = 0; slot < 4; slot++)
        multiply_point(ring, lanes, work->layer.steps, 0, held[slot]);
    WF_UNROLL
    for (uint i = 0; i < PAIRS; i++) {
        uint y[4];
        transform_packed(held[0][i], held[1][i], held[2][i], held[3][i], y);
        WF_UNROLL
        for (uint j = 0; j < 4; j++)
            held[j][i] = y[j];
    }
    multiply_point(ring, lanes, work->layer.steps, held[0], held[0]);
    prefetch_for_seam(work);
    multiply_point(ring, lanes, work->layer.steps, held[3], held[3]);
}

WF_FN void load_skip(const wf_work *work, uint row, uint quad, uint4 skip[2]) {
    if (quad < QUADS && work->layer.flags & LAYER_SKIP) {
        skip[0] = wf_kept_row(work, row, quad)[0];
        skip[1] = wf_kept_row(work, row, quad)[32];
    }
}

/* `board` holds the lane's 16 tiles, GROUP apart. `skip` runs two rows ahead, into the next quad.
 */
WF_FN void finish_board(const wf_work *work, uint quad, wf_gate gate,
                        const WF_LOCAL_PTR uint4 *board, uint4 skip[2][2], uint means[9]) {
    wf_regions regions = {{WF_ZERO2, WF_ZERO2, WF_ZERO2}};
    WF_NO_UNROLL
    for (uint even = 0; even < 8; even += 2) {
        WF_UNROLL
        for (uint odd = 0; odd < 2; odd++) {
            uint row = even + odd;
            float2 x[8], sums[3];
            wf_unpack4(board[2 * row * GROUP], x);
            wf_unpack4(board[(2 * row + 1) * GROUP], x + 4);
            wf_gate_row(work, gate, skip[odd], x);
            load_skip(work, (row + 2) % 8, quad + (row + 2) / 8, skip[odd]);
            wf_finish_row(work, row, quad, x);
            if (work->layer.flags & LAYER_SQUEEZE) {
                wf_sum_row(x, sums);
                wf_add_row(row, sums, &regions);
            }
        }
    }
    wf_pack_means(&regions, means);
}

/* The seam is a loop, because unrolled it outgrows the instruction cache and takes as long as the
 * products. A loop cannot index registers, so the boards pass through the ring's memory. */
WF_FN void finish(const wf_work *work, wf_lanes lanes, const WF_LOCAL_PTR float *hidden,
                  uint held[4][PAIRS], WF_LOCAL_PTR uint4 *board) {
    uint means[QUADS][9] = {{0}};
    uint4 skip[2][2] = {{WF_ZERO_WORDS, WF_ZERO_WORDS}, {WF_ZERO_WORDS, WF_ZERO_WORDS}};
    wf_gate gates[QUADS];
    load_skip(work, 0, 0, skip[0]);
    load_skip(work, 1, 0, skip[1]);
    wf_barrier_global();
    wf_open_gates(work, lanes, hidden, gates);
    WF_NO_UNROLL
    for (uint quad = 0; quad < QUADS; quad++) {
        WF_UNROLL
        for (uint which = 0; which < QUADS; which++) {
            WF_UNROLL
            for (uint tile = 0; tile < 16 && quad == which; tile++) {
                uint i = (tile / 2 * QUADS + which) * 2 + tile % 2;
                board[tile * GROUP] = wf_uint4(held[0][i], held[1][i], held[2][i], held[3][i]);
            }
        }
        WF_UNROLL
        for (uint tap = 0; tap < 9 && quad > 0; tap++)
            means[0][tap] = means[QUADS - 1][tap];
        finish_board(work, quad, quad ? gates[QUADS - 1] : gates[0], board, skip, means[QUADS - 1]);
    }
    if (work->layer.flags & LAYER_SQUEEZE)
        wf_squeeze(work, lanes, means, true);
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
            ring_publish(layer != first_layer);
            wf_barrier_global();
            ring_start(&ring, &work, tile * 4 * TEAMS);
            if (work.layer.flags & LAYER_SE)
                wf_sum_hidden(&work, hidden);
            uint held[4][PAIRS];
            multiply(&ring, lanes, &work, held);
            finish(&work, lanes, hidden, held, (WF_LOCAL_PTR uint4 *)memory + wf_item());
        }
    }
}
