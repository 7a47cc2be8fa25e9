/* Tells whether graphs, schedules and constants are alike, after the model has gone. */
#include "runtime/fingerprint.h"

#include <string.h>

/* Reading all the weights would take as long as the upload that a fingerprint is to save. */
#define SAMPLES 256
#define SAMPLE_BYTES 16

#define MIX(hash, value) (hash) = wf_hash(hash, &(value), sizeof(value))

/* Four chains of multiplications run side by side, at the speed of memory. */
uint64_t wf_hash_quickly(uint64_t hash, const void *data, size_t bytes) {
    uint64_t lanes[4] = {0}, words[4];
    const uint8_t *at = data;
    for (; bytes >= sizeof words; at += sizeof words, bytes -= sizeof words) {
        memcpy(words, at, sizeof words);
        for (size_t i = 0; i < WF_COUNT(lanes); i++) {
            uint64_t mixed = (lanes[i] + words[i] + 1) * 0x9e3779b97f4a7c15u;
            lanes[i] = mixed ^ mixed >> 32;
        }
    }
    return wf_hash(wf_hash(hash, lanes, sizeof lanes), at, bytes);
}

/* ---- Graphs ---- */

static uint64_t hash_node(const wf_node *node) {
    uint64_t hash = WF_HASH_START;
    MIX(hash, node->op);
    MIX(hash, node->shape);
    MIX(hash, node->in);
    MIX(hash, node->weights.count);
    MIX(hash, node->bias.count);
    MIX(hash, node->window);
    MIX(hash, node->groups);
    MIX(hash, node->scalar);
    MIX(hash, node->bias_scale);
    MIX(hash, node->owner);
    MIX(hash, node->activation);
    MIX(hash, node->pooling);
    MIX(hash, node->first);
    return hash;
}

static uint64_t hash_ports(const wf_graph *graph) {
    uint64_t hash = WF_HASH_START;
    for (uint32_t i = 0; i < graph->input_count + graph->output_count; i++) {
        const wf_port *port =
            i < graph->input_count ? &graph->inputs[i] : &graph->outputs[i - graph->input_count];
        wf_tensor_info info = wf_port_info(graph, port);
        MIX(hash, port->node);
        MIX(hash, info.rank);
        MIX(hash, info.dims);
    }
    return hash;
}

uint64_t wf_hash_graph(const wf_graph *graph) {
    uint64_t hash = hash_ports(graph);
    for (const wf_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        uint64_t structure = hash_node(node);
        MIX(hash, structure);
        hash = wf_hash_quickly(hash, node->weights.data, node->weights.count * sizeof(float));
        hash = wf_hash_quickly(hash, node->bias.data, node->bias.count * sizeof(float));
        if (node->indices)
            hash = wf_hash_quickly(hash, node->indices,
                                   wf_shape_elements(node->shape) * sizeof *node->indices);
    }
    return hash;
}

wf_status wf_note_structure(wf_net *net, const wf_graph *graph, wf_error *err) {
    for (wf_node_id id = 0; id <= graph->node_count; id++) {
        uint64_t hash = id < graph->node_count ? hash_node(&graph->nodes[id]) : hash_ports(graph);
        if (!wf_list_append(&net->structure, hash))
            return wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    }
    return WF_OK;
}

wf_status wf_check_structure(const wf_net *net, const wf_graph *graph, wf_error *err) {
    int32_t count = (int32_t)net->structure.count - 1;
    if (graph->node_count != count)
        return wf_fail(err, WF_INVALID,
                       "the model's structure differs: it has %d operations, and the net has %d",
                       graph->node_count, count);
    for (wf_node_id id = 0; id < count; id++) {
        const wf_node *node = &graph->nodes[id];
        if (hash_node(node) != net->structure.at[id])
            return wf_fail(err, WF_INVALID,
                           "the model's structure differs from operation %d on, which gives "
                           "%ux%ux%u and has %zu weights",
                           id, node->shape.channels, node->shape.height, node->shape.width,
                           node->weights.count);
    }
    if (hash_ports(graph) != net->structure.at[count])
        return wf_fail(err, WF_INVALID, "the model's structure differs in its inputs or outputs");
    return WF_OK;
}

/* ---- Schedules ---- */

