/* Chains of 3x3 convolutions by F(4,3) along rows; tower.h gives the method and the layouts. */
#include "plan/families/tower.h"

#include "common/pack_layout.h"

#include <stdlib.h>

/* Bytes of one position, for each channel. */
#define V_BYTES (6 * 16 * 2)
#define KEPT_BYTES (64 * 2)

typedef struct tower {
    WF_LIST(wf_layer) layers;
    WF_LIST(wf_tower_layer) table;
    wf_activation act;
    uint32_t se_stride;
    uint32_t last_skip; /* the latest layer that adds the kept tensor */
    uint32_t channels;  /* the most that a layer puts out, padded */
    uint32_t workspace_bytes;
    bool keeps_source; /* the first kept tensor is the tower's input */
    wf_tower_config config;
} tower;

/* The layer whose result is `node`, if it can still be the one kept tensor. */
static wf_tower_layer *find_keeper(const tower *t, wf_node_id node) {
    for (uint32_t i = t->last_skip; i < t->layers.count; i++)
        if (t->layers.at[i].result == node)
            return &t->table.at[i];
    return NULL;
}

static bool can_keep_source(const wf_planner *p, const tower *t, wf_node_id node) {
    return t->layers.count && !t->last_skip && wf_node_at(p, t->layers.at[0].conv)->in[0] == node;
}

/* What the tower cannot do of a layer is left to other passes, and the tower ends there. */
static wf_layer match(const wf_planner *p, const tower *t, wf_node_id conv) {
    unsigned take = WF_TAKE_SE | WF_TAKE_SKIP | WF_TAKE_ACT;
    wf_layer layer = wf_match_layer(p, conv, take);
    if (layer.se1 != WF_NO_NODE &&
        (!t->layers.count || wf_node_at(p, layer.se1)->shape.channels > WF_TOWER_MAX_SE))
        take &= ~WF_TAKE_SE;
    if (layer.skip != WF_NO_NODE && !find_keeper(t, layer.skip) &&
        !can_keep_source(p, t, layer.skip))
        take &= ~WF_TAKE_SKIP;
    if (t->act != WF_ACT_NONE && layer.act != t->act)
        take &= ~WF_TAKE_ACT;
    return wf_match_layer(p, conv, take);
}

static bool add_layer(wf_planner *p, tower *t, wf_node_id conv) {
    wf_layer layer = match(p, t, conv);
    wf_claim_layer(p, &layer);
    wf_shape shape = wf_node_at(p, conv)->shape;
    wf_tower_layer entry = {.steps = wf_wide_stride(wf_input_shape(p, conv)) / 16,
                            .channels = wf_wide_stride(shape),
                            .out_stride = wf_stride(shape),
                            .se_act = layer.se_act};
    if (t->table.count)
        t->table.at[t->table.count - 1].flags |=
            LAYER_NEXT | (layer.se1 != WF_NO_NODE ? LAYER_SQUEEZE : 0);
    if (layer.se1 != WF_NO_NODE) {
        uint32_t stride = wf_stride(wf_node_at(p, layer.se1)->shape);
        t->se_stride = wf_max(stride, t->se_stride);
        entry.flags |= LAYER_SE;
    }
    if (layer.skip != WF_NO_NODE) {
        wf_tower_layer *keeper = find_keeper(t, layer.skip);
        if (keeper)
            keeper->flags |= LAYER_KEEP;
        else
            t->keeps_source = true;
        entry.flags |= LAYER_SKIP;
        t->last_skip = t->layers.count;
    }
    if (layer.act != WF_ACT_NONE) {
        t->act = layer.act;
        entry.flags |= LAYER_ACT;
    }
    t->channels = wf_max(entry.channels, t->channels);
    return wf_list_append(&t->table, entry) && wf_list_append(&t->layers, layer);
}

