/* The passes that read the caller's inputs, write its outputs, and gather values. */
#pragma once

#include "plan/families/families.h"

/* ---- gather.c ---- */

/* Adds the pass that expands an input, and returns its tensor. */
wf_arg wf_expand_input(wf_planner *p, wf_node_id id);

void wf_emit_gather(wf_planner *p, wf_node_id id); /* or a flattening */

/* Outputs claim their last steps before the other nodes are planned, and are emitted after them. */
typedef struct wf_output_step {
    wf_node_id source; /* the tensor that it reads */
    wf_node_id gather; /* or flattening, that it applies, if any */
    wf_node_id second; /* the other operand of that, if any */
    wf_layer chain[3]; /* or a 1x1 convolution and two dense layers, if `chained` */
    bool chained, softmax;
    bool picks; /* the output is a WF_OP_PICK of what the first three give */
} wf_output_step;

/* An output that is not chained, in a pass of its own. */
void wf_emit_output(wf_planner *p, const wf_output_step *step, uint32_t output);
bool wf_output_is_nhwc(const wf_planner *p, uint32_t output);
/* Whether it goes through output.cl, and so needs no table. */
bool wf_output_is_tiled(const wf_planner *p, const wf_output_step *step, uint32_t output);
/* Adds the indices of gather.cl for such an output, and returns their place. */
uint32_t wf_store_output_table(wf_planner *p, wf_store *store, const wf_output_step *step,
                               uint32_t output);

/* ---- formula.c ---- */

/* Whether the node is pointwise, and has been left for a later pass to compute. */
bool wf_formula_waits(const wf_planner *p, wf_node_id id);
/* Computes such a node, which must be a vector, straight into an output. */
void wf_emit_formula_output(wf_planner *p, wf_node_id id, uint32_t output);

/* ---- heads.c ---- */

void wf_claim_outputs(wf_planner *p, wf_output_step *steps);
void wf_emit_outputs(wf_planner *p, const wf_output_step *steps);
