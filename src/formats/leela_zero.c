/* Leela Zero's text files. Each line is a tensor, and only their count and lengths give the shape.
 */
#include "formats/loaders.h"

#include "base/text.h"
#include "formats/tokens.h"
#include "graph/model.h"

#include <math.h>
#include <stdlib.h>
#include <winofuse/chess.h>

#define PLANES 18
#define HIDDEN 256
#define EPSILON 1e-5
#define FIXED_TENSORS 18
#define BLOCK_TENSORS 8
#define POLICY_BIAS_FROM_END 9
#define FIRST_LINE 2 /* that holds a tensor */

typedef struct loader {
    wf_graph graph;
    wf_tokens tokens; /* fails into the graph's error */
    WF_LIST(wf_array) tensors;
    uint32_t next; /* the first tensor that the graph has not taken */
} loader;

static bool failed(const loader *l) {
    return l->graph.error.status != WF_OK;
}

static void resize(loader *l, wf_array *array, size_t capacity) {
    float *data = realloc(array->data, capacity * sizeof *data);
    if (data)
        array->data = data;
    else
        wf_tokens_fail(&l->tokens, WF_NO_MEMORY, "out of memory for %zu weights", capacity);
}

static bool at_end_of_line(wf_tokens *t) {
    int next = wf_tokens_skip_space(t, false);
    if (next == wf_tokens_newline(t))
        t->at++;
    return next == wf_tokens_newline(t) || next == WF_END_OF_TEXT;
}

static wf_array read_line(loader *l) {
    wf_array line = {0};
    for (size_t capacity = 0; !at_end_of_line(&l->tokens);) {
        if (line.count == capacity)
            resize(l, &line, capacity = capacity ? 2 * capacity : 256);
        if (line.data && !failed(l))
            line.data[line.count++] = wf_tokens_float(&l->tokens);
    }
    if (line.count)
        resize(l, &line, line.count);
    return line;
}

static void read_tensors(loader *l) {
    while (wf_tokens_skip_space(&l->tokens, false) != WF_END_OF_TEXT) {
        wf_array line = read_line(l);
        /* Blank lines may end the file. */
        if (!line.count && wf_tokens_skip_space(&l->tokens, true) != WF_END_OF_TEXT)
            wf_tokens_fail(&l->tokens, WF_INVALID, "it is empty");
        if (l->tensors.count == WF_MAX_NODES)
            wf_tokens_fail(&l->tokens, WF_UNSUPPORTED, "the file has too many lines");
        if (failed(l))
            wf_error_prefix(&l->graph.error, "line %u", FIRST_LINE + l->tensors.count);
        if (failed(l) || !line.count || !wf_list_append(&l->tensors, line)) {
            if (line.count)
                wf_tokens_fail(&l->tokens, WF_NO_MEMORY, "out of memory for the file's lines");
            free(line.data);
        }
    }
}

static wf_array take(loader *l, size_t count, const char *what) {
    wf_array array = l->tensors.at[l->next];
    if (array.count != count)
        wf_tokens_fail(&l->tokens, WF_INVALID, "line %u should hold %zu %s, not %zu",
                       FIRST_LINE + l->next, count, what, array.count);
    l->tensors.at[l->next++] = (wf_array){0};
    return array;
}

static size_t values_of(const loader *l, wf_node_id x, bool whole_board) {
    wf_shape shape = failed(l) ? (wf_shape){0} : l->graph.nodes[x].shape;
    return whole_board ? wf_shape_elements(shape) : shape.channels;
}

/* A convolution, with its batch norm folded in. */
static wf_node_id unit(loader *l, wf_node_id x, uint32_t kernel, size_t outputs) {
    size_t row = values_of(l, x, false) * kernel * kernel;
    wf_array weights = take(l, outputs * row, "weights"), bias = take(l, outputs, "biases");
    wf_array mean = take(l, outputs, "means"), variance = take(l, outputs, "variances");
    for (size_t o = 0; o < outputs && !failed(l); o++) {
        if (variance.data[o] + EPSILON <= 0)
            wf_tokens_fail(&l->tokens, WF_INVALID, "line %u holds a negative variance",
                           FIRST_LINE + l->next - 1);
        double scale = 1 / sqrt(variance.data[o] + EPSILON);
        for (size_t i = o * row; i < (o + 1) * row; i++)
            weights.data[i] = (float)(weights.data[i] * scale);
        bias.data[o] = (float)(((double)bias.data[o] - mean.data[o]) * scale);
    }
    free(mean.data);
    free(variance.data);
    return wf_graph_conv(&l->graph, x, kernel, weights, bias);
}

