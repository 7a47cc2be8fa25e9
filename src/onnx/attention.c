/* Products of two computed tensors as attention. The first gives scores, and the second mixes the
 * values. If only biases, masks and a softmax lie between the two, one operation replaces them all.
 */
#include "onnx/operators.h"

#include <math.h>

#define MAX_BIASES 4

/* ---- The layout of scores, which is large, and the same in every layer ---- */

bool wf_onnx_lies_as_scores(const onnx_translator *t, const onnx_value *view) {
    return t->scores && view->data && view->data == t->scores->data && view->node != WF_NO_NODE;
}

/* Of a node of scores, whose `dims` are those of [heads][keys][queries]. */
static onnx_value *scores_view(onnx_translator *t, wf_node_id id, const onnx_ints *dims) {
    onnx_value *view = wf_onnx_view(t, id, dims);
    const onnx_value *last = t->scores;
    if (view && last && last->count == view->count &&
        last->dims.at[last->dims.count - 1] == dims->at[dims->count - 1]) {
        view->data = last->data;
        return view;
    }
    view = wf_onnx_last_two_swapped(t, view);
    t->scores = view ? wf_onnx_reshaped(t, view, dims) : NULL;
    return view;
}

/* ---- Masks ---- */

onnx_value *wf_onnx_all_masked(onnx_translator *t, const onnx_value *view) {
    wf_node softmax = t->graph.nodes[view->node];
    const onnx_value *fill = wf_onnx_scalar(t, ONNX_REALS, WF_MASKED);
    const wf_node_id in[] = {
        wf_onnx_constant_node(t, fill, (wf_shape){1, 1, 1}),
        wf_graph_statistic(&t->graph, softmax.in[0], WF_LARGEST, softmax.groups, false)};
    wf_node_id masked = wf_graph_function(&t->graph, WF_GREATER, in);
    onnx_value *y = masked == WF_NO_NODE ? NULL : wf_onnx_blank(t, ONNX_VIEW, &view->dims);
    size_t points = wf_shape_points(softmax.shape), run = softmax.shape.channels / softmax.groups;
    for (size_t i = 0; y && i < y->count; i++) {
        size_t index = wf_onnx_index(view, i);
        wf_onnx_point_at(y, i, masked, index / points / run * points + index % points);
    }
    return y ? wf_onnx_finish(t, y) : NULL;
}

static bool is_function(const wf_node *node, wf_function function) {
    return node->op == WF_OP_FUNCTION && node->function == function;
}

/* Steps back over PyTorch's Where(IsNaN(softmax), 0, softmax). */
static const wf_node *unguarded(const onnx_translator *t, wf_node_id id) {
    const wf_node *nodes = t->graph.nodes, *node = &nodes[id];
    if (!is_function(node, WF_WHERE) || !is_function(&nodes[node->in[0]], WF_GREATER))
        return node;
    const wf_node *bound = &nodes[nodes[node->in[0]].in[0]],
                  *top = &nodes[nodes[node->in[0]].in[1]];
    bool guards = bound->op == WF_OP_CONSTANT && bound->weights.count == 1 &&
                  bound->weights.data[0] == WF_MASKED && top->op == WF_OP_STATISTIC &&
                  top->statistic == WF_LARGEST && top->in[0] == nodes[node->in[2]].in[0];
    return guards ? &nodes[node->in[2]] : node;
}

static bool is_fill(const wf_node *node) {
    return node->op == WF_OP_CONSTANT && node->weights.count == 1 &&
           node->weights.data[0] <= WF_MASKED;
}

static bool is_zero(const wf_node *node) {
    return node->op == WF_OP_CONSTANT && node->weights.count == 1 && node->weights.data[0] == 0;
}

/* The element of a node that serves element `index` of the shape that it is spread over. */
static onnx_term source_of(const onnx_translator *t, wf_node_id id, wf_shape whole, size_t index) {
    const wf_node *node = &t->graph.nodes[id];
    size_t points = wf_shape_points(node->shape), run = whole.channels / node->shape.channels;
    index = index / wf_shape_points(whole) / run * points + index % points;
    if (node->op == WF_OP_GATHER && node->indices[index] >= 0)
        return (onnx_term){node->in[0], node->indices[index]};
    return (onnx_term){id, (int32_t)index};
}

