/* Attention, for a family that computes the queries, keys and values itself. */
#pragma once

#include "plan/families/families.h"

/* Where those three lie: each in a tensor, from some channel on. The queries start at 0. */
typedef struct wf_projections {
    wf_arg tensors[3];
    uint32_t strides[3], firsts[3];
} wf_projections;

/* Adds `scale` and `bias_scale`, in base 2. */
void wf_add_attention_scales(wf_pass *pass, const wf_node *node);

void wf_emit_attention(wf_planner *p, wf_node_id id, wf_projections in);
