/* The products of F(4x4,3x3) for one position, inside the kernel of their seam. That saves a
 * launch, but every position reads the weights for itself, so it suits small batches and narrow
 * layers. The operands lie as for gemm.cl. */
#ifndef WF_WINO_PRODUCTS_H
#define WF_WINO_PRODUCTS_H

#include "winograd2d/wino_tile.h"

#define TILE_QUADS WF_CEIL_DIV(TILES, 4)

WF_FN float4 add_products(float4 sum, float4 a, const float4 b[4]) {
    return sum + a.x * b[0] + a.y * b[1] + a.z * b[2] + a.w * b[3];
}

/* Stores `quads` quads of channels in `m`, for the group to read. A work-item takes one of them, at
 * one point of four tiles. */
WF_FN void wf_multiply_position(const WF_GLOBAL wf_quad *v, const WF_GLOBAL wf_quad *weights,
                                WF_GLOBAL wf_quad *m, uint depth, uint rows, uint position,
                                uint first_quad, uint quads) {
    WF_NO_UNROLL
    for (uint i = wf_item(); i < 36 * TILE_QUADS * quads; i += GROUP) {
        uint quad = first_quad + i % quads, tile = i / quads % TILE_QUADS * 4;
        uint point = i / (quads * TILE_QUADS), row = point * rows + position * TILES;
        if (quad >= STRIDE / 4)
            continue;
        const WF_GLOBAL wf_quad *column = weights + (size_t)point * depth * (STRIDE / 4) + quad;
        float4 acc[4] = {WF_ZERO4, WF_ZERO4, WF_ZERO4, WF_ZERO4};
        WF_UNROLL_BY(4)
        for (uint k = 0; k < depth / 16 * 4; k++) {
            float4 b[4];
            WF_UNROLL
            for (uint j = 0; j < 4; j++)
                b[j] = wf_get_quad(column[(4 * k + j) * (STRIDE / 4)]);
            WF_UNROLL
            for (uint j = 0; j < 4; j++) {
                size_t line = row + min(tile + j, TILES - 1u);
                acc[j] = add_products(acc[j], wf_get_quad(v[line * (depth / 4) + k]), b);
            }
        }
        WF_UNROLL
        for (uint j = 0; j < 4; j++)
            if (tile + j < TILES)
                m[(size_t)(row + tile + j) * (STRIDE / 4) + quad] = wf_put_quad(acc[j]);
    }
    wf_barrier_global();
}

#endif
