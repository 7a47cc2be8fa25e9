/* tower_split: a residual tower for small batches; tower.h gives the method.
 *
 * A group takes only four positions and 16 channels, so that even one position keeps many
 * multiprocessors busy. Each warp multiplies a part of one point, with operands straight from
 * global memory. Then eight warps run the seam, one for each row.
 *
 * A launch runs one layer; or with LINKED many, as tower_turns.h says.
 *
 * Defines: those of tower.h; DEPTH, 2 or 4; LINKED. */
#include "winograd1d/tower_turns.h"

#define WARPS (GROUP / 32)
#define PARTS (WARPS / 6)
#if QUADS != 1 || WARPS != 12 ||                                                                   \
    LOCAL_BYTES != 16 * 8 * GROUP + 4 * POSITIONS * SE_STRIDE + TICKET_BYTES
#error "tower_split takes one quad, with two warps for each point"
#endif

WF_FN void await_turn(const wf_turns *turns, wf_turn turn, const wf_work *work, uint warp) {
#if LINKED
    wf_await_turn(turns, turn, work, warp);
    wf_barrier_global();
#else
    wf_grid_dependency_sync();
#endif
}

/* Two loads give the lane four neighbouring depths of its two rows of weights: a row each, or
 * from the words of mma.h, two depths each. */
#if STAGED_WEIGHTS
#define FIRST_HALF wf_swizzle(wf_lane_g(), 8 * wf_lane_t())
#define HALF_PITCH (8 * LINE_BYTES)
#define operand_of(a, b) wf_uint4((a).x, (b).x, (a).y, (b).y)
#else
#define FIRST_HALF (64 * wf_lane_g() + wf_lane_t() % 2 * 32 + wf_lane_t() / 2 * 8)
#define HALF_PITCH 16
#define operand_of(a, b) wf_uint4((a).x, (a).y, (b).x, (b).y)
#endif

/* DEPTH steps of loads are in flight at once. */
WF_FN void multiply(const wf_turns *turns, wf_turn turn, const wf_work *work, wf_lanes lanes,
                    uint warp, wf_accumulator acc[8]) {
    uint count = work->layer.steps / PARTS, own = wf_swizzle(wf_lane_g(), 8 * wf_lane_t());
    const WF_GLOBAL uchar *weights =
        (const WF_GLOBAL uchar *)(work->constants + work->layer.weights) + work->block % 4 * 512 +
        (size_t)(work->block / 4 * WARPS + warp) * count * WEIGHT_STEP_BYTES + FIRST_HALF;
    const WF_GLOBAL uchar *v = wf_area(work, work->layer.v_in) + warp * count * V_STEP_BYTES + own;
    bool present = work->first_position + wf_lane_g() / 2 < work->batch;

    WF_NO_UNROLL
    for (uint step = 0; step < count; step += DEPTH) {
        uint2 taps[DEPTH][6], rows[DEPTH][8];
        WF_UNROLL
        for (uint i = 0; i < 6 * DEPTH; i++)
            taps[i / 6][i % 6] =
                *(const WF_GLOBAL uint2 *)(weights + i / 2 * TAP_BYTES + i % 2 * HALF_PITCH);
        if (step == 0)
            await_turn(turns, turn, work, warp);
        WF_UNROLL
        for (uint i = 0; i < 8 * DEPTH; i++)
            rows[i / 8][i % 8] =
                present ? *(const WF_GLOBAL uint2 *)(v + i * ROW_BYTES) : wf_uint2(0, 0);
#if !LINKED && !defined(__CUDACC_RTC__)
        /* Without MIN_GROUPS, the assembler saves registers by loading a few at a time. It cannot
         * move products above this loop, which never runs. */
        WF_NO_UNROLL
        for (uint i = count; i <= step; i++)
            wf_barrier_global();
#endif
        WF_UNROLL
        for (uint i = 0; i < 24 * DEPTH; i++) {
            uint at = i / 24, tap = i / 8 % 3, row = i % 8, source = row + tap - 1;
            if (source < 8)
                wf_sum_products(lanes, acc + row,
                                operand_of(taps[at][2 * tap], taps[at][2 * tap + 1]),
                                rows[at][source]);
        }
        weights += DEPTH * WEIGHT_STEP_BYTES;
        v += DEPTH * V_STEP_BYTES;
        wf_fold_sums(8, acc);
    }
    wf_end_sums(8, acc);
}

