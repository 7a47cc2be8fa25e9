/* For mainloop.h: a blocked x comes by copies into X_STAGES stages that each warpgroup has for
 * itself. The weights' depths are then in their natural order.
 *
 * With PTX 90 they are bulk copies, which the last warp to leave a stage starts. A stage takes some
 * 900 cycles to hand over, so those of narrow tiles span several steps. With PTX 80 each warp
 * copies its own rows, and unless the weights are resident X_STAGES is STAGES. */
#ifndef WF_X_STAGED_H
#define WF_X_STAGED_H

#define X_BLOCK_BYTES (SPAN * 128 * STEP_CHANNELS) /* for 64 rows */
#define X_STAGE_BYTES (TALL * X_BLOCK_BYTES)
#define X_OWN_BYTES wf_ring_bytes(PTX, X_STAGES, X_STAGE_BYTES)
#define X_BYTES (WARPGROUPS * X_OWN_BYTES)

typedef struct {
    const WF_GLOBAL uint4 *tensor;
    wf_shared stages;
    uint stage, phase;    /* to read */
    uint row, step, left; /* to load */
    bool unreleased;      /* the stage before the one to read */
} wf_x;

#define x_full(x, stage) ((x)->stages + X_STAGES * X_STAGE_BYTES + 16 * (stage))
#define x_behind(x) ((x)->stage ? (x)->stage - 1 : X_STAGES - 1)

/* A barrier must follow. */
WF_FN void wf_x_init(wf_x *x, WF_LOCAL_PTR uchar *memory, uint warp) {
    x->stages = wf_shared_of(memory) + warp / 4 * X_OWN_BYTES;
    x->stage = x->phase = x->step = 0;
    x->unreleased = false;
#if PTX >= 90
    if (wf_item() % 128 < X_STAGES)
        wf_stage_init(x_full(x, wf_item() % 128));
#endif
}

/* The whole warpgroup calls it. With PTX 90, one lane `copies`. */
WF_FN void x_load(wf_x *x, const wf_tiles *tiles, uint stage, bool copies) {
    FOR(i, TALL) {
        uint block = min(x->row + 64 * i, tiles->rows - 1) / 64;
        const WF_GLOBAL uchar *from =
            (const WF_GLOBAL uchar *)x->tensor + (block * TILE_STAGES + x->step) * X_BLOCK_BYTES;
        wf_shared to = x->stages + stage * X_STAGE_BYTES + i * X_BLOCK_BYTES;
#if PTX >= 90
        if (copies) {
            wf_mbarrier_expect(x_full(x, stage), X_STAGE_BYTES);
            wf_copy_bulk(to, from, X_STAGE_BYTES, x_full(x, stage));
        }
#else
        uint own = wf_lane() / 16 * 8 * CORE_BYTES + (tiles->warp % 4 * 16 + wf_lane() % 16) * 16;
        FOR(j, STEP_CHANNELS / 16) {
            wf_copy16(to + own + j * 16 * CORE_BYTES, from + own + j * 16 * CORE_BYTES);
        }
#endif
    }
    x->left--;
    if (++x->step == TILE_STAGES) {
        x->step = 0;
        x->row += tiles->row_step;
    }
}

WF_FN void wf_x_start(wf_x *x, const wf_tiles *tiles) {
    x->row = tiles->first_row;
    x->left = tiles->left * TILE_STAGES;
    WF_NO_UNROLL
    for (uint i = 0; i < X_STAGES - (PTX < 90) && x->left; i++)
        x_load(x, tiles, i, tiles->warp % 4 == 0 && wf_elect());
#if PTX < 90
    wf_copies_commit();
    wf_copies_wait(0);
#endif
}

WF_FN void wf_x_settle(wf_x *x, const wf_tiles *tiles) {
#if PTX >= 90
    if (x->unreleased && x->left) {
        if (FP8) /* which reads the stage by ordinary loads */
            wf_warpgroup_barrier(tiles->warp / 4);
        x_load(x, tiles, x_behind(x),
               FP8 ? tiles->warp % 4 == 0 && wf_elect()
                   : wf_leaves_last(x_full(x, x_behind(x)), 4));
    }
    x->unreleased = false;
#endif
}

/* Below PTX 90, wf_stage_begin then commits the copies and waits, unless the weights are resident.
 */
WF_FN void x_begin(wf_x *x, const wf_tiles *tiles) {
#if PTX >= 90
    wf_mbarrier_wait(x_full(x, x->stage), x->phase);
#else
    if (x->left)
        x_load(x, tiles, x_behind(x), true);
    if (RESIDENT) {
        wf_copies_commit();
        wf_copies_wait(X_STAGES - 1);
        wf_warpgroup_barrier(tiles->warp / 4);
    }
#endif
}

WF_FN void convert(wf_lanes lanes, wf_stream *s, wf_shared rows, uint warp,
                   const uint scales[OWN_ROWS], wf_left left[2 * SPAN]) {
    uint4 loaded[2][SPAN * STEP_RUNS];
    uint own = wf_lane() / 8 * 8 * CORE_BYTES + (warp % 4 * 16 + wf_lane() % 8) * 16;
    FOR(i, 2 * SPAN * STEP_RUNS) {
        loaded[i % 2][i / 2] = wf_load_blocks(lanes, rows, own + (i / 2 * 32 + i % 2) * CORE_BYTES);
    }
    wf_stream_settle(s, 0, 0);
    FOR(run, 2 * SPAN) {
        left[run] = wf_left_of(operand_of(loaded[0], run, scales[0]),
                               operand_of(loaded[1], run, scales[1]));
    }
    wf_pin_left(2 * SPAN, left);
}

WF_FN void wf_x_multiply(wf_x *x, const wf_tiles *tiles, wf_stream *s, wf_lanes lanes,
                         wf_accumulator *acc, const uint scales[OWN_ROWS]) {
    WF_NO_UNROLL
    for (uint step = 0; step < STEPS; step += SPAN) {
        fold_sums(step, acc);
        x_begin(x, tiles);
        wf_right rows = {x->stages + x->stage * X_STAGE_BYTES, CORE_BYTES, 8 * CORE_BYTES};
        wf_left left[2 * SPAN];
        if (FP8 && PTX >= 90)
            convert(lanes, s, rows.start, tiles->warp, scales, left);
        wf_right weights = wf_stage_begin(s);
        if (FP8 && PTX < 90)
            convert(lanes, s, rows.start, tiles->warp, scales, left);
        FOR(run, 2 * SPAN) {
            FOR(i, TALL > 1 || X_SCALED ? TALL : 0) {
                wf_right own = {rows.start + i * X_BLOCK_BYTES, CORE_BYTES, 8 * CORE_BYTES};
                left[i] = scaled(wf_load_left(lanes, own, tiles->warp, run), scales + 2 * i);
            }
            if (FP8 || TALL > 1 || X_SCALED)
                wf_multiply_run(lanes, TALL, BLOCKS, acc, left + FP8 * run, weights, run % 2,
                                false);
            else
                wf_multiply_stored(lanes, BLOCKS, acc, rows, weights, tiles->warp, run % 2, false);
            weights.start += run % 2 * COLUMNS * STEP_BYTES;
            rows.start += run % 2 * 128 * STEP_CHANNELS;
        }
        wf_stage_end(s);
        wf_x_settle(x, tiles);
        x->unreleased = true;
        if (++x->stage == X_STAGES) {
            x->stage = 0;
            x->phase ^= 1;
        }
        if (FP8)
            wf_x_settle(x, tiles);
    }
}

#endif
