/* Operands of fragment.h in local memory. A stage is 32 depths of STAGE_LINES lines, which are rows
 * of a or columns of b; each line is four chunks of 16 bytes. Its layout suits each vendor's loads,
 * and repeats after 16 lines. wf_staged_a and wf_staged_b load the fragment whose first line is
 * `line`, from depth `k` of the stage. */
#ifndef WF_STAGED_H
#define WF_STAGED_H

#include "arch/fragment.h"

#define STAGE_DEPTH 32
#define STAGE_CHUNKS (4 * STAGE_LINES)

typedef WF_LOCAL_PTR uint4 *wf_stage;

/* For Intel, a fragment is one block. For the others, the chunks that eight lanes read together lie
 * in different banks. */
WF_FN uint wf_chunk_at(uint line, uint chunk) {
    return XMX ? 2 * (chunk / 2 * STAGE_LINES + line) + chunk % 2
               : 4 * line + (chunk ^ (line / 2 ^ line / 8 % 2 * 3) % 4);
}

#if XMX

WF_FN wf_a wf_staged_a(wf_lanes lanes, wf_stage stage, uint line, uint k) {
    uint8 v = ((WF_LOCAL_PTR uint8 *)(stage + wf_chunk_at(line, k / 8)))[wf_lane()];
    wf_a a = {{v.lo, v.hi}};
    return a;
}

WF_FN wf_b wf_staged_b(wf_lanes lanes, wf_stage stage, uint line, uint k) {
    xmx_rows v = wf_xmx_read((const WF_LOCAL_PTR xmx_piece *)(stage + wf_chunk_at(line, k / 8)));
    wf_b b = {{v.s0, v.s1, v.s2, v.s3, v.s4, v.s5, v.s6, v.s7}};
    return b;
}

#elif WMMA

WF_FN wf_a wf_staged_a(wf_lanes lanes, wf_stage stage, uint line, uint k) {
    wf_a a;
    WF_UNROLL
    for (uint i = 0; i < 2; i++)
        a.pieces[i] = (stage + 4 * line)[wf_chunk_at(wf_a_row(i), (k + wf_a_depth(i)) / 8)];
    return a;
}

WF_FN wf_b wf_staged_b(wf_lanes lanes, wf_stage stage, uint line, uint k) {
    wf_b b;
    WF_UNROLL
    for (uint i = 0; i < B_PIECES; i++)
        b.pieces[i] = (stage + 4 * line)[wf_chunk_at(wf_b_column(i), (k + wf_b_depth(i)) / 8)];
    return b;
}

#else
#include "arch/async.h"

#define wf_shared_chunk(pointer) wf_shared_of((WF_LOCAL_PTR uchar *)(pointer))

/* ldmatrix has its own order of depths: word i of a piece is from chunk i. */
WF_FN wf_a wf_staged_a(wf_lanes lanes, wf_stage stage, uint line, uint k) {
    wf_shared first = wf_shared_chunk(stage + 4 * line);
    uint4 low = wf_load_blocks(lanes, first, 16 * wf_chunk_at(wf_lane() % 16, wf_lane() / 16));
    uint4 high = wf_load_blocks(lanes, first, 16 * wf_chunk_at(wf_lane() % 16, wf_lane() / 16 + 2));
    wf_a a = {{wf_uint4(low.x, low.z, high.x, high.z), wf_uint4(low.y, low.w, high.y, high.w)}};
    return a;
}

WF_FN wf_b wf_staged_b(wf_lanes lanes, wf_stage stage, uint line, uint k) {
    wf_b b;
    WF_UNROLL
    for (uint i = 0; i < B_PIECES; i++)
        b.pieces[i] = wf_load_blocks(lanes, wf_shared_chunk(stage + 4 * line),
                                     16 * wf_chunk_at(mma_column(wf_lane() % 8, i), wf_lane() / 8));
    return b;
}

#endif

/* A chunk travels from global memory in two steps, with other work between them. It becomes zeros
 * unless it is `wanted`, but its address must be valid: a branch would make the warp wait. */
#if PTX >= 80

WF_FN uint4 wf_start_chunk(wf_stage to, const WF_GLOBAL uint4 *from, bool wanted) {
    if (wanted)
        wf_copy16(wf_shared_chunk(to), (const WF_GLOBAL uchar *)from);
    else
        wf_store16(wf_shared_chunk(to), WF_ZERO_WORDS);
    return WF_ZERO_WORDS;
}

WF_FN void wf_finish_chunk(wf_stage to, uint4 started, bool wanted) {
}

WF_FN void wf_finish_chunks(void) {
    wf_copies_commit();
}

/* Until all have arrived but those of the last so many calls of wf_finish_chunks. */
#define wf_await_chunks wf_copies_wait

#else

WF_FN uint4 wf_start_chunk(wf_stage to, const WF_GLOBAL uint4 *from, bool wanted) {
    return *from;
}

WF_FN void wf_finish_chunk(wf_stage to, uint4 started, bool wanted) {
    *to = wanted ? started : wf_uint4(0, 0, 0, 0);
}

WF_FN void wf_finish_chunks(void) {
}

#define wf_await_chunks(pending)

#endif

#endif
