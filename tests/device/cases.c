#include "device/cases.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t seed;

static wf_array random_array(size_t count, float centre, float deviation) {
    wf_array array = {malloc(count * sizeof(float)), count};
    if (!array.data)
        abort();
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525u + 1013904223u;
        array.data[i] = centre + deviation * 3.46f * ((float)(seed >> 8) * 0x1p-24f - 0.5f);
    }
    return array;
}

static wf_shape shape_of(const wf_graph *g, wf_node_id x) {
    return x == WF_NO_NODE ? (wf_shape){1, 1, 1} : g->nodes[x].shape;
}

static wf_node_id conv_window(wf_graph *g, wf_node_id x, wf_window window, uint32_t outputs) {
    size_t inputs = (size_t)shape_of(g, x).channels * wf_window_taps(window);
    wf_array weights = random_array(outputs * inputs, 0, 1.3f / sqrtf((float)inputs));
    return wf_graph_conv_window(g, x, window, weights, random_array(outputs, 0, 0.3f));
}

static wf_node_id conv(wf_graph *g, wf_node_id x, uint32_t size, uint32_t outputs) {
    return conv_window(g, x, wf_square_window(size, 1, size / 2), outputs);
}

static wf_node_id dense(wf_graph *g, wf_node_id x, uint32_t outputs, float gain) {
    size_t inputs = wf_shape_elements(shape_of(g, x));
    wf_array weights = random_array(outputs * inputs, 0, gain / sqrtf((float)inputs));
    return wf_graph_dense(g, x, weights, random_array(outputs, 0.1f, 0.3f));
}

static wf_node_id scale_bias(wf_graph *g, wf_node_id x) {
    wf_array scale = random_array(shape_of(g, x).channels, 0.7f, 0.6f);
    return wf_graph_scale_bias(g, x, scale, random_array(scale.count, 0, 0.3f));
}

/* Means are small, so the first layer has a large gain: a wrong mean must show. */
static wf_node_id squeeze_excite(wf_graph *g, wf_node_id x, uint32_t width, wf_activation act) {
    wf_node_id hidden = wf_graph_activation(g, dense(g, wf_graph_mean(g, x), width, 3), act);
    return wf_graph_channel_affine(g, x, dense(g, hidden, 2 * shape_of(g, x).channels, 0.7f));
}

static wf_node_id block(wf_graph *g, wf_node_id x, uint32_t se, wf_activation act) {
    uint32_t channels = shape_of(g, x).channels;
    wf_node_id y = conv(g, wf_graph_activation(g, conv(g, x, 3, channels), act), 3, channels);
    if (se)
        y = squeeze_excite(g, y, se, act);
    return wf_graph_activation(g, wf_graph_add(g, y, x), act);
}

static void one_conv(wf_graph *g, const kernel_case *c) {
    wf_node_id y = conv(g, wf_graph_input(g, "x", c->in), c->extra, c->channels);
    wf_graph_output(g, "y", wf_graph_activation(g, y, c->act));
}

static void one_dense(wf_graph *g, const kernel_case *c) {
    wf_node_id y = dense(g, wf_graph_input(g, "x", c->in), c->channels, 1);
    wf_graph_output(g, "y", wf_graph_activation(g, y, c->act));
}

static wf_node_id stem(wf_graph *g, const kernel_case *c) {
    return wf_graph_activation(g, conv(g, wf_graph_input(g, "x", c->in), 3, c->channels), c->act);
}

static void residual(wf_graph *g, const kernel_case *c) {
    wf_graph_output(g, "y", block(g, stem(g, c), c->extra, c->act));
}

/* The fewest layers that have SE and a skip, for a simulator. */
static void half_block(wf_graph *g, const kernel_case *c) {
    wf_node_id x = stem(g, c), y = squeeze_excite(g, conv(g, x, 3, c->channels), c->extra, c->act);
    wf_graph_output(g, "y", wf_graph_activation(g, wf_graph_add(g, y, x), c->act));
}

/* Blocks that differ, a layer of another width, and more outputs than one launch can store. */
static void mixed_tower(wf_graph *g, const kernel_case *c) {
    wf_node_id x = stem(g, c);
    wf_graph_output(g, "stem", x);
    x = block(g, block(g, x, c->extra, c->act), c->extra / 2, c->act);
    wf_graph_output(g, "trunk", x);
    wf_graph_output(g, "policy", conv(g, x, 3, 73));
}

/* As wf_model_tower makes it: the first skip is the input. */
static void bare_tower(wf_graph *g, const kernel_case *c) {
    wf_graph_output(g, "y", block(g, wf_graph_input(g, "x", c->in), c->extra, c->act));
}

/* What a tower must hand to other passes: SE on its first layer, a skip from outside, and a second
 * activation. */
static void broken_tower(wf_graph *g, const kernel_case *c) {
    wf_node_id x = conv(g, wf_graph_input(g, "x", c->in), 3, c->channels);
    x = block(g, squeeze_excite(g, x, c->extra, c->act), 0, c->act);
    x = wf_graph_activation(g, conv(g, x, 3, c->channels), WF_ACT_RELU);
    wf_graph_output(g, "y", wf_graph_activation(g, conv(g, x, 3, 5), WF_ACT_TANH));
}

static wf_node_id activate_masked(wf_graph *g, wf_node_id x, wf_node_id mask, wf_activation act) {
    return wf_graph_mask(g, wf_graph_activation(g, scale_bias(g, x), act), mask);
}

