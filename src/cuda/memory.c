/* Device memory, from a stream-ordered pool of the context's own. */
#include "cuda/module.h"

#define VIEW_ALIGN 256

/* A pool reserves a large range of addresses, which a limit on the process can deny. */
void wf_cu_create_pool(wf_context *context) {
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, context->device}};
    cuuint64_t keep = WF_POOL_KEEPS_BYTES;
    if (WF_IN(context, cuMemPoolCreate, &context->pool, &properties) != CUDA_SUCCESS)
        context->pool = NULL;
    else
        WF_IN(context, cuMemPoolSetAttribute, context->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
              &keep);
}

static void release(wf_context *context, CUdeviceptr address) {
    if (context->pool) {
        WF_ALWAYS(context, cuMemFreeAsync, address, context->stream);
    } else {
        wf_cu_settle(context);
        WF_ALWAYS(context, cuMemFree, address);
    }
}

wf_status wf_cu_alloc(wf_context *context, size_t bytes, wf_buffer **out, wf_error *err) {
    CUdeviceptr address = 0;
    if (context->pool) {
        WF_CU(context, cuMemAllocFromPoolAsync, &address, bytes, context->pool, context->stream);
        wf_cu_settle(context); /* so that any stream may use it */
    } else {
        WF_CU(context, cuMemAlloc, &address, bytes);
    }
    void *native = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    wf_status status =
        wf_new_buffer((wf_buffer){context, native, bytes, WF_BUFFER_POOLED}, out, err);
    if (status != WF_OK)
        release(context, address);
    return status;
}

wf_status wf_cu_inspect(const wf_buffer *buffer, wf_use use, wf_extent *out, wf_error *err) {
    (void)use;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_CONTEXT,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
    unsigned type = 0, managed = 0;
    CUcontext owner = NULL; /* memory of pools and of the virtual memory API has none */
    int device = 0;
    void *values[] = {&type, &owner, &device, &managed};
    const wf_context *context = buffer->context;
    WF_CU(context, cuPointerGetAttributes, WF_COUNT(names), names, values, wf_cu_address(buffer));
    if (!type)
        return wf_fail(err, WF_INVALID, "%p is not memory that CUDA knows", buffer->native);
    bool is_local = type == CU_MEMORYTYPE_DEVICE && !managed;
    if (is_local && device != context->device)
        return wf_fail(err, WF_INVALID, "it is on cuda:%d, not cuda:%d", device, context->device);
    if (is_local && owner && owner != context->context)
        return wf_fail(err, WF_INVALID, "it belongs to another context");
    *out = (wf_extent){NULL, wf_cu_address(buffer), buffer->bytes, VIEW_ALIGN};
    return WF_OK;
}

wf_status wf_cu_view(wf_buffer *whole, size_t offset, size_t bytes, wf_buffer **out,
                     wf_error *err) {
    wf_buffer part = {whole->context, (char *)whole->native + offset, bytes, WF_BUFFER_BORROWED};
    return wf_new_buffer(part, out, err);
}

void wf_cu_free(wf_buffer *buffer) {
    if (buffer && buffer->kind == WF_BUFFER_POOLED)
        release(buffer->context, wf_cu_address(buffer));
    free(buffer);
}

wf_status wf_cu_fill(wf_queue *queue, wf_buffer *buffer, uint8_t byte, wf_error *err) {
    WF_CU(queue->context, cuMemsetD8Async, wf_cu_address(buffer), byte, buffer->bytes,
          queue->stream);
    return WF_OK;
}

wf_status wf_cu_write(wf_queue *queue, wf_buffer *buffer, size_t offset, const void *data,
                      size_t bytes, wf_error *err) {
    WF_CU(queue->context, cuMemcpyHtoDAsync, wf_cu_address(buffer) + offset, data, bytes,
          queue->stream);
    WF_CU_ALWAYS(queue->context, cuStreamSynchronize, queue->stream);
    return WF_OK;
}

wf_status wf_cu_read(wf_queue *queue, wf_buffer *buffer, size_t offset, void *data, size_t bytes,
                     wf_error *err) {
    WF_CU(queue->context, cuMemcpyDtoHAsync, data, wf_cu_address(buffer) + offset, bytes,
          queue->stream);
    WF_CU_ALWAYS(queue->context, cuStreamSynchronize, queue->stream);
    return WF_OK;
}

/* Where there is a link between the two, the driver uses it for memory that both may access. */
bool wf_cu_reach(wf_context *context, wf_context *peer) {
    int linked = 0;
    if (context->device == peer->device)
        return true;
    if (wf_cu.cuDeviceCanAccessPeer(&linked, context->device, peer->device) || !linked)
        return false;
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, context->device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return peer->pool && WF_IN(peer, cuMemPoolSetAccess, peer->pool, &access, 1) == CUDA_SUCCESS;
}

wf_status wf_cu_copy(wf_queue *queue, wf_buffer *target, wf_buffer *source, wf_error *err) {
    WF_CU(queue->context, cuMemcpyPeerAsync, wf_cu_address(target), target->context->context,
          wf_cu_address(source), source->context->context, target->bytes, queue->stream);
    return WF_OK;
}
