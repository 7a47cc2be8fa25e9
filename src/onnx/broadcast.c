/* Pointwise functions of several tensors, with numpy's broadcasting.
 *
 * The largest operand leads: the result lies in its node as that does. Each other operand gets the
 * smallest node that the graph can spread over this one, which most often is the one that it has.
 */
#include "onnx/translator.h"

typedef struct frame {
    const onnx_value *places; /* of the result's elements, in a node of this shape */
    wf_shape shape;
    const int32_t *elements; /* the inverse: which element lies at each place */
} frame;

/* Among equals, one that the result's readers can use as it lies. */
static unsigned rank_as_lead(onnx_translator *t, const onnx_value *x, size_t count) {
    if (x->kind != ONNX_VIEW)
        return 0;
    bool on_board = x->node != WF_NO_NODE && wf_shape_points(wf_onnx_shape(t, x->node)) > 1;
    bool repeats = x->node != WF_NO_NODE && wf_shape_elements(wf_onnx_shape(t, x->node)) < x->count;
    bool natural = !x->data && on_board == (x->dims.count > 2);
    return 1 + 16 * (x->count == count && !repeats) + 8 * wf_onnx_lies_as_scores(t, x) +
           4 * (on_board && x->dims.count > 2) + 2 * natural;
}

/* If the lead is smaller than the result, each of its channels becomes a run of them. */
static bool make_frame(onnx_translator *t, onnx_value *lead, const onnx_ints *dims, frame *out) {
    if (!wf_onnx_compact(t, lead) || !wf_onnx_value(t, ONNX_VIEW, dims))
        return false;
    size_t count = (size_t)wf_onnx_product(dims, 0, dims->count), run = count / lead->count;
    *out = (frame){.shape = wf_onnx_shape(t, lead->node)};
    out->shape.channels *= (uint32_t)run;
    if (run == 1)
        return (out->places = wf_onnx_reshaped(t, lead, dims)) != NULL;
    int32_t *meets = wf_onnx_broadcast_indices(t, lead, dims);
    uint32_t *met = wf_onnx_allocate(t, lead->count, sizeof *met);
    onnx_value *places = wf_onnx_view(t, lead->node, dims);
    if (!meets || !met || !places)
        return false;
    size_t points = wf_shape_points(out->shape);
    bool in_order = true;
    for (size_t i = 0; i < count; i++) {
        size_t old = wf_onnx_index(lead, (size_t)meets[i]);
        size_t place = (old / points * run + met[meets[i]]++) * points + old % points;
        meets[i] = (int32_t)place;
        in_order &= place == i;
    }
    places->data = in_order ? NULL : meets;
    out->places = places;
    return true;
}

static bool invert(onnx_translator *t, frame *f) {
    int32_t *elements = f->elements ? NULL : wf_onnx_allocate(t, f->places->count, sizeof(int32_t));
    for (size_t i = 0; elements && i < f->places->count; i++)
        elements[wf_onnx_index(f->places, i)] = (int32_t)i;
    f->elements = elements ? elements : f->elements;
    return f->elements != NULL;
}

