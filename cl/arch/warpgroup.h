/* Products whose left operand is in registers, by wgmma or else by mma.sync. A warp has 16 rows,
 * and works on runs of 32 channels, of which lane t of a row holds channels 8t to 8t + 7. So a run
 * is one 16-byte access for each row, and a run of results is at once a left operand for the next
 * product.
 *
 * The right operand lies in local memory as core matrices: 8 lines of 16 bytes, in 128 bytes. A
 * line is 8 depths of one column, or if `transposed`, 8 columns at one depth. To match the lanes,
 * both its columns and its depths lie in the order of wf_run_order.
 *
 * With FP8 defined, a product may be `is_fp8`. Its operands are then e4m3, and a run is 64 deep.
 * Its words lie as those of fp16 do. One with `half_sums` is summed as in half_sums.h. */
#ifndef WF_WARPGROUP_H
#define WF_WARPGROUP_H

#include "arch/async.h"
#include "arch/swizzle.h"
#if PTX >= 90
#include "arch/wgmma.h"
#endif
#ifndef FP8
#define FP8 0
#endif
#include "arch/fp8.h"

/* A run of the left operand, as two instructions take it. */
typedef struct {
    uint4 halves[2];
} wf_left;

typedef struct {
    wf_shared start;
    uint column_pitch, depth_pitch; /* from one core matrix to the next; constants */
    bool transposed, is_fp8, half_sums;
} wf_right;

/* Which of a warpgroup's 64 rows the lane takes as its upper one. Its lower one is 2 further. That
 * is wf_run_order again, so rows that wf_store_lines has stored can be another product's columns.
 */
#define wf_own_row(warp) wf_run_order((warp) % 4 * 16 + wf_lane_g())

/* NaN for an infinity. A left operand that is only loaded must pass through this too: the assembler
 * would otherwise move it into place between two wgmma, and then serialise them all. */
WF_FN uint4 wf_finite_words(uint4 v) {
    return wf_uint4(wf_fma_packed(v.x, 0, v.x), wf_fma_packed(v.y, 0, v.y),
                    wf_fma_packed(v.z, 0, v.z), wf_fma_packed(v.w, 0, v.w));
}

WF_FN wf_left wf_left_of(uint4 upper, uint4 lower) {
    wf_left a = {{wf_uint4(upper.x, lower.x, upper.y, lower.y),
                  wf_uint4(upper.z, lower.z, upper.w, lower.w)}};
    return a;
}

/* Stores the lane's part of a run into line g of four neighbouring core matrices. */
WF_FN void wf_store_lines(WF_LOCAL_PTR uchar *to, uint4 words) {
    WF_UNROLL
    for (uint i = 0; i < 4; i++)
        ((WF_LOCAL_PTR uint *)to)[32 * i + wf_lane()] = wf_part_of(words, i);
}

#if EMULATE && (PTX >= 90 || FP8)

static float wf_dot_words(uint4 a, uint4 b, bool is_fp8) {
    float sum = 0.0f;
    for (uint i = 0; i < 16 && is_fp8; i++)
        sum += wf_float_of_fp8(wf_part_of(a, i / 4) >> i % 4 * 8) *
               wf_float_of_fp8(wf_part_of(b, i / 4) >> i % 4 * 8);
    if (is_fp8)
        return sum;
    float8 terms =
        vload_half8(0, (const __private half *)&a) * vload_half8(0, (const __private half *)&b);
    return dot(terms.lo + terms.hi, (float4)1.0f);
}

