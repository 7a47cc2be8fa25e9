#include "builder/layers.h"

#include "base/sized.h"
#include "builder/finish.h"
#include "graph/shapes.h"

#include <math.h>
#include <stdlib.h>

#define SAME_NUMBER(name) ((int)WF_##name == (int)WF_ACT_##name)
_Static_assert(SAME_NUMBER(RELU) && SAME_NUMBER(MISH) && SAME_NUMBER(SELU) && SAME_NUMBER(TANH) &&
                   SAME_NUMBER(SILU) && SAME_NUMBER(SIGMOID) && SAME_NUMBER(SOFTPLUS) &&
                   SAME_NUMBER(SQUARED_RELU),
               "wf_nonlinearity is the public name of wf_activation");

static bool failed(const wf_graph *graph) {
    return graph->error.status != WF_OK;
}

wf_shape wf_layers_shape(wf_graph *graph, wf_node_id x) {
    WF_REQUIRE(graph, x >= 0 && x < graph->node_count, "%d is no value of this builder", x);
    return failed(graph) ? (wf_shape){1, 1, 1} : graph->nodes[x].shape;
}

wf_window wf_layers_window(uint32_t size, uint32_t stride, uint32_t padding) {
    return wf_square_window(size, stride, padding == WF_PAD_HALF ? size / 2 : padding);
}

/* An array that may be absent. */
static void check_floats(wf_graph *graph, wf_floats floats, size_t count, const char *what) {
    WF_REQUIRE(graph, floats.count == 0 || floats.count == count,
               "%s must have %zu values, not %zu", what, count, floats.count);
    WF_REQUIRE(graph, floats.count == 0 || floats.data, "%s is NULL", what);
}

static wf_array zeros(wf_graph *graph, size_t count) {
    float *data = failed(graph) || count == 0 ? NULL : calloc(count, sizeof *data);
    if (!data && count > 0 && !failed(graph))
        wf_error_set(&graph->error, WF_NO_MEMORY, 0, "out of memory for %zu weights", count);
    return (wf_array){data, data ? count : 0};
}

static double value_of(wf_floats floats, size_t index, double otherwise) {
    return floats.count ? floats.data[index] : otherwise;
}

static bool has_norm(const wf_batch_norm *norm) {
    return norm->gamma.count || norm->beta.count || norm->mean.count || norm->variance.count;
}

static void check_norm(wf_graph *graph, const wf_batch_norm *norm, size_t channels) {
    check_floats(graph, norm->gamma, channels, "the batch norm's gamma");
    check_floats(graph, norm->beta, channels, "the batch norm's beta");
    check_floats(graph, norm->mean, channels, "the batch norm's mean");
    check_floats(graph, norm->variance, channels, "the batch norm's variance");
    for (size_t c = 0; c < norm->variance.count && !failed(graph); c++)
        WF_REQUIRE(graph, norm->variance.data[c] + norm->epsilon > 0,
                   "the variance of channel %zu is %g; plus epsilon, it must be positive", c,
                   norm->variance.data[c]);
}

/* The norm of one channel as scale * x + bias. */
static void norm_terms(const wf_batch_norm *norm, size_t c, double *scale, double *bias) {
    double variance = norm->variance.count ? (double)norm->variance.data[c] + norm->epsilon : 1;
    *scale = value_of(norm->gamma, c, 1) / sqrt(variance);
    *bias = value_of(norm->beta, c, 0) - *scale * value_of(norm->mean, c, 0);
}

wf_node_id wf_layers_batch_norm(wf_graph *graph, wf_node_id x, const wf_batch_norm *norm) {
    size_t channels = wf_layers_shape(graph, x).channels;
    WF_REQUIRE(graph, norm, "the batch norm is NULL");
    if (!norm)
        return WF_NO_NODE;
    check_norm(graph, norm, channels);
    wf_array scales = zeros(graph, channels), biases = zeros(graph, channels);
    for (size_t c = 0; scales.data && c < biases.count; c++) {
        double scale, bias;
        norm_terms(norm, c, &scale, &bias);
        scales.data[c] = (float)scale;
        biases.data[c] = (float)bias;
    }
    return wf_graph_scale_bias(graph, x, scales, biases);
}

/* A layer's arrays for the graph to own, with its batch norm folded in. */
typedef struct layer {
    wf_array weights, bias;
} layer;

