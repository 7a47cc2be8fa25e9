/* Attention in one pass, by the kernels of cl/attention. */
#include "plan/families/attention.h"

#include "plan/families/direct.h"
#include "plan/families/linear.h"

#include <math.h>

#define LOG2_E 1.44269504f
#define STAGED_BYTES 16384

/* The `rotary` of attention.h. */
static wf_arg rotary_constant(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    if (!node->weights.count)
        return WF_NO_BUFFER;
    wf_store store = wf_open_store(p, id, wf_family_role(ATTENTION, 0));
    size_t width = node->weights.count, count = width * wf_shape_points(node->shape);
    uint32_t place;
    void *table = wf_store_owned(p, &store, count * wf_value_bytes(p), &place);
    for (size_t i = 0; table && i < count; i++) {
        const float *frequencies = node->weights.data + i % width - i % 2;
        size_t row = i / width / node->shape.width, column = i / width % node->shape.width;
        double angle = (double)column * frequencies[0] + (double)row * frequencies[1];
        float value = (float)(i % 2 ? sin(angle) : cos(angle));
        if (p->schedule->half)
            ((uint16_t *)table)[i] = wf_float_to_half(value);
        else
            ((float *)table)[i] = value;
    }
    return store.arg;
}

static void set_plain_kernel(wf_planner *p, wf_pass *pass, wf_heads h, uint32_t tokens) {
    uint32_t row_bytes = 4 * (wf_round_up(h.key_width, 4) + wf_round_up(h.value_width, 4) + 1);
    uint32_t keys = 32, vector = wf_max(p->cpu_vector, 1);
    while (keys > 8 && keys * row_bytes > STAGED_BYTES)
        keys /= 2;
    wf_kernel_spec spec = {
        .name = "attention", .group = p->cpu_vector ? 1 : 64, .local_bytes = keys * row_bytes};
    if (spec.local_bytes > p->caps.local_bytes)
        wf_refuse(p, WF_UNSUPPORTED,
                  "attention heads of width %u do not fit in this device's %u KB of local memory",
                  wf_max(h.key_width, h.value_width), p->caps.local_bytes / 1024);
    /* With more scores at once, Intel's compiler runs out of registers. */
    uint32_t step = p->cpu_vector || p->caps.most_accumulators ? 8 : 1;
    pass->kernel =
        wf_add_kernel(p, spec, 1, "KEY_WIDTH=%u VALUE_WIDTH=%u KEYS=%u STEP=%u VECTOR=%u",
                      h.key_width, h.value_width, keys, step, vector);
    pass->grid = (wf_grid){1, 1, h.count * wf_ceil_div(tokens, spec.group * vector), 0};
}

/* False unless the sizes suit attention_mma.cl. */
static bool set_mma_kernel(wf_planner *p, wf_pass *pass, const wf_node *node, wf_heads h,
                           uint32_t blocked) {
    uint32_t tokens = wf_shape_points(node->shape), blocks = wf_ceil_div(tokens, 64);
    bool hopper = p->schedule->matrix == WF_MATRIX_SM90,
         bias = node->in[WF_SCORE_BIAS] != WF_NO_NODE;
    uint32_t group = blocks % 2 ? 128 : 256;
    wf_kernel_spec spec = {.name = "attention_mma",
                           .group = group,
                           .local_bytes = blocks * (128 * (h.key_width + h.value_width) + 8) +
                                          group * h.key_width,
                           .overlaps = p->overlaps,
                           .uses_wgmma = hopper && !p->overrides.emulated_matrix};
    if (!p->use_ptx || (h.key_width | h.value_width) % 32 ||
        wf_max(h.key_width, h.value_width) > 128 || (bias && tokens % 64) || !(node->scalar > 0) ||
        spec.local_bytes > p->caps.local_bytes)
        return false;
    /* Several groups take a head only while the device has room for them. */
    uint32_t split = blocks / (spec.group / 128);
    if (p->plan.max_batch * h.count * split > 2 * p->caps.compute_units)
        split = 1;
    pass->kernel = wf_add_kernel(
        p, spec, h.key_width + h.value_width > 64 ? 1 : 512 / spec.group,
        "KEY_WIDTH=%u VALUE_WIDTH=%u BLOCKS=%u SPLIT=%u ROTARY=%d BIAS=%d Y_BLOCKED=%u",
        h.key_width, h.value_width, blocks, split, node->weights.count > 0, bias, blocked);
    pass->grid = (wf_grid){1, 1, h.count * split, 0};
    return true;
}

