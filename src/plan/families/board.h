/* Layers of board.cl, and their shapes. */
#pragma once

#include "plan/families/rates.h"

/* The shapes of board.cl: channels for each group, and from one chunk of columns to all that fit.
 */
typedef enum wf_board_shape {
    WF_BOARD_AUTO = 0,
    WF_BOARD_64_SHORT,
    WF_BOARD_64_MEDIUM,
    WF_BOARD_64_LONG,
    WF_BOARD_128_LONG,
    WF_BOARD_SHAPES
} wf_board_shape;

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

/* Whether a pass of board.cl computes the node, and can store it in any form. */
bool wf_is_on_board(const wf_planner *p, wf_node_id id);

bool wf_suits_board(const wf_planner *p, wf_shape shape);

/* The fastest shape for a layer whose board wf_suits_board. */
wf_board_config wf_choose_board(const wf_planner *p, const wf_board_layer *layer);
