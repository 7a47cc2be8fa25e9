/* The arithmetic of an lc0 network, as a graph. The planner recognises these sequences of nodes. */
#include "chess/policy.h"
#include "formats/lc0/net.h"
#include "graph/model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SQUARES 64
#define PROMOTION_PIECES 3
#define LAYER_NORM_EPSILON 1e-6f

typedef struct builder {
    wf_graph graph;
    wf_activation activation;
    size_t filters;
    const char *layer_name; /* the last one reached before the graph's first failure */
} builder;

static bool failed(const builder *b) {
    return b->graph.error.status != WF_OK;
}

/* Whatever fails from here until the next layer is put down to this one. */
static void reach(builder *b, const wf_lc0_layer *layer) {
    if (!failed(b))
        b->layer_name = layer->name;
}

static wf_array take(wf_array *array) {
    wf_array taken = *array;
    *array = (wf_array){0};
    return taken;
}

static uint32_t width_of(const builder *b, wf_node_id id) {
    return failed(b) ? 1 : b->graph.nodes[id].shape.channels;
}

/* Passes `id` through. The graph accepts any width; the format fixes some. */
static wf_node_id require_width(builder *b, size_t width, wf_node_id id) {
    if (!failed(b) && width_of(b, id) != width)
        wf_error_set(&b->graph.error, WF_INVALID, 0, "it has %u outputs instead of %zu",
                     width_of(b, id), width);
    return id;
}

static wf_node_id conv(builder *b, wf_node_id x, uint32_t kernel, wf_lc0_layer *layer) {
    reach(b, layer);
    return wf_graph_conv(&b->graph, x, kernel, take(&layer->weights), take(&layer->bias));
}

static wf_node_id dense(builder *b, wf_node_id x, wf_lc0_layer *layer) {
    reach(b, layer);
    return wf_graph_dense(&b->graph, x, take(&layer->weights), take(&layer->bias));
}

static wf_node_id activate(builder *b, wf_node_id x) {
    return wf_graph_activation(&b->graph, x, b->activation);
}

static wf_node_id tower_conv(builder *b, wf_node_id x, wf_lc0_layer *layer) {
    return require_width(b, b->filters, conv(b, x, 3, layer));
}

static wf_node_id residual_block(builder *b, wf_node_id x, wf_lc0_block *block) {
    wf_node_id y = activate(b, tower_conv(b, x, &block->first));
    y = tower_conv(b, y, &block->second);
    if (block->has_se) {
        wf_node_id squeezed = activate(b, dense(b, wf_graph_mean(&b->graph, y), &block->squeeze));
        wf_node_id terms = require_width(b, 2 * b->filters, dense(b, squeezed, &block->excite));
        y = wf_graph_channel_affine(&b->graph, y, terms);
    }
    return activate(b, wf_graph_add(&b->graph, y, x));
}

static wf_node_id classical_policy(builder *b, wf_node_id x, wf_lc0_policy *policy) {
    x = activate(b, conv(b, x, 1, &policy->last_conv));
    return require_width(b, WF_CHESS_POLICY_SIZE, dense(b, x, &policy->dense));
}

static wf_node_id convolution_policy(builder *b, wf_node_id x, wf_lc0_policy *policy) {
    x = activate(b, tower_conv(b, x, &policy->first_conv));
    x = conv(b, x, 3, &policy->last_conv);
    if (!failed(b) && width_of(b, x) < WF_POLICY_PLANES)
        wf_error_set(&b->graph.error, WF_INVALID, 0, "it has %u outputs instead of at least %d",
                     width_of(b, x), WF_POLICY_PLANES);

    const wf_policy_move *moves = wf_policy_moves();
    int32_t sources[WF_CHESS_POLICY_SIZE];
    for (size_t i = 0; i < WF_CHESS_POLICY_SIZE; i++)
        sources[i] = wf_policy_plane(moves[i]) * SQUARES + moves[i].from;
    return wf_graph_gather(&b->graph, x, sources, WF_CHESS_POLICY_SIZE);
}