/* KataGo's kind of tower: pre-activation, masked, with vectors added to the board. */
static void preactivation(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    wf_node_id mask = wf_graph_input(g, "mask", (wf_shape){1, c->in.height, c->in.width});
    wf_node_id globals = wf_graph_input(g, "globals", (wf_shape){19, 1, 1});
    wf_node_id shift = dense(g, globals, c->channels, 1);
    wf_node_id y = x = wf_graph_channel_affine(g, conv(g, x, c->extra, c->channels), shift);
    for (int i = 0; i < 2; i++) {
        y = activate_masked(g, y, mask, c->act);
        y = conv(g, y, c->extra, c->channels);
    }
    x = wf_graph_add(g, x, y);
    wf_graph_output(g, "y", activate_masked(g, x, mask, c->act));
}

/* A nested bottleneck, `extra` wide, after a stem with a shift. Its sum is an output too. */
static void bottleneck(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    wf_node_id mask = wf_graph_input(g, "mask", (wf_shape){1, c->in.height, c->in.width});
    wf_node_id shift = dense(g, wf_graph_input(g, "globals", (wf_shape){19, 1, 1}), c->channels, 1);
    x = wf_graph_channel_affine(g, conv(g, x, 3, c->channels), shift);
    wf_node_id y = conv(g, activate_masked(g, x, mask, c->act), 1, c->extra);
    y = wf_graph_add(g, y, conv(g, activate_masked(g, y, mask, c->act), 3, c->extra));
    x = wf_graph_add(g, x, conv(g, activate_masked(g, y, mask, c->act), 1, c->channels));
    wf_graph_output(g, "sum", x);
    wf_graph_output(g, "y", activate_masked(g, x, mask, c->act));
}

/* A skip from an ordinary tensor, and a sum that a convolution reads as well as its own seam. */
static void conversions(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    x = wf_graph_add(g, x, conv(g, x, 3, c->in.channels));
    wf_graph_output(g, "scaled", scale_bias(g, x));
    wf_graph_output(g, "y", conv(g, x, 3, c->channels));
}

static void pointwise(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in), all = x;
    wf_node_id mask = wf_graph_input(g, "mask", (wf_shape){1, c->in.height, c->in.width});
    for (wf_activation act = WF_ACT_RELU; act <= WF_ACT_LAST; act++)
        all = wf_graph_add(g, all, wf_graph_activation(g, scale_bias(g, x), act));
    all = wf_graph_add(g, all, wf_graph_activation(g, x, wf_leaky_relu(0.2)));
    wf_array scale = random_array(wf_shape_elements(c->in), 1, 0.5f);
    all = wf_graph_point_affine(g, all, scale, random_array(scale.count, 0, 1));
    wf_graph_output(g, "activations", all);
    wf_graph_output(g, "masked", wf_graph_mask(g, x, mask));
    wf_graph_output(g, "shifted", wf_graph_channel_affine(g, x, wf_graph_mean(g, x)));
    wf_graph_output(g, "gated", squeeze_excite(g, x, c->extra, c->act));
    wf_graph_output(g, "input", x);
    wf_node_id product = wf_graph_mul(g, wf_graph_mul(g, x, all), wf_graph_max(g, x));
    wf_graph_output(g, "product", wf_graph_mul(g, product, wf_graph_slice(g, x, 2, 1)));
    wf_graph_output(g, "spliced", wf_graph_concat(g, wf_graph_slice(g, x, 3, 15), all));
}

/* A window that is uneven in every way. */
static const wf_window lopsided = {{3, 2, 1, 0, 0}, {2, 3, 0, 1, 0}};

static void strided(wf_graph *g, const kernel_case *c) {
    wf_node_id y = conv_window(g, wf_graph_input(g, "x", c->in), lopsided, c->channels);
    wf_graph_output(g, "y", wf_graph_activation(g, y, c->act));
}

static const wf_window dilated = {{2, 1, 1, 2, 2}, {3, 2, 2, 1, 1}};

static wf_node_id depthwise(wf_graph *g, wf_node_id x, wf_window window) {
    uint32_t channels = shape_of(g, x).channels;
    wf_array weights = random_array((size_t)channels * wf_window_taps(window), 0, 0.4f);
    return wf_graph_depthwise(g, x, window, weights, random_array(channels, 0, 0.3f));
}

static void dilations(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    wf_graph_output(g, "y", conv_window(g, x, dilated, c->channels));
    wf_graph_output(g, "depthwise", depthwise(g, x, dilated));
}

static void depthwise_block(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    wf_node_id mask = wf_graph_input(g, "mask", (wf_shape){1, c->in.height, c->in.width});
    x = wf_graph_add(g, x, depthwise(g, x, wf_square_window(c->extra, 1, c->extra / 2)));
    wf_graph_output(g, "sum", x);
    wf_graph_output(g, "y", activate_masked(g, x, mask, c->act));
}

static void inverted_residual(wf_graph *g, const kernel_case *c) {
    wf_node_id x = conv(g, wf_graph_input(g, "x", c->in), 1, c->channels);
    wf_node_id wide = wf_graph_activation(g, conv(g, x, 1, c->extra), c->act);
    wide = wf_graph_activation(g, depthwise(g, wide, wf_square_window(3, 1, 1)), c->act);
    wf_graph_output(g, "y", wf_graph_add(g, x, conv(g, wide, 1, c->channels)));
}

