/* Sums and products, in the forms that layers and their epilogues can take. broadcast.c does the
 * rest. Squeeze and excitation is recognised here: a product with a dense layer's sigmoid becomes a
 * gate with no shift, and a later sum fills the shift in. */
#include "onnx/translator.h"

#include <math.h>
#include <string.h>

static int32_t *no_partners(onnx_translator *t, uint32_t channels) {
    int32_t *partners = wf_onnx_allocate(t, channels, sizeof *partners);
    for (uint32_t c = 0; partners && c < channels; c++)
        partners[c] = -1;
    return partners;
}

/* The usual case, which needs no look at each element: [1][C][...] meets [C][1]... */
static bool meets_by_channel(const onnx_value *x, const onnx_value *z, uint32_t channels) {
    uint32_t rank = x->dims.count;
    return !x->data && rank >= 2 && x->dims.at[0] == 1 && x->dims.at[1] == channels &&
           z->count == channels && z->dims.count >= rank - 1 &&
           z->dims.at[z->dims.count - (rank - 1)] == channels;
}

/* An Expand puts one element at many indices. */
static bool same_element(const onnx_value *z, int32_t a, int32_t b) {
    if (a == b || z->node == WF_NO_NODE)
        return a == b;
    return wf_onnx_element(z, (size_t)a).terms[0].index ==
           wf_onnx_element(z, (size_t)b).terms[0].index;
}

/* For each channel of the one node of `x`, the element of `z` that meets it, or -1 if `x` leaves
 * the channel out. NULL, with no failure, if some channel meets several. */
static int32_t *channel_partners(onnx_translator *t, const onnx_value *x, const onnx_value *z) {
    wf_shape shape = wf_onnx_shape(t, x->node);
    int32_t *partners = no_partners(t, shape.channels);
    if (partners && (z->count == 1 || meets_by_channel(x, z, shape.channels))) {
        for (uint32_t c = 0; c < shape.channels; c++)
            partners[c] = z->count == 1 ? 0 : (int32_t)c;
        return partners;
    }
    const int32_t *meets = partners ? wf_onnx_broadcast_indices(t, z, &x->dims) : NULL;
    for (size_t i = 0; meets && i < x->count; i++) {
        int32_t *partner =
            &partners[(uint32_t)wf_onnx_element(x, i).terms[0].index / wf_shape_points(shape)];
        if (*partner >= 0 && !same_element(z, *partner, meets[i]))
            return NULL;
        *partner = meets[i];
    }
    return meets ? partners : NULL;
}

/* Whether `x` has the dimensions of its sum with `other`. If not, the node may have been refused.
 */
static bool covers(onnx_translator *t, onnx_value *x, onnx_value *other) {
    onnx_ints dims;
    return wf_onnx_joint_dims(t, (onnx_value *[]){x, other}, 2, &dims) &&
           dims.count == x->dims.count &&
           memcmp(dims.at, x->dims.at, dims.count * sizeof *dims.at) == 0;
}

static onnx_value *in_general(onnx_translator *t, wf_function function, onnx_value *x,
                              onnx_value *z) {
    return wf_onnx_function(t, function, (onnx_value *[]){x, z});
}

/* A fill must stay out of the layers' weights. */
static bool holds_fill(const onnx_value *constant) {
    for (size_t i = 0; constant && i < constant->count; i++)
        if (fabs(wf_onnx_number(constant, i)) >= -WF_MASKED)
            return true;
    return false;
}

static wf_array by_channel(onnx_translator *t, uint32_t channels, const int32_t *partners,
                           const onnx_value *constant, double otherwise) {
    wf_array array = wf_onnx_array(t, channels);
    for (size_t c = 0; c < array.count; c++)
        array.data[c] =
            (float)(constant && partners[c] >= 0 ? wf_onnx_number(constant, (size_t)partners[c])
                                                 : otherwise);
    return array;
}

onnx_value *wf_onnx_affine(onnx_translator *t, onnx_value *x, onnx_value *scale, onnx_value *bias) {
    onnx_value *constant = scale ? scale : bias;
    if (!wf_onnx_settle(t, x) || !constant)
        return NULL;
    bool batch_norm = scale && bias;
    bool plain = covers(t, x, constant) && (batch_norm || !holds_fill(constant));
    const int32_t *partners = plain ? channel_partners(t, x, constant) : NULL;
    if (!partners) {
        x = scale ? in_general(t, WF_MUL, x, scale) : x;
        return bias ? in_general(t, WF_ADD, x, bias) : x;
    }
    if (constant->count == 1)
        return wf_onnx_scaled(t, x, scale ? wf_onnx_number(scale, 0) : 1,
                              bias ? wf_onnx_number(bias, 0) : 0);
    uint32_t channels = wf_onnx_shape(t, x->node).channels;
    return wf_onnx_moved(t, x,
                         wf_graph_scale_bias(&t->graph, x->node,
                                             by_channel(t, channels, partners, scale, 1),
                                             by_channel(t, channels, partners, bias, 0)));
}