static uint32_t common_divisor(uint32_t a, uint32_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* Whether two elements of an operand are sure to be equal. */
static bool same(const onnx_value *x, int32_t a, int32_t b) {
    return a == b || (x->kind == ONNX_VIEW && x->node != WF_NO_NODE &&
                      wf_onnx_index(x, (size_t)a) == wf_onnx_index(x, (size_t)b));
}

/* A node that spreads over the frame, in runs of at most `run` channels. */
static wf_node_id spread(onnx_translator *t, frame *f, const onnx_value *x, uint32_t run) {
    int32_t *meets = wf_onnx_broadcast_indices(t, x, &f->places->dims);
    if (!meets || !invert(t, f))
        return WF_NO_NODE;
    uint32_t points = wf_shape_points(f->shape);
    bool flat = true;
    for (size_t i = 0; i < f->places->count; i++) {
        int32_t here = meets[f->elements[i]];
        flat = flat && (i % points == 0 || same(x, here, meets[f->elements[i - 1]]));
        if (run > 1 && i >= points && !same(x, here, meets[f->elements[i - points]]))
            run = common_divisor(run, (uint32_t)(i / points));
    }
    wf_shape shape = {f->shape.channels / run, flat ? 1 : f->shape.height,
                      flat ? 1 : f->shape.width};
    size_t count = wf_shape_elements(shape), kept = wf_shape_points(shape);
    int32_t *picks = wf_onnx_allocate(t, count, sizeof *picks);
    for (size_t i = 0; picks && i < count; i++)
        picks[i] = meets[f->elements[i / kept * run * points + i % kept]];
    onnx_value *picked = wf_onnx_select(t, x, &ONNX_INTS((int64_t)count), picks);
    return x->kind == ONNX_VIEW ? wf_onnx_place(t, picked, shape)
                                : wf_onnx_constant_node(t, picked, shape);
}

static wf_node_id operand_node(onnx_translator *t, frame *f, onnx_value *x) {
    if (wf_onnx_is_scalar(x))
        return wf_onnx_constant_node(t, x, (wf_shape){1, 1, 1});
    if (x->kind == ONNX_VIEW && !wf_onnx_compact_channels(t, x)) /* once, for all its users */
        return WF_NO_NODE;
    if (x->node != WF_NO_NODE && x->data == f->places->data && x->count == f->places->count &&
        wf_same_board(wf_onnx_shape(t, x->node), f->shape) &&
        wf_onnx_shape(t, x->node).channels == f->shape.channels)
        return x->node;
    return spread(t, f, x, f->shape.channels);
}

/* Sums and products of whole tensors have operations that epilogues know. */
static wf_node_id node_of(onnx_translator *t, wf_function function, const wf_node_id *in) {
    if (function != WF_ADD && function != WF_MUL)
        return wf_graph_function(&t->graph, function, in);
    const wf_node *x = &t->graph.nodes[in[0]], *z = &t->graph.nodes[in[1]];
    if (x->op == WF_OP_CONSTANT || z->op == WF_OP_CONSTANT ||
        x->shape.channels != z->shape.channels || !wf_same_board(x->shape, z->shape))
        return wf_graph_function(&t->graph, function, in);
    return (function == WF_ADD ? wf_graph_add : wf_graph_mul)(&t->graph, in[0], in[1]);
}

onnx_value *wf_onnx_function(onnx_translator *t, wf_function function,
                             onnx_value *const *operands) {
    size_t arity = wf_arity(function), lead = 0;
    onnx_ints dims;
    frame f;
    if (!wf_onnx_joint_dims(t, operands, arity, &dims) || !wf_onnx_value(t, ONNX_VIEW, &dims))
        return NULL;
    size_t count = (size_t)wf_onnx_product(&dims, 0, dims.count);
    for (size_t i = 1; i < arity; i++)
        if (rank_as_lead(t, operands[i], count) > rank_as_lead(t, operands[lead], count))
            lead = i;
    if (!make_frame(t, operands[lead], &dims, &f))
        return NULL;
    wf_node_id in[WF_MAX_ARITY] = {0};
    uint32_t widest = 0;
    for (size_t i = 0; i < arity; i++) {
        in[i] = i == lead ? operands[i]->node : operand_node(t, &f, operands[i]);
        if (in[i] == WF_NO_NODE)
            return NULL;
        widest = wf_max(widest, wf_onnx_shape(t, in[i]).channels);
    }
    if (widest < f.shape.channels) /* the graph takes the shape from the operands */
        in[lead] = spread(t, &f, operands[lead], 1);
    return wf_onnx_failed(t) ? NULL : wf_onnx_moved(t, f.places, node_of(t, function, in));
}
