#include "formats/katago/layers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_SHRINK 0.125f

void wf_katago_check_inputs(wf_katago *k, const wf_katago_layer *layer, uint32_t given) {
    if (layer->inputs != given)
        wf_tokens_fail(&k->tokens, WF_INVALID, "layer '%s' takes %u channels, but gets %u",
                       layer->name, layer->inputs, given);
}

uint32_t wf_katago_width(const wf_katago *k, wf_node_id x) {
    return wf_katago_failed(k) ? 0 : k->graph.nodes[x].shape.channels;
}

wf_node_id wf_katago_product(wf_katago *k, wf_node_id x, wf_katago_layer layer) {
    wf_katago_check_inputs(k, &layer, wf_katago_width(k, x));
    if (wf_window_taps(layer.window))
        return wf_graph_conv_window(&k->graph, x, layer.window, layer.weights, layer.bias);
    return wf_graph_dense(&k->graph, x, layer.weights, layer.bias);
}

static void scale_outputs(wf_array weights, wf_array bias, const float *scales) {
    for (size_t o = 0; o < bias.count; o++) {
        size_t row = weights.count / bias.count;
        for (size_t i = 0; i < row; i++)
            weights.data[o * row + i] *= scales[o];
        bias.data[o] *= scales[o];
    }
}

static void fold_scale(wf_katago *k, wf_katago_layer *layer, const wf_katago_layer *norm) {
    wf_katago_check_inputs(k, norm, layer->outputs);
    if (!wf_katago_failed(k))
        scale_outputs(layer->weights, layer->bias, norm->weights.data);
}

/* Frees the norm. */
static wf_katago_layer fold(wf_katago *k, wf_katago_layer layer, wf_katago_layer norm) {
    fold_scale(k, &layer, &norm);
    for (size_t o = 0; o < layer.bias.count && !wf_katago_failed(k); o++)
        layer.bias.data[o] += norm.bias.data[o];
    free(norm.weights.data);
    free(norm.bias.data);
    return layer;
}

wf_node_id wf_katago_dense(wf_katago *k, wf_node_id x) {
    wf_katago_layer matrix = wf_katago_matrix(&k->tokens);
    return wf_katago_product(k, x, fold(k, matrix, wf_katago_bias(&k->tokens)));
}

wf_node_id wf_katago_activate(wf_katago *k, wf_node_id x) {
    wf_activation activation = wf_katago_activation(&k->tokens, k->version);
    k->mish |= activation == WF_ACT_MISH;
    return activation == WF_ACT_NONE ? x : wf_graph_activation(&k->graph, x, activation);
}

static wf_node_id masked(wf_katago *k, wf_node_id x) {
    return wf_graph_mask(&k->graph, x, k->mask);
}

wf_node_id wf_katago_normed(wf_katago *k, wf_node_id x, wf_katago_layer conv) {
    wf_node_id y = wf_katago_product(k, x, fold(k, conv, wf_katago_norm(&k->tokens)));
    return wf_katago_activate(k, y);
}

wf_node_id wf_katago_pooled_pair(wf_katago *k, wf_node_id x, wf_node_id *pooled) {
    wf_katago_layer regular = wf_katago_conv(&k->tokens);
    wf_node_id branch = wf_katago_normed(k, x, wf_katago_conv(&k->tokens));
    *pooled = wf_graph_masked_pool(&k->graph, branch, k->mask, WF_POOL_SIZED_MAX);
    wf_katago_layer matrix = wf_katago_matrix(&k->tokens), norm = wf_katago_norm(&k->tokens);
    fold_scale(k, &matrix, &norm);
    wf_node_id shift = wf_katago_product(k, *pooled, matrix);
    wf_node_id y = wf_katago_product(k, x, fold(k, regular, norm));
    return masked(k, wf_katago_activate(k, wf_graph_channel_affine(&k->graph, y, shift)));
}

/* A norm of a residual stream, which other nodes need as it is. */
static wf_node_id read_stream(wf_katago *k, wf_node_id x, wf_katago_layer norm) {
    wf_katago_check_inputs(k, &norm, wf_katago_width(k, x));
    wf_node_id y = wf_graph_scale_bias(&k->graph, x, norm.weights, norm.bias);
    return masked(k, wf_katago_activate(k, y));
}

/* Scales the channels of a sum of layers, and undoes that in the norm after each partial sum. The
 * latest term is an operation's first operand. */
static void scale_stream(wf_graph *graph, wf_node_id x, const float *scales) {
    for (bool more = true; more; x = graph->nodes[x].in[1]) {
        const wf_node *node = &graph->nodes[x], *next = node + 1;
        if (x + 1 < graph->node_count && next->op == WF_OP_SCALE_BIAS && next->in[0] == x)
            for (size_t c = 0; c < next->weights.count; c++)
                next->weights.data[c] /= scales[c];
        more = node->op == WF_OP_ADD || node->op == WF_OP_CHANNEL_AFFINE;
        const wf_node *term = more ? &graph->nodes[node->in[0]] : node;
        scale_outputs(term->weights, term->bias, scales);
    }
}

