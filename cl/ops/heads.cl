/* heads: several of the network's outputs in one launch. Each wf_head of heads_layout.h is either a
 * gather, or a 1x1 convolution and two dense layers with their activations. Weights are laid out as
 * in conv.h. A group computes one head for HEAD_POSITIONS positions.
 *
 * Defines: POINTS; FLAT_PITCH, the bytes that hold one position after the convolution; HIDDEN, the
 * widest first dense layer; ACT, the activation of the convolutions. */
#include "arch/half_sums.h"
#include "common/activation.h"
#include "common/tensor.h"
#include "ops/heads_layout.h"

#define WARPS (GROUP / 32)
#define POINT_TILES WF_CEIL_DIV(POINTS, 16)
#define DEPTH 2 /* runs of 32 channels whose loads are in flight at once */

#if !HALF || WARPS != HEAD_POSITIONS || LOCAL_BYTES != HEAD_POSITIONS * (FLAT_PITCH + 4 * HIDDEN)
#error "heads needs fp16 and one warp for each position"
#endif

WF_FN uint4 load8(const WF_GLOBAL wf_value *p, bool wanted) {
    return wanted ? *(const WF_GLOBAL uint4 *)p : WF_ZERO_WORDS;
}

/* Returns 0 if every stored value is finite, else NaN. */
WF_FN float gather(const wf_head *head, const WF_GLOBAL uint4 *constants,
                   const WF_GLOBAL wf_value *x, uint positions, WF_GLOBAL float *y) {
    const WF_GLOBAL int *indices = (const WF_GLOBAL int *)(constants + head->weights[0]);
    float witness = 0.0f;
    /* Loads with no conditions on them are all in flight together. */
    for (uint first = wf_item(); first < head->count; first += 4 * GROUP) {
        int at[4];
        wf_value values[4][HEAD_POSITIONS];
        WF_UNROLL
        for (uint j = 0; j < 4; j++)
            at[j] = indices[min(first + j * GROUP, head->count - 1)];
        WF_UNROLL
        for (uint j = 0; j < 4; j++) {
            WF_UNROLL
            for (uint p = 0; p < HEAD_POSITIONS; p++)
                values[j][p] = x[min(p, positions - 1) * POINTS * head->stride + max(at[j], 0)];
        }
        WF_UNROLL
        for (uint j = 0; j < 4; j++) {
            WF_UNROLL
            for (uint p = 0; p < HEAD_POSITIONS; p++) {
                if (p < positions && first + j * GROUP < head->count) {
                    float value = at[j] < 0 ? 0.0f : wf_get(values[j][p]);
                    y[p * head->count + first + j * GROUP] = value;
                    witness = wf_witness(witness, value);
                }
            }
        }
    }
    return witness;
}

/* A warp takes 16 points and 32 planes at a time. */
WF_FN void convolve(const wf_head *head, const WF_GLOBAL uint4 *constants, wf_lanes lanes,
                    const WF_GLOBAL wf_value *x, uint positions, WF_LOCAL_PTR uchar *flat) {
    const WF_GLOBAL wf_value *weights = (const WF_GLOBAL wf_value *)(constants + head->weights[0]);
    const WF_GLOBAL float2 *bias = (const WF_GLOBAL float2 *)(constants + head->bias[0]);
    uint stride = head->stride, across = WF_CEIL_DIV(head->planes, 32), warp = wf_warp();
    for (uint first = 0; first < positions * POINT_TILES * across; first += WARPS) {
        uint task = first + warp, position = task / (POINT_TILES * across);
        uint point = task % POINT_TILES * 16 + wf_lane_g(),
             plane = task / POINT_TILES % across * 32;
        const WF_GLOBAL wf_value *row = x + (position * POINTS + point) * stride;
        wf_accumulator acc[4] = {WF_ZERO_ACCUMULATOR};
        for (uint c0 = 0; c0 < stride; c0 += 32 * DEPTH) {
            uint4 a[DEPTH][2], b[DEPTH][4];
            WF_UNROLL
            for (uint d = 0; d < DEPTH; d++) {
                uint c = c0 + 32 * d + 8 * wf_lane_t();
                bool wanted = c < stride && position < positions;
                WF_UNROLL
                for (uint i = 0; i < 2; i++)
                    a[d][i] = load8(row + 8 * i * stride + c, wanted && point + 8 * i < POINTS);
                WF_UNROLL
                for (uint j = 0; j < 4; j++)
                    b[d][j] = load8(weights + (plane + 8 * j + wf_lane_g()) * stride + c,
                                    wanted && plane + 8 * j < head->planes);
            }
            WF_UNROLL
            for (uint i = 0; i < 4 * DEPTH; i++)
                wf_sum_products32(lanes, acc + i % 4, a[i / 4][0], a[i / 4][1], b[i / 4][i % 4]);
        }
        WF_UNROLL
        for (uint i = 0; i < 8; i++) {
            uint p = point + i % 2 * 8, c = plane + i / 2 * 8 + 2 * wf_lane_t();
            if (position >= positions || p >= POINTS || c >= head->planes)
                continue;
            *(WF_LOCAL_PTR uint *)(flat + position * FLAT_PITCH + 2 * (p * head->planes + c)) =
                wf_pack(wf_activate2(ACT, wf_read_row(acc[i / 2], i % 2) + bias[c / 2]));
        }
    }
}

