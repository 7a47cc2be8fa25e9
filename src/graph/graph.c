#include "graph/graph.h"

#include "graph/shapes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_KERNEL 15

static void free_node(const wf_graph *graph, wf_node *node) {
    if (graph->borrows || node->owner)
        return;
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
    size_t operands = node.op == WF_OP_FUNCTION ? wf_arity(node.function) : 2;
    for (size_t i = operands; i < WF_MAX_OPERANDS && node.op != WF_OP_ATTENTION; i++)
        node.in[i] = WF_NO_NODE;
    WF_LIMIT(graph, node.weights.count <= WF_MAX_LAYER_WEIGHTS, "a layer has more than %u weights",
             WF_MAX_LAYER_WEIGHTS);
    wf_infer_shape(graph, &node);
    WF_REQUIRE(graph,
               graph->borrows || node.owner || (all_finite(node.weights) && all_finite(node.bias)),
               "the weights hold NaN or infinity");
    WF_LIMIT(graph, graph->node_count < WF_MAX_NODES, "more than %d operations", WF_MAX_NODES);
    if (graph->error.status == WF_OK)
        reserve_node(graph);
    if (graph->error.status != WF_OK) {
        free_node(graph, &node);
        return WF_NO_NODE;
    }
    graph->nodes[graph->node_count] = node;
    return graph->node_count++;
}

static void add_port(wf_graph *graph, wf_port *ports, uint32_t *count, const char *name,
                     wf_port port) {
    WF_LIMIT(graph, *count < WF_MAX_PORTS, "more than %d inputs or outputs", WF_MAX_PORTS);
    WF_REQUIRE(graph, *name && strlen(name) < sizeof ports->name, "'%s' is empty or too long",
               name);
    for (uint32_t i = 0; i < *count; i++)
        WF_REQUIRE(graph, strcmp(ports[i].name, name) != 0, "the name '%s' is used twice", name);
    wf_check_port(graph, name, &port);
    if (graph->error.status != WF_OK)
        return;
    snprintf(port.name, sizeof port.name, "%s", name);
    ports[(*count)++] = port;
}

wf_node_id wf_graph_input(wf_graph *graph, const char *name, wf_shape shape) {
    wf_node_id id =
        append(graph, (wf_node){.op = WF_OP_INPUT, .shape = shape, .in = {WF_NO_NODE, WF_NO_NODE}});
    add_port(graph, graph->inputs, &graph->input_count, name, (wf_port){.node = id});
    return graph->error.status == WF_OK ? id : WF_NO_NODE;
}

void wf_graph_output(wf_graph *graph, const char *name, wf_node_id x) {
    add_port(graph, graph->outputs, &graph->output_count, name, (wf_port){.node = x});
}

void wf_graph_output_as(wf_graph *graph, const char *name, wf_node_id x, uint32_t rank,
                        const uint32_t *dims) {
    wf_port port = {.node = x, .rank = rank, .dims = {1, 1, 1}};
    WF_REQUIRE(graph, rank >= 1 && rank <= WF_COUNT(port.dims),
               "output '%s' must have from 1 to 3 dimensions, not %u", name, rank);
    if (graph->error.status == WF_OK)
        memcpy(port.dims, dims, rank * sizeof *dims);
    add_port(graph, graph->outputs, &graph->output_count, name, port);
}

wf_node_id wf_graph_conv(wf_graph *graph, wf_node_id x, uint32_t kernel, wf_array weights,
                         wf_array bias) {
    WF_REQUIRE(graph, kernel % 2 == 1 && kernel <= MAX_KERNEL,
               "a convolution's size must be odd and at most %d, not %u", MAX_KERNEL, kernel);
    return wf_graph_conv_window(graph, x, wf_square_window(kernel, 1, kernel / 2), weights, bias);
}

