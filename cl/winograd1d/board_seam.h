/* The seam of board.cl, on CHUNK blocks of columns at a time. They hold whole rows, so a tile finds
 * its neighbours in its own lane or the next. `x` is [block][tile][4], as packed channel pairs. */
#ifndef WF_BOARD_SEAM_H
#define WF_BOARD_SEAM_H

#include "winograd1d/board_layout.h"
#include "winograd1d/lines.h"

#define TILES WF_CEIL_DIV(WIDTH, 4) /* in a row */
#define MARGIN wf_board_margin(TILES)
#define CHUNK_TILES (2 * CHUNK) /* that a lane has */
#if 8 * CHUNK % TILES || BLOCKS % CHUNK
#error "a chunk is whole rows, and a group has whole chunks"
#endif

/* A mark describes a column. Its `y` is the index of the tile's first point in the batch, and its
 * `x` has these bits. */
#define MARK_LIVE 1      /* and the next three: the point is on the board, and not masked */
#define MARK_INSIDE 16   /* and the next three: the point is on the board */
#define MARK_FIRST 256   /* of its row */
#define MARK_LAST 512    /* of its row */
#define MARK_POSITION 10 /* the shift of the position's number */

/* A warp's 16 channels, from some column on. */
typedef struct {
    const WF_LOCAL_PTR uint2 *marks; /* from the lane's first tile */
    uint block;                      /* the channels, over 16 */
    uint channels;                   /* of the layer */
    uint first, columns;             /* that column, and those of a tensor; both count the margin */
} wf_chunk;

WF_FN uint2 wf_make_mark(uint column, const WF_GLOBAL ushort *mask, uint batch) {
    uint tile = column % TILES, row = column / TILES % (HEIGHT + 1);
    uint position = column / (TILES * (HEIGHT + 1));
    uint point = (position * HEIGHT + row) * WIDTH + 4 * tile;
    uint bits = (tile == 0 ? MARK_FIRST : 0) | (tile == TILES - 1 ? MARK_LAST : 0);
    WF_UNROLL
    for (uint i = 0; i < 4; i++) {
        if (position < batch && row < HEIGHT && 4 * tile + i < WIDTH) {
            bool live = !mask || mask[(size_t)(point + i) * 16] & 0x7fff;
            bits |= (MARK_INSIDE | (live ? MARK_LIVE : 0)) << i;
        }
    }
    return wf_uint2(bits | (position < batch ? position : 0) << MARK_POSITION, point);
}

WF_FN uint2 wf_mark(const wf_chunk *chunk, uint tile) {
    return chunk->marks[tile / 2 * 8 + tile % 2];
}

WF_FN uint wf_own_pair(const wf_chunk *chunk) {
    return 8 * chunk->block + wf_lane_g();
}

/* Of an ordinary tensor. */
WF_FN uint wf_stored_pairs(const wf_chunk *chunk) {
    return WF_ROUND_UP(chunk->channels, 16) / 2;
}

WF_FN void wf_load_tensor(const wf_chunk *chunk, const WF_GLOBAL uint *tensor, uint *x) {
    uint pairs = wf_stored_pairs(chunk);
    WF_UNROLL
    for (uint i = 0; i < 4 * CHUNK_TILES; i++) {
        uint2 mark = wf_mark(chunk, i / 4);
        bool present = wf_own_pair(chunk) < pairs && mark.x & MARK_INSIDE << i % 4;
        x[i] = present ? tensor[(size_t)(mark.y + i % 4) * pairs + wf_own_pair(chunk)] : 0;
    }
}

WF_FN void wf_store_tensor(const wf_chunk *chunk, const uint *x, WF_GLOBAL uint *tensor) {
    uint pairs = wf_stored_pairs(chunk);
    if (!tensor || 8 * chunk->block >= pairs)
        return;
    tensor += wf_own_pair(chunk);
    WF_UNROLL
    for (uint i = 0; i < 4 * CHUNK_TILES; i++) {
        uint2 mark = wf_mark(chunk, i / 4);
        if (mark.x & MARK_INSIDE << i % 4)
            tensor[(size_t)(mark.y + i % 4) * pairs] = x[i];
    }
}

/* The place of the lane's first tile in a kept tensor. Its others follow 32 apart. */
WF_FN size_t wf_kept_place(const wf_chunk *chunk) {
    return ((size_t)chunk->block * chunk->columns + chunk->first) * 8 + wf_lane();
}

WF_FN void wf_store_kept(const wf_chunk *chunk, const uint *x, WF_GLOBAL uint4 *kept) {
    if (!kept)
        return;
    kept += wf_kept_place(chunk);
    WF_UNROLL
    for (uint tile = 0; tile < CHUNK_TILES; tile++)
        kept[32 * tile] = wf_words_of(x + 4 * tile);
}

WF_FN void wf_shift_chunk(const wf_chunk *chunk, const WF_GLOBAL uint *vector, uint *x) {
    uint pairs = wf_stored_pairs(chunk);
    if (8 * chunk->block >= pairs)
        return;
    WF_UNROLL
    for (uint tile = 0; tile < CHUNK_TILES; tile++) {
        uint shift = vector[(wf_mark(chunk, tile).x >> MARK_POSITION) * pairs + wf_own_pair(chunk)];
        wf_add_words(wf_uint4(shift, shift, shift, shift), x + 4 * tile);
    }
}

