/* Host memory for batches: pageable or pinned and copied, or mapped into the device. */
#include "cuda/module.h"

static wf_status create_pageable(wf_staging *staging, wf_error *err) {
    staging->host = malloc(staging->bytes);
    if (!staging->host)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for %zu bytes on the host",
                       staging->bytes);
    return WF_OK;
}

static wf_status create_pinned(wf_context *context, wf_staging *staging, wf_buffer **view,
                               wf_error *err) {
    CUdeviceptr address = 0;
    WF_CU(context, cuMemHostAlloc, &staging->host, staging->bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    WF_CU(context, cuMemHostGetDevicePointer, &address, staging->host, 0);
    void *native = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    return wf_new_buffer((wf_buffer){context, native, staging->bytes, WF_BUFFER_BORROWED}, view,
                         err);
}

wf_status wf_cu_staging_create(wf_queue *queue, wf_staging *staging, wf_error *err) {
    wf_context *context = queue->context;
    if (staging->transfer == WF_TRANSFER_MAPPED)
        return create_pinned(context, staging, &staging->device, err);
    WF_TRY(wf_cu_alloc(context, staging->bytes, &staging->device, err));
    return staging->transfer == WF_TRANSFER_PINNED
               ? create_pinned(context, staging, &staging->direct, err)
               : create_pageable(staging, err);
}

void wf_cu_staging_destroy(wf_queue *queue, wf_staging *staging) {
    wf_cu_finish(queue, NULL);
    if (staging->transfer == WF_TRANSFER_PAGEABLE)
        free(staging->host);
    else if (staging->host)
        WF_ALWAYS(queue->context, cuMemFreeHost, staging->host);
    wf_cu_free(staging->direct);
    wf_cu_free(staging->device);
}

wf_status wf_cu_to_device(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err) {
    if (staging->is_input && staging->transfer != WF_TRANSFER_MAPPED)
        WF_CU(queue->context, cuMemcpyHtoDAsync, wf_cu_address(staging->device), staging->host,
              bytes, queue->stream);
    return WF_OK;
}

wf_status wf_cu_to_host(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err) {
    if (!staging->is_input && staging->transfer != WF_TRANSFER_MAPPED)
        WF_CU(queue->context, cuMemcpyDtoHAsync, staging->host, wf_cu_address(staging->device),
              bytes, queue->stream);
    return WF_OK;
}
