/* Finds the runs of nodes that one kernel can compute. */
#pragma once

#include "plan/planner.h"

/* A convolution or dense node and its epilogue, in the order of epilogue.h. Absent parts are
 * WF_NO_NODE. */
typedef struct wf_layer {
    wf_node_id conv;
    wf_node_id se1, se2; /* SE's dense nodes */
    wf_activation se_act;
    wf_node_id shift;      /* a vector to add */
    wf_node_id skip;       /* a tensor to add */
    wf_node_id sum;        /* the value so far, if others need it as well as `scale_bias` */
    wf_node_id scale_bias; /* the node itself */
    wf_activation act;
    wf_node_id mask;   /* a tensor */
    wf_node_id result; /* the last node */
    wf_node_id members[12];
    uint32_t member_count;
} wf_layer;

enum {
    WF_TAKE_SE = 1,
    WF_TAKE_SHIFT = 2,
    WF_TAKE_SKIP = 4,
    WF_TAKE_SCALE_BIAS = 8,
    WF_TAKE_ACT = 16,
    WF_TAKE_MASK = 32,
    WF_TAKE_ALL = 63
};

void wf_count_uses(wf_planner *p);

/* The node that makes the only use of `id`, if that is an `op`. */
wf_node_id wf_sole_user(const wf_planner *p, wf_node_id id, wf_op op);

/* The first unclaimed `op` that has `id` as its first operand. */
wf_node_id wf_first_user(const wf_planner *p, wf_node_id id, wf_op op);

/* An unclaimed 3x3 convolution of `id`. */
wf_node_id wf_next_conv3(const wf_planner *p, wf_node_id id);

/* The longest layer from `conv` with the parts in `take`. All its operands come before `conv`. */
wf_layer wf_match_layer(const wf_planner *p, wf_node_id conv, unsigned take);
void wf_claim_layer(wf_planner *p, const wf_layer *layer);

/* Adds EPILOGUE_TENSORS of epilogue.h to the pass's arguments and bytes. y is null unless `stored`.
 */
void wf_add_epilogue(wf_planner *p, wf_pass *pass, const wf_layer *layer, bool stored);

/* For the name of a pass: those of " shift", " skip" and " mask" that the layer has. */
typedef struct wf_words {
    char text[24];
} wf_words;
wf_words wf_epilogue_words(const wf_layer *layer);
