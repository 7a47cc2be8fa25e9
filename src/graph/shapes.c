#include "graph/shapes.h"

#include <math.h>
#include <string.h>

/* An operand's shape; a harmless one once the graph has failed. */
static wf_shape shape_of(wf_graph *graph, wf_node_id id) {
    WF_REQUIRE(graph, id >= 0 && id < graph->node_count, "operand %d is not a node", id);
    return graph->error.status == WF_OK ? graph->nodes[id].shape : (wf_shape){1, 1, 1};
}

/* Saturates, so that a huge count fails the size check instead of wrapping. */
static uint32_t as_channels(uint64_t count) {
    return count > UINT32_MAX ? UINT32_MAX : (uint32_t)count;
}

static wf_shape vector_of(uint64_t count) {
    return (wf_shape){as_channels(count), 1, 1};
}

static uint32_t slide(wf_graph *graph, wf_span span, uint32_t length) {
    WF_REQUIRE(graph,
               span.size >= 1 && span.size <= WF_MAX_SPAN && span.stride >= 1 &&
                   span.stride <= WF_MAX_SPAN,
               "a window's size and stride must be from 1 to %d, not %u and %u", WF_MAX_SPAN,
               span.size, span.stride);
    WF_REQUIRE(graph, span.before <= WF_MAX_SPAN && span.after <= WF_MAX_SPAN,
               "padding must be at most %d, not %u", WF_MAX_SPAN, wf_max(span.before, span.after));
    WF_REQUIRE(graph, span.gap < WF_MAX_SPAN, "dilation must be at most %d", WF_MAX_SPAN);
    uint32_t padded = span.before + length + span.after, reach = wf_span_reach(span);
    WF_REQUIRE(graph, reach <= padded, "a window of %u does not fit in %u points, padding included",
               reach, padded);
    return graph->error.status == WF_OK ? (padded - reach) / span.stride + 1 : 1;
}

static wf_shape slide_window(wf_graph *graph, wf_window window, wf_shape x) {
    x.height = slide(graph, window.down, x.height);
    x.width = slide(graph, window.across, x.width);
    return x;
}

static wf_shape conv(wf_graph *graph, const wf_node *node, wf_shape x) {
    wf_shape y = slide_window(graph, node->window, x);
    bool depthwise = node->op == WF_OP_DEPTHWISE;
    size_t outputs = node->bias.count,
           expected = (depthwise ? 1 : outputs) * x.channels * wf_window_taps(node->window);
    WF_REQUIRE(graph, !depthwise || outputs == x.channels,
               "a depthwise convolution of %u channels has %zu biases", x.channels, outputs);
    WF_REQUIRE(graph, outputs > 0, "a convolution has no output channels");
    WF_LIMIT(graph, outputs <= WF_MAX_CHANNELS, "a convolution has %zu channels; the limit is %d",
             outputs, WF_MAX_CHANNELS);
    WF_REQUIRE(graph, node->weights.count == expected,
               "a %ux%u convolution from %u to %zu channels needs %zu weights, not %zu",
               node->window.down.size, node->window.across.size, x.channels, outputs, expected,
               node->weights.count);
    y.channels = as_channels(outputs);
    return y;
}

static wf_shape pool(wf_graph *graph, const wf_node *node, wf_shape x) {
    wf_span down = node->window.down, across = node->window.across;
    wf_shape y = slide_window(graph, node->window, x);
    WF_REQUIRE(graph, (unsigned)node->pooling <= WF_POOL_PADDED_MEAN, "unknown pooling %d",
               node->pooling);
    WF_REQUIRE(graph, !wf_is_dilated(node->window), "a pooling cannot be dilated");
    WF_REQUIRE(graph,
               wf_max(down.before, down.after) < down.size &&
                   wf_max(across.before, across.after) < across.size,
               "the padding of a pooling must be smaller than its window of %ux%u", down.size,
               across.size);
    return y;
}

