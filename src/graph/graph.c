#include "graph/graph.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_KERNEL 15

/* Records the first failure only. */
#define REQUIRE(graph, condition, ...)                                                             \
    do {                                                                                           \
        if ((graph)->error.status == WF_OK && !(condition))                                        \
            wf_error_set(&(graph)->error, WF_INVALID, 0, __VA_ARGS__);                             \
    } while (0)

static void free_node(wf_node *node) {
    free(node->weights.data);
    free(node->bias.data);
    free(node->indices);
}

static bool all_finite(wf_array array) {
    int finite = 1;
    for (size_t i = 0; i < array.count; i++)
        finite &= fabsf(array.data[i]) < INFINITY;
    return finite;
}

/* An operand's shape; a harmless one once the graph has failed. */
static wf_shape shape_of(wf_graph *graph, wf_node_id id) {
    REQUIRE(graph, id >= 0 && id < graph->node_count, "operand %d is not a node", id);
    return graph->error.status == WF_OK ? graph->nodes[id].shape : (wf_shape){1, 1, 1};
}

static bool same_board(wf_shape a, wf_shape b) {
    return a.height == b.height && a.width == b.width;
}

/* Saturates, so that a huge count fails the size check instead of wrapping. */
static uint32_t as_channels(uint64_t count) {
    return count > UINT32_MAX ? UINT32_MAX : (uint32_t)count;
}

static void reserve_node(wf_graph *graph) {
    if (graph->node_count < graph->node_capacity)
        return;
    int32_t capacity = graph->node_capacity ? 2 * graph->node_capacity : 64;
    wf_node *nodes = realloc(graph->nodes, (size_t)capacity * sizeof *nodes);
    if (!nodes) {
        wf_error_set(&graph->error, WF_NO_MEMORY, 0, "out of memory for %d operations", capacity);
        return;
    }
    graph->nodes = nodes;
    graph->node_capacity = capacity;
}

static wf_node_id append(wf_graph *graph, wf_node node) {
    wf_shape s = node.shape;
    double elements = (double)s.channels * s.height * s.width;
    REQUIRE(graph, elements >= 1 && elements <= WF_MAX_ELEMENTS,
            "a tensor of %u x %u x %u must hold from 1 to %u values", s.channels, s.height, s.width,
            WF_MAX_ELEMENTS);
    REQUIRE(graph, all_finite(node.weights) && all_finite(node.bias),
            "the weights hold NaN or infinity");
    REQUIRE(graph, graph->node_count < WF_MAX_NODES, "more than %d operations", WF_MAX_NODES);
    if (graph->error.status == WF_OK)
        reserve_node(graph);
    if (graph->error.status != WF_OK) {
        free_node(&node);
        return WF_NO_NODE;
    }
    graph->nodes[graph->node_count] = node;
    return graph->node_count++;
}

static void add_port(wf_graph *graph, wf_port *ports, uint32_t *count, const char *name,
                     wf_node_id node) {
    REQUIRE(graph, *count < WF_MAX_PORTS, "more than %d inputs or outputs", WF_MAX_PORTS);
    REQUIRE(graph, *name && strlen(name) < sizeof ports->name, "'%s' is empty or too long", name);
    for (uint32_t i = 0; i < *count; i++)
        REQUIRE(graph, strcmp(ports[i].name, name) != 0, "the name '%s' is used twice", name);
    if (graph->error.status != WF_OK)
        return;
    snprintf(ports[*count].name, sizeof ports->name, "%s", name);
    ports[(*count)++].node = node;
}

wf_node_id wf_graph_input(wf_graph *graph, const char *name, wf_shape shape) {
    wf_node_id id =
        append(graph, (wf_node){.op = WF_OP_INPUT, .shape = shape, .in = {WF_NO_NODE, WF_NO_NODE}});
    add_port(graph, graph->inputs, &graph->input_count, name, id);
    return graph->error.status == WF_OK ? id : WF_NO_NODE;
}

void wf_graph_output(wf_graph *graph, const char *name, wf_node_id x) {
    shape_of(graph, x);
    add_port(graph, graph->outputs, &graph->output_count, name, x);
}

/* A node that has the shape of its first operand. */
static wf_node like(wf_graph *graph, wf_op op, wf_node_id x, wf_node_id z) {
    return (wf_node){.op = op, .shape = shape_of(graph, x), .in = {x, z}};
}

