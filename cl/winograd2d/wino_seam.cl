/* wino_seam: all that lies between the products of one F(4x4,3x3) convolution and the next: the
 * output transform, the epilogue and, with FUSE, the input transform. SE, SHIFT, SKIP, SUM,
 * SCALE_BIAS, ACT, MASK and RESULT switch the epilogue's steps. With PRODUCTS it first computes its
 * part of m. wino_tile.h gives the layouts of m and v.
 *   se1, se2  [SE_STRIDE][STRIDE] and [2 * CHANNELS][SE_STRIDE], with their biases
 *
 * A group takes BLOCK channels of one position at a time, and with FUSE keeps their whole board in
 * local memory, where the next tiles find their borders. SE needs the mean of every channel first.
 * So with SE a group has a whole position, and reads its products twice: the second read comes
 * mostly from cache, and neither registers nor the staged board grow with the channel count. */
#include "common/epilogue.h"
#include "winograd2d/wino_products.h"

#define BLOCK_PAIRS (BLOCK / 2)
#define BLOCKS WF_CEIL_DIV(STRIDE, BLOCK)
#define SE_STRIDE WF_ROUND_UP(SE, 16)

#if SE
#define SE_PARTS WF_MAX(GROUP / SE_STRIDE, 1) /* work-items that share a hidden unit */

/* Leaves each channel's mean over the board, bias included, in `means`. */
WF_FN void pool(const WF_GLOBAL wino_pair *m, const WF_GLOBAL float2 *bias, uint rows,
                uint position, WF_LOCAL_PTR float2 *parts, WF_LOCAL_PTR float2 *means) {
    WF_NO_UNROLL
    for (uint i = wf_item(); i < POOL_PARTS * PAIRS; i += GROUP) {
        float2 sum = WF_ZERO2, y[4][4];
        WF_NO_UNROLL
        for (uint tile = i / PAIRS; tile < TILES; tile += POOL_PARTS) {
            wf_tile_out(m, rows, position * TILES + tile, i % PAIRS, y);
            WF_UNROLL
            for (int at = 0; at < 16; at++)
                if (wf_tile_point(tile, at / 4, at % 4) >= 0)
                    sum = sum + y[at / 4][at % 4];
        }
        parts[i] = sum;
    }
    wf_barrier();
    for (uint pair = wf_item(); pair < PAIRS; pair += GROUP) {
        float2 sum = WF_ZERO2;
        for (uint part = 0; part < POOL_PARTS; part++)
            sum = sum + parts[part * PAIRS + pair];
        means[pair] = (1.0f / POINTS) * sum + bias[pair];
    }
    wf_barrier();
}

/* `gates` holds the means on entry, and on return [2][STRIDE]: each channel's gate and shift. */
WF_FN void excite(const WF_GLOBAL wf_value *se1, const WF_GLOBAL float *se1_bias,
                  const WF_GLOBAL wf_value *se2, const WF_GLOBAL float *se2_bias,
                  WF_LOCAL_PTR float *parts, WF_LOCAL_PTR float *hidden,
                  WF_LOCAL_PTR float *gates) {
    for (uint i = wf_item(); i < SE_STRIDE * SE_PARTS; i += GROUP) {
        float sum = 0.0f;
        WF_UNROLL_BY(8)
        for (uint c = i % SE_PARTS * 4; c < STRIDE; c += SE_PARTS * 4)
            sum += wf_dot4(wf_load4(se1 + i / SE_PARTS * STRIDE + c),
                           *(WF_LOCAL_PTR float4 *)(gates + c));
        parts[i] = sum;
    }
    wf_barrier();
    for (uint s = wf_item(); s < SE_STRIDE; s += GROUP) {
        float sum = se1_bias[s];
        for (uint part = 0; part < SE_PARTS; part++)
            sum += parts[s * SE_PARTS + part];
        hidden[s] = wf_activate(SE_ACT, sum);
    }
    wf_barrier();
    for (uint i = wf_item(); i < 2 * STRIDE; i += GROUP) {
        uint unit = i / STRIDE * CHANNELS + i % STRIDE;
        float sum = 0.0f;
        if (i % STRIDE < CHANNELS) {
            sum = se2_bias[unit];
            for (uint s = 0; s < SE_STRIDE; s += 4)
                sum += wf_dot4(wf_load4(se2 + unit * SE_STRIDE + s),
                               *(WF_LOCAL_PTR float4 *)(hidden + s));
        }
        gates[i] = i < STRIDE ? wf_sigmoid(sum) : sum;
    }
    wf_barrier();
}
#endif

