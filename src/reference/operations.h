/* The arithmetic of each graph operation, for one position. Tensors are [channel][point]. */
#pragma once

#include "graph/graph.h"
#include "reference/team.h"

typedef struct wf_operand {
    const double *data; /* NULL where the node has no such operand */
    wf_shape shape;
} wf_operand;

/* `y` overlaps no operand. The node is not an input. */
wf_status wf_reference_evaluate(const wf_node *node, const wf_operand in[WF_MAX_OPERANDS],
                                wf_team *team, double *y, wf_error *err);

wf_status wf_reference_conv(const wf_node *node, wf_operand x, wf_team *team, double *y,
                            wf_error *err);
void wf_reference_dense(const wf_node *node, wf_operand x, wf_team *team, double *y);
void wf_reference_norm(const wf_node *node, wf_operand x, wf_operand mask, wf_team *team,
                       double *y);

wf_status wf_reference_attention(const wf_node *node, const wf_operand in[WF_MAX_OPERANDS],
                                 wf_team *team, double *y, wf_error *err);

void wf_reference_function(const wf_node *node, const wf_operand in[WF_MAX_OPERANDS], double *y);
void wf_reference_statistic(const wf_node *node, wf_operand x, double *y);

/* Also a depthwise convolution, which is a pooling with weights. */
void wf_reference_pool(const wf_node *node, wf_operand x, double *y);
void wf_reference_global_pool(wf_pooling pooling, wf_operand x, double *y);
void wf_reference_masked_pool(const wf_node *node, wf_operand x, wf_operand mask, double *y);

/* Where tap `tap` of output `index` lies along an axis; it may be outside the board. */
static inline int64_t wf_span_place(wf_span span, size_t index, size_t tap) {
    return (int64_t)(index * span.stride + tap * (1 + span.gap)) - span.before;
}
