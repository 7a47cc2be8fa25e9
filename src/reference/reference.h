/* Walks a graph in plain C and double precision. It shares no arithmetic with the kernels. */
#ifndef WF_REFERENCE_H
#define WF_REFERENCE_H

#include "graph/graph.h"

/* Evaluates `batch` positions. There is one pointer for each of the graph's inputs and outputs.
 * `type` applies to inputs that have a board; vectors are float32. */
wf_status wf_reference_run(const wf_graph *graph, wf_input_type type, uint32_t batch,
                           const void *const *inputs, float *const *outputs, wf_error *err);

#endif
