/* 3x3 convolutions by F(4x4,3x3): an input transform, the products, and the seam. */
#include "plan/families/direct.h"

#include "common/pack_layout.h"

#include <stdio.h>

#define PREFERRED_LOCAL_BYTES 32768 /* leaves room for several groups */

/* The layouts of wino_tile.h for one convolution. */
typedef struct wino_layout {
    uint32_t tiles, tile_align, m_stride;
    bool tiles_last, half;
} wino_layout;

typedef struct seam_shape {
    bool multiplies; /* it computes its own products */
    uint32_t block, pool_parts, local_bytes;
} seam_shape;

static wino_layout layout_of(const wf_planner *p, wf_shape out) {
    bool clblast = p->vendor_gemm == WF_GEMM_CLBLAST;
    return (wino_layout){
        .tiles = wf_ceil_div(out.height, 4) * wf_ceil_div(out.width, 4),
        .tile_align = p->vendor_gemm ? p->caps.gemm_row_align : 1,
        .m_stride = wf_round_up(wf_stride(out), p->vendor_gemm ? p->caps.gemm_column_align : 1),
        .tiles_last = clblast,
        /* CLBlast's fp16 GEMM also sums in fp16. */
        .half = p->schedule->half && !clblast};
}

/* Of one position. */
static double wino_bytes(wino_layout layout, uint32_t stride) {
    return 36.0 * layout.tiles * stride * (layout.half ? 2 : 4);
}

static wf_arg new_wino_tensor(wf_planner *p, wino_layout layout, uint32_t stride) {
    size_t rows = (size_t)p->plan.max_batch * layout.tiles + layout.tile_align - 1;
    rows -= rows % layout.tile_align;
    return wf_new_tensor(p, 36 * rows * stride * (layout.half ? 2 : 4));
}

static void format_layout(char *text, size_t size, wf_shape shape, wino_layout layout) {
    snprintf(text, size,
             "HEIGHT=%u WIDTH=%u STRIDE=%u M_STRIDE=%u TILE_ALIGN=%u TILES_LAST=%d WINO_HALF=%d",
             shape.height, shape.width, wf_stride(shape), layout.m_stride, layout.tile_align,
             layout.tiles_last, layout.half);
}

static wf_arg emit_input_transform(wf_planner *p, wf_node_id source) {
    wf_shape shape = wf_node_at(p, source)->shape;
    wino_layout layout = layout_of(p, shape);
    char defines[128];
    format_layout(defines, sizeof defines, shape, layout);
    wf_kernel_spec spec = {.name = "wino_in", .group = wf_plain_group(&p->caps)};
    wf_pass pass = {.kernel = wf_add_kernel(p, spec, 2, "%s", defines),
                    .grid = {layout.tiles * wf_stride(shape) / 2, spec.group, 1, 0},
                    .bytes = wf_stored_bytes(p, shape) + wino_bytes(layout, wf_stride(shape))};
    pass.args[0] = wf_read_node(p, source);
    pass.args[1] = new_wino_tensor(p, layout, wf_stride(shape));
    wf_add_pass(p, pass, "input transform %u", shape.channels);
    return pass.args[1];
}

/* The pass that multiplies `v` by a convolution's weights into a new tensor, but for its kernel.
 * Those three are its arguments. */
static wf_pass products_of(wf_planner *p, wf_node_id conv, wf_arg v) {
    wf_shape in = wf_input_shape(p, conv);
    wino_layout layout = layout_of(p, wf_shape_at(p, conv));
    bool by_input = layout.tiles_last || !(p->vendor_gemm || p->use_mma);
    wf_store weights = wf_open_store(p, conv, wf_family_role(WINOGRAD2D, 0));
    wf_store_weights(p, &weights, conv,
                     (wf_packing){.to_half = layout.half,
                                  .form = by_input ? PACK_WINOGRAD_T : PACK_WINOGRAD,
                                  .out_stride = layout.m_stride,
                                  .in_stride = wf_stride(in)});
    return (wf_pass){.flops = 72.0 * layout.tiles * wf_stride(in) * layout.m_stride,
                     .bytes = wino_bytes(layout, wf_stride(in) + layout.m_stride),
                     .constant_bytes = (double)weights.bytes,
                     .args = {v, weights.arg, new_wino_tensor(p, layout, layout.m_stride)}};
}

