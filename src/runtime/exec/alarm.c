/* Learns of outputs that are not finite from one word, so that the host need not read them all.
 * finite.h is the kernels' side. The word follows a batch's outputs, and travels with them. */
#include "runtime/exec/slot.h"

#include "base/finite.h"
#include "common/alarm.h"

#include <string.h>

size_t wf_alarm_offset(const wf_slot *slot) {
    const wf_net *net = slot->net;
    return sizeof(float) * slot->batch * net->outputs_before[net->output_count];
}

wf_status wf_check_outputs(const wf_net *net, const float *const *outputs, size_t positions,
                           wf_error *err) {
    size_t bytes[WF_MAX_PORTS];
    for (uint32_t i = 0; i < net->output_count; i++)
        bytes[i] = wf_net_output_bytes(net, i);
    return wf_check_finite((wf_results){outputs, bytes, net->output_count, positions,
                                        net->schedule.half, net->takes_moves},
                           err);
}

wf_status wf_heed_alarm(wf_slot *slot, wf_error *err) {
    const wf_net *net = slot->net;
    const float *all = slot->output.host, *outputs[WF_MAX_PORTS];
    if (net->backend) {
        uint32_t word;
        memcpy(&word, (const char *)all + wf_alarm_offset(slot), sizeof word);
        slot->alarm_raised = word == ALARM_RAISED;
        if (!slot->alarm_raised)
            return WF_OK;
    }
    for (uint32_t i = 0; i < net->output_count; i++)
        outputs[i] = all + (size_t)slot->batch * net->outputs_before[i];
    return wf_check_outputs(net, outputs, slot->batch, err);
}

/* The host may not write to an output's memory, so the device clears it and hands it back. */
wf_status wf_reset_alarm(wf_slot *slot, wf_error *err) {
    const wf_backend *backend = slot->net->backend;
    wf_staging *output = &slot->output;
    slot->alarm_raised = false;
    WF_TRY(backend->to_device(slot->queue, output, output->bytes, err));
    WF_TRY(backend->fill(slot->queue, output->device, 0, err));
    WF_TRY(backend->to_host(slot->queue, output, output->bytes, err));
    return backend->finish(slot->queue, err);
}
