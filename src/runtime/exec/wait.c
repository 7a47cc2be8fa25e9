/* The ways to learn that a slot's batch has ended. */
#include "runtime/exec/slot.h"

#include <math.h>
#include <sched.h>

#define SHORTEST_NAP_S 20e-6
#define LONGEST_NAP_S 2e-3

/* NVIDIA's OpenCL spins in every wait that it has, so this one polls. Naps shrink towards the time
 * that the slot's batch before suggests, and grow again past it. That time counts only up to the
 * last poll that found it running, so a caller who came late does not make the next one oversleep.
 */
static wf_status sleep_until_done(wf_slot *slot, wf_error *err) {
    double expected = slot->seconds_per_position * slot->batch;
    wf_status status;
    while ((status = slot->net->backend->poll(slot->queue, err)) == WF_BUSY) {
        double elapsed = wf_seconds() - slot->submitted_at;
        double nap = elapsed < expected ? 0.8 * (expected - elapsed) : (elapsed - expected) / 4;
        slot->seconds_per_position = elapsed / slot->batch;
        wf_sleep(fmin(fmax(nap, SHORTEST_NAP_S), LONGEST_NAP_S));
    }
    return status;
}

/* It yields, or threads that are woken on its core would queue up behind it. */
static wf_status spin_until_done(wf_slot *slot, wf_error *err) {
    wf_status status;
    while ((status = slot->net->backend->poll(slot->queue, err)) == WF_BUSY)
        sched_yield();
    return status;
}

/* `status` is what the queue ended with. */
static wf_status conclude(wf_slot *slot, wf_status status, wf_error *err) {
    if (status == WF_OK && slot->net->backend)
        status = wf_end_batch(slot, err);
    slot->state = status == WF_OK ? WF_SLOT_DONE : WF_SLOT_BROKEN;
    return status == WF_OK ? wf_heed_alarm(slot, err) : status;
}

wf_status wf_slot_await(wf_slot *slot, wf_error *err) {
    const wf_net *net = slot->net;
    if (!net->backend)
        return conclude(slot, WF_OK, err);
    switch (net->params.wait) {
    case WF_WAIT_SPIN: return conclude(slot, spin_until_done(slot, err), err);
    case WF_WAIT_SLEEP: return conclude(slot, sleep_until_done(slot, err), err);
    default: return conclude(slot, net->backend->finish(slot->queue, err), err);
    }
}

static wf_status check_in_flight(const wf_slot *slot, wf_error *err) {
    if (slot)
        WF_TRY(wf_device_check_fork(slot->net->device, err));
    if (slot && slot->callback_due)
        return wf_fail(err, WF_INVALID, "the slot's batch ends in a callback, not in a wait");
    if (!slot || slot->state != WF_SLOT_IN_FLIGHT)
        return wf_fail(err, WF_INVALID, "the slot has no batch in flight");
    return WF_OK;
}

wf_status wf_slot_wait(wf_slot *slot, wf_error *err) {
    WF_TRY(check_in_flight(slot, err));
    return wf_slot_await(slot, err);
}

wf_status wf_slot_poll(wf_slot *slot, wf_error *err) {
    WF_TRY(check_in_flight(slot, err));
    wf_status status = slot->net->backend ? slot->net->backend->poll(slot->queue, err) : WF_OK;
    return status == WF_BUSY ? wf_fail(err, WF_BUSY, "the batch is still running")
                             : conclude(slot, status, err);
}
