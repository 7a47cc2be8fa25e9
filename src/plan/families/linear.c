/* A transformer's linear layers on NVIDIA's matrix instructions, with the norms, gates and
 * attention between them. cl/linear/rows.h explains how a norm is folded into its neighbours. */
#include "plan/families/linear.h"
#include "plan/families/attention.h"

#include <stdio.h>

#define MOST_FUSED_WIDTH 256

/* ---- Which nodes go together ---- */

/* Whether the node is attention whose queries, keys and values are three layers of one input. */
static bool has_projections(const wf_planner *p, wf_node_id id) {
    const wf_node *node = id == WF_NO_NODE ? NULL : wf_node_at(p, id);
    bool all = node && node->op == WF_OP_ATTENTION;
    for (size_t i = WF_QUERIES; all && i <= WF_VALUES; i++)
        all = wf_is_linear(p, node->in[i]) && p->nodes[node->in[i]].uses == 1 &&
              wf_node_at(p, node->in[i])->op == WF_OP_CONV &&
              wf_node_at(p, node->in[i])->in[0] == wf_node_at(p, node->in[0])->in[0];
    return all;
}

static bool is_projection(const wf_planner *p, wf_node_id id) {
    wf_node_id user = wf_sole_user(p, id, WF_OP_ATTENTION);
    return has_projections(p, user) && p->nodes[id].first_use % WF_MAX_OPERANDS <= WF_VALUES;
}

/* A layer whose activation may be multiplied by a second layer of the same input. */
typedef struct gated_layer {
    wf_layer layer;
    wf_node_id gate; /* that second one, or WF_NO_NODE */
} gated_layer;

static gated_layer match_layer(const wf_planner *p, wf_node_id first) {
    wf_layer layer = wf_match_layer(p, first, WF_TAKE_ACT);
    wf_node_id product = wf_sole_user(p, layer.result, WF_OP_MUL);
    if (product != WF_NO_NODE) {
        const wf_node_id *factors = wf_node_at(p, product)->in;
        wf_node_id gate = factors[factors[0] == layer.result];
        if (wf_is_linear(p, gate) && !p->nodes[gate].claimed && p->nodes[gate].uses == 1 &&
            wf_node_at(p, gate)->op == wf_node_at(p, first)->op &&
            wf_node_at(p, gate)->in[0] == wf_node_at(p, first)->in[0] &&
            wf_shape_at(p, gate).channels == wf_shape_at(p, first).channels) {
            layer.members[layer.member_count++] = gate;
            layer.members[layer.member_count++] = layer.result = product;
            return (gated_layer){layer, gate};
        }
    }
    return (gated_layer){wf_match_layer(p, first, WF_TAKE_ALL & ~(WF_TAKE_SE | WF_TAKE_SHIFT)),
                         WF_NO_NODE};
}

static wf_columns columns_of(gated_layer g, wf_node_id norm) {
    bool gated = g.gate != WF_NO_NODE;
    return (wf_columns){{g.layer.conv, g.gate}, 1 + gated, gated ? 32 : 0, norm, 0};
}

/* ---- Passes ---- */

/* A pass of mainloop.h as it is put together. */
typedef struct product {
    wf_pass pass;
    wf_linear_config config;
    wf_rows x;
    wf_columns columns;
    wf_linear_need need;
} product;

/* fp8 is for the layers of the body: embeddings, heads and smolgen are small, and more delicate. */
static product start_product(wf_planner *p, wf_columns columns, bool in_body) {
    const wf_node *node = wf_node_at(p, columns.layers[0]);
    bool fp8 = p->schedule->fp8 && in_body;
    product r = {.x = wf_read_rows(p, node->in[0], wf_taps_of(p, columns.layers[0]), fp8),
                 .columns = columns,
                 .pass.bytes = wf_stored_bytes(p, wf_shape_at(p, node->in[0]))};
    r.columns.norm = r.x.norm;
    r.need = (wf_linear_need){.rows_per_position = wf_shape_points(node->shape),
                              .depth = wf_row_depth(p, columns.layers[0]),
                              .columns = wf_column_count(p, &columns),
                              .unit = 32,
                              .column_cycles = 5,
                              .fp8 = fp8 && r.x.kind,
                              .blocked = r.x.blocked};
    return r;
}

