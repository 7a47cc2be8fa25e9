/* The arithmetic of lc0's embeddings and encoders. The planner recognises these sequences of nodes.
 */
#include "formats/lc0/nodes.h"

#include "chess/policy.h"
#include "graph/shapes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SQUARES WF_LC0_SQUARES
#define PAIRS (SQUARES * SQUARES)
#define SMALL_EPSILON 1e-6f
#define LARGE_EPSILON 1e-3f /* of smolgen, and of a body that has the dense embedding */

/* Smolgen's bias is stored this many times smaller, so that fp16 holds one of millions. */
#define SMOLGEN_SCALE 64.0f

/* What a run of encoders has in common. */
typedef struct stack {
    wf_lc0_builder *b;
    uint32_t heads;
    float alpha; /* scales each branch */
    float epsilon;
    wf_activation activation; /* of the feed-forward layers */
    wf_node_id smolgen;       /* the first use of its shared matrix, or 0 */
} stack;

static void scale_layer(wf_lc0_layer *layer, float factor) {
    for (size_t i = 0; i < layer->weights.count; i++)
        layer->weights.data[i] *= factor;
    for (size_t i = 0; i < layer->bias.count; i++)
        layer->bias.data[i] *= factor;
}

/* Reads the first values of `x` as a matrix of `rows`, column by column, into `shape`. */
static wf_node_id transpose(wf_lc0_builder *b, wf_node_id x, size_t rows, wf_shape shape) {
    size_t count = wf_shape_elements(shape), columns = count / rows;
    int32_t *indices = wf_lc0_failed(b) ? NULL : calloc(count, sizeof *indices);
    WF_CHECK_GRAPH(&b->graph, WF_NO_MEMORY, indices, "out of memory for %zu indices", count);
    for (size_t i = 0; i < count && indices; i++)
        indices[i] = (int32_t)(i % rows * columns + i / rows);
    wf_node_id y = wf_graph_gather_as(&b->graph, x, indices, shape);
    free(indices);
    return y;
}

/* A vector that holds the channels of each point in turn, as a board. */
static wf_node_id unflatten(wf_lc0_builder *b, wf_node_id x, uint32_t height, uint32_t width,
                            const char *what) {
    uint32_t count = wf_lc0_width(b, x), points = height * width;
    WF_REQUIRE(&b->graph, count % points == 0, "its %u outputs do not divide among %u %s", count,
               points, what);
    return transpose(b, x, points, (wf_shape){count / points, height, width});
}

/* ---- Encoders ---- */

/* Ends a branch with `layer`, adds the skip and takes the norm. */
static wf_node_id join(const stack *s, wf_node_id y, wf_lc0_layer *layer, wf_node_id skip,
                       wf_lc0_layer *norm) {
    wf_lc0_builder *b = s->b;
    scale_layer(layer, s->alpha);
    y = wf_lc0_require_width(b, wf_lc0_width(b, skip), wf_lc0_conv(b, y, 1, layer));
    return wf_lc0_layer_norm(b, wf_graph_add(&b->graph, y, skip), norm, s->epsilon);
}

static wf_node_id feed_forward(const stack *s, wf_node_id x, wf_lc0_feed_forward *feed) {
    wf_node_id y = wf_lc0_activate(s->b, wf_lc0_conv(s->b, x, 1, &feed->expand), s->activation);
    return join(s, y, &feed->contract, x, &feed->norm);
}

static wf_node_id unbiased_conv(wf_lc0_builder *b, wf_node_id x, size_t outputs,
                                wf_lc0_layer *layer) {
    wf_lc0_reach(b, layer);
    WF_REQUIRE(&b->graph, layer->weights.count > 0, "its weights are missing");
    layer->bias = wf_lc0_zeros(b, outputs);
    return wf_lc0_conv(b, x, 1, layer);
}

