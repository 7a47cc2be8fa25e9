/* One batch at a time: a slot's memory and its states. */
#include "runtime/exec/slot.h"

#include "common/alarm.h"

#include <string.h>

static wf_status create_staging(wf_slot *slot, wf_staging *staging, size_t bytes, uint32_t transfer,
                                wf_error *err) {
    *staging =
        (wf_staging){.bytes = bytes, .transfer = transfer, .is_input = staging != &slot->output};
    slot->net->device->held_bytes += bytes;
    if (slot->net->backend)
        return slot->net->backend->staging_create(slot->queue, staging, err);
    staging->host = malloc(bytes);
    return staging->host ? WF_OK : wf_fail(err, WF_NO_MEMORY, "out of memory for a slot");
}

static wf_status create_stagings(wf_slot *slot, uint32_t capacity, uint32_t transfer,
                                 wf_error *err) {
    const wf_net *net = slot->net;
    for (uint32_t i = 0; i < net->input_count; i++)
        WF_TRY(
            create_staging(slot, &slot->inputs[i], capacity * net->input_bytes[i], transfer, err));
    size_t bytes = sizeof(float) * capacity * net->outputs_before[net->output_count];
    return create_staging(slot, &slot->output, bytes + ALARM_BYTES, transfer, err);
}

static void destroy_stagings(wf_slot *slot) {
    const wf_net *net = slot->net;
    for (uint32_t i = 0; i <= net->input_count; i++) {
        wf_staging *staging = i < net->input_count ? &slot->inputs[i] : &slot->output;
        net->device->held_bytes -= staging->bytes;
        if (!net->backend)
            free(staging->host);
        else if (staging->bytes)
            net->backend->staging_destroy(slot->queue, staging);
        *staging = (wf_staging){0};
    }
}

static wf_status create_queue(wf_slot *slot, wf_error *err) {
    const wf_net *net = slot->net;
    WF_TRY(net->backend->queue_create(net->device->context, WF_QUEUE_PLAIN, &slot->queue, err));
    if (wf_net_records(net)) {
        slot->recordings = calloc(WF_MAX_RECORDINGS, sizeof *slot->recordings);
        if (!slot->recordings)
            return wf_fail(err, WF_NO_MEMORY, "out of memory for a slot");
    }
    if (!slot->borrows_workspace)
        WF_TRY(wf_workspace_init(&slot->workspace, net, slot->queue, NULL, err));
    return wf_prepare_queue(net, slot->queue, &slot->workspace, err);
}

wf_status wf_slot_init(wf_slot *slot, wf_net *net, uint32_t capacity, uint32_t transfer,
                       wf_error *fallback, wf_error *err) {
    slot->net = net;
    if (net->backend)
        WF_TRY(create_queue(slot, err));
    if (transfer != WF_TRANSFER_PAGEABLE &&
        create_stagings(slot, capacity, transfer, fallback) == WF_OK)
        return WF_OK;
    destroy_stagings(slot);
    return create_stagings(slot, capacity, WF_TRANSFER_PAGEABLE, err);
}

void wf_slot_clear(wf_slot *slot) {
    const wf_net *net = slot->net;
    if (!net)
        return;
    if (slot->queue)
        net->backend->finish(slot->queue, NULL);
    for (uint32_t i = 0; slot->recordings && i < WF_MAX_RECORDINGS; i++)
        net->backend->recording_destroy(slot->recordings[i].recording);
    destroy_stagings(slot);
    if (slot->queue)
        net->backend->queue_destroy(slot->queue);
    if (!slot->borrows_workspace)
        wf_workspace_clear(&slot->workspace, net);
    free(slot->recordings);
    memset(slot, 0, sizeof *slot);
}

wf_status wf_slot_check(const wf_slot *slot, uint32_t batch, wf_error *err) {
    if (!slot)
        return wf_fail(err, WF_INVALID, "the slot is NULL");
    WF_TRY(wf_device_check_fork(slot->net->device, err));
    if (slot->callback_due || slot->state == WF_SLOT_IN_FLIGHT)
        return wf_fail(err, WF_INVALID, "the slot has a batch in flight; wait for it first");
    if (slot->state == WF_SLOT_BROKEN)
        return wf_fail(err, WF_DRIVER, "the driver has failed on this slot; make the net again");
    return wf_check_batch(slot->net, batch, err);
}

void *wf_slot_input(wf_slot *slot, uint32_t index) {
    return wf_slot_check(slot, 1, NULL) == WF_OK && index < slot->net->input_count
               ? slot->inputs[index].host
               : NULL;
}

wf_status wf_slot_submit(wf_slot *slot, uint32_t batch, wf_error *err) {
    WF_TRY(wf_slot_check(slot, batch, err));
    wf_net *net = slot->net;
    WF_TRY(wf_use_weights(net, err));
    slot->batch = batch;
    wf_status status = net->backend ? wf_start_batch(slot, err) : wf_run_on_reference(slot, err);
    wf_gate_leave(&net->batches);
    if (net->params.wait == WF_WAIT_SLEEP)
        slot->submitted_at = wf_seconds();
    slot->state = status == WF_OK ? WF_SLOT_IN_FLIGHT
                  : net->backend  ? WF_SLOT_BROKEN
                                  : WF_SLOT_IDLE;
    return status;
}

const float *wf_slot_output(wf_slot *slot, uint32_t index) {
    if (!slot || slot->callback_due || slot->state != WF_SLOT_DONE ||
        index >= slot->net->output_count)
        return NULL;
    return (float *)slot->output.host + (size_t)slot->batch * slot->net->outputs_before[index];
}
