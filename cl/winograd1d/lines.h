/* What the tower and board kernels share: F(4,3) along rows on packed halves, and its operands.
 *
 * For each of the six points, a product takes the weights as its left operand, and sums over the
 * channels and the three vertical taps. Each of its columns is a tile: four neighbours in a row. A
 * lane of the matrix instructions holds two channels of two tiles in each block of eight columns.
 *
 * Operands are kept as the lines of swizzle.h. Points are stored in the order 1, 2, 3, 4, 0, 5, and
 * a place in that order is a slot. One slot and 16 channels make a step.
 *   weights   [channels / 64][step][tap][64 lines]. Of 16 lines, g is channel 2g, and g + 8 is the
 *             channel after it. Unless they are STAGED_WEIGHTS, the same bytes hold each lane's
 *             four words of mma.h in turn
 *   v         [step][column]
 *
 * The seam works in fp16 on two channels at once. The matrix units rest meanwhile, and fp32 would
 * take three times the instructions. */
#ifndef WF_LINES_H
#define WF_LINES_H

#include "arch/async.h"
#include "common/activation.h"
#include "common/winograd.h"
#include "winograd1d/tower_layout.h"

#define STAGED_WEIGHTS (PTX >= 80) /* they pass through local memory */
#define BLOCK_BYTES (8 * LINE_BYTES)

/* Where the lane's first tile lies in a block. */
#define wf_own_line() wf_swizzle(2 * wf_lane_t(), 4 * wf_lane_g())

/* Unlike a maximum, both forms make NaN of minus infinity. */
WF_FN uint wf_relu_packed(uint x) {
#if PTX >= 80 && !EMULATE
    asm("fma.rn.relu.f16x2 %0, %0, %1, %0;" : "+r"(x) : "r"(0));
    return x;
#else
    return wf_add_times(0.5f, x & 0x7fff7fff, wf_add_times(0.5f, x, 0));
#endif
}

#define STAYS_PACKED(kind)                                                                         \
    ((kind) <= ACT_RELU || (kind) == ACT_GELU || (kind) == ACT_GELU_TANH ||                        \
     (kind) == ACT_HARD_SWISH || (kind) >= ACT_LEAKY_RELU)

#define wf_both(value) wf_pack(wf_float2(value, value))

/* x * (1 + tanh(x * (a + b * x * x))) / 2 */
WF_FN uint wf_gelu_packed(float a, float b, uint x) {
    uint u = wf_fma_packed(x, wf_add_times(b, wf_fma_packed(x, x, 0), wf_both(a)), 0);
#if EMULATE
    u = wf_pack(tanh(wf_unpack(u)));
#else
    asm("tanh.approx.f16x2 %0, %0;" : "+r"(u));
#endif
    return wf_fma_packed(x, wf_add_times(0.5f, u, wf_both(0.5f)), 0);
}

WF_FN uint wf_hard_swish_packed(uint x) {
    uint gate = wf_both(0.5f);
#if EMULATE
    gate = wf_pack(clamp(wf_unpack(wf_add_times(1.0f / 6, x, gate)), 0.0f, 1.0f));
#else
    asm("fma.rn.sat.f16x2 %0, %1, %2, %0;" : "+r"(gate) : "r"(x), "r"(wf_both(1.0f / 6)));
#endif
    return wf_fma_packed(x, gate, 0);
}

/* GELU's own constants bring the form with tanh within 3e-4 of it, which is fp16's rounding of 1.
 */
WF_FN uint wf_activate_packed(uint kind, uint x) {
    if (kind == ACT_RELU)
        return wf_relu_packed(x);
    if (kind == ACT_GELU)
        return wf_gelu_packed(0.80029297f, 0.03466797f, x);
    if (kind == ACT_GELU_TANH)
        return wf_gelu_packed(0.79788456f, 0.03567741f, x);
    if (kind == ACT_HARD_SWISH)
        return wf_hard_swish_packed(x);
    if (kind >= ACT_LEAKY_RELU) {
        uint above = wf_relu_packed(x);
        return wf_add_times(wf_leaky_slope(kind), wf_add_times(-1.0f, above, x), above);
    }
    return kind == ACT_NONE ? x : wf_pack_now(wf_activate2(kind, wf_unpack(x)));
}

/* wf_transform_in, in the order of the slots. */
WF_FN void wf_transform_in_packed(const uint d[6], uint v[6]) {
    uint even_a = wf_add_times(-2.0f, d[2], d[4]), odd_a = wf_add_times(-2.0f, d[1], d[3]);
    uint even_b = wf_add_times(-0.5f, d[2], d[4]), odd_b = wf_add_times(-0.5f, d[1], d[3]);
    v[0] = wf_add_times(POINT_A, odd_a, even_a);
    v[1] = wf_add_times(-POINT_A, odd_a, even_a);
    v[2] = wf_add_times(POINT_B, odd_b, even_b);
    v[3] = wf_add_times(-POINT_B, odd_b, even_b);
    v[4] = wf_add_packed(d[0], wf_add_times(-2.5f, d[2], d[4]));
    v[5] = wf_add_packed(d[5], wf_add_times(-2.5f, d[3], d[1]));
}

/* The share of points 1 to 4 in the outputs, as in wf_transform_out. */
WF_FN void wf_transform_out_packed(uint m1, uint m2, uint m3, uint m4, uint y[4]) {
    uint sum_a = wf_add_packed(m2, m1), odd_a = wf_add_times(-1.0f, m2, m1);
    uint sum_b = wf_add_packed(m4, m3), odd_b = wf_add_times(-1.0f, m4, m3);
    y[0] = wf_add_packed(sum_b, sum_a);
    y[1] = wf_add_times(POINT_B, odd_b, wf_add_times(POINT_A, odd_a, 0));
    y[2] = wf_add_times(2.0f, sum_b, wf_add_times(0.5f, sum_a, 0));
    y[3] = wf_add_times(2 * POINT_B, odd_b, wf_add_times(POINT_A / 2, odd_a, 0));
}

/* Transforms a tile between its two neighbours, and stores it `at` bytes into each slot of `v`. */
WF_FN void wf_store_tile(uint left, const uint x[4], uint right, WF_GLOBAL uchar *v,
                         size_t slot_bytes, uint at) {
    const uint d[6] = {left, x[0], x[1], x[2], x[3], right};
    uint points[6];
    wf_transform_in_packed(d, points);
    WF_UNROLL
    for (uint slot = 0; slot < 6; slot++)
        *(WF_GLOBAL uint *)(v + slot * slot_bytes + at) = points[slot];
}

WF_FN uint4 wf_words_of(const uint x[4]) {
    return wf_uint4(x[0], x[1], x[2], x[3]);
}

WF_FN void wf_add_words(uint4 words, uint x[4]) {
    x[0] = wf_add_packed(x[0], words.x);
    x[1] = wf_add_packed(x[1], words.y);
    x[2] = wf_add_packed(x[2], words.z);
    x[3] = wf_add_packed(x[3], words.w);
}

#endif