/* The shifts may start at an odd place, so this reads single halves. */
WF_FN void wf_gate_chunk(const wf_chunk *chunk, const WF_GLOBAL ushort *vector, uint *x) {
    uint c = 2 * wf_own_pair(chunk), count = chunk->channels;
    if (c >= count)
        return;
    uint next = c + 1 < count;
    WF_UNROLL
    for (uint tile = 0; tile < CHUNK_TILES; tile++) {
        const WF_GLOBAL ushort *z =
            vector + (wf_mark(chunk, tile).x >> MARK_POSITION) * WF_ROUND_UP(2 * count, 16) + c;
        uint gain = wf_pack(
            wf_float2(wf_sigmoid(wf_float_of_half(z[0])), wf_sigmoid(wf_float_of_half(z[next]))));
        uint shift = z[count] | (uint)z[count + next] << 16;
        WF_UNROLL
        for (uint i = 0; i < 4; i++)
            x[4 * tile + i] = wf_fma_packed(gain, x[4 * tile + i], shift);
    }
}

/* A choice and not a product, so that no infinity off the board can get through. */
WF_FN void wf_mask_chunk(const wf_chunk *chunk, uint *x) {
    WF_UNROLL
    for (uint i = 0; i < 4 * CHUNK_TILES; i++)
        x[i] = wf_mark(chunk, i / 4).x & MARK_LIVE << i % 4 ? x[i] : 0;
}

/* Operands have their channels padded to 32, which may leave this warp's out. */
WF_FN uint wf_operand_steps(uint channels) {
    return WF_ROUND_UP(channels, 32) / 16;
}

WF_FN size_t wf_slot_bytes(const wf_chunk *chunk) {
    return (size_t)wf_operand_steps(chunk->channels) * chunk->columns * LINE_BYTES;
}

WF_FN size_t wf_operand_place(const wf_chunk *chunk) {
    return ((size_t)chunk->block * chunk->columns + chunk->first) * LINE_BYTES + wf_own_line();
}

#define wf_tile_bytes(tile) ((tile) / 2 * BLOCK_BYTES + (tile) % 2 * LINE_BYTES)

WF_FN void wf_store_plain(const wf_chunk *chunk, const uint *x, WF_GLOBAL uchar *v) {
    if (!v || chunk->block >= wf_operand_steps(chunk->channels))
        return;
    v += wf_operand_place(chunk);
    WF_UNROLL
    for (uint i = 0; i < 4 * CHUNK_TILES; i++)
        *(WF_GLOBAL uint *)(v + i % 4 * wf_slot_bytes(chunk) + wf_tile_bytes(i / 4)) = x[i];
}

/* Where the last tile of a row is not full, rows need no parting: its last point is a zero, and
 * what follows it reaches only an output that is off the board. */
WF_FN uint wf_unless_marked(const wf_chunk *chunk, uint tile, uint mark, uint value) {
    return WIDTH % 4 == 0 && wf_mark(chunk, tile).x & mark ? 0 : value;
}

WF_FN void wf_store_transformed(const wf_chunk *chunk, wf_lanes lanes, const uint *x,
                                WF_GLOBAL uchar *v) {
    if (!v)
        return;
    uint t = wf_lane_t(), before[CHUNK], after[CHUNK];
    WF_UNROLL
    for (uint i = 0; i < CHUNK; i++) {
        uint last = t < 3 ? x[8 * i + 7] : i > 0 ? x[8 * i - 1] : 0;
        uint first = t > 0 ? x[8 * i] : i + 1 < CHUNK ? x[8 * i + 8] : 0;
        before[i] = wf_shuffle(lanes, last, wf_lane() - t + (t + 3) % 4);
        after[i] = wf_shuffle(lanes, first, wf_lane() - t + (t + 1) % 4);
    }
    if (chunk->block >= wf_operand_steps(chunk->channels))
        return;
    v += wf_operand_place(chunk);
    WF_UNROLL
    for (uint tile = 0; tile < CHUNK_TILES; tile++) {
        uint left = tile % 2 ? x[4 * tile - 1] : before[tile / 2];
        uint right = tile % 2 ? after[tile / 2] : x[4 * tile + 4];
        wf_store_tile(wf_unless_marked(chunk, tile, MARK_FIRST, left), x + 4 * tile,
                      wf_unless_marked(chunk, tile, MARK_LAST, right), v, wf_slot_bytes(chunk),
                      wf_tile_bytes(tile));
    }
    /* The margin is the row of zeros above the first board. */
    WF_NO_UNROLL
    for (uint i = 0; i < 6 * MARGIN / 4 && chunk->first == MARGIN; i++)
        *(WF_GLOBAL uint *)(v - MARGIN * LINE_BYTES + i % 6 * wf_slot_bytes(chunk) +
                            wf_tile_bytes(i / 6)) = 0;
}

#endif
