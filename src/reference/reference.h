/* Walks a graph in plain C and double precision. It shares no arithmetic with the kernels. */
#pragma once

#include "graph/graph.h"

/* Evaluates `batch` positions. There is one pointer for each of the graph's inputs and outputs.
 * `type` applies to inputs that have a board; vectors are float32. */
wf_status wf_reference_run(const wf_graph *graph, wf_input_type type, uint32_t batch,
                           const void *const *inputs, float *const *outputs, wf_error *err);

typedef struct wf_reference_options {
    uint32_t threads; /* that share each large operation; the results do not depend on it */
    /* NULL, or called on the caller's thread with each node's values, position after position. */
    void (*watch)(void *user, wf_node_id id, const double *values);
    void *user;
} wf_reference_options;

wf_status wf_reference_run_with(const wf_graph *graph, wf_input_type type, uint32_t batch,
                                const void *const *inputs, float *const *outputs,
                                const wf_reference_options *options, wf_error *err);
