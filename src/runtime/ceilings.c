/* Measures a device's limits with ceiling.cl. */
#include "runtime/net.h"

#include "cpu/cpu_layout.h"

#include <stdio.h>
#include <stdlib.h>

#define COPY_BYTES ((size_t)256 << 20) /* several times any L2 cache */
#define PATTERN_BYTES ((size_t)4 << 20)
#define LONG_ENOUGH_S 0.005

typedef struct bench {
    const wf_net *net;
    wf_queue *queue;
    wf_buffer *source, *target;
    size_t bytes;
    uint32_t group;
} bench;

/* Halves of either sign and magnitude near 1/2. Constant data draws less power, and runs faster. */
static wf_status fill_source(const bench *b, wf_error *err) {
    uint32_t *words = malloc(PATTERN_BYTES), state = 1;
    if (!words)
        return wf_fail(err, WF_NO_MEMORY, "out of memory while measuring the device");
    for (size_t i = 0; i < PATTERN_BYTES / sizeof *words; i++) {
        state = state * 1664525u + 1013904223u;
        words[i] = ((state ^ state >> 15) & 0x87ff87ffu) | 0x30003000u;
    }
    wf_status status = WF_OK;
    for (size_t at = 0; status == WF_OK && at < b->bytes; at += PATTERN_BYTES)
        status = b->net->backend->write(b->queue, b->source, at, words, PATTERN_BYTES, err);
    free(words);
    return status;
}

static wf_kernel_spec cpu_kernel(uint32_t vector) {
    wf_kernel_spec spec = {.name = "cpu_ceiling", .group = 1};
    snprintf(spec.defines, sizeof spec.defines, "GROUP=1 PTX=0 EMULATE=0 HALF=0 VECTOR=%u", vector);
    return spec;
}

static wf_status best_time(const bench *b, bool copy, uint32_t ptx, uint32_t groups, uint32_t turns,
                           double *best, wf_error *err) {
    uint32_t vector = copy ? 0 : b->net->caps.cpu_vector;
    wf_kernel_spec spec = vector ? cpu_kernel(vector) : wf_ceiling_kernel(copy, ptx, b->group);
    wf_launch launch = {
        .groups = groups,
        .arg_count = 3,
        .args = {WF_BUFFER_ARG(b->source), WF_BUFFER_ARG(b->target), {.value = turns}}};
    WF_TRY(
        wf_device_kernel(b->net->device, &spec, b->net->params.cache_folder, &launch.kernel, err));
    for (int run = 0; run < 3; run++) {
        double seconds;
        WF_TRY(b->net->backend->launch(b->queue, &launch, &seconds, err));
        if (run == 0 || seconds < *best)
            *best = seconds;
    }
    return WF_OK;
}

wf_kernel_spec wf_ceiling_kernel(bool copy, uint32_t ptx, uint32_t group) {
    wf_kernel_spec spec = {.name = "ceiling",
                           .group = group,
                           .local_bytes = ptx >= 90 ? 20480 : 0,
                           .uses_wgmma = ptx >= 90};
    snprintf(spec.defines, sizeof spec.defines,
             "GROUP=%u MIN_GROUPS=1 LOCAL_BYTES=%u PTX=%u EMULATE=0 COPY=%d", group,
             spec.local_bytes, ptx, copy);
    return spec;
}

static wf_status measure(bench *b, double *bytes_per_s, double *flops_per_s, wf_error *err) {
    const wf_net *net = b->net;
    WF_TRY(net->backend->queue_create(net->device->context, WF_QUEUE_TIMED, &b->queue, err));
    WF_TRY(net->backend->alloc(net->device->context, b->bytes, &b->source, err));
    WF_TRY(net->backend->alloc(net->device->context, b->bytes, &b->target, err));
    WF_TRY(fill_source(b, err));
    double seconds = 0;
    uint32_t groups = (uint32_t)(b->bytes / 16 / b->group), turns = 16;
    WF_TRY(best_time(b, true, 0, groups, 0, &seconds, err));
    *bytes_per_s = 2.0 * (double)b->bytes / seconds;

    uint32_t ptx = net->schedule.half ? wf_ptx_level(net->schedule.matrix) : 0;
    uint32_t wanted = 8 * net->device->found.desc.caps.compute_units;
    groups = wanted < groups ? wanted : groups;
    do {
        turns *= 4;
        WF_TRY(best_time(b, false, ptx, groups, turns, &seconds, err));
    } while (seconds < LONG_ENOUGH_S && turns < 1u << 24);
    /* For one group in one turn. On a GPU, a work-item has 64 accumulators, of depth 4 x 16, 16
     * or 1. */
    double multiply_adds = net->caps.cpu_vector ? 2.0 * CPU_ROWS * net->caps.cpu_vector
                                                : 64.0 * b->group *
                                                      (ptx >= 90 ? 64
                                                       : ptx     ? 16
                                                                 : 1);
    *flops_per_s = 2 * multiply_adds * turns * groups / seconds;
    return WF_OK;
}

wf_status wf_net_measure_ceilings(wf_net *net, double *bytes_per_s, double *flops_per_s,
                                  wf_error *err) {
    if (!net || !bytes_per_s || !flops_per_s)
        return wf_fail(err, WF_INVALID, "wf_net_measure_ceilings: an argument is NULL");
    WF_TRY(wf_device_check_fork(net->device, err));
    if (!net->backend)
        return wf_fail(err, WF_UNSUPPORTED, "the reference has no ceilings to measure");
    const wf_device_desc *desc = &net->device->found.desc;
    bench b = {.net = net, .bytes = COPY_BYTES, .group = wf_plain_group(&desc->caps)};
    while (b.bytes > PATTERN_BYTES &&
           (b.bytes > desc->caps.max_buffer_bytes || b.bytes > desc->memory_bytes / 8))
        b.bytes /= 2;
    wf_status status = measure(&b, bytes_per_s, flops_per_s, err);
    net->backend->queue_destroy(b.queue);
    net->backend->free(b.source);
    net->backend->free(b.target);
    return status;
}
