#include "plan/layers.h"

#include <stdio.h>

#define USER(edge) ((edge) / WF_MAX_OPERANDS)
#define OPERAND(edge) ((edge) % WF_MAX_OPERANDS)

void wf_count_uses(wf_planner *p) {
    for (wf_node_id id = 0; id < p->graph->node_count; id++)
        p->nodes[id] = (wf_node_state){.first_use = -1,
                                       .tensor = WF_NO_TENSOR,
                                       .transformed = WF_NO_TENSOR,
                                       .last_constant = p->nodes[id].last_constant};
    for (uint32_t i = 0; i < p->graph->output_count; i++)
        p->nodes[p->graph->outputs[i].node].uses++;
    /* Backwards, so that unused nodes count for nothing and each list of users ascends. */
    for (wf_node_id id = p->graph->node_count - 1; id >= 0; id--) {
        for (int operand = WF_MAX_OPERANDS - 1; operand >= 0 && p->nodes[id].uses; operand--) {
            wf_node_id source = wf_node_at(p, id)->in[operand];
            if (source == WF_NO_NODE)
                continue;
            p->nodes[source].uses++;
            p->nodes[id].next_use[operand] = p->nodes[source].first_use;
            p->nodes[source].first_use = WF_MAX_OPERANDS * id + operand;
        }
    }
}

/* The first unclaimed `op` that has `id` as its first operand; a 3x3 one if `conv3` is set. */
static wf_node_id first_user(const wf_planner *p, wf_node_id id, wf_op op, bool conv3) {
    for (int32_t edge = p->nodes[id].first_use; edge >= 0;
         edge = p->nodes[USER(edge)].next_use[OPERAND(edge)]) {
        const wf_node *user = wf_node_at(p, USER(edge));
        if (OPERAND(edge) == 0 && user->op == op && !p->nodes[USER(edge)].claimed &&
            (!conv3 || wf_is_conv3(user)))
            return USER(edge);
    }
    return WF_NO_NODE;
}

wf_node_id wf_sole_user(const wf_planner *p, wf_node_id id, wf_op op) {
    if (id == WF_NO_NODE || p->nodes[id].uses != 1 || p->nodes[id].first_use < 0)
        return WF_NO_NODE;
    wf_node_id user = USER(p->nodes[id].first_use);
    return wf_node_at(p, user)->op == op && !p->nodes[user].claimed ? user : WF_NO_NODE;
}

wf_node_id wf_first_user(const wf_planner *p, wf_node_id id, wf_op op) {
    return first_user(p, id, op, false);
}

wf_node_id wf_next_conv3(const wf_planner *p, wf_node_id id) {
    return first_user(p, id, WF_OP_CONV, true);
}

static void extend(wf_layer *layer, wf_node_id id) {
    layer->members[layer->member_count++] = id;
    layer->result = id;
}

static void match_se(const wf_planner *p, wf_layer *layer) {
    wf_node_id mean = first_user(p, layer->conv, WF_OP_MEAN, false);
    wf_node_id first = wf_sole_user(p, mean, WF_OP_DENSE);
    wf_node_id act = wf_sole_user(p, first, WF_OP_ACTIVATION);
    wf_node_id second = wf_sole_user(p, act, WF_OP_DENSE);
    wf_node_id gate = wf_sole_user(p, second, WF_OP_CHANNEL_AFFINE);
    if (gate == WF_NO_NODE || p->nodes[layer->conv].uses != 2 ||
        wf_node_at(p, gate)->in[0] != layer->conv ||
        wf_node_at(p, second)->shape.channels != 2 * wf_node_at(p, gate)->shape.channels)
        return;
    layer->se1 = first;
    layer->se2 = second;
    layer->se_act = wf_node_at(p, act)->activation;
    const wf_node_id members[] = {mean, first, act, second, gate};
    for (size_t i = 0; i < WF_COUNT(members); i++)
        extend(layer, members[i]);
}

/* Extends the layer by an `op` whose other operand is ready, and returns that operand. */
static wf_node_id match_binary(const wf_planner *p, wf_layer *layer, wf_op op) {
    wf_node_id user = wf_sole_user(p, layer->result, op);
    if (user == WF_NO_NODE)
        return WF_NO_NODE;
    const wf_node *node = wf_node_at(p, user);
    wf_node_id other = op == WF_OP_ADD && node->in[1] == layer->result ? node->in[0] : node->in[1];
    if (other >= layer->conv || (op == WF_OP_CHANNEL_AFFINE &&
                                 wf_node_at(p, other)->shape.channels != node->shape.channels))
        return WF_NO_NODE;
    extend(layer, user);
    return other;
}

wf_layer wf_match_layer(const wf_planner *p, wf_node_id conv, unsigned take) {
    wf_layer layer = {.conv = conv};
    layer.se1 = layer.se2 = layer.shift = layer.skip = WF_NO_NODE;
    layer.sum = layer.scale_bias = layer.mask = WF_NO_NODE;
    extend(&layer, conv);
    if (take & WF_TAKE_SE)
        match_se(p, &layer);
    if (take & WF_TAKE_SHIFT)
        layer.shift = match_binary(p, &layer, WF_OP_CHANNEL_AFFINE);
    if (take & WF_TAKE_SKIP)
        layer.skip = match_binary(p, &layer, WF_OP_ADD);
    if (take & WF_TAKE_SCALE_BIAS)
        layer.scale_bias = first_user(p, layer.result, WF_OP_SCALE_BIAS, false);
    if (layer.scale_bias != WF_NO_NODE) {
        if (p->nodes[layer.result].uses > 1)
            layer.sum = layer.result;
        extend(&layer, layer.scale_bias);
    }
    wf_node_id act = wf_sole_user(p, layer.result, WF_OP_ACTIVATION);
    if (take & WF_TAKE_ACT && act != WF_NO_NODE) {
        layer.act = wf_node_at(p, act)->activation;
        extend(&layer, act);
    }
    if (take & WF_TAKE_MASK)
        layer.mask = match_binary(p, &layer, WF_OP_MASK);
    return layer;
}

void wf_claim_layer(wf_planner *p, const wf_layer *layer) {
    for (uint32_t i = 0; i < layer->member_count; i++)
        p->nodes[layer->members[i]].claimed = true;
}

void wf_add_epilogue(wf_planner *p, wf_pass *pass, const wf_layer *layer, bool stored) {
    wf_add_arg(pass, wf_read_node(p, layer->shift));
    wf_add_arg(pass, wf_read_node(p, layer->skip));
    wf_add_arg(pass, wf_read_node(p, layer->mask));
    wf_add_arg(pass, wf_write_node(p, layer->sum));
    wf_add_arg(pass, wf_write_node(p, stored ? layer->result : WF_NO_NODE));
    pass->bytes += wf_stored_bytes(p, wf_shape_at(p, layer->conv)) *
                   (stored + (layer->skip != WF_NO_NODE) + (layer->sum != WF_NO_NODE));
}

wf_words wf_epilogue_words(const wf_layer *layer) {
    wf_words words;
    snprintf(words.text, sizeof words.text, "%s%s%s", layer->shift == WF_NO_NODE ? "" : " shift",
             layer->skip == WF_NO_NODE ? "" : " skip", layer->mask == WF_NO_NODE ? "" : " mask");
    return words;
}
