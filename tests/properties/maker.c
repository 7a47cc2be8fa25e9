#include "properties/maker.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_MASKS 3
#define MAX_BIASED_TOKENS 81

wf_node_id sized(maker *m, wf_node_id id, float size) {
    if (id == WF_NO_NODE || id >= MAX_MADE_NODES) {
        fprintf(stderr, "cannot add node %d: %s\n", m->graph.node_count, m->graph.error.message);
        abort();
    }
    m->sizes[id] = size;
    return id;
}

uint32_t random_count(dice *d, uint32_t most) {
    uint32_t count = between(d, 1, most), unit = one_of(d, 1, 1, 16, 32, 64);
    count = wf_round_up(count, unit) + one_of(d, 0, 0, 0, 1);
    return count < most ? count : most;
}

static wf_span random_span(dice *d, uint32_t length) {
    wf_span span = {.size = between(d, 1, 4)};
    span.stride = one_of(d, 1, 1, 2, 3);
    span.before = roll(d, span.size);
    span.after = roll(d, span.size);
    if (span.before + length + span.after < span.size)
        span.after = span.size - 1;
    return span;
}

wf_window random_window(dice *d, wf_shape shape) {
    wf_span down = random_span(d, shape.height);
    return (wf_window){down, random_span(d, shape.width)};
}

static wf_array random_array(dice *d, size_t count, float centre, float deviation) {
    wf_array array = {malloc(count * sizeof(float)), count};
    if (!array.data)
        abort();
    for (size_t i = 0; i < count; i++)
        array.data[i] = centre + deviation * noise(d);
    return array;
}

static wf_array random_weights(maker *m, wf_node_id x, size_t inputs, uint32_t outputs) {
    return random_array(m->d, inputs * outputs, 0, 1 / (m->sizes[x] * sqrtf((float)inputs)));
}

wf_node_id make_input(maker *m, const char *kind, wf_shape shape) {
    char name[32];
    snprintf(name, sizeof name, "%s%u", kind, m->graph.input_count);
    return sized(m, wf_graph_input(&m->graph, name, shape), 1);
}

wf_node_id make_window_conv(maker *m, wf_node_id x, wf_window window, uint32_t outputs) {
    size_t inputs = (size_t)shape_of(m, x).channels * wf_window_taps(window);
    wf_array weights = random_weights(m, x, inputs, outputs);
    wf_array bias = random_array(m->d, outputs, 0, 0.3f);
    return sized(m, wf_graph_conv_window(&m->graph, x, window, weights, bias), 1);
}

wf_node_id make_conv(maker *m, wf_node_id x, uint32_t size, uint32_t outputs) {
    return make_window_conv(m, x, wf_square_window(size, 1, size / 2), outputs);
}

wf_node_id make_dense(maker *m, wf_node_id x, uint32_t outputs) {
    wf_array weights = random_weights(m, x, wf_shape_elements(shape_of(m, x)), outputs);
    return sized(m, wf_graph_dense(&m->graph, x, weights, random_array(m->d, outputs, 0, 0.3f)), 1);
}

static wf_node_id affine(maker *m, wf_node_id x, bool by_point) {
    float unit = 1 / m->sizes[x];
    size_t count = by_point ? wf_shape_elements(shape_of(m, x)) : shape_of(m, x).channels;
    wf_array scale = random_array(m->d, count, 0.7f * unit, 0.6f * unit);
    wf_array bias = random_array(m->d, count, 0, 0.3f);
    return sized(
        m, (by_point ? wf_graph_point_affine : wf_graph_scale_bias)(&m->graph, x, scale, bias), 1);
}

wf_node_id make_scale_bias(maker *m, wf_node_id x) {
    return affine(m, x, false);
}

wf_node_id make_point_affine(maker *m, wf_node_id x) {
    return affine(m, x, true);
}

wf_node_id make_activation(maker *m, wf_node_id x) {
    wf_activation act = chance(m->d, 88) ? m->act : between(m->d, WF_ACT_NONE, WF_ACT_SOFTPLUS);
    float size = act == WF_ACT_TANH || act == WF_ACT_SIGMOID ? 0.7f : 0.85f * m->sizes[x];
    return sized(m, wf_graph_activation(&m->graph, x, act), fmaxf(size, 0.7f));
}

wf_node_id make_add(maker *m, wf_node_id x, wf_node_id z) {
    bool swapped = chance(m->d, 50);
    return sized(m, wf_graph_add(&m->graph, swapped ? z : x, swapped ? x : z),
                 0.8f * (m->sizes[x] + m->sizes[z]));
}

