/* Reductions over any axes but the batch, and softmax. */
#include "onnx/operators.h"

#include <math.h>

/* `rows` has the elements of each result together. */
static onnx_value *of_constant(onnx_translator *t, const onnx_value *rows, const onnx_ints *dims,
                               wf_statistic statistic) {
    if (statistic > WF_PRODUCT || rows->count == 0)
        return wf_onnx_refuse(t, "of this constant");
    if (statistic != WF_PRODUCT && wf_onnx_holds_batch(rows))
        return wf_onnx_refuse(t, "on the batch size");
    onnx_value *y = wf_onnx_visit(t, rows->count) ? wf_onnx_blank(t, rows->kind, dims) : NULL;
    wf_function join = statistic <= WF_MEAN      ? WF_ADD
                       : statistic == WF_LARGEST ? WF_MAXIMUM
                                                 : WF_MUL;
    for (size_t i = 0; y && i < y->count; i++) {
        size_t length = rows->count / y->count;
        double total = wf_onnx_number(rows, i * length);
        for (size_t j = 1; j < length; j++)
            total = wf_function_value(
                join, (double[WF_MAX_ARITY]){total, wf_onnx_number(rows, i * length + j)});
        wf_onnx_set_number(y, i, statistic == WF_MEAN ? total / (double)length : total);
    }
    return y;
}

/* Of runs of channels. Those of one channel over the board have faster kernels. */
static wf_node_id statistic_node(onnx_translator *t, wf_node_id x, wf_statistic statistic,
                                 uint32_t run, bool whole_board) {
    if (x == WF_NO_NODE)
        return x;
    if (whole_board && run == 1 && (statistic == WF_MEAN || statistic == WF_LARGEST))
        return (statistic == WF_MEAN ? wf_graph_mean : wf_graph_max)(&t->graph, x);
    return wf_graph_statistic(&t->graph, x, statistic, wf_onnx_shape(t, x).channels / run,
                              whole_board);
}

/* If each of the compact view's rows is a run of channels, at one point or on the `whole_board`. */
static onnx_value *in_place(onnx_translator *t, const onnx_value *rows, const onnx_ints *dims,
                            wf_statistic statistic, bool whole_board) {
    wf_shape shape = wf_onnx_shape(t, rows->node);
    size_t count = (size_t)wf_onnx_product(dims, 0, dims->count), length = rows->count / count;
    size_t points = wf_shape_points(shape), run = whole_board ? length / points : length;
    if (run == 0 || shape.channels % run != 0 ||
        (whole_board && (points == 1 || length % points)) || !wf_onnx_visit(t, rows->count))
        return NULL;
    int32_t *places = wf_onnx_allocate(t, count, sizeof *places);
    for (size_t i = 0; places && i < rows->count; i++) {
        size_t index = wf_onnx_index(rows, i), group = index / points / run;
        int32_t place = (int32_t)(whole_board ? group : group * points + index % points);
        if (i % length && places[i / length] != place)
            return NULL;
        places[i / length] = place;
    }
    wf_node_id y = statistic_node(t, rows->node, statistic, (uint32_t)run, whole_board);
    return wf_onnx_view_at(t, y, dims, places);
}

onnx_value *wf_onnx_reduced(onnx_translator *t, onnx_value *x, uint32_t axes,
                            wf_statistic statistic) {
    if (!x || !wf_onnx_keeps_batch(t, x, axes >> x->dims.batch_axis & 1) ||
        (x->kind == ONNX_VIEW && !wf_onnx_compact(t, x)))
        return NULL;
    onnx_ints order = {0}, dims = x->dims;
    for (uint32_t reduced = 0; reduced < 2; reduced++) {
        for (uint32_t i = 0; i < x->dims.count; i++) {
            if ((axes >> i & 1) == reduced) {
                order.at[order.count++] = i;
                dims.at[i] = reduced ? 1 : dims.at[i];
            }
        }
    }
    onnx_value *rows = wf_onnx_permuted(t, x, &order);
    if (!rows || x->kind != ONNX_VIEW)
        return rows ? of_constant(t, rows, &dims, statistic) : NULL;
    onnx_value *y = in_place(t, rows, &dims, statistic, true);
    y = y ? y : in_place(t, rows, &dims, statistic, false);
    if (y)
        return y;
    wf_shape shape = wf_onnx_board_of(t, rows, (size_t)wf_onnx_product(&dims, 0, dims.count));
    return wf_onnx_view(t, statistic_node(t, wf_onnx_place(t, rows, shape), statistic, 1, true),
                        &dims);
}

/* A bit for each axis that is reduced. */
static bool read_axes(onnx_translator *t, uint32_t rank, uint32_t *out) {
    uint32_t all = (1u << rank) - 1;
    onnx_ints axes;
    if (t->node->kind->variant >= ONNX_GLOBAL_MEAN) {
        *out = all & ~3u;
        return true;
    }
    if (!wf_onnx_ints(t, "axes", 1, &axes) || !wf_onnx_axes(t, &axes, rank, out))
        return false;
    if (!axes.count && !wf_onnx_int(t, "noop_with_empty_axes", 0))
        *out = all;
    return true;
}