static wf_node_id smolgen_layer(wf_lc0_builder *b, wf_node_id z, wf_lc0_layer *layer,
                                wf_lc0_layer *norm) {
    z = wf_lc0_activate(b, wf_lc0_dense(b, z, layer), b->net->transformer.smolgen_activation);
    return wf_lc0_layer_norm(b, z, norm, LARGE_EPSILON);
}

static wf_node_id smolgen_bias(stack *s, wf_node_id x, wf_lc0_smolgen *smolgen) {
    wf_lc0_builder *b = s->b;
    size_t width = wf_lc0_width(b, x);
    wf_node_id z = unbiased_conv(b, x, (smolgen->compression.weights.count + width - 1) / width,
                                 &smolgen->compression);
    z = smolgen_layer(b, z, &smolgen->first, &smolgen->first_norm);
    scale_layer(&smolgen->second_norm, 1 / SMOLGEN_SCALE);
    z = smolgen_layer(b, z, &smolgen->second, &smolgen->second_norm);
    wf_lc0_reach(b, &smolgen->second);
    z = unflatten(b, z, 1, s->heads, "heads");
    if (s->smolgen)
        return wf_graph_conv_again(&b->graph, z, s->smolgen);
    return s->smolgen = unbiased_conv(b, z, (size_t)PAIRS, &b->net->transformer.smolgen);
}

static wf_node_id attention(stack *s, wf_node_id x, wf_lc0_encoder *encoder) {
    wf_lc0_builder *b = s->b;
    wf_node_id in[WF_MAX_OPERANDS] = {[WF_KEY_MASK] = WF_NO_NODE};
    in[WF_SCORE_BIAS] = encoder->has_smolgen ? smolgen_bias(s, x, &encoder->smolgen) : WF_NO_NODE;
    in[WF_QUERIES] = wf_lc0_conv(b, x, 1, &encoder->query);
    uint32_t width = wf_lc0_width(b, in[WF_QUERIES]);
    in[WF_KEYS] = wf_lc0_require_width(b, width, wf_lc0_conv(b, x, 1, &encoder->key));
    in[WF_VALUES] = wf_lc0_require_width(b, width, wf_lc0_conv(b, x, 1, &encoder->value));
    wf_lc0_reach(b, &encoder->query);
    return wf_graph_attention(&b->graph, in, s->heads, (float)sqrt((double)s->heads / width),
                              encoder->has_smolgen ? SMOLGEN_SCALE : 1, (wf_array){0});
}

/* A tower's policy head has it in three steps, whose heads may be of any width. */
static wf_node_id attention_in_steps(const stack *s, wf_node_id x, wf_lc0_encoder *encoder) {
    wf_lc0_builder *b = s->b;
    wf_node_id queries = wf_lc0_conv(b, x, 1, &encoder->query);
    wf_node_id keys = wf_lc0_conv(b, x, 1, &encoder->key);
    wf_node_id scores = wf_lc0_scaled_scores(b, queries, keys, s->heads);
    wf_node_id weights = wf_graph_softmax(&b->graph, scores, s->heads);
    wf_node_id values = wf_lc0_conv(b, x, 1, &encoder->value);
    wf_lc0_require_width(b, wf_lc0_width(b, keys), values);
    return wf_graph_mix(&b->graph, weights, values, s->heads);
}

static wf_node_id encoder_layers(stack *s, wf_node_id x, wf_lc0_encoders *encoders) {
    s->heads = encoders->heads;
    for (uint32_t i = 0; i < encoders->count; i++) {
        wf_lc0_encoder *encoder = &encoders->layers[i];
        wf_node_id y = s->b->net->is_transformer ? attention(s, x, encoder)
                                                 : attention_in_steps(s, x, encoder);
        x = feed_forward(s, join(s, y, &encoder->merge, x, &encoder->norm), &encoder->feed_forward);
    }
    return x;
}

/* lc0's backends disagree on a transformer's. This follows those for CPUs. */
wf_node_id wf_lc0_policy_encoders(wf_lc0_builder *b, wf_node_id x) {
    wf_lc0_net *net = b->net;
    stack s = {b, .alpha = 1, .epsilon = SMALL_EPSILON,
               .activation =
                   net->is_transformer ? net->transformer.feed_forward_activation : WF_ACT_SELU};
    return encoder_layers(&s, x, &net->policy.encoders);
}

