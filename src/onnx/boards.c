/* Convolution and pooling. Those in one dimension work on a board of one row. */
#include "onnx/operators.h"

#include <string.h>

static onnx_value *board_input(onnx_translator *t) {
    onnx_value *x = wf_onnx_view_input(t, 0);
    if (x && x->dims.count != 3 && x->dims.count != 4)
        return wf_onnx_refuse(t, "of a tensor with %u dimensions", x->dims.count);
    if (x && !wf_onnx_keeps_batch(t, x, x->dims.batch_axis != 0))
        return NULL;
    if (x && x->dims.at[0] != 1)
        return wf_onnx_refuse(t, "of several boards for each position");
    return x;
}

static wf_shape board_of(const onnx_value *x) {
    const int64_t *at = x->dims.at;
    return x->dims.count == 4 ? wf_onnx_natural_shape(x)
                              : (wf_shape){(uint32_t)at[1], 1, (uint32_t)at[2]};
}

/* With as many dimensions as the input. */
static onnx_value *board_view(onnx_translator *t, wf_node_id id) {
    if (id == WF_NO_NODE)
        return NULL;
    wf_shape shape = wf_onnx_shape(t, id);
    return wf_onnx_view(t, id,
                        wf_onnx_input(t, 0)->dims.count == 4
                            ? &ONNX_INTS(1, shape.channels, shape.height, shape.width)
                            : &ONNX_INTS(1, shape.channels, wf_shape_points(shape)));
}

/* Reads `count` values from `least` up, in pairs for down and across. What the attribute leaves
 * out, by being absent or for one dimension, is `least`. */
static bool read_spans(onnx_translator *t, const char *name, uint32_t count, uint32_t least,
                       uint32_t *out) {
    onnx_ints list;
    if (!wf_onnx_ints(t, name, ONNX_NO_INPUT, &list))
        return false;
    uint32_t step = wf_onnx_input(t, 0)->dims.count == 4 ? 1 : 2;
    for (uint32_t i = 0; i < count; i++) {
        int64_t value = list.count && i % step == step - 1 ? list.at[i / step] : least;
        if ((list.count && list.count != count / step) || value < least || value > WF_MAX_SPAN) {
            wf_onnx_set_error(t, WF_INVALID, "its %s must be %u values from %u to %d", name,
                              count / step, least, WF_MAX_SPAN);
            return false;
        }
        out[i] = (uint32_t)value;
    }
    return true;
}

static void pad_to_cover(wf_span *span, uint32_t length, bool more_after) {
    uint32_t covered =
        (wf_ceil_div(length, span->stride) - 1) * span->stride + wf_span_reach(*span);
    uint32_t padding = covered > length ? covered - length : 0;
    span->before = (padding + !more_after) / 2;
    span->after = padding - span->before;
}

static bool read_window(onnx_translator *t, wf_shape board, const uint32_t size[2],
                        wf_window *out) {
    uint32_t strides[2], pads[4], dilations[2];
    if (!read_spans(t, "strides", 2, 1, strides) || !read_spans(t, "pads", 4, 0, pads) ||
        !read_spans(t, "dilations", 2, 1, dilations))
        return false;
    *out = (wf_window){{size[0], strides[0], pads[0], pads[2], size[0] > 1 ? dilations[0] - 1 : 0},
                       {size[1], strides[1], pads[1], pads[3], size[1] > 1 ? dilations[1] - 1 : 0}};
    onnx_string mode = wf_onnx_string(t, "auto_pad");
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
           !wf_is_dilated(window) &&
           window.down.before + window.down.after + window.across.before + window.across.after == 0;
}

/* Groups become one convolution, with zeros between them, which the matrix units can take. */
static wf_array ungrouped(onnx_translator *t, const onnx_value *weights, size_t groups) {
    size_t outputs = (size_t)weights->dims.at[0], width = weights->count / outputs;
    wf_array array = wf_onnx_array(t, weights->count * groups);
    for (size_t o = 0; array.data && o < outputs; o++) {
        float *row = array.data + (o * groups + o / (outputs / groups)) * width;
        for (size_t i = 0; i < width; i++)
            row[i] = (float)wf_onnx_number(weights, o * width + i);
    }
    return array;
}

