/* Attention, for a family that computes the queries, keys and values itself. */
#pragma once

#include "plan/families/families.h"

/* Where those three lie: each in a tensor, from some channel on. The queries start at 0. */
typedef struct wf_projections {
    wf_arg tensors[3];
    uint32_t strides[3], firsts[3];
} wf_projections;

void wf_emit_attention(wf_planner *p, wf_node_id id, wf_projections in);