/* ---- Embeddings ---- */

/* What one output makes of each square's map: -1 for the square itself, and 1 for those that a
 * queen or a knight could reach from it. */
static void weigh_map(const float weights[SQUARES], float sums[SQUARES]) {
    const wf_policy_move *moves = wf_policy_moves();
    double exact[SQUARES] = {0};
    for (size_t i = 0; i < WF_CHESS_POLICY_SIZE; i++)
        exact[moves[i].from] += moves[i].promotion == WF_POLICY_PLAIN ? weights[moves[i].to] : 0;
    for (size_t s = 0; s < SQUARES; s++)
        sums[s] = (float)(exact[s] - weights[s]);
}

/* The map is constant, so its columns leave the layer and become a bias for each square. */
static wf_node_id map_embedding(wf_lc0_builder *b, wf_node_id planes, wf_lc0_layer *layer) {
    size_t outputs = layer->bias.count, inputs = WF_CHESS_PLANES + SQUARES;
    wf_lc0_reach(b, layer);
    WF_REQUIRE(&b->graph, layer->weights.count == outputs * inputs,
               "%zu outputs of the planes and the map need %zu weights, not %zu", outputs,
               outputs * inputs, layer->weights.count);
    wf_array scale = wf_lc0_zeros(b, outputs * SQUARES), bias = wf_lc0_zeros(b, outputs * SQUARES);
    for (size_t i = 0; i < scale.count; i++)
        scale.data[i] = 1;
    for (size_t o = 0; o < outputs && bias.data; o++) {
        const float *row = layer->weights.data + o * inputs;
        weigh_map(row + WF_CHESS_PLANES, bias.data + o * SQUARES);
        memmove(layer->weights.data + o * WF_CHESS_PLANES, row, WF_CHESS_PLANES * sizeof *row);
    }
    layer->weights.count = outputs * WF_CHESS_PLANES;
    return wf_graph_point_affine(&b->graph, wf_lc0_conv(b, planes, 1, layer), scale, bias);
}

static wf_node_id dense_embedding(wf_lc0_builder *b, wf_node_id planes,
                                  wf_lc0_embedding *embedding) {
    wf_node_id pieces =
        transpose(b, planes, WF_LC0_PIECE_PLANES, (wf_shape){WF_LC0_PIECE_PLANES * SQUARES, 1, 1});
    wf_node_id position =
        unflatten(b, wf_lc0_dense(b, pieces, &embedding->position), 8, 8, "squares");
    return wf_lc0_conv(b, wf_graph_concat(&b->graph, planes, position), 1, &embedding->dense);
}

static wf_node_id embed(const stack *s, wf_node_id planes, wf_lc0_embedding *embedding) {
    wf_lc0_builder *b = s->b;
    wf_node_id x = embedding->is_dense ? dense_embedding(b, planes, embedding)
                                       : map_embedding(b, planes, &embedding->dense);
    x = wf_lc0_activate(b, x, b->net->activation);
    if (embedding->is_dense)
        x = wf_lc0_layer_norm(b, x, &embedding->norm, s->epsilon);
    if (embedding->gates.weights.count && embedding->gates.bias.count)
        x = wf_lc0_point_affine(b, x, &embedding->gates);
    return embedding->is_dense ? feed_forward(s, x, &embedding->feed_forward) : x;
}

wf_node_id wf_lc0_transformer_body(wf_lc0_builder *b, wf_node_id planes) {
    wf_lc0_transformer *body = &b->net->transformer;
    stack s = {b, .alpha = (float)pow(2.0 * body->encoders.count, -0.25),
               .epsilon = body->embedding.is_dense ? LARGE_EPSILON : SMALL_EPSILON,
               .activation = body->feed_forward_activation};
    return encoder_layers(&s, embed(&s, planes, &body->embedding), &body->encoders);
}