onnx_value *wf_onnx_scaled(onnx_translator *t, onnx_value *x, double scale, double bias) {
    if (!wf_onnx_settle(t, wf_onnx_compact_channels(t, x)))
        return NULL;
    wf_node node = t->graph.nodes[x->node];
    uint32_t channels = node.shape.channels;
    if (node.op == WF_OP_SCORES && bias == 0)
        return wf_onnx_moved(t, x,
                             wf_graph_scores(&t->graph, node.in[0], node.in[1], node.groups,
                                             node.scalar * (float)scale));
    return wf_onnx_moved(t, x,
                         wf_graph_scale_bias(&t->graph, x->node,
                                             by_channel(t, channels, NULL, NULL, scale),
                                             by_channel(t, channels, NULL, NULL, bias)));
}

/* Whether each element of the two lies at the same place, in nodes of the same shape. */
static bool aligned(onnx_translator *t, const onnx_value *x, const onnx_value *z) {
    if (x->node == WF_NO_NODE || z->node == WF_NO_NODE || x->count != z->count)
        return false;
    wf_shape a = wf_onnx_shape(t, x->node), b = wf_onnx_shape(t, z->node);
    bool same = a.channels == b.channels && wf_same_board(a, b);
    if (!same || x->data == z->data)
        return same;
    same = wf_onnx_visit(t, x->count);
    for (size_t i = 0; same && i < x->count; i++)
        same = wf_onnx_element(x, i).terms[0].index == wf_onnx_element(z, i).terms[0].index;
    return same;
}

/* At most how many different elements the view has. */
static size_t variety(const onnx_translator *t, const onnx_value *view) {
    size_t held =
        view->node == WF_NO_NODE ? view->count : wf_shape_elements(wf_onnx_shape(t, view->node));
    return held < view->count ? held : view->count;
}

/* The elements of `z` as a vector over the channels of the node of `x`, if they are one. */
static onnx_value *channel_vector(onnx_translator *t, const onnx_value *x, const onnx_value *z) {
    if (x->node == WF_NO_NODE || variety(t, z) == x->count || wf_onnx_lies_as_scores(t, x))
        return NULL;
    uint32_t channels = wf_onnx_shape(t, x->node).channels;
    if (variety(t, z) < channels || wf_shape_points(wf_onnx_shape(t, x->node)) == 1 ||
        (wf_onnx_traits(t, x->node) | wf_onnx_traits(t, z->node)) & ONNX_FILLED)
        return NULL;
    int32_t *partners = channel_partners(t, x, z);
    for (uint32_t c = 0; partners && c < channels; c++)
        partners[c] = partners[c] < 0 ? 0 : partners[c];
    return wf_onnx_select(t, z, &ONNX_INTS(channels), partners);
}

static wf_node_id place_naturally(onnx_translator *t, onnx_value *x) {
    return x ? wf_onnx_place(t, x, wf_onnx_natural_shape(x)) : WF_NO_NODE;
}

/* What the dense layer reads whose result `id` is; WF_NO_NODE if it is none. */
static wf_node_id dense_input(const onnx_translator *t, wf_node_id id) {
    wf_node_id input = id == WF_NO_NODE ? id : wf_onnx_linear_input(t, id);
    return input != WF_NO_NODE && wf_shape_points(wf_onnx_shape(t, id)) == 1 ? input : WF_NO_NODE;
}

/* The rows of `layer` at the places that `vector` has in its own node. */
static onnx_rows rows_at(onnx_translator *t, wf_node_id layer, const onnx_value *vector,
                         uint32_t first) {
    int32_t *rows = wf_onnx_allocate(t, vector->count, sizeof *rows);
    for (size_t i = 0; rows && i < vector->count; i++)
        rows[i] = wf_onnx_element(vector, i).terms[0].index;
    return (onnx_rows){layer, rows, first, rows ? (uint32_t)vector->count : 0};
}

static wf_node_id gate(onnx_translator *t, wf_node_id x, onnx_value *factors) {
    const wf_node *last = factors->node == WF_NO_NODE ? NULL : &t->graph.nodes[factors->node];
    if (!last || last->op != WF_OP_ACTIVATION || last->activation != WF_ACT_SIGMOID ||
        dense_input(t, last->in[0]) == WF_NO_NODE)
        return wf_graph_mul(&t->graph, x, place_naturally(t, factors));
    onnx_rows gates = rows_at(t, last->in[0], factors, 0);
    return wf_graph_channel_affine(&t->graph, x,
                                   wf_onnx_combine_rows(t, 2 * gates.count, &gates, 1));
}