static void wf_multiply_half(wf_lanes lanes, uint blocks, wf_accumulator *to, uint4 a, wf_right b,
                             uint fresh) {
    lanes += wf_warp() * 128 + 4 * wf_lane_g();
    for (uint i = 0; i < 4; i++)
        lanes[32 * i + wf_lane_t()] = wf_part_of(a, i);
    wf_barrier();
    for (uint i = 0; i < 4 * blocks; i++) {
        float sum = fresh ? 0.0f : to[i / 4].values[i % 4];
        uint column = 2 * wf_lane_t() + i % 2;
        for (uint deep = 0; deep < 2; deep++) {
            const WF_LOCAL_PTR ushort *core =
                (const WF_LOCAL_PTR ushort *)(b.start + i / 4 * b.column_pitch +
                                              deep * b.depth_pitch);
            ushort8 line = vload8(column, core);
            if (b.transposed)
                line = (ushort8)(core[column], core[column + 8], core[column + 16],
                                 core[column + 24], core[column + 32], core[column + 40],
                                 core[column + 48], core[column + 56]);
            sum += wf_dot_words(vload4(0, lanes + 32 * (2 * deep + i / 2 % 2)), as_uint4(line),
                                b.is_fp8);
        }
        to[i / 4].values[i % 4] = sum;
    }
    wf_barrier();
}

#elif PTX >= 90

/* No swizzle: the lines of a core matrix already lie in different banks. */
WF_FN wf_u64 wf_describe_cores(wf_right b) {
    return (wf_u64)(b.column_pitch / 16) << 32 | (b.depth_pitch / 16 << 16) + (b.start >> 4);
}

/* clang-format off */
#define RUN_BLOCKS(i) WGMMA_BLOCK(i), WGMMA_BLOCK(i + 1), WGMMA_BLOCK(i + 2), WGMMA_BLOCK(i + 3)
#define RUN_OPERANDS1 RUN_BLOCKS(0)
#define RUN_OPERANDS2 RUN_OPERANDS1, RUN_BLOCKS(4)
#define RUN_OPERANDS3 RUN_OPERANDS2, RUN_BLOCKS(8)
#define RUN_OPERANDS4 RUN_OPERANDS3, RUN_BLOCKS(12)
#define RUN_OPERANDS5 RUN_OPERANDS4, RUN_BLOCKS(16)
#define RUN_OPERANDS6 RUN_OPERANDS5, RUN_BLOCKS(20)
#define RUN_OPERANDS7 RUN_OPERANDS6, RUN_BLOCKS(24)
#define RUN_OPERANDS8 RUN_OPERANDS7, RUN_BLOCKS(28)
#define RUN_NAMES1 "%0, %1, %2, %3, %4, %5, %6, %7, " \
    "%8, %9, %10, %11, %12, %13, %14, %15"
#define RUN_NAMES2 RUN_NAMES1 ", %16, %17, %18, %19, %20, %21, %22, %23, " \
    "%24, %25, %26, %27, %28, %29, %30, %31"
#define RUN_NAMES3 RUN_NAMES2 ", %32, %33, %34, %35, %36, %37, %38, %39, " \
    "%40, %41, %42, %43, %44, %45, %46, %47"
#define RUN_NAMES4 RUN_NAMES3 ", %48, %49, %50, %51, %52, %53, %54, %55, " \
    "%56, %57, %58, %59, %60, %61, %62, %63"
#define RUN_NAMES5 RUN_NAMES4 ", %64, %65, %66, %67, %68, %69, %70, %71, " \
    "%72, %73, %74, %75, %76, %77, %78, %79"
#define RUN_NAMES6 RUN_NAMES5 ", %80, %81, %82, %83, %84, %85, %86, %87, " \
    "%88, %89, %90, %91, %92, %93, %94, %95"
#define RUN_NAMES7 RUN_NAMES6 ", %96, %97, %98, %99, %100, %101, %102, %103, " \
    "%104, %105, %106, %107, %108, %109, %110, %111"
#define RUN_NAMES8 RUN_NAMES7 ", %112, %113, %114, %115, %116, %117, %118, %119, " \
    "%120, %121, %122, %123, %124, %125, %126, %127"