/* A warp takes 16 hidden units at a time, with the positions as columns. */
WF_FN void first_dense(const wf_head *head, const WF_GLOBAL uint4 *constants, wf_lanes lanes,
                       const WF_LOCAL_PTR uchar *flat, uint positions, WF_LOCAL_PTR float *hidden) {
    const WF_GLOBAL wf_value *weights = (const WF_GLOBAL wf_value *)(constants + head->weights[1]);
    const WF_GLOBAL float *bias = (const WF_GLOBAL float *)(constants + head->bias[1]);
    uint depth = POINTS * head->planes, warp = wf_warp();
    flat += wf_lane_g() * FLAT_PITCH;
    for (uint first = 0; first < head->hidden; first += 16 * WARPS) {
        uint unit = first + 16 * warp + wf_lane_g();
        wf_accumulator acc = WF_ZERO_ACCUMULATOR;
        for (uint k0 = 0; k0 < depth; k0 += 128 * DEPTH) {
            uint4 a[4 * DEPTH][2];
            WF_UNROLL
            for (uint i = 0; i < 8 * DEPTH; i++) {
                uint k = k0 + i / 2 * 32 + 8 * wf_lane_t();
                a[i / 2][i % 2] = load8(weights + (unit + i % 2 * 8) * depth + k,
                                        k < depth && unit < head->hidden);
            }
            WF_UNROLL
            for (uint d = 0; d < 4 * DEPTH; d++) {
                uint k = k0 + 32 * d + 8 * wf_lane_t();
                uint4 column = k < depth && wf_lane_g() < positions
                                   ? *(const WF_LOCAL_PTR uint4 *)(flat + 2 * k)
                                   : WF_ZERO_WORDS;
                wf_sum_products32(lanes, &acc, a[d][0], a[d][1], column);
            }
        }
        WF_UNROLL
        for (uint i = 0; i < 4 && unit < head->hidden; i++)
            hidden[(2 * wf_lane_t() + i % 2) * HIDDEN + unit + i / 2 * 8] =
                wf_activate(head->act[1], wf_read_out(acc, i) + bias[unit + i / 2 * 8]);
    }
}

/* A warp takes one position, and four of its lanes one output. Returns what it has written. */
WF_FN float last_dense(const wf_head *head, const WF_GLOBAL uint4 *constants, wf_lanes lanes,
                       const WF_LOCAL_PTR float *hidden, uint positions, WF_GLOBAL float *y) {
    const WF_GLOBAL wf_value *weights = (const WF_GLOBAL wf_value *)(constants + head->weights[2]);
    const WF_GLOBAL float *bias = (const WF_GLOBAL float *)(constants + head->bias[2]);
    uint position = wf_warp(), output = wf_lane_g();
    float sum = 0.0f;
    WF_UNROLL_BY(8)
    for (uint k = 4 * wf_lane_t(); k < head->hidden; k += 16)
        sum += wf_dot4(wf_load4(weights + output * head->hidden + k),
                       *(const WF_LOCAL_PTR float4 *)(hidden + position * HIDDEN + k));
    for (uint other = 1; other < 4; other *= 2)
        sum += wf_float_of_bits(wf_shuffle(lanes, wf_bits_of_float(sum), wf_lane() ^ other));
    sum += bias[output];

    float result = wf_activate(head->act[2], sum);
    if (head->act[2] == HEAD_SOFTMAX) {
        float total = 0.0f; /* may overflow, and then the result is rightly 0 */
        for (uint i = 0; i < head->count; i++)
            total +=
                wf_exp(wf_float_of_bits(wf_shuffle(lanes, wf_bits_of_float(sum), 4 * i)) - sum);
        result = 1.0f / total;
    }
    if (position >= positions || output >= head->count || wf_lane_t() != 0)
        return 0.0f;
    return y[position * head->count + output] = result;
}

WF_KERNEL void heads(const WF_GLOBAL wf_head *WF_RESTRICT table,
                     const WF_GLOBAL uint4 *WF_RESTRICT constants,
                     const WF_GLOBAL wf_value *WF_RESTRICT source_a,
                     const WF_GLOBAL wf_value *WF_RESTRICT source_b, WF_GLOBAL float *y0,
                     wf_u64 offset0, WF_GLOBAL float *y1, wf_u64 offset1, WF_GLOBAL float *y2,
                     wf_u64 offset2, WF_GLOBAL float *y3, wf_u64 offset3, ALARM_PARAMETERS,
                     uint head_count, uint batch) {
    WF_LOCAL_BYTES(flat);
    WF_LANES(lanes);
    WF_LOCAL_PTR float *hidden = (WF_LOCAL_PTR float *)(flat + HEAD_POSITIONS * FLAT_PITCH);
    uint index = wf_group() % head_count;
    wf_head head = table[index];
    uint first = wf_group() / head_count * HEAD_POSITIONS;
    uint positions = min(batch - first, (uint)HEAD_POSITIONS);
    const WF_GLOBAL wf_value *x =
        (head.source ? source_b : source_a) + (size_t)first * POINTS * head.stride;
    WF_GLOBAL float *y = index == 0   ? y0 + offset0 / 4
                         : index == 1 ? y1 + offset1 / 4
                         : index == 2 ? y2 + offset2 / 4
                                      : y3 + offset3 / 4;
    y += first * head.count;

    if (!head.planes) {
        wf_alarm_unless_finite(gather(&head, constants, x, positions, y));
        return;
    }
    for (uint at = 64 * wf_item(); at < positions * POINTS * head.stride; at += 64 * GROUP)
        wf_prefetch(x + at);
    for (uint at = head.weights[0] + 8 * wf_item(); first == 0 && at < head.bias[2];
         at += 8 * GROUP)
        wf_prefetch(constants + at);
    convolve(&head, constants, lanes, x, positions, flat);
    wf_barrier();
    first_dense(&head, constants, lanes, flat, positions, hidden);
    wf_barrier();
    wf_alarm_unless_finite(last_dense(&head, constants, lanes, hidden, positions, y));
}