/* Pooling a layer's channels has a fast kernel, for the mean. Counts must be exact. */
static onnx_value *sum(onnx_translator *t, onnx_value *x, uint32_t axes, double length) {
    if (!x || x->kind != ONNX_VIEW || !wf_onnx_compact(t, x) || x->whole ||
        !(wf_onnx_traits(t, x->node) & ONNX_LEARNT) ||
        length != wf_shape_points(wf_onnx_shape(t, x->node)))
        return wf_onnx_reduced(t, x, axes, WF_SUM);
    return wf_onnx_scaled(t, wf_onnx_reduced(t, x, axes, WF_MEAN), length, 0);
}

static onnx_value *unary(onnx_translator *t, const char *steps, onnx_value *x) {
    return wf_onnx_formula(t, steps, x, NULL, NULL);
}

static onnx_value *reduction(onnx_translator *t, onnx_value *x, uint32_t axes, double length) {
    onnx_value *y;
    switch ((onnx_reduction)t->node->kind->variant) {
    case ONNX_REDUCE_SUM: return sum(t, x, axes, length);
    case ONNX_REDUCE_L1: return sum(t, unary(t, "x abs", x), axes, length);
    case ONNX_REDUCE_LOG_SUM: return unary(t, "x log", sum(t, x, axes, length));
    case ONNX_REDUCE_PRODUCT: return wf_onnx_reduced(t, x, axes, WF_PRODUCT);
    case ONNX_REDUCE_MIN:
        return unary(t, "x -1 *", wf_onnx_reduced(t, unary(t, "x -1 *", x), axes, WF_LARGEST));
    case ONNX_REDUCE_L2:
        y = wf_onnx_reduced(t, x, axes, WF_ROOT_MEAN_SQUARE);
        return wf_onnx_formula_with(t, "x y *", y, sqrt(length));
    case ONNX_REDUCE_SUM_SQUARE:
        y = wf_onnx_reduced(t, x, axes, WF_ROOT_MEAN_SQUARE);
        return wf_onnx_formula_with(t, "x x * y *", y, length);
    case ONNX_REDUCE_LOG_SUM_EXP:
        y = wf_onnx_reduced(t, x, axes, WF_LARGEST);
        x = wf_onnx_reduced(t, wf_onnx_formula(t, "x y - exp", x, y, NULL), axes, WF_SUM);
        return wf_onnx_formula(t, "x log y +", x, y, NULL);
    case ONNX_REDUCE_MAX:
    case ONNX_GLOBAL_MAX: return wf_onnx_reduced(t, x, axes, WF_LARGEST);
    case ONNX_REDUCE_MEAN:
    case ONNX_GLOBAL_MEAN: break;
    }
    return wf_onnx_reduced(t, x, axes, WF_MEAN);
}

onnx_value *wf_onnx_reduce(onnx_translator *t) {
    onnx_value *x = wf_onnx_input(t, 0);
    uint32_t axes;
    if (!read_axes(t, x->dims.count, &axes))
        return NULL;
    if (x->kind == ONNX_VIEW && x->whole && t->node->kind->variant >= ONNX_REDUCE_L2)
        return wf_onnx_refuse(t, "of integers");
    double length = 1;
    for (uint32_t i = 0; i < x->dims.count; i++)
        length *= axes >> i & 1 ? (double)x->dims.at[i] : 1;
    onnx_value *y = wf_onnx_typed(t, reduction(t, x, axes, length), x->whole);
    return wf_onnx_int(t, "keepdims", 1) ? y : wf_onnx_without_axes(t, y, axes);
}

onnx_value *wf_onnx_softmax_of(onnx_translator *t, wf_op op, onnx_value *x, size_t length,
                               size_t step) {
    x = wf_onnx_along_channels(t, x, length, step, false);
    if (!x)
        return NULL;
    uint32_t groups = (uint32_t)(wf_onnx_shape(t, x->node).channels / length);
    return wf_onnx_moved(t, x,
                         (op == WF_OP_SOFTMAX ? wf_graph_softmax
                                              : wf_graph_log_softmax)(&t->graph, x->node, groups));
}

onnx_value *wf_onnx_softmax(onnx_translator *t) {
    onnx_value *x = wf_onnx_view_input(t, 0);
    bool to_the_end = t->opset < 13; /* the axis and all after it counted as one */
    uint32_t axis;
    if (!x || !wf_onnx_axis(t, wf_onnx_int(t, "axis", to_the_end ? 1 : -1), x->dims.count, &axis))
        return NULL;
    uint32_t end = to_the_end ? x->dims.count : axis + 1;
    if (!wf_onnx_keeps_batch(t, x, axis <= x->dims.batch_axis && x->dims.batch_axis < end))
        return NULL;
    return wf_onnx_softmax_of(t, t->node->kind->variant, x,
                              (size_t)wf_onnx_product(&x->dims, axis, end),
                              (size_t)wf_onnx_product(&x->dims, end, x->dims.count));
}
