/* Direct convolution. A tap is one (input channel, row offset, column offset). The input is laid
 * out as one shifted board for each tap, so the sums run over whole boards without edge cases and
 * the compiler can vectorise them without reordering any addition. */
#include "reference/operations.h"

#include <stdlib.h>

#define PANEL_TAPS 64 /* shifted boards held at once: 32 KB for 8x8, which stays in cache */
#define GROUP_TAPS 8  /* taps added in one sweep over an output board */

static void shift_board(const wf_node *node, wf_operand x, size_t tap, double *shifted) {
    wf_span down = node->window.down, across = node->window.across;
    const double *board = x.data + tap / wf_window_taps(node->window) * wf_shape_points(x.shape);
    int64_t height = x.shape.height, width = x.shape.width;
    int64_t left = wf_span_place(across, 0, tap % across.size);
    for (size_t i = 0; i < node->shape.height; i++) {
        int64_t row = wf_span_place(down, i, tap / across.size % down.size), column = left;
        for (size_t j = 0; j < node->shape.width; j++, column += across.stride) {
            bool inside = row >= 0 && row < height && column >= 0 && column < width;
            *shifted++ = inside ? board[row * width + column] : 0;
        }
    }
}

static void add_group(const float *weights, const double *restrict boards, size_t points,
                      double *restrict y) {
    for (size_t p = 0; p < points; p++) {
        double sum = y[p];
        for (size_t t = 0; t < GROUP_TAPS; t++)
            sum += weights[t] * boards[t * points + p];
        y[p] = sum;
    }
}

static void add_panel(const float *weights, const double *restrict panel, size_t taps,
                      size_t points, double *restrict y) {
    size_t t = 0;
    for (; t + GROUP_TAPS <= taps; t += GROUP_TAPS)
        add_group(weights + t, panel + t * points, points, y);
    for (; t < taps; t++)
        for (size_t p = 0; p < points; p++)
            y[p] += weights[t] * panel[t * points + p];
}

wf_status wf_reference_conv(const wf_node *node, wf_operand x, double *y, wf_error *err) {
    size_t points = wf_shape_points(node->shape), outputs = node->shape.channels;
    size_t taps = node->weights.count / outputs;
    double *panel = calloc(PANEL_TAPS * points, sizeof *panel);
    if (!panel)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a convolution of %zu points", points);

    for (size_t o = 0; o < outputs; o++)
        for (size_t p = 0; p < points; p++)
            y[o * points + p] = node->bias.data[o];
    for (size_t first = 0; first < taps; first += PANEL_TAPS) {
        size_t count = taps - first < PANEL_TAPS ? taps - first : PANEL_TAPS;
        for (size_t t = 0; t < count; t++)
            shift_board(node, x, first + t, panel + t * points);
        for (size_t o = 0; o < outputs; o++)
            add_panel(node->weights.data + o * taps + first, panel, count, points, y + o * points);
    }
    free(panel);
    return WF_OK;
}