wf_node_id wf_graph_conv_window(wf_graph *graph, wf_node_id x, wf_window window, wf_array weights,
                                wf_array bias) {
    uint32_t size = window.down.size;
    wf_window centred = wf_square_window(size, 1, size / 2);
    bool plain = size % 2 == 1 && memcmp(&window, &centred, sizeof window) == 0;
    return append(graph, (wf_node){.op = WF_OP_CONV,
                                   .in = {x, WF_NO_NODE},
                                   .weights = weights,
                                   .bias = bias,
                                   .window = window,
                                   .kernel = plain ? size : 0});
}

wf_node_id wf_graph_conv_again(wf_graph *graph, wf_node_id x, wf_node_id original) {
    WF_REQUIRE(graph,
               original > 0 && original < graph->node_count &&
                   graph->nodes[original].op == WF_OP_CONV,
               "operand %d is not a convolution", original);
    if (graph->error.status != WF_OK)
        return WF_NO_NODE;
    wf_node node = graph->nodes[original];
    node.in[0] = x;
    node.owner = node.owner ? node.owner : original;
    return append(graph, node);
}

wf_node_id wf_graph_depthwise(wf_graph *graph, wf_node_id x, wf_window window, wf_array weights,
                              wf_array bias) {
    return append(graph, (wf_node){.op = WF_OP_DEPTHWISE,
                                   .in = {x, WF_NO_NODE},
                                   .weights = weights,
                                   .bias = bias,
                                   .window = window});
}

wf_node_id wf_graph_dense(wf_graph *graph, wf_node_id x, wf_array weights, wf_array bias) {
    return append(
        graph,
        (wf_node){.op = WF_OP_DENSE, .in = {x, WF_NO_NODE}, .weights = weights, .bias = bias});
}

wf_node_id wf_graph_scale_bias(wf_graph *graph, wf_node_id x, wf_array scale, wf_array bias) {
    return append(
        graph,
        (wf_node){.op = WF_OP_SCALE_BIAS, .in = {x, WF_NO_NODE}, .weights = scale, .bias = bias});
}

wf_node_id wf_graph_point_affine(wf_graph *graph, wf_node_id x, wf_array scale, wf_array bias) {
    return append(
        graph,
        (wf_node){.op = WF_OP_POINT_AFFINE, .in = {x, WF_NO_NODE}, .weights = scale, .bias = bias});
}

wf_node_id wf_graph_layer_norm(wf_graph *graph, wf_node_id x, wf_array gamma, wf_array beta,
                               float epsilon) {
    return append(graph, (wf_node){.op = WF_OP_LAYER_NORM,
                                   .in = {x, WF_NO_NODE},
                                   .weights = gamma,
                                   .bias = beta,
                                   .scalar = epsilon});
}

wf_node_id wf_graph_rms_norm(wf_graph *graph, wf_node_id x, wf_node_id mask, wf_array gamma,
                             wf_array beta, float epsilon) {
    return append(graph, (wf_node){.op = WF_OP_RMS_NORM,
                                   .in = {x, mask},
                                   .weights = gamma,
                                   .bias = beta,
                                   .scalar = epsilon});
}

wf_node_id wf_graph_activation(wf_graph *graph, wf_node_id x, wf_activation activation) {
    return append(
        graph, (wf_node){.op = WF_OP_ACTIVATION, .in = {x, WF_NO_NODE}, .activation = activation});
}

wf_node_id wf_graph_constant(wf_graph *graph, wf_shape shape, wf_array values) {
    return append(graph, (wf_node){.op = WF_OP_CONSTANT,
                                   .shape = shape,
                                   .in = {WF_NO_NODE, WF_NO_NODE},
                                   .weights = values});
}

wf_node_id wf_graph_function(wf_graph *graph, wf_function function, const wf_node_id *in) {
    wf_node node = {.op = WF_OP_FUNCTION, .function = function};
    memcpy(node.in, in, wf_arity(function) * sizeof *in);
    return append(graph, node);
}

