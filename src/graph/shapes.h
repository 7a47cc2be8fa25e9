/* The rules that nodes and ports must keep, and the shapes that follow from them. */
#pragma once

#include "graph/graph.h"

/* These record the first failure only. The second is for the limits of graph/limits.h. */
#define WF_REQUIRE(graph, ...) WF_CHECK_GRAPH(graph, WF_INVALID, __VA_ARGS__)
#define WF_LIMIT(graph, ...) WF_CHECK_GRAPH(graph, WF_UNSUPPORTED, __VA_ARGS__)
#define WF_CHECK_GRAPH(graph, failure, condition, ...)                                             \
    do {                                                                                           \
        if ((graph)->error.status == WF_OK && !(condition))                                        \
            wf_error_set(&(graph)->error, failure, 0, __VA_ARGS__);                                \
    } while (0)

void wf_check_size(wf_graph *graph, wf_shape shape);

/* Checks a node against its operands, and sets its shape. An input, a constant or a gather
 * brings its own shape, and a slice its channels. */
void wf_infer_shape(wf_graph *graph, wf_node *node);

void wf_check_port(wf_graph *graph, const char *name, const wf_port *port);
