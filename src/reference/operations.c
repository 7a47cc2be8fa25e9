#include "reference/operations.h"

#include <math.h>
#include <string.h>

#define TASK_VALUES 4096
#define VALUE_COST 10 /* in multiply-adds */

static void activation(const wf_node *node, wf_operand x, double *y) {
    for (size_t i = 0; i < wf_shape_elements(x.shape); i++)
        y[i] = wf_activation_value(node->activation, x.data[i]);
}

static void constant(const wf_node *node, double *y) {
    for (size_t i = 0; i < node->weights.count; i++)
        y[i] = node->weights.data[i];
}

static void scale_bias(const wf_node *node, wf_operand x, double *y) {
    size_t points = wf_shape_points(x.shape);
    for (size_t c = 0; c < x.shape.channels; c++)
        for (size_t p = 0; p < points; p++)
            y[c * points + p] = node->weights.data[c] * x.data[c * points + p] + node->bias.data[c];
}

static void point_affine(const wf_node *node, wf_operand x, double *y) {
    for (size_t i = 0; i < wf_shape_elements(x.shape); i++)
        y[i] = node->weights.data[i] * x.data[i] + node->bias.data[i];
}

static void add(wf_operand x, wf_operand z, double *y) {
    for (size_t i = 0; i < wf_shape_elements(x.shape); i++)
        y[i] = x.data[i] + z.data[i];
}

static void mul(wf_operand x, wf_operand z, double *y) {
    size_t points = wf_shape_points(x.shape), z_points = wf_shape_points(z.shape);
    for (size_t c = 0; c < x.shape.channels; c++) {
        const double *factors = z.data + c % z.shape.channels * z_points;
        for (size_t p = 0; p < points; p++)
            y[c * points + p] = x.data[c * points + p] * factors[z_points == 1 ? 0 : p];
    }
}

static void channel_affine(wf_operand x, wf_operand z, double *y) {
    size_t channels = x.shape.channels, points = wf_shape_points(x.shape);
    bool gated = z.shape.channels != channels;
    for (size_t c = 0; c < channels; c++) {
        double gate = gated ? wf_activation_value(WF_ACT_SIGMOID, z.data[c]) : 1;
        double shift = z.data[gated ? channels + c : c];
        for (size_t p = 0; p < points; p++)
            y[c * points + p] = gate * x.data[c * points + p] + shift;
    }
}

static void mask(wf_operand x, wf_operand z, double *y) {
    size_t points = wf_shape_points(x.shape);
    for (size_t c = 0; c < x.shape.channels; c++)
        for (size_t p = 0; p < points; p++)
            y[c * points + p] = z.data[p] != 0 ? x.data[c * points + p] : 0;
}

static void gather(const wf_node *node, wf_operand x, double *y) {
    for (size_t i = 0; i < wf_shape_elements(node->shape); i++)
        y[i] = node->indices[i] < 0 ? 0 : x.data[node->indices[i]];
}

static void pick(const wf_node *node, wf_operand x, wf_operand z, double *y) {
    double largest = WF_PADDING, sum = 0;
    for (size_t i = 0; i < z.shape.channels; i++) {
        double move = z.data[i];
        bool exists = move == floor(move) && move < (double)wf_shape_elements(x.shape);
        y[i] = move < 0 ? WF_PADDING : exists ? x.data[(size_t)move] : NAN;
        largest = fmax(largest, y[i]);
    }
    for (size_t i = 0; i < z.shape.channels && node->scalar != 0; i++) {
        y[i] = y[i] <= WF_MASKED ? 0 : exp((y[i] - largest) / node->scalar);
        sum += y[i];
    }
    for (size_t i = 0; i < z.shape.channels && sum != 0; i++)
        y[i] /= sum;
}

static void concat(wf_operand x, wf_operand z, double *y) {
    memcpy(y, x.data, wf_shape_elements(x.shape) * sizeof *y);
    memcpy(y + wf_shape_elements(x.shape), z.data, wf_shape_elements(z.shape) * sizeof *y);
}

static void slice(const wf_node *node, wf_operand x, double *y) {
    size_t points = wf_shape_points(x.shape);
    memcpy(y, x.data + node->first * points, wf_shape_elements(node->shape) * sizeof *y);
}

static void flatten(wf_operand x, wf_operand z, double *y) {
    size_t points = wf_shape_points(x.shape);
    for (size_t c = 0; c < x.shape.channels; c++) {
        for (size_t p = 0; p < points; p++)
            *y++ = x.data[c * points + p];
        if (z.data)
            *y++ = z.data[c];
    }
}

static void scores(const wf_node *node, wf_operand queries, wf_operand keys, double *y) {
    size_t points = wf_shape_points(keys.shape), depth = keys.shape.channels / node->groups;
    memset(y, 0, wf_shape_elements(node->shape) * sizeof *y);
    for (size_t c = 0; c < keys.shape.channels; c++) {
        double *head = y + c / depth * points * points;
        for (size_t q = 0; q < points; q++) {
            double key = node->scalar * keys.data[c * points + q];
            for (size_t p = 0; p < points; p++)
                head[q * points + p] += key * queries.data[c * points + p];
        }
    }
}

static void mix(const wf_node *node, wf_operand weights, wf_operand values, double *y) {
    size_t points = wf_shape_points(values.shape), depth = values.shape.channels / node->groups;
    memset(y, 0, wf_shape_elements(node->shape) * sizeof *y);
    for (size_t c = 0; c < values.shape.channels; c++) {
        const double *head = weights.data + c / depth * points * points;
        for (size_t q = 0; q < points; q++) {
            double value = values.data[c * points + q];
            for (size_t p = 0; p < points; p++)
                y[c * points + p] += value * head[q * points + p];
        }
    }
}

