#include "reference/reference.h"

#include "reference/operations.h"

#include <stdlib.h>
#include <string.h>

#define PACKED_POINTS 64

typedef struct tensor {
    double *data;
    wf_node_id last_use; /* the last node that reads it, or its own */
} tensor;

typedef struct walk {
    const wf_graph *graph;
    wf_input_type type;
    const void *const *inputs;
    float *const *outputs;
    const wf_reference_options *options;
    wf_team *team;
    tensor *tensors; /* one for each node */
} walk;

/* Element `index` of an input, counted across the batch. The caller's memory may be unaligned. */
static double read_element(const uint8_t *input, wf_input_type type, size_t index, size_t points) {
    switch (type) {
    case WF_INPUT_FLOAT32: break;
    case WF_INPUT_UINT8: return input[index];
    case WF_INPUT_FLOAT16: {
        uint16_t half;
        memcpy(&half, input + index * sizeof half, sizeof half);
        return wf_half_to_float(half);
    }
    case WF_INPUT_PACKED: {
        wf_packed_plane plane;
        memcpy(&plane, input + index / points * sizeof plane, sizeof plane);
        return plane.mask >> index % points & 1 ? plane.value : 0;
    }
    }
    float value;
    memcpy(&value, input + index * sizeof value, sizeof value);
    return value;
}

static void read_input(const walk *w, wf_node_id id, size_t position, double *y) {
    uint32_t port = wf_input_index(w->graph, id);
    wf_shape shape = w->graph->nodes[id].shape;
    size_t points = wf_shape_points(shape), elements = wf_shape_elements(shape);
    wf_input_type type = wf_input_type_of(shape, w->type);
    for (size_t i = 0; i < elements; i++)
        y[i] = read_element(w->inputs[port], type, position * elements + i, points);
}

static void write_outputs(const walk *w, wf_node_id id, size_t position, const double *y) {
    size_t elements = wf_shape_elements(w->graph->nodes[id].shape);
    for (uint32_t port = 0; port < w->graph->output_count; port++)
        if (w->graph->outputs[port].node == id && w->outputs[port])
            for (size_t i = 0; i < elements; i++)
                w->outputs[port][position * elements + i] = (float)y[i];
}

static wf_operand operand(const walk *w, wf_node_id id) {
    if (id == WF_NO_NODE)
        return (wf_operand){0};
    return (wf_operand){w->tensors[id].data, w->graph->nodes[id].shape};
}

static void free_if_last_use(const walk *w, wf_node_id id, wf_node_id now) {
    if (id == WF_NO_NODE || w->tensors[id].last_use != now)
        return;
    free(w->tensors[id].data);
    w->tensors[id].data = NULL;
}

static wf_status run_node(const walk *w, wf_node_id id, size_t position, wf_error *err) {
    const wf_node *node = &w->graph->nodes[id];
    size_t elements = wf_shape_elements(node->shape);
    double *y = w->tensors[id].data = malloc(elements * sizeof *y);
    if (!y)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a tensor of %zu values", elements);
    wf_operand in[WF_MAX_OPERANDS];
    for (size_t i = 0; i < WF_MAX_OPERANDS; i++)
        in[i] = operand(w, node->in[i]);
    if (node->op == WF_OP_INPUT)
        read_input(w, id, position, y);
    else
        WF_TRY(wf_reference_evaluate(node, in, w->team, y, err));
    if (w->options->watch)
        w->options->watch(w->options->user, id, y);
    write_outputs(w, id, position, y);
    for (size_t i = 0; i < WF_MAX_OPERANDS; i++)
        free_if_last_use(w, node->in[i], id);
    free_if_last_use(w, id, id);
    return WF_OK;
}

static void find_last_uses(const wf_graph *graph, tensor *tensors) {
    for (wf_node_id id = 0; id < graph->node_count; id++) {
        tensors[id].last_use = id;
        for (size_t i = 0; i < WF_COUNT(graph->nodes[id].in); i++)
            if (graph->nodes[id].in[i] != WF_NO_NODE)
                tensors[graph->nodes[id].in[i]].last_use = id;
    }
}

static wf_status check_arguments(const wf_graph *graph, wf_input_type type,
                                 const void *const *inputs, wf_error *err) {
    if (graph->error.status != WF_OK || graph->node_count == 0)
        return wf_fail(err, WF_INVALID, "the graph is empty or was not built successfully");
    if ((unsigned)type > WF_INPUT_PACKED)
        return wf_fail(err, WF_INVALID, "unknown input type %d", type);
    for (uint32_t i = 0; i < graph->input_count; i++) {
        const wf_port *port = &graph->inputs[i];
        uint32_t points = wf_shape_points(graph->nodes[port->node].shape);
        if (!inputs[i])
            return wf_fail(err, WF_INVALID, "input '%s' is NULL", port->name);
        if (type == WF_INPUT_PACKED && points > PACKED_POINTS)
            return wf_fail(err, WF_UNSUPPORTED,
                           "input '%s' has %u points, and a packed plane holds at most %d",
                           port->name, points, PACKED_POINTS);
    }
    return WF_OK;
}

wf_status wf_reference_run_with(const wf_graph *graph, wf_input_type type, uint32_t batch,
                                const void *const *inputs, float *const *outputs,
                                const wf_reference_options *options, wf_error *err) {
    WF_TRY(check_arguments(graph, type, inputs, err));
    tensor *tensors = calloc((size_t)graph->node_count, sizeof *tensors);
    if (!tensors)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for %d tensors", graph->node_count);
    find_last_uses(graph, tensors);

    wf_team team;
    wf_team_init(&team, options->threads);
    walk w = {graph, type, inputs, outputs, options, &team, tensors};
    wf_status status = WF_OK;
    for (size_t position = 0; position < batch && status == WF_OK; position++)
        for (wf_node_id id = 0; id < graph->node_count && status == WF_OK; id++)
            status = run_node(&w, id, position, err);

    wf_team_clear(&team);
    for (wf_node_id id = 0; id < graph->node_count; id++)
        free(tensors[id].data);
    free(tensors);
    return status;
}

wf_status wf_reference_run(const wf_graph *graph, wf_input_type type, uint32_t batch,
                           const void *const *inputs, float *const *outputs, wf_error *err) {
    return wf_reference_run_with(graph, type, batch, inputs, outputs,
                                 &(wf_reference_options){.threads = 1}, err);
}
