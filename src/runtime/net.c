/* Makes a net: plan, compile, upload, and try each plan once. */
#include "runtime/net.h"

#include <string.h>

void wf_report_progress(const wf_net *net, const char *stage, uint32_t done, uint32_t total) {
    if (net->params.progress)
        net->params.progress(net->params.progress_user, stage, done, total);
}

void wf_gate_enter(wf_net *net, bool alone) {
    pthread_mutex_lock(&net->turnstile);
    if (alone)
        pthread_rwlock_wrlock(&net->gate);
    else
        pthread_rwlock_rdlock(&net->gate);
    pthread_mutex_unlock(&net->turnstile);
}

void wf_gate_leave(wf_net *net) {
    pthread_rwlock_unlock(&net->gate);
}

/* ---- Planning ---- */

wf_status wf_net_schedule(const wf_net *net, const wf_graph *graph, wf_schedule *out,
                          wf_error *err) {
    wf_net_params params = net->params;
    params.slots = wf_max(net->slot_count, 1);
    return wf_schedule_make(graph, &net->caps, &params, &net->overrides, out, err);
}

/* Where the caller left the choice to us, gives up the vendor's GEMM if its library is missing. */
static wf_status plan(wf_net *net, const wf_graph *graph, wf_error *err) {
    wf_error cause;
    if (net->backend)
        WF_TRY(wf_net_schedule(net, graph, &net->schedule, err));
    if (net->backend && net->schedule.uses_vendor_gemm &&
        net->backend->load_gemm(&cause) != WF_OK) {
        const char *name = wf_vendor_gemm_name(net->caps.vendor_gemm);
        if (net->params.gemm != WF_GEMM_AUTO)
            return wf_fail(err, WF_UNSUPPORTED, "gemm %s: %s", name, cause.message);
        wf_text_printf(&net->description, "not using %s: %s\n", name, cause.message);
        net->caps.vendor_gemm = 0;
        wf_schedule_clear(&net->schedule);
        WF_TRY(wf_net_schedule(net, graph, &net->schedule, err));
    }
    wf_count_memory(net);
    return WF_OK;
}

/* ---- Setting up ---- */

/* The first slots are pinned, as far as the cap and the driver allow. */
static wf_status init_slots(wf_net *net, wf_error *err) {
    wf_memory_info *memory = &net->memory;
    size_t allowed = net->slot_count - memory->fallback_slots;
    wf_error why = {0};
    for (uint32_t i = 0; i < net->slot_count; i++) {
        uint32_t transfer = i < allowed ? net->params.transfer : WF_TRANSFER_PAGEABLE;
        WF_TRY(wf_slot_init(&net->slots[i], net, net->params.max_batch, transfer, &why, err));
        if (net->slots[i].output.transfer != transfer) {
            memory->fallback_slots++;
            memory->pinned_bytes -= memory->transfer_bytes;
        }
    }
    if (why.status == WF_OK)
        wf_error_set(&why, WF_NO_MEMORY, 0, "each takes %zu bytes, and max_pinned_bytes is %zu",
                     memory->transfer_bytes, net->params.max_pinned_bytes);
    if (memory->fallback_slots)
        wf_text_printf(&net->description,
                       "not using transfer %s for %zu of %u slots, which are pageable: %s\n",
                       wf_transfer_name(net->params.transfer), memory->fallback_slots,
                       net->slot_count, why.message);
    return WF_OK;
}

static void clear_slots(wf_net *net) {
    for (uint32_t i = 0; net->slots && i < net->slot_count; i++)
        wf_slot_clear(&net->slots[i]);
}

static void tear_down(wf_net *net) {
    clear_slots(net);
    for (uint32_t i = 0; net->constants && i < net->schedule.constants.count; i++)
        wf_net_free(net, net->constants[i]);
    free(net->constants);
    free(net->fingerprints);
    free(net->kernels);
    net->constants = NULL;
    net->fingerprints = NULL;
    net->kernels = NULL;
    wf_schedule_clear(&net->schedule);
}

