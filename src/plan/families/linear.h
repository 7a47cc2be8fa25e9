/* The kernels of cl/linear: their tensors, their weights and their shapes. */
#pragma once

#include "plan/families/rates.h"

#include "linear/layout.h"

/* Other networks have few 1x1 convolutions, and those share launches with their neighbours. */
static inline bool wf_linear_family_runs(const wf_planner *p) {
    return p->use_ptx && (p->attends || p->separates) && p->params.algorithm != WF_ALGORITHM_DIRECT;
}

/* ---- linear_rows.c ---- */

/* A 1x1 convolution or a dense layer. */
bool wf_is_linear(const wf_planner *p, wf_node_id id);

/* The norm of each point of `id`, if a linear layer reads that. */
wf_node_id wf_foldable_norm(const wf_planner *p, wf_node_id id);

/* The norm gets a pass only if some reader is no linear layer. */
void wf_fold_norm(wf_planner *p, wf_node_id id);

/* An input or a skip, as the kernels take it. */
typedef struct wf_rows {
    wf_arg tensor, statistics;
    uint32_t kind, turns; /* as in layout.h and rows.h; 0 if there are no statistics */
    wf_node_id norm;      /* that the reader must apply */
    float epsilon;
    bool blocked;
} wf_rows;

/* For a reader that takes `points` as one row. If it is `scaled`, it wants statistics anyway. */
wf_rows wf_read_rows(wf_planner *p, wf_node_id id, uint32_t points, bool scaled);

/* The `blocked` of blocks.h that suits the readers of the layer's result and sum. */
uint32_t wf_blocking_of(const wf_planner *p, const wf_layer *layer);

wf_arg wf_write_rows(wf_planner *p, wf_node_id id, uint32_t blocked);

/* Null unless some reader has a use for them. */
wf_arg wf_write_statistics(wf_planner *p, wf_node_id id, uint32_t parts);

/* ---- linear_weights.c ---- */

/* Up to three layers of one input whose outputs are the columns of one product. */
typedef struct wf_columns {
    wf_node_id layers[3];
    uint32_t count;
    uint32_t run;    /* the outputs that each gives in its turn; 0 for all of them, padded to 16 */
    wf_node_id norm; /* that is folded into the weights, or WF_NO_NODE */
    uint32_t form;   /* as in layout.h */
} wf_columns;

uint32_t wf_column_count(const wf_planner *p, const wf_columns *c);

/* The values of one row of the layer's input, as it is stored. */
uint32_t wf_row_depth(const wf_planner *p, wf_node_id layer);

/* The constant of layout.h. It adds the product's operations and weights to the pass's costs. */
wf_arg wf_linear_constant(wf_planner *p, const wf_columns *c, wf_pass *pass);

/* ---- linear_shapes.c ---- */

/* Rows by columns for each group. The tall ones, for mma.sync, give one warpgroup 128 rows. */
typedef enum wf_linear_shape {
    WF_LINEAR_AUTO = 0,
    WF_LINEAR_64X32,
    WF_LINEAR_64X64,
    WF_LINEAR_64X96,
    WF_LINEAR_64X128,
    WF_LINEAR_64X192,
    WF_LINEAR_128X128,
    WF_LINEAR_128X192,
    WF_LINEAR_128X256,
    WF_LINEAR_TALL_96,
    WF_LINEAR_TALL_128,
    WF_LINEAR_SHAPES
} wf_linear_shape;

typedef struct wf_linear_need {
    uint32_t rows_per_position, depth, columns;
    uint32_t unit;       /* a group's columns must be a multiple of this */
    uint32_t head_bytes; /* of local memory, for each warpgroup and unit, if the units are heads */
    uint32_t column_cycles; /* of the epilogue, for a warpgroup's 64 rows */
    bool fp8, blocked;
} wf_linear_need;

typedef struct wf_linear_config {
    wf_kernel_spec spec; /* but for its name */
    wf_grid grid;
    uint32_t columns; /* for each group; 0 if no shape fits the device */
    bool staged;
    wf_defines defines; /* the shape, and those of stream.h */
} wf_linear_config;

wf_linear_config wf_choose_linear(const wf_planner *p, wf_linear_need need);

/* For feed_forward.cl. `columns` is 0 where separate passes are faster. */
wf_linear_config wf_choose_feed_forward(const wf_planner *p, uint32_t rows_per_position,
                                        uint32_t width, uint32_t expanded);
