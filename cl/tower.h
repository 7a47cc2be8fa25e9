/* What the tower kernels share: 3x3 convolutions on 8x8 boards by F(4,3) along rows.
 *
 * A row of the board is two tiles. For each of the six points, the product takes the weights as its
 * left operand, and sums over the channels and the three vertical taps. Its columns are ordered
 * [row][quad][position in the quad][tile], for QUADS quads of four positions. A lane of the matrix
 * instructions then holds two channels of whole boards, and needs no other lane for the seam.
 *
 * Operands are kept as the instructions read them: lines of 16 channels in fp16, whose two halves
 * change places in lines 4 to 7 of every 8. Points are stored in the order 1, 2, 3, 4, 0, 5. One
 * point and 16 channels make a step.
 *   weights   [channels / 64][step][tap][64 lines]; of 16 lines, g is channel 2g and g + 8 is 2g +
 * 1 Each group of 4 * QUADS positions has its own workspace: v         [step][column] kept
 * [channels / 16][row][quad][2][lane], each four points of a pair of channels hidden    [channels /
 * 16][position][SE_STRIDE] in fp32
 *
 * SE needs the mean of every output channel, which no one group has. But that mean, and the hidden
 * layer's sum after it, are linear in the convolution's input: they follow from nine sums of each
 * input channel, one over the part of the board that each tap reads. So the layer before adds up
 * the hidden units, 16 channels at a time, and no group has to wait for the others' products.
 *
 * Defines: QUADS, ACT, SE_STRIDE (the widest SE layer, padded to 16, or 0). */
#ifndef WF_TOWER_H
#define WF_TOWER_H

#include "activation.h"
#include "mma.h"
#include "tower_layout.h"
#include "winograd.h"

#define POSITIONS (4 * QUADS)
#define ROW_BYTES (8 * QUADS * LINE_BYTES)
#define V_STEP_BYTES (8 * ROW_BYTES)
#define SQUEEZE_UNITS (9 * SE_STRIDE * 2) /* of 16 bytes, for 16 channels */
#define HIDDEN_FLOATS WF_MAX(POSITIONS *SE_STRIDE, 1)

#define TOWER_PARAMETERS                                                                           \
    const WF_GLOBAL wf_tower_layer *WF_RESTRICT layers,                                            \
        const WF_GLOBAL uint4 *WF_RESTRICT constants, WF_GLOBAL uchar *workspace,                  \
        WF_GLOBAL uint *WF_RESTRICT out_a, WF_GLOBAL uint *WF_RESTRICT out_b, uint first_layer,    \
        uint layer_count, uint tiles_across, uint workspace_bytes, uint batch

/* A warp's 16 output channels of one layer, for one group of positions. */
typedef struct {
    wf_tower_layer layer;
    const WF_GLOBAL uint4 *constants;
    WF_GLOBAL uchar *workspace;
    WF_GLOBAL uint *out;
    uint block; /* the channels, over 16 */
    uint first_position, batch;
} wf_work;

/* What the product is multiplied by, and what is added then. */
typedef struct {
    float2 gain, offset;
} wf_gate;

WF_FN WF_GLOBAL uchar *wf_area(const wf_work *work, uint place) {
    return work->workspace + place * POSITIONS;
}

WF_FN WF_GLOBAL uint4 *wf_kept_row(const wf_work *work, uint row, uint quad) {
    return (WF_GLOBAL uint4 *)wf_area(work, work->layer.kept) + work->block * (8 * QUADS * 64) +
           wf_lane() + (row * QUADS + quad) * 64;
}

/* Transforms a row of a lane's two channels, and stores it in `v`, which has `steps` to a point. */
WF_FN void wf_store_transformed(const float2 x[8], WF_GLOBAL uchar *v, uint steps, uint block,
                                uint row, uint quad) {
    const float2 left[6] = {WF_ZERO2, x[0], x[1], x[2], x[3], x[4]};
    const float2 right[6] = {x[3], x[4], x[5], x[6], x[7], WF_ZERO2};
    float2 points[2][6];
    wf_transform_in(left, points[0]);
    wf_transform_in(right, points[1]);
    v += block * V_STEP_BYTES + wf_swizzle(2 * wf_lane_t(), 4 * wf_lane_g());
    WF_UNROLL
    for (uint slot = 0; slot < 6; slot++) {
        WF_GLOBAL uchar *to = v + slot * steps * V_STEP_BYTES;
        to += row * ROW_BYTES + quad * 8 * LINE_BYTES;
        *(WF_GLOBAL uint *)to = wf_pack(points[0][wf_point_of(slot)]);
        *(WF_GLOBAL uint *)(to + LINE_BYTES) = wf_pack(points[1][wf_point_of(slot)]);
    }
}