/* What the steps after SE read and write. */
typedef struct {
    const WF_GLOBAL float2 *terms;
    const WF_GLOBAL wf_pair *skip;
    const WF_GLOBAL wf_value *mask;
    WF_GLOBAL wf_pair *sum, *result;
    WF_LOCAL_PTR wf_pair *stage;
} seam_tensors;

typedef struct {
    uint position, tile, pair, lane;
    float2 gain, offset;
} own_tile;

WF_FN void finish_row(seam_tensors to, own_tile own, int down, const float2 y[4]) {
    size_t board = (size_t)own.position * POINTS, base = board * PAIRS + own.pair;
    WF_UNROLL
    for (int across = 0; across < 4; across++) {
        int point = wf_tile_point(own.tile, down, across);
        if ((HEIGHT % 4 != 0 || WIDTH % 4 != 0) && point < 0)
            continue;
        float2 value = own.gain * y[across] + own.offset;
        if (SKIP)
            value = value + wf_get_pair(to.skip[base + point * PAIRS]);
        if (SUM)
            to.sum[base + point * PAIRS] = wf_put_pair(value);
        value = wf_scale_and_activate(value, to.terms + own.pair, PAIRS, SCALE_BIAS, ACT,
                                      MASK && wf_get(to.mask[(board + point) * 16]) == 0.0f);
        if (RESULT)
            to.result[base + point * PAIRS] = wf_put_pair(value);
        if (FUSE)
            to.stage[point * BLOCK_PAIRS + own.lane] = wf_put_pair(value);
    }
}

#if FUSE
/* The input transform of the board in `stage`, which holds the channels from `first_pair`. */
WF_FN void transform_stage(const WF_LOCAL_PTR wf_pair *stage, WF_GLOBAL wino_pair *v, uint rows,
                           uint position, uint first_pair, uint item) {
    WF_NO_UNROLL
    for (uint i = item; i < TILES * BLOCK_PAIRS; i += GROUP) {
        uint tile = TILES_LAST ? i % TILES : i / BLOCK_PAIRS;
        uint lane = TILES_LAST ? i / TILES : i % BLOCK_PAIRS;
        if (STRIDE % BLOCK != 0 && first_pair + lane >= PAIRS)
            continue;
        float2 d[6][6];
        WF_UNROLL
        for (int at = 0; at < 36; at++) {
            int point = wf_tile_point(tile, at / 6 - 1, at % 6 - 1);
            d[at / 6][at % 6] =
                point < 0 ? WF_ZERO2 : wf_get_pair(stage[point * BLOCK_PAIRS + lane]);
        }
        wf_tile_in(d, v, rows, position * TILES + tile, first_pair + lane);
    }
}
#endif

/* Addresses must seem to change with the turn, or AMD's and Intel's compilers work out a hundred of
 * them before the loop, and spill them. No batch has its highest bit set. */
WF_FN uint changing_zero(uint turn, uint batch) {
#if defined(__CUDACC_RTC__) || defined(__NV_CL_C_VERSION)
    return 0;
#else
    return (0 - (turn & (batch >> 31))) % GROUP;
#endif
}

#if PRODUCTS
#define M_QUALIFIED WF_GLOBAL wino_pair *
#else
#define M_QUALIFIED const WF_GLOBAL wino_pair *WF_RESTRICT
#endif

