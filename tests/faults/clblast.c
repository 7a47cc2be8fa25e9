/* CLBlast, as far as its driver can tell. */
#include "faults/cl_null.h"

#include <clblast_c.h>

cl_context wf_cl_unpark(cl_device_id device); /* its header is for another version of OpenCL */

void release_parked_contexts(void) {
    cl_device_id devices[2];
    cl_uint count = 0;
    if (null_table.clGetDeviceIDs)
        null_table.clGetDeviceIDs(NULL, CL_DEVICE_TYPE_ALL, WF_COUNT(devices), devices, &count);
    for (cl_uint i = 0; i < count; i++)
        for (cl_context context; (context = wf_cl_unpark(devices[i]));)
            clReleaseContext(context);
}

static void keep_context(cl_command_queue queue) {
    static cl_context latest;
    machine_lock();
    if (mock_card.clblast_keeps_contexts && latest != queue->context)
        ledger_add(latest = queue->context, "CLBlast's cache");
    machine_unlock();
}

CLBlastStatusCode CLBlastOverrideParameters(cl_device_id device, const char *kernel,
                                            CLBlastPrecision precision, size_t count,
                                            const char **names, const size_t *values) {
    return clGetDeviceInfo(device, CL_DEVICE_NAME, 0, NULL, NULL);
}

CLBlastStatusCode CLBlastSgemmStridedBatched(CLBlastLayout layout, CLBlastTranspose a_form,
                                             CLBlastTranspose b_form, size_t m, size_t n, size_t k,
                                             float alpha, cl_mem a, size_t a_at, size_t a_pitch,
                                             size_t a_stride, cl_mem b, size_t b_at, size_t b_pitch,
                                             size_t b_stride, float beta, cl_mem c, size_t c_at,
                                             size_t c_pitch, size_t c_stride, size_t count,
                                             cl_command_queue *queue, cl_event *event) {
    size_t bytes = sizeof(float) * count;
    if (a->bytes < bytes * a_stride || b->bytes < bytes * b_stride || c->bytes < bytes * c_stride)
        complain("CLBlast got a buffer that is too small");
    keep_context(*queue);
    return clEnqueueCopyBuffer(*queue, b, c, 0, 0, 1, 0, NULL, event);
}
