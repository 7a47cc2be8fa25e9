/* Lays out the weights of cl/linear, through pack_linear.cl. */
#include "plan/families/linear.h"

#include <stdlib.h>

uint32_t wf_row_depth(const wf_planner *p, wf_node_id layer) {
    return wf_stride(wf_input_shape(p, layer)) * wf_taps_of(p, layer);
}

uint32_t wf_column_count(const wf_planner *p, const wf_columns *c) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < c->count; i++)
        count += wf_round_up(wf_shape_at(p, c->layers[i]).channels, c->run ? c->run : 16);
    return wf_round_up(count, 32);
}

/* The layer's bias, and then the norm's gamma and beta. */
static void gather_terms(wf_planner *p, const wf_node *layer, wf_node_id norm, wf_fill *fill) {
    wf_array parts[3] = {layer->bias};
    if (norm != WF_NO_NODE) {
        parts[1] = wf_node_at(p, norm)->weights;
        parts[2] = wf_node_at(p, norm)->bias;
    }
    float *terms = fill->owned = malloc((parts[0].count + 2 * parts[1].count) * sizeof *terms);
    if (!terms)
        wf_out_of_memory(p);
    fill->data[1] = terms;
    for (size_t i = 0; terms && i < WF_COUNT(parts) && parts[i].count; i++) {
        memcpy((char *)terms + fill->bytes[1], parts[i].data, parts[i].count * sizeof *terms);
        fill->bytes[1] += parts[i].count * sizeof *terms;
    }
}

static void add_fills(wf_planner *p, wf_store *store, const wf_columns *c) {
    uint32_t kernel =
        wf_add_kernel(p, (wf_kernel_spec){.name = "pack_linear", .group = 64}, 1, "FP8=0");
    uint32_t norm =
        c->norm == WF_NO_NODE
            ? 0
            : NORM_APPLIED | (wf_node_at(p, c->norm)->op == WF_OP_LAYER_NORM ? NORM_CENTRED : 0);
    for (uint32_t i = 0, first = 0; i < c->count; i++) {
        const wf_node *layer = wf_node_at(p, c->layers[i]);
        uint32_t run = c->run ? c->run : wf_stride(layer->shape);
        wf_fill fill = {.data = {layer->weights.data},
                        .bytes = {layer->weights.count * sizeof(float)},
                        .kernel = kernel,
                        .groups = layer->shape.channels,
                        .values = {wf_input_shape(p, c->layers[i]).channels,
                                   wf_taps_of(p, c->layers[i]), wf_column_count(p, c), first, run,
                                   c->count * run, norm, c->form}};
        gather_terms(p, layer, c->norm, &fill);
        wf_store_fill(p, store, fill, 0);
        first += run;
    }
}

wf_arg wf_linear_constant(wf_planner *p, const wf_columns *c, wf_pass *pass) {
    wf_node_id key = c->layers[0];
    if (c->count == 1 && c->norm == WF_NO_NODE)
        key = wf_owner_of(p, key);
    uint32_t variant = (c->run * 4 + c->count) * 8 + 4 * (c->norm != WF_NO_NODE) + c->form;
    wf_store store = wf_open_store(p, key, wf_family_role(LINEAR, variant));
    if (store.fresh)
        add_fills(p, &store, c);
    size_t line = wf_round_up_bytes(
        (size_t)wf_row_depth(p, c->layers[0]) * (c->form & FORM_FP8 ? 1 : 2), STEP_BYTES);
    size_t bytes = (2 * sizeof(float) + line) * wf_column_count(p, c);
    wf_store_fill(p, &store, (wf_fill){0}, bytes + WEIGHTS_SLACK_BYTES);
    pass->constant_bytes += (double)bytes;
    for (uint32_t i = 0; i < c->count; i++)
        pass->flops += (double)wf_node_flops(p->graph, wf_node_at(p, c->layers[i]));
    return store.arg;
}