WF_KERNEL void wino_seam(M_QUALIFIED m, const WF_GLOBAL float2 *WF_RESTRICT terms,
                         const WF_GLOBAL wf_value *WF_RESTRICT se1,
                         const WF_GLOBAL float *WF_RESTRICT se1_bias,
                         const WF_GLOBAL wf_value *WF_RESTRICT se2,
                         const WF_GLOBAL float *WF_RESTRICT se2_bias,
                         EPILOGUE_TENSORS(wf_pair, WF_RESTRICT), WF_GLOBAL wino_pair *WF_RESTRICT v,
#if PRODUCTS
                         const WF_GLOBAL wf_quad *WF_RESTRICT v_in,
                         const WF_GLOBAL wf_quad *WF_RESTRICT weights, uint depth,
#endif
                         uint batch) {
#if SE || FUSE
    /* SE's gates and hidden units, then room for its partial sums, which the board replaces. */
    WF_LOCAL_BYTES(memory);
    WF_LOCAL_PTR float *gates = (WF_LOCAL_PTR float *)memory;
    WF_LOCAL_PTR float *scratch = gates + (SE ? 2 * STRIDE + SE_STRIDE : 0);
#endif
    uint rows = wf_tile_rows(batch), position = SE ? wf_group() : wf_group() / BLOCKS;
#if PRODUCTS
    wf_multiply_position(v_in, weights, (WF_GLOBAL wf_quad *)m, depth, rows, position,
                         SE ? 0 : wf_group() % BLOCKS * (BLOCK / 4), (SE ? STRIDE : BLOCK) / 4);
#endif
#if SE
    pool(m, terms, rows, position, (WF_LOCAL_PTR float2 *)scratch, (WF_LOCAL_PTR float2 *)gates);
    excite(se1, se1_bias, se2, se2_bias, scratch, gates + 2 * STRIDE, gates);
#endif

    seam_tensors to = {terms, skip, mask, sum, y};
#if FUSE
    to.stage = (WF_LOCAL_PTR wf_pair *)scratch;
#endif
    WF_NO_UNROLL
    for (uint turn = 0; turn < (SE ? BLOCKS : 1); turn++) {
        /* Backwards, because the channels pooled last are the likeliest to be still in cache. */
        uint first_pair = (SE ? BLOCKS - 1 - turn : wf_group() % BLOCKS) * BLOCK_PAIRS;
        uint zero = changing_zero(turn, batch), item = wf_item() | zero;
        rows |= zero;
        WF_NO_UNROLL
        for (uint i = item; i < TILES * BLOCK_PAIRS; i += GROUP) {
            uint tile = i / BLOCK_PAIRS, lane = i % BLOCK_PAIRS, pair = first_pair + lane;
            if (STRIDE % BLOCK != 0 && pair >= PAIRS)
                continue;
            float2 outputs[4][4], gain = wf_float2(1.0f, 1.0f), offset = terms[pair];
            wf_tile_out(m, rows, position * TILES + tile, pair, outputs);
#if SE
            gain = ((WF_LOCAL_PTR float2 *)gates)[pair];
            offset = gain * offset + ((WF_LOCAL_PTR float2 *)gates)[PAIRS + pair];
#endif
            if (SHIFT)
                offset = offset + wf_get_pair(shift[(size_t)position * PAIRS + pair]);
            own_tile own = {position, tile, pair, lane, gain, offset};
            /* A loop over these is too long for Intel's compiler to unroll. */
            finish_row(to, own, 0, outputs[0]);
            finish_row(to, own, 1, outputs[1]);
            finish_row(to, own, 2, outputs[2]);
            finish_row(to, own, 3, outputs[3]);
        }
#if FUSE
        wf_barrier();
        transform_stage(to.stage, v, rows, position, first_pair, item);
        if (SE)
            wf_barrier();
#endif
    }
}
