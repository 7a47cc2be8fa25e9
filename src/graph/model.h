/* A finished graph, with what the public API tells about it. */
#pragma once

#include "graph/graph.h"

#include <stdatomic.h>

/* What a loader keeps to make the model for another board, where its graph cannot be replayed. */
typedef struct wf_recipe {
    void *source; /* NULL if there is none */
    wf_status (*make)(const void *source, uint32_t height, uint32_t width, wf_model **out,
                      wf_error *err);
    void (*destroy)(void *source);
} wf_recipe;

struct wf_model {
    atomic_uint references;
    wf_graph graph;
    wf_model *lender; /* of the graph's arrays, if it borrows them */
    wf_model *origin; /* whose recipe made it, if one did */
    wf_recipe recipe;
    wf_model_info info;
    wf_tensor_info inputs[WF_MAX_PORTS], outputs[WF_MAX_PORTS];
    char description[192];
};

/* Takes over the graph and clears it, on failure too; a failure while building is reported here.
 * Reads `format` (a string literal), `description`, `chess_input_format`, `any_board`, `katago` and
 * `channels_last` from `about`. */
wf_status wf_model_from_graph(wf_graph *graph, const wf_model_info *about, wf_model **out,
                              wf_error *err);

/* The same for a graph that borrows the arrays of `lender`, which also tells the rest. */
wf_status wf_model_from_borrower(wf_graph *graph, const wf_model *lender, wf_model **out,
                                 wf_error *err);

/* The part of a model that leads to a node. Its one output is the mean of that node's points. */
wf_status wf_model_up_to(const wf_model *model, wf_node_id last, wf_model **out, wf_error *err);

/* Adds a reference, which wf_model_destroy drops. */
wf_model *wf_model_retain(const wf_model *model);
