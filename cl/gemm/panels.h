/* The matrix product on plain arithmetic. A group computes ROWS x COLUMNS, DEPTH terms at a time.
 * While it multiplies one pair of panels in local memory, the next pair is on its way to registers.
 * The kernel defines struct wf_operands and wf_fetch, calls wf_multiply_panels, and stores.
 *
 * Load `i` of the left operand is quad wf_item() % LINE_QUADS of row wf_line_of(i). The kernel
 * sets RIGHT_IN_LINES to load the right operand likewise. Otherwise it lies [DEPTH][COLUMNS], and
 * load `i` is quad wf_item() % (COLUMNS / 4) at depth WF_OWN_DEPTH + wf_depth_of(i).
 *
 * Defines:
 *   ITEMS_ACROSS   the group's work-items lie in a grid of this width, 8 or 16
 *   TALL, WIDE     the accumulators of a work-item: quads of neighbours, spread over the block
 *   DEPTH          8 or 16
 *   HALF_ACCUMULATORS      1 sums each DEPTH terms in fp16, and only those sums in fp32
 *   HALF_DOTS      1 takes two fp16 products in one instruction, with sums in fp32 */
#ifndef WF_PANELS_H
#define WF_PANELS_H

#include "common/tensor.h"

#define ITEMS_DOWN (GROUP / ITEMS_ACROSS)
#define ROWS (ITEMS_DOWN * TALL)
#define COLUMNS (ITEMS_ACROSS * WIDE)
#define LINE_QUADS (DEPTH / 4)
#define LEFT_QUADS (LINE_QUADS * ROWS)
#define RIGHT_QUADS (LINE_QUADS * COLUMNS)
#define LEFT_LOADS (LEFT_QUADS / GROUP)
#define RIGHT_LOADS (RIGHT_QUADS / GROUP)

#if LEFT_QUADS % GROUP || RIGHT_QUADS % GROUP
#error "every work-item must load whole quads"
#endif

/* For products in fp16, a term is two neighbouring depths. So no operand has to be spread over both
 * halves of a word, which would halve the rate on some GPUs. */
#define TERM_DEPTHS (HALF_ACCUMULATORS || HALF_DOTS ? 2 : 1)
#define TERMS (DEPTH / TERM_DEPTHS)
#define LEFT_FOURS (TERMS * ROWS / 4)
#define BUFFER_FOURS (TERMS * (ROWS + COLUMNS) / 4)

#if TERM_DEPTHS == 2
typedef uint wf_term;
typedef uint4 wf_term4;
#else
typedef float wf_term;
typedef float4 wf_term4;
#endif

#if HALF_ACCUMULATORS
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

/* NVIDIA's OpenCL has the operators of half2, but no as_half2, and no wider type. */
WF_FN half2 wf_halves(uint term) {
    union {
        uint bits;
        half2 halves;
    } pair = {term};
    return pair.halves;
}

#define total_of(run) ((float)(half)((run).x + (run).y))
#elif HALF_DOTS && defined(__AMDGCN__)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define add_dot(a, b, sum) __builtin_amdgcn_fdot2(as_half2(a), as_half2(b), sum, false)
#elif HALF_DOTS /* for tests on other devices */
#define add_dot(a, b, sum) (dot(wf_unpack(a), wf_unpack(b)) + (sum))
#endif

/* Two buffers, each [TERMS][ROWS] and then [TERMS][COLUMNS]. */
#define WF_PANELS(name) WF_LOCAL wf_term4 name[2 * BUFFER_FOURS]

/* The work-item's place in the grid. The lowest bits take turns, so that a wave of any size is a
 * compact patch, which reads few different values. */
#define wf_item_across()                                                                           \
    (wf_item() % 2 + wf_item() / 4 % 4 * 2 + wf_item() / 32 % (ITEMS_ACROSS / 8) * 8)
#define wf_item_down()                                                                             \
    (wf_item() / 2 % 2 + wf_item() / 16 % 2 * 2 + wf_item() / (4 * ITEMS_ACROSS) * 4)