static wf_node_id constant(wf_graph *g, wf_shape shape, float centre, float deviation) {
    return wf_graph_constant(g, shape, random_array(wf_shape_elements(shape), centre, deviation));
}

#define APPLY(function, ...) wf_graph_function(g, function, (wf_node_id[]){__VA_ARGS__})

/* Every function and every way to spread an operand, in a tree too large for one pass. The jumps
 * are in functions of constants, which are exact in either precision. */
static void formulas(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in), y = x;
    wf_node_id whole = constant(g, c->in, 0, 2), runs = constant(g, (wf_shape){3, 1, 1}, 1, 0.2f);
    wf_node_id plane = constant(g, (wf_shape){1, c->in.height, c->in.width}, 1, 0.2f);
    for (wf_function f = WF_EXP; f < WF_WHERE; f++) {
        bool positive = f == WF_LOG || f == WF_SQRT || f == WF_POW;
        bool jumps = f == WF_FLOOR || f == WF_ROUND || f == WF_FMOD || f >= WF_GREATER;
        y = APPLY(WF_ADD, y, APPLY(f, positive ? plane : jumps ? whole : x, f % 2 ? runs : plane));
    }
    y = APPLY(WF_WHERE, APPLY(WF_GREATER, whole, runs), scale_bias(g, y),
              wf_graph_slice(g, x, 1, 1));
    wf_graph_output(g, "y", wf_graph_mul(g, wf_graph_activation(g, y, c->act), wf_graph_max(g, x)));
}

/* Fills that go straight to the caller, and through a tensor. */
static void masked_moves(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in), legal = wf_graph_input(g, "legal", c->in);
    wf_node_id fill = constant(g, (wf_shape){1, 1, 1}, -1e9f, 0);
    wf_node_id wanted = APPLY(WF_GREATER, legal, constant(g, (wf_shape){1, 1, 1}, 0, 0));
    wf_node_id logits = APPLY(WF_WHERE, wanted, x, fill);
    g->nodes[logits].fills = true;
    wf_graph_output(g, "policy", wf_graph_softmax(g, logits, 1));
    wf_graph_output(g, "gated", wf_graph_mul(g, x, wanted));
}

/* Of a board with a pass, and of a tensor as it lies. */
static void legal_moves(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    wf_node_id moves = wf_graph_input(g, "moves", (wf_shape){c->channels, 1, 1});
    wf_node_id policy = wf_graph_flatten(g, x, wf_graph_max(g, x));
    wf_graph_output(g, "policy", wf_graph_pick(g, policy, moves, 0.7f));
    wf_graph_output(g, "plain", wf_graph_pick(g, x, moves, 1));
}

static void statistics(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    for (wf_statistic s = WF_SUM; s <= WF_DEVIATION; s++)
        wf_graph_output(g, (char[]){(char)('a' + s), 0},
                        wf_graph_statistic(g, x, s, s == WF_SUM ? 1 : c->extra, s % 3 == 2));
}

static void pools(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    wf_graph_output(g, "max", wf_graph_pool(g, x, lopsided, WF_POOL_MAX));
    wf_graph_output(g, "mean", wf_graph_pool(g, x, lopsided, WF_POOL_MEAN));
    wf_graph_output(g, "padded", wf_graph_pool(g, x, lopsided, WF_POOL_PADDED_MEAN));
}

static wf_node_id rms_norm(wf_graph *g, wf_node_id x, wf_node_id mask) {
    wf_array gamma = random_array(shape_of(g, x).channels, 1, 0.3f);
    return wf_graph_rms_norm(g, x, mask, gamma, random_array(gamma.count, 0, 1), 1e-3f);
}

/* x, but infinite where the mask is 0, in either precision. */
static wf_node_id with_junk(wf_graph *g, wf_node_id x, wf_node_id mask) {
    wf_node_id junk = mask;
    for (int i = 0; i < 3; i++) {
        wf_array scale = random_array(1, i ? 1e30f : -1, 0);
        junk = wf_graph_scale_bias(g, junk, scale, random_array(1, i ? 0 : 1, 0));
    }
    return wf_graph_add(g, x, wf_graph_mul(g, x, junk));
}

static void masked_pools(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    wf_node_id mask = wf_graph_input(g, "mask", (wf_shape){1, c->in.height, c->in.width});
    x = with_junk(g, scale_bias(g, x), mask);
    wf_node_id pooled = wf_graph_masked_pool(g, x, mask, WF_POOL_SIZED_MAX);
    wf_graph_output(g, "max", pooled);
    wf_graph_output(g, "used", dense(g, pooled, 5, 1));
    wf_graph_output(g, "square", wf_graph_masked_pool(g, x, mask, WF_POOL_SIZED_SQUARE));
    wf_graph_output(g, "point", wf_graph_mask(g, rms_norm(g, x, WF_NO_NODE), mask));
    wf_graph_output(g, "board",
                    wf_graph_mask(g, wf_graph_activation(g, rms_norm(g, x, mask), c->act), mask));
}

static void softmaxes(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in), flat = wf_graph_flatten(g, x, WF_NO_NODE);
    wf_graph_output(g, "log", wf_graph_log_softmax(g, flat, 1));
    wf_graph_output(g, "points", wf_graph_softmax(g, x, c->extra));
}

static wf_node_id gather(wf_graph *g, wf_node_id x) {
    int32_t indices[301], size = (int32_t)wf_shape_elements(shape_of(g, x));
    for (int32_t i = 0; i < (int32_t)WF_COUNT(indices); i++)
        indices[i] = i % 7 ? i * 37 % size : -1;
    return wf_graph_gather(g, x, indices, WF_COUNT(indices));
}

