/* The arithmetic of an lc0 network, as a graph. The planner recognises these sequences of nodes. */
#include "chess/policy.h"
#include "formats/lc0/nodes.h"
#include "graph/model.h"
#include "graph/shapes.h"

#include <stdio.h>

#define SQUARES WF_LC0_SQUARES
#define PROMOTION_PIECES 3

static wf_node_id activate(wf_lc0_builder *b, wf_node_id x) {
    return wf_lc0_activate(b, x, b->net->activation);
}

static wf_node_id tower_conv(wf_lc0_builder *b, wf_node_id x, wf_lc0_layer *layer) {
    return wf_lc0_require_width(b, wf_lc0_width(b, x), wf_lc0_conv(b, x, 3, layer));
}

static wf_node_id residual_block(wf_lc0_builder *b, wf_node_id x, wf_lc0_block *block) {
    wf_node_id y = activate(b, tower_conv(b, x, &block->first));
    y = tower_conv(b, y, &block->second);
    if (block->has_se) {
        wf_node_id squeezed =
            activate(b, wf_lc0_dense(b, wf_graph_mean(&b->graph, y), &block->squeeze));
        wf_node_id terms = wf_lc0_require_width(b, 2 * (size_t)wf_lc0_width(b, x),
                                                wf_lc0_dense(b, squeezed, &block->excite));
        y = wf_graph_channel_affine(&b->graph, y, terms);
    }
    return activate(b, wf_graph_add(&b->graph, y, x));
}

static wf_node_id tower(wf_lc0_builder *b, wf_node_id planes) {
    wf_node_id x = activate(b, wf_lc0_conv(b, planes, 3, &b->net->input));
    for (uint32_t i = 0; i < b->net->block_count; i++)
        x = residual_block(b, x, &b->net->blocks[i]);
    return x;
}

static wf_node_id classical_policy(wf_lc0_builder *b, wf_node_id x, wf_lc0_policy *policy) {
    x = activate(b, wf_lc0_conv(b, x, 1, &policy->last_conv));
    return wf_lc0_require_width(b, WF_CHESS_POLICY_SIZE, wf_lc0_dense(b, x, &policy->dense));
}

static wf_node_id convolution_policy(wf_lc0_builder *b, wf_node_id x, wf_lc0_policy *policy) {
    x = activate(b, tower_conv(b, x, &policy->first_conv));
    x = wf_lc0_conv(b, x, 3, &policy->last_conv);
    WF_REQUIRE(&b->graph, wf_lc0_width(b, x) >= WF_POLICY_PLANES,
               "it has %u outputs instead of at least %d", wf_lc0_width(b, x), WF_POLICY_PLANES);

    const wf_policy_move *moves = wf_policy_moves();
    int32_t sources[WF_CHESS_POLICY_SIZE];
    for (size_t i = 0; i < WF_CHESS_POLICY_SIZE; i++)
        sources[i] = wf_policy_plane(moves[i]) * SQUARES + moves[i].from;
    return wf_graph_gather(&b->graph, x, sources, WF_CHESS_POLICY_SIZE);
}

/* One channel for each piece. The fourth row applies to all of them, so it is added to each. */
static wf_node_id promotion_offsets(wf_lc0_builder *b, wf_node_id keys, wf_lc0_layer *layer) {
    size_t depth = wf_lc0_width(b, keys), expected = (PROMOTION_PIECES + 1) * depth;
    wf_lc0_reach(b, layer);
    WF_REQUIRE(&b->graph, layer->weights.count == expected,
               "keys of width %zu need %zu weights, not %zu", depth, expected,
               layer->weights.count);
    layer->bias = wf_lc0_zeros(b, PROMOTION_PIECES);
    if (wf_lc0_failed(b))
        return WF_NO_NODE;
    float *rows = layer->weights.data;
    for (size_t piece = 0; piece < PROMOTION_PIECES; piece++)
        for (size_t d = 0; d < depth; d++)
            rows[piece * depth + d] += rows[PROMOTION_PIECES * depth + d];
    layer->weights.count = PROMOTION_PIECES * depth;
    return wf_lc0_conv(b, keys, 1, layer);
}

