/* The tensors between linear layers: which of them are blocked, as in cl/gemm/blocks.h, and the
 * statistics through which norms are folded, as in cl/linear/rows.h. */
#include "plan/families/linear.h"

bool wf_is_linear(const wf_planner *p, wf_node_id id) {
    const wf_node *node = id == WF_NO_NODE ? NULL : wf_node_at(p, id);
    return node && (node->op == WF_OP_DENSE || (node->op == WF_OP_CONV && node->kernel == 1));
}

wf_node_id wf_foldable_norm(const wf_planner *p, wf_node_id id) {
    wf_node_id norm = wf_first_user(p, id, WF_OP_LAYER_NORM);
    norm = norm != WF_NO_NODE ? norm : wf_first_user(p, id, WF_OP_RMS_NORM);
    if (norm == WF_NO_NODE || p->params.fusion == WF_FUSION_OFF ||
        wf_node_at(p, norm)->in[1] != WF_NO_NODE || wf_shape_at(p, id).channels % 16)
        return WF_NO_NODE;
    wf_op product = wf_shape_points(wf_shape_at(p, id)) > 1 ? WF_OP_CONV : WF_OP_DENSE;
    return wf_is_linear(p, wf_first_user(p, norm, product)) ? norm : WF_NO_NODE;
}

/* ---- For readers that are no linear layers ---- */

static wf_arg normalise_apart(wf_planner *p, wf_node_id id) {
    wf_ops_family.emit(p, id);
    return (wf_arg){WF_ARG_BUFFER, p->nodes[id].tensor};
}

static wf_arg unblock(wf_planner *p, wf_node_id id) {
    wf_shape shape = wf_shape_at(p, id);
    wf_pass pass = {.kernel = wf_add_plain_kernel(p, "unblock"),
                    .grid = {wf_stored_values(shape) / 8, wf_plain_group(&p->caps), 1, 0},
                    .args = {{WF_ARG_BUFFER, p->nodes[id].rows.tensor}, wf_write_node(p, id)},
                    .bytes = 2 * wf_stored_bytes(p, shape)};
    WF_ADD_VALUES(&pass, wf_stride(shape), wf_shape_points(shape));
    wf_add_pass(p, pass, "unblock %u", shape.channels);
    return pass.args[1];
}

/* ---- Reading ---- */

void wf_fold_norm(wf_planner *p, wf_node_id id) {
    p->nodes[id].offer.make_tensor = normalise_apart;
}

wf_rows wf_read_rows(wf_planner *p, wf_node_id id, uint32_t points, bool scaled) {
    wf_rows x = {WF_NO_BUFFER, WF_NO_BUFFER, .norm = WF_NO_NODE};
    if (id == WF_NO_NODE)
        return x;
    if (points == 1 && p->nodes[id].offer.make_tensor == normalise_apart) {
        const wf_node *norm = wf_node_at(p, x.norm = id);
        x.kind = NORM_APPLIED | (norm->op == WF_OP_LAYER_NORM ? NORM_CENTRED : 0);
        x.epsilon = norm->scalar;
        id = norm->in[0];
    }
    wf_stored_rows stored = p->nodes[id].rows;
    if (points == 1 && stored.parts && (x.kind || scaled)) {
        x.statistics = (wf_arg){WF_ARG_BUFFER, stored.statistics};
        x.kind |= stored.parts;
        x.turns = wf_ceil_div(stored.parts, 4);
    }
    x.blocked = stored.blocked == points;
    x.tensor = x.blocked ? (wf_arg){WF_ARG_BUFFER, stored.tensor} : wf_read_node(p, id);
    return x;
}

/* ---- Writing ---- */

/* Whether each use is by a linear layer of single points: as its input, or as its skip. */
static bool only_linear_layers_read(const wf_planner *p, wf_node_id id, wf_node_id ignored) {
    uint32_t readers = 0;
    for (int32_t edge = p->nodes[id].first_use; edge >= 0;) {
        wf_node_id user = edge / WF_MAX_OPERANDS, operand = edge % WF_MAX_OPERANDS;
        const wf_node *node = wf_node_at(p, user);
        readers +=
            user == ignored || (wf_is_linear(p, user) && wf_taps_of(p, user) == 1) ||
            (node->op == WF_OP_ADD && wf_is_linear(p, node->in[!operand]) &&
             node->in[!operand] > id) ||
            (user == wf_foldable_norm(p, id) && only_linear_layers_read(p, user, WF_NO_NODE));
        edge = p->nodes[user].next_use[operand];
    }
    return readers == p->nodes[id].uses;
}

uint32_t wf_blocking_of(const wf_planner *p, const wf_layer *layer) {
    if (layer->result == WF_NO_NODE || !wf_linear_family_runs(p))
        return 0;
    wf_node_id dense = wf_sole_user(p, layer->result, WF_OP_DENSE);
    if (dense != WF_NO_NODE && layer->sum == WF_NO_NODE)
        return wf_taps_of(p, dense);
    return only_linear_layers_read(p, layer->result, WF_NO_NODE) &&
           (layer->sum == WF_NO_NODE || only_linear_layers_read(p, layer->sum, layer->scale_bias));
}

wf_arg wf_write_rows(wf_planner *p, wf_node_id id, uint32_t blocked) {
    if (!blocked || id == WF_NO_NODE)
        return wf_write_node(p, id);
    wf_shape shape = wf_shape_at(p, id);
    size_t rows = (size_t)p->plan.max_batch * (wf_shape_points(shape) / blocked);
    wf_arg tensor = wf_new_tensor(p, wf_round_up_bytes(rows, 64) * blocked * wf_stride(shape) * 2);
    p->nodes[id].rows.tensor = tensor.value;
    p->nodes[id].rows.blocked = blocked;
    p->nodes[id].offer.make_tensor = unblock;
    return tensor;
}

wf_arg wf_write_statistics(wf_planner *p, wf_node_id id, uint32_t parts) {
    if (id == WF_NO_NODE)
        return WF_NO_BUFFER;
    wf_shape shape = wf_shape_at(p, id);
    bool scales = p->schedule->fp8 && wf_first_user(p, id, WF_OP_CONV) != WF_NO_NODE &&
                  shape.channels % 16 == 0;
    if (!scales && wf_foldable_norm(p, id) == WF_NO_NODE)
        return WF_NO_BUFFER;
    wf_arg tensor = wf_new_tensor(p, (size_t)p->plan.max_batch * wf_shape_points(shape) * parts *
                                         2 * sizeof(float));
    p->nodes[id].rows.statistics = tensor.value;
    p->nodes[id].rows.parts = parts;
    return tensor;
}