/* A transformer block's norm mixes the channels, so it cannot undo a scale for each. */
static bool feeds_transformer(const wf_graph *graph, wf_node_id x) {
    for (; graph->nodes[x].op == WF_OP_ADD; x = graph->nodes[x].in[1])
        if (graph->nodes[graph->nodes[x].in[1] + 1].op == WF_OP_RMS_NORM)
            return true;
    return false;
}

/* A small scale in the last norm means large sums, which could overflow fp16. Those channels shrink
 * by a power of two, which changes no result in fp32. */
static void shrink_stream(wf_katago *k, wf_node_id x) {
    wf_array last = k->graph.nodes[x + 1].weights;
    float *scales = calloc(last.count, sizeof *scales);
    if (!scales) {
        wf_tokens_fail(&k->tokens, WF_NO_MEMORY, "out of memory for %zu scales", last.count);
        return;
    }
    for (size_t c = 0; c < last.count; c++)
        for (scales[c] = 1; scales[c] > MOST_SHRINK && 2 * fabsf(last.data[c]) <= scales[c];)
            scales[c] /= 2;
    scale_stream(&k->graph, x, scales);
    free(scales);
}

wf_node_id wf_katago_end_stream(wf_katago *k, wf_node_id x) {
    wf_node_id y = read_stream(k, x, wf_katago_norm(&k->tokens));
    if (!wf_katago_failed(k) && !feeds_transformer(&k->graph, x))
        shrink_stream(k, x);
    return y;
}

static wf_node_id start_branch(wf_katago *k, wf_node_id x) {
    return read_stream(k, x, wf_katago_norm(&k->tokens));
}

static wf_node_id ordinary_branch(wf_katago *k, wf_node_id x) {
    x = start_branch(k, x);
    return masked(k, wf_katago_normed(k, x, wf_katago_conv(&k->tokens)));
}

static wf_node_id pooling_branch(wf_katago *k, wf_node_id x) {
    wf_node_id pooled;
    return wf_katago_pooled_pair(k, start_branch(k, x), &pooled);
}

static wf_node_id nested_branch(wf_katago *k, wf_node_id x, uint32_t depth) {
    uint32_t count = wf_tokens_whole(&k->tokens);
    if (count == 0)
        wf_tokens_fail(&k->tokens, WF_INVALID, "a nested block has no blocks in it");
    if (depth == WF_MAX_NESTING)
        wf_tokens_fail(&k->tokens, WF_UNSUPPORTED, "blocks are nested more than %d deep",
                       WF_MAX_NESTING);
    k->nested = true;
    x = start_branch(k, x);
    x = wf_katago_product(k, x, wf_katago_conv(&k->tokens));
    return wf_katago_end_stream(k, wf_katago_blocks(k, x, count, depth + 1));
}

static wf_node_id transformer_block(wf_katago *k, wf_node_id x, bool attends) {
    char name[WF_TOKEN_BYTES];
    wf_tokens_word(&k->tokens, name);
    k->transformer = true;
    wf_node_id y = attends ? wf_katago_attention(k, x) : wf_katago_feed_forward(k, x);
    if (wf_katago_failed(k))
        wf_error_prefix(&k->graph.error, "%s block '%.47s'", attends ? "attention" : "feed-forward",
                        name);
    return wf_graph_add(&k->graph, y, x);
}

static wf_node_id block(wf_katago *k, wf_node_id x, uint32_t depth) {
    char kind[WF_TOKEN_BYTES];
    wf_tokens_word(&k->tokens, kind);
    bool attends = strcmp(kind, "transformer_attention_block") == 0;
    if (attends || strcmp(kind, "transformer_ffn_block") == 0)
        return transformer_block(k, x, attends);
    bool ordinary = strcmp(kind, "ordinary_block") == 0, pools = strcmp(kind, "gpool_block") == 0;
    if (!ordinary && !pools && strcmp(kind, "nested_bottleneck_block") != 0)
        wf_tokens_fail(&k->tokens, WF_UNSUPPORTED, "the block kind '%.60s' is not supported", kind);
    wf_katago_name(&k->tokens);
    wf_node_id y = ordinary ? ordinary_branch(k, x)
                   : pools  ? pooling_branch(k, x)
                            : nested_branch(k, x, depth);
    return wf_graph_add(&k->graph, wf_katago_product(k, y, wf_katago_conv(&k->tokens)), x);
}

wf_node_id wf_katago_blocks(wf_katago *k, wf_node_id x, uint32_t count, uint32_t depth) {
    if (count > WF_MAX_KATAGO_BLOCKS)
        wf_tokens_fail(&k->tokens, WF_UNSUPPORTED, "it has %u blocks; the limit is %d", count,
                       WF_MAX_KATAGO_BLOCKS);
    for (uint32_t i = 0; i < count && !wf_katago_failed(k); i++) {
        x = block(k, x, depth);
        if (wf_katago_failed(k))
            wf_error_prefix(&k->graph.error, "%sblock %u of %u", depth ? "inner " : "", i + 1,
                            count);
    }
    return x;
}
