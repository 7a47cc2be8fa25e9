/* Layers of board.cl: their shapes, and the forms in which they hand on their results. */
#ifndef WF_PLAN_BOARD_H
#define WF_PLAN_BOARD_H

#include "plan/planner.h"

/* In the order of the kernel's results. */
typedef enum wf_form {
    WF_FORM_TENSOR,
    WF_FORM_KEPT,
    WF_FORM_PLAIN,
    WF_FORM_TRANSFORMED
} wf_form;

typedef struct wf_board_layer {
    wf_shape shape; /* of its result */
    uint32_t inputs;
    uint32_t taps; /* 3, 1, or 0 for a seam alone */
    wf_activation act;
} wf_board_layer;

typedef struct wf_board_config {
    uint32_t group, blocks, chunk, stages, stage_steps, local_bytes;
    bool overlaps; /* the launch before it */
} wf_board_config;

static inline uint32_t wf_row_tiles(wf_shape shape) {
    return wf_ceil_div(shape.width, 4);
}

/* Of one position, with its row of zeros. */
static inline uint32_t wf_position_columns(wf_shape shape) {
    return (shape.height + 1) * wf_row_tiles(shape);
}

/* ---- choose_board.c ---- */

bool wf_suits_board(const wf_planner *p, wf_shape shape);

/* The fastest shape for a layer whose board wf_suits_board. */
wf_board_config wf_choose_board(const wf_planner *p, const wf_board_layer *layer);

/* ---- emit_board.c ---- */

/* Adds the pass that starts at a convolution, or at a gate on the result of such a pass. */
void wf_emit_board(wf_planner *p, wf_node_id first);

/* A node's value in some form. Asks the pass that computes it for that, or adds one to convert. */
wf_arg wf_read_form(wf_planner *p, wf_node_id id, wf_form form);

#endif
