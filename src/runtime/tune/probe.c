#include "runtime/tune/probe.h"

#include "runtime/exec/slot.h"
#include "runtime/fingerprint.h"
#include "runtime/load.h"

#include <math.h>

#define LAYERS 8 /* enough for the way in and the way out to count for little */
#define HEAVY_SHARE                                                                                \
    4                  /* a layer counts if the heaviest has at most this many times its products  \
                        */
#define MOST_SLOTS 4   /* the planner expects no more batches to overlap */
#define ROUND_S 0.01   /* at least; long against the clock and a launch */
#define GLANCE_SHARE 8 /* a glance is one batch for each slot, this many times smaller */

typedef struct entrant {
    wf_net *net;
    double turn_s; /* that one batch for each slot took last; 0 at first */
} entrant;

/* What the first layer too many reads, or WF_NO_NODE if the graph has no such layer. A transformer
 * gets twice as many, so that a whole block follows its embedding. */
static wf_node_id find_end(const wf_graph *graph) {
    const wf_node *end = graph->nodes + graph->node_count;
    uint64_t heaviest = 1;
    uint32_t layers = 0, most = LAYERS;
    for (const wf_node *node = graph->nodes; node < end; node++) {
        uint64_t flops = wf_node_flops(graph, node);
        heaviest = flops > heaviest ? flops : heaviest;
        most = node->op == WF_OP_ATTENTION ? 2 * LAYERS : most;
    }
    for (const wf_node *node = graph->nodes; node < end; node++)
        if (HEAVY_SHARE * wf_node_flops(graph, node) >= heaviest && ++layers > most)
            return node->in[0];
    return WF_NO_NODE;
}

static wf_status draw_samples(wf_answers *samples, wf_error *err) {
    const wf_model *model = samples->model;
    for (uint32_t i = 0; i < model->info.input_count; i++) {
        size_t elements = model->inputs[i].elements;
        samples->inputs[i] = calloc(WF_MAX_SAMPLES * elements, sizeof(float));
        if (!samples->inputs[i])
            return wf_fail(err, WF_NO_MEMORY, "out of memory for a batch of inputs");
        for (uint32_t n = 0; n < WF_MAX_SAMPLES; n++)
            WF_TRY(wf_model_sample(model, i, n, samples->inputs[i] + n * elements, err));
    }
    samples->count = WF_MAX_SAMPLES;
    return WF_OK;
}

wf_status wf_probe_init(wf_probe *probe, const wf_net *net, const wf_model *model, wf_error *err) {
    *probe = (wf_probe){net, NULL, net->params, net->caps, .samples = {.model = model}};
    wf_node_id end = find_end(&model->graph);
    if (end == WF_NO_NODE)
        probe->model = wf_model_retain(model);
    else
        WF_TRY(wf_model_up_to(model, end, &probe->model, err));
    wf_net_params *params = &probe->params;
    params->max_batch = wf_trial_batch(net, probe->model);
    params->slots = net->slot_count > MOST_SLOTS ? MOST_SLOTS : wf_max(net->slot_count, 1);
    params->progress = NULL;
    params->allocate = NULL;
    params->deallocate = NULL;
    return draw_samples(&probe->samples, err);
}

void wf_probe_clear(wf_probe *probe) {
    wf_answers_clear(&probe->samples);
    wf_model_destroy(probe->model);
}

static double now(void *user) {
    return wf_seconds() - ((const wf_probe *)user)->compiling_s;
}

/* Destroy the net even after a failure. */
static wf_status plan(const wf_probe *probe, const wf_settings *settings, wf_net **out,
                      wf_error *err) {
    WF_TRY(wf_net_new(probe->net->device, probe->model, &probe->params, out, err));
    (*out)->trusted = true;
    (*out)->caps = probe->caps;
    (*out)->overrides.one_plan = true;
    wf_settings_apply(settings, *out);
    return wf_net_plan(*out, &probe->model->graph, err);
}

/* CLBlast sums in fp32 only from fp32 operands, on no matrix units, and takes long to compile. */
static uint64_t identify(void *user, const wf_settings *settings) {
    wf_net *net;
    uint64_t identity = plan(user, settings, &net, NULL) ? 0 : wf_hash_schedule(&net->schedule) | 1;
    if (identity && net->params.gemm == WF_GEMM_CLBLAST && net->schedule.half)
        identity = 0;
    wf_net_destroy(net);
    return identity;
}