/* SE's first bias, plus what the convolution's bias adds to the hidden units through the means. */
static uint32_t store_se_bias(wf_planner *p, wf_store *store, const wf_layer *layer,
                              uint32_t se_stride) {
    const wf_node *conv = wf_node_at(p, layer->conv), *first = wf_node_at(p, layer->se1);
    float bias[WF_TOWER_MAX_SE] = {0};
    /* Later plans need only its place. */
    for (uint32_t s = 0; store->fresh && s < first->shape.channels; s++) {
        double sum = first->bias.data[s];
        for (size_t c = 0; c < conv->bias.count; c++)
            sum += (double)first->weights.data[s * conv->bias.count + c] * conv->bias.data[c];
        bias[s] = (float)sum;
    }
    return wf_store_copy(p, store, bias, se_stride * sizeof *bias);
}

static void store_se(wf_planner *p, wf_store *store, const tower *t, uint32_t index) {
    const wf_layer *layer = &t->layers.at[index];
    wf_tower_layer *entry = &t->table.at[index];
    const wf_node *second = wf_node_at(p, layer->se2);
    size_t channels = second->shape.channels / 2;
    wf_packing packing = {.to_half = 1,
                          .form = PACK_MATRIX,
                          .outputs = (uint32_t)channels,
                          .inputs = wf_node_at(p, layer->se1)->shape.channels,
                          .taps = 1,
                          .out_stride = entry->channels,
                          .in_stride = t->se_stride};
    wf_store_floats(p, store, second->bias.data, channels, entry->channels);
    wf_store_floats(p, store, second->bias.data + channels, channels, entry->channels);
    entry->se_weights = wf_store_packed(p, store, second->weights.data, NULL, packing);
    wf_store_packed(p, store, second->weights.data + channels * packing.inputs, NULL, packing);
    entry->se_bias = store_se_bias(p, store, layer, t->se_stride);
}

/* The product of a layer's weights and those of its SE's first dense layer; see wf_squeeze. */
static uint32_t store_squeeze(wf_planner *p, wf_store *store, const tower *t, uint32_t index) {
    const wf_layer *layer = &t->layers.at[index];
    const wf_node *conv = wf_node_at(p, layer->conv), *first = wf_node_at(p, layer->se1);
    return wf_store_packed(p, store, conv->weights.data, first->weights.data,
                           (wf_packing){.to_half = 1,
                                        .form = PACK_SQUEEZE,
                                        .outputs = conv->shape.channels,
                                        .inputs = wf_input_shape(p, layer->conv).channels,
                                        .taps = first->shape.channels,
                                        .out_stride = t->se_stride,
                                        .in_stride = 16 * t->table.at[index].steps});
}

static wf_arg store_constants(wf_planner *p, const tower *t) {
    wf_store store = wf_open_store(p, t->layers.at[0].conv, wf_family_role(TOWER, 0));
    for (uint32_t i = 0; i < t->layers.count; i++) {
        wf_tower_layer *entry = &t->table.at[i];
        const wf_node *conv = wf_node_at(p, t->layers.at[i].conv);
        entry->weights = wf_store_weights(p, &store, t->layers.at[i].conv,
                                          (wf_packing){.to_half = 1,
                                                       .form = wf_lines_form(p, 3),
                                                       .out_stride = entry->channels,
                                                       .in_stride = 16 * entry->steps});
        entry->bias =
            wf_store_floats(p, &store, conv->bias.data, conv->bias.count, entry->channels);
        if (entry->flags & LAYER_SE)
            store_se(p, &store, t, i);
        if (entry->flags & LAYER_SQUEEZE)
            entry->squeeze = store_squeeze(p, &store, t, i + 1);
        /* The next weights start on a line of the L2 cache. */
        wf_store_floats(p, &store, NULL, 0, store.bytes % 128 / sizeof(float));
        entry->end = (unsigned)(store.bytes / 16);
    }
    return store.arg;
}

static void lay_out_workspace(tower *t) {
    uint32_t widest = wf_max(16 * t->table.at[0].steps, t->channels);
    uint32_t v_bytes = V_BYTES * widest, hidden_bytes = t->channels / 16 * t->se_stride * 4;
    uint32_t kept = 2 * v_bytes, hidden = kept + KEPT_BYTES * t->channels, v = 0;
    for (uint32_t i = 0; i < t->table.count; i++) {
        wf_tower_layer *entry = &t->table.at[i];
        entry->v_in = v;
        /* A group that has the whole layer has read all of v before it writes. */
        if (t->config.shape == WF_TOWER_SPLIT || entry->channels > t->config.channels)
            v = v_bytes - v;
        entry->v_out = v;
        entry->kept = kept;
        entry->hidden_in = hidden + i % 2 * hidden_bytes;
        entry->hidden_out = hidden + (i + 1) % 2 * hidden_bytes;
    }
    t->workspace_bytes = hidden + 2 * hidden_bytes + COUNTERS_BYTES;
}

