/* Batch norm, layer norm and softmax. */
#include "onnx/operators.h"

#include <math.h>
#include <string.h>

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

/* Without gamma and beta, which follow as a scaling and are folded in at the end. */
static onnx_value *normalised(onnx_translator *t, onnx_value *x, size_t length, float epsilon) {
    x = wf_onnx_along_channels(t, x, length, 1, true);
    if (!x)
        return NULL;
    wf_array ones = wf_onnx_array(t, length);
    for (size_t c = 0; c < ones.count; c++)
        ones.data[c] = 1;
    return wf_onnx_moved(
        t, x, wf_graph_layer_norm(&t->graph, x->node, ones, wf_onnx_array(t, length), epsilon));
}

onnx_value *wf_onnx_layer_norm(onnx_translator *t) {
    onnx_value *x = wf_onnx_view_input(t, 0);
    const onnx_value *gamma = wf_onnx_constant_input(t, 1), *beta = wf_onnx_constant_input(t, 2);
    uint32_t axis;
    if (!x || !gamma || !wf_onnx_axis(t, wf_onnx_int(t, "axis", -1), x->dims.count, &axis) ||
        !wf_onnx_keeps_batch(t, x, axis == 0))
        return NULL;
    x = normalised(t, x, (size_t)wf_onnx_product(&x->dims, axis, x->dims.count),
                   wf_onnx_float(t, "epsilon", DEFAULT_EPSILON));
    x = wf_onnx_affine(t, x, gamma, NULL);
    return beta ? wf_onnx_affine(t, x, NULL, beta) : x;
}

/* Input `index` of the node that made `y`, if that node is this operator; else NULL. */
static onnx_value *operand(const onnx_value *y, const char *name, uint32_t index) {
    const onnx_node *node = y ? y->producer : NULL;
    bool is =
        node && !node->refusal && index < node->input_count && strcmp(node->kind->name, name) == 0;
    return is ? node->inputs[index] : NULL;
}

/* The view whose mean along the last axis `y` is; else NULL. */
static onnx_value *averaged(const onnx_value *y) {
    onnx_value *x = operand(y, "ReduceMean", 0);
    bool last = x && y->kind == ONNX_VIEW && x->dims.count == y->dims.count && x->dims.count > 0 &&
                y->dims.at[y->dims.count - 1] == 1 &&
                y->count * (size_t)x->dims.at[x->dims.count - 1] == x->count;
    return last ? x : NULL;
}

static double scalar_of(const onnx_value *value) {
    return value && value->kind == ONNX_REALS && value->count == 1 ? wf_onnx_number(value, 0) : NAN;
}

static bool is_square(const onnx_value *y, const onnx_value *x) {
    return (operand(y, "Mul", 0) == x && operand(y, "Mul", 1) == x) ||
           (operand(y, "Pow", 0) == x && scalar_of(operand(y, "Pow", 1)) == 2);
}

/* d / sqrt(mean(d * d) + epsilon), where d = x - mean(x). Opsets before 17 have no other way. */
onnx_value *wf_onnx_spelt_layer_norm(onnx_translator *t) {
    const onnx_value *centred = wf_onnx_input(t, 0), *deviation = wf_onnx_input(t, 1);
    if (t->node->kind->variant != ONNX_DIV)
        deviation = t->node->kind->variant == ONNX_MUL ? operand(deviation, "Reciprocal", 0) : NULL;
    const onnx_value *sum = operand(deviation, "Sqrt", 0);
    double epsilon = scalar_of(operand(sum, "Add", 1));
    onnx_value *x = operand(centred, "Sub", 0);
    if (!x || averaged(operand(centred, "Sub", 1)) != x || !(epsilon > 0) ||
        !is_square(averaged(operand(sum, "Add", 0)), centred))
        return NULL;
    return normalised(t, x, (size_t)x->dims.at[x->dims.count - 1], (float)epsilon);
}

onnx_value *wf_onnx_softmax(onnx_translator *t) {
    onnx_value *x = wf_onnx_view_input(t, 0);
    bool to_the_end = t->opset < 13; /* the axis and all after it counted as one */
    uint32_t axis;
    if (!x || !wf_onnx_axis(t, wf_onnx_int(t, "axis", to_the_end ? 1 : -1), x->dims.count, &axis) ||
        !wf_onnx_keeps_batch(t, x, axis == 0))
        return NULL;
    uint32_t end = to_the_end ? x->dims.count : axis + 1;
    size_t length = (size_t)wf_onnx_product(&x->dims, axis, end);
    x = wf_onnx_along_channels(t, x, length, (size_t)wf_onnx_product(&x->dims, end, x->dims.count),
                               false);
    if (!x)
        return NULL;
    uint32_t groups = (uint32_t)(wf_onnx_shape(t, x->node).channels / length);
    return wf_onnx_moved(t, x,
                         t->node->kind->variant == WF_OP_SOFTMAX
                             ? wf_graph_softmax(&t->graph, x->node, groups)
                             : wf_graph_log_softmax(&t->graph, x->node, groups));
}
