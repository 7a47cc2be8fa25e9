/* Reads the file, resolves its names, and takes its nodes in order. */
#include "formats/loaders.h"

#include "builder/finish.h"
#include "onnx/operators.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_OPSET 7
#define LAST_OPSET 23
#define FIRST_READ_BYTES 65536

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
    for (wf_pb_message child, name; wf_pb_next_child(&graph, child_field, &child);) {
        for (; wf_pb_next_child(&child, name_field, &name); t->definition_count++)
            if (t->definitions)
                t->definitions[t->definition_count].name = name;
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
    t->nodes = wf_onnx_allocate(t, t->node_count, sizeof *t->nodes);
    if (!t->definitions || !t->nodes)
        return false;
    list_all_names(t, graph);
    qsort(t->definitions, t->definition_count, sizeof *t->definitions, compare_definitions);
    return true;
}

static void read_initializers(onnx_translator *t, wf_pb_message graph) {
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

static void translate_nodes(onnx_translator *t, wf_pb_message graph) {
    wf_pb_message message;
    for (size_t i = 0; wf_pb_next_child(&graph, ONNX_GRAPH_NODE, &message); i++) {
        t->node = &t->nodes[i];
        t->node->message = message;
        onnx_string kind = wf_pb_child(message, ONNX_NODE_OPERATOR);
        onnx_string name = wf_pb_child(message, ONNX_NODE_NAME);
        translate_node(t);
        if (wf_onnx_failed(t))
            wf_error_prefix(&t->graph.error, "%.*s (node %zu%s%.*s%s)", ONNX_SHOW(kind), i,
                            name.size ? " '" : "", ONNX_SHOW(name), name.size ? "'" : "");
    }
    t->node = NULL;
}

static void read_opset(onnx_translator *t, wf_pb_message model) {
    if (!wf_pb_has(model, ONNX_MODEL_GRAPH))
        wf_onnx_set_error(t, WF_INVALID, "this ONNX model has no graph; it may be truncated");
    for (wf_pb_message opset; wf_pb_next_child(&model, ONNX_MODEL_OPSET, &opset);)
        if (wf_onnx_is_standard(wf_pb_child(opset, ONNX_OPSET_DOMAIN)))
            t->opset = (int64_t)wf_pb_varint(opset, ONNX_OPSET_VERSION);
    if (t->opset == 0)
        wf_onnx_set_error(t, WF_INVALID, "this ONNX model names no opset; it may be truncated");
    if (t->opset < FIRST_OPSET || t->opset > LAST_OPSET)
        wf_onnx_set_error(t, WF_UNSUPPORTED,
                          "ONNX opset %lld is not supported; export with one from %d to %d",
                          (long long)t->opset, FIRST_OPSET, LAST_OPSET);
}

static void translate_model(onnx_translator *t, wf_pb_message model) {
    wf_pb_message graph = wf_pb_child(model, ONNX_MODEL_GRAPH);
    if (wf_onnx_failed(t))
        wf_error_set(&t->graph.error, WF_INVALID, 0, "this ONNX model is truncated or damaged");
    read_opset(t, model);
    if (!index_graph(t, graph))
        return;
    read_initializers(t, graph);
    wf_onnx_add_inputs(t, graph);
    translate_nodes(t, graph);
    wf_onnx_add_outputs(t, graph);
    wf_onnx_report(t);
}

/* `*data` is the caller's to free, on failure too. */
static wf_status read_all(wf_source *source, uint8_t **data, size_t *size, wf_error *err) {
    for (size_t capacity = FIRST_READ_BYTES, got;; capacity += capacity / 2) {
        uint8_t *grown = realloc(*data, capacity);
        if (!grown)
            return wf_fail(err, WF_NO_MEMORY, "out of memory for %zu bytes of the file", capacity);
        *data = grown;
        WF_TRY(wf_source_read(source, grown + *size, capacity - *size, &got, err));
        *size += got;
        if (*size < capacity)
            return WF_OK;
    }
}

wf_status wf_onnx_load(wf_source *source, const char *path, wf_model **out, wf_error *err) {
    uint8_t *data = NULL;
    size_t size = 0;
    onnx_translator t = {.path = path, .budget = WF_ONNX_ALLOWANCE_BYTES};
    if (read_all(source, &data, &size, &t.graph.error) == WF_OK) {
        wf_onnx_earn(&t, size);
        translate_model(&t, (wf_pb_message){data, size, &t.graph.error});
    }
    for (uint32_t i = 0; i < t.blocks.count; i++)
        free(t.blocks.at[i]);
    free(t.blocks.at);
    free(t.external_files.at);
    free(data);
    return wf_finish_graph(&t.graph, "onnx", out, err);
}
