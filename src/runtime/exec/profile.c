/* Times a batch pass by pass. */
#include "runtime/exec/slot.h"

#include <stdlib.h>

#define RUNS 5

/* `seconds` is [RUNS][passes]. */
static wf_status time_runs(wf_slot *slot, wf_queue *queue, const wf_plan *plan, uint32_t batch,
                           double *seconds, wf_error *err) {
    const wf_net *net = slot->net;
    WF_TRY(wf_prepare_queue(net, queue, &slot->workspace, err));
    slot->batch = batch;
    wf_task task = wf_slot_task(slot);
    task.queue = queue;
    slot->state = WF_SLOT_BROKEN;
    WF_TRY(wf_change_turns(slot, queue, WF_TO_DEVICE, err));
    for (size_t run = 0; run < RUNS; run++)
        WF_TRY(wf_enqueue_passes(&task, plan, seconds + run * plan->passes.count, err));
    WF_TRY(wf_change_turns(slot, queue, WF_TO_HOST, err));
    WF_TRY(net->backend->finish(queue, err));
    slot->state = WF_SLOT_DONE;
    return WF_OK;
}

wf_status wf_slot_profile(wf_slot *slot, uint32_t batch, wf_profile_fn report, void *user,
                          wf_error *err) {
    WF_TRY(wf_slot_check(slot, batch, err));
    const wf_net *net = slot->net;
    if (!net->backend)
        return wf_fail(err, WF_UNSUPPORTED, "the reference has no passes to profile");
    if (!report)
        return wf_fail(err, WF_INVALID, "wf_slot_profile: `report` is NULL");
    const wf_plan *plan = wf_schedule_plan(&net->schedule, batch);
    double *seconds = calloc((size_t)RUNS * plan->passes.count, sizeof *seconds);
    if (!seconds)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a profile");

    wf_queue *queue = NULL;
    wf_status status =
        net->backend->queue_create(net->device->context, WF_QUEUE_TIMED, &queue, err);
    if (status == WF_OK && (status = wf_use_weights(slot->net, err)) == WF_OK) {
        status = time_runs(slot, queue, plan, batch, seconds, err);
        wf_gate_leave(&slot->net->batches);
    }
    net->backend->queue_destroy(queue);

    for (uint32_t i = 0; status == WF_OK && i < plan->passes.count; i++) {
        const wf_pass *pass = &plan->passes.at[i];
        double runs[RUNS];
        for (size_t run = 0; run < RUNS; run++)
            runs[run] = seconds[run * plan->passes.count + i];
        report(user,
               &(wf_pass_profile){pass->name, wf_median(runs, RUNS),
                                  batch * pass->bytes + pass->constant_bytes, batch * pass->flops});
    }
    free(seconds);
    return status;
}