/* With a small epsilon, a norm of few channels would magnify rounding without limit. */
wf_node_id make_norm(maker *m, wf_node_id x) {
    wf_array gamma = random_array(m->d, shape_of(m, x).channels, 1, 0.3f);
    wf_array beta = random_array(m->d, gamma.count, 0, 0.3f);
    if (chance(m->d, 40))
        return sized(m, wf_graph_layer_norm(&m->graph, x, gamma, beta, 0.3f), 1);
    wf_node_id mask = chance(m->d, 50) ? find_mask(m, x) : WF_NO_NODE;
    return sized(m, wf_graph_rms_norm(&m->graph, x, mask, gamma, beta, 0.3f), 1);
}

static wf_node_id gather_as(maker *m, wf_node_id x, wf_shape shape) {
    wf_shape from = shape_of(m, x);
    int32_t *indices = malloc(wf_shape_elements(shape) * sizeof *indices);
    if (!indices)
        abort();
    for (size_t i = 0; i < wf_shape_elements(shape); i++)
        indices[i] = chance(m->d, 10) ? -1 : (int32_t)roll(m->d, wf_shape_elements(from));
    wf_node_id y = wf_graph_gather_as(&m->graph, x, indices, shape);
    free(indices);
    return sized(m, y, m->sizes[x]);
}

wf_node_id make_gather(maker *m, wf_node_id x) {
    wf_shape from = shape_of(m, x), shape = {random_count(m->d, 8 * m->limits.channels), 1, 1};
    if (chance(m->d, 30))
        shape = (wf_shape){between(m->d, 1, 9), from.width, from.height};
    return gather_as(m, x, shape);
}

wf_node_id make_attention(maker *m, wf_node_id x) {
    uint32_t tokens = wf_shape_points(shape_of(m, x)), shared = between(m->d, 1, 3);
    uint32_t heads = shared * one_of(m->d, 1, 1, 2), widest = 1 + m->limits.channels / 3;
    uint32_t width = chance(m->d, 50) ? 32 : random_count(m->d, widest);
    uint32_t value_width = chance(m->d, 70) ? width : random_count(m->d, widest);
    wf_node_id in[WF_MAX_OPERANDS] = {[WF_SCORE_BIAS] = WF_NO_NODE};
    in[WF_KEY_MASK] = chance(m->d, 50) ? find_mask(m, x) : WF_NO_NODE;
    if (tokens <= MAX_BIASED_TOKENS && chance(m->d, 50)) {
        wf_node_id terms = gather_as(m, x, (wf_shape){between(m->d, 1, 20), 1, heads});
        in[WF_SCORE_BIAS] = make_conv(m, terms, 1, tokens * tokens);
    }
    in[WF_QUERIES] = make_conv(m, x, 1, heads * width);
    in[WF_KEYS] = make_conv(m, x, 1, shared * width);
    in[WF_VALUES] = make_conv(m, x, 1, shared * value_width);
    wf_array rotary = {0};
    if (width % 2 == 0 && chance(m->d, 50))
        rotary = random_array(m->d, (size_t)shared * width, 0, 0.5f);
    return sized(m, wf_graph_attention(&m->graph, in, heads, 1 / sqrtf((float)width), 0.5f, rotary),
                 1);
}

wf_node_id find_mask(maker *m, wf_node_id x) {
    wf_shape board = shape_of(m, x);
    board.channels = 1;
    uint32_t masks = 0;
    for (const wf_port *port = m->graph.inputs; port < m->graph.inputs + m->graph.input_count;
         port++) {
        if (!is_mask_name(port->name))
            continue;
        if (memcmp(&m->graph.nodes[port->node].shape, &board, sizeof board) == 0)
            return port->node;
        masks++;
    }
    return masks < MAX_MASKS ? make_input(m, "mask", board) : WF_NO_NODE;
}

wf_node_id make_masked(maker *m, wf_node_id x) {
    wf_node_id mask = m->post_activated ? WF_NO_NODE : find_mask(m, x);
    return mask == WF_NO_NODE ? x : sized(m, wf_graph_mask(&m->graph, x, mask), m->sizes[x]);
}

wf_node_id make_pooled(maker *m, wf_node_id x) {
    wf_node_id mask = chance(m->d, 40) ? find_mask(m, x) : WF_NO_NODE;
    if (mask != WF_NO_NODE) {
        wf_pooling pooling = one_of(m->d, WF_POOL_SIZED_MAX, WF_POOL_SIZED_SQUARE);
        return sized(m, wf_graph_masked_pool(&m->graph, x, mask, pooling), 1.5f * m->sizes[x]);
    }
    return chance(m->d, 50) ? sized(m, wf_graph_max(&m->graph, x), 2.5f * m->sizes[x])
                            : sized(m, wf_graph_mean(&m->graph, x), 0.7f * m->sizes[x]);
}
