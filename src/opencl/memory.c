/* Makes buffers and views, and inspects those of an application. */
#include "opencl/opencl.h"

wf_status wf_cl_own(wf_buffer made, cl_int code, const char *call, wf_buffer **out, wf_error *err) {
    WF_TRY(wf_cl_check(code, call, err));
    wf_status status = wf_new_buffer(made, out, err);
    if (status != WF_OK)
        clReleaseMemObject(made.native);
    return status;
}

cl_mem wf_cl_create_buffer(wf_context *context, cl_mem_flags flags, size_t bytes, void *host,
                           cl_int *code) {
    cl_mem memory;
    do
        memory = clCreateBuffer(context->context, flags, bytes, host, code);
    while (wf_cl_made_room(context, *code));
    return memory;
}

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
