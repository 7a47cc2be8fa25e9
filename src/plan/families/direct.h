/* Products by the kernels of cl/gemm, which other families use too. */
#pragma once

#include "plan/families/families.h"

/* Adds a pass under the name of a direct convolution or dense layer. */
void wf_add_direct_pass(wf_planner *p, wf_pass pass, const wf_layer *layer);

/* The sizes of a pass of conv.h. */
typedef struct wf_product {
    uint32_t x_stride, y_stride, height, width, rows_per_position;
    uint32_t products; /* 1, or the 36 of F(4x4,3x3) */
    wf_activation act;
    bool by_position; /* each position has a product of its own; on matrix instructions only */
} wf_product;

/* Puts those 36 on matrix instructions. The pass comes with v, the weights and m as its arguments.
 */
void wf_set_winograd_products(wf_planner *p, wf_pass *pass, uint32_t tiles, uint32_t depth,
                              uint32_t columns);

/* ---- warps.c: products on any vendor's matrix instructions ---- */

typedef struct wf_warp_config {
    wf_kernel_spec spec; /* its name, group and local bytes */
    uint32_t min_groups;
    uint32_t rows, columns; /* for each group */
    wf_defines defines;     /* the instructions and the split of the work */
} wf_warp_config;

wf_warp_config wf_choose_warps(const wf_planner *p, wf_product product);
/* Those of attention_tiled.cl, without its local bytes. */
wf_warp_config wf_attention_warps(const wf_planner *p, uint32_t value_width);

/* ---- panels.c: products without matrix instructions ---- */

/* The shapes of panels.h: rows by columns for each group. */
typedef enum wf_panels_shape {
    WF_PANELS_AUTO = 0,
    WF_PANELS_16X64,
    WF_PANELS_32X32,
    WF_PANELS_64X64,
    WF_PANELS_64X128,
    WF_PANELS_128X128,
    WF_PANELS_IN_SEAM, /* none: F(4x4,3x3) has its products in the seam's kernel */
    WF_PANELS_SHAPES
} wf_panels_shape;

typedef struct wf_panels {
    uint32_t group, across, tall, wide, depth; /* the defines of panels.h */
    uint32_t rows, columns;                    /* for each group */
    bool half_sums;
} wf_panels;

typedef struct wf_panels_need {
    uint32_t rows_per_position, columns, products;
    bool has_epilogue; /* the kernel does more than store the accumulators */
} wf_panels_need;

wf_panels wf_choose_panels(const wf_planner *p, wf_panels_need need);
/* For small products of any size, with sums in fp32. */
wf_panels wf_square_panels(const wf_planner *p);
uint32_t wf_add_panels_kernel(wf_planner *p, const char *name, wf_panels shape,
                              const char *defines);

/* Whether wino_seam.cl should compute its own products. */
bool wf_products_fit_seam(const wf_planner *p, wf_shape in, wf_shape out);

/* Sets the kernel and the grid of a pass of conv.h that has one product. */
void wf_set_portable_kernel(wf_planner *p, wf_pass *pass, wf_product product, wf_window window);
