/* Operators that move, pick or repeat elements. */
#include "onnx/operators.h"

onnx_walk wf_onnx_walk_in_order(const onnx_value *x) {
    onnx_walk w = {.dims = x->dims};
    for (uint32_t i = 0; i < x->dims.count; i++)
        w.steps[i] = wf_onnx_product(&x->dims, i + 1, x->dims.count);
    return w;
}

static int32_t *indices_of(onnx_translator *t, const onnx_walk *w) {
    const onnx_value *sized = wf_onnx_value(t, ONNX_INTEGERS, &w->dims);
    int32_t *indices = sized ? wf_onnx_allocate(t, sized->count, sizeof *indices) : NULL;
    int64_t at = w->first, coordinates[ONNX_MAX_INTS] = {0};
    for (size_t i = 0; indices && i < sized->count; i++) {
        indices[i] = (int32_t)at;
        for (uint32_t axis = w->dims.count; axis-- > 0;) {
            at += w->steps[axis];
            if (++coordinates[axis] < w->dims.at[axis])
                break;
            at -= coordinates[axis] * w->steps[axis];
            coordinates[axis] = 0;
        }
    }
    return indices;
}

onnx_value *wf_onnx_select(onnx_translator *t, const onnx_value *x, const onnx_ints *dims,
                           int32_t *indices) {
    if (indices && x->node != WF_NO_NODE) {
        for (size_t i = 0, count = (size_t)wf_onnx_product(dims, 0, dims->count); i < count; i++)
            indices[i] = (int32_t)wf_onnx_index(x, (size_t)indices[i]);
        return wf_onnx_view_at(t, x->node, dims, indices);
    }
    onnx_value *y = indices ? wf_onnx_blank(t, x->kind, dims) : NULL;
    if (!y)
        return NULL;
    for (size_t i = 0; i < y->count; i++)
        wf_onnx_copy_item(y, i, x, (size_t)indices[i]);
    return wf_onnx_finish(t, y);
}

onnx_value *wf_onnx_follow(onnx_translator *t, const onnx_value *x, const onnx_walk *w) {
    return wf_onnx_select(t, x, &w->dims, indices_of(t, w));
}

onnx_value *wf_onnx_permuted(onnx_translator *t, const onnx_value *x, const onnx_ints *order) {
    if (!x)
        return NULL;
    onnx_walk old = wf_onnx_walk_in_order(x), w = old;
    bool in_order = true;
    for (uint32_t i = 0; i < order->count; i++) {
        w.dims.at[i] = old.dims.at[order->at[i]];
        w.steps[i] = old.steps[order->at[i]];
        w.dims.batch_axis = order->at[i] == x->dims.batch_axis ? i : w.dims.batch_axis;
        in_order &= order->at[i] == i;
    }
    return in_order ? wf_onnx_reshaped(t, x, &x->dims) : wf_onnx_follow(t, x, &w);
}

onnx_value *wf_onnx_transpose(onnx_translator *t) {
    const onnx_value *x = wf_onnx_input(t, 0);
    uint32_t rank = x->dims.count, named;
    onnx_ints order;
    if (!wf_onnx_ints(t, "perm", ONNX_NO_INPUT, &order) || !wf_onnx_axes(t, &order, rank, &named))
        return NULL;
    if (order.count != 0 && order.count != rank)
        return wf_onnx_invalid(t, "it orders %u of %u axes", order.count, rank);
    for (uint32_t i = 0; i < rank; i++)
        order.at[i] = named ? (order.at[i] + rank) % rank : rank - 1 - i;
    order.count = rank;
    return wf_onnx_permuted(t, x, &order);
}

bool wf_onnx_broadcast_dims(onnx_translator *t, const onnx_value *x, onnx_ints *dims) {
    onnx_ints both = *dims;
    both.count = wf_max(x->dims.count, dims->count);
    both.batch_axis += both.count - dims->count;
    for (uint32_t back = 1; back <= both.count; back++) {
        int64_t a = back <= x->dims.count ? x->dims.at[x->dims.count - back] : 1;
        int64_t b = back <= dims->count ? dims->at[dims->count - back] : 1;
        if (a != b && a != 1 && b != 1) {
            wf_onnx_set_error(t, WF_INVALID, "dimensions of %lld and %lld do not broadcast",
                              (long long)a, (long long)b);
            return false;
        }
        both.at[both.count - back] = a == 1 ? b : a;
    }
    *dims = both;
    return true;
}

/* Along the batch of `view`, another view must have its own, and a constant must not vary. */
static bool meets_batch(const onnx_value *view, const onnx_value *other) {
    const onnx_ints *a = &view->dims, *b = &other->dims;
    uint32_t back = a->count - a->batch_axis;
    if (other->kind != ONNX_VIEW)
        return back > b->count || b->at[b->count - back] == 1;
    return b->count - b->batch_axis == back && b->batch_restarts == a->batch_restarts &&
           b->at[b->batch_axis] == a->at[a->batch_axis];
}

