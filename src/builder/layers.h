/* From the caller's arrays to nodes. These follow the conventions of the graph's own builders. */
#pragma once

#include "graph/graph.h"

#include <winofuse/builder.h>

/* Fails unless `x` is a node. The shape is a harmless one once the graph has failed. */
wf_shape wf_layers_shape(wf_graph *graph, wf_node_id x);

/* `padding` may be WF_PAD_HALF. */
wf_window wf_layers_window(uint32_t size, uint32_t stride, uint32_t padding);

wf_node_id wf_layers_conv(wf_graph *graph, wf_node_id x, uint32_t filters, wf_window window,
                          const wf_weights *weights);
wf_node_id wf_layers_dense(wf_graph *graph, wf_node_id x, uint32_t outputs,
                           const wf_weights *weights);
wf_node_id wf_layers_batch_norm(wf_graph *graph, wf_node_id x, const wf_batch_norm *norm);
wf_node_id wf_layers_activation(wf_graph *graph, wf_node_id x, uint32_t activation);
wf_node_id wf_layers_se(wf_graph *graph, wf_node_id x, const wf_weights *squeeze,
                        uint32_t activation, const wf_weights *excite);
wf_node_id wf_layers_block(wf_graph *graph, wf_node_id x, const wf_block *block,
                           uint32_t activation);

/* `op` is WF_OP_LAYER_NORM, WF_OP_RMS_NORM or WF_OP_POINT_AFFINE. */
wf_node_id wf_layers_affine(wf_graph *graph, wf_op op, wf_node_id x, wf_node_id mask,
                            wf_floats scale, wf_floats bias, float epsilon);
wf_node_id wf_layers_attention(wf_graph *graph, const wf_attention_params *given);

/* wf_finish_graph for a graph of these. */
wf_status wf_layers_finish(wf_graph *graph, wf_model **out, wf_error *err);
