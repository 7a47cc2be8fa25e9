/* Lends slots to callers, and runs the blocking call on them. */
#include "runtime/exec/slot.h"

#include "base/finite.h"

#include <string.h>

/* It lives on its thread's stack, so it is signalled under the lock. */
struct wf_waiter {
    wf_slot *slot;
    pthread_cond_t served;
    wf_waiter *next;
};

static wf_slot *take_free_slot(wf_net *net) {
    for (uint32_t i = 0; i < net->slot_count; i++) {
        if (!net->slots[i].taken) {
            net->slots[i].taken = true;
            return &net->slots[i];
        }
    }
    return NULL;
}

/* Called and left with the net's lock held. */
static wf_slot *wait_in_line(wf_net *net) {
    wf_waiter waiter = {0};
    pthread_cond_init(&waiter.served, NULL);
    *(net->first_waiter ? &net->last_waiter->next : &net->first_waiter) = &waiter;
    net->last_waiter = &waiter;
    while (!waiter.slot)
        pthread_cond_wait(&waiter.served, &net->lock);
    pthread_cond_destroy(&waiter.served);
    return waiter.slot;
}

/* With `patient`, waits if wf_net_run holds a slot. That one passes from waiter to waiter, so none
 * is left waiting for a borrower. */
static wf_slot *take_slot(wf_net *net, bool for_run, bool patient) {
    pthread_mutex_lock(&net->lock);
    wf_slot *slot = take_free_slot(net);
    net->slots_running += slot && for_run;
    if (!slot && patient && net->slots_running)
        slot = wait_in_line(net);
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
    wf_waiter *waiter = net->first_waiter;
    slot->released = false;
    slot->taken = waiter != NULL; /* it is never free in between, so no newcomer gets it */
    net->slots_running += slot->taken - from_run;
    if (waiter) {
        net->first_waiter = waiter->next;
        waiter->slot = slot;
        pthread_cond_signal(&waiter->served);
    }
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
    WF_TRY(wf_device_check_fork(net->device, err));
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

typedef struct call {
    size_t count;
    const void *const *inputs;
    float *const *outputs;
    wf_stop_fn stop;
    void *user;
} call;

static wf_status run_on(wf_slot **slots, uint32_t slot_count, const call *c, wf_error *err) {
    const wf_net *net = slots[0]->net;
    uint32_t most = net->params.max_batch;
    bool spoilt = false;
    for (size_t turn = 0, sent = 0, done = 0; done < c->count; turn++) {
        wf_slot *slot = slots[turn % slot_count];
        wf_status status =
            slot->state == WF_SLOT_IN_FLIGHT ? receive(slot, c->outputs, &done, err) : WF_OK;
        if (!wf_has_outputs(status))
            return status;
        spoilt |= status == WF_NOT_FINITE;
        uint32_t batch = c->count - sent < most ? (uint32_t)(c->count - sent) : most;
        if (batch && c->stop && c->stop(c->user))
            return wf_fail(err, WF_STOPPED, "stopped after %zu of %zu positions", done, c->count);
        if (batch)
            WF_TRY(send(slot, c->inputs, sent, batch, err));
        sent += batch;
    }
    return spoilt ? wf_check_outputs(net, (const float *const *)c->outputs, c->count, err) : WF_OK;
}

static wf_status run(wf_net *net, const call *c, wf_error *err) {
    wf_slot *slots[2] = {take_slot(net, true, true), NULL};
    if (!slots[0])
        return all_borrowed(net, err);
    if (c->count > net->params.max_batch) /* a second slot hides the copies, if one is free */
        slots[1] = take_slot(net, true, false);
    wf_status status = run_on(slots, slots[1] ? 2 : 1, c, err);
    wf_slot_give_back(slots[0], true);
    wf_slot_give_back(slots[1], true);
    return status;
}

wf_status wf_net_run_until(wf_net *net, size_t count, const void *const *inputs,
                           float *const *outputs, wf_stop_fn stop, void *user, wf_error *err) {
    if (!net || !inputs || !outputs)
        return wf_fail(err, WF_INVALID, "wf_net_run: the net, `inputs` or `outputs` is NULL");
    WF_TRY(wf_device_check_fork(net->device, err));
    if (!count)
        return WF_OK;
    for (uint32_t i = 0; i < net->input_count; i++)
        if (!inputs[i])
            return wf_fail(err, WF_INVALID, "wf_net_run: input %u is NULL", i);
    const call c = {count, inputs, outputs, stop, user};
    if (count <= net->params.max_batch)
        return run(net, &c, err);
    wf_gate_enter(&net->long_calls, false);
    wf_status status = run(net, &c, err);
    wf_gate_leave(&net->long_calls);
    return status;
}

wf_status wf_net_run(wf_net *net, size_t count, const void *const *inputs, float *const *outputs,
                     wf_error *err) {
    return wf_net_run_until(net, count, inputs, outputs, NULL, NULL, err);
}
