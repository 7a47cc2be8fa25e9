#include "reference/operations.h"

#include <math.h>

/* Of some points of one channel. */
typedef struct tally {
    double sum, largest, count;
} tally;

static const tally empty = {0, -INFINITY, 0};

/* Unlike fmax, this keeps a NaN. */
static void count_in(tally *t, double value) {
    t->sum += value;
    t->largest = value > t->largest || isnan(value) ? value : t->largest;
    t->count++;
}

/* `weights` may be NULL. */
static tally over_window(wf_window window, const float *weights, const double *board,
                         wf_shape shape, size_t i, size_t j) {
    tally t = empty;
    for (size_t tap = 0; tap < wf_window_taps(window); tap++) {
        int64_t row = wf_span_place(window.down, i, tap / window.across.size);
        int64_t column = wf_span_place(window.across, j, tap % window.across.size);
        if (row >= 0 && row < shape.height && column >= 0 && column < shape.width)
            count_in(&t, (weights ? weights[tap] : 1) * board[row * shape.width + column]);
    }
    return t;
}

/* `mask` may be NULL. */
static tally over_board(wf_operand x, size_t channel, const double *mask) {
    size_t points = wf_shape_points(x.shape);
    tally t = empty;
    for (size_t p = 0; p < points; p++)
        if (!mask || mask[p] != 0)
            count_in(&t, x.data[channel * points + p]);
    return t;
}

void wf_reference_pool(const wf_node *node, wf_operand x, double *y) {
    size_t width = node->shape.width, taps = wf_window_taps(node->window);
    bool depthwise = node->op == WF_OP_DEPTHWISE;
    for (size_t c = 0; c < x.shape.channels; c++) {
        const double *board = x.data + c * wf_shape_points(x.shape);
        for (size_t p = 0; p < wf_shape_points(node->shape); p++) {
            tally t = over_window(node->window, depthwise ? node->weights.data + c * taps : NULL,
                                  board, x.shape, p / width, p % width);
            if (node->pooling == WF_POOL_PADDED_MEAN)
                t.count = (double)taps;
            *y++ = depthwise                      ? t.sum + node->bias.data[c]
                   : node->pooling == WF_POOL_MAX ? t.largest
                                                  : t.sum / t.count;
        }
    }
}

void wf_reference_global_pool(wf_pooling pooling, wf_operand x, double *y) {
    for (size_t c = 0; c < x.shape.channels; c++) {
        tally t = over_board(x, c, NULL);
        y[c] = pooling == WF_POOL_MAX ? t.largest : t.sum / t.count;
    }
}

void wf_reference_masked_pool(const wf_node *node, wf_operand x, wf_operand mask, double *y) {
    size_t channels = x.shape.channels;
    for (size_t c = 0; c < channels; c++) {
        tally t = over_board(x, c, mask.data);
        double mean = t.sum / fmax(t.count, 1), k = (sqrt(t.count) - 14) / 10;
        y[c] = mean;
        y[channels + c] = mean * k;
        if (node->pooling == WF_POOL_SIZED_MAX)
            y[2 * channels + c] = t.largest < -1 ? -1 : t.largest;
        else
            y[2 * channels + c] = mean * (k * k - 0.1);
    }
}