/* `outputs` rows of `width` from the caller, and then rows of zeros up to `rows`. */
static layer copy_layer(wf_graph *graph, const wf_weights *given, size_t outputs, size_t rows,
                        double width) {
    WF_REQUIRE(graph, given, "the weights are NULL");
    if (!given)
        return (layer){0};
    wf_check_size(graph, (wf_shape){(uint32_t)outputs, 1, 1});
    WF_REQUIRE(graph, (double)given->weights.count == (double)outputs * width,
               "%zu outputs of %.0f weights each need %.0f weights, not %zu", outputs, width,
               (double)outputs * width, given->weights.count);
    check_floats(graph, given->weights, given->weights.count, "the array of weights");
    check_floats(graph, given->bias, outputs, "the bias");
    check_norm(graph, &given->norm, outputs);
    size_t columns = failed(graph) ? 0 : (size_t)width;
    layer copy = {zeros(graph, rows * columns), zeros(graph, rows)};
    for (size_t o = 0; copy.weights.data && copy.bias.data && o < outputs; o++) {
        double scale, bias;
        norm_terms(&given->norm, o, &scale, &bias);
        for (size_t i = o * columns; i < (o + 1) * columns; i++)
            copy.weights.data[i] = (float)(scale * given->weights.data[i]);
        copy.bias.data[o] = (float)(scale * value_of(given->bias, o, 0) + bias);
    }
    return copy;
}

wf_node_id wf_layers_conv(wf_graph *graph, wf_node_id x, uint32_t filters, wf_window window,
                          const wf_weights *weights) {
    double width =
        (double)wf_layers_shape(graph, x).channels * window.down.size * window.across.size;
    layer copy = copy_layer(graph, weights, filters, filters, width);
    return wf_graph_conv_window(graph, x, window, copy.weights, copy.bias);
}

static wf_node_id padded_dense(wf_graph *graph, wf_node_id x, size_t outputs, size_t rows,
                               const wf_weights *weights) {
    layer copy = copy_layer(graph, weights, outputs, rows,
                            (double)wf_shape_elements(wf_layers_shape(graph, x)));
    return wf_graph_dense(graph, x, copy.weights, copy.bias);
}

wf_node_id wf_layers_dense(wf_graph *graph, wf_node_id x, uint32_t outputs,
                           const wf_weights *weights) {
    return padded_dense(graph, x, outputs, outputs, weights);
}

wf_node_id wf_layers_activation(wf_graph *graph, wf_node_id x, uint32_t activation) {
    wf_layers_shape(graph, x);
    WF_REQUIRE(graph, activation <= WF_SQUARED_RELU, "%u is no wf_nonlinearity", activation);
    return activation == WF_IDENTITY ? x : wf_graph_activation(graph, x, activation);
}

/* Names the part in a failure that is new since the graph was `sound`, and says if it still is. */
static bool name_part(wf_graph *graph, bool sound, const char *part) {
    if (sound && failed(graph))
        wf_error_prefix(&graph->error, "%s", part);
    return !failed(graph);
}

wf_node_id wf_layers_se(wf_graph *graph, wf_node_id x, const wf_weights *squeeze,
                        uint32_t activation, const wf_weights *excite) {
    size_t channels = wf_layers_shape(graph, x).channels;
    WF_REQUIRE(graph, squeeze && excite, "the weights of SE are NULL");
    if (!squeeze || !excite)
        return WF_NO_NODE;
    size_t hidden = squeeze->weights.count / channels, gates = hidden * channels;
    WF_REQUIRE(graph, hidden > 0 && hidden <= WF_MAX_ELEMENTS && squeeze->weights.count == gates,
               "squeeze must have %zu weights for each hidden value, but has %zu", channels,
               squeeze->weights.count);
    WF_REQUIRE(graph, excite->weights.count == gates || excite->weights.count == 2 * gates,
               "excite must have %zu weights, or %zu with shifts, not %zu", gates, 2 * gates,
               excite->weights.count);
    bool sound = !failed(graph);
    wf_node_id z = padded_dense(graph, wf_graph_mean(graph, x), hidden, hidden, squeeze);
    sound = name_part(graph, sound, "squeeze");
    /* The fused kernels have one form of SE, so a gate alone gets shifts of zero. */
    z = padded_dense(graph, wf_graph_activation(graph, z, activation),
                     excite->weights.count == gates ? channels : 2 * channels, 2 * channels,
                     excite);
    name_part(graph, sound, "excite");
    return wf_graph_channel_affine(graph, x, z);
}

static bool is_present(const wf_weights *weights) {
    return weights->weights.count || weights->bias.count || has_norm(&weights->norm);
}