/* The mask of keys that a bias is, if it only chooses between 0 and a fill, in all heads alike. */
static wf_node_id key_mask(onnx_translator *t, wf_node_id bias, wf_shape scores) {
    size_t tokens = wf_shape_points(scores);
    const wf_node *nodes = t->graph.nodes, *where = &nodes[source_of(t, bias, scores, 0).node];
    if (wf_shape_points(nodes[bias].shape) > 1 || !is_function(where, WF_WHERE))
        return WF_NO_NODE;
    bool inverted = is_fill(&nodes[where->in[1]]);
    if (!is_fill(&nodes[where->in[2 - inverted]]) || !is_zero(&nodes[where->in[1 + inverted]]))
        return WF_NO_NODE;
    onnx_value *mask = wf_onnx_blank(t, ONNX_VIEW, &ONNX_INTS((int64_t)tokens));
    for (size_t c = 0; mask && c < scores.channels; c++) {
        onnx_term chosen = source_of(t, bias, scores, c * tokens);
        if (&nodes[chosen.node] != where)
            return WF_NO_NODE;
        onnx_term own = source_of(t, where->in[0], where->shape, (size_t)chosen.index);
        if (c < tokens)
            wf_onnx_point_at(mask, c, own.node, (size_t)own.index);
        onnx_term first = wf_onnx_element(mask, c % tokens).terms[0];
        if (own.node != first.node || own.index != first.index)
            return WF_NO_NODE;
    }
    wf_shape board = {1, scores.height, scores.width};
    wf_node_id in[] = {mask ? wf_onnx_place(t, wf_onnx_finish(t, mask), board) : WF_NO_NODE, 0};
    if (!inverted)
        return in[0];
    in[1] = wf_graph_constant(&t->graph, (wf_shape){1, 1, 1}, wf_onnx_array(t, 1));
    return wf_graph_function(&t->graph, WF_EQUAL, in);
}

/* ---- One operation ---- */

typedef struct biased {
    wf_node_id scores, bias; /* either may be WF_NO_NODE */
} biased;

/* Takes `id` apart into scores and what it adds to them. */
static biased split_bias(onnx_translator *t, wf_node_id id, int depth) {
    wf_node node = t->graph.nodes[id];
    bool sum = node.op == WF_OP_ADD || is_function(&node, WF_ADD),
         where = is_function(&node, WF_WHERE);
    if (node.op == WF_OP_SCORES)
        return (biased){id, WF_NO_NODE};
    for (size_t i = 0; i < 2 && depth < MAX_BIASES && (sum || where); i++) {
        wf_node_id other = node.in[where + 1 - i];
        if (where && !is_fill(&t->graph.nodes[other]))
            continue;
        biased inner = split_bias(t, node.in[where + i], depth + 1);
        if (inner.scores == WF_NO_NODE)
            continue;
        if (inner.bias == WF_NO_NODE && sum)
            return (biased){inner.scores, other};
        if (inner.bias == WF_NO_NODE)
            inner.bias = wf_graph_constant(&t->graph, (wf_shape){1, 1, 1}, wf_onnx_array(t, 1));
        node.in[where + i] = inner.bias;
        wf_node_id bias = wf_graph_function(&t->graph, sum ? WF_ADD : WF_WHERE, node.in);
        return (biased){bias == WF_NO_NODE ? WF_NO_NODE : inner.scores, bias};
    }
    return (biased){WF_NO_NODE, WF_NO_NODE};
}

/* From the layout of scores to that of WF_SCORE_BIAS, in which the file may well have made it. */
static wf_node_id place_bias(onnx_translator *t, wf_node_id id, wf_shape scores) {
    size_t tokens = wf_shape_points(scores), heads = scores.channels / tokens;
    onnx_value *view =
        wf_onnx_blank(t, ONNX_VIEW, &ONNX_INTS((int64_t)(tokens * tokens), (int64_t)heads));
    if (!view)
        return WF_NO_NODE;
    for (size_t i = 0; i < view->count; i++) {
        size_t head = i % heads, key = i / heads % tokens, query = i / heads / tokens;
        onnx_term term = source_of(t, id, scores, (head * tokens + key) * tokens + query);
        wf_onnx_point_at(view, i, term.node, (size_t)term.index);
    }
    view = wf_onnx_finish(t, view);
    return wf_onnx_place(t, view, wf_onnx_board_of(t, view, tokens * tokens));
}

