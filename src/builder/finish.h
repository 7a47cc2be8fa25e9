/* From a graph as its author wrote it to a model that the planner can fuse. */
#pragma once

#include "graph/model.h"

/* Folds each scaling into the layer before it, drops what no output needs, and numbers the rest so
 * that a layer's other operands come before its convolution. No step depends on the values of the
 * weights. Then as wf_model_from_graph. `format` is a string literal. */
wf_status wf_finish_graph(wf_graph *graph, const char *format, wf_model **out, wf_error *err);