/* Adds LINEAR_PARAMETERS, and returns the defines that go with them. */
static wf_defines add_product(wf_planner *p, product *r, wf_node_id result, uint32_t y_stride) {
    if (!r->config.columns)
        wf_refuse(p, WF_UNSUPPORTED, "no shape of the linear kernel fits this device");
    wf_arg statistics = wf_write_statistics(p, result, r->config.grid.copies);
    r->columns.form = r->need.fp8 * FORM_FP8 | r->config.staged * FORM_STAGED;
    wf_arg constant = wf_linear_constant(p, &r->columns, &r->pass);
    r->pass.grid = r->config.grid;
    r->pass.bytes += 2.0 * y_stride * r->need.rows_per_position;
    WF_ADD_ARGS(&r->pass, r->x.tensor, r->x.statistics, constant, statistics);
    WF_ADD_VALUES(&r->pass, r->x.kind, wf_float_bits(r->x.epsilon), r->need.columns, y_stride,
                  r->need.rows_per_position);
    wf_defines defines;
    snprintf(defines.text, sizeof defines.text,
             "X_STRIDE=%u X_BLOCKED=%d X_TURNS=%u FP8=%d STATISTICS=%d", r->need.depth,
             r->x.blocked, r->x.turns, r->need.fp8, statistics.kind != WF_ARG_NULL);
    return defines;
}

/* Adds the arguments from the skip's on, and y only if `last` has a result. Returns their defines.
 */
static wf_defines add_epilogue(wf_planner *p, wf_pass *pass, wf_node_id skipped,
                               const wf_layer *last) {
    wf_rows skip = wf_read_rows(p, skipped, 1, false);
    uint32_t blocked = wf_blocking_of(p, last);
    WF_ADD_ARGS(pass, skip.tensor, skip.statistics, wf_scale_bias_constant(p, skip.norm));
    WF_ADD_VALUES(pass, skip.kind, wf_float_bits(skip.epsilon));
    wf_add_arg(pass, wf_scale_bias_constant(p, last->scale_bias));
    wf_add_arg(pass, wf_read_node(p, last->mask));
    wf_add_arg(pass, wf_write_rows(p, last->sum, blocked));
    if (last->result != WF_NO_NODE)
        wf_add_arg(pass, wf_write_rows(p, last->result, blocked));
    pass->bytes +=
        wf_stored_bytes(p, wf_shape_at(p, skipped)) + wf_stored_bytes(p, wf_shape_at(p, last->sum));
    wf_defines defines;
    snprintf(defines.text, sizeof defines.text,
             "SKIP=%d SKIP_BLOCKED=%d SKIP_TURNS=%u SCALE_BIAS=%d Y_BLOCKED=%u",
             skipped != WF_NO_NODE, skip.blocked, skip.turns,
             last->scale_bias != WF_NO_NODE ? 2 : last->mask != WF_NO_NODE, blocked);
    return defines;
}

/* If `g` has no result, this returns a tensor that belongs to no node. */
static wf_arg emit_linear(wf_planner *p, product r, gated_layer g, uint32_t y_stride) {
    const wf_layer *layer = &g.layer;
    bool gated = g.gate != WF_NO_NODE;
    r.need.unit <<= gated;
    r.need.column_cycles +=
        (layer->act > WF_ACT_RELU ? 10 : 0) + (layer->skip != WF_NO_NODE ? 5 : 0);
    r.config = wf_choose_linear(p, r.need);
    wf_defines own = add_product(p, &r, layer->result, y_stride),
               epilogue = add_epilogue(p, &r.pass, layer->skip, layer);
    wf_arg y = WF_NO_BUFFER;
    if (layer->result == WF_NO_NODE) {
        y = wf_new_tensor(p, (size_t)p->plan.max_batch * r.need.rows_per_position * y_stride * 2);
        wf_add_arg(&r.pass, y);
    }
    r.config.spec.name = "linear";
    r.pass.kernel = wf_add_kernel(p, r.config.spec, 1, "%s %s %s ACT=%d GATED=%d WHOLE=%d",
                                  r.config.defines.text, own.text, epilogue.text, layer->act, gated,
                                  r.config.grid.copies * r.config.columns == y_stride << gated);
    wf_add_pass(p, r.pass, "linear %s%s%u>%u%s%s", r.need.fp8 ? "fp8 " : "",
                r.x.norm == WF_NO_NODE ? "" : "norm ", r.need.depth, y_stride,
                gated ? " gated" : "", wf_epilogue_words(layer).text);
    return y;
}

