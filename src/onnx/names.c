/* Resolves the file's names, and takes its nodes in an order in which they can be computed. */
#include "onnx/operators.h"

#include <stdlib.h>
#include <string.h>

static int compare_definitions(const void *a, const void *b) {
    return wf_onnx_compare(((const onnx_definition *)a)->name, ((const onnx_definition *)b)->name);
}

/* A name that is defined twice is there twice, but a search always finds the same one. */
onnx_definition *wf_onnx_find(const onnx_translator *t, onnx_string name) {
    return bsearch(&(onnx_definition){.name = name}, t->definitions, t->definition_count,
                   sizeof *t->definitions, compare_definitions);
}

onnx_value *wf_onnx_look_up(onnx_translator *t, onnx_string name) {
    const onnx_definition *definition = wf_onnx_find(t, name);
    if (definition && definition->value)
        return definition->value;
    return wf_onnx_invalid(t, "'%.*s' is %s", ONNX_SHOW(name),
                           definition ? "used before the node that makes it" : "not defined");
}

static void define(onnx_translator *t, onnx_string name, onnx_value *value) {
    onnx_definition *definition = name.size ? wf_onnx_find(t, name) : NULL;
    if (definition && definition->value)
        wf_onnx_set_error(t, WF_INVALID, "'%.*s' is defined twice", ONNX_SHOW(name));
    else if (definition)
        definition->value = value;
}

/* Counts the names that a kind of child defines, and lists them if there is a list by now. */
static void list_names(onnx_translator *t, wf_pb_message graph, uint32_t child_field,
                       uint32_t name_field) {
    wf_pb_message child, name;
    for (size_t number = 1; wf_pb_next_child(&graph, child_field, &child); number++) {
        size_t maker = child_field == ONNX_GRAPH_NODE ? number : 0;
        for (; wf_pb_next_child(&child, name_field, &name); t->definition_count++)
            if (t->definitions)
                t->definitions[t->definition_count] = (onnx_definition){name, NULL, maker};
    }
}

static void list_all_names(onnx_translator *t, wf_pb_message graph) {
    t->definition_count = 0;
    list_names(t, graph, ONNX_GRAPH_INITIALIZER, ONNX_TENSOR_NAME);
    list_names(t, graph, ONNX_GRAPH_INPUT, ONNX_PORT_NAME);
    list_names(t, graph, ONNX_GRAPH_NODE, ONNX_NODE_OUTPUT);
}

static bool index_graph(onnx_translator *t, wf_pb_message graph) {
    list_all_names(t, graph);
    t->node_count = wf_onnx_count_children(graph, ONNX_GRAPH_NODE);
    if (t->definition_count > WF_MAX_ONNX_NAMES || t->node_count > WF_MAX_ONNX_NAMES)
        wf_onnx_set_error(t, WF_UNSUPPORTED, "the model has more than %u tensors",
                          WF_MAX_ONNX_NAMES);
    t->definitions = wf_onnx_allocate(t, t->definition_count, sizeof *t->definitions);
    if (!t->definitions)
        return false;
    list_all_names(t, graph);
    qsort(t->definitions, t->definition_count, sizeof *t->definitions, compare_definitions);
    return true;
}

void wf_onnx_read_names(onnx_translator *t, wf_pb_message graph) {
    if (!index_graph(t, graph))
        return;
    if (wf_pb_has(graph, ONNX_GRAPH_SPARSE_INITIALIZER))
        wf_onnx_set_error(t, WF_UNSUPPORTED, "sparse initializers are not supported");
    for (wf_pb_message tensor; wf_pb_next_child(&graph, ONNX_GRAPH_INITIALIZER, &tensor);) {
        onnx_string name = wf_pb_child(tensor, ONNX_TENSOR_NAME);
        define(t, name, wf_onnx_read_tensor(t, tensor));
        if (wf_onnx_failed(t))
            wf_error_prefix(&t->graph.error, "initializer '%.*s'", ONNX_SHOW(name));
    }
}

static void read_inputs(onnx_translator *t) {
    onnx_node *node = t->node;
    wf_pb_message rest = node->message, name;
    node->output_count = (uint32_t)wf_onnx_count_children(rest, ONNX_NODE_OUTPUT);
    node->inputs =
        wf_onnx_allocate(t, wf_onnx_count_children(rest, ONNX_NODE_INPUT), sizeof(onnx_value *));
    while (node->inputs && wf_pb_next_child(&rest, ONNX_NODE_INPUT, &name))
        node->inputs[node->input_count++] = name.size ? wf_onnx_look_up(t, name) : NULL;
}

static void translate_node(onnx_translator *t) {
    memset(t->results, 0, sizeof t->results);
    read_inputs(t);
    onnx_value *first = t->results[0] = wf_onnx_translate(t);
    wf_pb_message rest = t->node->message, name;
    for (uint32_t i = 0; first && wf_pb_next_child(&rest, ONNX_NODE_OUTPUT, &name); i++) {
        onnx_value *result = i < ONNX_MAX_INTS ? t->results[i] : NULL;
        bool lost = first->kind == ONNX_LOST || first->kind == ONNX_LOST_CONSTANT;
        define(t, name, result ? result : wf_onnx_lost(t, lost ? first->kind : ONNX_SPARE));
    }
}

/* A node whose inputs are being made, and those of them that have not been looked at. */
typedef struct waiting {
    onnx_node *node;
    wf_pb_message rest;
} waiting;

/* The next node that must come first, or NULL. One that waits already is in a cycle. */
static onnx_node *next_needed(const onnx_translator *t, waiting *w) {
    for (wf_pb_message name; wf_pb_next_child(&w->rest, ONNX_NODE_INPUT, &name);) {
        const onnx_definition *definition = name.size ? wf_onnx_find(t, name) : NULL;
        if (definition && definition->maker && !t->nodes[definition->maker - 1].started)
            return &t->nodes[definition->maker - 1];
    }
    return NULL;
}

static void translate_from(onnx_translator *t, onnx_node *next, waiting *stack) {
    for (size_t height = 0; (next || height > 0) && !wf_onnx_failed(t);) {
        if (next) {
            next->started = true;
            stack[height++] = (waiting){next, next->message};
        }
        if ((next = next_needed(t, &stack[height - 1])))
            continue;
        t->node = stack[--height].node;
        onnx_string kind = wf_pb_child(t->node->message, ONNX_NODE_OPERATOR);
        onnx_string name = wf_pb_child(t->node->message, ONNX_NODE_NAME);
        translate_node(t);
        if (wf_onnx_failed(t))
            wf_error_prefix(&t->graph.error, "%.*s (node %zu%s%.*s%s)", ONNX_SHOW(kind),
                            (size_t)(t->node - t->nodes), name.size ? " '" : "", ONNX_SHOW(name),
                            name.size ? "'" : "");
    }
    t->node = NULL;
}

void wf_onnx_translate_nodes(onnx_translator *t, wf_pb_message graph) {
    t->nodes = wf_onnx_allocate(t, t->node_count, sizeof *t->nodes);
    waiting *stack = wf_onnx_allocate(t, t->node_count, sizeof *stack);
    if (!t->nodes || !stack)
        return;
    for (size_t i = 0; i < t->node_count; i++)
        wf_pb_next_child(&graph, ONNX_GRAPH_NODE, &t->nodes[i].message);
    for (size_t i = 0; i < t->node_count; i++)
        if (!t->nodes[i].started)
            translate_from(t, &t->nodes[i], stack);
}
