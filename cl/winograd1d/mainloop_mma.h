/* mainloop.h with mma.sync. Every work-item copies pieces of 16 bytes, by cp.async if there is one.
 * Without it they pass through registers, and the weights stay there: no two warps share any, and
 * local memory would only add a store and a load.
 *
 * A warp always holds the operands of its next products. So it waits for a stage before the last
 * products of the stage before, and those hide the barrier and the first loads. */

/* A work-item's pieces of each step of v. `i` counts those of a stage. */
#define PIECES WF_CEIL_DIV(V_BYTES / 16, GROUP)
#define piece_at(i) (16 * wf_item() + (i) % PIECES * 16 * GROUP)
#define has_piece(i) ((i) % PIECES < V_BYTES / (16 * GROUP) || piece_at(i) < V_BYTES)
#define piece_source(loop, i) ((loop)->v + (i) / PIECES * (loop)->step_bytes + piece_at(i))
#define piece_target(loop, i)                                                                      \
    (mainloop_v(loop, (loop)->pipeline.write.stage, (i) / PIECES) + piece_at(i))

/* Without cp.async, the pieces of so many steps wait in registers. The largest tiles have room for
 * one. */
#define HELD_STEPS (BLOCKS < 16 ? STAGE_STEPS : 1)
#define HELD_PIECES (HELD_STEPS * PIECES)

/* A step takes its columns two blocks at a time. With WHOLE_BOARDS a tap shifts by whole blocks, so
 * one load serves all three. */
#define TAP_LOADS WF_CEIL_DIV(BLOCKS, 2)
#define STEP_LOADS (TAP_LOADS * (WHOLE_BOARDS ? 1 : TAPS))

#define mainloop_init(loop)
#define mainloop_settle(loop, acc)
#define mainloop_publish(wrote_v)

/* Its first piece of the weights of the next stage to load. It has one of each tap. */
WF_FN const WF_GLOBAL uchar *own_weights(const wf_mainloop *loop) {
    return loop->weights + (loop->warp / 4 * loop->warpgroup_bytes + wf_item() % 128 * 16);
}

#if STAGED_WEIGHTS

WF_FN void mainloop_load(wf_mainloop *loop) {
    if (loop->left) {
        wf_shared weights = mainloop_weights(loop, loop->pipeline.write.stage, loop->warp / 4);
        WF_UNROLL
        for (uint at = 0; at < WEIGHT_BYTES; at += TAP_BYTES)
            wf_copy16(weights + wf_item() % 128 * 16 + at, own_weights(loop) + at);
        WF_UNROLL
        for (uint i = 0; i < STAGE_STEPS * PIECES; i++)
            if (has_piece(i))
                wf_copy16(piece_target(loop, i), piece_source(loop, i));
        mainloop_loaded(loop);
    }
    wf_copies_commit();
}

#define begin_step(loop, step, held) ((step) == 0 ? mainloop_load(loop) : (void)0)
#define store_pieces(loop, step, held)
#define end_step(loop, step)

#else

#define PREFETCH_STAGES 2 /* a stage in registers is too short a wait for device memory */

/* The stage that is read loads the same steps of the next. Without wf_hold_loads, the assembler
 * would put these loads off until they are needed. */
WF_FN void begin_step(const wf_mainloop *loop, uint step, uint4 held[HELD_PIECES]) {
    if (step % HELD_STEPS)
        return;
    WF_UNROLL
    for (uint i = 0; i < HELD_PIECES; i++)
        if (loop->left && has_piece(i))
            held[i] = *(const WF_GLOBAL uint4 *)piece_source(loop, step * PIECES + i);
    wf_hold_loads();
}

WF_FN void store_pieces(const wf_mainloop *loop, uint step, uint4 held[HELD_PIECES]) {
    if ((step + 1) % HELD_STEPS)
        return;
    WF_UNROLL
    for (uint i = 0; i < HELD_PIECES; i++)
        if (loop->left && has_piece(i))
            wf_store16(piece_target(loop, (step + 1 - HELD_STEPS) * PIECES + i), held[i]);
}