wf_node_id wf_graph_statistic(wf_graph *graph, wf_node_id x, wf_statistic statistic,
                              uint32_t groups, bool whole_board) {
    return append(graph, (wf_node){.op = WF_OP_STATISTIC,
                                   .in = {x, WF_NO_NODE},
                                   .groups = groups,
                                   .statistic = statistic,
                                   .whole_board = whole_board});
}

wf_node_id wf_graph_add(wf_graph *graph, wf_node_id x, wf_node_id z) {
    return append(graph, (wf_node){.op = WF_OP_ADD, .in = {x, z}});
}

wf_node_id wf_graph_mul(wf_graph *graph, wf_node_id x, wf_node_id z) {
    return append(graph, (wf_node){.op = WF_OP_MUL, .in = {x, z}});
}

wf_node_id wf_graph_mean(wf_graph *graph, wf_node_id x) {
    return append(graph, (wf_node){.op = WF_OP_MEAN, .in = {x, WF_NO_NODE}});
}

wf_node_id wf_graph_max(wf_graph *graph, wf_node_id x) {
    return append(graph, (wf_node){.op = WF_OP_MAX, .in = {x, WF_NO_NODE}});
}

wf_node_id wf_graph_pool(wf_graph *graph, wf_node_id x, wf_window window, wf_pooling pooling) {
    return append(
        graph,
        (wf_node){.op = WF_OP_POOL, .in = {x, WF_NO_NODE}, .window = window, .pooling = pooling});
}

wf_node_id wf_graph_masked_pool(wf_graph *graph, wf_node_id x, wf_node_id mask,
                                wf_pooling pooling) {
    return append(graph, (wf_node){.op = WF_OP_MASKED_POOL, .in = {x, mask}, .pooling = pooling});
}

wf_node_id wf_graph_channel_affine(wf_graph *graph, wf_node_id x, wf_node_id z) {
    return append(graph, (wf_node){.op = WF_OP_CHANNEL_AFFINE, .in = {x, z}});
}

wf_node_id wf_graph_mask(wf_graph *graph, wf_node_id x, wf_node_id z) {
    return append(graph, (wf_node){.op = WF_OP_MASK, .in = {x, z}});
}

wf_node_id wf_graph_concat(wf_graph *graph, wf_node_id x, wf_node_id z) {
    return append(graph, (wf_node){.op = WF_OP_CONCAT, .in = {x, z}});
}

wf_node_id wf_graph_slice(wf_graph *graph, wf_node_id x, uint32_t first, uint32_t count) {
    return append(graph, (wf_node){.op = WF_OP_SLICE,
                                   .in = {x, WF_NO_NODE},
                                   .shape.channels = count,
                                   .first = first});
}

wf_node_id wf_graph_flatten(wf_graph *graph, wf_node_id x, wf_node_id z) {
    return append(graph, (wf_node){.op = WF_OP_FLATTEN, .in = {x, z}});
}

wf_node_id wf_graph_gather(wf_graph *graph, wf_node_id x, const int32_t *indices, uint32_t count) {
    return wf_graph_gather_as(graph, x, indices, (wf_shape){count, 1, 1});
}

wf_node_id wf_graph_gather_as(wf_graph *graph, wf_node_id x, const int32_t *indices,
                              wf_shape shape) {
    wf_node node = {.op = WF_OP_GATHER, .shape = shape, .in = {x, WF_NO_NODE}};
    size_t count = wf_shape_elements(shape);
    wf_check_size(graph, shape);
    if (graph->error.status == WF_OK) {
        node.indices = malloc(count * sizeof *indices);
        if (node.indices)
            memcpy(node.indices, indices, count * sizeof *indices);
        else
            wf_error_set(&graph->error, WF_NO_MEMORY, 0, "out of memory for %zu indices", count);
    }
    return append(graph, node);
}