/* False if the attention does not suit linear_attention.cl. */
static bool emit_fused_attention(wf_planner *p, wf_node_id id, product r) {
    const wf_node *node = wf_node_at(p, id);
    wf_heads h = wf_heads_of(p->graph, node);
    if (p->params.fusion == WF_FUSION_OFF || wf_shape_points(node->shape) != 64 ||
        node->in[WF_KEY_MASK] != WF_NO_NODE || node->weights.count || h.shared != h.count ||
        h.key_width != h.value_width || h.key_width % 32 || !(node->scalar > 0))
        return false;
    r.columns.run = h.key_width;
    r.need.unit = 3 * h.key_width;
    r.need.head_bytes = 2 * 64 * 2 * h.key_width;
    r.need.column_cycles += 18;
    r.config = wf_choose_linear(p, r.need);
    if (!r.config.columns)
        return false;
    wf_arg bias = wf_read_node(p, node->in[WF_SCORE_BIAS]);
    wf_defines own = add_product(p, &r, id, node->shape.channels);
    uint32_t blocked = wf_blocking_of(p, &(wf_layer){.result = id, .sum = WF_NO_NODE});
    WF_ADD_ARGS(&r.pass, bias, wf_write_rows(p, id, blocked));
    wf_add_attention_scales(&r.pass, node);
    r.pass.flops += (double)wf_node_flops(p->graph, node);
    r.pass.bytes += wf_stored_bytes(p, wf_shape_at(p, node->in[WF_SCORE_BIAS]));
    r.config.spec.name = "linear_attention";
    r.pass.kernel = wf_add_kernel(
        p, r.config.spec, 1, "%s %s SCALE_BIAS=0 Y_BLOCKED=%u KEY_WIDTH=%u VALUE_WIDTH=%u BIAS=%d",
        r.config.defines.text, own.text, blocked, h.key_width, h.value_width,
        bias.kind != WF_ARG_NULL);
    wf_add_pass(p, r.pass, "linear %s%s%u and attention %ux%u", r.need.fp8 ? "fp8 " : "",
                r.x.norm == WF_NO_NODE ? "" : "norm ", r.need.depth, h.count, h.key_width);
    return true;
}

static void emit_attention(wf_planner *p, wf_node_id id) {
    const wf_node_id *in = wf_node_at(p, id)->in;
    product r = start_product(p, (wf_columns){.layers = {in[0], in[1], in[2]}, .count = 3}, true);
    if (emit_fused_attention(p, id, r))
        return;
    wf_projections all;
    uint32_t stride = 0;
    for (size_t i = WF_QUERIES; i <= WF_VALUES; i++) {
        all.firsts[i] = stride;
        stride += wf_stride(wf_shape_at(p, in[i]));
    }
    gated_layer bare = {wf_match_layer(p, in[0], 0), WF_NO_NODE};
    bare.layer.result = WF_NO_NODE;
    all.tensors[0] = all.tensors[1] = all.tensors[2] = emit_linear(p, r, bare, stride);
    all.strides[0] = all.strides[1] = all.strides[2] = stride;
    wf_emit_attention(p, id, all);
}

/* The layers of feed_forward.cl. */
typedef struct feed_forward {
    wf_node_id norm;
    gated_layer expand, contract;
} feed_forward;

static bool is_plain(gated_layer g) {
    return g.layer.scale_bias == WF_NO_NODE && g.layer.mask == WF_NO_NODE;
}

/* Nothing else may read what stays on chip. */
static bool match_feed_forward(const wf_planner *p, gated_layer projection, feed_forward *f) {
    wf_node_id z = projection.layer.result;
    wf_op before = wf_node_at(p, wf_node_at(p, projection.layer.conv)->in[0])->op;
    if (before != WF_OP_ATTENTION || projection.layer.skip == WF_NO_NODE || !is_plain(projection) ||
        projection.layer.act != WF_ACT_NONE || (f->norm = wf_foldable_norm(p, z)) == WF_NO_NODE ||
        wf_shape_points(wf_shape_at(p, z)) == 1)
        return false;
    f->expand = match_layer(p, wf_first_user(p, f->norm, WF_OP_CONV));
    wf_node_id last = wf_sole_user(p, f->expand.layer.result, WF_OP_CONV);
    if (!wf_is_linear(p, last) || !is_plain(f->expand) || f->expand.layer.skip != WF_NO_NODE)
        return false;
    f->contract = match_layer(p, last);
    wf_node_id skip = f->contract.layer.skip, mask = f->contract.layer.mask;
    return (skip == z || skip == f->norm) && mask < projection.layer.conv &&
           p->nodes[z].uses == 1u + (skip == z) &&
           p->nodes[f->norm].uses == 1u + (f->expand.gate != WF_NO_NODE) + (skip == f->norm);
}