WF_FN void wf_unpack4(uint4 words, float2 x[4]) {
    x[0] = wf_unpack(words.x);
    x[1] = wf_unpack(words.y);
    x[2] = wf_unpack(words.z);
    x[3] = wf_unpack(words.w);
}

/* The first half of the seam, on the product for one row of one board. */
WF_FN void wf_gate_row(const wf_work *work, wf_gate gate, const uint4 skip[2], float2 x[8]) {
    WF_UNROLL
    for (uint i = 0; i < 8; i++)
        x[i] = gate.gain * x[i] + gate.offset;
    if (work->layer.flags & LAYER_SKIP) {
        float2 kept[8];
        wf_unpack4(skip[0], kept);
        wf_unpack4(skip[1], kept + 4);
        WF_UNROLL
        for (uint i = 0; i < 8; i++)
            x[i] = x[i] + kept[i];
    }
}

/* The second half, which stores the row wherever it is needed and leaves it in `x`. */
WF_FN void wf_finish_row(const wf_work *work, uint row, uint quad, float2 x[8]) {
    uint flags = work->layer.flags;
    if (flags & LAYER_ACT) {
        WF_UNROLL
        for (uint i = 0; i < 8; i++)
            x[i] = wf_activate2(ACT, x[i]);
    }
    if (flags & LAYER_KEEP) {
        WF_UNROLL
        for (uint i = 0; i < 2; i++)
            wf_kept_row(work, row, quad)[32 * i] =
                wf_uint4(wf_pack(x[4 * i]), wf_pack(x[4 * i + 1]), wf_pack(x[4 * i + 2]),
                         wf_pack(x[4 * i + 3]));
    }
    if (flags & LAYER_NEXT)
        wf_store_transformed(x, wf_area(work, work->layer.v_out), work->layer.channels / 16,
                             work->block, row, quad);
    if (flags & (LAYER_OUT_A | LAYER_OUT_B)) {
        uint position = work->first_position + 4 * quad + wf_lane_t();
        uint pairs = work->layer.out_stride / 2, pair = 8 * work->block + wf_lane_g();
        WF_GLOBAL uint *out = work->out + (size_t)(position * 64 + row * 8) * pairs + pair;
        if (position < work->batch && pair < pairs) {
            WF_UNROLL
            for (uint i = 0; i < 8; i++)
                out[i * pairs] = wf_pack(x[i]);
        }
    }
}

/* The group adds up and activates the hidden units of its positions. A barrier must follow. */
WF_FN void wf_sum_hidden(const wf_work *work, WF_LOCAL_PTR float *hidden) {
#if SE_STRIDE
    const WF_GLOBAL float *parts = (WF_GLOBAL float *)wf_area(work, work->layer.hidden_in);
    const WF_GLOBAL float *bias = (const WF_GLOBAL float *)(work->constants + work->layer.se_bias);
    for (uint i = wf_item(); i < HIDDEN_FLOATS; i += GROUP) {
        float sum = bias[i % SE_STRIDE];
        WF_UNROLL_BY(8)
        for (uint block = 0; block < work->layer.steps; block += 4) {
            const WF_GLOBAL float *part = parts + block * HIDDEN_FLOATS + i;
            sum += (part[0] + part[HIDDEN_FLOATS]) +
                   (part[2 * HIDDEN_FLOATS] + part[3 * HIDDEN_FLOATS]);
        }
        hidden[i] = wf_activate(work->layer.se_act, sum);
    }
#endif
}

/* The lane's gate for each quad. The bias is [3][channels]: the convolution's, then SE's for the
 * gates and for the shifts. SE's weights are [2][channels][SE_STRIDE]. */
