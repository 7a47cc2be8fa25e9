/* Convolutions and dense layers as single matrix products. */
#include "plan/planner.h"

typedef struct mma_shape {
    uint32_t warp_rows, warp_columns, warps_down, warps_across, split, min_groups;
} mma_shape;

static mma_shape choose_mma_shape(const wf_planner *p, wf_product product) {
    const mma_shape wide = {64, 32, 2, 4, 1, 1}, narrow = {32, 32, 4, 1, 1, 3};
    const mma_shape split = {16, 16, 1, 1, 4, 4};
    uint64_t blocks = wf_ceil_div(p->plan.max_batch * product.rows_per_position, 128);
    blocks *= (uint64_t)product.products * wf_ceil_div(product.y_stride, 128);
    if (blocks * 4 < p->caps.compute_units)
        return split;
    return product.y_stride % 128 == 0 && blocks >= p->caps.compute_units ? wide : narrow;
}

void wf_set_product(wf_planner *p, wf_pass *pass, wf_product product) {
    uint32_t rows, columns;
    if (p->use_mma) {
        mma_shape s = choose_mma_shape(p, product);
        wf_kernel_spec spec = {.name = "conv_mma",
                               .group = 32 * s.warps_down * s.warps_across * s.split};
        pass->kernel = wf_add_kernel(
            p, spec, s.min_groups,
            "WARP_ROWS=%u WARP_COLUMNS=%u WARPS_DOWN=%u WARPS_ACROSS=%u SPLIT=%u ACT=%d",
            s.warp_rows, s.warp_columns, s.warps_down, s.warps_across, s.split, product.act);
        rows = s.warp_rows * s.warps_down;
        columns = s.warp_columns * s.warps_across;
    } else {
        uint32_t side = product.y_stride > 32 && wf_plain_group(&p->caps) == 256 ? 16 : 8;
        pass->kernel = wf_add_kernel(p, (wf_kernel_spec){.name = "conv", .group = side * side}, 1,
                                     "SIDE=%u ACT=%d", side, product.act);
        rows = columns = 4 * side;
    }
    pass->grid = (wf_grid){product.rows_per_position, rows,
                           product.products * wf_ceil_div(product.y_stride, columns)};
    const uint32_t values[] = {product.x_stride, product.y_stride, product.size,
                               product.height,   product.width,    product.rows_per_position};
    for (size_t i = 0; i < WF_COUNT(values); i++)
        pass->args[5 + i] = WF_VALUE(values[i]);
}

void wf_emit_direct(wf_planner *p, wf_node_id conv) {
    wf_layer layer = wf_match_layer(p, conv, WF_TAKE_SKIP | WF_TAKE_ACT);
    wf_claim_layer(p, &layer);
    const wf_node *node = wf_node_at(p, conv);
    wf_shape in = wf_input_shape(p, conv), out = node->shape;
    bool dense = node->op == WF_OP_DENSE;
    if (!dense && !node->kernel)
        wf_refuse(p, WF_UNSUPPORTED, "a convolution that changes the board has no kernel");

    wf_pass pass = {.flops = (double)wf_node_flops(p->graph, node),
                    .bytes = wf_stored_bytes(p, in) +
                             wf_stored_bytes(p, out) * (layer.skip == WF_NO_NODE ? 1 : 2),
                    .constant_bytes = (double)node->weights.count * wf_value_bytes(p)};
    pass.args[0] = wf_read_node(p, node->in[0]);
    pass.args[1] = wf_matrix_constant(p, conv);
    pass.args[2] = wf_bias_constant(p, conv);
    pass.args[3] = wf_read_node(p, layer.skip);
    pass.args[4] = wf_write_node(p, layer.result);
    wf_set_product(p, &pass,
                   (wf_product){.x_stride = dense ? wf_stored_values(in) : wf_stride(in),
                                .y_stride = wf_stride(out),
                                .size = dense ? 1 : node->kernel,
                                .height = out.height,
                                .width = out.width,
                                .rows_per_position = wf_shape_points(out),
                                .products = 1,
                                .act = layer.act});
    if (dense)
        wf_add_pass(p, pass, "dense %zu>%u", wf_shape_elements(in), out.channels);
    else
        wf_add_pass(p, pass, "direct %ux%u %u>%u", node->kernel, node->kernel, in.channels,
                    out.channels);
}