/* Whether a computed mask may leave one query no key, while others have some. The fills then
 * swallow the scores, as a bias would not. */
static bool may_mask_queries(onnx_translator *t, wf_node_id bias) {
    unsigned both = ONNX_FILLED | ONNX_VARIES;
    return (wf_onnx_traits(t, bias) & both) == both && wf_shape_points(wf_onnx_shape(t, bias)) > 1;
}

static wf_node_id mix(onnx_translator *t, wf_node_id weights, wf_node_id values, uint32_t heads) {
    const wf_node *softmax = wf_onnx_failed(t) ? NULL : unguarded(t, weights);
    if (!softmax || softmax->op != WF_OP_SOFTMAX || softmax->groups != heads)
        return wf_graph_mix(&t->graph, weights, values, heads);
    const wf_node *last = &t->graph.nodes[softmax->in[0]];
    bool scaled = wf_onnx_is_uniform(last) && last->weights.data[0] > 0; /* a shift does nothing */
    float scale = scaled ? last->weights.data[0] : 1;
    biased parts = split_bias(t, scaled ? last->in[0] : softmax->in[0], 0);
    wf_node scores = parts.scores == WF_NO_NODE ? (wf_node){0} : t->graph.nodes[parts.scores];
    wf_shape shape = wf_onnx_shape(t, values);
    if (heads == 0 || heads > WF_MAX_HEADS || scores.groups != heads ||
        !wf_same_board(scores.shape, shape) || wf_shape_points(shape) > WF_MAX_TOKENS ||
        may_mask_queries(t, parts.bias) ||
        wf_max(shape.channels, wf_onnx_shape(t, scores.in[0]).channels) / heads > WF_MAX_HEAD_WIDTH)
        return wf_graph_mix(&t->graph, weights, values, heads);
    wf_node_id in[WF_MAX_OPERANDS] = {scores.in[0], scores.in[1], values, WF_NO_NODE, WF_NO_NODE};
    if (parts.bias != WF_NO_NODE &&
        (in[WF_KEY_MASK] = key_mask(t, parts.bias, scores.shape)) == WF_NO_NODE)
        in[WF_SCORE_BIAS] = place_bias(t, parts.bias, scores.shape);
    return wf_graph_attention(&t->graph, in, heads, scale * scores.scalar, scale, (wf_array){0});
}

/* [heads][tokens][inner] times [heads][inner][columns]. For scores the columns are the tokens, and
 * for a mix of values the inner dimension is. */
onnx_value *wf_onnx_attend(onnx_translator *t, onnx_value *a, onnx_value *b) {
    uint32_t rank = a->dims.count;
    int64_t tokens = a->dims.at[rank - 2], inner = a->dims.at[rank - 1];
    int64_t columns = b->dims.at[rank - 1];
    if (columns != tokens && inner != tokens)
        return NULL;
    uint32_t heads = (uint32_t)wf_onnx_product(&a->dims, 0, rank - 2);
    onnx_value *values = wf_onnx_last_two_swapped(t, b);
    bool weighs = inner == tokens && wf_onnx_lies_as_scores(t, a) &&
                  wf_shape_points(wf_onnx_shape(t, a->node)) == tokens;
    onnx_value *left = weighs ? wf_onnx_view(t, a->node, &a->dims) : wf_onnx_last_two_swapped(t, a);
    if (!left || !values)
        return NULL;

    bool mixes = weighs || columns != tokens || (inner == tokens && !values->data);
    wf_shape board = wf_onnx_board_of(t, left, left->count / (size_t)tokens);
    wf_node_id x = wf_onnx_place(t, left, board);
    board.channels = (uint32_t)(b->count / (size_t)tokens);
    wf_node_id z = wf_onnx_place(t, mixes ? values : b, board);
    onnx_ints dims = a->dims;
    dims.at[rank - 2] = columns;
    dims.at[rank - 1] = tokens;
    if (!mixes)
        return scores_view(t, wf_graph_scores(&t->graph, x, z, heads, 1), &dims);
    return wf_onnx_last_two_swapped(t, wf_onnx_view(t, mix(t, x, z, heads), &dims));
}