static void emit_entry(wf_planner *p, const tower *t, wf_arg workspace) {
    wf_node_id source = wf_node_at(p, t->layers.at[0].conv)->in[0];
    wf_shape shape = wf_node_at(p, source)->shape;
    bool raw = wf_node_at(p, source)->op == WF_OP_INPUT && p->params.layout == WF_LAYOUT_NCHW;
    uint32_t quads = t->config.positions / 4, steps = t->table.at[0].steps;
    wf_pass pass = {.kernel = wf_add_kernel(p, (wf_kernel_spec){.name = "tower_in", .group = 256},
                                            1, "QUADS=%u FROM_TENSOR=%d TYPE=%u ACT=0 SE_STRIDE=0",
                                            quads, !raw, raw ? p->params.input_type : 0),
                    .args = {raw ? (wf_arg){WF_ARG_INPUT, wf_input_index(p->graph, source)}
                                 : wf_read_node(p, source),
                             workspace},
                    .grid = {1, t->config.positions, quads * steps, 0},
                    .bytes = 16.0 * steps * V_BYTES +
                             (raw ? (double)wf_input_bytes(shape, p->params.input_type)
                                  : wf_stored_bytes(p, shape))};
    WF_ADD_VALUES(&pass, shape.channels, steps, t->keeps_source ? t->table.at[0].kept : 0,
                  t->workspace_bytes);
    wf_add_pass(p, pass, "tower input %u", shape.channels);
}

static uint32_t add_tower_kernel(wf_planner *p, const tower *t) {
    const wf_tower_config *c = &t->config;
    wf_kernel_spec spec = {.name = "tower",
                           .group = c->group,
                           .local_bytes = c->local_bytes,
                           .half_sums = p->half_sums};
    spec.uses_wgmma = c->shape != WF_TOWER_SPLIT && p->schedule->matrix == WF_MATRIX_SM90 &&
                      !p->overrides.emulated_matrix;
    if (c->shape != WF_TOWER_SPLIT)
        return wf_add_kernel(
            p, spec, 1,
            "QUADS=%u ACT=%d SE_STRIDE=%u STAGES=%u STAGE_STEPS=%u LINKED=%d PIPELINES=%u",
            c->positions / 4, t->act, t->se_stride, c->stages, c->stage_steps, c->linked,
            c->pipelines);
    uint32_t depth = 4; /* must divide half the steps of every layer */
    for (uint32_t i = 0; i < t->table.count; i++)
        if (t->table.at[i].steps % 8)
            depth = 2;
    spec.name = "tower_split";
    spec.overlaps = p->overlaps && !c->linked;
    return wf_add_kernel(p, spec, 1, "QUADS=1 ACT=%d SE_STRIDE=%u DEPTH=%u LINKED=%d", t->act,
                         t->se_stride, depth, c->linked);
}

static bool needed_outside(const wf_planner *p, const tower *t, uint32_t index) {
    unsigned flags = t->table.at[index].flags;
    unsigned inside = !!(flags & LAYER_NEXT) + !!(flags & LAYER_KEEP);
    return p->nodes[t->layers.at[index].result].uses > inside;
}