static wf_shape dense(wf_graph *graph, const wf_node *node, wf_shape x) {
    size_t inputs = wf_shape_elements(x), outputs = node->bias.count;
    WF_REQUIRE(graph, outputs > 0, "a dense layer has no outputs");
    WF_REQUIRE(graph, node->weights.count == outputs * inputs,
               "a dense layer from %zu to %zu values needs %zu weights, not %zu", inputs, outputs,
               outputs * inputs, node->weights.count);
    return vector_of(outputs);
}

static wf_shape per_channel(wf_graph *graph, const wf_node *node, wf_shape x) {
    WF_REQUIRE(graph, node->weights.count == x.channels && node->bias.count == x.channels,
               "%u channels need as many scales and biases, not %zu and %zu", x.channels,
               node->weights.count, node->bias.count);
    return x;
}

static wf_shape per_value(wf_graph *graph, const wf_node *node, wf_shape x) {
    size_t count = wf_shape_elements(x);
    WF_REQUIRE(graph, node->weights.count == count && node->bias.count == count,
               "%u channels at %u points need %zu scales and biases, not %zu and %zu", x.channels,
               wf_shape_points(x), count, node->weights.count, node->bias.count);
    return x;
}

static wf_shape masked(wf_graph *graph, const wf_node *node, wf_shape x) {
    wf_shape mask = shape_of(graph, node->in[node->op == WF_OP_ATTENTION ? WF_KEY_MASK : 1]);
    WF_REQUIRE(graph, mask.channels == 1 && wf_same_board(mask, x),
               "a mask must be 1 x %u x %u, not %u x %u x %u", x.height, x.width, mask.channels,
               mask.height, mask.width);
    return x;
}

static wf_shape norm(wf_graph *graph, const wf_node *node, wf_shape x) {
    per_channel(graph, node, x);
    WF_REQUIRE(graph, node->scalar > 0, "%s norm's epsilon must be positive",
               node->op == WF_OP_LAYER_NORM ? "a layer" : "an RMS");
    return node->in[1] == WF_NO_NODE ? x : masked(graph, node, x);
}

static wf_shape masked_pool(wf_graph *graph, const wf_node *node, wf_shape x) {
    WF_REQUIRE(graph, node->pooling == WF_POOL_SIZED_MAX || node->pooling == WF_POOL_SIZED_SQUARE,
               "unknown masked pooling %d", node->pooling);
    return vector_of(3 * (uint64_t)masked(graph, node, x).channels);
}

static wf_shape binary(wf_graph *graph, const wf_node *node, wf_shape x) {
    wf_shape z = shape_of(graph, node->in[1]);
    bool same_board = wf_same_board(x, z), same_channels = x.channels == z.channels;
    bool fits = same_board && same_channels;
    const char *verb = "add";
    if (node->op == WF_OP_MUL) {
        fits = (same_board || wf_shape_points(z) == 1) && (same_channels || z.channels == 1);
        verb = "multiply";
    } else if (node->op == WF_OP_CONCAT) {
        fits = same_board;
        verb = "concatenate";
    }
    WF_REQUIRE(graph, fits, "cannot %s tensors of %u x %u x %u and %u x %u x %u", verb, x.channels,
               x.height, x.width, z.channels, z.height, z.width);
    x.channels += node->op == WF_OP_CONCAT ? z.channels : 0;
    return x;
}

static wf_shape channel_affine(wf_graph *graph, const wf_node *node, wf_shape x) {
    wf_shape terms = shape_of(graph, node->in[1]);
    WF_REQUIRE(graph,
               wf_shape_points(terms) == 1 &&
                   (terms.channels == x.channels || terms.channels == 2 * x.channels),
               "%u channels need a vector of %u shifts or of %u gates and shifts, not %zu values",
               x.channels, x.channels, 2 * x.channels, wf_shape_elements(terms));
    return x;
}

