/* Models that give less than the one they are made from, and borrow its weights. */
#include "graph/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOWEST_TEMPERATURE 1e-3f
#define HIGHEST_TEMPERATURE 1e3f

/* What becomes of a node of the original graph. */
typedef struct fate {
    bool needed;
    wf_node_id id;    /* in the copy */
    wf_node_id owner; /* of its arrays, in the copy; 0 until a node that has them is copied */
} fate;

static void mark_needed(const wf_graph *graph, const wf_graph *copy, fate *fates) {
    for (uint32_t i = 0; i < copy->output_count; i++)
        fates[copy->outputs[i].node].needed = true;
    for (wf_node_id id = graph->node_count - 1; id >= 0; id--) {
        const wf_node *node = &graph->nodes[id];
        fates[id].needed |= node->op == WF_OP_INPUT;
        for (size_t i = 0; i < WF_MAX_OPERANDS && fates[id].needed; i++)
            if (node->in[i] != WF_NO_NODE)
                fates[node->in[i]].needed = true;
    }
}

static void copy_node(const wf_graph *graph, wf_node_id id, fate *fates, wf_graph *copy) {
    wf_node node = graph->nodes[id];
    for (size_t i = 0; i < WF_MAX_OPERANDS; i++)
        if (node.in[i] != WF_NO_NODE)
            node.in[i] = fates[node.in[i]].id;
    fate *first = &fates[node.owner ? node.owner : id];
    fates[id].id = copy->node_count;
    node.owner = first->owner;
    first->owner = first->owner ? first->owner : fates[id].id;
    copy->nodes[copy->node_count++] = node;
}

/* `copy` has its outputs, which still name nodes of `graph`. It gets the nodes that they need. */
static void copy_needed(const wf_graph *graph, wf_graph *copy) {
    fate *fates = calloc((size_t)graph->node_count, sizeof *fates);
    copy->nodes = calloc((size_t)graph->node_count, sizeof *copy->nodes);
    if (!fates || !copy->nodes) {
        wf_error_set(&copy->error, WF_NO_MEMORY, 0, "out of memory for a model");
        free(fates);
        return;
    }
    copy->node_capacity = graph->node_count;
    mark_needed(graph, copy, fates);
    for (wf_node_id id = 0; id < graph->node_count; id++)
        if (fates[id].needed)
            copy_node(graph, id, fates, copy);
    for (; copy->input_count < graph->input_count; copy->input_count++) {
        wf_port *port = &copy->inputs[copy->input_count];
        *port = graph->inputs[copy->input_count];
        port->node = fates[port->node].id;
    }
    for (uint32_t i = 0; i < copy->output_count; i++)
        copy->outputs[i].node = fates[copy->outputs[i].node].id;
    free(fates);
}

static wf_status find_output(const wf_graph *graph, const char *name, uint32_t *index,
                             wf_error *err) {
    for (*index = 0; *index < graph->output_count; ++*index)
        if (strcmp(graph->outputs[*index].name, name) == 0)
            return WF_OK;
    char names[WF_MAX_PORTS * (sizeof graph->outputs->name + 4)] = "";
    for (size_t i = 0, length = 0; i < graph->output_count; i++)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s'%s'", i ? ", " : "",
                                   graph->outputs[i].name);
    return wf_fail(err, WF_INVALID, "the network has no output '%.64s', only %s", name, names);
}

wf_status wf_model_with_outputs(const wf_model *model, const char *const *names, uint32_t count,
                                wf_model **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!model || !names || !out)
        return wf_fail(err, WF_INVALID, "wf_model_with_outputs: model, names or out is NULL");
    wf_graph copy = {.borrows = true};
    for (uint32_t i = 0, taken = 0, index; i < count; i++, taken |= 1u << index) {
        if (!names[i])
            return wf_fail(err, WF_INVALID, "wf_model_with_outputs: name %u is NULL", i);
        WF_TRY(find_output(&model->graph, names[i], &index, err));
        if (taken >> index & 1)
            return wf_fail(err, WF_INVALID, "the output '%s' is named twice", names[i]);
        copy.outputs[copy.output_count++] = model->graph.outputs[index];
    }
    copy_needed(&model->graph, &copy);
    return wf_model_from_borrower(&copy, model, out, err);
}

wf_status wf_model_up_to(const wf_model *model, wf_node_id last, wf_model **out, wf_error *err) {
    wf_graph copy = {
        .borrows = true, .outputs = {{.name = "mean", .node = last}}, .output_count = 1};
    copy_needed(&model->graph, &copy);
    copy.outputs[0].node = wf_graph_mean(&copy, copy.outputs[0].node);
    return wf_model_from_borrower(&copy, model, out, err);
}

wf_status wf_model_with_moves(const wf_model *model, const char *output, uint32_t max_moves,
                              float temperature, wf_model **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!model || !out)
        return wf_fail(err, WF_INVALID, "wf_model_with_moves: model or out is NULL");
    if (max_moves < 1 || max_moves > WF_MAX_MOVES)
        return wf_fail(err, WF_INVALID, "max_moves must be from 1 to %d, not %u", WF_MAX_MOVES,
                       max_moves);
    if (temperature != 0 &&
        !(temperature >= LOWEST_TEMPERATURE && temperature <= HIGHEST_TEMPERATURE))
        return wf_fail(err, WF_INVALID,
                       "the temperature must be 0, for logits, or from 0.001 to 1000");
    uint32_t index;
    WF_TRY(find_output(&model->graph, output ? output : "policy", &index, err));

    wf_graph copy = {.borrows = true, .output_count = model->graph.output_count};
    memcpy(copy.outputs, model->graph.outputs, sizeof copy.outputs);
    copy_needed(&model->graph, &copy);
    wf_port *policy = &copy.outputs[index];
    wf_node_id moves = wf_graph_input(&copy, "moves", (wf_shape){max_moves, 1, 1});
    policy->node = wf_graph_pick(&copy, policy->node, moves, temperature);
    policy->rank = 0;
    wf_status status = wf_model_from_borrower(&copy, model, out, err);
    if (status != WF_OK)
        wf_error_prefix(err, "with an input for the moves");
    return status;
}
