/* Matrix products: dense layers, the same on each point as a token, and attention. */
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
    onnx_value *y = wf_onnx_blank(t, ONNX_VIEW, dims);
    if (!y)
        return NULL;
    int32_t points = (int32_t)wf_shape_points(wf_onnx_shape(t, layer));
    for (size_t i = 0; i < y->count; i++) {
        int32_t point = wf_onnx_element(x, i / m.outputs * m.inputs).terms[0].index;
        ((onnx_element *)y->data)[i] =
            (onnx_element){{{layer, (int32_t)(i % m.outputs) * points + point}, {WF_NO_NODE, 0}}};
    }
    return wf_onnx_finish(t, y);
}

static onnx_value *times_constant(onnx_translator *t, onnx_value *x, const onnx_value *weights,
                                  bool transposed) {
    uint32_t rank = x->dims.count;
    if (weights->dims.count != 2)
        return wf_onnx_refuse(t, "with weights of %u dimensions", weights->dims.count);
    if (!wf_onnx_keeps_batch(t, x, rank < 2))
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

static onnx_value *last_two_swapped(onnx_translator *t, const onnx_value *x) {
    if (!x)
        return NULL;
    onnx_ints order = {.count = x->dims.count};
    for (uint32_t i = 0; i < order.count; i++)
        order.at[i] = i + 2 < order.count ? i : 2 * order.count - 3 - i;
    return wf_onnx_permuted(t, x, &order);
}

/* [heads][tokens][inner] times [heads][inner][columns]. For scores the columns are the tokens, and
 * for a mix of values the inner dimension is. */
static onnx_value *attention(onnx_translator *t, const onnx_value *a, onnx_value *b) {
    uint32_t rank = a->dims.count;
    bool fits = rank >= 3 && b->dims.count == rank && a->dims.at[rank - 1] == b->dims.at[rank - 2];
    for (uint32_t i = 0; fits && i < rank - 2; i++)
        fits = a->dims.at[i] == b->dims.at[i];
    if (!fits || (b->dims.at[rank - 1] != a->dims.at[rank - 2] &&
                  a->dims.at[rank - 1] != a->dims.at[rank - 2]))
        return wf_onnx_refuse(t, "of two computed tensors, outside attention");
    int64_t tokens = a->dims.at[rank - 2], inner = a->dims.at[rank - 1];
    uint32_t heads = (uint32_t)wf_onnx_product(&a->dims, 0, rank - 2);
    onnx_value *left = last_two_swapped(t, a), *values = last_two_swapped(t, b);
    if (!left || !values)
        return NULL;

    onnx_ints dims = values->dims;
    bool mix = dims.at[rank - 2] != tokens || (inner == tokens && !values->data);
    wf_shape board = wf_onnx_board_of(t, left, left->count / (size_t)tokens);
    wf_node_id x = wf_onnx_place(t, left, board);
    board.channels = (uint32_t)(b->count / (size_t)tokens);
    wf_node_id z = wf_onnx_place(t, mix ? values : b, board);
    wf_node_id y =
        mix ? wf_graph_mix(&t->graph, x, z, heads) : wf_graph_scores(&t->graph, x, z, heads, 1);
    dims.at[rank - 1] = tokens;
    return last_two_swapped(t, wf_onnx_view(t, y, &dims));
}

onnx_value *wf_onnx_matmul(onnx_translator *t) {
    onnx_value *a = wf_onnx_view_input(t, 0), *b = wf_onnx_input(t, 1);
    if (!a)
        return NULL;
    return wf_onnx_is_constant(b) ? times_constant(t, a, b, false) : attention(t, a, b);
}

onnx_value *wf_onnx_gemm(onnx_translator *t) {
    onnx_value *x = wf_onnx_view_input(t, 0);
    const onnx_value *weights = wf_onnx_constant_input(t, 1), *bias = wf_onnx_constant_input(t, 2);
    if (!x || !weights)
        return NULL;
    onnx_value *y = times_constant(t, x, weights, wf_onnx_int(t, "transB", 0));
    return bias ? wf_onnx_affine(t, y, NULL, bias) : y;
}
