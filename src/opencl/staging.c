/* Pinned host memory, used in the way that suits the device.
 *
 * A discrete GPU gets a pinned buffer that stays mapped, and copies to and from a buffer of its
 * own. A device that shares the host's memory works on the pinned buffer itself, which is unmapped
 * for each batch and mapped again after it. */
#include "opencl/opencl.h"

static wf_status map(wf_queue *queue, wf_staging *staging, cl_mem memory, cl_bool blocking,
                     wf_error *err) {
    /* Not WRITE_INVALIDATE_REGION: a profile runs several times on the inputs that it was given. */
    cl_map_flags flags = staging->own        ? CL_MAP_READ | CL_MAP_WRITE
                         : staging->is_input ? CL_MAP_WRITE
                                             : CL_MAP_READ;
    cl_int code;
    staging->host = clEnqueueMapBuffer(queue->queue, memory, blocking, flags, 0, staging->bytes, 0,
                                       NULL, NULL, &code);
    return wf_cl_check(code, "clEnqueueMapBuffer", err);
}

static cl_mem pinned_of(const wf_staging *staging) {
    return staging->own ? (cl_mem)staging->own : wf_cl_mem(staging->device);
}

static wf_status unmap(wf_queue *queue, wf_staging *staging, wf_error *err) {
    WF_CL(clEnqueueUnmapMemObject, queue->queue, pinned_of(staging), staging->host, 0, NULL, NULL);
    staging->host = NULL;
    return WF_OK;
}

wf_status wf_cl_staging_create(wf_queue *queue, wf_staging *staging, wf_error *err) {
    cl_context context = queue->context->context;
    bool copies = queue->context->desc.kind == WF_DEVICE_DISCRETE_GPU;
    cl_mem_flags flags = staging->is_input ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY;
    cl_int code;
    staging->device = (wf_buffer *)clCreateBuffer(
        context, flags | (copies ? 0 : CL_MEM_ALLOC_HOST_PTR), staging->bytes, NULL, &code);
    if (code == CL_SUCCESS && copies)
        staging->own = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, staging->bytes, NULL, &code);
    WF_TRY(wf_cl_check(code, "clCreateBuffer", err));
    WF_TRY(wf_opencl_backend.fill(queue, staging->device, 0, err));
    return map(queue, staging, pinned_of(staging), CL_TRUE, err);
}

void wf_cl_staging_destroy(wf_queue *queue, wf_staging *staging) {
    if (staging->host && unmap(queue, staging, NULL) == WF_OK)
        clFinish(queue->queue);
    wf_opencl_backend.free(staging->own);
    wf_opencl_backend.free(staging->device);
}

wf_status wf_cl_to_device(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err) {
    if (!staging->own)
        return unmap(queue, staging, err);
    if (staging->is_input)
        WF_CL(clEnqueueWriteBuffer, queue->queue, wf_cl_mem(staging->device), CL_FALSE, 0, bytes,
              staging->host, 0, NULL, NULL);
    return WF_OK;
}

wf_status wf_cl_to_host(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err) {
    if (!staging->own)
        return map(queue, staging, pinned_of(staging), CL_FALSE, err);
    if (!staging->is_input)
        WF_CL(clEnqueueReadBuffer, queue->queue, wf_cl_mem(staging->device), CL_FALSE, 0, bytes,
              staging->host, 0, NULL, NULL);
    return WF_OK;
}
