/* The model's inputs and outputs, and their names. */
#include "onnx/translator.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define NAME_BYTES sizeof(((wf_port *)0)->name)
#define SUFFIX_BYTES 2 /* "_2" */
#define FILE_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-."

/* lc0's heads take the names that they have in its own files. */
#define ALIAS(name, ours)                                                                          \
    { (const uint8_t *)(name), sizeof(name) - 1, ours }
static const wf_onnx_alias usual_aliases[] = {
    ALIAS("/output/wdl", "value"), ALIAS("/output/mlh", "moves_left"), {0}};

/* What follows the last slash, made safe as the name of a file. */
static void shorten(const onnx_translator *t, onnx_string name, const char *otherwise,
                    char out[NAME_BYTES]) {
    size_t start = name.size, length = 0;
    while (start > 0 && name.data[start - 1] != '/')
        start--;
    for (; start + length < name.size && length < NAME_BYTES - 1 - SUFFIX_BYTES; length++) {
        char c = (char)name.data[start + length];
        bool safe = c && strchr(FILE_NAME_CHARACTERS, c) && (length > 0 || c != '.');
        out[length] = (char)(safe ? c : '_');
    }
    snprintf(out + length, NAME_BYTES - length, "%s", length ? "" : otherwise);
    for (const wf_onnx_alias *a = t->aliases ? t->aliases : usual_aliases; a->ours; a++)
        if (a->size && wf_onnx_compare(name, (onnx_string){a->name, a->size, NULL}) == 0)
            snprintf(out, NAME_BYTES, "%s", a->ours);
}

/* On macOS and Windows, names that differ only in case are one file. */
static bool is_taken(const wf_port *ports, uint32_t count, const char *name) {
    for (uint32_t i = 0; i < count; i++)
        if (strcasecmp(ports[i].name, name) == 0)
            return true;
    return false;
}

static void make_unique(const wf_port *ports, uint32_t count, char name[NAME_BYTES]) {
    size_t length = strlen(name);
    for (char digit = '2'; is_taken(ports, count, name); digit++)
        snprintf(name + length, NAME_BYTES - length, "_%c", digit);
}

static void set_batch(onnx_translator *t, int64_t first_dim) {
    int64_t batch = first_dim > 0 ? first_dim : ONNX_ANY_BATCH;
    if (first_dim > WF_MAX_BATCH)
        wf_onnx_set_error(t, WF_UNSUPPORTED, "a fixed batch may be %d at most", WF_MAX_BATCH);
    if (t->batch && t->batch != batch)
        wf_onnx_set_error(t, WF_UNSUPPORTED, "its batch differs from that of the first input");
    t->batch = batch;
}

/* Fills in a dynamic height and width. */
static void close_board(onnx_translator *t, onnx_ints *dims) {
    bool channels_last =
        dims->count == 4 && dims->at[1] <= 0 && dims->at[2] <= 0 && dims->at[3] > 0;
    uint32_t first = dims->count < 3 ? dims->count : channels_last ? 1 : dims->count - 2;
    for (uint32_t i = 1; i < dims->count; i++) {
        if (dims->at[i] > 0)
            continue;
        if (i < first)
            wf_onnx_set_error(
                t, WF_UNSUPPORTED,
                "dimension %u is dynamic; only the batch, the height and the width may be", i);
        dims->at[i] = i == first ? t->height : t->width;
        t->open_board = true;
        t->channels_last |= channels_last;
    }
}

/* For one position. */
static onnx_value *read_input_shape(onnx_translator *t, wf_pb_message port) {
    wf_pb_message type = wf_pb_child(wf_pb_child(port, ONNX_PORT_TYPE), ONNX_TYPE_TENSOR);
    wf_pb_message shape = wf_pb_child(type, ONNX_TYPE_SHAPE), dim;
    uint64_t element = wf_pb_varint(type, ONNX_TYPE_ELEMENT);
    size_t rank = wf_onnx_count_children(shape, ONNX_SHAPE_DIM);
    if (!wf_onnx_is_real_type(element) && !wf_onnx_is_whole_type(element))
        wf_onnx_set_error(t, WF_UNSUPPORTED, "it has data type %llu instead of numbers or bool",
                          (unsigned long long)element);
    if (rank < 1 || rank > 4)
        wf_onnx_set_error(t, WF_UNSUPPORTED,
                          "it has %zu dimensions instead of the batch and up to 3 more", rank);
    onnx_ints dims = {0};
    while (wf_pb_next_child(&shape, ONNX_SHAPE_DIM, &dim))
        dims.at[dims.count++] = (int64_t)wf_pb_varint(dim, ONNX_DIM_VALUE);
    set_batch(t, dims.at[0]);
    dims.at[0] = 1;
    close_board(t, &dims);
    onnx_value *x = wf_onnx_value(t, ONNX_VIEW, &dims);
    if (x)
        x->whole = wf_onnx_is_whole_type(element);
    return x;
}

