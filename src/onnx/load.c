/* Reads the file and its weights, and translates it for a board. A model whose height and width are
 * dynamic keeps the file, and is translated again for each other board. */
#include "builder/finish.h"
#include "onnx/translator.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_OPSET 7
#define LAST_OPSET 29
#define FIRST_READ_BYTES 65536

/* A model that leaves its board open loads with the first of these that its layers fit. */
static const uint32_t boards[][2] = {{8, 8},   {19, 19}, {9, 9}, {15, 15}, {6, 7}, {11, 11},
                                     {13, 13}, {10, 9},  {7, 7}, {6, 6},   {5, 5}, {3, 3}};

/* Once it is read, translations only copy from it. */
typedef struct onnx_file {
    uint8_t *data; /* NULL if it is the caller's */
    wf_pb_message graph;
    onnx_translator start; /* with the names and the initializers */
} onnx_file;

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

static void free_memory(onnx_translator *t) {
    for (uint32_t i = 0; i < t->blocks.count; i++)
        free(t->blocks.at[i]);
    free(t->blocks.at);
    free(t->external_files.at);
    free(t->traits.at);
}

static void free_file(void *source) {
    onnx_file *file = source;
    free_memory(&file->start);
    free(file->data);
    free(file);
}

static void read_file(onnx_file *file, const uint8_t *data, size_t size, const char *path) {
    onnx_translator *t = &file->start;
    wf_pb_message model = {data, size, &t->graph.error};
    t->budget = WF_ONNX_ALLOWANCE_BYTES;
    wf_onnx_earn(t, size);
    char *own_path = path ? wf_onnx_allocate(t, strlen(path) + 1, 1) : NULL;
    t->path = own_path ? memcpy(own_path, path, strlen(path) + 1) : NULL;
    file->graph = wf_pb_child(model, ONNX_MODEL_GRAPH);
    if (t->graph.error.status == WF_INVALID)
        wf_error_set(&t->graph.error, WF_INVALID, 0, "this ONNX model is truncated or damaged");
    read_opset(t, model);
    wf_onnx_read_names(t, file->graph);
}

/* `*open` says whether the model leaves any of its board open. */
static wf_status translate(const onnx_file *file, const uint32_t board[2], bool *open,
                           wf_model **out, wf_error *err) {
    const onnx_translator *start = &file->start;
    onnx_translator t = {.graph.error = start->graph.error,
                         .path = start->path,
                         .aliases = start->aliases,
                         .opset = start->opset,
                         .height = board[0],
                         .width = board[1],
                         .budget = start->budget,
                         .external_bytes = start->external_bytes,
                         .definition_count = start->definition_count,
                         .node_count = start->node_count};
    wf_pb_message graph = {file->graph.data, file->graph.size, &t.graph.error};
    t.definitions = wf_onnx_allocate(&t, t.definition_count, sizeof *t.definitions);
    if (t.definitions) {
        memcpy(t.definitions, start->definitions, t.definition_count * sizeof *t.definitions);
        wf_onnx_add_inputs(&t, graph);
        wf_onnx_translate_nodes(&t, graph);
        wf_onnx_add_outputs(&t, graph);
        wf_onnx_report(&t);
        wf_onnx_mark_fills(&t);
    }
    free_memory(&t);
    *open = t.open_board;
    WF_TRY(wf_finish_graph(&t.graph, "onnx", out, err));
    (*out)->info.channels_last = t.channels_last;
    return WF_OK;
}

static wf_status on_board(const void *source, uint32_t height, uint32_t width, wf_model **out,
                          wf_error *err) {
    return translate(source, (uint32_t[]){height, width}, &(bool){0}, out, err);
}

/* If no board fits, the failure is that of the first. */
static wf_status on_some_board(const onnx_file *file, bool *open, wf_model **out, wf_error *err) {
    wf_error first = {0};
    wf_status status = translate(file, boards[0], open, out, &first);
    bool misfit = *open && status == WF_INVALID;
    for (size_t i = 1; misfit && i < WF_COUNT(boards); i++) {
        wf_error later = {0};
        status = translate(file, boards[i], open, out, &later);
        misfit = status == WF_INVALID;
        first = misfit ? first : later;
    }
    if (misfit)
        wf_error_prefix(&first,
                        "its height and width are dynamic, but no usual board fits; on 8x8");
    return status == WF_OK ? status : wf_fail(err, status, "%s", first.message);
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
    onnx_file *file = calloc(1, sizeof *file);
    if (!file)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for the model");
    size_t size = 0;
    bool open = false;
    wf_status status = read_all(source, &file->data, &size, err);
    if (status == WF_OK) {
        read_file(file, file->data, size, path);
        status = on_some_board(file, &open, out, err);
    }
    if (status != WF_OK || !open) {
        free_file(file);
        return status;
    }
    (*out)->info.any_board = 1;
    (*out)->recipe = (wf_recipe){file, on_board, free_file};
    return WF_OK;
}

wf_status wf_onnx_load_embedded(const uint8_t *data, size_t size, const wf_onnx_alias *aliases,
                                wf_model **out, wf_error *err) {
    onnx_file file = {.start.aliases = aliases};
    read_file(&file, data, size, NULL);
    wf_status status = on_board(&file, boards[0][0], boards[0][1], out, err);
    free_memory(&file.start);
    return status;
}