/* Where acc[i][j] lies in the block. */
#define wf_own_row(i) (((i) / 4 * ITEMS_DOWN + wf_item_down()) * 4 + (i) % 4)
#define wf_own_quad(j) ((j)*ITEMS_ACROSS + wf_item_across())

#define wf_line_of(i) (wf_item() / LINE_QUADS + (i) * (GROUP / LINE_QUADS))
#define WF_OWN_DEPTH (wf_item() / (COLUMNS / 4) * TERM_DEPTHS)
#define wf_depth_of(i) ((i) / TERM_DEPTHS * TERM_DEPTHS * (4 * GROUP / COLUMNS) + (i) % TERM_DEPTHS)

/* Lines are turned as they are stored. A panel's quads change places with the depth, which spreads
 * the stores of one line over the banks. */
#define wf_shuffled(quad, k, items) ((quad) ^ (k)*TERM_DEPTHS / 4 * (8 / LINE_QUADS) % (items))

typedef struct {
    wf_quad left[LEFT_LOADS], right[RIGHT_LOADS];
} wf_loads;

typedef struct {
    float4 acc[TALL][WIDE / 4];
    wf_term4 left[2][TALL / 4], right[2][WIDE / 4]; /* at this depth and at the next */
    uint buffer;
} wf_product;

WF_FN void put_line(WF_LOCAL_PTR wf_term4 *panel, uint lines, uint items, uint line, wf_quad quad) {
    uint k = wf_item() % LINE_QUADS * (4 / TERM_DEPTHS);
    WF_LOCAL_PTR wf_term *to = (WF_LOCAL_PTR wf_term *)panel;
    to += k * lines + 4 * wf_shuffled(line / 4, k, items) + line % 4;
#if TERM_DEPTHS == 2
    to[0] = quad.x;
    to[lines] = quad.y;
#else
    wf_term4 terms = wf_get_quad(quad);
    to[0] = terms.x;
    to[lines] = terms.y;
    to[2 * lines] = terms.z;
    to[3 * lines] = terms.w;
#endif
}

/* Of four columns, from their quads at TERM_DEPTHS depths. */
WF_FN wf_term4 terms_of(const wf_quad *quads) {
#if TERM_DEPTHS == 2
    uint2 low = wf_turn_words(quads[0].x, quads[1].x), high = wf_turn_words(quads[0].y, quads[1].y);
    return wf_uint4(low.x, low.y, high.x, high.y);
#else
    return wf_get_quad(*quads);
#endif
}

WF_FN void put_panels(WF_LOCAL_PTR wf_term4 *buffer, const wf_loads *loads) {
    WF_UNROLL
    for (uint i = 0; i < LEFT_LOADS; i++)
        put_line(buffer, ROWS, ITEMS_DOWN, wf_line_of(i), loads->left[i]);
    WF_UNROLL
    for (uint i = 0; i < RIGHT_LOADS; i++)
        if (RIGHT_IN_LINES)
            put_line(buffer + LEFT_FOURS, COLUMNS, ITEMS_ACROSS, wf_line_of(i), loads->right[i]);
        else if (i % TERM_DEPTHS == 0)
            (buffer + wf_item())[LEFT_FOURS + i / TERM_DEPTHS * GROUP] = terms_of(loads->right + i);
    wf_barrier();
}

/* Constants are added to the pointers last, or a 64-bit compiler works out every address anew. */
WF_FN void read_depth(wf_product *p, const WF_LOCAL_PTR wf_term4 *buffer, uint k) {
    const WF_LOCAL_PTR wf_term4 *left = buffer + wf_shuffled(wf_item_down(), k, ITEMS_DOWN);
    const WF_LOCAL_PTR wf_term4 *right =
        buffer + wf_shuffled(wf_item_across(), RIGHT_IN_LINES * k, ITEMS_ACROSS);
    WF_UNROLL
    for (uint i = 0; i < TALL / 4; i++)
        p->left[k % 2][i] = left[k * (ROWS / 4) + i * ITEMS_DOWN];
    WF_UNROLL
    for (uint j = 0; j < WIDE / 4; j++)
        p->right[k % 2][j] = right[LEFT_FOURS + k * (COLUMNS / 4) + j * ITEMS_ACROSS];
}

