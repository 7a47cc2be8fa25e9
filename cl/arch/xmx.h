/* Intel's matrix instruction in a sub-group of XMX lanes, 8 or 16:
 * acc[8][XMX] += a[8][16] * b[16][XMX], fp16 into fp32.
 *
 * As cl_intel_subgroup_matrix_multiply_accumulate specifies, lane l holds
 *   a      a piece of each of the 8 rows: depths 2l and 2l + 1 if XMX is 8, else depth l
 *   b      column l, at all 16 depths
 *   acc    column l, in all 8 rows
 *
 * With EMULATE, the lanes meet in local memory, so every sub-group must make the same calls. */
#ifndef WF_XMX_H
#define WF_XMX_H

#include "common/dialect.h"

#if XMX == 8
typedef uint xmx_piece;
typedef uint8 xmx_rows;
#else
typedef ushort xmx_piece;
typedef ushort8 xmx_rows;
#endif

#if EMULATE

/* OpenCL does not say which work-items make a sub-group, so these are not neighbours. */
#define wf_warp() (wf_item() % (GROUP / XMX))
#define wf_lane() (wf_item() / (GROUP / XMX))

typedef WF_LOCAL_PTR xmx_piece *wf_lanes;
#define WF_LANES(name) WF_LOCAL xmx_piece name[8 * GROUP]

static float8 wf_xmx(wf_lanes lanes, xmx_rows a, uint8 b, float8 acc) {
    xmx_piece pieces[8];
    vstore8(a, 0, pieces);
    lanes += wf_warp() * 8 * XMX;
    for (uint row = 0; row < 8; row++)
        lanes[row * XMX + wf_lane()] = pieces[row];
    wf_barrier();
    float16 column = (float16)(wf_unpack(b.s0), wf_unpack(b.s1), wf_unpack(b.s2), wf_unpack(b.s3),
                               wf_unpack(b.s4), wf_unpack(b.s5), wf_unpack(b.s6), wf_unpack(b.s7));
    float added[8];
    for (uint row = 0; row < 8; row++) {
        float16 terms = vload_half16(row, (const WF_LOCAL_PTR half *)lanes) * column;
        added[row] = dot(terms.lo.lo + terms.lo.hi + terms.hi.lo + terms.hi.hi, (float4)1.0f);
    }
    wf_barrier();
    return acc + vload8(0, added);
}

/* A block read: all lanes pass one address, which must be aligned to 16 bytes. */
static xmx_rows wf_xmx_read(const WF_LOCAL_PTR xmx_piece *block) {
    xmx_piece pieces[8];
    for (uint i = 0; i < 8; i++)
        pieces[i] = (size_t)block % 16 ? (xmx_piece)-1 : block[wf_lane() + i * XMX];
    return vload8(0, pieces);
}

#else

#define WF_WARP_ATTRIBUTE __attribute__((intel_reqd_sub_group_size(XMX)))
#define wf_warp() get_sub_group_id()
#define wf_lane() get_sub_group_local_id()

typedef int wf_lanes;
#define WF_LANES(name) const wf_lanes name = 0

/* Not every version of Intel's compiler declares what it has. */
#define XMX_BUILT_IN __attribute__((overloadable))
#if XMX == 8
float8 XMX_BUILT_IN intel_sub_group_f16_f16_matrix_mad_k16(int8 a, int8 b, float8 acc);
uint8 XMX_BUILT_IN intel_sub_group_block_read8(const __local uint *block);
#define xmx_signed as_int8
#define wf_xmx_read intel_sub_group_block_read8
#else
float8 XMX_BUILT_IN intel_sub_group_f16_f16_matrix_mad_k16(short8 a, int8 b, float8 acc);
ushort8 XMX_BUILT_IN intel_sub_group_block_read_us8(const __local ushort *block);
#define xmx_signed as_short8
#define wf_xmx_read intel_sub_group_block_read_us8
#endif

WF_FN float8 wf_xmx(wf_lanes lanes, xmx_rows a, uint8 b, float8 acc) {
    return intel_sub_group_f16_f16_matrix_mad_k16(xmx_signed(a), as_int8(b), acc);
}

#endif

#endif
