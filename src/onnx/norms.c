/* Batch, layer, RMS, instance and group norms. */
#include "onnx/operators.h"

#include <math.h>

#define DEFAULT_EPSILON 1e-5f

onnx_value *wf_onnx_batch_norm(onnx_translator *t) {
    onnx_value *x = wf_onnx_view_input(t, 0);
    const onnx_value *terms[4]; /* gamma, beta, mean, variance */
    for (uint32_t i = 0; i < WF_COUNT(terms); i++) {
        terms[i] = wf_onnx_constant_input(t, 1 + i);
        if (!x || !terms[i])
            return NULL;
        if (x->dims.count < 2 || terms[i]->count != (size_t)x->dims.at[1])
            return wf_onnx_invalid(t, "input %u has %zu values, not one for each channel", 1 + i,
                                   terms[i]->count);
    }
    if (t->node->output_count > 1)
        return wf_onnx_refuse(t, "in training mode");
    if (!wf_onnx_keeps_batch(t, x, x->dims.batch_axis == 1))
        return NULL;
    onnx_ints dims = {.count = x->dims.count - 1};
    for (uint32_t i = 0; i < dims.count; i++)
        dims.at[i] = i == 0 ? x->dims.at[1] : 1;
    onnx_value *scale = wf_onnx_blank(t, ONNX_REALS, &dims);
    onnx_value *bias = wf_onnx_blank(t, ONNX_REALS, &dims);
    if (!scale || !bias)
        return NULL;
    double epsilon = wf_onnx_float(t, "epsilon", DEFAULT_EPSILON);
    for (size_t c = 0; c < scale->count; c++) {
        double factor = wf_onnx_number(terms[0], c) / sqrt(wf_onnx_number(terms[3], c) + epsilon);
        wf_onnx_set_number(scale, c, factor);
        wf_onnx_set_number(bias, c,
                           wf_onnx_number(terms[1], c) - factor * wf_onnx_number(terms[2], c));
    }
    return wf_onnx_affine(t, x, scale, bias);
}

/* Gamma and beta follow as a scaling, and are folded in at the end. */
wf_node_id wf_onnx_plain_norm(onnx_translator *t, wf_op op, wf_node_id x, float epsilon) {
    size_t channels = wf_onnx_shape(t, x).channels;
    wf_array ones = wf_onnx_array(t, channels), zeros = wf_onnx_array(t, channels);
    for (size_t c = 0; c < ones.count; c++)
        ones.data[c] = 1;
    return op == WF_OP_LAYER_NORM
               ? wf_graph_layer_norm(&t->graph, x, ones, zeros, epsilon)
               : wf_graph_rms_norm(&t->graph, x, WF_NO_NODE, ones, zeros, epsilon);
}

/* Over the axes from `first` on. The norms' own kernel takes one axis, as channels. */
static onnx_value *normalised(onnx_translator *t, wf_op op, onnx_value *x, uint32_t first,
                              bool as_channels) {
    if (!x || !wf_onnx_keeps_batch(t, x, first <= x->dims.batch_axis))
        return NULL;
    float epsilon = wf_onnx_float(t, "epsilon", DEFAULT_EPSILON);
    if (as_channels && epsilon > 0) {
        size_t length = (size_t)wf_onnx_product(&x->dims, first, x->dims.count);
        x = wf_onnx_along_channels(t, x, length, 1, true);
        return x ? wf_onnx_moved(t, x, wf_onnx_plain_norm(t, op, x->node, epsilon)) : NULL;
    }
    uint32_t axes = (1u << x->dims.count) - (1u << first);
    bool centred = op == WF_OP_LAYER_NORM;
    onnx_value *spread = wf_onnx_reduced(t, x, axes, centred ? WF_DEVIATION : WF_ROOT_MEAN_SQUARE);
    spread = wf_onnx_formula_with(t, "x x * y + sqrt", spread, epsilon);
    if (centred)
        x = wf_onnx_formula(t, "x y -", x, wf_onnx_reduced(t, x, axes, WF_MEAN), NULL);
    return wf_onnx_formula(t, "x y /", x, spread, NULL);
}

static onnx_value *with_terms(onnx_translator *t, onnx_value *x, onnx_value *gamma,
                              onnx_value *beta) {
    return wf_onnx_formula(t, beta ? "x y * z +" : "x y *", x, gamma, beta);
}

onnx_value *wf_onnx_layer_norm(onnx_translator *t) {
    onnx_value *x = wf_onnx_view_input(t, 0);
    uint32_t axis;
    if (!x || !wf_onnx_axis(t, wf_onnx_int(t, "axis", -1), x->dims.count, &axis))
        return NULL;
    bool whole_board = x->node != WF_NO_NODE && wf_shape_points(wf_onnx_shape(t, x->node)) > 1 &&
                       x->dims.at[axis] == (int64_t)x->count;
    x = normalised(t, t->node->kind->variant, x, axis, axis + 1 == x->dims.count && !whole_board);
    return with_terms(t, x, wf_onnx_input(t, 1), wf_onnx_input(t, 2));
}

/* onnxruntime's norm of a sum, whose fourth result is that sum. */
onnx_value *wf_onnx_skip_norm(onnx_translator *t) {
    onnx_value *bias = wf_onnx_input(t, 4);
    onnx_value *sum = t->results[3] = wf_onnx_formula(
        t, bias ? "x z + y +" : "x y +", wf_onnx_view_input(t, 0), wf_onnx_input(t, 1), bias);
    if (!sum || sum->dims.count == 0)
        return NULL;
    return with_terms(t, normalised(t, WF_OP_LAYER_NORM, sum, sum->dims.count - 1, true),
                      wf_onnx_input(t, 2), wf_onnx_input(t, 3));
}

/* And instance norm, in which each channel is a group. Terms are by group, or by channel. */
onnx_value *wf_onnx_group_norm(onnx_translator *t) {
    onnx_value *x = wf_onnx_view_input(t, 0), *terms[2];
    if (!x || x->dims.count < 2 || !wf_onnx_keeps_batch(t, x, x->dims.batch_axis != 0))
        return NULL;
    int64_t rows = x->dims.at[0], size = (int64_t)x->count / rows;
    int64_t groups = wf_onnx_int(t, "num_groups", x->dims.at[1]), runs = 0;
    if (groups < 1 || x->dims.at[1] % groups != 0)
        return wf_onnx_invalid(t, "%lld groups do not divide its channels", (long long)groups);
    for (uint32_t i = 0; i < WF_COUNT(terms); i++) {
        const onnx_value *term = wf_onnx_constant_input(t, 1 + i);
        if (!term)
            return NULL;
        runs = i == 0 && (int64_t)term->count == groups ? groups : i == 0 ? x->dims.at[1] : runs;
        terms[i] = wf_onnx_reshaped(t, term, &ONNX_INTS(runs, 1));
    }
    onnx_value *y = wf_onnx_reshaped(t, x, &ONNX_INTS(rows, groups, size / groups));
    y = normalised(t, WF_OP_LAYER_NORM, y, 2, false);
    y = wf_onnx_reshaped(t, y, &ONNX_INTS(rows, runs, size / runs));
    return wf_onnx_reshaped(t, with_terms(t, y, terms[0], terms[1]), &x->dims);
}
