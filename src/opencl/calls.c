/* The results of OpenCL's calls: errors, new buffers, and events to wait for or to time. */
#include "opencl/opencl.h"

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

wf_status wf_cl_check_answer(cl_int code, const char *call, wf_error *err) {
    bool lacks_means = code == CL_OUT_OF_HOST_MEMORY || code == CL_OUT_OF_RESOURCES;
    return lacks_means ? wf_cl_check(code, call, err) : WF_OK;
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
    *seconds = wf_opencl_tick_s() * (double)(end > start ? end - start : 1);
    return status;
}

wf_status wf_cl_own(wf_buffer made, cl_int code, const char *call, wf_buffer **out, wf_error *err) {
    WF_TRY(wf_cl_check(code, call, err));
    wf_status status = wf_new_buffer(made, out, err);
    if (status != WF_OK)
        clReleaseMemObject(made.native);
    return status;
}

bool wf_cl_may_run(cl_event event) {
    cl_int status = CL_RUNNING;
    return WF_CL_QUERY(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, status) !=
               CL_SUCCESS ||
           status > CL_COMPLETE;
}

/* A wait that lacks memory has not waited, and the caller is about to free or to overwrite what the
 * commands use. */
cl_int wf_cl_drain(cl_command_queue queue) {
    cl_int code = clFinish(queue);
    if (code != CL_SUCCESS)
        clFinish(queue);
    return code;
}

void wf_cl_await(cl_event event) {
    if (wf_cl_check_answer(clWaitForEvents(1, &event), "", NULL) != WF_OK)
        clWaitForEvents(1, &event);
}