wf_node_id wf_layers_block(wf_graph *graph, wf_node_id x, const wf_block *block,
                           uint32_t activation) {
    uint32_t channels = wf_layers_shape(graph, x).channels;
    wf_window window = wf_square_window(3, 1, 1);
    WF_REQUIRE(graph, block, "the block is NULL");
    if (!block)
        return WF_NO_NODE;
    bool sound = !failed(graph);
    wf_node_id y = wf_layers_conv(graph, x, channels, window, &block->first);
    name_part(graph, sound, "first");
    y = wf_layers_activation(graph, y, activation);
    sound = !failed(graph);
    y = wf_layers_conv(graph, y, channels, window, &block->second);
    name_part(graph, sound, "second");
    if (is_present(&block->squeeze) || is_present(&block->excite))
        y = wf_layers_se(graph, y, &block->squeeze, activation, &block->excite);
    return wf_layers_activation(graph, wf_graph_add(graph, y, x), activation);
}

static wf_array copy_floats(wf_graph *graph, wf_floats given, size_t count, double otherwise,
                            const char *what) {
    check_floats(graph, given, count, what);
    wf_array copy = zeros(graph, count);
    for (size_t i = 0; i < copy.count; i++)
        copy.data[i] = (float)value_of(given, i, otherwise);
    return copy;
}

wf_node_id wf_layers_affine(wf_graph *graph, wf_op op, wf_node_id x, wf_node_id mask,
                            wf_floats scale, wf_floats bias, float epsilon) {
    bool is_norm = op != WF_OP_POINT_AFFINE;
    wf_shape shape = wf_layers_shape(graph, x);
    size_t count = is_norm ? shape.channels : wf_shape_elements(shape);
    wf_array scales = copy_floats(graph, scale, count, 1, is_norm ? "gamma" : "the scale");
    wf_array biases = copy_floats(graph, bias, count, 0, is_norm ? "beta" : "the bias");
    if (op == WF_OP_LAYER_NORM)
        return wf_graph_layer_norm(graph, x, scales, biases, epsilon);
    return is_norm ? wf_graph_rms_norm(graph, x, mask, scales, biases, epsilon)
                   : wf_graph_point_affine(graph, x, scales, biases);
}

wf_node_id wf_layers_attention(wf_graph *graph, const wf_attention_params *given) {
    static const wf_sized sized = WF_SIZED(wf_attention_params, WF_ATTENTION_PARAMS_INIT, rotary);
    wf_attention_params own = WF_ATTENTION_PARAMS_INIT;
    WF_REQUIRE(graph, given, "params is NULL");
    if (failed(graph) || wf_sized_read(sized, &own, given, &graph->error) != WF_OK)
        return WF_NO_NODE;
    uint32_t width = wf_layers_shape(graph, own.queries).channels;
    size_t frequencies = own.rotary.count ? wf_layers_shape(graph, own.keys).channels : 0;
    wf_array rotary = copy_floats(graph, own.rotary, frequencies, 0, "rotary");
    const wf_node_id in[WF_MAX_OPERANDS] = {
        own.queries, own.keys, own.values, [WF_SCORE_BIAS] = own.bias, [WF_KEY_MASK] = own.mask};
    float scale = own.scale != 0 ? own.scale : (float)sqrt((double)own.heads / width);
    return wf_graph_attention(graph, in, own.heads, scale, own.bias_scale, rotary);
}

static bool fits_any_board(const wf_graph *graph) {
    bool has_board = false;
    for (const wf_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        has_board |= node->op == WF_OP_INPUT && wf_shape_points(node->shape) > 1;
        if ((node->op == WF_OP_DENSE || node->op == WF_OP_GATHER || node->op == WF_OP_FLATTEN) &&
            wf_shape_points(graph->nodes[node->in[0]].shape) > 1)
            return false;
        if (node->op == WF_OP_ATTENTION
                ? node->in[WF_SCORE_BIAS] != WF_NO_NODE
                : (node->op == WF_OP_GATHER || node->op == WF_OP_POINT_AFFINE) &&
                      wf_shape_points(node->shape) > 1)
            return false;
    }
    return has_board;
}

wf_status wf_layers_finish(wf_graph *graph, wf_model **out, wf_error *err) {
    WF_TRY(wf_finish_graph(graph, "builder", out, err));
    (*out)->info.any_board = fits_any_board(&(*out)->graph);
    return WF_OK;
}