static void gathers(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    wf_graph_output(g, "picked", gather(g, x));
    wf_graph_output(g, "used", dense(g, gather(g, x), c->channels, 1));
    wf_node_id turned = wf_graph_gather_as(
        g, x, (int32_t[]){9, 1, 7, -1, 50, 4, 33, 2, 8, 0, 6, 71}, (wf_shape){2, 3, 2});
    wf_graph_output(g, "turned", wf_graph_activation(g, turned, WF_ACT_TANH));
    wf_graph_output_as(g, "moves", wf_graph_flatten(g, x, wf_graph_max(g, x)), 2,
                       (uint32_t[]){c->in.channels, 0});
    wf_graph_output(g, "flat", wf_graph_flatten(g, x, WF_NO_NODE));
}

static void encoder(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    wf_node_id q = conv(g, x, 1, c->channels), k = conv(g, x, 1, c->channels);
    wf_node_id weights = wf_graph_softmax(g, wf_graph_scores(g, q, k, c->extra, 0.4f), c->extra);
    wf_node_id mixed = wf_graph_mix(g, weights, conv(g, x, 1, c->channels), c->extra);
    wf_node_id y = wf_graph_add(g, x, conv(g, mixed, 1, c->in.channels));
    wf_array gamma = random_array(c->in.channels, 1, 0.3f);
    wf_graph_output(g, "y",
                    wf_graph_layer_norm(g, y, gamma, random_array(gamma.count, 0, 1), 1e-6f));
}

/* Two heads that share keys of width `channels` and values of width `extra`, with rotary positions,
 * a bias, and a mask that hides infinite keys and values. */
static void bare_attention(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    wf_node_id mask = wf_graph_input(g, "mask", (wf_shape){1, c->in.height, c->in.width});
    uint32_t tokens = wf_shape_points(c->in);
    wf_node_id bias = wf_graph_input(g, "bias", (wf_shape){tokens * tokens, 1, 2}),
               junk = with_junk(g, x, mask);
    wf_node_id in[] = {wf_graph_slice(g, x, 0, 2 * c->channels),
                       wf_graph_slice(g, junk, 2 * c->channels, c->channels),
                       wf_graph_slice(g, junk, c->in.channels - c->extra, c->extra), bias, mask};
    wf_graph_output(g, "y",
                    wf_graph_attention(g, in, 2, 0.6f, 1.5f, random_array(c->channels, 0, 0.5f)));
}

static wf_node_id layer_norm(wf_graph *g, wf_node_id x) {
    wf_array gamma = random_array(shape_of(g, x).channels, 1, 0.3f);
    return wf_graph_layer_norm(g, x, gamma, random_array(gamma.count, 0, 0.5f), 1e-3f);
}

/* Heads of width `extra`, or one head if that is 0. */
static wf_node_id self_attention(wf_graph *g, const kernel_case *c, wf_node_id x, wf_node_id bias,
                                 wf_node_id mask) {
    uint32_t width = c->in.channels, heads = c->extra ? width / c->extra : 1;
    wf_node_id in[] = {0, 0, 0, bias, mask};
    for (size_t i = WF_QUERIES; i <= WF_VALUES; i++)
        in[i] = conv(g, x, 1, width);
    /* With a mask, scores differ so much that a later block of keys raises the top. */
    float scale = sqrtf((float)heads / (float)width) * (mask == WF_NO_NODE ? 1.0f : 2.0f);
    wf_array rotary = mask == WF_NO_NODE ? (wf_array){0} : random_array(width, 0, 0.5f);
    return conv(g, wf_graph_attention(g, in, heads, scale, 2, rotary), 1, width);
}

/* A layer of lc0's kind, whose hidden width is `channels`, between the norms of its neighbours. */
static void post_norm(wf_graph *g, const kernel_case *c) {
    wf_node_id x = layer_norm(g, conv(g, wf_graph_input(g, "x", c->in), 1, c->in.channels));
    uint32_t tokens = wf_shape_points(c->in);
    wf_node_id bias = wf_graph_input(
        g, "bias", (wf_shape){tokens * tokens, 1, c->extra ? c->in.channels / c->extra : 1});
    x = layer_norm(g, wf_graph_add(g, self_attention(g, c, x, bias, WF_NO_NODE), x));
    wf_node_id y =
        conv(g, wf_graph_activation(g, conv(g, x, 1, c->channels), c->act), 1, c->in.channels);
    x = layer_norm(g, wf_graph_add(g, y, x));
    wf_graph_output(g, "y", x);
    /* What looks like a skip is none, as the layer has a second use. */
    x = conv(g, x, 1, 16);
    y = conv(g, x, 1, 16);
    wf_graph_output(g, "sum", wf_graph_add(g, y, x));
    wf_graph_output(g, "value", dense(g, conv(g, y, 1, 20), 3, 1));
}