static void add_input(onnx_translator *t, wf_pb_message port, onnx_definition *definition) {
    onnx_value *x = read_input_shape(t, port);
    if (!x)
        return;
    wf_shape shape = wf_onnx_natural_shape(x);
    if (x->dims.count == 3)
        shape = (wf_shape){1, (uint32_t)x->dims.at[1], (uint32_t)x->dims.at[2]};
    char name[NAME_BYTES];
    shorten(t, definition->name, "input", name);
    make_unique(t->graph.inputs, t->graph.input_count, name);
    x->node = wf_graph_input(&t->graph, name, shape);
    if (x->node != WF_NO_NODE)
        t->graph.inputs[t->graph.input_count - 1].binary = x->whole;
    definition->value = x;
}

/* The program's contract: a lone input, or the only board among several, is called `planes`. */
static void name_planes(wf_graph *graph) {
    wf_port *chosen = graph->inputs;
    uint32_t boards = 0;
    for (uint32_t i = 0; i < graph->input_count; i++) {
        if (wf_shape_points(graph->nodes[graph->inputs[i].node].shape) > 1) {
            chosen = &graph->inputs[i];
            boards++;
        }
    }
    if ((graph->input_count == 1 || boards == 1) &&
        !is_taken(graph->inputs, graph->input_count, "planes"))
        snprintf(chosen->name, sizeof chosen->name, "planes");
}

void wf_onnx_add_inputs(onnx_translator *t, wf_pb_message graph) {
    for (wf_pb_message port; wf_pb_next_child(&graph, ONNX_GRAPH_INPUT, &port);) {
        onnx_definition *definition = wf_onnx_find(t, wf_pb_child(port, ONNX_PORT_NAME));
        if (!definition || definition->value) /* initializers may be listed too */
            continue;
        add_input(t, port, definition);
        if (wf_onnx_failed(t))
            wf_error_prefix(&t->graph.error, "input '%.*s'", ONNX_SHOW(definition->name));
    }
    if (t->graph.input_count == 0)
        wf_onnx_set_error(t, WF_INVALID, "the model has no input");
    name_planes(&t->graph);
}

static void add_output(onnx_translator *t, onnx_string full_name, onnx_value *y) {
    /* With a fixed batch of 1, the batch's axis may have been squeezed away. */
    uint32_t first = y->dims.count > 0 && y->dims.at[0] == 1, rank = y->dims.count - first;
    uint32_t dims[3] = {(uint32_t)y->count};
    for (uint32_t i = 0; i < rank && rank <= WF_COUNT(dims); i++)
        dims[i] = (uint32_t)y->dims.at[first + i];
    char name[NAME_BYTES];
    shorten(t, full_name, "output", name);
    make_unique(t->graph.outputs, t->graph.output_count, name);
    wf_node_id node = y->data ? wf_onnx_place(t, y, wf_onnx_natural_shape(y)) : y->node;
    wf_graph_output_as(&t->graph, name, node, rank >= 1 && rank <= WF_COUNT(dims) ? rank : 1, dims);
}

void wf_onnx_add_outputs(onnx_translator *t, wf_pb_message graph) {
    for (wf_pb_message port; wf_pb_next_child(&graph, ONNX_GRAPH_OUTPUT, &port);) {
        onnx_string name = wf_pb_child(port, ONNX_PORT_NAME);
        onnx_value *y = wf_onnx_look_up(t, name);
        if (y && wf_onnx_is_constant(y))
            wf_onnx_set_error(t, WF_UNSUPPORTED, "it does not depend on the input");
        else if (y && wf_onnx_has_batch(t, y) &&
                 (wf_onnx_product(&y->dims, 0, y->dims.batch_axis) > 1 || y->dims.batch_restarts))
            wf_onnx_set_error(t, WF_UNSUPPORTED, "its batch is not its first dimension");
        else if (y && y->kind == ONNX_VIEW)
            add_output(t, name, y);
        else if (y)
            wf_onnx_need(y);
        if (wf_onnx_failed(t))
            wf_error_prefix(&t->graph.error, "output '%.*s'", ONNX_SHOW(name));
    }
}
