/* Lends slots to callers, and runs the blocking call on them. */
#include "runtime/exec/slot.h"

#include "base/finite.h"

#include <string.h>

static wf_slot *take_free_slot(wf_net *net) {
    for (uint32_t i = 0; i < net->slot_count; i++) {
        if (!net->slots[i].taken) {
            net->slots[i].taken = true;
            return &net->slots[i];
        }
    }
    return NULL;
}

/* With `patient`, waits as long as wf_net_run holds a slot. */
static wf_slot *take_slot(wf_net *net, bool for_run, bool patient) {
    pthread_mutex_lock(&net->lock);
    wf_slot *slot;
    while (!(slot = take_free_slot(net)) && patient && net->slots_running)
        pthread_cond_wait(&net->slot_freed, &net->lock);
    net->slots_running += slot && for_run;
    pthread_mutex_unlock(&net->lock);
    return slot;
}

void wf_slot_give_back(wf_slot *slot, bool from_run) {
    if (!slot)
        return;
    if (slot->state == WF_SLOT_IN_FLIGHT)
        wf_slot_wait(slot, NULL);
    if (slot->state == WF_SLOT_DONE)
        slot->state = WF_SLOT_IDLE;
    wf_net *net = slot->net;
    pthread_mutex_lock(&net->lock);
    slot->taken = false;
    net->slots_running -= from_run;
    pthread_cond_broadcast(&net->slot_freed);
    pthread_mutex_unlock(&net->lock);
}

static wf_status all_borrowed(const wf_net *net, wf_error *err) {
    if (!net->slot_count)
        return wf_fail(err, WF_INVALID, "the net was made with WF_NO_SLOTS, for runners only");
    return wf_fail(err, WF_BUSY, "all %u slots are borrowed", net->slot_count);
}

wf_status wf_net_acquire(wf_net *net, wf_slot **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!net || !out)
        return wf_fail(err, WF_INVALID, "wf_net_acquire: the net or `out` is NULL");
    *out = take_slot(net, false, false);
    return *out ? WF_OK : all_borrowed(net, err);
}

static wf_status send(wf_slot *slot, const void *const *inputs, size_t first, uint32_t batch,
                      wf_error *err) {
    WF_TRY(wf_slot_check(slot, batch, err));
    for (uint32_t i = 0; i < slot->net->input_count; i++) {
        size_t bytes = slot->net->input_bytes[i];
        memcpy(slot->inputs[i].host, (const char *)inputs[i] + first * bytes, batch * bytes);
    }
    return wf_slot_submit(slot, batch, err);
}

static wf_status receive(wf_slot *slot, float *const *outputs, size_t *done, wf_error *err) {
    wf_status status = wf_slot_wait(slot, err);
    if (!wf_has_outputs(status))
        return status;
    const wf_net *net = slot->net;
    for (uint32_t i = 0; i < net->output_count; i++) {
        size_t floats = net->outputs_before[i + 1] - net->outputs_before[i];
        const float *result = wf_slot_output(slot, i);
        if (outputs[i] && result)
            memcpy(outputs[i] + *done * floats, result, slot->batch * floats * sizeof(float));
    }
    *done += slot->batch;
    return status;
}

static wf_status run_on(wf_slot **slots, uint32_t slot_count, size_t count,
                        const void *const *inputs, float *const *outputs, wf_error *err) {
    const wf_net *net = slots[0]->net;
    uint32_t most = net->params.max_batch;
    bool spoilt = false;
    for (size_t turn = 0, sent = 0, done = 0; done < count; turn++) {
        wf_slot *slot = slots[turn % slot_count];
        wf_status status =
            slot->state == WF_SLOT_IN_FLIGHT ? receive(slot, outputs, &done, err) : WF_OK;
        if (!wf_has_outputs(status))
            return status;
        spoilt |= status == WF_NOT_FINITE;
        uint32_t batch = count - sent < most ? (uint32_t)(count - sent) : most;
        if (batch)
            WF_TRY(send(slot, inputs, sent, batch, err));
        sent += batch;
    }
    return spoilt ? wf_check_outputs(net, (const float *const *)outputs, count, err) : WF_OK;
}

wf_status wf_net_run(wf_net *net, size_t count, const void *const *inputs, float *const *outputs,
                     wf_error *err) {
    if (!net || !inputs || !outputs)
        return wf_fail(err, WF_INVALID, "wf_net_run: the net, `inputs` or `outputs` is NULL");
    if (!count)
        return WF_OK;
    for (uint32_t i = 0; i < net->input_count; i++)
        if (!inputs[i])
            return wf_fail(err, WF_INVALID, "wf_net_run: input %u is NULL", i);
    wf_slot *slots[2] = {take_slot(net, true, true), NULL};
    if (!slots[0])
        return all_borrowed(net, err);
    if (count > net->params.max_batch) /* a second slot hides the copies, if one is free */
        slots[1] = take_slot(net, true, false);
    wf_status status = run_on(slots, slots[1] ? 2 : 1, count, inputs, outputs, err);
    wf_slot_give_back(slots[0], true);
    wf_slot_give_back(slots[1], true);
    return status;
}
