/* Measures what a transfer mode costs on a device. */
#include "runtime/net.h"

#include "base/sized.h"

#define FEWEST_ROUNDS 5
#define MOST_ROUNDS 200
#define LONG_ENOUGH_S 0.05

static const wf_sized sized_cost =
    WF_SIZED(wf_transfer_cost, WF_TRANSFER_COST_INIT, transfer_seconds);

/* A kernel copies between the staging memory and `other`, which stays on the device. */
typedef struct trial {
    const wf_backend *backend;
    wf_queue *queue;
    wf_staging staging;
    wf_buffer *other;
    wf_launch copy;
    uint32_t *words; /* as large as the staging memory */
} trial;

typedef struct round_times {
    double whole, transfer;
} round_times;

static uint32_t word_at(size_t index, uint32_t seed) {
    return (uint32_t)index * 2654435761u + seed;
}

static wf_status load_pattern(const trial *t, uint32_t seed, wf_error *err) {
    uint32_t *words = t->staging.is_input ? t->staging.host : t->words;
    for (size_t i = 0; i < t->staging.bytes / 4; i++)
        words[i] = word_at(i, seed);
    return t->staging.is_input
               ? WF_OK
               : t->backend->write(t->queue, t->other, 0, words, t->staging.bytes, err);
}

static wf_status check_pattern(const trial *t, uint32_t seed, wf_error *err) {
    const uint32_t *words = t->staging.is_input ? t->words : t->staging.host;
    if (t->staging.is_input)
        WF_TRY(t->backend->read(t->queue, t->other, 0, t->words, t->staging.bytes, err));
    for (size_t i = 0; i < t->staging.bytes / 4; i++)
        if (words[i] != word_at(i, seed))
            return wf_fail(err, WF_DRIVER, "byte %zu of %zu arrived wrong", 4 * i,
                           t->staging.bytes);
    return WF_OK;
}

/* The turn that carries no bytes counts too: a mapped mode must unmap and map for each batch. */
static wf_status run_round(trial *t, round_times *out, wf_error *err) {
    const wf_backend *backend = t->backend;
    double start = wf_seconds();
    WF_TRY(backend->to_device(t->queue, &t->staging, t->staging.bytes, err));
    WF_TRY(backend->finish(t->queue, err));
    double kernel_start = wf_seconds();
    WF_TRY(backend->launch(t->queue, &t->copy, NULL, err));
    WF_TRY(backend->finish(t->queue, err));
    double kernel_seconds = wf_seconds() - kernel_start;
    WF_TRY(backend->to_host(t->queue, &t->staging, t->staging.bytes, err));
    WF_TRY(backend->finish(t->queue, err));
    out->whole = wf_seconds() - start;
    out->transfer = out->whole - kernel_seconds;
    return WF_OK;
}

static wf_status run_checked_round(trial *t, uint32_t seed, round_times *out, wf_error *err) {
    WF_TRY(load_pattern(t, seed, err));
    WF_TRY(run_round(t, out, err));
    return check_pattern(t, seed, err);
}

/* The kernel's first launch may compile, which is no cost of the mode. So it runs once before. */
static wf_status prepare(trial *t, wf_device *device, wf_error *err) {
    const wf_backend *backend = t->backend;
    size_t bytes = t->staging.bytes;
    wf_kernel_spec spec = wf_ceiling_kernel(true, 0, wf_plain_group(&device->found.desc.caps));
    t->words = malloc(bytes);
    if (!t->words)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for %zu bytes on the host", bytes);
    WF_TRY(backend->queue_create(device->context, WF_QUEUE_PLAIN, &t->queue, err));
    WF_TRY(backend->alloc(device->context, bytes, &t->other, err));
    WF_TRY(backend->fill(t->queue, t->other, 0, err));
    t->copy = (wf_launch){.groups = (uint32_t)(bytes / 16 / spec.group),
                          .arg_count = 3,
                          .args = {WF_BUFFER_ARG(t->other), WF_BUFFER_ARG(t->other)}};
    WF_TRY(wf_device_kernel(device, &spec, NULL, &t->copy.kernel, err));
    WF_TRY(backend->launch(t->queue, &t->copy, NULL, err));
    return backend->finish(t->queue, err);
}

static wf_status measure(trial *t, wf_transfer_cost *cost, wf_error *err) {
    round_times times;
    double start = wf_seconds();
    WF_TRY(t->backend->staging_create(t->queue, &t->staging, err));
    cost->first_seconds = wf_seconds() - start;
    t->copy.args[t->staging.is_input ? 0 : 1].buffer = t->staging.device;
    WF_TRY(run_checked_round(t, 1, &times, err));
    cost->first_seconds += times.whole;

    double whole[MOST_ROUNDS], transfer[MOST_ROUNDS], total = 0;
    size_t count = 0;
    for (; count < FEWEST_ROUNDS || (count < MOST_ROUNDS && total < LONG_ENOUGH_S); count++) {
        WF_TRY(run_round(t, &times, err));
        total += whole[count] = times.whole;
        transfer[count] = times.transfer;
    }
    cost->round_seconds = wf_median(whole, count); /* which sorts them */
    cost->p10_seconds = whole[count / 10];
    cost->p90_seconds = whole[count - 1 - count / 10];
    cost->transfer_seconds = wf_median(transfer, count);
    return run_checked_round(t, 2, &times, err);
}

static wf_status check_request(const wf_device *device, uint32_t direction, size_t bytes,
                               const wf_transfer_cost *out, wf_error *err) {
    if (!device || !out)
        return wf_fail(err, WF_INVALID, "wf_device_measure_transfer: the device or `out` is NULL");
    WF_TRY(wf_device_check_fork(device, err));
    WF_TRY(wf_sized_check(sized_cost, out, err));
    if (direction > WF_TO_HOST)
        return wf_fail(err, WF_INVALID, "direction is %u, which is no wf_direction", direction);
    if (!bytes || bytes % 4096)
        return wf_fail(err, WF_INVALID, "%zu bytes are not a positive multiple of 4096", bytes);
    if (!device->backend)
        return wf_fail(err, WF_UNSUPPORTED, "the reference transfers nothing");
    uint64_t limit = device->found.desc.caps.max_buffer_bytes;
    limit = limit < UINT32_MAX ? limit : UINT32_MAX;
    if (bytes > limit)
        return wf_fail(err, WF_NO_MEMORY, "%zu MB are above this device's limit of %u MB",
                       bytes >> 20, (unsigned)(limit >> 20));
    return WF_OK;
}

wf_status wf_device_measure_transfer(wf_device *device, uint32_t transfer, uint32_t direction,
                                     size_t bytes, wf_transfer_cost *out, wf_error *err) {
    WF_TRY(check_request(device, direction, bytes, out, err));
    WF_TRY(wf_resolve_transfer(device, &transfer, err));
    trial t = {
        .backend = device->backend,
        .staging = {.bytes = bytes, .transfer = transfer, .is_input = direction == WF_TO_DEVICE}};
    wf_transfer_cost cost = WF_TRANSFER_COST_INIT;
    wf_status status = prepare(&t, device, err);
    if (status == WF_OK) {
        status = measure(&t, &cost, err);
        t.backend->staging_destroy(t.queue, &t.staging);
    }
    t.backend->queue_destroy(t.queue);
    t.backend->free(t.other);
    free(t.words);
    return status == WF_OK ? wf_sized_write(sized_cost, out, &cost, err) : status;
}
