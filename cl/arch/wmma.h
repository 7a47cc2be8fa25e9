/* AMD's matrix instruction in a wave of 32: acc[16][16] += a[16][16] * b[16][16], fp16 into fp32.
 * WMMA is 3 for RDNA3 and 4 for RDNA4.
 *
 * Lane l has row l % 16 of a, and column l % 16 of b and of the accumulators. With h = l / 16:
 *            value v of a or b is at depth        sum r is in row
 *   RDNA3    v; both halves must pass the same    2r + h
 *   RDNA4    v / 4 * 8 + 4h + v % 4               8h + r
 * These are the layouts that AMD's Matrix Instruction Calculator gives for v_wmma_f32_16x16x16_f16.
 *
 * With EMULATE, the lanes meet in local memory, so every wave of a group must make the same calls.
 */
#ifndef WF_WMMA_H
#define WF_WMMA_H

#include "common/dialect.h"

#define wf_lane() (wf_item() % 32)
#define wf_warp() (wf_item() / 32)

#if WMMA == 3
typedef uint8 wmma_operand;
#else
typedef uint4 wmma_operand;
#endif

#if EMULATE

typedef WF_LOCAL_PTR wmma_operand *wf_lanes;
#define WF_LANES(name) WF_LOCAL wmma_operand name[2 * GROUP]

/* A row of a or a column of b, from what the 32 lanes passed. */
static float16 wmma_line(wf_lanes passed, uint line) {
    const WF_LOCAL_PTR half *low = (const WF_LOCAL_PTR half *)(passed + line);
#if WMMA == 3
    return vload_half16(0, low);
#else
    const WF_LOCAL_PTR half *high = (const WF_LOCAL_PTR half *)(passed + line + 16);
    return (float16)(vload_half4(0, low), vload_half4(0, high), vload_half4(1, low),
                     vload_half4(1, high));
#endif
}

static float8 wf_wmma(wf_lanes lanes, wmma_operand a, wmma_operand b, float8 acc) {
    lanes += wf_warp() * 64;
    lanes[wf_lane()] = a;
    lanes[32 + wf_lane()] = b;
    wf_barrier();
    float16 column = wmma_line(lanes + 32, wf_lane() % 16);
    uint twin = wf_lane() ^ 16;
    if (WMMA == 3 && (any(a != lanes[twin]) || any(b != lanes[32 + twin])))
        column = NAN;
    float added[8];
    for (uint r = 0; r < 8; r++) {
        uint row = WMMA == 3 ? 2 * r + wf_lane() / 16 : wf_lane() / 16 * 8 + r;
        float16 terms = wmma_line(lanes, row) * column;
        added[r] = dot(terms.lo.lo + terms.lo.hi + terms.hi.lo + terms.hi.hi, (float4)1.0f);
    }
    wf_barrier();
    return acc + vload8(0, added);
}

/* The value of lane l ^ 16. */
static uint wf_swap_halves(wf_lanes lanes, uint value) {
    lanes[wf_item()] = value;
    wf_barrier();
    value = lanes[wf_item() ^ 16].s0;
    wf_barrier();
    return value;
}

#else

#if defined(__AMDGCN_WAVEFRONT_SIZE) && __AMDGCN_WAVEFRONT_SIZE != 32
#error "WMMA is used in waves of 32 only"
#endif

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

typedef int wf_lanes;
#define WF_LANES(name) const wf_lanes name = 0

WF_FN float8 wf_wmma(wf_lanes lanes, wmma_operand a, wmma_operand b, float8 acc) {
#if WMMA == 3
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(as_half16(a), as_half16(b), acc);
#else
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(as_half8(a), as_half8(b), acc);
#endif
}

/* Each nibble of the two words names the lane to read in the other half. */
WF_FN uint wf_swap_halves(wf_lanes lanes, uint value) {
    return __builtin_amdgcn_permlanex16(value, value, 0x76543210, 0xfedcba98, false, false);
}

#endif

#endif