static wf_node_id dense(loader *l, wf_node_id x, size_t outputs) {
    wf_array weights = take(l, outputs * values_of(l, x, true), "weights");
    return wf_graph_dense(&l->graph, x, weights, take(l, outputs, "biases"));
}

static wf_node_id relu(loader *l, wf_node_id x) {
    return wf_graph_activation(&l->graph, x, WF_ACT_RELU);
}

typedef struct sizes {
    uint32_t blocks, board;
    size_t channels;
} sizes;

/* False if the lines cannot be those of a network. */
static bool find_sizes(loader *l, sizes *out) {
    const wf_array *tensors = l->tensors.at;
    uint32_t count = l->tensors.count;
    if (count >= 2 && tensors[0].count >= tensors[1].count * 9 * WF_CHESS_PLANES)
        wf_tokens_fail(&l->tokens, WF_UNSUPPORTED,
                       "this is an old lc0 text network, which is not supported");
    if (count < FIXED_TENSORS || (count - FIXED_TENSORS) % BLOCK_TENSORS) {
        wf_tokens_fail(&l->tokens, WF_INVALID,
                       "a Leela Zero network has 19 lines and 8 more for each block, but this has "
                       "%u; is it truncated?",
                       count + 1);
        return false;
    }
    size_t moves = tensors[count - POLICY_BIAS_FROM_END].count;
    *out = (sizes){(count - FIXED_TENSORS) / BLOCK_TENSORS, (uint32_t)sqrt((double)moves),
                   tensors[1].count};
    if (out->board < 2 || (size_t)out->board * out->board + 1 != moves)
        wf_tokens_fail(&l->tokens, WF_INVALID,
                       "line %u holds %zu moves, which fits no square board",
                       FIRST_LINE + count - POLICY_BIAS_FROM_END, moves);
    return !failed(l);
}

static void build(loader *l, sizes s) {
    wf_graph *graph = &l->graph;
    wf_node_id x = wf_graph_input(graph, "planes", (wf_shape){PLANES, s.board, s.board});
    x = relu(l, unit(l, x, 3, s.channels));
    for (uint32_t i = 0; i < s.blocks; i++) {
        wf_node_id y = unit(l, relu(l, unit(l, x, 3, s.channels)), 3, s.channels);
        x = relu(l, wf_graph_add(graph, y, x));
    }
    wf_graph_output(graph, "policy",
                    dense(l, relu(l, unit(l, x, 1, 2)), (size_t)s.board * s.board + 1));
    wf_node_id hidden = relu(l, dense(l, relu(l, unit(l, x, 1, 1)), HIDDEN));
    wf_graph_output(graph, "value", dense(l, hidden, 1));
}

wf_status wf_leela_zero_load(wf_source *source, wf_model **out, wf_error *err) {
    loader l = {.tokens = {.source = source}};
    l.tokens.error = &l.graph.error;
    uint32_t version = wf_tokens_whole(&l.tokens);
    if (version != 1 && version != 2)
        wf_tokens_fail(&l.tokens, WF_UNSUPPORTED,
                       "Leela Zero format version %u is not supported, only versions 1 and 2",
                       version);
    /* The version is alone on its line, so what follows it shows how lines end. */
    l.tokens.cr_lines = !at_end_of_line(&l.tokens);
    read_tensors(&l);
    sizes s = {0};
    if (find_sizes(&l, &s))
        build(&l, s);
    for (uint32_t i = 0; i < l.tensors.count; i++)
        free(l.tensors.at[i].data);
    free(l.tensors.at);

    char description[sizeof(*out)->description];
    snprintf(description, sizeof description, "%zu filter%s, %u block%s, %ux%u; value for %s",
             s.channels, s.channels == 1 ? "" : "s", s.blocks, s.blocks == 1 ? "" : "s", s.board,
             s.board, version == 1 ? "the player to move" : "Black");
    wf_model_info about = {.format = "leela-zero", .description = description};
    return wf_model_from_graph(&l.graph, &about, out, err);
}
