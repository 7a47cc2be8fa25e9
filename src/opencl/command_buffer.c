/* Recordings, as the command buffers of cl_khr_command_buffer. They hold launches only. The
 * extension is provisional, but these five functions are the same in all its versions. */
#include "opencl/opencl.h"

typedef struct command_buffer command_buffer;

struct wf_cl_commands {
    command_buffer *(CL_API_CALL *create)(cl_uint, const cl_command_queue *, const cl_ulong *,
                                          cl_int *);
    cl_int(CL_API_CALL *launch)(command_buffer *, cl_command_queue, const cl_ulong *, cl_kernel,
                                cl_uint, const size_t *, const size_t *, const size_t *, cl_uint,
                                const cl_uint *, cl_uint *, void *);
    cl_int(CL_API_CALL *finalize)(command_buffer *);
    cl_int(CL_API_CALL *enqueue)(cl_uint, cl_command_queue *, command_buffer *, cl_uint,
                                 const cl_event *, cl_event *);
    cl_int(CL_API_CALL *release)(command_buffer *);
};

struct wf_recording {
    struct wf_cl_commands calls;
    command_buffer *buffer;
    cl_uint launches, sync_point; /* of the last */
};

static bool find_calls(cl_device_id device, struct wf_cl_commands *calls) {
    const wf_symbol symbols[] = {{"clCreateCommandBufferKHR", &calls->create},
                                 {"clCommandNDRangeKernelKHR", &calls->launch},
                                 {"clFinalizeCommandBufferKHR", &calls->finalize},
                                 {"clEnqueueCommandBufferKHR", &calls->enqueue},
                                 {"clReleaseCommandBufferKHR", &calls->release}};
    cl_platform_id platform = NULL;
    WF_CL_QUERY(clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform);
    for (size_t i = 0; i < WF_COUNT(symbols); i++) {
        void *address = clGetExtensionFunctionAddressForPlatform(platform, symbols[i].name);
        if (!address)
            return false;
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return true;
}

wf_status wf_cl_record_begin(wf_queue *queue, wf_error *err) {
    wf_recording *recording = calloc(1, sizeof *recording);
    cl_int code = recording ? CL_INVALID_OPERATION : CL_OUT_OF_HOST_MEMORY;
    if (recording && find_calls(queue->context->device, &recording->calls))
        recording->buffer = recording->calls.create(1, &queue->queue, NULL, &code);
    if (code == CL_SUCCESS)
        queue->recording = recording;
    else
        free(recording);
    return wf_cl_check(code, "clCreateCommandBufferKHR", err);
}

/* Early versions keep no order but that of the sync points. */
cl_int wf_cl_record_launch(wf_recording *recording, cl_kernel kernel, size_t items, size_t group) {
    cl_uint before = recording->sync_point, waits = recording->launches++ > 0;
    return recording->calls.launch(recording->buffer, NULL, NULL, kernel, 1, NULL, &items, &group,
                                   waits, waits ? &before : NULL, &recording->sync_point, NULL);
}

wf_status wf_cl_record_end(wf_queue *queue, wf_recording **out, wf_error *err) {
    *out = queue->recording;
    queue->recording = NULL;
    return wf_cl_check((*out)->calls.finalize((*out)->buffer), "clFinalizeCommandBufferKHR", err);
}

wf_status wf_cl_replay(wf_queue *queue, wf_recording *recording, wf_error *err) {
    cl_int code = recording->calls.enqueue(0, NULL, recording->buffer, 0, NULL, NULL);
    return wf_cl_check_work(queue, code, "clEnqueueCommandBufferKHR", err);
}

void wf_cl_recording_destroy(wf_recording *recording) {
    if (recording)
        recording->calls.release(recording->buffer);
    free(recording);
}