bool wf_onnx_joint_dims(onnx_translator *t, onnx_value *const *operands, size_t count,
                        onnx_ints *out) {
    const onnx_value *view = operands[0];
    for (size_t i = 0; i < count; i++) {
        if (!operands[i])
            return false;
        view = operands[i]->kind == ONNX_VIEW ? operands[i] : view;
    }
    *out = view->dims;
    for (size_t i = 0; i < count; i++)
        if (!wf_onnx_keeps_batch(t, view, !meets_batch(view, operands[i])) ||
            !wf_onnx_broadcast_dims(t, operands[i], out))
            return false;
    return true;
}

int32_t *wf_onnx_broadcast_indices(onnx_translator *t, const onnx_value *x, const onnx_ints *dims) {
    onnx_walk old = wf_onnx_walk_in_order(x), w = {.dims = *dims};
    for (uint32_t i = 0; i < x->dims.count; i++)
        w.steps[dims->count - x->dims.count + i] = x->dims.at[i] == 1 ? 0 : old.steps[i];
    return indices_of(t, &w);
}

onnx_value *wf_onnx_expanded(onnx_translator *t, onnx_value *x, const onnx_ints *dims) {
    const onnx_value *sized = x ? wf_onnx_value(t, x->kind, dims) : NULL;
    if (!sized)
        return NULL;
    if (sized->count != x->count)
        return wf_onnx_select(t, x, dims, wf_onnx_broadcast_indices(t, x, dims));
    return dims->count == x->dims.count ? x : wf_onnx_reshaped(t, x, dims);
}

/* A constant that is repeated for each position becomes a view. */
onnx_value *wf_onnx_expanded_fully(onnx_translator *t, onnx_value *x, onnx_ints dims) {
    if (!x)
        return NULL;
    uint32_t back = wf_onnx_has_batch(t, x) ? x->dims.count - x->dims.batch_axis : 0;
    if (back && back <= dims.count) {
        int64_t *size = &dims.at[dims.count - back];
        if (!wf_onnx_keeps_batch(t, x,
                                 *size != 1 && *size != x->dims.at[x->dims.batch_axis] * t->batch))
            return NULL;
        *size = 1;
    }
    uint32_t batches = 0, axis = 0;
    for (uint32_t i = 0; i < dims.count; i++) {
        if (wf_onnx_counts_batch(dims.at[i])) {
            dims.at[axis = i] /= ONNX_ANY_BATCH;
            batches++;
        }
    }
    uint32_t own = axis + x->dims.count - dims.count; /* past the last if `x` lacks that axis */
    if (batches > (x->kind != ONNX_VIEW && t->batch == ONNX_ANY_BATCH) ||
        (batches && own < x->dims.count && x->dims.at[own] != 1))
        return wf_onnx_refuse(t, "to the batch size");
    onnx_ints both = x->dims;
    if (!wf_onnx_broadcast_dims(t, &(onnx_value){.dims = dims}, &both))
        return NULL;
    if (!batches)
        return wf_onnx_expanded(t, x, &both);
    both.batch_axis = axis + both.count - dims.count;
    return wf_onnx_reshaped(t, wf_onnx_expanded(t, wf_onnx_as_view(t, x), &both), &both);
}

onnx_value *wf_onnx_unrepeated(onnx_translator *t, onnx_value *constant, const onnx_value *view) {
    uint32_t back = view->dims.count - view->dims.batch_axis, axis = constant->dims.count - back;
    if (back > constant->dims.count || view->dims.batch_restarts || constant->count == 0 ||
        constant->dims.at[axis] != view->dims.at[view->dims.batch_axis] * t->batch ||
        !wf_onnx_visit(t, constant->count))
        return constant;
    onnx_walk w = wf_onnx_walk_in_order(constant);
    size_t all = (size_t)(w.steps[axis] * w.dims.at[axis]), one = all / (size_t)t->batch;
    for (size_t i = 0; i < constant->count; i++)
        if (i % all >= one && wf_onnx_number(constant, i) != wf_onnx_number(constant, i - one))
            return constant;
    w.dims.at[axis] /= t->batch;
    w.dims.batch_axis = axis;
    onnx_value *own = wf_onnx_as_view(t, wf_onnx_follow(t, constant, &w));
    own = wf_onnx_typed(t, own, constant->whole);
    return own ? own : constant;
}

onnx_value *wf_onnx_expand(onnx_translator *t) {
    onnx_ints dims;
    return wf_onnx_ints(t, "", 1, &dims) ? wf_onnx_expanded_fully(t, wf_onnx_input(t, 0), dims)
                                         : NULL;
}