/* AMD's compiler would read many depths ahead, and run out of registers. */
WF_FN void keep_order(void) {
#if defined(__AMDGCN__) && defined(__has_builtin)
#if __has_builtin(__builtin_amdgcn_sched_barrier)
    __builtin_amdgcn_sched_barrier(0);
#endif
#endif
}

/* Adds the product of the panels that were given last, and takes the next. */
WF_FN void multiply_step(wf_product *p, WF_LOCAL_PTR wf_term4 *panels, const wf_loads *loads) {
#if HALF_ACCUMULATORS
    half2 run[TALL][WIDE];
#endif
    WF_UNROLL
    for (uint k = 0; k < TERMS; k++) {
        if (k + 1 == TERMS) {
            p->buffer ^= BUFFER_FOURS;
            put_panels(panels + p->buffer, loads);
        }
        keep_order();
        read_depth(p, panels + p->buffer, (k + 1) % TERMS);
        WF_UNROLL
        for (uint i = 0; i < TALL; i++) {
            wf_term a = wf_part_of(p->left[k % 2][i / 4], i % 4);
            WF_UNROLL
            for (uint j = 0; j < WIDE / 4; j++) {
                wf_term4 b = p->right[k % 2][j];
#if HALF_ACCUMULATORS
                half2 *sums = run[i] + 4 * j;
                WF_UNROLL
                for (uint n = 0; n < 4; n++) {
                    half2 other = wf_halves(wf_part_of(b, n));
                    sums[n] = k ? wf_halves(a) * other + sums[n] : wf_halves(a) * other;
                }
                if (k + 1 == TERMS)
                    p->acc[i][j] += wf_float4(total_of(sums[0]), total_of(sums[1]),
                                              total_of(sums[2]), total_of(sums[3]));
#elif HALF_DOTS
                float4 sum = p->acc[i][j];
                p->acc[i][j] = wf_float4(add_dot(a, b.x, sum.x), add_dot(a, b.y, sum.y),
                                         add_dot(a, b.z, sum.z), add_dot(a, b.w, sum.w));
#else
                p->acc[i][j] = a * b + p->acc[i][j];
#endif
            }
        }
    }
}

/* Loads the terms from depth `k` on. It is called with each k in turn, and once with one at or past
 * the end, whose terms are not used. */
typedef struct wf_operands wf_operands;
WF_FN void wf_fetch(wf_operands *from, uint k, wf_loads *loads);

/* `depth` is a multiple of DEPTH. */
WF_FN void wf_multiply_panels(wf_product *p, WF_LOCAL_PTR wf_term4 *panels, wf_operands *from,
                              uint depth) {
    wf_loads loads;
    wf_fetch(from, 0, &loads);
    WF_UNROLL
    for (uint i = 0; i < TALL * WIDE / 4; i++)
        p->acc[i % TALL][i / TALL] = WF_ZERO4;
    p->buffer = 0;
    put_panels(panels, &loads);
    read_depth(p, panels, 0);
    WF_NO_UNROLL
    for (uint k = DEPTH; k <= depth; k += DEPTH) {
        wf_fetch(from, k, &loads);
        multiply_step(p, panels, &loads);
    }
}

/* Moves each row of accumulators into the place of the one before. A loop cannot index registers,
 * so one that is not unrolled takes the first row, and calls this. */
WF_FN void wf_next_row(wf_product *p) {
    WF_UNROLL
    for (uint i = 0; i < (TALL - 1) * (WIDE / 4); i++)
        p->acc[i / (WIDE / 4)][i % (WIDE / 4)] = p->acc[i / (WIDE / 4) + 1][i % (WIDE / 4)];
}

#endif
