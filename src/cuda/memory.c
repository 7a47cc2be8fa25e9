/* Device memory, and pinned host memory that is also mapped into the device. */
#include "cuda/module.h"

#include <stdlib.h>

static wf_status new_buffer(wf_buffer contents, wf_buffer **out, wf_error *err) {
    *out = malloc(sizeof **out);
    if (!*out)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a buffer");
    **out = contents;
    return WF_OK;
}

wf_status wf_cu_alloc(wf_context *context, size_t bytes, wf_buffer **out, wf_error *err) {
    CUdeviceptr address = 0;
    WF_CU(context, cuMemAlloc, &address, bytes);
    wf_status status = new_buffer((wf_buffer){context, address, bytes, true}, out, err);
    if (status != WF_OK)
        WF_IN(context, cuMemFree, address);
    return status;
}

wf_status wf_cu_view(wf_buffer *whole, size_t offset, size_t bytes, wf_buffer **out,
                     wf_error *err) {
    return new_buffer((wf_buffer){whole->context, whole->address + offset, bytes, false}, out, err);
}

void wf_cu_free(wf_buffer *buffer) {
    if (buffer && buffer->owned)
        WF_IN(buffer->context, cuMemFree, buffer->address);
    free(buffer);
}

wf_status wf_cu_fill(wf_queue *queue, wf_buffer *buffer, uint8_t byte, wf_error *err) {
    WF_CU(queue->context, cuMemsetD8Async, buffer->address, byte, buffer->bytes, queue->stream);
    return WF_OK;
}

wf_status wf_cu_write(wf_queue *queue, wf_buffer *buffer, size_t offset, const void *data,
                      size_t bytes, wf_error *err) {
    WF_CU(queue->context, cuMemcpyHtoDAsync, buffer->address + offset, data, bytes, queue->stream);
    WF_CU(queue->context, cuStreamSynchronize, queue->stream);
    return WF_OK;
}

wf_status wf_cu_read(wf_queue *queue, wf_buffer *buffer, size_t offset, void *data, size_t bytes,
                     wf_error *err) {
    WF_CU(queue->context, cuMemcpyDtoHAsync, data, buffer->address + offset, bytes, queue->stream);
    WF_CU(queue->context, cuStreamSynchronize, queue->stream);
    return WF_OK;
}

wf_status wf_cu_staging_create(wf_queue *queue, wf_staging *staging, wf_error *err) {
    wf_context *context = queue->context;
    CUdeviceptr mapped = 0;
    WF_TRY(wf_cu_alloc(context, staging->bytes, &staging->device, err));
    WF_CU(context, cuMemHostAlloc, &staging->host, staging->bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    WF_CU(context, cuMemHostGetDevicePointer, &mapped, staging->host, 0);
    return new_buffer((wf_buffer){context, mapped, staging->bytes, false}, &staging->direct, err);
}

void wf_cu_staging_destroy(wf_queue *queue, wf_staging *staging) {
    if (staging->host)
        WF_IN(queue->context, cuMemFreeHost, staging->host);
    wf_cu_free(staging->direct);
    wf_cu_free(staging->device);
}

wf_status wf_cu_to_device(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err) {
    if (staging->is_input)
        WF_CU(queue->context, cuMemcpyHtoDAsync, staging->device->address, staging->host, bytes,
              queue->stream);
    return WF_OK;
}

wf_status wf_cu_to_host(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err) {
    if (!staging->is_input)
        WF_CU(queue->context, cuMemcpyDtoHAsync, staging->host, staging->device->address, bytes,
              queue->stream);
    return WF_OK;
}