onnx_value *wf_onnx_gather(onnx_translator *t) {
    if (wf_onnx_is_constant(wf_onnx_input(t, 0)) && wf_onnx_input(t, 1)->kind == ONNX_VIEW)
        return wf_onnx_embedding(t);
    const onnx_value *x = wf_onnx_input(t, 0), *picks = wf_onnx_constant_input(t, 1);
    uint32_t axis, rank = x->dims.count;
    if (!picks || !wf_onnx_axis(t, wf_onnx_int(t, "axis", 0), rank, &axis) ||
        !wf_onnx_keeps_batch(t, x, axis == x->dims.batch_axis) || !wf_onnx_visit(t, picks->count))
        return NULL;
    if (rank - 1 + picks->dims.count > ONNX_MAX_INTS)
        return wf_onnx_refuse(t, "to more than %d dimensions", ONNX_MAX_INTS);
    int64_t size = x->dims.at[axis];
    for (size_t i = 0; i < picks->count; i++)
        if (wf_onnx_integer(picks, i) < -size || wf_onnx_integer(picks, i) >= size)
            return wf_onnx_invalid(t, "index %lld is outside a dimension of %lld",
                                   (long long)wf_onnx_integer(picks, i), (long long)size);

    onnx_ints dims = x->dims;
    dims.count = axis;
    dims.batch_axis += dims.batch_axis > axis ? picks->dims.count - 1 : 0;
    for (uint32_t i = 0; i < picks->dims.count; i++)
        dims.at[dims.count++] = picks->dims.at[i];
    for (uint32_t i = axis + 1; i < rank; i++)
        dims.at[dims.count++] = x->dims.at[i];
    const onnx_value *sized = wf_onnx_value(t, x->kind, &dims);
    int32_t *indices = sized ? wf_onnx_allocate(t, sized->count, sizeof *indices) : NULL;
    size_t inner = (size_t)wf_onnx_product(&x->dims, axis + 1, rank);
    for (size_t i = 0; indices && picks->count && i < sized->count; i++) {
        size_t row = i / inner, outer = row / picks->count;
        size_t pick = (size_t)((wf_onnx_integer(picks, row % picks->count) + size) % size);
        indices[i] = (int32_t)((outer * (size_t)size + pick) * inner + i % inner);
    }
    return wf_onnx_select(t, x, &dims, indices);
}

static bool fits_beside(const onnx_ints *a, const onnx_ints *b, uint32_t axis) {
    bool fits = a->count == b->count;
    for (uint32_t i = 0; fits && i < a->count; i++)
        fits = i == axis || a->at[i] == b->at[i];
    return fits;
}

/* A view if there is one, since constants beside it become views too. */
static const onnx_value *leading_part(const onnx_translator *t) {
    for (uint32_t i = 0; i < t->node->input_count; i++)
        if (wf_onnx_input(t, i) && wf_onnx_input(t, i)->kind == ONNX_VIEW)
            return wf_onnx_input(t, i);
    return wf_onnx_input(t, 0);
}

onnx_value *wf_onnx_concat(onnx_translator *t) {
    const onnx_value *first = leading_part(t);
    onnx_ints dims = first->dims;
    uint32_t axis, parts = t->node->input_count;
    if (!wf_onnx_axis(t, wf_onnx_int(t, "axis", 0), dims.count, &axis) ||
        !wf_onnx_keeps_batch(t, first, axis == dims.batch_axis))
        return NULL;
    dims.at[axis] = 0;
    for (uint32_t i = 0; i < parts; i++) {
        const onnx_value *part = wf_onnx_input(t, i);
        if (part && part->kind != first->kind && (first->kind != ONNX_VIEW || t->batch > 1))
            return wf_onnx_refuse(t, "with a constant");
        if (!part || !fits_beside(&first->dims, &part->dims, axis))
            return wf_onnx_invalid(t, "the shape of input %u does not fit the first one's", i);
        if (!wf_onnx_keeps_batch(t, first, !meets_batch(first, part)))
            return NULL;
        dims.at[axis] += part->dims.at[axis];
    }
    onnx_value *y = wf_onnx_blank(t, first->kind, &dims);
    if (!y)
        return NULL;
    size_t rows = (size_t)wf_onnx_product(&dims, 0, axis), start = 0;
    for (uint32_t i = 0; i < parts && rows > 0; i++) {
        onnx_value *part = t->node->inputs[i];
        if (y->kind == ONNX_VIEW && part->count && !(part = wf_onnx_as_view(t, part)))
            return NULL;
        size_t width = part->count / rows, pitch = y->count / rows;
        for (size_t j = 0; j < part->count; j++)
            wf_onnx_copy_item(y, j / width * pitch + start + j % width, part, j);
        start += width;
    }
    return wf_onnx_finish(t, y);
}
