/* Weights go to the device as they are, one array at a time, and are transformed there. Those that
 * a net on a peer device has already are copied from it instead. */
#include "runtime/exec/runner.h"
#include "runtime/exec/slot.h"
#include "runtime/fingerprint.h"
#include "runtime/load.h"

typedef struct upload {
    wf_net *net;
    const wf_schedule *schedule;
    wf_queue *queue;
    wf_buffer *scratch[2];
} upload;

size_t wf_scratch_bytes(const wf_schedule *schedule, int index) {
    size_t most = 0;
    for (uint32_t i = 0; i < schedule->fills.count; i++)
        if (schedule->fills.at[i].groups && schedule->fills.at[i].bytes[index] > most)
            most = schedule->fills.at[i].bytes[index];
    return most;
}

/* The fill shows a lack of memory now, where a driver allocates at first use. */
static wf_status alloc_cleared(const upload *u, size_t bytes, wf_buffer **out, wf_error *err) {
    WF_TRY(wf_net_alloc(u->net, bytes, out, err));
    return u->net->backend->fill(u->queue, *out, 0, err);
}

static wf_status begin(upload *u, wf_error *err) {
    const wf_net *net = u->net;
    WF_TRY(net->backend->queue_create(net->device->context, WF_QUEUE_PLAIN, &u->queue, err));
    for (int i = 0; i < 2; i++)
        if (wf_scratch_bytes(u->schedule, i))
            WF_TRY(alloc_cleared(u, wf_scratch_bytes(u->schedule, i), &u->scratch[i], err));
    return net->backend->finish(u->queue, err);
}

static void end(upload *u) {
    u->net->backend->queue_destroy(u->queue);
    wf_net_free(u->net, u->scratch[0]);
    wf_net_free(u->net, u->scratch[1]);
}

static wf_status apply_fill(const upload *u, const wf_fill *fill, wf_error *err) {
    const wf_net *net = u->net;
    const wf_backend *backend = net->backend;
    wf_buffer *target = net->constants[fill->constant];
    if (!fill->groups)
        return backend->write(u->queue, target, fill->offset_bytes, fill->data[0], fill->bytes[0],
                              err);

    for (int i = 0; i < 2 && fill->bytes[i]; i++)
        WF_TRY(backend->write(u->queue, u->scratch[i], 0, fill->data[i], fill->bytes[i], err));
    wf_launch launch = {.kernel = net->kernels[fill->kernel],
                        .groups = fill->groups,
                        .arg_count = 4,
                        .args = {WF_BUFFER_ARG(target),
                                 WF_BUFFER_ARG(u->scratch[0]),
                                 WF_BUFFER_ARG(u->scratch[1]),
                                 {.value = fill->offset_bytes / 16}}};
    for (size_t i = 0; i < WF_COUNT(fill->values); i++)
        launch.args[launch.arg_count++].value = fill->values[i];
    return backend->launch(u->queue, &launch, NULL, err);
}

/* ---- A new net ---- */

static wf_buffer *find_twin(const wf_net *net, uint32_t index, const wf_net *source) {
    for (uint32_t i = 0; i < source->schedule.constants.count; i++)
        if (source->fingerprints[i] == net->fingerprints[index])
            return source->constants[i];
    return NULL;
}

/* A failure leaves everything to the upload, which overwrites whatever arrived. */
static void copy_from_peer(const upload *u, wf_net *source, bool *copied) {
    wf_net *net = u->net;
    if (!source || source->device->found.backend != net->device->found.backend ||
        !net->backend->reach(net->device->context, source->device->context) ||
        wf_use_weights(source, NULL) != WF_OK)
        return;
    bool same_weights = source->identity == net->identity;
    for (uint32_t i = 0; same_weights && i < u->schedule->constants.count; i++) {
        wf_buffer *twin = find_twin(net, i, source);
        copied[i] = twin && net->backend->copy(u->queue, net->constants[i], twin, NULL) == WF_OK;
    }
    bool arrived = net->backend->finish(u->queue, NULL) == WF_OK;
    wf_gate_leave(&source->batches);
    for (uint32_t i = 0; i < u->schedule->constants.count; i++) {
        copied[i] &= arrived;
        net->memory.peer_bytes += copied[i] ? net->constants[i]->bytes : 0;
    }
}