static wf_node_id shift(onnx_translator *t, wf_node_id x, onnx_value *shifts) {
    wf_node node = t->graph.nodes[x];
    uint32_t channels = node.shape.channels;
    wf_node_id hidden = dense_input(t, shifts->node);
    if (node.op != WF_OP_CHANNEL_AFFINE || wf_onnx_shape(t, node.in[1]).channels != 2 * channels ||
        hidden == WF_NO_NODE || hidden != dense_input(t, node.in[1]))
        return wf_graph_channel_affine(&t->graph, x, place_naturally(t, shifts));
    const onnx_rows parts[] = {{node.in[1], NULL, 0, 2 * channels},
                               rows_at(t, shifts->node, shifts, channels)};
    return wf_graph_channel_affine(&t->graph, node.in[0],
                                   wf_onnx_combine_rows(t, 2 * channels, parts, WF_COUNT(parts)));
}

/* If the two are channels of one linear layer, at the same points: the layer of their sums. */
static onnx_value *add_rows(onnx_translator *t, const onnx_value *x, const onnx_value *z) {
    if (x->node == WF_NO_NODE || x->node != z->node || !x->data ||
        wf_onnx_linear_input(t, x->node) == WF_NO_NODE || !wf_onnx_visit(t, x->count))
        return NULL;
    wf_shape shape = wf_onnx_shape(t, x->node);
    int32_t *partners = no_partners(t, shape.channels), points = (int32_t)wf_shape_points(shape);
    uint32_t channels = 0;
    for (size_t i = 0; partners && i < x->count; i++) {
        int32_t a = wf_onnx_element(x, i).terms[0].index, b = wf_onnx_element(z, i).terms[0].index;
        int32_t *partner = &partners[a / points];
        if (a % points != b % points || (*partner >= 0 && *partner != b / points))
            return NULL;
        *partner = b / points;
        channels = wf_max(channels, (uint32_t)(a / points) + 1);
    }
    const onnx_rows parts[] = {{x->node, NULL, 0, channels}, {x->node, partners, 0, channels}};
    return wf_onnx_moved(t, x, wf_onnx_combine_rows(t, channels, parts, WF_COUNT(parts)));
}

static onnx_value *add_later(onnx_translator *t, onnx_value *x, onnx_value *z) {
    if ((x->sums && !wf_onnx_settle(t, x)) || (z->sums && !wf_onnx_settle(t, z)))
        return NULL;
    onnx_value *sum = wf_onnx_blank(t, ONNX_VIEW, &x->dims);
    if (!sum)
        return NULL;
    for (size_t i = 0; i < sum->count; i++)
        ((onnx_element *)sum->data)[i] =
            (onnx_element){{wf_onnx_element(x, i).terms[0], wf_onnx_element(z, i).terms[0]}};
    return wf_onnx_finish(t, sum);
}

onnx_value *wf_onnx_add(onnx_translator *t, onnx_value *x, onnx_value *z) {
    if (variety(t, x) < variety(t, z))
        return wf_onnx_add(t, z, x);
    if (!covers(t, x, z) || wf_onnx_lies_as_scores(t, x) || wf_onnx_lies_as_scores(t, z))
        return in_general(t, WF_ADD, x, z);
    if (aligned(t, x, z))
        return wf_onnx_moved(t, x, wf_graph_add(&t->graph, x->node, z->node));
    onnx_value *shifts = channel_vector(t, x, z);
    if (shifts)
        return wf_onnx_moved(t, x, shift(t, x->node, shifts));
    if (wf_onnx_is_compact(t, x) || (z->count == x->count && wf_onnx_is_compact(t, z)))
        return in_general(t, WF_ADD, x, z);
    z = wf_onnx_expanded(t, z, &x->dims);
    onnx_value *sum = z ? add_rows(t, x, z) : NULL;
    return sum || !z ? sum : add_later(t, x, z);
}

onnx_value *wf_onnx_multiply(onnx_translator *t, onnx_value *x, onnx_value *z) {
    if (variety(t, x) < variety(t, z))
        return wf_onnx_multiply(t, z, x);
    if (!covers(t, x, z) || !wf_onnx_settle(t, x))
        return in_general(t, WF_MUL, x, z);
    if (aligned(t, x, z))
        return wf_onnx_moved(t, x, wf_graph_mul(&t->graph, x->node, z->node));
    onnx_value *factors = channel_vector(t, x, z);
    return factors ? wf_onnx_moved(t, x, gate(t, x->node, factors)) : in_general(t, WF_MUL, x, z);
}