#define RUN_ASM(runs, shape, operands, flag, modifiers) \
    asm volatile(SM90A("{ .reg .pred p; setp.eq.b32 p, " flag ", 0; wgmma.mma_async.sync.aligned." \
                       shape " {" RUN_NAMES##runs "}, " operands ", p, 1, 1" modifiers "; }") \
                 : RUN_OPERANDS##runs \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(right), "r"(fresh))
#if FP8
#define RUN_WGMMA(runs, n, operands, flag) \
    if (blocks == 4 * runs && b.is_fp8) \
        RUN_ASM(runs, "m64n" #n "k32.f32.e4m3.e4m3", operands, flag, ""); \
    else RUN_WGMMA16(runs, n, operands, flag)
#else
#define RUN_WGMMA RUN_WGMMA16
#endif
#define RUN_WGMMA16(runs, n, operands, flag) \
    if (blocks == 4 * runs && !b.transposed) \
        RUN_ASM(runs, "m64n" #n "k16.f32.f16.f16", operands, flag, ", 0"); \
    else if (blocks == 4 * runs && runs <= 4) \
        RUN_ASM(runs, "m64n" #n "k16.f32.f16.f16", operands, flag, ", 1"); \
    else

WF_FN void wf_multiply_half(wf_lanes lanes, uint blocks, wf_accumulator *to, uint4 a, wf_right b,
                            uint fresh) {
    wf_u64 right = wf_describe_cores(b);
    RUN_WGMMA(1, 32, "{%16, %17, %18, %19}, %20", "%21")
    RUN_WGMMA(2, 64, "{%32, %33, %34, %35}, %36", "%37")
    RUN_WGMMA(3, 96, "{%48, %49, %50, %51}, %52", "%53")
    RUN_WGMMA(4, 128, "{%64, %65, %66, %67}, %68", "%69")
    RUN_WGMMA(6, 192, "{%96, %97, %98, %99}, %100", "%101")
    RUN_WGMMA(8, 256, "{%128, %129, %130, %131}, %132", "%133")
    asm volatile("no_wgmma_has_this_width;");
}

#define STORED_WGMMA(runs, n, operands, flag) \
    if (blocks == 4 * runs) \
        asm volatile(SM90A("{ .reg .pred p; setp.eq.b32 p, " flag ", 0; wgmma.mma_async.sync." \
                           "aligned.m64n" #n "k16.f32.f16.f16 {" RUN_NAMES##runs "}, " operands \
                           ", p, 1, 1, 0, 0; }") \
                     : RUN_OPERANDS##runs : "l"(left), "l"(right), "r"(fresh)); \
    else

WF_FN void wf_multiply_stored_half(uint blocks, wf_accumulator *to, wf_right a, wf_right b,
                                   uint fresh) {
    wf_u64 left = wf_describe_cores(a), right = wf_describe_cores(b);
    STORED_WGMMA(1, 32, "%16, %17", "%18")
    STORED_WGMMA(2, 64, "%32, %33", "%34")
    STORED_WGMMA(3, 96, "%48, %49", "%50")
    STORED_WGMMA(4, 128, "%64, %65", "%66")
    STORED_WGMMA(6, 192, "%96, %97", "%98")
    STORED_WGMMA(8, 256, "%128, %129", "%130")
    asm volatile("no_wgmma_has_this_width;");
}
/* clang-format on */

#else

WF_FN void wf_mma_fp8(wf_accumulator *to, uint4 a, uint2 b) {
#if FP8
    asm volatile("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(to->values[0]), "+f"(to->values[1]), "+f"(to->values[2]),
                   "+f"(to->values[3])
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#endif
}

#endif

/* Adds a[tall] * run `run` of b's depths to acc[tall][blocks], or if `fresh` overwrites that. The
 * sizes are constants. Calls come between wf_products_begin and wf_products_commit, and run in the
 * background. */
WF_FN void wf_multiply_run(wf_lanes lanes, uint tall, uint blocks, wf_accumulator *acc,
                           const wf_left *a, wf_right b, uint run, bool fresh) {
    b.start += 4 * run * b.depth_pitch;
#if PTX >= 90 || (EMULATE && FP8)
    WF_UNROLL
    for (uint side = 0; side < 2; side++, b.start += 2 * b.depth_pitch) {
        WF_UNROLL
        for (uint i = 0; i < tall; i++)
            wf_multiply_half(lanes, blocks, acc + i * blocks, a[i].halves[side], b, fresh && !side);
    }
#else
    uint own = wf_lane() / 8 * b.depth_pitch + wf_lane() % 8 * 16;
    WF_UNROLL
    for (uint block = 0; block < blocks; block++, b.start += b.column_pitch) {
        if (PTX < 80 && block % 4 == 0)
            wf_hold_loads();
        uint4 words = b.transposed ? wf_load_blocks_transposed(lanes, b.start, own)
                                   : wf_load_blocks(lanes, b.start, own);
        WF_UNROLL
        for (uint i = 0; i < 2 * tall; i++) {
            wf_accumulator *to = acc + i % tall * blocks + block;
            uint2 column = i < tall ? wf_uint2(words.x, words.y) : wf_uint2(words.z, words.w);
            if (fresh && i < tall)
                *to = wf_accumulator_of_rows(WF_ZERO2, WF_ZERO2);
            if (FP8 && b.is_fp8)
                wf_mma_fp8(to, a[i % tall].halves[i / tall], column);
            else if (b.half_sums)
                wf_sum_products(lanes, to, a[i % tall].halves[i / tall], column);
            else
                wf_mma(lanes, to, a[i % tall].halves[i / tall], column);
        }
    }
#endif
}

/* A run of a left operand whose 64 rows lie in local memory as core matrices. */
WF_FN wf_left wf_load_left(wf_lanes lanes, wf_right a, uint warp, uint run) {
    uint own = (warp % 4 * 2 + wf_lane() / 8 % 2) * a.column_pitch +
               wf_lane() / 16 * a.depth_pitch + wf_lane() % 8 * 16;
    wf_left left = {{wf_load_blocks(lanes, a.start + 4 * run * a.depth_pitch, own),
                     wf_load_blocks(lanes, a.start + (4 * run + 2) * a.depth_pitch, own)}};
    return left;
}

/* As wf_multiply_run, for such an operand. One that a loop uses again and again must come this way:
 * in registers, the assembler may overwrite it. */
WF_FN void wf_multiply_stored(wf_lanes lanes, uint blocks, wf_accumulator *to, wf_right a,
                              wf_right b, uint warp, uint run, bool fresh) {
#if PTX >= 90 && !EMULATE
    a.start += 4 * run * a.depth_pitch;
    b.start += 4 * run * b.depth_pitch;
    WF_UNROLL
    for (uint side = 0; side < 2;
         side++, a.start += 2 * a.depth_pitch, b.start += 2 * b.depth_pitch)
        wf_multiply_stored_half(blocks, to, a, b, fresh && !side);
#else
    wf_left left = wf_load_left(lanes, a, warp, run);
    wf_multiply_run(lanes, 1, blocks, to, &left, b, run, fresh);
#endif
}

#if PTX >= 90 && !EMULATE

/* Keeps the compiler from computing a left operand after the products have begun. */
WF_FN void wf_pin_left(uint count, wf_left *a) {
    WF_UNROLL
    for (uint i = 0; i < 2 * count; i++) {
        uint4 *four = &a[i / 2].halves[i % 2];
        uint x = four->x, y = four->y, z = four->z, w = four->w;
        asm volatile("" : "+r"(x), "+r"(y), "+r"(z), "+r"(w)::"memory");
        *four = wf_uint4(x, y, z, w);
    }
}

#define wf_products_begin wf_wgmma_fence
#define wf_products_commit wf_wgmma_commit
#define wf_products_wait wf_wgmma_wait /* until so many commits are left */
#define wf_pin wf_wgmma_pin
#define wf_publish_operand wf_fence_async /* after ordinary stores to one, before a barrier */

#else

#define wf_pin_left(count, a)
#define wf_products_begin()
#define wf_products_commit()
#define wf_products_wait(pending)
#define wf_pin(blocks, accumulators)
#define wf_publish_operand()

#endif

#endif
