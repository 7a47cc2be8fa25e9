/* Runs a net on an application's queues and buffers, whatever their API. */
#include "runtime/exec/runner.h"
#include "runtime/exec/slot.h"

static wf_status create_workspace(wf_runner *runner, const wf_place *callers, wf_error *err) {
    const wf_net *net = runner->net;
    wf_queue *queue = NULL;
    if (!callers)
        WF_TRY(net->backend->queue_create(net->device->context, WF_QUEUE_PLAIN, &queue, err));
    wf_status status = wf_workspace_init(&runner->workspace, net, queue, callers, err);
    net->backend->queue_destroy(queue);
    return status;
}

static wf_status set_up(wf_runner *runner, const wf_place *callers, wf_error *err) {
    wf_net *net = runner->net;
    WF_TRY(create_workspace(runner, callers, err));
    WF_TRY(net->backend->queue_create(net->device->context, WF_QUEUE_GUEST, &runner->guest, err));
    WF_TRY(wf_prepare_queue(net, runner->guest, &runner->workspace, err));
    wf_gate_enter(&net->batches, true);
    runner->next = net->runners;
    net->runners = runner;
    wf_gate_leave(&net->batches);
    return WF_OK;
}

static wf_status create(wf_net *net, const wf_place *callers, wf_runner **out, wf_error *err) {
    wf_runner *runner = calloc(1, sizeof *runner);
    if (!runner)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a runner");
    atomic_fetch_add(&net->references, 1);
    runner->net = net;
    wf_status status = set_up(runner, callers, err);
    if (status == WF_OK)
        *out = runner;
    else
        wf_runner_destroy(runner);
    return status;
}

static wf_status check_creation(const wf_net *net, wf_runner **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!net || !out)
        return wf_fail(err, WF_INVALID, "wf_runner_create: the net or `out` is NULL");
    WF_TRY(wf_device_check_fork(net->device, err));
    if (!net->backend)
        return wf_fail(err, WF_UNSUPPORTED, "the reference has no queues, and so no runners");
    return WF_OK;
}

wf_status wf_runner_create(wf_net *net, wf_runner **out, wf_error *err) {
    WF_TRY(check_creation(net, out, err));
    WF_TRY(wf_check_room(net->device, "a runner", net->memory.workspace_bytes, err));
    return create(net, NULL, out, err);
}

/* The place points to `room`. */
static wf_place place_of(const wf_net *net, const wf_api *api, const void *array, uint32_t index,
                         wf_buffer *room) {
    *room = (wf_buffer){.context = net->device->context, .kind = WF_BUFFER_BORROWED};
    return (wf_place){room, api->read_buffer(array, index, room)};
}

wf_status wf_runner_create_on(wf_net *net, const wf_api *api, const void *workspace,
                              wf_runner **out, wf_error *err) {
    WF_TRY(check_creation(net, out, err));
    WF_TRY(wf_check_api(net->device, api->name, err));
    wf_buffer buffer;
    wf_place place = place_of(net, api, workspace, 0, &buffer);
    wf_extent extent;
    wf_status status =
        wf_check_place(net, place, WF_USE_WORKSPACE, net->memory.workspace_bytes, 1, &extent, err);
    if (status == WF_OK)
        return create(net, &place, out, err);
    wf_error_prefix(err, "the workspace");
    return status;
}

void wf_runner_destroy(wf_runner *runner) {
    if (!runner || wf_device_check_fork(runner->net->device, NULL) != WF_OK)
        return;
    wf_net *net = runner->net;
    wf_gate_enter(&net->batches, true);
    wf_runner **link = &net->runners;
    while (*link && *link != runner)
        link = &(*link)->next;
    if (*link)
        *link = runner->next;
    /* The pool knows of work left behind, but the caller's allocator does not. */
    if (net->params.allocate && runner->guest)
        net->backend->finish(runner->guest, NULL);
    net->backend->queue_destroy(runner->guest);
    wf_gate_leave(&net->batches);
    wf_workspace_clear(&runner->workspace, net);
    free(runner);
    wf_net_release(net);
}

static bool overlap(const wf_extent *a, const wf_extent *b) {
    return a->whole == b->whole && a->start < b->start + b->bytes && b->start < a->start + a->bytes;
}

/* `extents` has those of the inputs, and of the outputs before this one. */
static wf_status check_output(const wf_task *task, uint32_t index, wf_extent *extents,
                              wf_error *err) {
    const wf_net *net = task->net;
    uint32_t inputs = net->input_count;
    wf_extent *own = &extents[inputs + index];
    WF_TRY(wf_check_place(net, task->outputs[index], WF_USE_OUTPUT,
                          task->batch * wf_net_output_bytes(net, index), sizeof(float), own, err));
    for (uint32_t i = 0; i < inputs + index; i++)
        if (overlap(own, &extents[i]))
            return wf_fail(err, WF_INVALID, "it overlaps %s %u", i < inputs ? "input" : "output",
                           i < inputs ? i : i - inputs);
    return WF_OK;
}

static wf_status check_places(const wf_task *task, wf_error *err) {
    const wf_net *net = task->net;
    wf_extent extents[2 * WF_MAX_PORTS];
    for (uint32_t i = 0; i < net->input_count + net->output_count; i++) {
        bool is_input = i < net->input_count;
        uint32_t index = is_input ? i : i - net->input_count;
        wf_status status = is_input ? wf_check_place(net, task->inputs[i], WF_USE_INPUT,
                                                     task->batch * net->input_bytes[i],
                                                     net->input_align[i], &extents[i], err)
                                    : check_output(task, index, extents, err);
        if (status != WF_OK) {
            wf_error_prefix(err, "the buffer of %s %u", is_input ? "input" : "output", index);
            return status;
        }
    }
    return WF_OK;
}

static wf_status pay_visit(const wf_task *task, const wf_visit *visit, wf_error *err) {
    const wf_net *net = task->net;
    WF_TRY(net->backend->visit_begin(task->queue, visit, err));
    wf_status status =
        wf_enqueue_passes(task, wf_schedule_plan(&net->schedule, task->batch), NULL, err);
    if (status == WF_OK)
        return net->backend->visit_end(task->queue, visit, err);
    net->backend->visit_end(task->queue, &(wf_visit){.queue = visit->queue}, NULL);
    return status;
}

wf_status wf_runner_enqueue(wf_runner *runner, const wf_api *api, uint32_t batch,
                            const void *inputs, const void *outputs, const wf_visit *visit,
                            wf_error *err) {
    if (!runner || !inputs || !outputs)
        return wf_fail(err, WF_INVALID, "the runner, `inputs` or `outputs` is NULL");
    wf_net *net = runner->net;
    WF_TRY(wf_device_check_fork(net->device, err));
    WF_TRY(wf_check_api(net->device, api->name, err));
    WF_TRY(wf_check_batch(net, batch, err));
    wf_task task = {
        .net = net, .queue = runner->guest, .workspace = &runner->workspace, .batch = batch};
    wf_buffer in[WF_MAX_PORTS], out[WF_MAX_PORTS];
    for (uint32_t i = 0; i < net->input_count; i++)
        task.inputs[i] = place_of(net, api, inputs, i, &in[i]);
    for (uint32_t i = 0; i < net->output_count; i++)
        task.outputs[i] = place_of(net, api, outputs, i, &out[i]);
    WF_TRY(check_places(&task, err));
    WF_TRY(wf_use_weights(net, err));
    wf_status status = pay_visit(&task, visit, err);
    wf_gate_leave(&net->batches);
    return status;
}