/* Some drivers finish compiling, and find their faults, only at the first launch. */
static wf_status try_plans(wf_net *net, wf_slot *slot, wf_error *err) {
    slot->batch = 1;
    for (uint32_t i = 0; i < net->schedule.plans.count; i++) {
        wf_report_progress(net, "warming up", i, net->schedule.plans.count);
        for (uint32_t input = 0; input < net->input_count; input++)
            memset(slot->inputs[input].host, 0, net->input_bytes[input]);
        wf_job job = wf_slot_job(slot);
        WF_TRY(wf_change_turns(slot, slot->queue, WF_TO_DEVICE, err));
        WF_TRY(wf_enqueue_passes(&job, &net->schedule.plans.at[i], NULL, err));
        WF_TRY(wf_change_turns(slot, slot->queue, WF_TO_HOST, err));
        WF_TRY(net->backend->finish(slot->queue, err));
    }
    wf_report_progress(net, "warming up", net->schedule.plans.count, net->schedule.plans.count);
    return WF_OK;
}

static wf_status warm_up(wf_net *net, wf_error *err) {
    if (net->slot_count)
        return try_plans(net, &net->slots[0], err);
    wf_slot passing = {0};
    wf_status status = wf_slot_init(&passing, net, 1, WF_TRANSFER_PAGEABLE, NULL, err);
    if (status == WF_OK)
        status = try_plans(net, &passing, err);
    wf_slot_clear(&passing);
    return status;
}

static wf_status realise(wf_net *net, wf_net *source, wf_error *err) {
    WF_TRY(wf_compile_kernels(net, err));
    WF_TRY(wf_create_constants(net, source, err));
    WF_TRY(init_slots(net, err));
    return warm_up(net, err);
}

/* Where the caller left the choice to us, gives up a level of matrix instructions that fails. */
static wf_status set_up_device(wf_net *net, const wf_graph *graph, wf_net *source, wf_error *err) {
    for (;;) {
        WF_TRY(plan(net, graph, err));
        wf_error cause;
        if (realise(net, source, &cause) == WF_OK)
            break;
        if (cause.status != WF_DRIVER || net->params.matrix != WF_MATRIX_AUTO ||
            net->caps.matrix == WF_MATRIX_OFF) {
            wf_error_set(err, cause.status, cause.driver_code, "%s", cause.message);
            return cause.status;
        }
        wf_text_printf(&net->description, "not using matrix %s: %s\n",
                       wf_matrix_name(net->caps.matrix), cause.message);
        net->caps.matrix = wf_matrix_below(net->caps.matrix);
        tear_down(net);
    }
    net->params.precision = net->schedule.half ? WF_PRECISION_FP16 : WF_PRECISION_FP32;
    wf_schedule_describe(&net->schedule, &net->description);
    return WF_OK;
}

static wf_status set_up_reference(wf_net *net, const wf_model *model, wf_error *err) {
    WF_TRY(plan(net, &model->graph, err));
    net->model = wf_model_retain(model);
    if (net->params.precision == WF_PRECISION_AUTO)
        net->params.precision = WF_PRECISION_FP32;
    wf_text_printf(&net->description, "the reference walks %d operations in double precision\n",
                   model->graph.node_count);
    return init_slots(net, err);
}

static wf_status set_up(wf_net *net, const wf_model *model, wf_net *source, wf_error *err) {
    net->slots = calloc(wf_max(net->slot_count, 1), sizeof *net->slots);
    if (!net->slots)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    WF_TRY(wf_note_structure(net, &model->graph, err));
    WF_TRY(net->backend ? set_up_device(net, &model->graph, source, err)
                        : set_up_reference(net, model, err));
    if (net->description.failed)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net's description");
    return WF_OK;
}

/* ---- Life and death ---- */

/* A net that has its parameters, and nothing on the device. Destroy it even after a failure. */
static wf_status new_net(wf_device *device, const wf_model *model, const wf_net_params *params,
                         wf_net **out, wf_error *err) {
    wf_net *net = *out = calloc(1, sizeof *net);
    if (!net)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    atomic_init(&net->references, 1);
    net->device = wf_device_retain(device);
    net->backend = device->backend;
    net->caps = device->found.desc.caps;
    pthread_rwlock_init(&net->gate, NULL);
    pthread_mutex_init(&net->turnstile, NULL);
    pthread_mutex_init(&net->lock, NULL);
    pthread_cond_init(&net->slot_freed, NULL);
    pthread_cond_init(&net->callbacks.changed, NULL);
    return wf_read_params(net, params, &model->graph, err);
}

