/* F(4x4,3x3) on one tile and two channels, and the layouts of its tensors.
 *   v   transformed input   [36][rows][STRIDE], or with TILES_LAST [36][STRIDE][rows]
 *   m   products            [36][rows][M_STRIDE]
 * A row is a tile of a position. Their count is padded to TILE_ALIGN; that padding is neither
 * written nor read here. Both tensors are fp16 if WINO_HALF is 1.
 *
 * Defines: HEIGHT, WIDTH, STRIDE, M_STRIDE, TILE_ALIGN, TILES_LAST, WINO_HALF. */
#ifndef WF_WINO_TILE_H
#define WF_WINO_TILE_H

#include "common/tensor.h"
#include "common/winograd.h"

#if WINO_HALF && TILES_LAST
#error "tiles come last in fp32 only"
#endif

#define POINTS (HEIGHT * WIDTH)
#define PAIRS (STRIDE / 2)
#define TILES_ACROSS WF_CEIL_DIV(WIDTH, 4)
#define TILES (WF_CEIL_DIV(HEIGHT, 4) * TILES_ACROSS)
#define wf_tile_rows(batch) WF_ROUND_UP((batch)*TILES, TILE_ALIGN)

#if WINO_HALF
typedef uint wino_pair;
#define get_wino wf_unpack
#define put_wino wf_pack
#else
typedef float2 wino_pair;
#define get_wino(v) (v)
#define put_wino(v) (v)
#endif

/* The point `down` and `across` from the tile's first, or -1 if that is off the board. */
WF_FN int wf_tile_point(uint tile, int down, int across) {
    uint row = tile / TILES_ACROSS * 4 + down, column = tile % TILES_ACROSS * 4 + across;
    bool inside = (HEIGHT % 4 == 0 && (uint)down < 4) || row < HEIGHT;
    inside = inside && ((WIDTH % 4 == 0 && (uint)across < 4) || column < WIDTH);
    return inside ? (int)(row * WIDTH + column) : -1;
}

WF_FN void wf_tile_out(const WF_GLOBAL wino_pair *m, uint rows, uint row, uint pair,
                       float2 y[4][4]) {
    m += (size_t)row * (M_STRIDE / 2) + pair;
    float2 across[4][6];
    WF_UNROLL
    for (uint i = 0; i < 6; i++) {
        float2 line[6], outputs[4];
        WF_UNROLL
        for (uint j = 0; j < 6; j++)
            line[j] = get_wino(m[(6 * i + j) * rows * (M_STRIDE / 2)]);
        wf_transform_out(line, outputs);
        WF_UNROLL
        for (uint j = 0; j < 4; j++)
            across[j][i] = outputs[j];
    }
    WF_UNROLL
    for (uint j = 0; j < 4; j++) {
        float2 outputs[4];
        wf_transform_out(across[j], outputs);
        WF_UNROLL
        for (uint i = 0; i < 4; i++)
            y[i][j] = outputs[i];
    }
}

/* `d` holds the tile and its border. */
WF_FN void wf_tile_in(float2 d[6][6], WF_GLOBAL wino_pair *v, uint rows, uint row, uint pair) {
    float2 across[6][6], points[6];
    WF_UNROLL
    for (uint i = 0; i < 6; i++) {
        wf_transform_in(d[i], points);
        WF_UNROLL
        for (uint j = 0; j < 6; j++)
            across[j][i] = points[j];
    }
    WF_UNROLL
    for (uint j = 0; j < 6; j++) {
        wf_transform_in(across[j], points);
        WF_UNROLL
        for (uint i = 0; i < 6; i++) {
#if TILES_LAST
            WF_GLOBAL float *to = (WF_GLOBAL float *)v + (size_t)2 * pair * rows + row;
            to[(6 * i + j) * STRIDE * rows] = points[i].x;
            to[(6 * i + j) * STRIDE * rows + rows] = points[i].y;
#else
            (v + (size_t)row * PAIRS + pair)[(6 * i + j) * rows * PAIRS] = put_wino(points[i]);
#endif
        }
    }
}

#endif