static wf_shape slice(wf_graph *graph, const wf_node *node, wf_shape x) {
    uint32_t count = node->shape.channels;
    WF_REQUIRE(graph, (uint64_t)node->first + count <= x.channels,
               "cannot take %u channels from channel %u of %u", count, node->first, x.channels);
    return (wf_shape){count, x.height, x.width};
}

static wf_shape flatten(wf_graph *graph, const wf_node *node, wf_shape x) {
    if (node->in[1] == WF_NO_NODE)
        return vector_of(wf_shape_elements(x));
    wf_shape z = shape_of(graph, node->in[1]);
    WF_REQUIRE(graph, wf_shape_points(z) == 1 && z.channels == x.channels,
               "%u channels need a vector of as many last values, not %zu", x.channels,
               wf_shape_elements(z));
    return vector_of(wf_shape_elements(x) + x.channels);
}

static wf_shape gather(wf_graph *graph, const wf_node *node, wf_shape x) {
    int32_t available = (int32_t)wf_shape_elements(x);
    for (size_t i = 0; node->indices && i < wf_shape_elements(node->shape); i++)
        WF_REQUIRE(graph, node->indices[i] >= -1 && node->indices[i] < available,
                   "index %d is outside a tensor of %d values", node->indices[i], available);
    return node->shape;
}

static wf_shape pick(wf_graph *graph, const wf_node *node) {
    wf_shape moves = shape_of(graph, node->in[1]);
    WF_REQUIRE(graph,
               graph->error.status == WF_OK && graph->nodes[node->in[1]].op == WF_OP_INPUT &&
                   wf_shape_points(moves) == 1,
               "the moves must be an input vector");
    return moves;
}

static void check_heads(wf_graph *graph, uint32_t heads, uint32_t width) {
    WF_REQUIRE(graph, heads > 0 && width % heads == 0,
               "%u attention heads do not divide a width of %u", heads, width);
}

static wf_shape scores(wf_graph *graph, const wf_node *node, wf_shape queries) {
    wf_shape keys = shape_of(graph, node->in[1]);
    WF_REQUIRE(graph, queries.channels == keys.channels && wf_same_board(queries, keys),
               "queries of width %u do not match keys of width %u", queries.channels,
               keys.channels);
    check_heads(graph, node->groups, queries.channels);
    keys.channels = as_channels((uint64_t)node->groups * wf_shape_points(queries));
    return keys;
}

static wf_shape mix(wf_graph *graph, const wf_node *node, wf_shape x) {
    wf_shape values = shape_of(graph, node->in[1]);
    check_heads(graph, node->groups, values.channels);
    WF_REQUIRE(graph,
               wf_same_board(x, values) &&
                   x.channels == (uint64_t)node->groups * wf_shape_points(values),
               "%u scores for each token do not fit %u heads and %u tokens", x.channels,
               node->groups, wf_shape_points(values));
    return values;
}

static void check_score_bias(wf_graph *graph, const wf_node *node, uint32_t tokens) {
    wf_shape bias = shape_of(graph, node->in[WF_SCORE_BIAS]);
    WF_REQUIRE(
        graph, bias.channels == (uint64_t)tokens * tokens && wf_shape_points(bias) == node->groups,
        "%u heads and %u tokens need a bias of %u x %u values at %u points, not %u at %u",
        node->groups, tokens, tokens, tokens, node->groups, bias.channels, wf_shape_points(bias));
}

