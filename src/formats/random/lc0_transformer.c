/* Seeded lc0 transformers. The norms keep the stream near 1, so each layer only has to suit that.
 */
#include "formats/random/random.h"

#include <math.h>
#include <stdlib.h>
#include <winofuse/chess.h>

#define SQUARES ((size_t)WF_LC0_SQUARES)
#define HEAD_HIDDEN 128
#define PIECES 24 /* on the board in a middle game */

/* Of the activation of a standard normal. */
#define MISH_VARIANCE 0.4
#define SQUARED_RELU_VARIANCE 1.25

static wf_lc0_layer linear(wf_draws *d, size_t outputs, size_t inputs, double deviation) {
    return wf_random_dense(d, outputs, inputs, 1, 0, deviation);
}

static wf_lc0_layer after_activation(wf_draws *d, size_t outputs, size_t inputs, double variance,
                                     double mean, double deviation) {
    wf_lc0_layer layer = wf_random_dense(d, outputs, inputs, variance, mean, deviation);
    wf_cancel_shared_level(layer.weights, inputs, 1);
    return layer;
}

static wf_lc0_layer unbiased(wf_draws *d, size_t outputs, size_t inputs, double deviation) {
    return (wf_lc0_layer){
        .weights = wf_random_array(d, outputs * inputs, 0, deviation / sqrt((double)inputs))};
}

/* A norm, or the gates. */
static wf_lc0_layer affine(wf_draws *d, size_t count, double shift) {
    wf_lc0_layer layer = {.weights = wf_random_array(d, count, 1, 0.15)};
    layer.bias = wf_random_array(d, count, 0, shift);
    return layer;
}

static void feed_forward(wf_draws *d, const wf_random_spec *spec, wf_lc0_feed_forward *feed) {
    double variance = spec->relu2 ? SQUARED_RELU_VARIANCE : MISH_VARIANCE;
    feed->expand = linear(d, spec->feed_forward, spec->width, 1);
    feed->contract = after_activation(d, spec->width, spec->feed_forward, variance, 0, 0.7);
    feed->norm = affine(d, spec->width, 0.1);
}

static void smolgen(wf_draws *d, const wf_random_spec *spec, wf_lc0_smolgen *layers) {
    size_t channels = wf_ceil_div(spec->smolgen, 8), outputs = (size_t)spec->heads * spec->smolgen;
    layers->compression = unbiased(d, channels, spec->width, 1);
    layers->first = linear(d, spec->smolgen, SQUARES * channels, 1);
    layers->first_norm = affine(d, spec->smolgen, 0.1);
    layers->second = linear(d, outputs, spec->smolgen, 1);
    layers->second_norm = affine(d, outputs, 0.1);
}

static void encoder(wf_draws *d, const wf_random_spec *spec, wf_lc0_encoder *layers) {
    size_t width = spec->width;
    layers->has_smolgen = spec->smolgen;
    if (layers->has_smolgen)
        smolgen(d, spec, &layers->smolgen);
    layers->query = linear(d, width, width, 1.1);
    layers->key = linear(d, width, width, 1.1);
    layers->value = linear(d, width, width, 1);
    layers->merge = linear(d, width, width, 0.8);
    layers->norm = affine(d, width, 0.1);
    feed_forward(d, spec, &layers->feed_forward);
}

static void embedding(wf_draws *d, const wf_random_spec *spec, wf_lc0_embedding *layers) {
    size_t extra = spec->position ? spec->position : SQUARES, inputs = WF_CHESS_PLANES + extra;
    layers->dense = wf_random_dense(d, spec->width, inputs, 1 / (double)inputs, 0, 1);
    for (size_t i = 0; i < layers->dense.weights.count; i++)
        layers->dense.weights.data[i] *= i % inputs < WF_CHESS_PLANES
                                             ? 0.6f * wf_plane_strength(i % inputs)
                                             : 1 / sqrtf((float)extra);
    layers->gates = affine(d, SQUARES * spec->width, 0.35);
    layers->is_dense = spec->position;
    if (!layers->is_dense)
        return;
    inputs = SQUARES * WF_LC0_PIECE_PLANES;
    layers->position = wf_random_dense(d, SQUARES * extra, inputs, PIECES / (double)inputs, 0, 1);
    layers->norm = affine(d, spec->width, 0.1);
    feed_forward(d, spec, &layers->feed_forward);
}

static void policy_head(wf_draws *d, size_t width, wf_lc0_policy *head) {
    head->kind = WF_LC0_POLICY_ATTENTION;
    head->dense = linear(d, width, width, 1);
    head->query = after_activation(d, width, width, MISH_VARIANCE, 0, 1.2);
    head->key = after_activation(d, width, width, MISH_VARIANCE, 0, 1.2);
    head->promotion = unbiased(d, 4, width, 0.6);
}

static void scalar_head(wf_draws *d, size_t width, size_t channels, wf_lc0_scalar_head *head) {
    head->conv = linear(d, channels, width, 1);
    head->hidden = after_activation(d, HEAD_HIDDEN, SQUARES * channels, MISH_VARIANCE, 0, 1);
}

bool wf_random_lc0_transformer(const wf_random_spec *spec, wf_lc0_net *net) {
    *net = (wf_lc0_net){.input_format = 1,
                        .activation = WF_ACT_MISH,
                        .is_transformer = true,
                        .wdl = true,
                        .has_moves_left = true};
    wf_lc0_transformer *body = &net->transformer;
    wf_lc0_encoder *layers = calloc(spec->depth, sizeof *layers);
    if (!layers)
        return false;
    body->encoders = (wf_lc0_encoders){layers, spec->depth, spec->heads};
    body->smolgen_activation = WF_ACT_SILU;
    body->feed_forward_activation = spec->relu2 ? WF_ACT_SQUARED_RELU : WF_ACT_MISH;

    wf_draws d = {.state = spec->seed};
    embedding(&d, spec, &body->embedding);
    for (uint32_t i = 0; i < spec->depth; i++)
        encoder(&d, spec, &layers[i]);
    if (spec->smolgen)
        body->smolgen = unbiased(&d, SQUARES * SQUARES, spec->smolgen, 1.5);
    policy_head(&d, spec->width, &net->policy);
    scalar_head(&d, spec->width, spec->value, &net->value);
    net->value.last = after_activation(&d, 3, HEAD_HIDDEN, MISH_VARIANCE, 0, 1);
    scalar_head(&d, spec->width, wf_ceil_div(spec->value, 4), &net->moves_left);
    /* Far enough above zero that the final ReLU does not hide the head. */
    net->moves_left.last = after_activation(&d, 1, HEAD_HIDDEN, MISH_VARIANCE, 50, 10);
    return !d.out_of_memory;
}
