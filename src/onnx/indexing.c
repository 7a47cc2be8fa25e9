/* Gathers and scatters by constant indices, as PyTorch writes x[:, moves] and y[:, moves] = x. */
#include "onnx/operators.h"

/* Elements of the node's first input, and the dimensions in which they are picked. */
typedef struct picks {
    onnx_ints dims;
    int32_t *offsets;
} picks;

/* Indices that were expanded for each position are a view, but still known. */
static const onnx_value *known_indices(onnx_translator *t) {
    const onnx_value *view = wf_onnx_input(t, 1);
    if (view->node == WF_NO_NODE || t->graph.nodes[view->node].op != WF_OP_CONSTANT)
        return wf_onnx_constant_input(t, 1);
    onnx_value *indices = wf_onnx_blank(t, ONNX_INTEGERS, &view->dims);
    for (size_t i = 0; indices && i < indices->count; i++)
        wf_onnx_set_number(indices, i,
                           t->graph.nodes[view->node].weights.data[wf_onnx_index(view, i)]);
    return indices;
}

/* What an index along an axis adds to an offset. */
static int64_t step_along(onnx_translator *t, const onnx_walk *w, uint32_t axis, int64_t index) {
    int64_t size = w->dims.at[axis];
    if (index >= -size && index < size)
        return (index + size) % size * w->steps[axis];
    wf_onnx_set_error(t, WF_INVALID, "index %lld is outside a dimension of %lld", (long long)index,
                      (long long)size);
    return 0;
}

/* Whether two views, or a view and a constant, can be of the same positions. */
static bool same_batch(onnx_translator *t, const onnx_value *x, const onnx_ints *dims,
                       const onnx_value *other) {
    bool same = x->kind == other->kind && dims->batch_axis == other->dims.batch_axis &&
                dims->batch_restarts == other->dims.batch_restarts &&
                dims->at[dims->batch_axis] == other->dims.at[dims->batch_axis];
    return wf_onnx_keeps_batch(t, x, !same) && wf_onnx_keeps_batch(t, other, !same);
}

/* Each index replaces one of its own coordinates. */
static picks by_element(onnx_translator *t, const onnx_value *x, const onnx_value *indices) {
    onnx_walk w = wf_onnx_walk_in_order(x);
    uint32_t axis;
    if (indices->dims.count != w.dims.count ||
        !wf_onnx_axis(t, wf_onnx_int(t, "axis", 0), w.dims.count, &axis) ||
        !wf_onnx_keeps_batch(t, x, axis == w.dims.batch_axis) ||
        !same_batch(t, x, &x->dims, wf_onnx_input(t, 1)))
        return (picks){0};
    picks p = {indices->dims, wf_onnx_allocate(t, indices->count, sizeof *p.offsets)};
    for (size_t i = 0; p.offsets && i < indices->count && wf_onnx_visit(t, 1); i++) {
        int64_t rest = (int64_t)i;
        for (uint32_t a = p.dims.count; a-- > 0; rest /= p.dims.at[a])
            p.offsets[i] += (int32_t)step_along(
                t, &w, a, a == axis ? wf_onnx_integer(indices, i) : rest % p.dims.at[a]);
    }
    return p;
}

/* Each row of indices gives the first coordinates of a block. */
static picks by_block(onnx_translator *t, const onnx_value *x, const onnx_value *indices) {
    onnx_walk w = wf_onnx_walk_in_order(x);
    picks p = {.dims = indices->dims};
    int64_t depth = p.dims.count ? p.dims.at[--p.dims.count] : 0;
    if (depth < 1 || depth > w.dims.count || p.dims.count + w.dims.count - depth > ONNX_MAX_INTS ||
        !wf_onnx_constant_input(t, 1) || !wf_onnx_keeps_batch(t, x, w.dims.batch_axis < depth))
        return p;
    p.dims.batch_axis =
        wf_onnx_has_batch(t, x) ? p.dims.count + w.dims.batch_axis - (uint32_t)depth : 0;
    p.dims.batch_restarts = w.dims.batch_restarts;
    for (int64_t axis = depth; axis < w.dims.count; axis++)
        p.dims.at[p.dims.count++] = x->dims.at[axis];
    const onnx_value *sized = wf_onnx_value(t, x->kind, &p.dims);
    p.offsets = sized ? wf_onnx_allocate(t, sized->count, sizeof *p.offsets) : NULL;
    size_t block = (size_t)w.steps[depth - 1];
    for (size_t i = 0; p.offsets && i < sized->count && wf_onnx_visit(t, 1); i++) {
        p.offsets[i] = (int32_t)(i % block);
        for (uint32_t a = 0; a < depth; a++)
            p.offsets[i] += (int32_t)step_along(
                t, &w, a, wf_onnx_integer(indices, i / block * (size_t)depth + a));
    }
    return p;
}

static picks read_picks(onnx_translator *t) {
    const onnx_value *x = wf_onnx_input(t, 0), *indices = known_indices(t);
    picks p = {0};
    if (indices)
        p = (t->node->kind->variant == ONNX_BY_BLOCK ? by_block : by_element)(t, x, indices);
    return wf_onnx_failed(t) ? (picks){0} : p;
}

onnx_value *wf_onnx_pick(onnx_translator *t) {
    picks p = read_picks(t);
    return wf_onnx_select(t, wf_onnx_input(t, 0), &p.dims, p.offsets);
}

onnx_value *wf_onnx_scatter(onnx_translator *t) {
    onnx_value *x = wf_onnx_input(t, 0), *updates = wf_onnx_input(t, 2);
    onnx_string reduction = wf_onnx_string(t, "reduction");
    if (reduction.size && !wf_onnx_is(reduction, "none"))
        return wf_onnx_refuse(t, "with reduction=%.*s", ONNX_SHOW(reduction));
    picks p = read_picks(t);
    if (!p.offsets || !same_batch(t, x, &p.dims, updates) ||
        (size_t)wf_onnx_product(&p.dims, 0, p.dims.count) != updates->count)
        return NULL;
    if (x->kind != updates->kind) {
        x = wf_onnx_as_view(t, x);
        updates = wf_onnx_as_view(t, updates);
    }
    onnx_value *y = x && updates ? wf_onnx_blank(t, x->kind, &x->dims) : NULL;
    if (!y)
        return NULL;
    for (size_t i = 0; i < y->count; i++)
        wf_onnx_copy_item(y, i, x, i);
    for (size_t i = 0; i < updates->count; i++)
        wf_onnx_copy_item(y, (size_t)p.offsets[i], updates, i);
    return wf_onnx_finish(t, y);
}