static wf_node_id attention_policy(wf_lc0_builder *b, wf_node_id x, wf_lc0_policy *policy) {
    wf_graph *graph = &b->graph;
    wf_activation activation = b->net->is_transformer ? b->net->activation : WF_ACT_SELU;
    x = wf_lc0_policy_encoders(
        b, wf_lc0_activate(b, wf_lc0_conv(b, x, 1, &policy->dense), activation));
    wf_node_id queries = wf_lc0_conv(b, x, 1, &policy->query);
    wf_node_id keys = wf_lc0_conv(b, x, 1, &policy->key);
    wf_node_id pairs = wf_lc0_scaled_scores(b, queries, keys, 1);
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

static wf_node_id policy_head(wf_lc0_builder *b, wf_node_id x, wf_lc0_policy *policy) {
    switch (policy->kind) {
    case WF_LC0_POLICY_CLASSICAL: return classical_policy(b, x, policy);
    case WF_LC0_POLICY_CONVOLUTION: return convolution_policy(b, x, policy);
    case WF_LC0_POLICY_ATTENTION: return attention_policy(b, x, policy);
    }
    return WF_NO_NODE;
}

static wf_node_id scalar_head(wf_lc0_builder *b, wf_node_id x, wf_lc0_scalar_head *head,
                              size_t outputs) {
    x = activate(b, wf_lc0_conv(b, x, 1, &head->conv));
    x = activate(b, wf_lc0_dense(b, x, &head->hidden));
    return wf_lc0_require_width(b, outputs, wf_lc0_dense(b, x, &head->last));
}

static wf_node_id value_head(wf_lc0_builder *b, wf_node_id x, wf_lc0_net *net) {
    if (net->wdl)
        return wf_graph_softmax(&b->graph, scalar_head(b, x, &net->value, 3), 1);
    return wf_graph_activation(&b->graph, scalar_head(b, x, &net->value, 1), WF_ACT_TANH);
}

static void build(wf_lc0_builder *b, wf_lc0_net *net) {
    wf_graph *graph = &b->graph;
    wf_node_id x = wf_graph_input(graph, "planes", (wf_shape){WF_CHESS_PLANES, 8, 8});
    x = net->is_transformer ? wf_lc0_transformer_body(b, x) : tower(b, x);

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

static void describe_tower(const wf_lc0_net *net, char *text, size_t size) {
    char se[32] = "";
    for (uint32_t i = 0; i < net->block_count && !*se; i++)
        if (net->blocks[i].has_se)
            snprintf(se, sizeof se, ", SE %zu", net->blocks[i].squeeze.bias.count);
    snprintf(text, size, "%zu filter%s, %u block%s%s", net->input.bias.count,
             plural(net->input.bias.count), net->block_count, plural(net->block_count), se);
}

static void describe_transformer(const wf_lc0_transformer *body, char *text, size_t size) {
    const wf_lc0_encoders *encoders = &body->encoders;
    bool smolgen = false;
    for (uint32_t i = 0; i < encoders->count; i++)
        smolgen |= encoders->layers[i].has_smolgen;
    snprintf(text, size, "transformer of width %zu, %u encoder%s, %u head%s%s%s",
             body->embedding.dense.bias.count, encoders->count, plural(encoders->count),
             encoders->heads, plural(encoders->heads), smolgen ? ", smolgen" : "",
             body->embedding.is_dense ? ", dense embedding" : "");
}

static void describe(const wf_lc0_net *net, char *text, size_t size) {
    static const char *const policy_names[] = {[WF_LC0_POLICY_CLASSICAL] = "classical",
                                               [WF_LC0_POLICY_CONVOLUTION] = "convolution",
                                               [WF_LC0_POLICY_ATTENTION] = "attention"};
    char body[96], encoders[32] = "";
    if (net->is_transformer)
        describe_transformer(&net->transformer, body, sizeof body);
    else
        describe_tower(net, body, sizeof body);
    uint32_t count = net->policy.encoders.count;
    if (count)
        snprintf(encoders, sizeof encoders, " with %u encoder%s", count, plural(count));
    char policy[16] = "", value[16] = "";
    if (net->policy_name)
        snprintf(policy, sizeof policy, " '%s'", net->policy_name);
    if (net->value_name)
        snprintf(value, sizeof value, " '%s'", net->value_name);
    snprintf(text, size, "%.90s, %s; %s policy%s%s, %s value%s%s", body,
             net->activation == WF_ACT_MISH ? "Mish" : "ReLU", policy_names[net->policy.kind],
             policy, encoders, net->wdl ? "WDL" : "classical", value,
             net->has_moves_left ? ", moves left" : "");
}

wf_status wf_lc0_net_to_model(wf_lc0_net *net, wf_model **out, wf_error *err) {
    char description[sizeof(*out)->description];
    describe(net, description, sizeof description); /* reads widths that building takes away */

    wf_lc0_builder b = {.net = net, .layer_name = ""};
    build(&b, net);
    if (wf_lc0_failed(&b) && *b.layer_name)
        wf_error_prefix(&b.graph.error, "%s", b.layer_name);
    wf_model_info about = {
        .format = "lc0", .description = description, .chess_input_format = net->input_format};
    return wf_model_from_graph(&b.graph, &about, out, err);
}
