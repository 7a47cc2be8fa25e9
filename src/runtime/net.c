/* A net's life and death, and what can be asked of it. */
#include "runtime/exec/slot.h"
#include "runtime/fingerprint.h"
#include "runtime/identity.h"
#include "runtime/load.h"

#include "base/sized.h"
#include "runtime/check/self_check.h"

static const wf_sized sized_memory = WF_SIZED(wf_memory_info, WF_MEMORY_INFO_INIT, peer_bytes);

void wf_report_progress(const wf_net *net, const char *stage, uint32_t done, uint32_t total) {
    if (net->params.progress && !net->loaded)
        net->params.progress(net->params.progress_user, stage, done, total);
}

void wf_warn(wf_net *net, const char *given_up, const char *reason) {
    wf_error warning;
    wf_error_set(&warning, WF_OK, 0, "not using %s: %s", given_up, reason);
    wf_text_printf(&net->description, "%s\n", warning.message);
    net->description.failed |= !wf_list_append(&net->warnings, warning);
}

/* ---- Life and death ---- */

wf_status wf_net_new(wf_device *device, const wf_model *model, const wf_net_params *params,
                     wf_net **out, wf_error *err) {
    *out = NULL;
    WF_TRY(wf_device_check_fork(device, err));
    wf_net *net = *out = calloc(1, sizeof *net);
    if (!net)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    atomic_init(&net->references, 1);
    net->device = wf_device_retain(device);
    net->backend = device->backend;
    net->caps = device->found.desc.caps;
    wf_gate_init(&net->long_calls);
    wf_gate_init(&net->batches);
    pthread_mutex_init(&net->lock, NULL);
    pthread_cond_init(&net->callbacks.changed, NULL);
    WF_TRY(wf_read_params(net, params, &model->graph, err));
    net->trial_batch = wf_trial_batch(net, model);
    net->slots = calloc(wf_max(net->slot_count, 1), sizeof *net->slots);
    if (!net->slots)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    return wf_note_structure(net, &model->graph, err);
}

static wf_status create(wf_device *device, const wf_model *model, const wf_net_params *params,
                        const wf_overrides *overrides, wf_net *source, wf_net **out,
                        wf_error *err) {
    if (out)
        *out = NULL;
    if (!device || !model || !out)
        return wf_fail(err, WF_INVALID, "wf_net_create: the device, the model or `out` is NULL");
    if (source)
        WF_TRY(wf_device_check_fork(source->device, err));
    wf_net *net;
    wf_status status = wf_net_new(device, model, params, &net, err);
    if (status == WF_OK && overrides) {
        net->overrides = *overrides;
        net->trusted = net->params.self_check != WF_SELF_CHECK_FRESH;
    }
    if (status == WF_OK)
        status = wf_net_load(net, model, source, err);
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
    return create(device, model, params, NULL, source, out, err);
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
    WF_TRY(wf_sized_check(sized_memory, out, err));
    wf_net *net;
    wf_status status = wf_net_new(device, model, params, &net, err);
    if (status == WF_OK)
        status = wf_net_plan_as_asked(net, model, false, err);
    if (status == WF_OK)
        status = wf_sized_write(sized_memory, out, &net->memory, err);
    wf_net_destroy(net);
    return status;
}

void wf_net_release(wf_net *net) {
    if (atomic_fetch_sub(&net->references, 1) > 1)
        return;
    wf_net_unload(net);
    wf_schedule_clear(&net->schedule);
    free(net->warnings.at);
    free(net->slots);
    free((char *)net->params.cache_folder);
    free((char *)net->params.tuning_file);
    free(net->structure.at);
    free(net->description.chars);
    pthread_cond_destroy(&net->callbacks.changed);
    pthread_mutex_destroy(&net->lock);
    wf_gate_clear(&net->batches);
    wf_gate_clear(&net->long_calls);
    wf_model_destroy(net->model);
    wf_device_destroy(net->device);
    free(net);
}

void wf_net_destroy(wf_net *net) {
    if (!net || wf_device_check_fork(net->device, NULL) != WF_OK)
        return;
    wf_stop_callbacks(net);
    wf_clear_slots(net);
    wf_net_release(net);
}

/* ---- Questions ---- */

const wf_net_params *wf_net_get_params(const wf_net *net) {
    return net ? &net->params : NULL;
}

uint64_t wf_net_identity(const wf_net *net) {
    return net->identity;
}

bool wf_net_takes_moves(const wf_net *net) {
    return net->takes_moves;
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

const char *wf_net_warning(const wf_net *net, uint32_t index) {
    return net && index < net->warnings.count ? net->warnings.at[index].message : NULL;
}

size_t wf_net_input_bytes(const wf_net *net, uint32_t index) {
    return net && index < net->input_count ? net->input_bytes[index] : 0;
}

size_t wf_net_output_bytes(const wf_net *net, uint32_t index) {
    return net && index < net->output_count
               ? sizeof(float) * (net->outputs_before[index + 1] - net->outputs_before[index])
               : 0;
}