/* ---- The Attention operator ---- */

/* As [1][heads][tokens][width], with each head repeated until there are `wanted`. */
static onnx_value *by_head(onnx_translator *t, uint32_t input, const char *heads_name,
                           int64_t wanted) {
    onnx_value *x = wf_onnx_view_input(t, input);
    if (!x || !wf_onnx_keeps_batch(t, x, x->dims.batch_axis != 0) || x->dims.at[0] != 1)
        return NULL;
    int64_t heads = x->dims.count == 4 ? x->dims.at[1] : wf_onnx_int(t, heads_name, 0);
    if (x->dims.count < 3 || x->dims.count > 4 || heads < 1 || wanted % heads != 0)
        return wf_onnx_invalid(t, "input %u does not have a fitting number of heads", input);
    if (x->dims.count == 3) {
        x = wf_onnx_reshaped(t, x, &ONNX_INTS(1, x->dims.at[1], heads, x->dims.at[2] / heads));
        x = wf_onnx_permuted(t, x, &ONNX_INTS(0, 2, 1, 3));
    }
    if (!x || wanted <= heads)
        return x;
    int64_t tokens = x->dims.at[2], width = x->dims.at[3];
    x = wf_onnx_expanded(t, wf_onnx_with_axis(t, x, 2),
                         &ONNX_INTS(1, heads, wanted / heads, tokens, width));
    return wf_onnx_reshaped(t, x, &ONNX_INTS(1, wanted, tokens, width));
}

static onnx_value *masked(onnx_translator *t, onnx_value *scores, onnx_value *mask) {
    return wf_onnx_formula(t, mask && !mask->whole ? "x y +" : "y x z ?", scores, mask,
                           wf_onnx_scalar(t, ONNX_REALS, -INFINITY));
}

onnx_value *wf_onnx_attention(onnx_translator *t) {
    for (uint32_t i = 4; i < t->node->input_count; i++)
        if (wf_onnx_input(t, i))
            return wf_onnx_refuse(t, "with a cache");
    onnx_value *queries = by_head(t, 0, "q_num_heads", 0);
    if (!queries)
        return NULL;
    int64_t heads = queries->dims.at[1], tokens = queries->dims.at[2];
    onnx_value *keys = by_head(t, 1, "kv_num_heads", heads);
    onnx_value *values = by_head(t, 2, "kv_num_heads", heads);
    if (!keys || !values)
        return NULL;
    onnx_value *y = wf_onnx_times(t, queries, wf_onnx_last_two_swapped(t, keys));
    y = wf_onnx_scaled(t, y, wf_onnx_float(t, "scale", 1 / sqrtf((float)queries->dims.at[3])), 0);
    if (wf_onnx_float(t, "softcap", 0) > 0)
        y = wf_onnx_formula_with(t, "x y / tanh y *", y, wf_onnx_float(t, "softcap", 0));
    size_t length = (size_t)keys->dims.at[2];
    if (wf_onnx_int(t, "is_causal", 0))
        y = masked(t, y, wf_onnx_triangle(t, (size_t)tokens, length, 0, false));
    y = wf_onnx_input(t, 3) ? masked(t, y, wf_onnx_input(t, 3)) : y;
    y = wf_onnx_softmax_of(t, WF_OP_SOFTMAX, y, length, 1);
    if (y && wf_onnx_input(t, 3)) /* a query that has no key gets zeros */
        y = wf_onnx_formula(t, "y 0 x ?", y, wf_onnx_all_masked(t, y), NULL);
    y = wf_onnx_times(t, y, values);
    if (!y || wf_onnx_input(t, 0)->dims.count == 4)
        return y;
    return wf_onnx_reshaped(t, wf_onnx_permuted(t, y, &ONNX_INTS(0, 2, 1, 3)),
                            &ONNX_INTS(1, tokens, (int64_t)y->count / tokens));
}
