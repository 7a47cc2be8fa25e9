/* Hopper's matrix instruction: four warps add a[64][16] * b[16][columns] to their sums, reading
 * both from local memory as the swizzled lines of tower.h. Warp w has rows from 16w, and a lane
 * holds four sums for each 8 columns, placed as in mma.h. The instruction runs in the background:
 * fence, issue, commit, and wait before touching the sums.
 *
 * NVIDIA's OpenCL compiler refuses these instructions, so there they are written as comments, which
 * src/opencl/program.c removes from the PTX before it builds that again. */
#ifndef WF_WGMMA_H
#define WF_WGMMA_H

#include "async.h"

#if EMULATE

typedef wf_shared wf_operand;
#define wf_operand_of(address) (address)
#define wf_operand_at(operand, bytes) ((operand) + (bytes))

static float16 wf_read_line(wf_shared base, uint line) {
    const WF_LOCAL_PTR half *at = (const WF_LOCAL_PTR half *)base + 16 * line;
    return (float16)(vload_half8(line / 4 % 2, at), vload_half8(1 - line / 4 % 2, at));
}

static void wf_wgmma(uint columns, float *sums, wf_shared a, wf_shared b) {
    uint row = wf_warp() % 4 * 16 + wf_lane_g();
    float16 rows[2] = {wf_read_line(a, row), wf_read_line(a, row + 8)};
    for (uint i = 0; i < columns / 4; i++) {
        float16 column = wf_read_line(b, i / 2 * 8 + 2 * wf_lane_t() + i % 2);
        for (uint lower = 0; lower < 2; lower++) {
            float16 terms = rows[lower] * column;
            float8 fewer = terms.lo + terms.hi;
            sums[i / 2 * 4 + 2 * lower + i % 2] += dot(fewer.lo + fewer.hi, (float4)(1.0f));
        }
    }
}

#define wf_wgmma_fence()
#define wf_wgmma_commit()
#define wf_wgmma_wait(pending)
#define wf_wgmma_pin(sum)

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
/* Keeps the compiler from moving a use of a sum across a fence or a wait. */
#define wf_wgmma_pin(sum) asm volatile("" : "+f"(sum)::"memory")

/* The low word of a matrix descriptor. */
typedef uint wf_operand;
#define wf_operand_of(address) (1u << 16 | (address) >> 4)
#define wf_operand_at(operand, bytes) ((operand) + (bytes) / 16)

/* Bits 62 and 63 select the 32-byte swizzle, and groups of eight lines lie 256 bytes apart. */
WF_FN wf_u64 wf_describe(wf_operand operand) {
    return (wf_u64)3 << 62 | (wf_u64)(256 / 16) << 32 | operand;
}

/* clang-format off */
#define SUMS4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS28(i) SUMS4(i), SUMS4(i + 4), SUMS4(i + 8), SUMS4(i + 12), SUMS4(i + 16), \
                  SUMS4(i + 20), SUMS4(i + 24)
#define NAMES28 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, " \
                "%17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27"
#define NAMES32 NAMES28 ", %28, %29, %30, %31"
#define NAMES56 NAMES32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, " \
                "%45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55"
#define NAMES64 NAMES56 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA(shape, names, operands) \
    SM90A("wgmma.mma_async.sync.aligned." shape ".f32.f16.f16 {" names "}, " operands \
          ", 1, 1, 1, 0, 0;")

/* `columns` is a constant: 56, 64, 112 or 128. */
WF_FN void wf_wgmma(uint columns, float *sums, wf_operand a, wf_operand b) {
    wf_u64 left = wf_describe(a), right = wf_describe(b);
    if (columns == 56)
        asm volatile(WGMMA("m64n56k16", NAMES28, "%28, %29") : SUMS28(0) : "l"(left), "l"(right));
    else if (columns == 64)
        asm volatile(WGMMA("m64n64k16", NAMES32, "%32, %33")
                     : SUMS28(0), SUMS4(28) : "l"(left), "l"(right));
    else if (columns == 112)
        asm volatile(WGMMA("m64n112k16", NAMES56, "%56, %57")
                     : SUMS28(0), SUMS28(28) : "l"(left), "l"(right));
    else
        asm volatile(WGMMA("m64n128k16", NAMES64, "%64, %65")
                     : SUMS28(0), SUMS28(28), SUMS4(56), SUMS4(60) : "l"(left), "l"(right));
}
/* clang-format on */

#endif

#endif