/* One of KataGo's kind, with the end of its nested block. */
static void pre_norm(wf_graph *g, const kernel_case *c) {
    wf_node_id mask = wf_graph_input(g, "mask", (wf_shape){1, c->in.height, c->in.width});
    wf_node_id x = conv(g, wf_graph_input(g, "x", c->in), 1, c->in.channels);
    x = wf_graph_add(g, x, self_attention(g, c, rms_norm(g, x, WF_NO_NODE), WF_NO_NODE, mask));
    wf_node_id t = rms_norm(g, x, WF_NO_NODE),
               y = wf_graph_activation(g, conv(g, t, 1, c->channels), c->act);
    x = wf_graph_add(g, x,
                     conv(g, wf_graph_mul(g, y, conv(g, t, 1, c->channels)), 1, c->in.channels));
    wf_graph_output(g, "sum", x);
    wf_graph_output(g, "y", activate_masked(g, x, mask, c->act));
}

static wf_node_id chain(wf_graph *g, wf_node_id x, uint32_t planes, uint32_t hidden,
                        uint32_t outputs, wf_activation act) {
    x = wf_graph_activation(g, conv(g, x, 1, planes), act);
    return dense(g, wf_graph_activation(g, dense(g, x, hidden, 1), act), outputs, 1);
}

static void heads(wf_graph *g, const kernel_case *c) {
    wf_node_id x = wf_graph_input(g, "x", c->in);
    wf_graph_output(g, "policy", gather(g, wf_graph_activation(g, x, WF_ACT_TANH)));
    wf_graph_output(g, "wdl",
                    wf_graph_softmax(g, chain(g, x, c->channels, c->extra, 3, c->act), 1));
    wf_graph_output(g, "scalar",
                    wf_graph_activation(g, chain(g, x, 3, 19, 1, c->act), WF_ACT_TANH));
}

static void two_ports(wf_graph *g, const kernel_case *c) {
    residual(g, c);
    wf_graph_output(g, "z", dense(g, wf_graph_input(g, "globals", (wf_shape){5, 1, 1}), 3, 1));
}

/* Outputs that are large and small, in their own shapes and in stated ones, beside a head. */
static void layouts(wf_graph *g, const kernel_case *c) {
    wf_node_id x = stem(g, c), few = wf_graph_slice(g, x, 1, 3);
    wf_graph_output(g, "large", x);
    wf_graph_output(g, "small", few);
    wf_graph_output(g, "flat", wf_graph_flatten(g, x, WF_NO_NODE));
    wf_graph_output_as(g, "large_as", x, 3, (uint32_t[]){10, 0, 4});
    wf_graph_output_as(g, "small_as", few, 3, (uint32_t[]){4, 0, 4});
    wf_graph_output_as(g, "picked", gather(g, x), 3, (uint32_t[]){7, 1, 0});
    wf_graph_output_as(g, "head_as", chain(g, x, 3, 19, 6, c->act), 3, (uint32_t[]){2, 1, 3});
    wf_graph_output(g, "head", chain(g, x, 3, 19, 2, c->act));
}

#define DIRECT WF_ALGORITHM_DIRECT
#define WINOGRAD WF_ALGORITHM_WINOGRAD
#define SPLIT                                                                                      \
    WF_ALGORITHM_WINOGRAD_1D, "tower_split", {                                                     \
        .shapes[WF_FAMILY_TOWER] = WF_TOWER_SPLIT                                                  \
    }
#define TOWER(shape)                                                                               \
    WF_ALGORITHM_WINOGRAD_1D, "tower", {                                                           \
        .shapes[WF_FAMILY_TOWER] = WF_TOWER_##shape                                                \
    }
/* Oclgrind needs this: it would take what linked groups pass to each other for races. */
#define UNLINKED(kernel, shape)                                                                    \
    WF_ALGORITHM_WINOGRAD_1D, kernel, {                                                            \
        .shapes[WF_FAMILY_TOWER] = WF_TOWER_##shape, .unlinked = true                              \
    }
/* With fewer linked groups than a layer has tiles. */
#define CROWDED(kernel, shape)                                                                     \
    WF_ALGORITHM_WINOGRAD_1D, kernel, {                                                            \
        .shapes[WF_FAMILY_TOWER] = WF_TOWER_##shape, .compute_units = 3                            \
    }
#define BOARD(shape)                                                                               \
    WF_ALGORITHM_WINOGRAD_1D, "board", {                                                           \
        .shapes[WF_FAMILY_BOARD] = WF_BOARD_##shape                                                \
    }