static bool same_passes(const wf_plan *a, const wf_plan *b) {
    bool same = a->max_batch == b->max_batch && a->passes.count == b->passes.count;
    for (uint32_t i = 0; same && i < a->passes.count; i++) {
        const wf_pass *x = &a->passes.at[i], *y = &b->passes.at[i];
        same = x->kernel == y->kernel && !memcmp(x->args, y->args, sizeof x->args) &&
               !memcmp(&x->grid, &y->grid, sizeof x->grid) &&
               !memcmp(&x->gemm.tuning, &y->gemm.tuning, sizeof x->gemm.tuning);
    }
    return same;
}

bool wf_same_schedule(const wf_schedule *a, const wf_schedule *b) {
    bool same = a->kernels.count == b->kernels.count && a->constants.count == b->constants.count &&
                a->fills.count == b->fills.count && a->buffers.count == b->buffers.count &&
                a->plans.count == b->plans.count;
    for (uint32_t i = 0; same && i < a->kernels.count; i++)
        same = wf_same_kernel(&a->kernels.at[i], &b->kernels.at[i]);
    for (uint32_t i = 0; same && i < a->constants.count; i++)
        same = a->constants.at[i].bytes == b->constants.at[i].bytes;
    for (uint32_t i = 0; same && i < a->buffers.count; i++)
        same = a->buffers.at[i] == b->buffers.at[i];
    for (uint32_t i = 0; same && i < a->plans.count; i++)
        same = same_passes(&a->plans.at[i], &b->plans.at[i]);
    return same;
}

static uint64_t mix_plan(uint64_t hash, const wf_plan *plan) {
    MIX(hash, plan->max_batch);
    for (const wf_pass *pass = plan->passes.at; pass < plan->passes.at + plan->passes.count;
         pass++) {
        MIX(hash, pass->kernel);
        MIX(hash, pass->args);
        MIX(hash, pass->grid);
        MIX(hash, pass->gemm.columns);
        MIX(hash, pass->gemm.depth);
        MIX(hash, pass->gemm.tuning);
    }
    return hash;
}

uint64_t wf_hash_schedule(const wf_schedule *schedule) {
    uint64_t hash = WF_HASH_START;
    for (uint32_t i = 0; i < schedule->kernels.count; i++) {
        const wf_kernel_spec *kernel = &schedule->kernels.at[i];
        hash = wf_hash(hash, kernel->name, strlen(kernel->name) + 1);
        hash = wf_hash(hash, kernel->defines, strlen(kernel->defines) + 1);
    }
    for (uint32_t i = 0; i < schedule->buffers.count; i++)
        MIX(hash, schedule->buffers.at[i]);
    for (uint32_t i = 0; i < schedule->plans.count; i++)
        hash = mix_plan(hash, &schedule->plans.at[i]);
    return hash;
}

/* ---- Constants ---- */

static uint64_t mix_sample(uint64_t hash, const void *data, size_t bytes) {
    size_t step = bytes / SAMPLES;
    if (step <= SAMPLE_BYTES)
        return wf_hash(hash, data, bytes);
    for (size_t i = 0; i < SAMPLES; i++)
        hash = wf_hash(hash, (const uint8_t *)data + i * step, SAMPLE_BYTES);
    return hash;
}

void wf_fingerprint_constants(const wf_schedule *schedule, uint64_t *out) {
    for (uint32_t i = 0; i < schedule->constants.count; i++) {
        out[i] = WF_HASH_START;
        MIX(out[i], schedule->constants.at[i].node);
        MIX(out[i], schedule->constants.at[i].role);
        MIX(out[i], schedule->constants.at[i].bytes);
    }
    for (uint32_t i = 0; i < schedule->fills.count; i++) {
        const wf_fill *fill = &schedule->fills.at[i];
        uint64_t *hash = &out[fill->constant];
        MIX(*hash, fill->offset_bytes);
        MIX(*hash, fill->bytes);
        MIX(*hash, fill->packing);
        /* The planner's tables may differ in one word, so they are read whole. */
        *hash = (fill->owned ? wf_hash : mix_sample)(*hash, fill->data[0], fill->bytes[0]);
        *hash = mix_sample(*hash, fill->data[1], fill->bytes[1]);
    }
}
