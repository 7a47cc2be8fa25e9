#include "plan/constants.h"

#include "common/pack_layout.h"

#include <stdlib.h>
#include <string.h>

#define PART_ALIGN 64

wf_store wf_open_store(wf_planner *p, wf_node_id node, uint32_t role) {
    wf_schedule *schedule = p->schedule;
    uint32_t *last = &p->nodes[node].last_constant;
    for (uint32_t i = *last; i > 0; i = schedule->constants.at[i - 1].previous)
        if (schedule->constants.at[i - 1].role == role)
            return (wf_store){.arg = {WF_ARG_CONSTANT, i - 1}};
    wf_constant constant = {node, role, 0, *last};
    bool added = wf_list_append(&schedule->constants, constant);
    if (added)
        *last = schedule->constants.count;
    else
        wf_out_of_memory(p);
    return (wf_store){.arg = {WF_ARG_CONSTANT, schedule->constants.count - 1}, .fresh = added};
}

uint32_t wf_store_fill(wf_planner *p, wf_store *store, wf_fill fill, size_t bytes) {
    fill.constant = store->arg.value;
    fill.offset_bytes = store->bytes;
    store->bytes += wf_round_up_bytes(bytes, PART_ALIGN);
    if (store->bytes > p->caps.max_buffer_bytes)
        wf_refuse(p, WF_NO_MEMORY, "the weights need a buffer above this device's limit of %u MB",
                  (unsigned)(p->caps.max_buffer_bytes >> 20));
    if (store->fresh)
        p->schedule->constants.at[fill.constant].bytes = store->bytes;
    if (store->fresh && fill.bytes[0] && !wf_list_append(&p->schedule->fills, fill)) {
        free(fill.owned);
        wf_out_of_memory(p);
    }
    return (uint32_t)(fill.offset_bytes / 16);
}

uint32_t wf_store_floats(wf_planner *p, wf_store *store, const float *data, size_t count,
                         size_t padded_count) {
    return wf_store_fill(p, store, (wf_fill){.data = {data}, .bytes = {count * sizeof *data}},
                         padded_count * sizeof *data);
}

void *wf_store_owned(wf_planner *p, wf_store *store, size_t bytes, uint32_t *place) {
    uint32_t before = p->schedule->fills.count;
    *place = wf_store_fill(p, store, (wf_fill){.bytes = {bytes}}, bytes);
    if (p->schedule->fills.count == before)
        return NULL;
    wf_fill *fill = &p->schedule->fills.at[before];
    fill->data[0] = fill->owned = malloc(bytes);
    if (!fill->owned)
        wf_out_of_memory(p);
    return fill->owned;
}

uint32_t wf_store_copy(wf_planner *p, wf_store *store, const void *data, size_t bytes) {
    uint32_t place;
    void *copy = wf_store_owned(p, store, bytes, &place);
    if (copy)
        memcpy(copy, data, bytes);
    return place;
}

uint32_t wf_store_packed(wf_planner *p, wf_store *store, const float *a, const float *b,
                         wf_packing packing) {
    bool squeeze = packing.form == PACK_SQUEEZE;
    bool by_tap = squeeze || packing.form == PACK_MATRIX || packing.form == PACK_PANELS ||
                  packing.form == PACK_MATRIX_T;
    size_t taps = squeeze ? 9 : packing.taps;
    size_t items = (size_t)packing.out_stride * packing.in_stride * (by_tap ? taps : 1);
    static const uint8_t values_per_item[] = {
        [PACK_MATRIX] = 1, [PACK_WINOGRAD] = 36,        [PACK_WINOGRAD_T] = 36,
        [PACK_LINES] = 18, [PACK_SQUEEZE] = 1,          [PACK_PLAIN_LINES] = 4,
        [PACK_PANELS] = 1, [PACK_WINOGRAD_PANELS] = 36, [PACK_MATRIX_T] = 1,
        [PACK_WORDS] = 18, [PACK_PLAIN_WORDS] = 4};
    size_t values = items * values_per_item[packing.form];
    if (items > INT32_MAX)
        wf_refuse(p, WF_UNSUPPORTED, "a layer of %zu weights is too large", items);
    packing.items = (uint32_t)items;
    wf_fill fill = {.data = {a, b},
                    .bytes = {sizeof *a * packing.outputs * packing.inputs * taps,
                              squeeze ? sizeof *b * packing.taps * packing.outputs : 0},
                    .kernel = p->schedule->pack_kernel,
                    .groups = wf_ceil_div(packing.items, wf_plain_group(&p->caps)),
                    .packing = packing};
    return wf_store_fill(p, store, fill, values * (packing.to_half ? 2 : 4));
}

