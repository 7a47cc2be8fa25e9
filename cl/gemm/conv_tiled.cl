/* conv_tiled: large direct convolutions and products on matrix instructions. conv.h gives the
 * arguments, and conv_warps.h the split of the work.
 *
 * The operands pass through stages of local memory, each with the group's rows and then its
 * columns. While the warps multiply one, the others are on their way. Stages run on across the
 * taps. There are two, or with cp.async as many as LOCAL_BYTES holds. */
#define STAGE_LINES (GROUP_ROWS + GROUP_COLUMNS)

#include "gemm/conv_warps.h"
#include "gemm/staged.h"

#define STAGES (PTX >= 80 ? LOCAL_BYTES / (16 * STAGE_CHUNKS) : 2)
#define LINES_AT_ONCE (GROUP / 4) /* a work-item moves the same chunk of several lines */
#define A_LINES (GROUP_ROWS / LINES_AT_ONCE)
#define B_LINES (GROUP_COLUMNS / LINES_AT_ONCE)
#define FOLD_STAGES 4 /* short, since the output transform of F(4x4,3x3) enlarges errors */

#if SPLIT != 1 || LOCAL_BYTES != STAGES * 16 * STAGE_CHUNKS || LINES_AT_ONCE % 16
#error "conv_tiled needs whole sums, whole stages, and lines in sixteens"
#endif

/* Where a work-item's chunks come from, and how far it has got: to depth k, which is c in `tap`. */
typedef struct {
    wf_place places[A_LINES];
    uint column_starts[B_LINES];
    uint k, tap, c;
} source;

typedef struct {
    uint4 chunks[A_LINES + B_LINES];
    bool wanted[A_LINES + B_LINES];
} cargo;

WF_FN wf_stage own_chunk(wf_stage stage, uint i) {
    return stage + wf_chunk_at(wf_item() / 4, wf_item() % 4) + wf_chunk_at(i * LINES_AT_ONCE, 0);
}

/* Past the end of the sum, zeros in a cancel what b finds. */
WF_FN cargo start_stage(wf_stage stage, source *from, const WF_GLOBAL wf_value *x,
                        const WF_GLOBAL wf_value *weights, uint x_stride, uint height, uint width) {
    /* A tap has at least 16 depths. */
    WF_UNROLL
    for (uint i = 0; TAPS > 1 && i < STAGE_DEPTH / 16; i++) {
        from->tap += from->c >= x_stride;
        from->c -= from->c >= x_stride ? x_stride : 0;
    }
    bool in_sum = from->k < TAPS * x_stride;
    cargo load;
    WF_UNROLL
    for (uint i = 0; i < A_LINES; i++) {
        load.wanted[i] = in_sum & wf_on_board(from->places[i], from->tap, height, width);
        uint at = wf_source_row(from->places[i], from->tap, width) * x_stride + from->c;
        load.chunks[i] = wf_start_chunk(own_chunk(stage, i),
                                        (const WF_GLOBAL uint4 *)(x + (load.wanted[i] ? at : 0)),
                                        load.wanted[i]);
    }
    WF_UNROLL
    for (uint i = A_LINES; i < A_LINES + B_LINES; i++) {
        load.wanted[i] = true;
        uint at = from->column_starts[i - A_LINES] + (in_sum ? from->k : 0);
        load.chunks[i] =
            wf_start_chunk(own_chunk(stage, i), (const WF_GLOBAL uint4 *)(weights + at), true);
    }
    from->k += STAGE_DEPTH;
    from->c += STAGE_DEPTH;
    return load;
}

WF_FN void finish_stage(wf_stage stage, cargo load) {
    WF_UNROLL
    for (uint i = 0; i < A_LINES + B_LINES; i++)
        wf_finish_chunk(own_chunk(stage, i), load.chunks[i], load.wanted[i]);
    wf_finish_chunks();
}

WF_FN void multiply_stage(wf_lanes lanes, wf_stage stage, wf_block block,
                          wf_fragment acc[FRAGMENTS]) {
    WF_UNROLL
    for (uint k = 0; k < STAGE_DEPTH; k += FRAGMENT_DEPTH) {
        wf_b b[WIDE];
        WF_UNROLL
        for (uint j = 0; j < WIDE; j++)
            b[j] =
                wf_staged_b(lanes, stage, GROUP_ROWS + block.warp_column + j * FRAGMENT_COLUMNS, k);
        WF_UNROLL
        for (uint i = 0; i < TALL; i++) {
            wf_a a = wf_staged_a(lanes, stage, block.warp_row + i * FRAGMENT_ROWS, k);
            WF_UNROLL
            for (uint j = 0; j < WIDE; j++)
                acc[i * WIDE + j] = wf_multiply(lanes, a, b[j], acc[i * WIDE + j]);
        }
    }
}

WF_KERNEL WF_WARP_ATTRIBUTE void conv_tiled(CONV_PARAMETERS) {
    WF_LANES(lanes);
    WF_LOCAL_BYTES(memory);
    wf_stage stages = (wf_stage)memory;
    uint rows = batch * rows_per_position, depth = TAPS * x_stride;
    wf_block block = wf_block_of(rows, y_stride);
    x += (size_t)block.product * rows * x_stride;
    weights += (size_t)block.product * y_stride * depth;

    source from;
    from.k = from.c = wf_item() % 4 * 8;
    from.tap = 0;
    WF_UNROLL
    for (uint i = 0; i < A_LINES; i++)
        from.places[i] = wf_place_of(block.row + wf_item() / 4 + i * LINES_AT_ONCE, height, width,
                                     y_width, rows_per_position, batch);
    WF_UNROLL
    for (uint j = 0; j < B_LINES; j++)
        from.column_starts[j] =
            min(block.column + wf_item() / 4 + j * LINES_AT_ONCE, y_stride - 1) * depth;
    wf_fragment acc[FRAGMENTS];
    WF_UNROLL
    for (uint i = 0; i < FRAGMENTS; i++)
        acc[i] = wf_zero_fragment();

    WF_UNROLL
    for (uint i = 0; i < STAGES - 1; i++) {
        wf_stage first = stages + i * STAGE_CHUNKS;
        finish_stage(first, start_stage(first, &from, x, weights, x_stride, height, width));
    }
    uint steps = WF_CEIL_DIV(depth, STAGE_DEPTH);
    WF_NO_UNROLL
    for (uint step = 0; step < steps; step++) {
        wf_stage next = stages + (step + STAGES - 1) % STAGES * STAGE_CHUNKS;
        wf_await_chunks(STAGES - 2);
        wf_barrier(); /* before the loads, because AMD's waits for them */
        cargo load = {{wf_uint4(0, 0, 0, 0)}};
        if (PTX < 80 || step + STAGES - 1 < steps)
            load = start_stage(next, &from, x, weights, x_stride, height, width);
        multiply_stage(lanes, stages + step % STAGES * STAGE_CHUNKS, block, acc);
#if HALF_SUMS
        WF_UNROLL
        for (uint i = 0; i < FRAGMENTS && step % FOLD_STAGES == FOLD_STAGES - 1; i++)
            wf_fold_sums(2, acc[i].halves);
#endif
        finish_stage(next, load);
    }

    wf_await_chunks(0);

    float2 values[FRAGMENTS][4];
    WF_UNROLL
    for (uint i = 0; i < FRAGMENTS; i++)
        wf_read_fragment(acc[i], values[i]);
    wf_finish_block(values, block, rows, rows_per_position, FINISH_ARGUMENTS);
}
