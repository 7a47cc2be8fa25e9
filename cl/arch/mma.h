/* The warp-wide matrix instruction: adds a[16][16] * b[16][8], in fp16, to an accumulator.
 *
 * With g = lane / 4 and t = lane % 4, a lane holds
 *   a      x: row g, z: row g, y and w: row g + 8; x and y at depth 2t, z and w at depth 2t + 8
 *   b      column g; x at depth 2t, y at depth 2t + 8; each word is two neighbouring depths
 * Any other order of depths gives the same sums, if a and b agree on it. So a lane may fill its
 * words from one wide load.
 *
 * With EMULATE, the lanes meet in local memory, so every warp of a group must make the same calls.
 */
#ifndef WF_MMA_H
#define WF_MMA_H

#include "arch/accumulator.h"

#define wf_lane() (wf_item() % 32)
#define wf_lane_g() (wf_item() % 32 / 4)
#define wf_lane_t() (wf_item() % 4)
#define wf_warp() wf_uniform(wf_item() / 32)

#if EMULATE

typedef WF_LOCAL_PTR uint *wf_lanes;
#define WF_LANES(name) WF_LOCAL uint name[6 * GROUP]

#define wf_uniform(value) ((uint)(value))

static void wf_mma(wf_lanes lanes, wf_accumulator *to, uint4 a, uint2 b) {
    float *acc = to->values;
    lanes += wf_warp() * 6 * 32;
    vstore4(a, wf_lane(), lanes);
    vstore2(b, wf_lane(), lanes + 128);
    wf_barrier();
    for (uint t = 0; t < 4; t++) {
        float8 rows = vload_half8(wf_lane_g() * 4 + t, (const WF_LOCAL_PTR half *)lanes);
        for (uint j = 0; j < 2; j++) {
            float4 column = vload_half4((2 * wf_lane_t() + j) * 4 + t,
                                        (const WF_LOCAL_PTR half *)(lanes + 128));
            acc[j] += dot(rows.s0145, column);
            acc[2 + j] += dot(rows.s2367, column);
        }
    }
    wf_barrier();
}

/* The value that lane `from` passes. */
static uint wf_shuffle(wf_lanes lanes, uint value, uint from) {
    lanes[wf_item()] = value;
    wf_barrier();
    value = lanes[wf_warp() * 32 + from];
    wf_barrier();
    return value;
}

/* Whether it holds for any lane. Here the whole group must take the same branch. */
static bool wf_any(wf_lanes lanes, bool holds) {
    lanes[wf_item()] = holds;
    wf_barrier();
    for (uint i = 0; i < GROUP; i++)
        holds |= lanes[i];
    wf_barrier();
    return holds;
}

WF_FN void wf_prefetch(const WF_GLOBAL void *address) {
}

#define wf_forget(value) (value)

static uint wf_fma_packed(uint a, uint b, uint c) {
    return wf_pack(wf_unpack(a) * wf_unpack(b) + wf_unpack(c));
}

static uint wf_add_packed(uint a, uint b) {
    return wf_pack(wf_unpack(a) + wf_unpack(b));
}

#define wf_subtract_packed(a, b) wf_add_packed(a, (b) ^ 0x80008000)

#else

typedef int wf_lanes;
#define WF_LANES(name) const wf_lanes name = 0

WF_FN uint wf_shuffle(wf_lanes lanes, uint value, uint from) {
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(from));
    return value;
}

WF_FN bool wf_any(wf_lanes lanes, bool holds) {
    uint any = holds;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.any.pred p, p, -1;"
                 "selp.u32 %0, 1, 0, p; }"
                 : "+r"(any));
    return any;
}

/* The shuffle shows the compiler that the whole warp has one value, which keeps all that depends on
 * it in uniform registers. Use this where the warp has not diverged. */
#define wf_uniform(value) wf_shuffle(0, value, 0)

WF_FN void wf_mma(wf_lanes lanes, wf_accumulator *to, uint4 a, uint2 b) {
    float *acc = to->values;
#if PTX >= 80
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#else
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};\n"
                 "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
                 : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#endif
}

/* a * b + c on two packed halves, in fp16. */
WF_FN uint wf_fma_packed(uint a, uint b, uint c) {
    asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    return c;
}

WF_FN uint wf_add_packed(uint a, uint b) {
    asm("add.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

WF_FN uint wf_subtract_packed(uint a, uint b) {
    asm("sub.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

/* The value, of which the compiler then knows nothing. */
WF_FN uint wf_forget(uint value) {
    asm volatile("" : "+r"(value));
    return value;
}

/* Starts to bring a line of global memory into the L2 cache. */
WF_FN void wf_prefetch(const WF_GLOBAL void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

#endif

WF_FN uint wf_add_times(float a, uint b, uint c) {
    return wf_fma_packed(wf_pack(wf_float2(a, a)), b, c);
}

/* Turing converts one value at a time, and would keep both in registers until their first use. */
WF_FN uint wf_pack_now(float2 v) {
    return PTX < 80 ? wf_add_packed(wf_pack(v), 0) : wf_pack(v);
}

/* The value of the lane whose number differs in the bits of `flip`. */
WF_FN float wf_shuffle_flipped(wf_lanes lanes, float value, uint flip) {
    return wf_float_of_bits(wf_shuffle(lanes, wf_bits_of_float(value), wf_lane() ^ flip));
}

/* Over the four lanes that share a row of accumulators. */
WF_FN float wf_row_sum(wf_lanes lanes, float value) {
    value += wf_shuffle_flipped(lanes, value, 1);
    return value + wf_shuffle_flipped(lanes, value, 2);
}

WF_FN float wf_row_max(wf_lanes lanes, float value) {
    value = wf_fmax(value, wf_shuffle_flipped(lanes, value, 1));
    return wf_fmax(value, wf_shuffle_flipped(lanes, value, 2));
}

#define WF_ZERO_WORDS wf_uint4(0, 0, 0, 0)

#endif