static void softmax_run(bool logarithm, const double *x, size_t count, size_t stride, double *y) {
    double largest = x[0], sum = 0;
    for (size_t i = 1; i < count; i++)
        largest = fmax(largest, x[i * stride]);
    for (size_t i = 0; i < count; i++) {
        y[i * stride] = exp(x[i * stride] - largest);
        sum += y[i * stride];
    }
    for (size_t i = 0; i < count; i++)
        y[i * stride] = logarithm ? x[i * stride] - largest - log(sum) : y[i * stride] / sum;
}

static void softmax(const wf_node *node, wf_operand x, double *y) {
    size_t points = wf_shape_points(x.shape), run = x.shape.channels / node->groups;
    for (size_t first = 0; first < x.shape.channels; first += run)
        for (size_t p = 0; p < points; p++)
            softmax_run(node->op == WF_OP_LOG_SOFTMAX, x.data + first * points + p, run, points,
                        y + first * points + p);
}

typedef struct by_channel {
    const wf_node *node;
    const wf_operand *in;
    uint32_t step; /* channels in a task */
    double *y;
} by_channel;

/* An operand that has a single plane for all channels stays whole. */
static wf_operand channels_of(wf_operand x, uint32_t first, uint32_t count) {
    if (x.shape.channels <= 1)
        return x;
    x.data += (size_t)first * wf_shape_points(x.shape);
    x.shape.channels = count;
    return x;
}

static void channels_task(const void *argument, size_t task, uint32_t member) {
    (void)member;
    const by_channel *job = argument;
    wf_node part = *job->node;
    uint32_t first = (uint32_t)task * job->step, left = part.shape.channels - first;
    part.shape.channels = left < job->step ? left : job->step;
    wf_operand x = channels_of(job->in[0], first, part.shape.channels);
    wf_operand z = channels_of(job->in[1], first, part.shape.channels);
    double *y = job->y + (size_t)first * wf_shape_points(part.shape);
    switch (part.op) {
    case WF_OP_SCALE_BIAS:
        part.weights.data += first;
        part.bias.data += first;
        scale_bias(&part, x, y);
        break;
    case WF_OP_ADD: add(x, z, y); break;
    case WF_OP_MUL: mul(x, z, y); break;
    case WF_OP_MASK: mask(x, z, y); break;
    default: activation(&part, x, y); break;
    }
}

/* For the operations on large tensors in which no channel depends on another. */
static void share_channels(const wf_node *node, const wf_operand *in, wf_team *team, double *y) {
    by_channel job = {node, in, wf_ceil_div(TASK_VALUES, wf_shape_points(node->shape)), NULL};
    job.y = y;
    double cost = node->op == WF_OP_ACTIVATION ? 5 * VALUE_COST : VALUE_COST;
    wf_team_run(team, channels_task, &job, wf_ceil_div(node->shape.channels, job.step),
                cost * (double)wf_shape_elements(node->shape));
}

wf_status wf_reference_evaluate(const wf_node *node, const wf_operand in[WF_MAX_OPERANDS],
                                wf_team *team, double *y, wf_error *err) {
    wf_operand x = in[0], z = in[1];
    switch (node->op) {
    case WF_OP_INPUT: return wf_fail(err, WF_INVALID, "an input has nothing to evaluate");
    case WF_OP_CONV: return wf_reference_conv(node, x, team, y, err);
    case WF_OP_ATTENTION: return wf_reference_attention(node, in, team, y, err);
    case WF_OP_CONSTANT: constant(node, y); break;
    case WF_OP_FUNCTION: wf_reference_function(node, in, y); break;
    case WF_OP_STATISTIC: wf_reference_statistic(node, x, y); break;
    case WF_OP_POINT_AFFINE: point_affine(node, x, y); break;
    case WF_OP_DENSE: wf_reference_dense(node, x, team, y); break;
    case WF_OP_SCALE_BIAS:
    case WF_OP_ACTIVATION:
    case WF_OP_ADD:
    case WF_OP_MUL:
    case WF_OP_MASK: share_channels(node, in, team, y); break;
    case WF_OP_MEAN: wf_reference_global_pool(WF_POOL_MEAN, x, y); break;
    case WF_OP_MAX: wf_reference_global_pool(WF_POOL_MAX, x, y); break;
    case WF_OP_DEPTHWISE:
    case WF_OP_POOL: wf_reference_pool(node, x, y); break;
    case WF_OP_MASKED_POOL: wf_reference_masked_pool(node, x, z, y); break;
    case WF_OP_CONCAT: concat(x, z, y); break;
    case WF_OP_SLICE: slice(node, x, y); break;
    case WF_OP_FLATTEN: flatten(x, z, y); break;
    case WF_OP_CHANNEL_AFFINE: channel_affine(x, z, y); break;
    case WF_OP_GATHER: gather(node, x, y); break;
    case WF_OP_PICK: pick(node, x, z, y); break;
    case WF_OP_SCORES: scores(node, x, z, y); break;
    case WF_OP_MIX: mix(node, x, z, y); break;
    case WF_OP_SOFTMAX:
    case WF_OP_LOG_SOFTMAX: softmax(node, x, y); break;
    case WF_OP_LAYER_NORM:
    case WF_OP_RMS_NORM: wf_reference_norm(node, x, z, team, y); break;
    }
    return WF_OK;
}