static wf_node_id scaled_scores(builder *b, wf_node_id queries, wf_node_id keys, uint32_t heads) {
    float scale = (float)sqrt((double)heads / width_of(b, queries));
    return wf_graph_scores(&b->graph, queries, keys, heads, scale);
}

static wf_node_id add_and_norm(builder *b, wf_node_id branch, wf_node_id skip, wf_lc0_layer *norm) {
    wf_node_id sum = wf_graph_add(&b->graph, require_width(b, width_of(b, skip), branch), skip);
    reach(b, norm);
    return wf_graph_layer_norm(&b->graph, sum, take(&norm->weights), take(&norm->bias),
                               LAYER_NORM_EPSILON);
}

/* Squares are tokens, so a dense layer on each token is a 1x1 convolution. */
static wf_node_id encoder_layer(builder *b, wf_node_id x, wf_lc0_encoder *encoder, uint32_t heads) {
    wf_graph *graph = &b->graph;
    wf_node_id queries = conv(b, x, 1, &encoder->query);
    wf_node_id keys = conv(b, x, 1, &encoder->key);
    wf_node_id attention = wf_graph_softmax(graph, scaled_scores(b, queries, keys, heads), heads);
    wf_node_id values = conv(b, x, 1, &encoder->value);
    wf_node_id y =
        wf_graph_mix(graph, attention, require_width(b, width_of(b, keys), values), heads);
    x = add_and_norm(b, conv(b, y, 1, &encoder->merge), x, &encoder->first_norm);

    y = wf_graph_activation(graph, conv(b, x, 1, &encoder->expand), WF_ACT_SELU);
    return add_and_norm(b, conv(b, y, 1, &encoder->contract), x, &encoder->second_norm);
}

/* One channel for each piece. The fourth row applies to all of them, so it is added to each. */
static wf_node_id promotion_offsets(builder *b, wf_node_id keys, wf_lc0_layer *layer) {
    size_t depth = width_of(b, keys), expected = (PROMOTION_PIECES + 1) * depth;
    reach(b, layer);
    if (!failed(b) && layer->weights.count != expected)
        wf_error_set(&b->graph.error, WF_INVALID, 0, "keys of width %zu need %zu weights, not %zu",
                     depth, expected, layer->weights.count);
    if (failed(b))
        return WF_NO_NODE;

    layer->bias = (wf_array){calloc(PROMOTION_PIECES, sizeof(float)), PROMOTION_PIECES};
    if (!layer->bias.data) {
        wf_error_set(&b->graph.error, WF_NO_MEMORY, 0, "out of memory for its bias");
        return WF_NO_NODE;
    }
    float *rows = layer->weights.data;
    for (size_t piece = 0; piece < PROMOTION_PIECES; piece++)
        for (size_t d = 0; d < depth; d++)
            rows[piece * depth + d] += rows[PROMOTION_PIECES * depth + d];
    layer->weights.count = PROMOTION_PIECES * depth;
    return conv(b, keys, 1, layer);
}

static wf_node_id attention_policy(builder *b, wf_node_id x, wf_lc0_policy *policy) {
    wf_graph *graph = &b->graph;
    x = wf_graph_activation(graph, conv(b, x, 1, &policy->dense), WF_ACT_SELU);
    for (uint32_t i = 0; i < policy->encoder_count; i++)
        x = encoder_layer(b, x, &policy->encoders[i], policy->attention_heads);
    wf_node_id queries = conv(b, x, 1, &policy->query);
    wf_node_id keys = conv(b, x, 1, &policy->key);
    wf_node_id pairs = scaled_scores(b, queries, keys, 1);
    wf_node_id offsets = promotion_offsets(b, keys, &policy->promotion);

    const wf_policy_move *moves = wf_policy_moves();
    int32_t pair_sources[WF_CHESS_POLICY_SIZE], offset_sources[WF_CHESS_POLICY_SIZE];
    for (size_t i = 0; i < WF_CHESS_POLICY_SIZE; i++) {
        wf_policy_move move = moves[i];
        pair_sources[i] = move.to * SQUARES + move.from;
        offset_sources[i] = move.promotion == WF_POLICY_PLAIN
                                ? -1
                                : (move.promotion - WF_POLICY_QUEEN) * SQUARES + move.to;
    }
    pairs = wf_graph_gather(graph, pairs, pair_sources, WF_CHESS_POLICY_SIZE);
    offsets = wf_graph_gather(graph, offsets, offset_sources, WF_CHESS_POLICY_SIZE);
    return wf_graph_add(graph, pairs, offsets);
}