static bool emit_feed_forward(wf_planner *p, gated_layer projection) {
    feed_forward f;
    if (p->schedule->fp8 || !match_feed_forward(p, projection, &f))
        return false;
    wf_node_id first = projection.layer.conv;
    const wf_layer *last = &f.contract.layer;
    wf_shape shape = wf_shape_at(p, first);
    uint32_t depth = wf_input_shape(p, first).channels,
             expanded = wf_shape_at(p, f.expand.layer.conv).channels
                        << (f.expand.gate != WF_NO_NODE);
    wf_linear_config c =
        wf_choose_feed_forward(p, wf_shape_points(shape), shape.channels, expanded);
    if (!c.columns || (shape.channels | depth) % 64 ||
        wf_max(shape.channels, depth) > MOST_FUSED_WIDTH || expanded % 128)
        return false;
    wf_claim_layer(p, &f.expand.layer);
    wf_claim_layer(p, last);
    p->nodes[f.norm].claimed = true;

    const wf_node *norm = wf_node_at(p, f.norm);
    const wf_columns products[] = {columns_of(projection, WF_NO_NODE), columns_of(f.expand, f.norm),
                                   columns_of(f.contract, WF_NO_NODE)};
    wf_pass pass = {.grid = c.grid,
                    .bytes =
                        wf_stored_bytes(p, wf_input_shape(p, first)) + wf_stored_bytes(p, shape)};
    wf_rows x = wf_read_rows(p, wf_node_at(p, first)->in[0], 1, false);
    wf_add_arg(&pass, x.tensor);
    for (size_t i = 0; i < WF_COUNT(products); i++)
        wf_add_arg(&pass, wf_linear_constant(p, &products[i], &pass));
    wf_arg statistics = wf_write_statistics(p, last->result, 1);
    WF_ADD_ARGS(&pass, wf_scale_bias_constant(p, f.norm), statistics);
    WF_ADD_VALUES(&pass, norm->op == WF_OP_LAYER_NORM ? NORM_CENTRED : 0,
                  wf_float_bits(norm->scalar), wf_shape_points(shape));
    wf_defines epilogue = add_epilogue(p, &pass, projection.layer.skip, last);
    c.spec.name = "feed_forward";
    pass.kernel = wf_add_kernel(p, c.spec, 1,
                                "%s %s X_STRIDE=%u X_BLOCKED=%d EXPANDED=%u STATISTICS=%d ACT=%d "
                                "GATED=%d POST_NORM=%d LAST_ACT=%d",
                                c.defines.text, epilogue.text, depth, x.blocked, expanded,
                                statistics.kind != WF_ARG_NULL, f.expand.layer.act,
                                f.expand.gate != WF_NO_NODE, last->skip == f.norm, last->act);
    wf_add_pass(p, pass, "projection and feed-forward %u>%u", shape.channels, expanded);
    return true;
}

/* Whether the layer adds to the stream, or feeds one that does. */
static bool is_in_body(const wf_planner *p, const wf_layer *layer) {
    wf_node_id next = wf_sole_user(p, layer->result, WF_OP_CONV);
    return layer->skip != WF_NO_NODE ||
           (wf_is_linear(p, next) && match_layer(p, next).layer.skip != WF_NO_NODE);
}

static void emit(wf_planner *p, wf_node_id id) {
    if (wf_node_at(p, id)->op == WF_OP_ATTENTION) {
        emit_attention(p, id);
    } else if (!wf_is_linear(p, id)) {
        wf_fold_norm(p, id);
    } else if (!is_projection(p, id)) { /* those come with their attention */
        gated_layer g = match_layer(p, id);
        wf_claim_layer(p, &g.layer);
        if (!emit_feed_forward(p, g))
            emit_linear(p, start_product(p, columns_of(g, WF_NO_NODE), is_in_body(p, &g.layer)), g,
                        wf_stride(wf_shape_at(p, id)));
    }
}

static bool supports(const wf_planner *p, wf_node_id id) {
    if (!wf_linear_family_runs(p))
        return false;
    wf_node_id source = wf_node_at(p, id)->in[0];
    return wf_is_linear(p, id) || has_projections(p, id) ||
           (source != WF_NO_NODE && p->nodes[source].rows.parts &&
            wf_foldable_norm(p, source) == id);
}

const wf_family wf_linear_family = {
    "linear",
    " linear linear_attention feed_forward unblock ",
    WF_ON_NVIDIA,
    supports,
    emit,
    WF_KNOBS(WF_KNOB("linear_shape", overrides.shapes[WF_FAMILY_LINEAR], "64x32", "64x64", "64x96",
                     "64x128", "64x192", "128x128", "128x192", "128x256", "tall96", "tall128"))};