wf_node_id wf_graph_pick(wf_graph *graph, wf_node_id x, wf_node_id z, float temperature) {
    return append(graph, (wf_node){.op = WF_OP_PICK,
                                   .in = {x, z},
                                   .scalar = temperature,
                                   .fills = temperature == 0});
}

wf_node_id wf_graph_scores(wf_graph *graph, wf_node_id x, wf_node_id z, uint32_t heads,
                           float scale) {
    return append(graph,
                  (wf_node){.op = WF_OP_SCORES, .in = {x, z}, .groups = heads, .scalar = scale});
}

wf_node_id wf_graph_mix(wf_graph *graph, wf_node_id x, wf_node_id z, uint32_t heads) {
    return append(graph, (wf_node){.op = WF_OP_MIX, .in = {x, z}, .groups = heads});
}

wf_node_id wf_graph_attention(wf_graph *graph, const wf_node_id in[WF_MAX_OPERANDS], uint32_t heads,
                              float scale, float bias_scale, wf_array rotary) {
    wf_node node = {.op = WF_OP_ATTENTION,
                    .weights = rotary,
                    .groups = heads,
                    .scalar = scale,
                    .bias_scale = bias_scale};
    memcpy(node.in, in, sizeof node.in);
    return append(graph, node);
}

wf_node_id wf_graph_softmax(wf_graph *graph, wf_node_id x, uint32_t groups) {
    return append(graph, (wf_node){.op = WF_OP_SOFTMAX, .in = {x, WF_NO_NODE}, .groups = groups});
}

wf_node_id wf_graph_log_softmax(wf_graph *graph, wf_node_id x, uint32_t groups) {
    return append(graph,
                  (wf_node){.op = WF_OP_LOG_SOFTMAX, .in = {x, WF_NO_NODE}, .groups = groups});
}

uint32_t wf_input_index(const wf_graph *graph, wf_node_id id) {
    uint32_t index = 0;
    while (graph->inputs[index].node != id)
        index++;
    return index;
}

void wf_graph_with_board(const wf_graph *graph, uint32_t height, uint32_t width, wf_graph *out) {
    *out = (wf_graph){.borrows = true, .input_count = graph->input_count};
    memcpy(out->inputs, graph->inputs, sizeof out->inputs);
    for (wf_node_id id = 0; id < graph->node_count && out->error.status == WF_OK; id++) {
        wf_node node = graph->nodes[id];
        if (node.op == WF_OP_INPUT && wf_shape_points(node.shape) > 1)
            node.shape = (wf_shape){node.shape.channels, height, width};
        if (node.op == WF_OP_DENSE || node.op == WF_OP_GATHER || node.op == WF_OP_POINT_AFFINE) {
            wf_shape was = graph->nodes[node.in[0]].shape;
            WF_REQUIRE(out, wf_same_board(was, out->nodes[node.in[0]].shape),
                       "one of its layers is made for a board of %ux%u", was.height, was.width);
        }
        append(out, node);
    }
    for (uint32_t i = 0; i < graph->output_count; i++)
        add_port(out, out->outputs, &out->output_count, graph->outputs[i].name, graph->outputs[i]);
}

void wf_graph_clear(wf_graph *graph) {
    for (int32_t i = 0; i < graph->node_count; i++)
        free_node(graph, &graph->nodes[i]);
    free(graph->nodes);
    memset(graph, 0, sizeof *graph);
}

uint64_t wf_node_flops(const wf_graph *graph, const wf_node *node) {
    uint64_t points = wf_shape_points(node->shape);
    switch (node->op) {
    case WF_OP_CONV:
    case WF_OP_DEPTHWISE:
    case WF_OP_DENSE: return 2 * node->weights.count * points;
    case WF_OP_SCORES:
    case WF_OP_MIX: return 2 * wf_shape_elements(graph->nodes[node->in[1]].shape) * points;
    case WF_OP_ATTENTION:
        return 2 * points * points *
               (graph->nodes[node->in[WF_QUERIES]].shape.channels + node->shape.channels);
    default: return 0;
    }
}