static void emit_products(wf_planner *p, wf_node_id conv, wf_pass pass) {
    wf_shape in = wf_input_shape(p, conv), out = wf_node_at(p, conv)->shape;
    wino_layout layout = layout_of(p, out);
    if (p->vendor_gemm) {
        pass.kernel = WF_VENDOR_GEMM;
        pass.grid = (wf_grid){layout.tiles, layout.tile_align, 1, 0};
        pass.gemm = (wf_vendor_product){
            36, 0, layout.m_stride, wf_stride(in), layout.half, p->overrides.clblast};
        p->schedule->uses_vendor_gemm = true;
    } else if (p->use_mma) {
        wf_set_winograd_products(p, &pass, layout.tiles, wf_stride(in), layout.m_stride);
    } else {
        wf_panels s =
            wf_choose_panels(p, (wf_panels_need){layout.tiles, layout.m_stride, 36, false});
        pass.kernel = wf_add_panels_kernel(p, "gemm", s, "");
        pass.grid =
            (wf_grid){layout.tiles, s.rows, 36 * wf_ceil_div(layout.m_stride, s.columns), 0};
        WF_ADD_VALUES(&pass, wf_stride(in), layout.m_stride, layout.tiles);
    }
    wf_add_pass(p, pass, "products %u>%u %s", in.channels, out.channels,
                p->vendor_gemm ? wf_vendor_gemm_name(p->vendor_gemm) : "native");
}

/* Sizes the seam of wino_seam.cl to the device's local memory; false if it cannot fit. The
 * caller has set `multiplies`. */
static bool fit_seam(const wf_planner *p, wf_shape shape, uint32_t se_width, bool fuse,
                     seam_shape *out) {
    uint32_t tiles = layout_of(p, shape).tiles, stride = wf_stride(shape);
    uint32_t group = wf_plain_group(&p->caps), se_stride = wf_round_up(se_width, 16);
    uint32_t block = out->multiplies && !se_width ? 16 : 128, pool_parts = tiles < 4 ? tiles : 4;
    while (block > 32 && (block / 2 >= stride || tiles * block / 4 >= group))
        block /= 2;
    for (;;) {
        uint64_t scratch = fuse ? (uint64_t)wf_shape_points(shape) * block * wf_value_bytes(p) : 0;
        uint64_t pooled = se_width ? wf_max(pool_parts * stride, wf_max(group, se_stride)) : 0;
        uint64_t bytes = (se_width ? 4 * (2 * (uint64_t)stride + se_stride) : 0) +
                         (scratch > 4 * pooled ? scratch : 4 * pooled);
        bool smallest = block == 16 && pool_parts == 1;
        if (bytes <= p->caps.local_bytes && (bytes <= PREFERRED_LOCAL_BYTES || smallest)) {
            *out = (seam_shape){out->multiplies, block, pool_parts, (uint32_t)bytes};
            return true;
        }
        if (smallest)
            return false;
        if (block > 16 && (scratch > 4 * pooled || pool_parts == 1))
            block /= 2;
        else
            pool_parts--;
    }
}

static uint32_t se_width_of(const wf_planner *p, const wf_layer *layer) {
    return layer->se1 == WF_NO_NODE ? 0 : wf_node_at(p, layer->se1)->shape.channels;
}

/* `next` is the convolution whose input it transforms, if any. */
static void emit_seam(wf_planner *p, const wf_layer *layer, const wf_pass *products,
                      wf_node_id next, seam_shape seam) {
    wf_shape shape = wf_node_at(p, layer->conv)->shape;
    wino_layout layout = layout_of(p, shape);
    uint32_t se = se_width_of(p, layer), stride = wf_stride(shape);
    bool fuse = next != WF_NO_NODE, result = p->nodes[layer->result].uses > fuse;
    bool skip = layer->skip != WF_NO_NODE, sum = layer->sum != WF_NO_NODE;
    bool shift = layer->shift != WF_NO_NODE, mask = layer->mask != WF_NO_NODE;

    char defines[128];
    format_layout(defines, sizeof defines, shape, layout);
    wf_kernel_spec spec = {
        .name = "wino_seam", .group = wf_plain_group(&p->caps), .local_bytes = seam.local_bytes};
    wf_pass pass = {.kernel = wf_add_kernel(
                        p, spec, 2,
                        "%s CHANNELS=%u BLOCK=%u POOL_PARTS=%u SE=%u SE_ACT=%d SHIFT=%d "
                        "SKIP=%d SUM=%d SCALE_BIAS=%d ACT=%d MASK=%d RESULT=%d FUSE=%d PRODUCTS=%d",
                        defines, se ? shape.channels : 0, seam.block, seam.pool_parts, se,
                        layer->se_act, shift, skip, sum, layer->scale_bias != WF_NO_NODE,
                        layer->act, mask, result, fuse, seam.multiplies),
                    .grid = {1, 1, se ? 1 : wf_ceil_div(stride, seam.block), 0},
                    .bytes = wino_bytes(layout, fuse ? 2 * stride : stride)};
    wf_add_arg(&pass, products->args[2]);
    wf_add_arg(&pass, wf_terms_constant(p, layer->conv, layer->scale_bias));
    wf_add_arg(&pass, wf_matrix_constant(p, layer->se1));
    wf_add_arg(&pass, wf_bias_constant(p, layer->se1));
    wf_add_arg(&pass, wf_matrix_constant(p, layer->se2));
    wf_add_arg(&pass, wf_bias_constant(p, layer->se2));
    wf_add_epilogue(p, &pass, layer, result);
    wf_arg v = fuse ? new_wino_tensor(p, layout, stride) : WF_NO_BUFFER;
    wf_add_arg(&pass, v);
    if (fuse)
        p->nodes[next].transformed = v.value;
    if (seam.multiplies) {
        wf_add_arg(&pass, products->args[0]);
        wf_add_arg(&pass, products->args[1]);
        WF_ADD_VALUES(&pass, wf_stride(wf_input_shape(p, layer->conv)));
        pass.flops = products->flops;
        pass.bytes += products->bytes;
        pass.constant_bytes = products->constant_bytes;
    }
    wf_add_pass(p, pass, "%s%s %u%s%s", seam.multiplies ? "products and " : "",
                fuse ? "seam" : "output transform", shape.channels, se ? " se" : "",
                wf_epilogue_words(layer).text);
}