static wf_node_id convolve(onnx_translator *t, onnx_value *x, wf_window window, size_t groups) {
    const onnx_value *weights = wf_onnx_input(t, 1), *bias = wf_onnx_input(t, 2);
    size_t outputs = (size_t)weights->dims.at[0];
    wf_shape board = board_of(x);
    wf_window point = wf_square_window(1, 1, 0);
    if (x->dims.count == 3 && memcmp(&window, &point, sizeof point) == 0)
        board = wf_onnx_board_of(t, x, board.channels); /* its squares stay where they are */
    wf_node_id input = wf_onnx_place(t, x, board);
    bool depthwise = groups > 1 && groups == board.channels && groups == outputs;
    wf_array w = ungrouped(t, weights, depthwise ? 1 : groups);
    wf_array b = bias ? wf_onnx_array_of(t, bias) : wf_onnx_array(t, outputs);
    if (depthwise)
        return wf_graph_depthwise(&t->graph, input, window, w, b);
    return covers(window, board) ? wf_graph_dense(&t->graph, input, w, b)
                                 : wf_graph_conv_window(&t->graph, input, window, w, b);
}

/* And onnxruntime's FusedConv, which adds its fourth input. */
onnx_value *wf_onnx_conv(onnx_translator *t) {
    onnx_value *x = board_input(t);
    const onnx_value *weights = wf_onnx_constant_input(t, 1), *bias = wf_onnx_constant_input(t, 2);
    if (!x || !weights || t->node->refusal)
        return NULL;
    wf_shape board = board_of(x);
    const int64_t *dims = weights->dims.at, groups = wf_onnx_int(t, "group", 1);
    uint32_t rank = x->dims.count;
    if (groups < 1 || board.channels % groups != 0 || dims[0] % groups != 0)
        return wf_onnx_invalid(t, "%lld groups do not divide its channels", (long long)groups);
    if (weights->dims.count != rank || dims[1] != board.channels / groups || weights->count == 0)
        return wf_onnx_invalid(t, "its weights must be [outputs][%u]%s[columns]",
                               (uint32_t)(board.channels / groups), rank == 4 ? "[rows]" : "");
    if (bias && bias->count != (size_t)dims[0])
        return wf_onnx_invalid(t, "it has %zu biases for %lld outputs", bias->count,
                               (long long)dims[0]);
    const uint32_t size[] = {rank == 4 ? (uint32_t)dims[2] : 1, (uint32_t)dims[rank - 1]};
    wf_window window;
    if (!read_window(t, board, size, &window))
        return NULL;
    onnx_value *y = board_view(t, convolve(t, x, window, (size_t)groups));
    if (wf_onnx_input(t, 3))
        y = wf_onnx_formula(t, "x y +", y, wf_onnx_input(t, 3), NULL);
    return wf_onnx_fused_activation(t, y);
}

/* Pads the end for one more window, if that would start on the board. Says whether it has. */
static bool round_up(wf_span *span, uint32_t length) {
    uint32_t padded = span->before + length + span->after;
    uint32_t spare = padded < span->size ? 0 : (padded - span->size) % span->stride;
    bool grows = spare && padded - span->size - spare + span->stride < span->before + length;
    span->after += grows ? span->stride - spare : 0;
    return grows;
}

static wf_node_id pool_all(onnx_translator *t, wf_node_id x, bool maximum) {
    return maximum ? wf_graph_max(&t->graph, x) : wf_graph_mean(&t->graph, x);
}

onnx_value *wf_onnx_pool(onnx_translator *t) {
    onnx_value *x = board_input(t);
    uint32_t size[2];
    wf_window window;
    if (!x || !read_spans(t, "kernel_shape", 2, 1, size) ||
        !read_window(t, board_of(x), size, &window))
        return NULL;
    wf_shape board = board_of(x);
    wf_pooling pooling =
        wf_onnx_int(t, "count_include_pad", 0) ? WF_POOL_PADDED_MEAN : t->node->kind->variant;
    if (wf_onnx_int(t, "ceil_mode", 0)) {
        bool padded =
            window.down.before + window.down.after + window.across.before + window.across.after > 0;
        bool grown = round_up(&window.down, board.height);
        grown |= round_up(&window.across, board.width);
        if (grown && padded && pooling == WF_POOL_PADDED_MEAN)
            return wf_onnx_refuse(t, "with ceil_mode=1, pads and count_include_pad=1");
        pooling = padded ? pooling : (wf_pooling)t->node->kind->variant;
    }
    wf_node_id input = wf_onnx_place(t, x, board);
    return board_view(t, covers(window, board) ? pool_all(t, input, pooling == WF_POOL_MAX)
                                               : wf_graph_pool(&t->graph, input, window, pooling));
}