static wf_node_id policy_head(builder *b, wf_node_id x, wf_lc0_policy *policy) {
    switch (policy->kind) {
    case WF_LC0_POLICY_CLASSICAL: return classical_policy(b, x, policy);
    case WF_LC0_POLICY_CONVOLUTION: return convolution_policy(b, x, policy);
    case WF_LC0_POLICY_ATTENTION: return attention_policy(b, x, policy);
    }
    return WF_NO_NODE;
}

static wf_node_id scalar_head(builder *b, wf_node_id x, wf_lc0_scalar_head *head, size_t outputs) {
    x = activate(b, conv(b, x, 1, &head->conv));
    x = activate(b, dense(b, x, &head->hidden));
    return require_width(b, outputs, dense(b, x, &head->last));
}

static wf_node_id value_head(builder *b, wf_node_id x, wf_lc0_net *net) {
    if (net->wdl)
        return wf_graph_softmax(&b->graph, scalar_head(b, x, &net->value, 3), 1);
    return wf_graph_activation(&b->graph, scalar_head(b, x, &net->value, 1), WF_ACT_TANH);
}

static void build(builder *b, wf_lc0_net *net) {
    wf_graph *graph = &b->graph;
    wf_node_id x = wf_graph_input(graph, "planes", (wf_shape){WF_CHESS_PLANES, 8, 8});
    x = activate(b, conv(b, x, 3, &net->input));
    for (uint32_t i = 0; i < net->block_count; i++)
        x = residual_block(b, x, &net->blocks[i]);

    wf_graph_output(graph, "policy", policy_head(b, x, &net->policy));
    wf_graph_output(graph, "value", value_head(b, x, net));
    if (net->has_moves_left) {
        wf_node_id plies = scalar_head(b, x, &net->moves_left, 1);
        wf_graph_output(graph, "moves_left", wf_graph_activation(graph, plies, WF_ACT_RELU));
    }
}

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

static void describe(const wf_lc0_net *net, char *text, size_t size) {
    static const char *const policy_names[] = {[WF_LC0_POLICY_CLASSICAL] = "classical",
                                               [WF_LC0_POLICY_CONVOLUTION] = "convolution",
                                               [WF_LC0_POLICY_ATTENTION] = "attention"};
    char se[32] = "", encoders[32] = "";
    for (uint32_t i = 0; i < net->block_count && !*se; i++)
        if (net->blocks[i].has_se)
            snprintf(se, sizeof se, ", SE %zu", net->blocks[i].squeeze.bias.count);
    if (net->policy.encoder_count)
        snprintf(encoders, sizeof encoders, " with %u encoder%s", net->policy.encoder_count,
                 plural(net->policy.encoder_count));
    snprintf(text, size, "%zu filter%s, %u block%s%s, %s; %s policy%s, %s value%s",
             net->input.bias.count, plural(net->input.bias.count), net->block_count,
             plural(net->block_count), se, net->activation == WF_ACT_MISH ? "Mish" : "ReLU",
             policy_names[net->policy.kind], encoders, net->wdl ? "WDL" : "classical",
             net->has_moves_left ? ", moves left" : "");
}

wf_status wf_lc0_net_to_model(wf_lc0_net *net, wf_model **out, wf_error *err) {
    char description[sizeof(*out)->description];
    describe(net, description, sizeof description); /* reads widths that building takes away */

    builder b = {.activation = net->activation, .filters = net->input.bias.count, .layer_name = ""};
    build(&b, net);
    if (failed(&b) && *b.layer_name)
        wf_error_prefix(&b.graph.error, "%s", b.layer_name);
    wf_model_info about = {
        .format = "lc0", .description = description, .chess_input_format = net->input_format};
    return wf_model_from_graph(&b.graph, &about, out, err);
}
