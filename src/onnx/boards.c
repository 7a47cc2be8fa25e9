/* Convolution, pooling and reductions. */
#include "onnx/operators.h"

static onnx_value *board_input(onnx_translator *t) {
    onnx_value *x = wf_onnx_view_input(t, 0);
    if (x && x->dims.count != 4)
        return wf_onnx_refuse(t, "of a tensor with %u dimensions", x->dims.count);
    if (x && x->dims.at[0] != 1)
        return wf_onnx_refuse(t, "of several boards for each position");
    return x;
}

static onnx_value *board_view(onnx_translator *t, wf_node_id id) {
    if (id == WF_NO_NODE)
        return NULL;
    wf_shape shape = wf_onnx_shape(t, id);
    return wf_onnx_view(t, id, &(onnx_ints){4, {1, shape.channels, shape.height, shape.width}});
}

/* Reads `count` values from `least` up, which all are `least` if the attribute is absent. */
static bool read_spans(onnx_translator *t, const char *name, uint32_t count, uint32_t least,
                       uint32_t *out) {
    onnx_ints list;
    if (!wf_onnx_ints(t, name, ONNX_NO_INPUT, &list))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        int64_t value = list.count ? list.at[i] : least;
        if ((list.count && list.count != count) || value < least || value > WF_MAX_SPAN) {
            wf_onnx_set_error(t, WF_INVALID, "its %s must be %u values from %u to %d", name, count,
                              least, WF_MAX_SPAN);
            return false;
        }
        out[i] = (uint32_t)value;
    }
    return true;
}

static void pad_to_cover(wf_span *span, uint32_t length, bool more_after) {
    uint32_t covered = (wf_ceil_div(length, span->stride) - 1) * span->stride + span->size;
    uint32_t padding = covered > length ? covered - length : 0;
    span->before = (padding + !more_after) / 2;
    span->after = padding - span->before;
}

static bool read_window(onnx_translator *t, wf_shape board, const uint32_t size[2],
                        wf_window *out) {
    uint32_t strides[2], pads[4];
    if (!read_spans(t, "strides", 2, 1, strides) || !read_spans(t, "pads", 4, 0, pads))
        return false;
    *out = (wf_window){{size[0], strides[0], pads[0], pads[2], 0},
                       {size[1], strides[1], pads[1], pads[3], 0}};
    onnx_string mode = wf_pb_child(wf_onnx_attribute(t, "auto_pad"), ONNX_ATTRIBUTE_STRING);
    bool upper = wf_onnx_is(mode, "SAME_UPPER");
    if (upper || wf_onnx_is(mode, "SAME_LOWER")) {
        pad_to_cover(&out->down, board.height, upper);
        pad_to_cover(&out->across, board.width, upper);
    } else if (mode.size && !wf_onnx_is(mode, "NOTSET") && !wf_onnx_is(mode, "VALID")) {
        wf_onnx_set_refusal(t, "with auto_pad=%.*s", ONNX_SHOW(mode));
    }
    return !t->node->refusal;
}

/* Whether the window is the board, with no padding. */
static bool covers(wf_window window, wf_shape board) {
    return window.down.size == board.height && window.across.size == board.width &&
           window.down.before + window.down.after + window.across.before + window.across.after == 0;
}

onnx_value *wf_onnx_conv(onnx_translator *t) {
    onnx_value *x = board_input(t);
    const onnx_value *weights = wf_onnx_constant_input(t, 1), *bias = wf_onnx_constant_input(t, 2);
    if (!x || !weights || t->node->refusal)
        return NULL;
    wf_shape board = wf_onnx_natural_shape(x);
    const int64_t *dims = weights->dims.at;
    if (weights->dims.count != 4 || dims[1] != board.channels)
        return wf_onnx_invalid(t, "its weights must be [outputs][%u][rows][columns]",
                               board.channels);
    if (bias && bias->count != (size_t)dims[0])
        return wf_onnx_invalid(t, "it has %zu biases for %lld outputs", bias->count,
                               (long long)dims[0]);
    wf_window window;
    if (!read_window(t, board, (uint32_t[]){(uint32_t)dims[2], (uint32_t)dims[3]}, &window))
        return NULL;
    wf_node_id input = wf_onnx_place(t, x, board);
    wf_array w = wf_onnx_array_of(t, weights);
    wf_array b = bias ? wf_onnx_array_of(t, bias) : wf_onnx_array(t, (size_t)dims[0]);
    return board_view(t, covers(window, board)
                             ? wf_graph_dense(&t->graph, input, w, b)
                             : wf_graph_conv_window(&t->graph, input, window, w, b));
}

static wf_node_id pool_all(onnx_translator *t, wf_node_id x, bool maximum) {
    return maximum ? wf_graph_max(&t->graph, x) : wf_graph_mean(&t->graph, x);
}

onnx_value *wf_onnx_pool(onnx_translator *t) {
    onnx_value *x = board_input(t);
    uint32_t size[2];
    wf_window window;
    if (!x || !read_spans(t, "kernel_shape", 2, 1, size) ||
        !read_window(t, wf_onnx_natural_shape(x), size, &window))
        return NULL;
    wf_shape board = wf_onnx_natural_shape(x);
    wf_pooling pooling =
        wf_onnx_int(t, "count_include_pad", 0) ? WF_POOL_PADDED_MEAN : t->node->kind->variant;
    wf_node_id input = wf_onnx_place(t, x, board);
    return board_view(t, covers(window, board) ? pool_all(t, input, pooling == WF_POOL_MAX)
                                               : wf_graph_pool(&t->graph, input, window, pooling));
}

/* A bit for each axis that is reduced. */
static bool reduced_axes(onnx_translator *t, uint32_t rank, uint32_t *out) {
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

onnx_value *wf_onnx_reduce(onnx_translator *t) {
    onnx_value *x = wf_onnx_view_input(t, 0);
    uint32_t reduced;
    if (!x || !reduced_axes(t, x->dims.count, &reduced) || !wf_onnx_keeps_batch(t, x, reduced & 1))
        return NULL;
    bool keep = wf_onnx_int(t, "keepdims", 1);
    onnx_ints order = {0}, dims = {0};
    for (uint32_t i = 0; i < x->dims.count; i++) {
        if (!(reduced >> i & 1))
            order.at[order.count++] = i;
        if (!(reduced >> i & 1) || keep)
            dims.at[dims.count++] = reduced >> i & 1 ? 1 : x->dims.at[i];
    }
    for (uint32_t i = 0; i < x->dims.count; i++)
        if (reduced >> i & 1)
            order.at[order.count++] = i;
    x = wf_onnx_permuted(t, x, &order);
    if (!x)
        return NULL;

    onnx_reduction reduction = t->node->kind->variant;
    wf_shape board = wf_onnx_board_of(t, x, (size_t)wf_onnx_product(&dims, 0, dims.count));
    wf_node_id pooled = pool_all(t, wf_onnx_place(t, x, board),
                                 reduction == ONNX_REDUCE_MAX || reduction == ONNX_GLOBAL_MAX);
    onnx_value *y = wf_onnx_view(t, pooled, &dims);
    return reduction == ONNX_REDUCE_SUM ? wf_onnx_scaled(t, y, wf_shape_points(board), 0) : y;
}