wf_node_id wf_graph_conv(wf_graph *graph, wf_node_id x, uint32_t kernel, wf_array weights,
                         wf_array bias) {
    wf_node node = like(graph, WF_OP_CONV, x, WF_NO_NODE);
    size_t expected = bias.count * node.shape.channels * kernel * kernel;
    REQUIRE(graph, kernel % 2 == 1 && kernel <= MAX_KERNEL,
            "a convolution's size must be odd and at most %d, not %u", MAX_KERNEL, kernel);
    REQUIRE(graph, bias.count > 0, "a convolution has no output channels");
    REQUIRE(graph, weights.count == expected,
            "a %ux%u convolution from %u to %zu channels needs %zu weights, not %zu", kernel,
            kernel, node.shape.channels, bias.count, expected, weights.count);
    node.shape.channels = as_channels(bias.count);
    node.kernel = kernel;
    node.weights = weights;
    node.bias = bias;
    return append(graph, node);
}

wf_node_id wf_graph_dense(wf_graph *graph, wf_node_id x, wf_array weights, wf_array bias) {
    wf_node node = like(graph, WF_OP_DENSE, x, WF_NO_NODE);
    size_t inputs = wf_shape_elements(node.shape);
    REQUIRE(graph, bias.count > 0, "a dense layer has no outputs");
    REQUIRE(graph, weights.count == bias.count * inputs,
            "a dense layer from %zu to %zu values needs %zu weights, not %zu", inputs, bias.count,
            bias.count * inputs, weights.count);
    node.shape = (wf_shape){as_channels(bias.count), 1, 1};
    node.weights = weights;
    node.bias = bias;
    return append(graph, node);
}

static wf_node per_channel(wf_graph *graph, wf_op op, wf_node_id x, wf_array scale, wf_array bias) {
    wf_node node = like(graph, op, x, WF_NO_NODE);
    REQUIRE(graph, scale.count == node.shape.channels && bias.count == node.shape.channels,
            "%u channels need as many scales and biases, not %zu and %zu", node.shape.channels,
            scale.count, bias.count);
    node.weights = scale;
    node.bias = bias;
    return node;
}

wf_node_id wf_graph_scale_bias(wf_graph *graph, wf_node_id x, wf_array scale, wf_array bias) {
    return append(graph, per_channel(graph, WF_OP_SCALE_BIAS, x, scale, bias));
}

wf_node_id wf_graph_layer_norm(wf_graph *graph, wf_node_id x, wf_array gamma, wf_array beta,
                               float epsilon) {
    wf_node node = per_channel(graph, WF_OP_LAYER_NORM, x, gamma, beta);
    REQUIRE(graph, epsilon > 0, "a layer norm's epsilon must be positive");
    node.scalar = epsilon;
    return append(graph, node);
}

wf_node_id wf_graph_activation(wf_graph *graph, wf_node_id x, wf_activation activation) {
    wf_node node = like(graph, WF_OP_ACTIVATION, x, WF_NO_NODE);
    REQUIRE(graph, (unsigned)activation <= WF_ACT_SILU, "unknown activation %d", activation);
    node.activation = activation;
    return append(graph, node);
}

wf_node_id wf_graph_add(wf_graph *graph, wf_node_id x, wf_node_id z) {
    wf_node node = like(graph, WF_OP_ADD, x, z);
    wf_shape a = node.shape, b = shape_of(graph, z);
    REQUIRE(graph, a.channels == b.channels && same_board(a, b),
            "cannot add tensors of %u x %u x %u and %u x %u x %u", a.channels, a.height, a.width,
            b.channels, b.height, b.width);
    return append(graph, node);
}

wf_node_id wf_graph_mean(wf_graph *graph, wf_node_id x) {
    wf_node node = like(graph, WF_OP_MEAN, x, WF_NO_NODE);
    node.shape.height = node.shape.width = 1;
    return append(graph, node);
}

wf_node_id wf_graph_channel_affine(wf_graph *graph, wf_node_id x, wf_node_id z) {
    wf_node node = like(graph, WF_OP_CHANNEL_AFFINE, x, z);
    wf_shape terms = shape_of(graph, z);
    uint32_t channels = node.shape.channels;
    REQUIRE(graph,
            wf_shape_points(terms) == 1 &&
                (terms.channels == channels || terms.channels == 2 * channels),
            "%u channels need a vector of %u shifts or of %u gates and shifts, not %zu values",
            channels, channels, 2 * channels, wf_shape_elements(terms));
    return append(graph, node);
}