/* CLBlast and the drivers of CPUs compile at the first launch. */
static wf_status load(wf_probe *probe, wf_net *net, wf_error *err) {
    bool compiles_late =
        net->device->found.desc.kind == WF_DEVICE_CPU ||
        (net->schedule.uses_vendor_gemm && net->caps.vendor_gemm == WF_GEMM_CLBLAST);
    double began = wf_seconds();
    wf_status status = wf_compile_kernels(net, err);
    double compiled = wf_seconds();
    wf_net_unload(net); /* the device keeps the kernels */
    wf_verdict verdict;
    if (status == WF_OK)
        status = wf_net_try(net, NULL, NULL, &verdict, err);
    probe->compiling_s += (compiles_late ? wf_seconds() : compiled) - began;
    return status;
}

/* The inputs stay on the device, since a few layers would not hide their copies. */
static wf_status fill(const wf_probe *probe, wf_slot *slot, wf_error *err) {
    const wf_net *net = slot->net;
    slot->batch = net->params.max_batch;
    for (uint32_t i = 0; i < net->input_count; i++)
        wf_write_samples(net, &probe->samples, i, slot->batch, 0, slot->inputs[i].host);
    WF_TRY(wf_change_turns(slot, slot->queue, WF_TO_DEVICE, err));
    return net->backend->finish(slot->queue, err);
}

static wf_status set_up(wf_probe *probe, const wf_settings *settings, wf_net **out, wf_error *err) {
    WF_TRY(plan(probe, settings, out, err));
    WF_TRY(load(probe, *out, err));
    for (uint32_t i = 0; i < (*out)->slot_count; i++)
        WF_TRY(fill(probe, &(*out)->slots[i], err));
    return WF_OK;
}

static void retire(void *user, wf_entrant *given) {
    (void)user;
    wf_net_destroy(((entrant *)given)->net);
    free(given);
}

/* A driver that takes no more local memory than it reports will do the same to the whole net. */
static wf_status enter(void *user, const wf_settings *settings, wf_entrant **out, wf_error *err) {
    wf_probe *probe = user;
    entrant *e = calloc(1, sizeof *e);
    if (!e)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    wf_status status = set_up(probe, settings, &e->net, err);
    uint32_t sure = probe->net->device->found.desc.sure_local_bytes;
    if (status == WF_DRIVER && sure && sure < probe->caps.local_bytes) {
        wf_net_destroy(e->net);
        probe->caps.local_bytes = sure;
        status = set_up(probe, settings, &e->net, err);
    }
    if (status == WF_OK)
        *out = (wf_entrant *)e;
    else
        retire(probe, (wf_entrant *)e);
    return status;
}

static wf_status time_layers(void *user, wf_entrant *given, bool glance, double *out,
                             wf_error *err) {
    (void)user;
    entrant *e = (entrant *)given;
    wf_net *net = e->net;
    uint32_t batch = wf_ceil_div(net->params.max_batch, glance ? GLANCE_SHARE : 1);
    uint32_t turns = glance || e->turn_s <= 0 ? 1 : (uint32_t)ceil(ROUND_S / e->turn_s);
    double began = wf_seconds();
    for (uint32_t i = 0; i < turns * net->slot_count; i++) {
        wf_task task = wf_slot_task(&net->slots[i % net->slot_count]);
        task.batch = batch;
        WF_TRY(wf_enqueue_passes(&task, net->schedule.plans.at, NULL, err));
        WF_TRY(net->backend->flush(task.queue, err));
    }
    for (uint32_t i = 0; i < net->slot_count; i++)
        WF_TRY(net->backend->finish(net->slots[i].queue, err));
    double turn_s = (wf_seconds() - began) / turns;
    e->turn_s = glance ? e->turn_s : turn_s;
    *out = turn_s / ((double)batch * net->slot_count);
    return WF_OK;
}

wf_track wf_probe_track(wf_probe *probe) {
    return (wf_track){probe, now, identify, enter, time_layers, retire};
}