/* Adds up the warps' products for one row, and applies the output transform. */
WF_FN void join_row(const WF_LOCAL_PTR float4 *products, uint row, uint x[8]) {
    float2 m[2][6], y[8];
    WF_UNROLL
    for (uint slot = 0; slot < 6; slot++) {
        float4 a = products[(2 * slot * 8 + row) * 32 + wf_lane()];
        float4 b = products[((2 * slot + 1) * 8 + row) * 32 + wf_lane()];
        m[0][wf_point_of(slot)] = wf_float2(a.x + b.x, a.z + b.z);
        m[1][wf_point_of(slot)] = wf_float2(a.y + b.y, a.w + b.w);
    }
    wf_transform_out(m[0], y);
    wf_transform_out(m[1], y + 4);
    WF_UNROLL
    for (uint i = 0; i < 8; i++)
        x[i] = wf_pack(y[i]);
}

WF_FN void run_layer(const wf_turns *turns, wf_turn turn, const wf_work *work, wf_lanes lanes,
                     uint warp, WF_LOCAL_PTR uchar *memory) {
    WF_LOCAL_PTR float4 *products = (WF_LOCAL_PTR float4 *)memory; /* [warp][row][lane] */
    WF_LOCAL_PTR float *hidden = (WF_LOCAL_PTR float *)(products + 8 * GROUP);
    wf_accumulator acc[8] = {WF_ZERO_ACCUMULATOR};
    multiply(turns, turn, work, lanes, warp, acc);
    uint4 skip[2] = {WF_ZERO_WORDS, WF_ZERO_WORDS};
    if (warp < 8 && work->layer.flags & LAYER_SKIP) {
        skip[0] = wf_kept_row(work, warp, 0)[0];
        skip[1] = wf_kept_row(work, warp, 0)[32];
    }
    if (work->layer.flags & LAYER_SE)
        wf_sum_hidden(work, hidden);
    WF_UNROLL
    for (uint row = 0; row < 8; row++)
        products[(warp * 8 + row) * 32 + wf_lane()] =
            wf_float4(wf_read_out(acc[row], 0), wf_read_out(acc[row], 1), wf_read_out(acc[row], 2),
                      wf_read_out(acc[row], 3));
    wf_barrier();
    wf_draw_ticket(turns);

    wf_gate gate;
    wf_open_gates(work, lanes, hidden, &gate);
    /* A row's sums take the place of products that only its own warp reads. */
    WF_LOCAL_PTR uint *row_sums = (WF_LOCAL_PTR uint *)(products + wf_lane());
    if (warp < 8) {
        uint x[8], own[3];
        join_row(products, warp, x);
        wf_gate_row(gate, skip, x);
        wf_finish_rows(work, warp, 1, 0, x);
        wf_sum_row(x, own);
        WF_UNROLL
        for (uint i = 0; i < 3; i++)
            row_sums[(i * 8 + warp) * 128] = own[i];
    }
    if (!(work->layer.flags & LAYER_SQUEEZE))
        return;
    wf_barrier();
    if (EMULATE || warp == 0) {
        uint of_rows[8][3], means[1][9];
        WF_UNROLL
        for (uint i = 0; i < 24; i++)
            of_rows[i % 8][i / 8] = row_sums[i * 128];
        wf_tap_means(of_rows, means[0]);
        wf_squeeze(work, lanes, means, warp == 0);
    }
}

WF_KERNEL void tower_split(TOWER_PARAMETERS) {
    WF_LOCAL_BYTES(memory);
    WF_LANES(lanes);
    const wf_turns turns = wf_turns_of(workspace, memory, first_layer, layer_count, tiles_across,
                                       workspace_bytes, batch);
    uint warp = wf_warp();
    wf_work work;
    work.constants = constants;
    work.batch = batch;
    WF_NO_UNROLL
    for (wf_turn turn = wf_first_turn(&turns); !LINKED || turn.layer < first_layer + layer_count;
         turn = wf_next_turn(&turns, turn, &work, warp)) {
        wf_begin_turn(&turns, turn, layers, &work);
        work.out = work.layer.flags & LAYER_OUT_A ? out_a : out_b;
        work.block = turn.place % tiles_across;
        /* Weights outgrow the cache, so the first crew fetches the next layer's meanwhile. */
        if (turn.place < tiles_across && work.layer.flags & LAYER_NEXT)
            for (uint at = work.layer.end + 8 * (turn.place * GROUP + wf_item());
                 at < layers[turn.layer + 1].end; at += 8 * GROUP * tiles_across)
                wf_prefetch(constants + at);
        if (!LINKED || 16 * work.block < work.layer.channels)
            run_layer(&turns, turn, &work, lanes, warp, memory);
        else
            wf_sit_out(&turns, turn, &work, warp);
        if (!LINKED)
            break;
    }
}
