/* Direct convolution. A tap is one (input channel, row offset, column offset). The board is cut
 * into strips of a few points, and all that a strip's windows cover is copied side by side. So the
 * sums have no edge cases, and the compiler can vectorise them without reordering any addition. */
#include "reference/operations.h"

#include <pthread.h>
#include <stdlib.h>

#define STRIP 8 /* points */
#define PAIR 2  /* outputs that are summed at once; with a strip, they fill SSE2's registers */
#define MAX_THREADS 16
#define THREAD_PRODUCTS 2e6 /* less work than this does not pay for a thread */

/* Every `stride`th strip, from `first` on. */
typedef struct share {
    const wf_node *node;
    wf_operand x;
    double *y;
    double *patch; /* [taps][STRIP] */
    size_t first, stride;
} share;

/* What the window of one point of the output covers, into one column of the patch. */
static void copy_window(const share *s, size_t point, double *column) {
    wf_window window = s->node->window;
    int64_t height = s->x.shape.height, width = s->x.shape.width;
    size_t taps = wf_window_taps(window), points = wf_shape_points(s->x.shape);
    for (size_t tap = 0; tap < taps; tap++) {
        int64_t i =
            wf_span_place(window.down, point / s->node->shape.width, tap / window.across.size);
        int64_t j =
            wf_span_place(window.across, point % s->node->shape.width, tap % window.across.size);
        bool inside = i >= 0 && i < height && j >= 0 && j < width;
        for (size_t c = 0; c < s->x.shape.channels; c++)
            column[(c * taps + tap) * STRIP] = inside ? s->x.data[c * points + i * width + j] : 0;
    }
}

/* Outputs `a` and `b`, which may be the same, at `count` points from `point` on. */
static void sum_pair(const share *s, size_t a, size_t b, size_t point, size_t count) {
    const wf_node *node = s->node;
    size_t taps = node->weights.count / node->shape.channels, points = wf_shape_points(node->shape);
    const float *weights_a = node->weights.data + a * taps,
                *weights_b = node->weights.data + b * taps;
    double sums_a[STRIP], sums_b[STRIP];
    for (size_t p = 0; p < STRIP; p++) {
        sums_a[p] = node->bias.data[a];
        sums_b[p] = node->bias.data[b];
    }
    for (size_t t = 0; t < taps; t++) {
        const double *row = s->patch + t * STRIP, weight_a = weights_a[t], weight_b = weights_b[t];
#pragma GCC unroll 4 /* keeps the sums in registers at -O2 too */
        for (size_t p = 0; p < STRIP; p++) {
            sums_a[p] += weight_a * row[p];
            sums_b[p] += weight_b * row[p];
        }
    }
    for (size_t p = 0; p < count; p++) {
        s->y[a * points + point + p] = sums_a[p];
        s->y[b * points + point + p] = sums_b[p];
    }
}

static void *do_share(void *argument) {
    const share *s = argument;
    size_t points = wf_shape_points(s->node->shape), outputs = s->node->shape.channels;
    for (size_t point = s->first * STRIP; point < points; point += s->stride * STRIP) {
        size_t count = points - point < STRIP ? points - point : STRIP;
        for (size_t p = 0; p < count; p++)
            copy_window(s, point + p, s->patch + p);
        for (size_t o = 0; o < outputs; o += PAIR)
            sum_pair(s, o, o + 1 < outputs ? o + 1 : o, point, count);
    }
    return NULL;
}

static size_t useful_threads(const wf_node *node, uint32_t threads) {
    uint32_t points = wf_shape_points(node->shape), strips = wf_ceil_div(points, STRIP);
    size_t count = 1;
    while (count < threads && count < MAX_THREADS && count < strips &&
           (double)count * THREAD_PRODUCTS < (double)node->weights.count * points)
        count++;
    return count;
}

/* The caller does the first share, and any other whose thread does not start. */
wf_status wf_reference_conv(const wf_node *node, wf_operand x, uint32_t threads, double *y,
                            wf_error *err) {
    size_t count = useful_threads(node, threads), taps = node->weights.count / node->shape.channels;
    double *patches = calloc(count * taps * STRIP, sizeof *patches);
    if (!patches)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a convolution of %zu taps", taps);
    share shares[MAX_THREADS];
    pthread_t helpers[MAX_THREADS];
    bool started[MAX_THREADS];
    for (size_t i = 0; i < count; i++) {
        shares[i] = (share){node, x, NULL, patches + i * taps * STRIP, i, count};
        shares[i].y = y;
        started[i] = i && wf_thread_start(&helpers[i], do_share, &shares[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (started[i])
            pthread_join(helpers[i], NULL);
        else
            do_share(&shares[i]);
    }
    free(patches);
    return WF_OK;
}