uint32_t wf_store_weights(wf_planner *p, wf_store *store, wf_node_id id, wf_packing packing) {
    const wf_node *node = wf_node_at(p, id);
    packing.outputs = node->shape.channels;
    packing.inputs = wf_input_shape(p, id).channels;
    packing.taps = wf_taps_of(p, id);
    return wf_store_packed(p, store, node->weights.data, NULL, packing);
}

uint32_t wf_store_matrix(wf_planner *p, wf_store *store, wf_node_id id) {
    return wf_store_weights(p, store, id,
                            (wf_packing){.to_half = p->schedule->half,
                                         .form = PACK_MATRIX,
                                         .out_stride = wf_stride(wf_shape_at(p, id)),
                                         .in_stride = wf_stride(wf_input_shape(p, id))});
}

uint32_t wf_store_by_point(wf_planner *p, wf_store *store, const float *data, uint32_t channels,
                           uint32_t points, bool to_half) {
    return wf_store_packed(p, store, data, NULL,
                           (wf_packing){.to_half = to_half,
                                        .form = PACK_MATRIX,
                                        .outputs = 1,
                                        .inputs = channels,
                                        .taps = points,
                                        .out_stride = 1,
                                        .in_stride = wf_stride((wf_shape){channels, 1, 1})});
}

uint32_t wf_store_bias(wf_planner *p, wf_store *store, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    return wf_store_floats(p, store, node->bias.data, node->bias.count, wf_stride(node->shape));
}

void wf_store_scale_bias(wf_planner *p, wf_store *store, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    wf_store_floats(p, store, node->weights.data, node->weights.count, wf_stride(node->shape));
    wf_store_bias(p, store, id);
}

wf_arg wf_matrix_constant(wf_planner *p, wf_node_id id) {
    if (id == WF_NO_NODE)
        return WF_NO_BUFFER;
    wf_store store = wf_open_store(p, wf_owner_of(p, id), WF_ROLE_MATRIX);
    wf_store_matrix(p, &store, id);
    return store.arg;
}

wf_arg wf_bias_constant(wf_planner *p, wf_node_id id) {
    if (id == WF_NO_NODE)
        return WF_NO_BUFFER;
    wf_store store = wf_open_store(p, id, WF_ROLE_BIAS);
    wf_store_bias(p, &store, id);
    return store.arg;
}

wf_arg wf_scale_bias_constant(wf_planner *p, wf_node_id id) {
    if (id == WF_NO_NODE)
        return WF_NO_BUFFER;
    wf_store store = wf_open_store(p, id, WF_ROLE_TERMS);
    wf_store_scale_bias(p, &store, id);
    return store.arg;
}

wf_arg wf_terms_constant(wf_planner *p, wf_node_id conv, wf_node_id scale_bias) {
    if (scale_bias == WF_NO_NODE)
        return wf_bias_constant(p, conv);
    wf_store store = wf_open_store(p, conv, WF_ROLE_TERMS);
    wf_store_bias(p, &store, conv);
    wf_store_scale_bias(p, &store, scale_bias);
    return store.arg;
}