wf_node_id wf_graph_mask(wf_graph *graph, wf_node_id x, wf_node_id z) {
    wf_node node = like(graph, WF_OP_MASK, x, z);
    wf_shape mask = shape_of(graph, z);
    REQUIRE(graph, mask.channels == 1 && same_board(mask, node.shape),
            "a mask must be 1 x %u x %u, not %u x %u x %u", node.shape.height, node.shape.width,
            mask.channels, mask.height, mask.width);
    return append(graph, node);
}

wf_node_id wf_graph_gather(wf_graph *graph, wf_node_id x, const int32_t *indices, uint32_t count) {
    wf_node node = like(graph, WF_OP_GATHER, x, WF_NO_NODE);
    int32_t available = (int32_t)wf_shape_elements(node.shape);
    for (uint32_t i = 0; i < count; i++)
        REQUIRE(graph, indices[i] >= -1 && indices[i] < available,
                "index %d is outside a tensor of %d values", indices[i], available);
    node.shape = (wf_shape){count, 1, 1};
    if (graph->error.status == WF_OK && count > 0) {
        node.indices = malloc(count * sizeof *indices);
        if (node.indices)
            memcpy(node.indices, indices, count * sizeof *indices);
        else
            wf_error_set(&graph->error, WF_NO_MEMORY, 0, "out of memory for %u indices", count);
    }
    return append(graph, node);
}

wf_node_id wf_graph_scores(wf_graph *graph, wf_node_id x, wf_node_id z, uint32_t heads,
                           float scale) {
    wf_node node = like(graph, WF_OP_SCORES, x, z);
    wf_shape queries = node.shape, keys = shape_of(graph, z);
    REQUIRE(graph, queries.channels == keys.channels && same_board(queries, keys),
            "queries of width %u do not match keys of width %u", queries.channels, keys.channels);
    REQUIRE(graph, heads > 0 && queries.channels % heads == 0,
            "%u attention heads do not divide a width of %u", heads, queries.channels);
    node.shape.channels = as_channels((uint64_t)heads * wf_shape_points(queries));
    node.groups = heads;
    node.scalar = scale;
    return append(graph, node);
}

wf_node_id wf_graph_mix(wf_graph *graph, wf_node_id x, wf_node_id z, uint32_t heads) {
    wf_node node = like(graph, WF_OP_MIX, x, z);
    wf_shape scores = node.shape, values = shape_of(graph, z);
    REQUIRE(graph, heads > 0 && values.channels % heads == 0,
            "%u attention heads do not divide a width of %u", heads, values.channels);
    REQUIRE(graph,
            same_board(scores, values) &&
                scores.channels == (uint64_t)heads * wf_shape_points(values),
            "%u scores for each token do not fit %u heads and %u tokens", scores.channels, heads,
            wf_shape_points(values));
    node.shape = values;
    node.groups = heads;
    return append(graph, node);
}

wf_node_id wf_graph_softmax(wf_graph *graph, wf_node_id x, uint32_t groups) {
    wf_node node = like(graph, WF_OP_SOFTMAX, x, WF_NO_NODE);
    REQUIRE(graph, groups > 0 && node.shape.channels % groups == 0,
            "%u softmax groups do not divide %u channels", groups, node.shape.channels);
    node.groups = groups;
    return append(graph, node);
}

void wf_graph_clear(wf_graph *graph) {
    for (int32_t i = 0; i < graph->node_count; i++)
        free_node(&graph->nodes[i]);
    free(graph->nodes);
    memset(graph, 0, sizeof *graph);
}

uint64_t wf_node_flops(const wf_graph *graph, const wf_node *node) {
    uint64_t points = wf_shape_points(node->shape);
    switch (node->op) {
    case WF_OP_CONV:
    case WF_OP_DENSE: return 2 * node->weights.count * points;
    case WF_OP_SCORES:
    case WF_OP_MIX: return 2 * wf_shape_elements(graph->nodes[node->in[1]].shape) * points;
    default: return 0;
    }
}
