/* Matrix products: dense layers, the same on each point as a token, and any other. */
#include "onnx/operators.h"

/* A constant matrix, whose element (input, output) is at input * in_step + output * out_step. */
typedef struct matrix {
    const onnx_value *values;
    size_t inputs, outputs, in_step, out_step;
} matrix;

/* As [outputs][width]. Input i goes to the column that `order` has as its element i, if given. */
static wf_array weights_of(onnx_translator *t, matrix m, size_t width, const onnx_value *order) {
    wf_array weights = wf_onnx_array(t, m.outputs * width);
    for (size_t o = 0; weights.data && o < m.outputs; o++) {
        for (size_t i = 0; i < m.inputs; i++) {
            size_t column = order ? (size_t)wf_onnx_element(order, i).terms[0].index : i;
            weights.data[o * width + column] +=
                (float)wf_onnx_number(m.values, i * m.in_step + o * m.out_step);
        }
    }
    return weights;
}

/* The weights take up any permutation of the input, such as channels last. */
static onnx_value *dense(onnx_translator *t, onnx_value *x, matrix m, const onnx_ints *dims) {
    if (x->node == WF_NO_NODE || wf_shape_elements(wf_onnx_shape(t, x->node)) != x->count)
        x = wf_onnx_view(t, wf_onnx_place(t, x, (wf_shape){(uint32_t)x->count, 1, 1}), &x->dims);
    if (!x)
        return NULL;
    return wf_onnx_view(t,
                        wf_graph_dense(&t->graph, x->node, weights_of(t, m, m.inputs, x),
                                       wf_onnx_array(t, m.outputs)),
                        dims);
}

static onnx_value *on_each_point(onnx_translator *t, onnx_value *x, matrix m,
                                 const onnx_ints *dims) {
    x = wf_onnx_along_channels(t, x, m.inputs, 1, true);
    if (!x)
        return NULL;
    wf_node_id layer = wf_graph_conv(&t->graph, x->node, 1, weights_of(t, m, m.inputs, NULL),
                                     wf_onnx_array(t, m.outputs));
    const onnx_value *y = wf_onnx_view(t, layer, dims);
    int32_t *places = y ? wf_onnx_allocate(t, y->count, sizeof *places) : NULL;
    size_t points = wf_shape_points(wf_onnx_shape(t, x->node));
    for (size_t i = 0; places && i < y->count; i++)
        places[i] = (int32_t)(i % m.outputs * points + wf_onnx_index(x, i / m.outputs * m.inputs));
    return wf_onnx_view_at(t, layer, dims, places);
}

static onnx_value *times_constant(onnx_translator *t, onnx_value *x, const onnx_value *weights,
                                  bool transposed) {
    if (!x || !weights)
        return NULL;
    uint32_t rank = x->dims.count;
    if (weights->dims.count != 2)
        return wf_onnx_refuse(t, "with weights of %u dimensions", weights->dims.count);
    if (!wf_onnx_keeps_batch(t, x, x->dims.batch_axis + 1 >= rank))
        return NULL;
    size_t rows = (size_t)weights->dims.at[0], columns = (size_t)weights->dims.at[1];
    matrix m = transposed ? (matrix){weights, columns, rows, 1, columns}
                          : (matrix){weights, rows, columns, columns, 1};
    int64_t inputs = rank ? x->dims.at[rank - 1] : 0;
    if (inputs != (int64_t)m.inputs || weights->count == 0)
        return wf_onnx_invalid(t, "rows of %lld values do not fit weights from %zu to %zu",
                               (long long)inputs, m.inputs, m.outputs);
    onnx_ints dims = x->dims;
    dims.at[rank - 1] = (int64_t)m.outputs;
    return x->count == m.inputs ? dense(t, x, m, &dims) : on_each_point(t, x, m, &dims);
}

onnx_value *wf_onnx_last_two_swapped(onnx_translator *t, const onnx_value *x) {
    if (!x)
        return NULL;
    onnx_ints order = {.count = x->dims.count};
    for (uint32_t i = 0; i < order.count; i++)
        order.at[i] = i + 2 < order.count ? i : 2 * order.count - 3 - i;
    return wf_onnx_permuted(t, x, &order);
}