/* It also works out `shared_heads`. */
static wf_shape attention(wf_graph *graph, wf_node *node, wf_shape queries) {
    wf_shape keys = shape_of(graph, node->in[WF_KEYS]),
             values = shape_of(graph, node->in[WF_VALUES]);
    uint32_t heads = node->groups, tokens = wf_shape_points(queries);
    check_heads(graph, heads, queries.channels);
    WF_REQUIRE(graph, wf_same_board(queries, keys) && wf_same_board(queries, values),
               "queries, keys and values must have the same board");
    WF_REQUIRE(graph, isfinite(node->scalar) && isfinite(node->bias_scale),
               "attention's scale must be finite");
    if (graph->error.status != WF_OK)
        return queries;
    uint32_t width = queries.channels / heads,
             shared = node->shared_heads = wf_max(keys.channels / width, 1);
    WF_REQUIRE(graph, keys.channels % width == 0 && heads % shared == 0,
               "%u heads of width %u cannot share keys of width %u", heads, width, keys.channels);
    check_heads(graph, shared, values.channels);
    WF_LIMIT(graph, heads <= WF_MAX_HEADS, "attention has %u heads; the limit is %d", heads,
             WF_MAX_HEADS);
    WF_LIMIT(graph, tokens <= WF_MAX_TOKENS, "attention has %u tokens; the limit is %d", tokens,
             WF_MAX_TOKENS);
    WF_LIMIT(graph, wf_max(width, values.channels / shared) <= WF_MAX_HEAD_WIDTH,
             "an attention head has a width of %u; the limit is %d",
             wf_max(width, values.channels / shared), WF_MAX_HEAD_WIDTH);
    WF_REQUIRE(graph,
               !node->weights.count || (width % 2 == 0 && node->weights.count == keys.channels),
               "rotary positions need heads of even width and %u frequencies, not width %u and %zu",
               keys.channels, width, node->weights.count);
    if (node->in[WF_SCORE_BIAS] != WF_NO_NODE)
        check_score_bias(graph, node, tokens);
    if (node->in[WF_KEY_MASK] != WF_NO_NODE)
        masked(graph, node, queries);
    values.channels = as_channels((uint64_t)values.channels / shared * heads);
    return values;
}

static wf_shape grouped(wf_graph *graph, const wf_node *node, wf_shape x) {
    WF_REQUIRE(graph, node->groups > 0 && x.channels % node->groups == 0,
               "%u %sgroups do not divide %u channels", node->groups,
               node->op == WF_OP_STATISTIC ? "" : "softmax ", x.channels);
    return x;
}

static wf_shape statistic(wf_graph *graph, const wf_node *node, wf_shape x) {
    grouped(graph, node, x);
    return node->whole_board ? vector_of(node->groups)
                             : (wf_shape){node->groups, x.height, x.width};
}

static wf_shape constant(wf_graph *graph, const wf_node *node, wf_shape x) {
    WF_REQUIRE(graph, node->weights.count == wf_shape_elements(x),
               "a constant of %zu values has %zu", wf_shape_elements(x), node->weights.count);
    return x;
}

static wf_shape function(wf_graph *graph, const wf_node *node, wf_shape y) {
    for (size_t i = 1; i < wf_arity(node->function); i++) {
        wf_shape z = shape_of(graph, node->in[i]);
        uint32_t channels = wf_max(y.channels, z.channels);
        y = wf_shape_points(y) > 1 ? y : z;
        y.channels = channels;
    }
    for (size_t i = 0; i < wf_arity(node->function); i++) {
        wf_shape z = shape_of(graph, node->in[i]);
        WF_REQUIRE(graph,
                   y.channels % z.channels == 0 && (wf_same_board(y, z) || wf_shape_points(z) == 1),
                   "a tensor of %u x %u x %u does not spread over one of %u x %u x %u", z.channels,
                   z.height, z.width, y.channels, y.height, y.width);
    }
    return y;
}

static wf_shape activation(wf_graph *graph, const wf_node *node, wf_shape x) {
    unsigned kind = node->activation;
    WF_REQUIRE(graph, kind <= WF_ACT_LAST || kind / WF_ACT_LEAKY_RELU == 1, "unknown activation %d",
               node->activation);
    return x;
}

