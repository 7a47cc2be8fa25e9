/* Finds the inputs and outputs that a file declares as height, width, channels. ONNX has no word
 * for that: it shows only in a gather that turns the last axis into channels, or the reverse. */
#include "graph/graph.h"

/* Goes back through the operations that leave every value in its place. */
static wf_node_id origin(const wf_graph *graph, wf_node_id id) {
    for (;; id = graph->nodes[id].in[0]) {
        wf_op op = graph->nodes[id].op;
        if (op != WF_OP_SCALE_BIAS && op != WF_OP_ACTIVATION && op != WF_OP_ADD && op != WF_OP_MUL)
            return id;
    }
}

/* Each channel of the gather is one column of `input`, and runs across its first axis. */
static bool reads_columns(const wf_node *gather, wf_shape input) {
    size_t points = wf_shape_points(gather->shape);
    int32_t width = (int32_t)input.width, plane = (int32_t)wf_shape_points(input), first = -1;
    bool across = false;
    for (size_t i = 0; i < wf_shape_elements(gather->shape); i++) {
        int32_t index = gather->indices[i];
        if (i % points == 0 || first < 0)
            first = index;
        if (index >= 0 && index % width != first % width)
            return false;
        across |= index >= 0 && index / plane != first / plane;
    }
    return across;
}

static bool is_input_channels_last(const wf_graph *graph, wf_node_id input) {
    bool found = false;
    for (const wf_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if ((node->op != WF_OP_CONV && node->op != WF_OP_GATHER) ||
            origin(graph, node->in[0]) != input)
            continue;
        if (node->op == WF_OP_CONV)
            return false;
        found |= reads_columns(node, graph->nodes[input].shape);
    }
    return found;
}

/* Each column of the output holds the points of one channel, in their order. */
static bool is_output_channels_last(const wf_graph *graph, const wf_port *port) {
    wf_tensor_info info = wf_port_info(graph, port);
    if (info.rank != 3 || info.dims[0] == 1)
        return false;
    const wf_node *node = &graph->nodes[origin(graph, port->node)];
    const int32_t *indices =
        node->op == WF_OP_GATHER ? node->indices : NULL; /* one plane needs none */
    int32_t points = (int32_t)wf_shape_points((indices ? &graph->nodes[node->in[0]] : node)->shape);
    bool found = false;
    for (int32_t width = (int32_t)info.dims[2], i = width; i < (int32_t)info.elements; i++) {
        int32_t index = indices ? indices[i] : i, above = indices ? indices[i - width] : i - width;
        if (index < 0 && above < 0)
            continue;
        if (index != above + 1 || index % points == 0)
            return false;
        found = true;
    }
    return found;
}

const wf_port *wf_channels_last_port(const wf_graph *graph) {
    for (uint32_t i = 0; i < graph->input_count; i++)
        if (is_input_channels_last(graph, graph->inputs[i].node))
            return &graph->inputs[i];
    for (uint32_t i = 0; i < graph->output_count; i++)
        if (is_output_channels_last(graph, &graph->outputs[i]))
            return &graph->outputs[i];
    return NULL;
}
