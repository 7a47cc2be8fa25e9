/* Hopper's matrix instruction: a warpgroup of four warps adds a[64][16] * b[16][columns] to its
 * accumulators, reading both from local memory as the lines of swizzle.h. Warp w has rows from 16w,
 * and an accumulator for each 8 columns. The instruction runs in the background: fence, issue,
 * commit, and wait before touching the accumulators. The swizzle follows from each line's own
 * address, so an operand may start at any line.
 *
 * NVIDIA's OpenCL compiler refuses these instructions, so there they are written as comments, which
 * src/opencl/program.c removes from the PTX before it builds that again. */
#ifndef WF_WGMMA_H
#define WF_WGMMA_H

#include "arch/async.h"

#if EMULATE

typedef wf_shared wf_operand;
#define wf_operand_of(address) (address)
#define wf_operand_at(operand, bytes) ((operand) + (bytes))

static float16 wf_read_line(wf_shared base, uint line) {
    const WF_LOCAL_PTR half *at = (const WF_LOCAL_PTR half *)base + 16 * line;
    uint swapped = (size_t)at / 128 % 2;
    return (float16)(vload_half8(swapped, at), vload_half8(1 - swapped, at));
}

static void wf_wgmma(uint blocks, wf_accumulator *to, wf_shared a, wf_shared b) {
    uint row = wf_warp() % 4 * 16 + wf_lane_g();
    float16 rows[2] = {wf_read_line(a, row), wf_read_line(a, row + 8)};
    for (uint i = 0; i < 2 * blocks; i++) {
        float16 column = wf_read_line(b, i / 2 * 8 + 2 * wf_lane_t() + i % 2);
        for (uint lower = 0; lower < 2; lower++) {
            float16 terms = rows[lower] * column;
            float8 fewer = terms.lo + terms.hi;
            to[i / 2].values[2 * lower + i % 2] += dot(fewer.lo + fewer.hi, (float4)(1.0f));
        }
    }
}

#define wf_wgmma_fence()
#define wf_wgmma_commit()
#define wf_wgmma_wait(pending)
#define wf_wgmma_pin(blocks, accumulators)

#else

#ifdef __CUDACC_RTC__
#define SM90A(text) text
#else
#define SM90A(text) "//sm_90a " text "\n"
#endif

#define wf_wgmma_fence() asm volatile(SM90A("wgmma.fence.sync.aligned;")::: "memory")
#define wf_wgmma_commit() asm volatile(SM90A("wgmma.commit_group.sync.aligned;")::: "memory")
#define wf_wgmma_wait(pending)                                                                     \
    asm volatile(SM90A("wgmma.wait_group.sync.aligned %0;")::"n"(pending) : "memory")

/* Keeps the compiler from moving a use of the accumulators across a fence or a wait. */
WF_FN void wf_wgmma_pin(uint blocks, wf_accumulator *accumulators) {
    WF_UNROLL
    for (uint i = 0; i < 4 * blocks; i++)
        asm volatile("" : "+f"(accumulators[i / 4].values[i % 4])::"memory");
}

/* The low word of a matrix descriptor. */
typedef uint wf_operand;
#define wf_operand_of(address) (1u << 16 | (address) >> 4)
#define wf_operand_at(operand, bytes) ((operand) + (bytes) / 16)

/* Bits 62 and 63 select the 32-byte swizzle, and groups of eight lines lie 256 bytes apart. */
WF_FN wf_u64 wf_describe(wf_operand operand) {
    return (wf_u64)3 << 62 | (wf_u64)(256 / 16) << 32 | operand;
}

/* clang-format off */
#define WGMMA_BLOCK(i) "+f"(to[i].values[0]), "+f"(to[i].values[1]), \
                       "+f"(to[i].values[2]), "+f"(to[i].values[3])
#define OPERANDS3 WGMMA_BLOCK(0), WGMMA_BLOCK(1), WGMMA_BLOCK(2)
#define OPERANDS4 OPERANDS3, WGMMA_BLOCK(3)
#define OPERANDS5 OPERANDS4, WGMMA_BLOCK(4)
#define OPERANDS6 OPERANDS5, WGMMA_BLOCK(5)
#define OPERANDS7 OPERANDS6, WGMMA_BLOCK(6)
#define OPERANDS8 OPERANDS7, WGMMA_BLOCK(7)
#define OPERANDS9 OPERANDS8, WGMMA_BLOCK(8)
#define OPERANDS10 OPERANDS9, WGMMA_BLOCK(9)
#define OPERANDS11 OPERANDS10, WGMMA_BLOCK(10)
#define OPERANDS12 OPERANDS11, WGMMA_BLOCK(11)
#define OPERANDS13 OPERANDS12, WGMMA_BLOCK(12)
#define OPERANDS14 OPERANDS13, WGMMA_BLOCK(13)
#define OPERANDS15 OPERANDS14, WGMMA_BLOCK(14)
#define OPERANDS16 OPERANDS15, WGMMA_BLOCK(15)
#define NAMES3 "%2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13"
#define NAMES4 NAMES3 ", %14, %15, %16, %17"
#define NAMES5 NAMES4 ", %18, %19, %20, %21"
#define NAMES6 NAMES5 ", %22, %23, %24, %25"
#define NAMES7 NAMES6 ", %26, %27, %28, %29"
#define NAMES8 NAMES7 ", %30, %31, %32, %33"
#define NAMES9 NAMES8 ", %34, %35, %36, %37"
#define NAMES10 NAMES9 ", %38, %39, %40, %41"
#define NAMES11 NAMES10 ", %42, %43, %44, %45"
#define NAMES12 NAMES11 ", %46, %47, %48, %49"
#define NAMES13 NAMES12 ", %50, %51, %52, %53"
#define NAMES14 NAMES13 ", %54, %55, %56, %57"
#define NAMES15 NAMES14 ", %58, %59, %60, %61"
#define NAMES16 NAMES15 ", %62, %63, %64, %65"
#define WGMMA(count, columns) \
    if (blocks == count) \
        asm volatile(SM90A("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16 {" \
                           NAMES##count "}, %0, %1, 1, 1, 1, 0, 0;") \
                     : "+l"(left), "+l"(right), OPERANDS##count)

/* `blocks` of eight columns is a constant from 3 to 16. */
WF_FN void wf_wgmma(uint blocks, wf_accumulator *to, wf_operand a, wf_operand b) {
    wf_u64 left = wf_describe(a), right = wf_describe(b);
    WGMMA(3, 24);   WGMMA(4, 32);   WGMMA(5, 40);   WGMMA(6, 48);   WGMMA(7, 56);
    WGMMA(8, 64);   WGMMA(9, 72);   WGMMA(10, 80);  WGMMA(11, 88);  WGMMA(12, 96);
    WGMMA(13, 104); WGMMA(14, 112); WGMMA(15, 120); WGMMA(16, 128);
    if (blocks < 3 || blocks > 16)
        asm volatile("no_wgmma_has_this_width;");
}
/* clang-format on */

#endif

#endif
