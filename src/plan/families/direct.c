/* Convolutions and dense layers as single matrix products. */
#include "plan/families/direct.h"

/* Sets the kernel and the grid, and adds the sizes. A pass with no terms has no epilogue. */
static void set_kernel(wf_planner *p, wf_pass *pass, wf_product product, wf_window window,
                       uint32_t y_width, bool scale_bias) {
    wf_defines defines = wf_window_defines(window);
    uint32_t epilogue = 2 * product.act + scale_bias;
    if (p->use_mma) {
        wf_warp_config c = wf_choose_warps(p, product);
        pass->kernel = wf_add_kernel(p, c.spec, c.min_groups, "%s EPILOGUE=%u BARE=%d %s%s",
                                     c.defines.text, epilogue, pass->args[2].kind == WF_ARG_NULL,
                                     defines.text, product.by_position ? " BY_POSITION=1" : "");
        pass->grid = (wf_grid){product.rows_per_position, c.rows,
                               product.products * wf_ceil_div(product.y_stride, c.columns), 0};
        if (product.by_position)
            pass->grid = (wf_grid){
                1, 1, wf_ceil_div(product.rows_per_position, c.rows) * pass->grid.copies, 0};
    } else {
        wf_set_portable_kernel(p, pass, product, window);
    }
    WF_ADD_VALUES(pass, product.y_stride, epilogue, product.x_stride, product.height, product.width,
                  y_width, product.rows_per_position);
}

void wf_set_winograd_products(wf_planner *p, wf_pass *pass, uint32_t tiles, uint32_t depth,
                              uint32_t columns) {
    wf_arg m = pass->args[2];
    pass->args[2] = WF_NO_BUFFER;
    WF_ADD_ARGS(pass, WF_NO_BUFFER, WF_NO_BUFFER, WF_NO_BUFFER, WF_NO_BUFFER, m);
    wf_product product = {.x_stride = depth,
                          .y_stride = columns,
                          .height = 1,
                          .width = 1,
                          .rows_per_position = tiles,
                          .products = 36};
    set_kernel(p, pass, product, wf_square_window(1, 1, 0), 1, false);
}

void wf_add_direct_pass(wf_planner *p, wf_pass pass, const wf_layer *layer) {
    const wf_node *node = wf_node_at(p, layer->conv);
    wf_shape in = wf_input_shape(p, layer->conv);
    if (node->op == WF_OP_DENSE)
        wf_add_pass(p, pass, "dense %zu>%u", wf_shape_elements(in), node->shape.channels);
    else
        wf_add_pass(p, pass, "direct %ux%u %u>%u%s", node->window.down.size,
                    node->window.across.size, in.channels, node->shape.channels,
                    wf_epilogue_words(layer).text);
}

/* The scores of one head are a product for each position, whose weights are its keys. */
static void emit_scores(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    wf_shape in = wf_input_shape(p, id);
    uint32_t points = wf_shape_points(in), place;
    wf_store store = wf_open_store(p, id, WF_ROLE_TERMS);
    float *terms = wf_store_owned(p, &store, 3 * sizeof(float) * points, &place);
    for (uint32_t i = 0; terms && i < 3 * points; i++)
        terms[i] = i / points == 1 ? node->scalar : 0;
    wf_pass pass = {.flops = (double)wf_node_flops(p->graph, node),
                    .bytes = 2 * wf_stored_bytes(p, in)};
    wf_add_arg(&pass, wf_read_node(p, node->in[0]));
    wf_add_arg(&pass, wf_read_node(p, node->in[1]));
    wf_add_arg(&pass, store.arg);
    wf_layer layer = wf_match_layer(p, id, 0);
    wf_add_epilogue(p, &pass, &layer, true);
    wf_product product = {.x_stride = wf_stride(in),
                          .y_stride = points,
                          .height = 1,
                          .width = 1,
                          .rows_per_position = points,
                          .products = 1,
                          .by_position = true};
    set_kernel(p, &pass, product, wf_square_window(1, 1, 0), 1, true);
    wf_add_pass(p, pass, "attention scores 1x%u", in.channels);
}

static void emit(wf_planner *p, wf_node_id conv) {
    if (wf_node_at(p, conv)->op == WF_OP_SCORES) {
        emit_scores(p, conv);
        return;
    }
    wf_layer layer = wf_match_layer(p, conv, WF_TAKE_ALL & ~WF_TAKE_SE);
    wf_claim_layer(p, &layer);
    const wf_node *node = wf_node_at(p, conv);
    wf_shape in = wf_input_shape(p, conv), out = node->shape;
    bool dense = node->op == WF_OP_DENSE;
    if (dense)
        in = (wf_shape){wf_stored_values(in), 1, 1};

    wf_pass pass = {.flops = (double)wf_node_flops(p->graph, node),
                    .bytes = wf_stored_bytes(p, in),
                    .constant_bytes = (double)node->weights.count * wf_value_bytes(p)};
    wf_add_arg(&pass, wf_read_node(p, node->in[0]));
    wf_add_arg(&pass, wf_matrix_constant(p, conv));
    wf_add_arg(&pass, wf_terms_constant(p, conv, layer.scale_bias));
    wf_add_epilogue(p, &pass, &layer, true);
    wf_product product = {.x_stride = wf_stride(in),
                          .y_stride = wf_stride(out),
                          .height = in.height,
                          .width = in.width,
                          .rows_per_position = wf_shape_points(out),
                          .products = 1,
                          .act = layer.act};
    set_kernel(p, &pass, product, dense ? wf_square_window(1, 1, 0) : node->window, out.width,
               layer.scale_bias != WF_NO_NODE);
    wf_add_direct_pass(p, pass, &layer);
}

static bool supports(const wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    return wf_choose_algorithm(p, id) == WF_ALGORITHM_DIRECT ||
           (p->use_mma && node->op == WF_OP_SCORES && node->groups == 1 &&
            node->shape.channels % 16 == 0);
}

const wf_family wf_direct_family = {
    "direct",
    " conv conv_split conv_mma conv_tiled ",
    WF_ON_ANY,
    supports,
    emit,
    WF_KNOBS(WF_KNOB("gemm_shape", overrides.shapes[WF_FAMILY_DIRECT], "16x64", "32x32", "64x64",
                     "64x128", "128x128", "in-seam"))};