/* Every term of the sums is a value of a tensor. That is slow, but takes any shapes. */
static onnx_value *by_terms(onnx_translator *t, const onnx_value *a, const onnx_value *b) {
    onnx_value *rows = wf_onnx_with_axis(t, a, a->dims.count - 1);
    onnx_value *columns = wf_onnx_with_axis(t, wf_onnx_last_two_swapped(t, b), b->dims.count - 2);
    onnx_value *terms = wf_onnx_formula(t, "x y *", rows, columns, NULL);
    uint32_t last = terms ? 1u << (terms->dims.count - 1) : 0;
    return wf_onnx_without_axes(t, wf_onnx_reduced(t, terms, last, WF_SUM), last);
}

/* The one matrix that a constant holds, if it holds one and adds no axes to `x`; else NULL. */
static onnx_value *lone_matrix(onnx_translator *t, const onnx_value *constant,
                               const onnx_value *x) {
    uint32_t extra = constant->dims.count - 2;
    if (!wf_onnx_is_constant(constant) || x->kind != ONNX_VIEW ||
        wf_onnx_product(&constant->dims, 0, extra) != 1 || constant->dims.count > x->dims.count)
        return NULL;
    return wf_onnx_without_axes(t, constant, (1u << extra) - 1);
}

/* Whether two views are stacks of as many matrices, each of one position. */
static bool pair_up(const onnx_translator *t, const onnx_value *a, const onnx_value *b) {
    uint32_t rank = a->dims.count;
    bool fits = a->kind == ONNX_VIEW && b->kind == ONNX_VIEW && b->dims.count == rank &&
                (t->batch == 1 ||
                 (a->dims.batch_axis + 2 < rank && a->dims.batch_axis == b->dims.batch_axis &&
                  a->dims.batch_restarts == b->dims.batch_restarts));
    for (uint32_t i = 0; fits && i < rank - 2; i++)
        fits = a->dims.at[i] == b->dims.at[i];
    return fits;
}

onnx_value *wf_onnx_times(onnx_translator *t, onnx_value *a, onnx_value *b) {
    if (!a || !b)
        return NULL;
    uint32_t left = a->dims.count, right = b->dims.count;
    if (left == 0 || right == 0)
        return wf_onnx_invalid(t, "it multiplies a tensor with no dimensions");
    if (left == 1 || right == 1) { /* a vector is a row on the left, and a column on the right */
        onnx_value *y = right == 1 ? wf_onnx_times(t, a, wf_onnx_with_axis(t, b, 1))
                                   : wf_onnx_times(t, wf_onnx_with_axis(t, a, 0), b);
        return y ? wf_onnx_without_axes(t, y, 1u << (y->dims.count - (right == 1 ? 1 : 2))) : NULL;
    }
    const onnx_value *weights = lone_matrix(t, b, a);
    if (weights)
        return times_constant(t, a, weights, false);
    if ((weights = lone_matrix(t, a, b)))
        return wf_onnx_last_two_swapped(
            t, times_constant(t, wf_onnx_last_two_swapped(t, b), weights, true));
    if (a->dims.at[left - 1] != b->dims.at[right - 2])
        return wf_onnx_invalid(t, "rows of %lld values do not fit columns of %lld",
                               (long long)a->dims.at[left - 1], (long long)b->dims.at[right - 2]);
    onnx_value *y = pair_up(t, a, b) ? wf_onnx_attend(t, a, b) : NULL;
    return y ? y : by_terms(t, a, b);
}

static onnx_value *times_attribute(onnx_translator *t, onnx_value *x, const char *name) {
    float factor = wf_onnx_float(t, name, 1);
    return factor == 1 ? x : wf_onnx_formula_with(t, "x y *", x, factor);
}

static onnx_value *operand(onnx_translator *t, uint32_t index, const char *transposed) {
    onnx_value *x = wf_onnx_input(t, index);
    return wf_onnx_int(t, transposed, 0) && x->dims.count >= 2 ? wf_onnx_last_two_swapped(t, x) : x;
}

/* MatMul and Gemm, and onnxruntime's fused forms of them. */
onnx_value *wf_onnx_gemm(onnx_translator *t) {
    onnx_value *x = operand(t, 0, "transA"), *weights = wf_onnx_input(t, 1), *y;
    if (x && x->kind == ONNX_VIEW && wf_onnx_is_constant(weights) && weights->dims.count == 2)
        y = times_constant(t, x, weights, wf_onnx_int(t, "transB", 0));
    else
        y = wf_onnx_times(t, x, operand(t, 1, "transB"));
    y = times_attribute(t, y, "alpha");
    if (wf_onnx_input(t, 2))
        y = wf_onnx_formula(t, "x y +", y, times_attribute(t, wf_onnx_input(t, 2), "beta"), NULL);
    return wf_onnx_fused_activation(t, y);
}
