/* Attention, one head and one query at a time. */
#include "reference/operations.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Copies a head of queries or keys, turned by `frequencies` unless that is NULL. */
static void copy_head(wf_operand x, size_t head, size_t width, const float *frequencies,
                      double *out) {
    size_t points = wf_shape_points(x.shape);
    memcpy(out, x.data + head * width * points, width * points * sizeof *out);
    for (size_t c = 0; frequencies && c < width; c += 2) {
        for (size_t p = 0; p < points; p++) {
            size_t row = p / x.shape.width, column = p % x.shape.width;
            double angle = (double)column * frequencies[c] + (double)row * frequencies[c + 1];
            double u = out[c * points + p], v = out[(c + 1) * points + p];
            out[c * points + p] = u * cos(angle) - v * sin(angle);
            out[(c + 1) * points + p] = u * sin(angle) + v * cos(angle);
        }
    }
}

/* Turns scores into weights. Masked keys get none, whatever their scores. */
static void softmax(double *scores, const double *mask, size_t points) {
    double largest = -INFINITY, sum = 0;
    for (size_t q = 0; q < points; q++)
        largest = !mask || mask[q] != 0 ? fmax(largest, scores[q]) : largest;
    for (size_t q = 0; q < points; q++)
        sum += scores[q] = !mask || mask[q] != 0 ? exp(scores[q] - largest) : 0;
    for (size_t q = 0; q < points && sum != 0; q++)
        scores[q] /= sum;
}

static void attend(const wf_node *node, const wf_operand *in, size_t head, double *scratch,
                   double *y) {
    size_t points = wf_shape_points(node->shape), heads = node->groups;
    size_t width = in[WF_QUERIES].shape.channels / heads,
           value_width = node->shape.channels / heads;
    size_t shared = head / (heads / node->shared_heads);
    const float *frequencies = node->weights.count ? node->weights.data + shared * width : NULL;
    const double *bias = in[WF_SCORE_BIAS].data, *mask = in[WF_KEY_MASK].data;
    const double *values = in[WF_VALUES].data + shared * value_width * points;
    double *queries = scratch, *keys = queries + width * points, *scores = keys + width * points;
    copy_head(in[WF_QUERIES], head, width, frequencies, queries);
    copy_head(in[WF_KEYS], shared, width, frequencies, keys);
    for (size_t p = 0; p < points; p++) {
        for (size_t q = 0; q < points; q++)
            scores[q] = bias ? node->bias_scale * bias[(p * points + q) * heads + head] : 0;
        for (size_t c = 0; c < width; c++) {
            double query = node->scalar * queries[c * points + p];
            for (size_t q = 0; q < points; q++)
                scores[q] += query * keys[c * points + q];
        }
        softmax(scores, mask, points);
        for (size_t c = 0; c < value_width; c++) {
            double sum = 0;
            for (size_t q = 0; q < points; q++)
                sum += !mask || mask[q] != 0 ? scores[q] * values[c * points + q] : 0;
            y[(head * value_width + c) * points + p] = sum;
        }
    }
}

wf_status wf_reference_attention(const wf_node *node, const wf_operand in[WF_MAX_OPERANDS],
                                 double *y, wf_error *err) {
    size_t width = in[WF_QUERIES].shape.channels / node->groups;
    double *scratch = calloc((2 * width + 1) * wf_shape_points(node->shape), sizeof *scratch);
    if (!scratch)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for attention");
    for (size_t head = 0; head < node->groups; head++)
        attend(node, in, head, scratch, y);
    free(scratch);
    return WF_OK;
}
