/* A transformer's linear layers by CLBlast, on request. It wants its own layout in fp32 and has no
 * epilogue, so a layer is three passes. */
#include "plan/families/direct.h"

#include "common/pack_layout.h"

static void emit(wf_planner *p, wf_node_id id) {
    wf_layer layer = wf_match_layer(p, id, WF_TAKE_ALL & ~WF_TAKE_SE);
    wf_claim_layer(p, &layer);
    wf_shape in = wf_input_shape(p, id), out = wf_shape_at(p, id);
    uint32_t points = wf_shape_points(out), depth = wf_stride(in) * wf_taps_of(p, id);
    uint32_t align = p->caps.gemm_row_align, group = wf_plain_group(&p->caps);
    uint32_t columns = wf_round_up(wf_stride(out), p->caps.gemm_column_align);
    size_t rows = ((size_t)p->plan.max_batch * points + align - 1) / align * align;

    wf_pass pass = {.kernel = wf_add_plain_kernel(p, "vendor_in"),
                    .grid = {points, align, wf_ceil_div(align * depth / 4, group), 0},
                    .args = {wf_read_node(p, wf_node_at(p, id)->in[0])},
                    .bytes = wf_stored_bytes(p, in) + 4.0 * points * depth};
    wf_arg v = wf_new_tensor(p, 4 * rows * depth), m = wf_new_tensor(p, 4 * rows * columns);
    wf_add_arg(&pass, v);
    WF_ADD_VALUES(&pass, depth, align, points);
    wf_add_pass(p, pass, "transpose %u", depth);

    wf_store weights = wf_open_store(p, wf_owner_of(p, id), wf_family_role(VENDOR, 0));
    wf_store_weights(
        p, &weights, id,
        (wf_packing){.form = PACK_MATRIX_T, .out_stride = columns, .in_stride = wf_stride(in)});
    pass = (wf_pass){.kernel = WF_VENDOR_GEMM,
                     .args = {v, weights.arg, m},
                     .grid = {points, align, 1, 0},
                     .gemm = {1, 0, columns, depth, false, p->overrides.clblast},
                     .flops = 2.0 * points * depth * columns,
                     .bytes = 4.0 * points * (depth + columns),
                     .constant_bytes = (double)weights.bytes};
    wf_add_pass(p, pass, "products %u>%u clblast", depth, out.channels);
    p->schedule->uses_vendor_gemm = true;

    pass = (wf_pass){.kernel = wf_add_kernel(p, wf_plain_spec(p, "vendor_out"), 1, "%s",
                                             wf_window_defines(wf_square_window(1, 1, 0)).text),
                     .args = {m, wf_terms_constant(p, id, layer.scale_bias)},
                     .grid = {wf_stored_values(out) / 2, group, 1, 0},
                     .bytes = 4.0 * points * columns};
    wf_add_epilogue(p, &pass, &layer, true);
    WF_ADD_VALUES(&pass, wf_stride(out), 2 * layer.act + (layer.scale_bias != WF_NO_NODE), columns,
                  points);
    wf_add_pass(p, pass, "epilogue %u%s", out.channels, wf_epilogue_words(&layer).text);
}

static bool supports(const wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    return p->attends && p->params.gemm == WF_GEMM_CLBLAST && p->vendor_gemm && !p->use_mma &&
           (node->op == WF_OP_DENSE || (node->op == WF_OP_CONV && wf_is_pointwise(node->window)));
}

const wf_family wf_vendor_family = {"vendor", " vendor_in vendor_out ", WF_ON_PLAIN, supports, emit,
                                    NULL};
