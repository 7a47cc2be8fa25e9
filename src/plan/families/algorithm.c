/* Picks the algorithm of each convolution. */
#include "plan/families/board.h"
#include "plan/families/tower.h"

#define MOST_TILED_PRODUCTS 580.0 /* in a cycle, as conv_tiled.cl does on an H100 */

/* F(4x4,3x3) has half the products of F(4,3), but goes through memory four times. So it wins on
 * wide layers, and sooner where products are slow. It also has twice the weights, which bound small
 * batches; all plans of a net make the same choice, so that they share theirs. On Hopper, which has
 * no rates in `caps`, it needs the vendor's GEMM. */
static bool rows_are_faster(const wf_planner *p, double in, double out) {
    if (p->caps.matrix_rate ? p->params.max_batch < 32 : !p->vendor_gemm)
        return true;
    wf_rates r = wf_rates_of(p);
    double products = p->vendor_gemm ? r.products : fmin(r.products, MOST_TILED_PRODUCTS);
    return 276 * in * out / r.products < 144 * in * out / products + 640 * (in + out) / r.memory;
}

static uint32_t choose_for_3x3(const wf_planner *p, wf_node_id conv) {
    wf_shape shape = wf_node_at(p, conv)->shape;
    if (p->params.algorithm != WF_ALGORITHM_AUTO)
        return p->params.algorithm;
    bool wants_two_kernels =
        p->params.fusion == WF_FUSION_OFF || *wf_vendor_gemm_name(p->params.gemm) != '\0';
    /* On small or ragged boards, most of each tile is wasted. */
    bool rows_pay = 18 * wf_position_columns(shape) < 9 * wf_shape_points(shape);
    if (!wants_two_kernels && rows_pay && (wf_suits_tower(p, shape) || wf_suits_board(p, shape)) &&
        rows_are_faster(p, wf_input_shape(p, conv).channels, shape.channels))
        return WF_ALGORITHM_WINOGRAD_1D;
    uint32_t tiles = wf_ceil_div(shape.height, 4) * wf_ceil_div(shape.width, 4);
    return 36 * tiles < 6 * wf_shape_points(shape) ? WF_ALGORITHM_WINOGRAD : WF_ALGORITHM_DIRECT;
}

/* A 1x1 convolution stays in the layouts of board.cl if its input comes from there. */
static bool follows_board(const wf_planner *p, const wf_node *node) {
    return wf_is_on_board(p, node->in[0]) && node->shape.channels >= 32;
}

uint32_t wf_choose_algorithm(const wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    if (node->op != WF_OP_CONV)
        return node->op == WF_OP_DENSE ? WF_ALGORITHM_DIRECT : WF_ALGORITHM_AUTO;
    if (wf_is_conv3(node))
        return choose_for_3x3(p, id);
    return node->kernel == 1 && follows_board(p, node) ? WF_ALGORITHM_WINOGRAD_1D
                                                       : WF_ALGORITHM_DIRECT;
}

void wf_check_algorithm(wf_planner *p) {
    if (p->params.algorithm != WF_ALGORITHM_WINOGRAD_1D)
        return;
    if (!p->use_ptx)
        wf_refuse(p, WF_UNSUPPORTED,
                  "algorithm winograd1d needs fp16 and matrix instructions of NVIDIA's");
    if (p->params.fusion == WF_FUSION_OFF)
        wf_refuse(p, WF_UNSUPPORTED, "algorithm winograd1d has no unfused form");
    for (wf_node_id id = 0; id < p->graph->node_count; id++) {
        const wf_node *node = wf_node_at(p, id);
        if (wf_is_conv3(node) && !wf_suits_tower(p, node->shape) && !wf_suits_board(p, node->shape))
            wf_refuse(p, WF_UNSUPPORTED, "algorithm winograd1d has no kernel for a board of %ux%u",
                      node->shape.height, node->shape.width);
    }
}
