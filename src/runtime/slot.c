/* One batch at a time: a slot's memory and its states. */
#include "runtime/net.h"

#include "reference/reference.h"

#include <stdlib.h>

static wf_status create_staging(wf_slot *slot, wf_staging *staging, size_t position_bytes,
                                wf_error *err) {
    staging->bytes = position_bytes * slot->net->params.max_batch;
    staging->is_input = staging != &slot->output;
    if (slot->net->backend)
        return slot->net->backend->staging_create(slot->queue, staging, err);
    staging->host = malloc(staging->bytes);
    return staging->host ? WF_OK : wf_fail(err, WF_NO_MEMORY, "out of memory for a slot");
}

static void destroy_staging(wf_slot *slot, wf_staging *staging) {
    if (!slot->net->backend)
        free(staging->host);
    else if (slot->queue)
        slot->net->backend->staging_destroy(slot->queue, staging);
}

static wf_status create_workspace(wf_slot *slot, wf_error *err) {
    const wf_net *net = slot->net;
    const wf_backend *backend = net->backend;
    WF_TRY(backend->queue_create(net->device->context, false, &slot->queue, err));
    if (net->schedule.uses_vendor_gemm)
        WF_TRY(backend->prepare_gemm(slot->queue, err));
    slot->buffers = calloc(net->schedule.buffers.count, sizeof(wf_buffer *));
    if (backend->replay)
        slot->recordings = calloc(WF_MAX_RECORDINGS, sizeof *slot->recordings);
    if (!slot->buffers || (backend->replay && !slot->recordings))
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a slot");
    /* Some drivers allocate at first use, so the fill is what shows a lack of memory. */
    for (uint32_t i = 0; i < net->schedule.buffers.count; i++) {
        WF_TRY(backend->alloc(net->device->context, net->schedule.buffers.at[i], &slot->buffers[i],
                              err));
        WF_TRY(backend->fill(slot->queue, slot->buffers[i], 0, err));
    }
    return backend->finish(slot->queue, err);
}

wf_status wf_slot_init(wf_slot *slot, wf_net *net, wf_error *err) {
    slot->net = net;
    if (net->backend)
        WF_TRY(create_workspace(slot, err));
    for (uint32_t i = 0; i < net->input_count; i++)
        WF_TRY(create_staging(slot, &slot->inputs[i], net->input_bytes[i], err));
    return create_staging(slot, &slot->output,
                          net->outputs_before[net->output_count] * sizeof(float), err);
}

void wf_slot_clear(wf_slot *slot) {
    const wf_net *net = slot->net;
    if (!net)
        return;
    if (slot->queue)
        net->backend->finish(slot->queue, NULL);
    for (uint32_t i = 0; slot->recordings && i < WF_MAX_RECORDINGS; i++)
        net->backend->recording_destroy(slot->recordings[i].recording);
    for (uint32_t i = 0; slot->buffers && i < net->schedule.buffers.count; i++)
        net->backend->free(slot->buffers[i]);
    for (uint32_t i = 0; i < net->input_count; i++)
        destroy_staging(slot, &slot->inputs[i]);
    destroy_staging(slot, &slot->output);
    if (slot->queue)
        net->backend->queue_destroy(slot->queue);
    free(slot->recordings);
    free(slot->buffers);
    *slot = (wf_slot){0};
}

static float *output_at(const wf_slot *slot, uint32_t index) {
    return (float *)slot->output.host + (size_t)slot->batch * slot->net->outputs_before[index];
}

static wf_status run_reference(wf_slot *slot, wf_error *err) {
    const wf_net *net = slot->net;
    const void *inputs[WF_MAX_PORTS];
    float *outputs[WF_MAX_PORTS];
    for (uint32_t i = 0; i < net->input_count; i++)
        inputs[i] = slot->inputs[i].host;
    for (uint32_t i = 0; i < net->output_count; i++)
        outputs[i] = output_at(slot, i);
    return wf_reference_run(&net->model->graph, net->params.input_type, slot->batch, inputs,
                            outputs, err);
}

wf_status wf_slot_check(const wf_slot *slot, uint32_t batch, wf_error *err) {
    if (!slot)
        return wf_fail(err, WF_INVALID, "the slot is NULL");
    if (slot->state == WF_SLOT_BROKEN)
        return wf_fail(err, WF_DRIVER, "the driver has failed on this slot; make the net again");
    if (slot->state == WF_SLOT_IN_FLIGHT)
        return wf_fail(err, WF_INVALID, "the slot has a batch in flight; wait for it first");
    if (batch < 1 || batch > slot->net->params.max_batch)
        return wf_fail(err, WF_INVALID, "a batch of %u is not from 1 to max_batch, which is %u",
                       batch, slot->net->params.max_batch);
    return WF_OK;
}

void *wf_slot_input(wf_slot *slot, uint32_t index) {
    return wf_slot_check(slot, 1, NULL) == WF_OK && index < slot->net->input_count
               ? slot->inputs[index].host
               : NULL;
}

wf_status wf_slot_submit(wf_slot *slot, uint32_t batch, wf_error *err) {
    WF_TRY(wf_slot_check(slot, batch, err));
    slot->batch = batch;
    bool on_device = slot->net->backend != NULL;
    wf_status status = on_device ? wf_start_batch(slot, batch, err) : run_reference(slot, err);
    slot->state = status == WF_OK ? WF_SLOT_IN_FLIGHT : on_device ? WF_SLOT_BROKEN : WF_SLOT_IDLE;
    return status;
}

wf_status wf_slot_wait(wf_slot *slot, wf_error *err) {
    if (!slot || slot->state != WF_SLOT_IN_FLIGHT)
        return wf_fail(err, WF_INVALID, "the slot has no batch in flight");
    wf_status status = slot->net->backend ? slot->net->backend->finish(slot->queue, err) : WF_OK;
    slot->state = status == WF_OK ? WF_SLOT_DONE : WF_SLOT_BROKEN;
    return status;
}

const float *wf_slot_output(wf_slot *slot, uint32_t index) {
    return slot && slot->state == WF_SLOT_DONE && index < slot->net->output_count
               ? output_at(slot, index)
               : NULL;
}