static void emit(wf_planner *p, wf_node_id conv) {
    wf_shape shape = wf_node_at(p, conv)->shape;
    wf_layer layer = wf_match_layer(p, conv, WF_TAKE_ALL);
    seam_shape seam = {.multiplies = wf_products_fit_seam(p, wf_input_shape(p, conv), shape)};
    if (!fit_seam(p, shape, se_width_of(p, &layer), false, &seam)) {
        layer = wf_match_layer(p, conv, WF_TAKE_ALL & ~WF_TAKE_SE);
        fit_seam(p, shape, 0, false, &seam);
    }
    wf_claim_layer(p, &layer);

    wf_node_id next = wf_next_conv3(p, layer.result);
    if (p->params.fusion == WF_FUSION_OFF ||
        (next != WF_NO_NODE && wf_choose_algorithm(p, next) != WF_ALGORITHM_WINOGRAD))
        next = WF_NO_NODE;
    if (next != WF_NO_NODE && !fit_seam(p, shape, se_width_of(p, &layer), true, &seam)) {
        if (p->params.fusion == WF_FUSION_ON)
            wf_refuse(p, WF_UNSUPPORTED,
                      "fusion on: a board of %ux%u does not fit in this device's %u KB of local "
                      "memory",
                      shape.height, shape.width, p->caps.local_bytes / 1024);
        next = WF_NO_NODE;
    }

    wf_arg v = {WF_ARG_BUFFER, p->nodes[conv].transformed};
    if (v.value == WF_NO_TENSOR)
        v = emit_input_transform(p, wf_node_at(p, conv)->in[0]);
    wf_pass products = products_of(p, conv, v);
    if (!seam.multiplies)
        emit_products(p, conv, products);
    emit_seam(p, &layer, &products, next, seam);
}

static bool supports(const wf_planner *p, wf_node_id id) {
    return wf_choose_algorithm(p, id) == WF_ALGORITHM_WINOGRAD;
}

const wf_family wf_winograd2d_family = {
    "winograd2d",
    " wino_in wino_seam gemm ",
    WF_ON_ANY,
    supports,
    emit,
    WF_KNOBS(WF_KNOB("gemm", params.gemm, "native", "clblast", "cublas"),
             WF_KNOB("clblast_mwg", overrides.clblast.mwg, "128", "64", "32", "16"),
             WF_KNOB("clblast_nwg", overrides.clblast.nwg, "128", "64", "32", "16", "8", "4"),
             WF_KNOB("clblast_mdimc", overrides.clblast.mdimc, "16", "8", "4", "2", "1"),
             WF_KNOB("clblast_ndimc", overrides.clblast.ndimc, "16", "8", "4", "2", "1"),
             WF_KNOB("clblast_vwm", overrides.clblast.vwm, "8", "4", "2", "1"),
             WF_KNOB("clblast_vwn", overrides.clblast.vwn, "8", "4", "2", "1"),
             WF_KNOB("clblast_kwi", overrides.clblast.kwi, "8", "4", "2", "1"),
             WF_KNOB("clblast_local", overrides.clblast.local, "off", "on"),
             WF_KNOB("clblast_strided", overrides.clblast.strided, "off", "on"))};
