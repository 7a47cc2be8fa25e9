/* One matrix product for every vendor's instructions: a warp of WARP lanes adds
 *
 *   a[FRAGMENT_ROWS][FRAGMENT_DEPTH] * b[FRAGMENT_COLUMNS][FRAGMENT_DEPTH]
 *
 * to a fragment, of which each lane has eight accumulators. Both operands are fp16, depth last.
 *
 *   wf_a         two pieces of 8 depths: piece i is in row wf_a_row(i), from wf_a_depth(i)
 *   wf_b         B_PIECES of wf_b_piece: piece i is in column wf_b_column(i), from wf_b_depth(i)
 *   wf_fragment  runs of RUN columns: run i is in row wf_run_row(i), from wf_run_column()
 *
 * Any order of depths gives the same sums, if a and b agree on it, and any order of b's columns
 * only reorders them. The orders below make the loads and the runs as wide as they can be.
 *
 * Defines: WMMA as in wmma.h, XMX as in xmx.h; if both are 0, the instructions of mma.h. */
#ifndef WF_FRAGMENT_H
#define WF_FRAGMENT_H

#if WMMA
#include "arch/wmma.h"

#define WARP 32
#define FRAGMENT_ROWS 16
#define FRAGMENT_COLUMNS 16
#define FRAGMENT_DEPTH (WMMA == 3 ? 16 : 32)
#define B_PIECES 2
#define RUN 8
typedef uint4 wf_b_piece;
#define wf_a_row(i) (wf_lane() % 16)
#define wf_a_depth(i) (WMMA == 3 ? 8 * (i) : 16 * (i) + wf_lane() / 16 * 8)
#define wf_b_column(i) (WMMA == 3 ? wf_lane() % 2 * 8 + wf_lane() % 16 / 2 : wf_lane() % 16)
#define wf_b_depth wf_a_depth
#define wf_run_row wf_a_row
#define wf_run_column() (wf_lane() / 16 * 8)

#elif XMX
#include "arch/xmx.h"

#define WARP XMX
#define FRAGMENT_ROWS XMX
#define FRAGMENT_COLUMNS 8
#define FRAGMENT_DEPTH 16
#define B_PIECES 8
#define RUN 8
typedef xmx_piece wf_b_piece;
#define wf_a_row(i) wf_lane()
#define wf_a_depth(i) (8 * (i))
#define wf_b_column(i) (i)
#define wf_b_depth(i) (wf_lane() * (16 / XMX))
#define wf_run_row wf_a_row
#define wf_run_column() 0

#else
#include "arch/half_sums.h"

#define WARP 32
#define FRAGMENT_ROWS 16
#define FRAGMENT_COLUMNS 16
#define FRAGMENT_DEPTH 32
#define B_PIECES 2
#define RUN 4
typedef uint4 wf_b_piece;
#define wf_a_row(i) (wf_lane_g() + 8 * (i))
#define wf_a_depth(i) (8 * wf_lane_t())
#define mma_column(g, i) ((g) / 2 * 4 + 2 * (i) + (g) % 2)
#define wf_b_column(i) mma_column(wf_lane_g(), i)
#define wf_b_depth wf_a_depth
#define wf_run_row wf_a_row
#define wf_run_column() (4 * wf_lane_t())

#endif

#ifndef WF_WARP_ATTRIBUTE
#define WF_WARP_ATTRIBUTE /* follows WF_KERNEL */
#endif

typedef struct {
    uint4 pieces[2];
} wf_a;

typedef struct {
    wf_b_piece pieces[B_PIECES];
} wf_b;

#if WMMA || XMX

typedef float8 wf_fragment;

/* These instructions give a lane several rows of one column, so our operands change places. */
WF_FN wf_fragment wf_multiply(wf_lanes lanes, wf_a a, wf_b b, wf_fragment acc) {
#if WMMA == 3
    return wf_wmma(lanes, (uint8)(b.pieces[0], b.pieces[1]), (uint8)(a.pieces[0], a.pieces[1]),
                   acc);
#elif WMMA
    acc = wf_wmma(lanes, b.pieces[0], a.pieces[0], acc);
    return wf_wmma(lanes, b.pieces[1], a.pieces[1], acc);
#else
    xmx_rows rows = (xmx_rows)(b.pieces[0], b.pieces[1], b.pieces[2], b.pieces[3], b.pieces[4],
                               b.pieces[5], b.pieces[6], b.pieces[7]);
    return wf_xmx(lanes, rows, (uint8)(a.pieces[0], a.pieces[1]), acc);
#endif
}

WF_FN wf_fragment wf_zero_fragment(void) {
    return 0.0f;
}

/* The lane's eight accumulators, run after run. */
WF_FN void wf_read_fragment(wf_fragment acc, float2 pairs[4]) {
    pairs[0] = acc.s01;
    pairs[1] = acc.s23;
    pairs[2] = acc.s45;
    pairs[3] = acc.s67;
}

/* The value of the other lane that has accumulators in this one's row, or else its own. */
WF_FN uint wf_from_partner(wf_lanes lanes, uint value) {
#if WMMA
    return wf_swap_halves(lanes, value);
#else
    return value;
#endif
}

/* An operand whose depths are the columns of neighbouring fragments, from the lane's run of each in
 * fp16. It takes FRAGMENT_DEPTH / FRAGMENT_COLUMNS of them. */
WF_FN wf_a wf_a_of_runs(wf_lanes lanes, const uint4 *runs) {
#if WMMA == 3
    uint4 own = runs[0],
          other = wf_uint4(wf_swap_halves(lanes, own.x), wf_swap_halves(lanes, own.y),
                           wf_swap_halves(lanes, own.z), wf_swap_halves(lanes, own.w));
    wf_a a = {{wf_run_column() ? other : own, wf_run_column() ? own : other}};
#else
    wf_a a = {{runs[0], runs[1]}};
#endif
    return a;
}

#else

typedef struct {
    wf_accumulator halves[2]; /* one for each piece of b */
} wf_fragment;

WF_FN wf_fragment wf_multiply(wf_lanes lanes, wf_a a, wf_b b, wf_fragment acc) {
    wf_sum_products32(lanes, &acc.halves[0], a.pieces[0], a.pieces[1], b.pieces[0]);
    wf_sum_products32(lanes, &acc.halves[1], a.pieces[0], a.pieces[1], b.pieces[1]);
    return acc;
}

WF_FN wf_fragment wf_zero_fragment(void) {
    wf_fragment acc = {{WF_ZERO_ACCUMULATOR}};
    return acc;
}

WF_FN void wf_read_fragment(wf_fragment acc, float2 pairs[4]) {
    wf_end_sums(2, acc.halves);
    WF_UNROLL
    for (uint i = 0; i < 4; i++)
        pairs[i] = wf_read_row(acc.halves[i % 2], i / 2);
}

#endif

#endif