static wf_shape result_of(wf_graph *graph, wf_node *node, wf_shape x) {
    switch (node->op) {
    case WF_OP_INPUT: break;
    case WF_OP_CONSTANT: return constant(graph, node, x);
    case WF_OP_CONV:
    case WF_OP_DEPTHWISE: return conv(graph, node, x);
    case WF_OP_FUNCTION: return function(graph, node, x);
    case WF_OP_STATISTIC: return statistic(graph, node, x);
    case WF_OP_DENSE: return dense(graph, node, x);
    case WF_OP_SCALE_BIAS: return per_channel(graph, node, x);
    case WF_OP_POINT_AFFINE: return per_value(graph, node, x);
    case WF_OP_ATTENTION: return attention(graph, node, x);
    case WF_OP_ACTIVATION: return activation(graph, node, x);
    case WF_OP_ADD:
    case WF_OP_MUL:
    case WF_OP_CONCAT: return binary(graph, node, x);
    case WF_OP_MEAN:
    case WF_OP_MAX: return vector_of(x.channels);
    case WF_OP_POOL: return pool(graph, node, x);
    case WF_OP_MASKED_POOL: return masked_pool(graph, node, x);
    case WF_OP_CHANNEL_AFFINE: return channel_affine(graph, node, x);
    case WF_OP_MASK: return masked(graph, node, x);
    case WF_OP_GATHER: return gather(graph, node, x);
    case WF_OP_PICK: return pick(graph, node);
    case WF_OP_SLICE: return slice(graph, node, x);
    case WF_OP_FLATTEN: return flatten(graph, node, x);
    case WF_OP_SCORES: return scores(graph, node, x);
    case WF_OP_MIX: return mix(graph, node, x);
    case WF_OP_SOFTMAX:
    case WF_OP_LOG_SOFTMAX: return grouped(graph, node, x);
    case WF_OP_LAYER_NORM:
    case WF_OP_RMS_NORM: return norm(graph, node, x);
    }
    return x;
}

void wf_check_size(wf_graph *graph, wf_shape shape) {
    double elements = (double)shape.channels * shape.height * shape.width;
    WF_REQUIRE(graph, elements >= 1 && elements <= WF_MAX_ELEMENTS,
               "a tensor of %u x %u x %u must hold from 1 to %u values", shape.channels,
               shape.height, shape.width, WF_MAX_ELEMENTS);
}

void wf_infer_shape(wf_graph *graph, wf_node *node) {
    bool source = node->op == WF_OP_INPUT || node->op == WF_OP_CONSTANT;
    wf_shape x = source ? node->shape : shape_of(graph, node->in[0]);
    node->shape = result_of(graph, node, x);
    wf_check_size(graph, node->shape);
}

static double product_of(const uint32_t dims[3]) {
    return (double)dims[0] * dims[1] * dims[2];
}

wf_tensor_info wf_port_info(const wf_graph *graph, const wf_port *port) {
    wf_shape shape = graph->nodes[port->node].shape;
    wf_tensor_info info = {.name = port->name,
                           .rank = wf_shape_points(shape) == 1 ? 1 : 3,
                           .dims = {shape.channels, shape.height, shape.width},
                           .elements = wf_shape_elements(shape)};
    if (!port->rank)
        return info;
    info.rank = port->rank;
    memcpy(info.dims, port->dims, sizeof info.dims);
    for (uint32_t i = 0; i < info.rank; i++) {
        double others = (double)info.dims[(i + 1) % 3] * info.dims[(i + 2) % 3];
        if (info.dims[i] == 0 && others > 0)
            info.dims[i] = (uint32_t)((double)info.elements / others);
    }
    return info;
}

void wf_check_port(wf_graph *graph, const char *name, const wf_port *port) {
    shape_of(graph, port->node);
    if (graph->error.status != WF_OK)
        return;
    wf_tensor_info info = wf_port_info(graph, port);
    WF_REQUIRE(graph, product_of(info.dims) == (double)info.elements,
               "the %zu values of '%s' cannot have the shape %u x %u x %u", info.elements, name,
               info.dims[0], info.dims[1], info.dims[2]);
}
