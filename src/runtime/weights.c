/* Gives a net the weights of another model. Planning computes some constants on the host, so the
 * model is planned again, and only the fills of that schedule are used. */
#include "runtime/fingerprint.h"
#include "runtime/load.h"

static wf_status set_on_device(wf_net *net, const wf_graph *graph, wf_error *err) {
    wf_schedule schedule;
    WF_TRY(wf_net_schedule(net, graph, &schedule, err));
    wf_status status =
        wf_same_schedule(&net->schedule, &schedule)
            ? wf_replace_constants(net, &schedule, err)
            : wf_fail(err, WF_INVALID, "the model's structure differs: it needs other passes");
    wf_schedule_clear(&schedule);
    return status;
}

wf_status wf_net_set_weights(wf_net *net, const wf_model *model, wf_error *err) {
    if (!net || !model)
        return wf_fail(err, WF_INVALID, "wf_net_set_weights: the net or the model is NULL");
    WF_TRY(wf_check_structure(net, &model->graph, err));
    if (net->backend)
        return set_on_device(net, &model->graph, err);
    wf_lock_weights(net, true);
    wf_model *old = net->model;
    net->model = wf_model_retain(model);
    wf_unlock_weights(net);
    wf_model_destroy(old);
    return WF_OK;
}
