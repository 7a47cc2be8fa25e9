/* Times a batch pass by pass. */
#include "runtime/net.h"

#include <stdlib.h>

#define RUNS 5

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* `seconds` is [RUNS][passes]. */
static wf_status time_runs(wf_slot *slot, wf_queue *queue, const wf_plan *plan, double *seconds,
                           wf_error *err) {
    const wf_net *net = slot->net;
    if (net->schedule.uses_vendor_gemm)
        WF_TRY(net->backend->prepare_gemm(queue, err));
    slot->state = WF_SLOT_BROKEN;
    for (size_t run = 0; run < RUNS; run++) {
        WF_TRY(wf_enqueue_batch(slot, queue, plan, slot->batch, seconds + run * plan->passes.count,
                                err));
        WF_TRY(net->backend->finish(queue, err));
    }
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

    slot->batch = batch;
    wf_queue *queue = NULL;
    wf_status status = net->backend->queue_create(net->device->context, true, &queue, err);
    if (status == WF_OK)
        status = time_runs(slot, queue, plan, seconds, err);
    net->backend->queue_destroy(queue);

    for (uint32_t i = 0; status == WF_OK && i < plan->passes.count; i++) {
        const wf_pass *pass = &plan->passes.at[i];
        double runs[RUNS];
        for (size_t run = 0; run < RUNS; run++)
            runs[run] = seconds[run * plan->passes.count + i];
        qsort(runs, RUNS, sizeof *runs, compare_doubles);
        report(user,
               &(wf_pass_profile){pass->name, runs[RUNS / 2],
                                  batch * pass->bytes + pass->constant_bytes, batch * pass->flops});
    }
    free(seconds);
    return status;
}
