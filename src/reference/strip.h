/* The one inner loop of convolution and attention. The board is cut into strips of a few points,
 * whose values are copied side by side. So the sums have no edge cases, and the compiler can
 * vectorise them without reordering any addition. */
#pragma once

#include <stddef.h>

#define WF_STRIP 8 /* points; two strips of sums fill half of SSE2's registers */

typedef struct wf_strip {
    double at[WF_STRIP];
} wf_strip;

/* Adds `count` strips to sums[0], each times its weight in `a`; and to sums[1] with those in `b`.
 */
void wf_strip_products(const wf_strip *strips, size_t count, const double *a, const double *b,
                       wf_strip sums[2]);

static inline size_t wf_strips_of(size_t points) {
    return (points + WF_STRIP - 1) / WF_STRIP;
}

/* Writes those points of a strip that lie within the row. */
static inline void wf_strip_store(const wf_strip *strip, double *row, size_t first, size_t points) {
    for (size_t p = 0; p < WF_STRIP && first + p < points; p++)
        row[first + p] = strip->at[p];
}