/* False unless the sizes suit attention_tiled.cl. Wider heads would not fit in registers. */
static bool set_tiled_kernel(wf_planner *p, wf_pass *pass, const wf_node *node, wf_heads h) {
    uint32_t tokens = wf_shape_points(node->shape);
    wf_warp_config c = wf_attention_warps(p, h.value_width);
    c.spec.local_bytes = 64 * (3 * h.key_width + h.value_width) + 128;
    if (!p->use_mma || p->use_ptx || (h.key_width | h.value_width) % 32 ||
        wf_max(h.key_width, h.value_width) > 64 ||
        (node->in[WF_SCORE_BIAS] != WF_NO_NODE && tokens % 8) ||
        c.spec.local_bytes > p->caps.local_bytes)
        return false;
    pass->kernel = wf_add_kernel(p, c.spec, c.min_groups, "%s KEY_WIDTH=%u VALUE_WIDTH=%u",
                                 c.defines.text, h.key_width, h.value_width);
    pass->grid = (wf_grid){1, 1, h.count * wf_ceil_div(tokens, c.rows), 0};
    return true;
}

void wf_add_attention_scales(wf_pass *pass, const wf_node *node) {
    WF_ADD_VALUES(pass, wf_float_bits(LOG2_E * node->scalar),
                  wf_float_bits(LOG2_E * node->bias_scale));
}

void wf_emit_attention(wf_planner *p, wf_node_id id, wf_projections in) {
    const wf_node *node = wf_node_at(p, id);
    wf_heads h = wf_heads_of(p->graph, node);
    uint32_t tokens = wf_shape_points(node->shape);
    wf_pass pass = {.flops = (double)wf_node_flops(p->graph, node),
                    .bytes = wf_stored_bytes(p, node->shape),
                    .args = {in.tensors[0], in.tensors[1], in.tensors[2]}};
    for (size_t i = 0; i <= WF_SCORE_BIAS; i++)
        pass.bytes += wf_stored_bytes(p, wf_shape_at(p, node->in[i]));
    uint32_t blocked = wf_blocking_of(p, &(wf_layer){.result = id, .sum = WF_NO_NODE});
    if (!set_mma_kernel(p, &pass, node, h, blocked)) {
        if (!set_tiled_kernel(p, &pass, node, h))
            set_plain_kernel(p, &pass, h, tokens);
        blocked = 0;
    }
    wf_add_arg(&pass, wf_read_node(p, node->in[WF_SCORE_BIAS]));
    wf_add_arg(&pass, wf_read_node(p, node->in[WF_KEY_MASK]));
    wf_add_arg(&pass, rotary_constant(p, id));
    wf_add_arg(&pass, wf_write_rows(p, id, blocked));
    wf_add_attention_scales(&pass, node);
    WF_ADD_VALUES(&pass, tokens, h.count, h.count / h.shared, in.strides[0], in.strides[1],
                  in.strides[2], in.firsts[1], in.firsts[2]);
    wf_add_pass(p, pass, "attention %ux%u", h.count, h.key_width);
}

static void emit(wf_planner *p, wf_node_id id) {
    wf_projections in = {0};
    for (size_t i = WF_QUERIES; i <= WF_VALUES; i++) {
        in.tensors[i] = wf_read_node(p, wf_node_at(p, id)->in[i]);
        in.strides[i] = wf_stride(wf_shape_at(p, wf_node_at(p, id)->in[i]));
    }
    wf_emit_attention(p, id, in);
}

static bool supports(const wf_planner *p, wf_node_id id) {
    return wf_node_at(p, id)->op == WF_OP_ATTENTION;
}

const wf_family wf_attention_family = {
    "attention", " attention attention_mma attention_tiled ", WF_ON_ANY, supports, emit, NULL};