WF_FN void wf_open_gates(const wf_work *work, wf_lanes lanes, const WF_LOCAL_PTR float *hidden,
                         wf_gate gates[QUADS]) {
    uint pairs = work->layer.channels / 2, pair = 8 * work->block + wf_lane_g();
    const WF_GLOBAL float2 *bias = (const WF_GLOBAL float2 *)(work->constants + work->layer.bias);
    WF_UNROLL
    for (uint quad = 0; quad < QUADS; quad++) {
        gates[quad].gain = wf_float2(1.0f, 1.0f);
        gates[quad].offset = bias[pair];
    }
#if SE_STRIDE
    if (!(work->layer.flags & LAYER_SE))
        return;
    /* Column 2t + quad of this small product is position t of that quad. */
    hidden += (wf_lane_g() % QUADS * 4 + wf_lane_g() / 2) * SE_STRIDE + 4 * wf_lane_t();
    float sums[2][4];
    WF_UNROLL
    for (uint kind = 0; kind < 2; kind++) {
        const WF_GLOBAL uint2 *weights =
            (const WF_GLOBAL uint2 *)(work->constants + work->layer.se_weights) +
            (kind * pairs + pair) * (SE_STRIDE / 2) + wf_lane_t();
        float2 start = bias[(1 + kind) * pairs + pair];
        sums[kind][0] = sums[kind][1] = start.x;
        sums[kind][2] = sums[kind][3] = start.y;
        WF_UNROLL
        for (uint s = 0; s < SE_STRIDE; s += 16) {
            uint2 even = weights[s / 4], odd = weights[(SE_STRIDE + s) / 4];
            uint2 units = wf_uint2(wf_pack(wf_float2(hidden[s], hidden[s + 1])),
                                   wf_pack(wf_float2(hidden[s + 2], hidden[s + 3])));
            wf_mma(lanes, sums[kind], wf_uint4(even.x, odd.x, even.y, odd.y), units);
        }
    }
    WF_UNROLL
    for (uint quad = 0; quad < QUADS; quad++) {
        float2 gain = wf_float2(wf_sigmoid(sums[0][quad]), wf_sigmoid(sums[0][2 + quad]));
        gates[quad].gain = gain;
        gates[quad].offset =
            gain * gates[quad].offset + wf_float2(sums[1][quad], sums[1][2 + quad]);
    }
#endif
}

/* The sums of what the left, middle and right taps read of one row. */
WF_FN void wf_sum_row(const float2 x[8], float2 sums[3]) {
    float2 inner = ((x[1] + x[2]) + (x[3] + x[4])) + (x[5] + x[6]);
    sums[0] = inner + x[0];
    sums[1] = sums[0] + x[7];
    sums[2] = inner + x[7];
}

/* Those sums over all rows, and for the first and the last. `all` starts at zero. */
typedef struct {
    float2 all[3], first[3], last[3];
} wf_regions;

WF_FN void wf_add_row(uint row, const float2 sums[3], wf_regions *regions) {
    WF_UNROLL
    for (uint i = 0; i < 3; i++) {
        regions->all[i] = regions->all[i] + sums[i];
        if (row == 0)
            regions->first[i] = sums[i];
        if (row % 2)
            regions->last[i] = sums[i];
    }
}

/* What each tap reads, as a mean over the board. */
WF_FN void wf_pack_means(const wf_regions *regions, uint means[9]) {
    WF_UNROLL
    for (uint i = 0; i < 3; i++) {
        means[i] = wf_pack((1.0f / 64) * (regions->all[i] - regions->last[i]));
        means[3 + i] = wf_pack((1.0f / 64) * regions->all[i]);
        means[6 + i] = wf_pack((1.0f / 64) * (regions->all[i] - regions->first[i]));
    }
}

/* The warp's share of the next layer's hidden units, stored if `store` is set. The weights are
 * [channels / 16][tap][SE_STRIDE / 16][lane], each the lane's words of a left operand. */
WF_FN void wf_squeeze(const wf_work *work, wf_lanes lanes, uint means[QUADS][9], bool store) {
#if SE_STRIDE
    const WF_GLOBAL uint4 *weights =
        work->constants + work->layer.squeeze + work->block * SQUEEZE_UNITS + wf_lane();
    uint2 columns[9];
    WF_UNROLL
    for (uint tap = 0; tap < 9; tap++) {
        WF_UNROLL
        for (uint quad = 0; quad < QUADS; quad++) {
            uint own = means[quad][tap], from = 4 * wf_lane_t() + wf_lane_g() / 2;
            uint2 words = wf_uint2(wf_shuffle(lanes, own, from), wf_shuffle(lanes, own, from + 16));
            if (quad == 0 || wf_lane_g() % 2)
                columns[tap] = words;
        }
    }
    WF_GLOBAL float *parts = (WF_GLOBAL float *)wf_area(work, work->layer.hidden_out) +
                             work->block * HIDDEN_FLOATS + wf_lane_t() * SE_STRIDE + wf_lane_g();
    WF_UNROLL_BY(2)
    for (uint s = 0; s < SE_STRIDE; s += 16) {
        float sums[4] = {0.0f};
        WF_UNROLL
        for (uint tap = 0; tap < 9; tap++)
            wf_mma(lanes, sums, weights[(tap * SE_STRIDE + s) * 2], columns[tap]);
        WF_UNROLL
        for (uint quad = 0; quad < QUADS && store; quad++) {
            parts[4 * quad * SE_STRIDE + s] = sums[quad];
            parts[4 * quad * SE_STRIDE + s + 8] = sums[2 + quad];
        }
    }
#endif
}

#endif