static wf_status create(upload *u, wf_net *source, bool *copied, wf_error *err) {
    wf_net *net = u->net;
    const wf_schedule *schedule = u->schedule;
    WF_TRY(begin(u, err));
    for (uint32_t i = 0; i < schedule->constants.count; i++)
        WF_TRY(alloc_cleared(u, schedule->constants.at[i].bytes, &net->constants[i], err));
    wf_fingerprint_constants(schedule, net->fingerprints);
    copy_from_peer(u, source, copied);
    for (uint32_t i = 0; i < schedule->fills.count; i++) {
        if (!copied[schedule->fills.at[i].constant])
            WF_TRY(apply_fill(u, &schedule->fills.at[i], err));
        wf_report_progress(net, "uploading weights", i + 1, schedule->fills.count);
    }
    return net->backend->finish(u->queue, err);
}

wf_status wf_create_constants(wf_net *net, wf_net *source, wf_error *err) {
    size_t count = wf_max(net->schedule.constants.count, 1);
    net->constants = calloc(count, sizeof(wf_buffer *));
    net->fingerprints = calloc(count, sizeof *net->fingerprints);
    bool *copied = calloc(count, sizeof *copied);
    upload u = {.net = net, .schedule = &net->schedule};
    wf_status status = net->constants && net->fingerprints && copied
                           ? create(&u, source, copied, err)
                           : wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    end(&u);
    free(copied);
    return status;
}

/* ---- New weights ---- */

/* A slot's failure is for its borrower to learn of. */
static void drain(const wf_net *net) {
    for (uint32_t i = 0; i < net->slot_count; i++)
        net->backend->finish(net->slots[i].queue, NULL);
    for (const wf_runner *runner = net->runners; runner; runner = runner->next)
        net->backend->finish(runner->guest, NULL);
    net->backend->settle(net->device->context);
}

/* In place, because recordings hold the constants' addresses. */
static wf_status overwrite(const upload *u, wf_error *err) {
    drain(u->net);
    for (uint32_t i = 0; i < u->schedule->fills.count; i++)
        WF_TRY(apply_fill(u, &u->schedule->fills.at[i], err));
    return u->net->backend->finish(u->queue, err);
}

wf_status wf_replace_constants(wf_net *net, const wf_schedule *schedule, wf_error *err) {
    upload u = {.net = net, .schedule = schedule};
    wf_status status = begin(&u, err);
    if (status == WF_OK) {
        status = overwrite(&u, err);
        net->weights_mixed = status != WF_OK;
    }
    end(&u);
    return status;
}

static wf_status move_constants(const wf_net *net, wf_direction direction, char *host,
                                wf_error *err) {
    const wf_backend *backend = net->backend;
    wf_queue *queue = NULL;
    wf_status status = backend->queue_create(net->device->context, WF_QUEUE_PLAIN, &queue, err);
    for (uint32_t i = 0; status == WF_OK && i < net->schedule.constants.count; i++) {
        size_t bytes = net->schedule.constants.at[i].bytes;
        status = direction == WF_TO_HOST
                     ? backend->read(queue, net->constants[i], 0, host, bytes, err)
                     : backend->write(queue, net->constants[i], 0, host, bytes, err);
        host += bytes;
    }
    if (status == WF_OK)
        status = backend->finish(queue, err);
    backend->queue_destroy(queue);
    return status;
}

wf_status wf_save_constants(const wf_net *net, char **saved, wf_error *err) {
    *saved = malloc(net->memory.weight_bytes + 1);
    if (!*saved)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a copy of the old weights");
    return move_constants(net, WF_TO_HOST, *saved, err);
}

wf_status wf_restore_constants(const wf_net *net, char *saved, wf_error *err) {
    return move_constants(net, WF_TO_DEVICE, saved, err);
}
