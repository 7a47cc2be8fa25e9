/* board: one layer on boards of any size, by the method of lines.h, with all of epilogue.h but SE's
 * pooling and dense layers.
 *
 * The batch is one tall board, with a row of zeros below each position. The product's columns are
 * its tiles, row after row, so a vertical tap is a shift by TILES columns. A group takes BLOCKS
 * blocks of columns and GROUP / 2 channels.
 *
 * TAPS is 3 for a 3x3 convolution, whose `source` is transformed; 1 for a 1x1 convolution, whose
 * `source` is plain; or 0 for none, whose `source` is an ordinary tensor. The layouts are:
 *   transformed   [6 slots][channels / 16][column], in lines
 *   plain         the same, with the four points of a tile in place of the six slots
 *   kept, skip    [channels / 16][block of columns][tile][lane], each four points of a channel pair
 *   constants     [3][channels] in fp32: bias, scale, second bias; then the weights
 * Any of the results may be null, and so may `mask`, `vector` and `skip`.
 *
 * Defines: HEIGHT, WIDTH, TAPS, BLOCKS, CHUNK, ACT, STAGES, STAGE_STEPS. */
#include "winograd1d/board_seam.h"

#define COLUMNS (8 * BLOCKS)

#if TAPS
#define HALO (TAPS == 3 ? MARGIN : 0)
#define V_BYTES ((COLUMNS + 2 * HALO) * LINE_BYTES)
#define V_TAP_BYTES (TILES * LINE_BYTES)
#define V_FIRST_TAP (TAPS == 3 ? (HALO - TILES) * LINE_BYTES : 0)
#define WHOLE_BOARDS 0
#include "winograd1d/points.h"
#else
#define PIPELINE_BYTES 0
#define PAIRS (2 * BLOCKS)
#endif

#if PIPELINE_BYTES + 8 * COLUMNS != LOCAL_BYTES
#error "the planner and the kernel disagree on local memory"
#endif

WF_FN void load_skip(const wf_chunk *chunk, const WF_GLOBAL uint4 *skip, uint ahead,
                     uint4 words[CHUNK_TILES]) {
    skip += wf_kept_place(chunk) + 32 * ahead;
    WF_UNROLL
    for (uint tile = 0; tile < CHUNK_TILES; tile++)
        words[tile] = skip[32 * tile];
}

WF_KERNEL void board(const WF_GLOBAL uchar *source, const WF_GLOBAL float2 *WF_RESTRICT constants,
                     const WF_GLOBAL ushort *mask, const WF_GLOBAL uint *vector,
                     const WF_GLOBAL uint4 *skip, WF_GLOBAL uint *sum_tensor,
                     WF_GLOBAL uint4 *sum_kept, WF_GLOBAL uint *tensor, WF_GLOBAL uint4 *kept,
                     WF_GLOBAL uchar *plain, WF_GLOBAL uchar *transformed, uint inputs,
                     uint channels, uint flags, uint batch) {
    WF_LOCAL_BYTES(memory);
    WF_LANES(lanes);
    WF_LOCAL_PTR uint2 *marks = (WF_LOCAL_PTR uint2 *)(memory + PIPELINE_BYTES);
    uint pairs = WF_ROUND_UP(channels, 64) / 2, across = pairs / (GROUP / 4);
    uint warp = wf_warp(), column = wf_group() / across * COLUMNS;
    wf_chunk chunk = {marks + 2 * wf_lane_t(), wf_group() % across * (GROUP / 32) + warp, channels,
                      MARGIN + column, wf_board_columns(batch * (HEIGHT + 1), TILES)};

#if TAPS
    wf_mainloop loop = {wf_shared_of(memory)};
    loop.warp = warp;
    loop.step_bytes = chunk.columns * LINE_BYTES;
    mainloop_init(&loop);
    mainloop_publish(false);
    wf_barrier();
    wf_grid_dependency_sync();
    uint steps = wf_operand_steps(inputs);
    mainloop_start(&loop, (const WF_GLOBAL uint4 *)(constants + 3 * pairs),
                   source + (size_t)(chunk.first - HALO) * LINE_BYTES, wf_group() % across,
                   (TAPS + 3) * steps);
#else
    wf_grid_dependency_sync();
#endif
    if (wf_item() < COLUMNS)
        marks[wf_item()] = wf_make_mark(column + wf_item(), mask, batch);
    wf_barrier();

    uint terms[3] = {0, 0, 0};
    WF_UNROLL
    for (uint i = 0; i < 3 && constants; i++)
        terms[i] = wf_pack(constants[i * pairs + wf_own_pair(&chunk)]);

#if TAPS
    uint held[4][PAIRS];
    multiply_four(&loop, lanes, steps, held);
    if (TAPS == 3)
        multiply_fifth(&loop, lanes, steps, held);
    for (uint at = 8 * wf_lane(); at < 64 * BLOCKS && skip; at += 256)
        wf_prefetch(skip + wf_kept_place(&chunk) - wf_lane() + at);
    if (TAPS == 3)
        multiply_point(&loop, lanes, steps, held[3], held[3]);
#endif

    uint4 skipped[CHUNK_TILES];
    WF_UNROLL
    for (uint tile = 0; tile < CHUNK_TILES; tile++)
        skipped[tile] = WF_ZERO_WORDS;
    if (skip)
        load_skip(&chunk, skip, 0, skipped);

    /* A loop keeps the seam within the instruction cache. It cannot index registers, so the later
     * chunks move up. */
    WF_NO_UNROLL
    for (uint left = BLOCKS / CHUNK; left; left--) {
        uint x[4 * CHUNK_TILES];
#if TAPS
        WF_UNROLL
        for (uint i = 0; i < 4 * PAIRS; i++) {
            if (i < 4 * CHUNK_TILES)
                x[i] = wf_add_packed(held[i % 4][i / 4], terms[0]);
            else
                held[i % 4][i / 4 - CHUNK_TILES] = held[i % 4][i / 4];
        }
#else
        wf_load_tensor(&chunk, (const WF_GLOBAL uint *)source, x);
#endif
        if (!TAPS && flags & BOARD_GATE)
            wf_gate_chunk(&chunk, (const WF_GLOBAL ushort *)vector, x);
        else if (vector)
            wf_shift_chunk(&chunk, vector, x);
        if (skip) {
            WF_UNROLL
            for (uint tile = 0; tile < CHUNK_TILES; tile++)
                wf_add_words(skipped[tile], x + 4 * tile);
            if (left > 1)
                load_skip(&chunk, skip, CHUNK_TILES, skipped);
        }
        if (flags & BOARD_SCALE_BIAS) {
            wf_store_tensor(&chunk, x, sum_tensor);
            wf_store_kept(&chunk, x, sum_kept);
            WF_UNROLL
            for (uint i = 0; i < 4 * CHUNK_TILES; i++)
                x[i] = wf_fma_packed(terms[1], x[i], terms[2]);
        }
        WF_UNROLL
        for (uint i = 0; i < 4 * CHUNK_TILES; i++)
            x[i] = wf_activate_packed(ACT, x[i]);
        wf_mask_chunk(&chunk, x);
        wf_store_transformed(&chunk, lanes, x, transformed);
        wf_store_plain(&chunk, x, plain);
        wf_store_kept(&chunk, x, kept);
        wf_store_tensor(&chunk, x, tensor);
        chunk.marks += 8 * CHUNK;
        chunk.first += 8 * CHUNK;
    }
}
