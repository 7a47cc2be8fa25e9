/* Turns a plan into commands on a queue. */
#include "runtime/net.h"

/* Up to this size, kernels that use the host's memory directly are done sooner than a copy. */
#define DIRECT_BYTES ((size_t)128 << 10)

/* The buffers that stand for the inputs and the outputs during one batch. */
typedef struct ports {
    wf_buffer *inputs[WF_MAX_PORTS], *output;
} ports;

static wf_launch_arg resolve(const wf_slot *slot, const ports *io, wf_arg arg, uint32_t batch) {
    switch (arg.kind) {
    case WF_ARG_VALUE: return (wf_launch_arg){.value = arg.value};
    case WF_ARG_PER_BATCH: return (wf_launch_arg){.value = arg.value * batch};
    case WF_ARG_BUFFER: return (wf_launch_arg){true, slot->buffers[arg.value], 0};
    case WF_ARG_CONSTANT: return (wf_launch_arg){true, slot->net->constants[arg.value], 0};
    case WF_ARG_INPUT: return (wf_launch_arg){true, io->inputs[arg.value], 0};
    case WF_ARG_OUTPUT: return (wf_launch_arg){true, io->output, 0};
    default: return (wf_launch_arg){true, NULL, 0};
    }
}

static wf_status enqueue_pass(const wf_slot *slot, wf_queue *queue, const ports *io,
                              const wf_pass *pass, uint32_t batch, double *seconds, wf_error *err) {
    const wf_net *net = slot->net;
    wf_launch launch = {0};
    for (const wf_arg *arg = pass->args; arg->kind != WF_ARG_END; arg++)
        launch.args[launch.arg_count++] = resolve(slot, io, *arg, batch);
    uint32_t blocks = wf_ceil_div(batch * pass->grid.per_position, pass->grid.per_group);
    if (pass->kernel == WF_VENDOR_GEMM) {
        wf_gemm_shape shape = pass->gemm;
        shape.rows = blocks * pass->grid.per_group;
        return net->backend->gemm(queue, shape, launch.args[0].buffer, launch.args[1].buffer,
                                  launch.args[2].buffer, seconds, err);
    }
    launch.args[launch.arg_count++].value = batch;
    launch.kernel = net->kernels[pass->kernel];
    launch.groups = blocks * pass->grid.copies;
    return net->backend->launch(queue, &launch, seconds, err);
}

static wf_buffer *buffer_for(const wf_staging *staging, size_t bytes) {
    return staging->direct && bytes <= DIRECT_BYTES ? staging->direct : staging->device;
}

typedef wf_status turn_fn(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err);

static wf_status change_turns(wf_slot *slot, wf_queue *queue, turn_fn *turn, uint32_t batch,
                              ports *io, wf_error *err) {
    const wf_net *net = slot->net;
    for (uint32_t i = 0; i <= net->input_count; i++) {
        bool input = i < net->input_count;
        wf_staging *staging = input ? &slot->inputs[i] : &slot->output;
        size_t bytes = staging->bytes / net->params.max_batch * batch;
        wf_buffer *buffer = buffer_for(staging, bytes);
        *(input ? &io->inputs[i] : &io->output) = buffer;
        if (buffer != staging->direct)
            WF_TRY(turn(queue, staging, bytes, err));
    }
    return WF_OK;
}

wf_status wf_enqueue_batch(wf_slot *slot, wf_queue *queue, const wf_plan *plan, uint32_t batch,
                           double *seconds, wf_error *err) {
    const wf_backend *backend = slot->net->backend;
    ports io = {0};
    WF_TRY(change_turns(slot, queue, backend->to_device, batch, &io, err));
    for (uint32_t i = 0; i < plan->passes.count; i++) {
        const wf_pass *pass = &plan->passes.at[i];
        if (backend->name_range)
            backend->name_range(pass->name);
        wf_status status =
            enqueue_pass(slot, queue, &io, pass, batch, seconds ? &seconds[i] : NULL, err);
        if (backend->name_range)
            backend->name_range(NULL);
        if (status != WF_OK) {
            wf_error_prefix(err, "pass '%s'", pass->name);
            return status;
        }
    }
    return change_turns(slot, queue, backend->to_host, batch, &io, err);
}

static wf_status record(wf_slot *slot, const wf_plan *plan, uint32_t batch, wf_recorded *into,
                        wf_error *err) {
    const wf_backend *backend = slot->net->backend;
    backend->recording_destroy(into->recording);
    *into = (wf_recorded){0};
    WF_TRY(backend->record_begin(slot->queue, err));
    wf_status status = wf_enqueue_batch(slot, slot->queue, plan, batch, NULL, err);
    wf_status ended = backend->record_end(slot->queue, &into->recording, status ? NULL : err);
    if (status == WF_OK && ended == WF_OK)
        into->batch = batch;
    return status != WF_OK ? status : ended;
}

wf_status wf_start_batch(wf_slot *slot, uint32_t batch, wf_error *err) {
    const wf_backend *backend = slot->net->backend;
    const wf_plan *plan = wf_schedule_plan(&slot->net->schedule, batch);
    if (!slot->recordings) {
        WF_TRY(wf_enqueue_batch(slot, slot->queue, plan, batch, NULL, err));
        return backend->flush(slot->queue, err);
    }
    wf_recorded *known = &slot->recordings[batch % WF_MAX_RECORDINGS];
    if (known->batch != batch)
        WF_TRY(record(slot, plan, batch, known, err));
    return backend->replay(slot->queue, known->recording, err);
}
