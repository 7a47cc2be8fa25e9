/* Queues, buffers and launches, and the backend's table. */
#include "opencl/opencl.h"

#include <stdlib.h>

wf_status wf_cl_check(cl_int code, const char *call, wf_error *err) {
    if (code == CL_SUCCESS)
        return WF_OK;
    bool memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY ||
                  code == CL_INVALID_BUFFER_SIZE;
    const char *meaning = memory                        ? " (out of memory)"
                          : code == CL_OUT_OF_RESOURCES ? " (out of resources)"
                                                        : "";
    wf_status status = memory ? WF_NO_MEMORY : WF_DRIVER;
    wf_error_set(err, status, code, "%s failed with OpenCL error %d%s", call, code, meaning);
    return status;
}

static wf_status read_times(cl_event event, cl_ulong *start, cl_ulong *end, wf_error *err) {
    WF_CL(clWaitForEvents, 1, &event);
    WF_CL(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START, sizeof *start, start, NULL);
    WF_CL(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END, sizeof *end, end, NULL);
    return WF_OK;
}

wf_status wf_cl_time(cl_event event, double *seconds, wf_error *err) {
    cl_ulong start = 0, end = 0;
    wf_status status = read_times(event, &start, &end, err);
    clReleaseEvent(event);
    *seconds = 1e-9 * (double)(end > start ? end - start : 1);
    return status;
}

static void queue_destroy(wf_queue *queue) {
    if (queue && queue->queue) {
        clFinish(queue->queue);
        clReleaseCommandQueue(queue->queue);
    }
    free(queue);
}

static wf_status queue_create(wf_context *context, bool timed, wf_queue **out, wf_error *err) {
    wf_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a queue");
    cl_int code;
    queue->context = context;
    queue->queue = clCreateCommandQueue(context->context, context->device,
                                        timed ? CL_QUEUE_PROFILING_ENABLE : 0, &code);
    if (code == CL_SUCCESS)
        *out = queue;
    else
        free(queue);
    return wf_cl_check(code, "clCreateCommandQueue", err);
}

static wf_status flush(wf_queue *queue, wf_error *err) {
    return wf_cl_check(clFlush(queue->queue), "clFlush", err);
}

static wf_status finish(wf_queue *queue, wf_error *err) {
    return wf_cl_check(clFinish(queue->queue), "clFinish", err);
}

static wf_status alloc(wf_context *context, size_t bytes, wf_buffer **out, wf_error *err) {
    cl_int code;
    *out = (wf_buffer *)clCreateBuffer(context->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    return wf_cl_check(code, "clCreateBuffer", err);
}

static wf_status view(wf_buffer *whole, size_t offset, size_t bytes, wf_buffer **out,
                      wf_error *err) {
    cl_buffer_region region = {offset, bytes};
    cl_int code;
    *out = (wf_buffer *)clCreateSubBuffer(wf_cl_mem(whole), 0, CL_BUFFER_CREATE_TYPE_REGION,
                                          &region, &code);
    return wf_cl_check(code, "clCreateSubBuffer", err);
}

static void release(wf_buffer *buffer) {
    if (buffer)
        clReleaseMemObject(wf_cl_mem(buffer));
}

static wf_status fill(wf_queue *queue, wf_buffer *buffer, uint8_t byte, wf_error *err) {
    size_t bytes = 0;
    const uint32_t pattern = byte * 0x01010101u;
    WF_CL(clGetMemObjectInfo, wf_cl_mem(buffer), CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    WF_CL(clEnqueueFillBuffer, queue->queue, wf_cl_mem(buffer), &pattern, bytes % 4 ? 1 : 4, 0,
          bytes, 0, NULL, NULL);
    return WF_OK;
}

static wf_status write_buffer(wf_queue *queue, wf_buffer *buffer, size_t offset, const void *data,
                              size_t bytes, wf_error *err) {
    WF_CL(clEnqueueWriteBuffer, queue->queue, wf_cl_mem(buffer), CL_TRUE, offset, bytes, data, 0,
          NULL, NULL);
    return WF_OK;
}

static wf_status read_buffer(wf_queue *queue, wf_buffer *buffer, size_t offset, void *data,
                             size_t bytes, wf_error *err) {
    WF_CL(clEnqueueReadBuffer, queue->queue, wf_cl_mem(buffer), CL_TRUE, offset, bytes, data, 0,
          NULL, NULL);
    return WF_OK;
}

static wf_status enqueue(wf_queue *queue, const wf_launch *launch, cl_event *event, wf_error *err) {
    const wf_kernel *kernel = launch->kernel;
    for (uint32_t i = 0; i < launch->arg_count; i++) {
        const wf_launch_arg *arg = &launch->args[i];
        cl_mem memory = wf_cl_mem(arg->buffer);
        if (arg->is_buffer)
            WF_CL(clSetKernelArg, kernel->kernel, i, sizeof(cl_mem), &memory);
        else
            WF_CL(clSetKernelArg, kernel->kernel, i, sizeof arg->value, &arg->value);
    }
    size_t items = kernel->group * launch->groups;
    WF_CL(clEnqueueNDRangeKernel, queue->queue, kernel->kernel, 1, NULL, &items, &kernel->group, 0,
          NULL, event);
    return WF_OK;
}

static wf_status launch_kernel(wf_queue *queue, const wf_launch *launch, double *seconds,
                               wf_error *err) {
    cl_event event = NULL;
    pthread_mutex_lock(&launch->kernel->lock);
    wf_status status = enqueue(queue, launch, seconds ? &event : NULL, err);
    pthread_mutex_unlock(&launch->kernel->lock);
    return status == WF_OK && seconds ? wf_cl_time(event, seconds, err) : status;
}

const wf_backend wf_opencl_backend = {
    .version = WF_VERSION,
    .enumerate = wf_cl_enumerate,
    .open = wf_cl_open,
    .close = wf_cl_close,
    .queue_create = queue_create,
    .queue_destroy = queue_destroy,
    .flush = flush,
    .finish = finish,
    .alloc = alloc,
    .view = view,
    .free = release,
    .fill = fill,
    .write = write_buffer,
    .read = read_buffer,
    .staging_create = wf_cl_staging_create,
    .staging_destroy = wf_cl_staging_destroy,
    .to_device = wf_cl_to_device,
    .to_host = wf_cl_to_host,
    .compile = wf_cl_compile,
    .kernel_destroy = wf_cl_kernel_destroy,
    .launch = launch_kernel,
    .gemm = wf_cl_gemm,
    .load_gemm = wf_cl_load_gemm,
    .prepare_gemm = wf_cl_prepare_gemm,
};
