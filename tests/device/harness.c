#include "device/harness.h"
#include "runtime/exec/slot.h"

#include "device/oclgrind.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GUARD_BYTES 4096
#define GUARD_BYTE 0xff /* NaN in both precisions */

typedef struct guarded {
    wf_buffer *inner, *whole;
    size_t bytes;
} guarded;

wf_device *device;
static const wf_backend *real;
static wf_backend guarding;
static wf_queue *guard_queue;
static WF_LIST(guarded) buffers;
static unsigned damaged_guards;
static int live_queues, live_stagings;

static wf_status guarded_alloc(wf_context *context, size_t bytes, wf_buffer **out, wf_error *err) {
    guarded buffer = {.bytes = bytes};
    WF_TRY(real->alloc(context, bytes + 2 * (size_t)GUARD_BYTES, &buffer.whole, err));
    WF_TRY(real->fill(guard_queue, buffer.whole, GUARD_BYTE, err));
    WF_TRY(real->finish(guard_queue, err));
    WF_TRY(real->view(buffer.whole, GUARD_BYTES, bytes, &buffer.inner, err));
    *out = buffer.inner;
    return wf_list_append(&buffers, buffer) ? WF_OK : wf_fail(err, WF_NO_MEMORY, "guard list");
}

static void check_guard(const guarded *buffer, size_t offset) {
    uint8_t band[GUARD_BYTES] = {0};
    real->read(guard_queue, buffer->whole, offset, band, sizeof band, NULL);
    for (size_t i = 0; i < sizeof band; i++) {
        if (band[i] != GUARD_BYTE) {
            print_error("byte %zu of the guard %s a buffer of %zu bytes was overwritten\n", i,
                        offset ? "after" : "before", buffer->bytes);
            damaged_guards++;
            return;
        }
    }
}

static void guarded_free(wf_buffer *inner) {
    for (uint32_t i = 0; inner && i < buffers.count; i++) {
        guarded buffer = buffers.at[i];
        if (buffer.inner != inner)
            continue;
        check_guard(&buffer, 0);
        check_guard(&buffer, GUARD_BYTES + buffer.bytes);
        real->free(inner);
        real->free(buffer.whole);
        buffers.at[i] = buffers.at[--buffers.count];
        return;
    }
    real->free(inner); /* a view of a test's own memory */
}

static wf_status counted_queue_create(wf_context *context, wf_queue_kind kind, wf_queue **out,
                                      wf_error *err) {
    wf_status status = real->queue_create(context, kind, out, err);
    live_queues += *out != NULL;
    return status;
}

static void counted_queue_destroy(wf_queue *queue) {
    live_queues -= queue != NULL;
    real->queue_destroy(queue);
}

static wf_status counted_staging_create(wf_queue *queue, wf_staging *staging, wf_error *err) {
    live_stagings++;
    return real->staging_create(queue, staging, err);
}

static void counted_staging_destroy(wf_queue *queue, wf_staging *staging) {
    live_stagings--;
    real->staging_destroy(queue, staging);
}

void assert_guards_intact(void) {
    unsigned damaged = damaged_guards;
    damaged_guards = 0;
    assert_int_equal(damaged, 0);
}

bool is_of_kind(const wf_device_info *info, const char *kind) {
    if (strncmp(info->id, "opencl", 6) != 0)
        return strncmp(info->id, kind, strlen(kind)) == 0;
    return strcmp(kind, info->kind == WF_DEVICE_CPU ? "opencl-cpu" : "opencl-gpu") == 0;
}

int open_device(const char *kind) {
    wf_device_list *list = NULL;
    wf_error err = {0};
    wf_device_list_create(&list, &err);
    const wf_device_info *info;
    for (uint32_t i = 0; (info = wf_device_list_get(list, i)) && !device && !err.status; i++)
        if (is_of_kind(info, kind) && wf_device_open(info->id, &device, &err) == WF_OK)
            printf("%s: %s, %s\n", info->id, info->name, info->driver);
    wf_device_list_destroy(list);
    if (device && device->backend) {
        real = adapt_to_oclgrind(device->backend);
        real->queue_create(device->context, WF_QUEUE_PLAIN, &guard_queue, &err);
        guarding = *real;
        guarding.alloc = guarded_alloc;
        guarding.free = guarded_free;
        guarding.queue_create = counted_queue_create;
        guarding.queue_destroy = counted_queue_destroy;
        guarding.staging_create = counted_staging_create;
        guarding.staging_destroy = counted_staging_destroy;
        device->backend = &guarding;
    }
    if (err.status != WF_OK) {
        printf("FAILED: %s\n", err.message);
        return 1;
    }
    return device ? 0 : missing(kind, strcmp(kind, "opencl-cpu") == 0);
}

int start_tests(int argc, char **argv) {
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    return argc > 1 ? open_device(argv[1]) : 2;
}

int close_device(int failures) {
    if (guard_queue)
        real->queue_destroy(guard_queue);
    wf_device_destroy(device);
    free(buffers.at);
    bool leaked = buffers.count || live_queues || live_stagings;
    if (leaked && !failures)
        printf("FAILED: never freed: %u buffers, %d queues, %d staging areas\n", buffers.count,
               live_queues, live_stagings);
    return failures || leaked || damaged_guards;
}

bool has_transfer(uint32_t transfer) {
    return wf_device_get_info(device)->transfers >> transfer & 1;
}

void forget_kernels(void) {
    while (device->kernels.count)
        real->kernel_destroy(device->kernels.at[--device->kernels.count].kernel);
}

void poison_workspace(wf_net *net) {
    for (uint32_t s = 0; net->backend && s < net->slot_count; s++) {
        const wf_slot *slot = &net->slots[s];
        for (uint32_t i = 0; i < net->schedule.buffers.count; i++)
            assert_ok(real->fill(slot->queue, slot->workspace.buffers[i], GUARD_BYTE, &err));
        assert_ok(real->finish(slot->queue, &err));
    }
}