#define PANELS(shape)                                                                              \
    { .shapes[WF_FAMILY_DIRECT] = WF_PANELS_##shape }
#define ON_ONE_UNIT(kernel)                                                                        \
    kernel, {                                                                                      \
        .compute_units = 1                                                                         \
    }
#define NARROW ON_ONE_UNIT("conv_mma")
#define TILED ON_ONE_UNIT("conv_tiled")
/* On few compute units, a group takes several tiles. */
#define LINEAR(kernel, shape, units)                                                               \
    WF_ALGORITHM_AUTO, kernel,                                                                     \
        {.shapes[WF_FAMILY_LINEAR] = WF_LINEAR_##shape, .compute_units = (units)}, true
#define RELU2 WF_ACT_SQUARED_RELU
#define SILU WF_ACT_SILU
#define RELU WF_ACT_RELU
#define MISH WF_ACT_MISH
#define LEAKY (WF_ACT_LEAKY_RELU + WF_ACT_LEAKY_RELU / 5)

const kernel_case portable_cases[] = {
    {"conv_3x3", one_conv, {17, 5, 7}, 33, 3, RELU, 3, DIRECT, "conv", PANELS(64X128)},
    {"conv_5x5", one_conv, {3, 2, 9}, 7, 5, RELU, 2, DIRECT, "conv", PANELS(16X64)},
    {"conv_dense", one_dense, {5, 3, 3}, 70, 0, RELU, 67, DIRECT, "conv", PANELS(64X64)},
    {"conv_split",
     one_dense,
     {20, 3, 3},
     5,
     0,
     RELU,
     5,
     DIRECT,
     "conv_split",
     {.compute_units = 16}},
    {"conv_strided", strided, {17, 6, 7}, 19, 0, RELU, 3, DIRECT, "conv"},
    {"conv_preactivation", preactivation, {4, 5, 9}, 10, 1, MISH, 2, DIRECT, "conv"},
    {"pool", pools, {19, 6, 7}, 0, 0, RELU, 3, DIRECT, "pool"},
    {"masked_pool", masked_pools, {70, 3, 5}, 0, 0, MISH, 2, DIRECT, "reduce"},
    {"masked_pool_20x21", masked_pools, {21, 20, 21}, 0, 0, MISH, 3, DIRECT, "output", .big = true},
    {"softmax", softmaxes, {21, 3, 9}, 0, 3, RELU, 3, DIRECT, "softmax"},
    {"pointwise", pointwise, {19, 3, 5}, 19, 5, RELU, 3, DIRECT, "pointwise"},
    {"formula", formulas, {21, 3, 5}, 0, 0, WF_ACT_GELU, 3, DIRECT, "formula"},
    {"formula_fills", masked_moves, {70, 1, 1}, 0, 0, RELU, 5, DIRECT, "formula"},
    {"pick", legal_moves, {5, 3, 6}, 37, 0, RELU, 11, DIRECT, "pick"},
    {"pick_few", legal_moves, {18, 1, 5}, 3, 0, RELU, 3, DIRECT, "pick"},
    {"statistic", statistics, {21, 3, 5}, 0, 7, RELU, 3, DIRECT, "statistic"},
    {"depthwise", depthwise_block, {19, 3, 7}, 0, 3, WF_ACT_HARD_SWISH, 3, DIRECT, "depthwise"},
    {"depthwise_dilated", dilations, {19, 4, 11}, 7, 0, RELU, 2, DIRECT, "depthwise"},
    {"gather", gathers, {5, 4, 6}, 9, 0, RELU, 3, DIRECT, "gather"},
    {"matmul", encoder, {21, 3, 5}, 18, 3, RELU, 2, DIRECT, "matmul"},
    {"matmul_9x9", encoder, {8, 9, 9}, 70, 1, RELU, 2, DIRECT, "matmul", .big = true},
    {"attention", bare_attention, {20, 3, 4}, 6, 5, RELU, 2, DIRECT, "attention"},
    {"attention_9x9",
     bare_attention,
     {128, 9, 9},
     32,
     32,
     RELU,
     2,
     DIRECT,
     "attention",
     .big = true},
    {"wino_one_point", one_conv, {2, 1, 2}, 3, 3, RELU, 1, WINOGRAD, "wino_in"},
    {"wino_gemm", one_conv, {17, 5, 5}, 9, 3, RELU, 1, WINOGRAD, "gemm", PANELS(16X64)},
    {"wino_gemm_wide",
     one_conv,
     {40, 9, 9},
     140,
     3,
     RELU,
     15,
     WINOGRAD,
     "gemm",
     PANELS(128X128),
     true},
    {"wino_gemm_tall",
     one_conv,
     {40, 9, 9},
     140,
     3,
     RELU,
     15,
     WINOGRAD,
     "gemm",
     PANELS(64X128),
     true},
    {"wino_in_seam", half_block, {3, 5, 9}, 19, 5, RELU, 2, WINOGRAD, "wino_seam", PANELS(IN_SEAM)},
    {"wino_ragged_se", residual, {3, 6, 7}, 19, 5, MISH, 2, WINOGRAD, "wino_seam"},
    {"wino_preactivation", preactivation, {4, 5, 9}, 10, 3, MISH, 2, WINOGRAD, "wino_seam"},
    {"wino_19x19_se", residual, {3, 19, 19}, 40, 20, RELU, 2, WINOGRAD, "wino_seam", .big = true},
    {"wino_768_se", residual, {7, 8, 8}, 768, 32, RELU, 2, WINOGRAD, "wino_seam", .big = true},
    {"transformer",
     post_norm,
     {20, 2, 3},
     40,
     0,
     MISH,
     3,
     WF_ALGORITHM_AUTO,
     "attention",
     .big = true},
};
const size_t portable_case_count = WF_COUNT(portable_cases);

const kernel_case matrix_cases[] = {
    {"mma_split", one_conv, {17, 3, 3}, 19, 3, RELU, 2, DIRECT, "conv_mma"},
    {"mma_strided", strided, {10, 8, 9}, 7, 0, RELU, 3, DIRECT, NARROW},
    {"mma_preactivation", preactivation, {4, 2, 5}, 10, 1, MISH, 2, DIRECT, "conv_mma"},
    {"mma_narrow", one_conv, {40, 5, 7}, 70, 3, MISH, 9, DIRECT, NARROW, true},
    {"mma_products", residual, {40, 6, 7}, 70, 0, RELU, 37, WINOGRAD, NARROW, true},
    {"mma_products_split",
     residual,
     {40, 6, 7},
     150,
     0,
     RELU,
     5,
     WINOGRAD,
     "conv_mma",
     .big = true},
    {"tiled_strided", strided, {10, 8, 9}, 40, 0, RELU, 3, DIRECT, TILED},
    {"tiled_wide", one_conv, {30, 5, 7}, 90, 1, RELU, 3, DIRECT, TILED, .emulated = WF_MATRIX_SM75},
    {"tiled_3x3", one_conv, {40, 5, 7}, 170, 3, MISH, 9, DIRECT, TILED, true},
    {"tiled_dilated", dilations, {40, 9, 11}, 64, 0, RELU, 9, DIRECT, TILED, true},
    {"tiled_seams", preactivation, {4, 19, 19}, 128, 1, MISH, 3, DIRECT, TILED, true},
    {"tiled_products", residual, {40, 6, 7}, 230, 0, RELU, 37, WINOGRAD, TILED, true},
    {"mma_scores", encoder, {5, 4, 4}, 40, 1, RELU, 3, DIRECT, "conv_mma", .big = true},
    {"mma_scores_wide", encoder, {5, 8, 10}, 70, 1, RELU, 70, DIRECT, "conv_mma", .big = true},
    {"heads_small", heads, {5, 3, 6}, 7, 19, MISH, 2, DIRECT, "heads"},
    {"heads", heads, {24, 3, 6}, 40, 140, MISH, 9, DIRECT, "heads", .big = true},
    /* clang-format off */
    {"tiled_attention", bare_attention, {128, 5, 8}, 32, 32, RELU, 1, DIRECT, "attention_tiled", .emulated = WF_MATRIX_RDNA3},
    {"tiled_attention_64", bare_attention, {256, 8, 11}, 64, 64, RELU, 3, DIRECT, "attention_tiled", .big = true, WF_MATRIX_XMX16},
    {"tiled_attention_9x9", pre_norm, {64, 9, 9}, 32, 32, SILU, 2, DIRECT, "attention_tiled", .big = true, WF_MATRIX_RDNA4},
    {"linear_small_odd", post_norm, {20, 2, 3}, 40, 0, MISH, 3, LINEAR("unblock", 64X32, 1)},
    {"linear_small_gated", pre_norm, {64, 7, 10}, 40, 32, SILU, 1, LINEAR("linear", TALL_96, 9), WF_MATRIX_SM80},
    {"linear_small_heads", post_norm, {32, 8, 8}, 128, 32, RELU, 1, LINEAR("linear_attention", 64X96, 9)},
    {"linear_small_fused", pre_norm, {64, 2, 5}, 64, 32, SILU, 2, LINEAR("feed_forward", 64X64, 1)},
    {"linear_small_inverted", inverted_residual, {5, 3, 7}, 64, 70, RELU, 4, LINEAR("linear", 64X64, 1)},
    {"linear_t1", post_norm, {256, 8, 8}, 384, 32, RELU2, 7, LINEAR("feed_forward", 128X192, 2)},
    {"linear_wide", post_norm, {1024, 8, 8}, 1280, 32, MISH, 5, LINEAR("linear", 128X256, 4)},
    {"linear_heads_64", post_norm, {640, 8, 8}, 1100, 64, MISH, 5, LINEAR("linear_attention", 128X192, 4)},
    {"linear_tall", post_norm, {320, 8, 8}, 1100, 32, RELU, 9, LINEAR("linear_attention", TALL_96, 2)},
    {"linear_128_tokens", post_norm, {128, 8, 16}, 200, 64, RELU, 3, LINEAR("attention_mma", 64X128, 99)},
    {"linear_19x19", pre_norm, {192, 19, 19}, 512, 32, SILU, 3, LINEAR("feed_forward", 128X192, 4)},
    {"linear_19x19_wide", pre_norm, {384, 19, 19}, 1152, 32, SILU, 2, LINEAR("linear", TALL_128, 8)},
    {"linear_scores", pre_norm, {64, 19, 19}, 64, 32, SILU, 70, LINEAR("attention_mma", 64X64, 8)},
    /* clang-format on */
    {"short_split",
     half_block,
     {5, 8, 8},
     20,
     5,
     RELU,
     3,
     UNLINKED("tower_split", SPLIT),
     .emulated = WF_MATRIX_SM75},
    {"short_64x4", one_conv, {5, 8, 8}, 27, 3, LEAKY, 3, TOWER(64X4), .emulated = WF_MATRIX_SM75},
    {"short_64x8", half_block, {5, 8, 8}, 64, 8, MISH, 7, TOWER(64X8)},
    {"short_shared", one_conv, {5, 8, 8}, 27, 3, WF_ACT_HARD_SWISH, 7, TOWER(64X8_SHARED)},
    {"short_shared_rows", half_block, {5, 8, 8}, 27, 5, RELU, 3, TOWER(64X4_SHARED)},
    {"short_128x4",
     one_conv,
     {5, 8, 8},
     100,
     3,
     WF_ACT_GELU,
     3,
     TOWER(128X4),
     .emulated = WF_MATRIX_SM80},
    {"tower_gelu", residual, {5, 8, 8}, 128, 8, WF_ACT_GELU_TANH, 9, TOWER(128X8), true},
    {"tower_leaky", residual, {5, 8, 8}, 128, 0, LEAKY, 9, TOWER(128X8), true},
    {"tower_hard_swish", residual, {5, 8, 8}, 128, 0, WF_ACT_HARD_SWISH, 5, TOWER(128X4), true},
    {"tower_split", residual, {5, 8, 8}, 20, 5, RELU, 3, SPLIT, true},
    {"tower_64x4", residual, {5, 8, 8}, 27, 20, RELU, 3, TOWER(64X4), true},
    {"tower_64x8", residual, {5, 8, 8}, 64, 8, MISH, 7, TOWER(64X8), true},
    {"tower_bare", bare_tower, {20, 8, 8}, 20, 5, RELU, 5, TOWER(64X8), true},
    {"tower_bare_split", bare_tower, {20, 8, 8}, 20, 5, RELU, 3, SPLIT, true},
    {"tower_broken", broken_tower, {5, 8, 8}, 20, 5, MISH, 5, TOWER(64X4), true},
    {"tower_mixed_split", mixed_tower, {112, 8, 8}, 256, 40, RELU, 6, SPLIT, true},
    {"tower_mixed_64x8", mixed_tower, {112, 8, 8}, 192, 32, RELU, 9, TOWER(64X8), true},
    {"tower_mixed_128x4", mixed_tower, {112, 8, 8}, 128, 32, MISH, 5, TOWER(128X4), true},
    {"tower_mixed_128x8", mixed_tower, {112, 8, 8}, 250, 32, RELU, 19, TOWER(128X8), true},
    {"tower_mixed_shared", mixed_tower, {112, 8, 8}, 250, 32, RELU, 19, TOWER(64X8_SHARED), true},
    {"tower_mixed_shared_rows",
     mixed_tower,
     {112, 8, 8},
     250,
     32,
     MISH,
     10,
     TOWER(64X4_SHARED),
     true},
    {"tower_crowded", mixed_tower, {112, 8, 8}, 250, 32, RELU, 19, CROWDED("tower", 128X4), true},
    {"tower_crowded_split",
     mixed_tower,
     {20, 8, 8},
     100,
     8,
     RELU,
     9,
     CROWDED("tower_split", SPLIT),
     true},
    {"tower_unlinked", mixed_tower, {112, 8, 8}, 250, 32, RELU, 19, UNLINKED("tower", 128X8), true},
    {"short_board",
     one_conv,
     {5, 2, 10},
     7,
     3,
     RELU,
     3,
     BOARD(64_SHORT),
     .emulated = WF_MATRIX_SM80},
    {"board_nested",
     bottleneck,
     {3, 2, 9},
     32,
     33,
     MISH,
     2,
     BOARD(64_SHORT),
     .emulated = WF_MATRIX_SM75},
    {"board_gate", half_block, {3, 2, 12}, 19, 5, RELU, 2, BOARD(64_SHORT)},
    {"board_forms", conversions, {5, 19, 19}, 7, 0, RELU, 2, BOARD(64_MEDIUM), true},
    {"board_19x19", bottleneck, {22, 19, 19}, 250, 96, MISH, 3, BOARD(128_LONG), true},
    {"board_5x16", bottleneck, {22, 5, 16}, 192, 128, RELU, 7, BOARD(64_LONG), true},
    {"board_9x56", residual, {22, 9, 56}, 128, 20, RELU, 2, BOARD(128_LONG), true},
};
const size_t matrix_case_count = WF_COUNT(matrix_cases);

const kernel_case tiny_case = {"tiny", two_ports, {3, 8, 8}, 8, 4, RELU};
const kernel_case layout_case = {"layouts", layouts, {35, 8, 8}, 70, 0, RELU};

const kernel_case *case_at(size_t index) {
    return index < portable_case_count ? &portable_cases[index]
                                       : &matrix_cases[index - portable_case_count];
}

const kernel_case *find_case(const char *name) {
    for (size_t i = 0; i < portable_case_count + matrix_case_count; i++)
        if (strcmp(case_at(i)->name, name) == 0)
            return case_at(i);
    return NULL;
}

wf_model *build_case(const kernel_case *c) {
    wf_graph graph = {0};
    wf_model *model = NULL;
    seed = 1;
    c->build(&graph, c);
    wf_model_from_graph(&graph, &(wf_model_info){.format = "test", .description = c->name}, &model,
                        NULL);
    return model;
}

const wf_family *family_of(const kernel_case *c) {
    char word[64];
    snprintf(word, sizeof word, " %s ", c->kernel);
    for (size_t i = 0; i < WF_FAMILY_COUNT; i++)
        if (strstr(wf_families[i]->kernels, word))
            return wf_families[i];
    abort();
}

uint32_t first_level(const kernel_case *c) {
    wf_tower_shape shape = c->forced.shapes[WF_FAMILY_TOWER];
    if (c->emulated >= WF_MATRIX_RDNA3)
        return WF_MATRIX_RDNA3;
    if (shape >= WF_TOWER_64X8_SHARED || strcmp(c->kernel, "feed_forward") == 0)
        return WF_MATRIX_SM90;
    return c->forced.shapes[WF_FAMILY_LINEAR] == WF_LINEAR_128X192 ? WF_MATRIX_SM80
                                                                   : WF_MATRIX_SM75;
}

bool takes_fp8(const kernel_case *c) {
    return c->forced.shapes[WF_FAMILY_LINEAR] && strcmp(c->kernel, "feed_forward") != 0 &&
           c->build != inverted_residual;
}

bool takes_half_sums(const kernel_case *c) {
    return strcmp(c->kernel, "conv_mma") != 0 && strcmp(c->kernel, "heads") != 0;
}

bool schedule_uses(const wf_schedule *schedule, const char *kernel) {
    for (uint32_t i = 0; i < schedule->kernels.count; i++)
        if (strcmp(schedule->kernels.at[i].name, kernel) == 0)
            return true;
    return false;
}