/* Adds one launch from layer `first`, and returns how many layers it runs. */
static uint32_t emit_launch(wf_planner *p, const tower *t, uint32_t first, wf_pass pass) {
    bool many = t->config.whole_layers || t->config.linked;
    uint32_t count = 0, outputs = 0;
    do {
        wf_tower_layer *entry = &t->table.at[first + count];
        bool stored = needed_outside(p, t, first + count);
        if (stored) {
            entry->flags |= outputs ? LAYER_OUT_B : LAYER_OUT_A;
            pass.args[3 + outputs++] = wf_write_node(p, t->layers.at[first + count].result);
        }
        unsigned spatial = stored + !!(entry->flags & LAYER_SKIP) + !!(entry->flags & LAYER_KEEP);
        pass.flops += 2.0 * 6 * 2 * 22 * 16 * entry->steps * entry->channels;
        pass.bytes += 16.0 * entry->steps * V_BYTES +
                      (double)spatial * entry->channels * KEPT_BYTES +
                      (entry->flags & LAYER_NEXT ? entry->channels * V_BYTES : 0);
        pass.constant_bytes += 16.0 * (entry->end - entry->weights);
        count++;
    } while (many && outputs < 2 && first + count < t->layers.count);

    const wf_tower_layer *entry = &t->table.at[first];
    uint32_t across = t->config.whole_layers
                          ? 1
                          : (t->config.linked ? t->channels : entry->channels) / t->config.channels;
    pass.grid = (wf_grid){1, t->config.positions, across,
                          t->config.linked ? wf_ceil_div(p->caps.compute_units, across) : 0};
    /* One more crew of small groups loads the next layer's weights while the others multiply. */
    pass.spare = t->config.linked && t->config.shape == WF_TOWER_SPLIT &&
                 2 * across * p->params.slots <= p->caps.compute_units;
    WF_ADD_VALUES(&pass, first, count, across, t->workspace_bytes);
    if (count > 1)
        wf_add_pass(p, pass, "tower of %u layers", count);
    else
        wf_add_pass(p, pass, "tower layer %u>%u%s%s", 16 * entry->steps, entry->channels,
                    entry->flags & LAYER_SE ? " se" : "", entry->flags & LAYER_SKIP ? " skip" : "");
    return count;
}

static void emit_passes(wf_planner *p, tower *t) {
    if (!wf_choose_tower(p, t->table.at, t->table.count, t->se_stride, &t->config)) {
        wf_refuse(p, WF_UNSUPPORTED, "no shape of the winograd1d kernel fits this device");
        return;
    }
    wf_arg constants = store_constants(p, t);
    lay_out_workspace(t);
    wf_arg workspace = wf_new_tensor(
        p, (size_t)wf_round_up(p->plan.max_batch, t->config.positions) * t->workspace_bytes);
    emit_entry(p, t, workspace);

    wf_store table = wf_open_store(p, t->layers.at[0].conv,
                                   wf_family_role(TOWER, 2 * t->config.shape + t->config.linked));
    wf_pass pass = {.kernel = add_tower_kernel(p, t),
                    .args = {table.arg, constants, workspace, WF_NO_BUFFER, WF_NO_BUFFER}};
    for (uint32_t first = 0; first < t->layers.count;)
        first += emit_launch(p, t, first, pass);
    wf_store_copy(p, &table, t->table.at, t->table.count * sizeof *t->table.at);
}

/* Takes the longest chain that starts at the convolution. */
static void emit(wf_planner *p, wf_node_id conv) {
    tower t = {0};
    bool added;
    while ((added = add_layer(p, &t, conv))) {
        conv = wf_next_conv3(p, t.layers.at[t.layers.count - 1].result);
        if (conv == WF_NO_NODE || wf_choose_algorithm(p, conv) != WF_ALGORITHM_WINOGRAD_1D)
            break;
    }
    if (added)
        emit_passes(p, &t);
    else
        wf_out_of_memory(p);
    free(t.layers.at);
    free(t.table.at);
}

static bool supports(const wf_planner *p, wf_node_id id) {
    return wf_choose_algorithm(p, id) == WF_ALGORITHM_WINOGRAD_1D &&
           wf_suits_tower(p, wf_shape_at(p, id));
}

const wf_family wf_tower_family = {
    "tower",
    " tower tower_split tower_in ",
    WF_ON_NVIDIA,
    supports,
    emit,
    WF_KNOBS(WF_KNOB("tower_shape", overrides.shapes[WF_FAMILY_TOWER], "split", "64x4", "128x4",
                     "64x8", "128x8", "64x8-shared", "64x4-shared"),
             WF_KNOB("tower_links", overrides.unlinked, "off"))};
