/* Fills buffers, makes views of them, and inspects those of an application. */
#include "opencl/opencl.h"

/* The buffer that `memory` is a part of, or itself. */
static wf_status find_whole(cl_mem memory, cl_mem *whole, size_t *offset, wf_error *err) {
    cl_mem parent = NULL;
    *offset = 0;
    WF_CL_ASK(clGetMemObjectInfo, memory, CL_MEM_ASSOCIATED_MEMOBJECT, parent);
    if (parent)
        WF_CL_ASK(clGetMemObjectInfo, memory, CL_MEM_OFFSET, *offset);
    *whole = parent ? parent : memory;
    return WF_OK;
}

wf_status wf_cl_inspect(const wf_buffer *buffer, wf_use use, wf_extent *out, wf_error *err) {
    cl_mem memory = wf_cl_mem(buffer);
    cl_mem_object_type type = 0;
    cl_context owner = NULL;
    cl_mem_flags flags = 0;
    WF_CL_ASK(clGetMemObjectInfo, memory, CL_MEM_TYPE, type);
    if (type != CL_MEM_OBJECT_BUFFER)
        return wf_fail(err, WF_INVALID, "it is not an OpenCL buffer");
    WF_CL_ASK(clGetMemObjectInfo, memory, CL_MEM_CONTEXT, owner);
    if (owner != buffer->context->context)
        return wf_fail(err, WF_INVALID, "it belongs to another context");
    WF_CL_ASK(clGetMemObjectInfo, memory, CL_MEM_FLAGS, flags);
    if (use != WF_USE_OUTPUT && flags & CL_MEM_WRITE_ONLY)
        return wf_fail(err, WF_INVALID, "kernels must read it, but it is CL_MEM_WRITE_ONLY");
    if (use != WF_USE_INPUT && flags & CL_MEM_READ_ONLY)
        return wf_fail(err, WF_INVALID, "kernels must write it, but it is CL_MEM_READ_ONLY");
    *out = (wf_extent){.view_align = buffer->context->base_align};
    cl_mem whole = NULL;
    WF_TRY(find_whole(memory, &whole, &out->start, err));
    out->whole = whole;
    WF_CL_ASK(clGetMemObjectInfo, memory, CL_MEM_SIZE, out->bytes);
    return WF_OK;
}

/* OpenCL has no sub-buffers of sub-buffers. */
wf_status wf_cl_view(wf_buffer *whole, size_t offset, size_t bytes, wf_buffer **out,
                     wf_error *err) {
    cl_buffer_region region = {0, bytes};
    cl_mem parent = NULL;
    WF_TRY(find_whole(wf_cl_mem(whole), &parent, &region.origin, err));
    region.origin += offset;
    cl_int code;
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    return wf_cl_own((wf_buffer){whole->context, part, bytes, WF_BUFFER_OWNED}, code,
                     "clCreateSubBuffer", out, err);
}

wf_status wf_cl_fill(wf_queue *queue, wf_buffer *buffer, uint8_t byte, wf_error *err) {
    size_t bytes = buffer->bytes;
    const uint32_t pattern = byte * 0x01010101u;
    size_t unit = bytes % 4 ? 1 : 4;
    if (buffer->kind == WF_BUFFER_SVM)
        return wf_cl_check(
            wf_svm.fill(queue->queue, buffer->native, &pattern, unit, bytes, 0, NULL, NULL),
            "clEnqueueSVMMemFill", err);
    cl_int code;
    do
        code = clEnqueueFillBuffer(queue->queue, wf_cl_mem(buffer), &pattern, unit, 0, bytes, 0,
                                   NULL, NULL);
    while (wf_cl_made_room(queue->context, code));
    return wf_cl_check(code, "clEnqueueFillBuffer", err);
}