static wf_status create(wf_device *device, const wf_model *model, const wf_net_params *params,
                        const wf_overrides *overrides, wf_net *source, wf_net **out,
                        wf_error *err) {
    if (out)
        *out = NULL;
    if (!device || !model || !out)
        return wf_fail(err, WF_INVALID, "wf_net_create: the device, the model or `out` is NULL");
    wf_net *net;
    wf_status status = new_net(device, model, params, &net, err);
    if (status == WF_OK) {
        net->overrides = *overrides;
        status = set_up(net, model, source, err);
    }
    if (status == WF_OK)
        *out = net;
    else
        wf_net_destroy(net);
    return status;
}

wf_status wf_net_create_with(wf_device *device, const wf_model *model, const wf_net_params *params,
                             const wf_overrides *overrides, wf_net **out, wf_error *err) {
    return create(device, model, params, overrides, NULL, out, err);
}

wf_status wf_net_create_from(wf_device *device, const wf_model *model, const wf_net_params *params,
                             wf_net *source, wf_net **out, wf_error *err) {
    return create(device, model, params, &(wf_overrides){0}, source, out, err);
}

wf_status wf_net_create(wf_device *device, const wf_model *model, const wf_net_params *params,
                        wf_net **out, wf_error *err) {
    return wf_net_create_from(device, model, params, NULL, out, err);
}

wf_status wf_net_plan_memory(wf_device *device, const wf_model *model, const wf_net_params *params,
                             wf_memory_info *out, wf_error *err) {
    if (!device || !model || !out)
        return wf_fail(err, WF_INVALID,
                       "wf_net_plan_memory: the device, the model or `out` is NULL");
    if (out->size < offsetof(wf_memory_info, peer_bytes) + sizeof out->peer_bytes)
        return wf_fail(err, WF_INVALID, "out.size is %zu; start from WF_MEMORY_INFO_INIT",
                       out->size);
    wf_net *net;
    wf_status status = new_net(device, model, params, &net, err);
    if (status == WF_OK)
        status = plan(net, &model->graph, err);
    if (status == WF_OK) {
        net->memory.size = out->size;
        memcpy(out, &net->memory, out->size < sizeof *out ? out->size : sizeof *out);
    }
    wf_net_destroy(net);
    return status;
}

void wf_net_release(wf_net *net) {
    if (atomic_fetch_sub(&net->references, 1) > 1)
        return;
    tear_down(net);
    free(net->slots);
    free((char *)net->params.cache_folder);
    free(net->structure.at);
    free(net->description.chars);
    pthread_cond_destroy(&net->callbacks.changed);
    pthread_cond_destroy(&net->slot_freed);
    pthread_mutex_destroy(&net->lock);
    pthread_mutex_destroy(&net->turnstile);
    pthread_rwlock_destroy(&net->gate);
    wf_model_destroy(net->model);
    wf_device_destroy(net->device);
    free(net);
}

void wf_net_destroy(wf_net *net) {
    if (!net)
        return;
    wf_stop_callbacks(net);
    clear_slots(net);
    wf_net_release(net);
}

/* ---- Questions ---- */

const wf_net_params *wf_net_get_params(const wf_net *net) {
    return net ? &net->params : NULL;
}

const wf_memory_info *wf_net_get_memory(const wf_net *net) {
    return net ? &net->memory : NULL;
}

const wf_device_info *wf_net_get_device_info(const wf_net *net) {
    return net ? wf_device_get_info(net->device) : NULL;
}

const char *wf_net_describe(const wf_net *net) {
    return net ? net->description.chars : NULL;
}

size_t wf_net_input_bytes(const wf_net *net, uint32_t index) {
    return net && index < net->input_count ? net->input_bytes[index] : 0;
}

size_t wf_net_output_bytes(const wf_net *net, uint32_t index) {
    return net && index < net->output_count
               ? sizeof(float) * (net->outputs_before[index + 1] - net->outputs_before[index])
               : 0;
}
