/* Commands, and the backend's table. */
#include "opencl/opencl.h"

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

/* OpenCL copies within a context only. */
static bool reach(wf_context *context, wf_context *peer) {
    return context->context == peer->context;
}

static wf_status copy(wf_queue *queue, wf_buffer *target, wf_buffer *source, wf_error *err) {
    WF_CL(clEnqueueCopyBuffer, queue->queue, wf_cl_mem(source), wf_cl_mem(target), 0, 0,
          target->bytes, 0, NULL, NULL);
    return WF_OK;
}

static cl_int set_arg(cl_kernel kernel, cl_uint index, const wf_launch_arg *arg) {
    cl_mem memory = wf_cl_mem(arg->buffer);
    uint32_t narrow = (uint32_t)arg->value;
    if (arg->buffer && arg->buffer->kind == WF_BUFFER_SVM)
        return wf_svm.set_arg(kernel, index, arg->buffer->native);
    if (arg->is_buffer)
        return clSetKernelArg(kernel, index, sizeof(cl_mem), &memory);
    return arg->is_wide ? clSetKernelArg(kernel, index, sizeof arg->value, &arg->value)
                        : clSetKernelArg(kernel, index, sizeof narrow, &narrow);
}

/* A kernel that needs many registers can have a lower limit than its device, and some drivers then
 * report a lack of resources. The limit is only an explanation: NVIDIA's says 256 of any kernel. */
static wf_status fail_launch(const wf_queue *queue, const wf_kernel *kernel, cl_int code,
                             wf_error *err) {
    size_t limit = kernel->group;
    if (code == CL_INVALID_WORK_GROUP_SIZE ||
        (code == CL_OUT_OF_RESOURCES && !wf_ptx_level(queue->context->desc.caps.matrix)))
        clGetKernelWorkGroupInfo(kernel->kernel, queue->context->device, CL_KERNEL_WORK_GROUP_SIZE,
                                 sizeof limit, &limit, NULL);
    if (limit >= kernel->group)
        return wf_cl_check_work(queue, code, "clEnqueueNDRangeKernel", err);
    wf_error_set(err, WF_DRIVER, WF_GROUP_TOO_LARGE,
                 "the driver runs this kernel in groups of at most %zu work-items, not %zu", limit,
                 kernel->group);
    return WF_DRIVER;
}

static wf_status enqueue(wf_queue *queue, const wf_launch *launch, cl_kernel kernel,
                         cl_event *event, wf_error *err) {
    for (uint32_t i = 0; i < launch->arg_count; i++)
        WF_TRY(wf_cl_check(set_arg(kernel, i, &launch->args[i]), "clSetKernelArg", err));
    size_t group = launch->kernel->group, items = group * launch->groups;
    cl_int code = queue->recording
                      ? wf_cl_record_launch(queue->recording, kernel, items, group)
                      : clEnqueueNDRangeKernel(queue->queue, kernel, 1, NULL, &items, &group,
                                               queue->wait_count,
                                               queue->wait_count ? queue->waits : NULL, event);
    return code == CL_SUCCESS ? WF_OK : fail_launch(queue, launch->kernel, code, err);
}

static wf_status launch_kernel(wf_queue *queue, const wf_launch *launch, double *seconds,
                               wf_error *err) {
    cl_event event = NULL;
    cl_kernel kernel = NULL;
    if (queue->recording) {
        /* The recording keeps it. PoCL 3.1 would read a shared one's arguments at each replay. */
        WF_TRY(wf_cl_kernel_again(launch->kernel, &kernel, err));
        wf_status status = enqueue(queue, launch, kernel, NULL, err);
        clReleaseKernel(kernel);
        return status;
    }
    pthread_mutex_lock(&launch->kernel->lock);
    wf_status status = wf_cl_kernel_for(launch, &kernel, err);
    if (status == WF_OK)
        status = enqueue(queue, launch, kernel, seconds || queue->chains ? &event : NULL, err);
    pthread_mutex_unlock(&launch->kernel->lock);
    WF_TRY(status);
    if (seconds)
        return wf_cl_time(event, seconds, err);
    wf_cl_chain(queue, event);
    return WF_OK;
}

static wf_status prepare_gemm(wf_queue *queue, wf_buffer *workspace, wf_error *err) {
    queue->context->met_clblast = true;
    return wf_cl_prepare_gemm(queue, workspace, err);
}

const wf_backend wf_opencl_backend = {
    .version = WF_VERSION,
    .enumerate = wf_cl_enumerate,
    .open = wf_cl_open,
    .adopt = wf_cl_adopt,
    .close = wf_cl_close,
    .queue_create = wf_cl_queue_create,
    .queue_destroy = wf_cl_queue_destroy,
    .settle = wf_cl_settle,
    .flush = wf_cl_flush,
    .poll = wf_cl_poll,
    .finish = wf_cl_finish,
    .visit_begin = wf_cl_visit_begin,
    .visit_end = wf_cl_visit_end,
    .alloc = wf_cl_alloc,
    .inspect = wf_cl_inspect,
    .view = wf_cl_view,
    .free = wf_cl_free,
    .fill = wf_cl_fill,
    .write = write_buffer,
    .read = read_buffer,
    .reach = reach,
    .copy = copy,
    .staging_create = wf_cl_staging_create,
    .staging_destroy = wf_cl_staging_destroy,
    .to_device = wf_cl_to_device,
    .to_host = wf_cl_to_host,
    .describe_compiler = wf_cl_describe_compiler,
    .compile = wf_cl_compile,
    .load = wf_cl_load,
    .kernel_destroy = wf_cl_kernel_destroy,
    .launch = launch_kernel,
    .gemm = wf_cl_gemm,
    .load_gemm = wf_cl_load_gemm,
    .prepare_gemm = prepare_gemm,
    .gemm_address = wf_cl_gemm_address,
    .tune_gemm = wf_cl_tune_gemm,
    .list_facts = wf_cl_list_facts,
    .record_begin = wf_cl_record_begin,
    .record_end = wf_cl_record_end,
    .replay = wf_cl_replay,
    .recording_destroy = wf_cl_recording_destroy,
};
