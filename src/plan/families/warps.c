/* Picks conv_mma or conv_tiled, and its shape, for a product. */
#include "plan/families/direct.h"
#include "plan/families/rates.h"

#include <stdio.h>

#define TILED_LINE_BYTES 64 /* in one stage */

typedef struct block {
    uint32_t rows, columns;
} block;

typedef struct vendor {
    uint32_t wmma, xmx, lanes;
    block large, medium, least; /* of a warp whose lanes have 64 accumulators, 32, and 8 */
} vendor;

static vendor vendor_of(uint32_t matrix) {
    switch (matrix) {
    case WF_MATRIX_RDNA3: return (vendor){3, 0, 32, {64, 32}, {32, 32}, {16, 16}};
    case WF_MATRIX_RDNA4: return (vendor){4, 0, 32, {64, 32}, {32, 32}, {16, 16}};
    case WF_MATRIX_XMX8: return (vendor){0, 8, 8, {32, 16}, {16, 16}, {8, 8}};
    case WF_MATRIX_XMX16: return (vendor){0, 16, 16, {32, 32}, {32, 16}, {16, 8}};
    default: return (vendor){0, 0, 32, {64, 32}, {32, 32}, {16, 16}};
    }
}

static wf_warp_config direct_config(vendor v, block group, block warp, uint32_t split,
                                    uint32_t min_groups) {
    uint32_t warps = group.rows / warp.rows * (group.columns / warp.columns) * split;
    wf_warp_config c = {.spec = {.name = "conv_mma", .group = warps * v.lanes},
                        .min_groups = min_groups,
                        .rows = group.rows,
                        .columns = group.columns};
    snprintf(c.defines.text, sizeof c.defines.text,
             "WMMA=%u XMX=%u GROUP_ROWS=%u GROUP_COLUMNS=%u WARP_ROWS=%u WARP_COLUMNS=%u SPLIT=%u",
             v.wmma, v.xmx, group.rows, group.columns, warp.rows, warp.columns, split);
    return c;
}

static wf_warp_config tiled_config(const wf_planner *p, vendor v, uint32_t columns) {
    /* Without cp.async, loads wait in registers, and two groups leave none for them. */
    uint32_t min_groups = columns == 128 && p->schedule->matrix == WF_MATRIX_SM75 ? 1 : 2;
    wf_warp_config c =
        direct_config(v, (block){128, columns}, columns == 128 ? v.large : v.medium, 1, min_groups);
    c.spec.name = "conv_tiled";
    c.spec.half_sums = p->half_sums;
    uint32_t stage = (c.rows + c.columns) * TILED_LINE_BYTES;
    /* Two groups share a multiprocessor, as those of one warpgroup do. */
    c.spec.local_bytes = wf_pipeline_stages(p, 128, 4, stage, 0) * stage;
    return c;
}

wf_warp_config wf_choose_warps(const wf_planner *p, wf_product product) {
    vendor v = vendor_of(p->schedule->matrix);
    uint32_t cores = p->caps.compute_units;
    uint32_t rows = p->plan.max_batch * product.rows_per_position;
    uint64_t down = (uint64_t)product.products * wf_ceil_div(rows, 128);
    if (rows <= 32 || 4 * down * wf_ceil_div(product.y_stride, 128) < cores)
        return direct_config(v, v.least, v.least, 4, 4);

    if (product.by_position)
        return direct_config(v, (block){64, 64}, v.medium, 1, 3);

    /* Tiles must keep every core at work, and be at least three quarters full. */
    uint32_t padded = wf_round_up(product.y_stride, 64);
    for (uint32_t columns = 128; columns >= 64 && 4 * product.y_stride >= 3 * padded;
         columns /= 2) {
        wf_warp_config c = tiled_config(p, v, columns);
        if (padded % columns == 0 && down * (padded / columns) >= cores &&
            c.spec.group <= p->caps.max_group && c.spec.local_bytes <= p->caps.local_bytes)
            return c;
    }
    return direct_config(v, (block){128, 32}, v.medium, 1, 3);
}

wf_warp_config wf_attention_warps(const wf_planner *p, uint32_t value_width) {
    vendor v = vendor_of(p->schedule->matrix);
    /* Beside its scores, a lane of Intel's has registers for 32 channels. */
    uint32_t split = v.xmx ? wf_ceil_div(value_width, 32) : 1;
    wf_warp_config c = {
        .spec = {.name = "attention_tiled", .group = 64 / v.least.rows * v.lanes * split},
        .min_groups = 1,
        .rows = 64,
        .columns = value_width};
    snprintf(c.defines.text, sizeof c.defines.text, "WMMA=%u XMX=%u SPLIT=%u", v.wmma, v.xmx,
             split);
    return c;
}