WF_FN void end_step(wf_mainloop *loop, uint step) {
    WF_UNROLL
    for (uint tap = 0; tap < TAPS; tap++) {
        const WF_GLOBAL uchar *weights = own_weights(loop) + (step * TAPS + tap) * TAP_BYTES;
        if (loop->left)
            loop->taps[step][tap] = wf_load_once((const WF_GLOBAL uint4 *)weights);
        if (loop->left > PREFETCH_STAGES)
            wf_prefetch(weights + PREFETCH_STAGES * WEIGHT_BYTES);
    }
    wf_hold_loads();
    if (step + 1 == STAGE_STEPS && loop->left)
        mainloop_loaded(loop);
}

WF_FN void mainloop_load(wf_mainloop *loop) {
    uint4 held[HELD_PIECES];
    WF_UNROLL
    for (uint step = 0; step < STAGE_STEPS; step++) {
        begin_step(loop, step, held);
        store_pieces(loop, step, held);
        end_step(loop, step);
    }
}

#endif

/* Takes the operands for a load of the stage to read: its columns, and any staged weights. */
WF_FN void read_operands(wf_mainloop *loop, wf_lanes lanes, uint step, uint load) {
    uint stage = loop->pipeline.read.stage, lane = wf_lane(), block = load % TAP_LOADS * 2;
#if STAGED_WEIGHTS
    wf_shared weights = mainloop_weights(loop, stage, loop->warp / 4) + loop->warp % 4 * 512;
    WF_UNROLL
    for (uint tap = 0; tap < TAPS; tap++)
        if (load == (WHOLE_BOARDS ? 0 : tap * TAP_LOADS))
            loop->taps[0][tap] = wf_load_blocks(lanes, weights + (step * TAPS + tap) * TAP_BYTES,
                                                wf_swizzle(lane % 16, lane / 16 * 16));
#endif
    uint line = (V_FIRST_TAP + load / TAP_LOADS * V_TAP_BYTES) / LINE_BYTES + lane % 8;
    if (block + 1 < BLOCKS)
        line += lane / 16 * 8;
    loop->columns = wf_load_blocks(lanes, mainloop_v(loop, stage, step) + block * BLOCK_BYTES,
                                   wf_swizzle(line, lane / 8 % 2 * 16));
}

WF_FN void multiply_columns(wf_lanes lanes, wf_accumulator acc[BLOCKS], const uint4 taps[TAPS],
                            uint4 two, uint load) {
    WF_UNROLL
    for (uint i = 0; i < (WHOLE_BOARDS ? 6 : 2); i++) {
        uint tap = WHOLE_BOARDS ? i / 2 : load / TAP_LOADS;
        uint target = load % TAP_LOADS * 2 + i % 2 + (1 - tap) * (ZERO_BYTES / BLOCK_BYTES);
        if (target < BLOCKS)
            wf_sum_products(lanes, acc + target, taps[tap],
                            i % 2 ? wf_uint2(two.z, two.w) : wf_uint2(two.x, two.y));
    }
}

WF_FN void mainloop_begin(wf_mainloop *loop, wf_lanes lanes) {
    wf_pipeline_wait(&loop->pipeline);
    read_operands(loop, lanes, 0, 0);
}

/* After a tile's last stage, this takes operands that are not used. */
WF_FN void mainloop_multiply(wf_mainloop *loop, wf_lanes lanes, wf_accumulator acc[BLOCKS],
                             bool first) {
    uint4 held[HELD_PIECES];
    WF_UNROLL
    for (uint i = 0; i < STAGE_STEPS * STEP_LOADS; i++) {
        uint step = i / STEP_LOADS, load = i % STEP_LOADS, next = i + 1;
        uint4 taps[TAPS], columns = loop->columns;
        WF_UNROLL
        for (uint tap = 0; tap < TAPS; tap++)
            taps[tap] = loop->taps[STAGED_WEIGHTS ? 0 : step][tap];
        if (load + 1 == STEP_LOADS)
            store_pieces(loop, step, held);
        if (next == STAGE_STEPS * STEP_LOADS) {
            wf_pipeline_wait(&loop->pipeline);
            wf_advance(&loop->pipeline.read);
        }
        read_operands(loop, lanes, next / STEP_LOADS % STAGE_STEPS, next % STEP_LOADS);
        multiply_columns(lanes, acc, taps, columns, load);
        if (load == 0)
            begin_step(loop, step, held);
        if (load + 1 == STEP_LOADS)
            end_step(loop, step);
    }
}
