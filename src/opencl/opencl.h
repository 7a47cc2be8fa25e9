/* The OpenCL backend's own types. A wf_buffer is a cl_mem. */
#ifndef WF_OPENCL_INTERNAL_H
#define WF_OPENCL_INTERNAL_H

#define CL_TARGET_OPENCL_VERSION 120

#include "runtime/backend.h"

#include <CL/cl.h>
#include <pthread.h>

struct wf_context {
    cl_device_id device;
    cl_context context;
    wf_device_desc desc;
};

struct wf_queue {
    wf_context *context;
    cl_command_queue queue;
};

struct wf_kernel {
    cl_kernel kernel;
    size_t group;
    pthread_mutex_t lock; /* arguments belong to the kernel object, which all queues share */
};

static inline cl_mem wf_cl_mem(wf_buffer *buffer) {
    return (cl_mem)buffer;
}

/* WF_OK for CL_SUCCESS; otherwise reports that `call` failed. */
wf_status wf_cl_check(cl_int code, const char *call, wf_error *err);

#define WF_CL(call, ...) WF_TRY(wf_cl_check(call(__VA_ARGS__), #call, err))

/* Waits for an event of a timed queue, gives its duration, and releases it. */
wf_status wf_cl_time(cl_event event, double *seconds, wf_error *err);

/* devices.c */
wf_status wf_cl_enumerate(wf_device_desc *out, uint32_t *count, wf_error *err);
wf_status wf_cl_open(uint32_t index, wf_context **out, wf_error *err);
void wf_cl_close(wf_context *context);

/* staging.c */
wf_status wf_cl_staging_create(wf_queue *queue, wf_staging *staging, wf_error *err);
void wf_cl_staging_destroy(wf_queue *queue, wf_staging *staging);
wf_status wf_cl_to_device(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err);
wf_status wf_cl_to_host(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err);

/* program.c */
wf_status wf_cl_compile(wf_context *context, const wf_kernel_spec *spec, const char *source,
                        wf_kernel **out, wf_error *err);
void wf_cl_kernel_destroy(wf_kernel *kernel);
/* Turns the commented instructions of cl/wgmma.h into code, in a new text for the caller to free.
 * NULL if memory runs out or the text is not PTX for sm_90. */
char *wf_cl_enable_sm90a(const char *ptx);

/* clblast.c */
void wf_cl_gemm_alignment(wf_device_desc *desc);
wf_status wf_cl_load_gemm(wf_error *err);
wf_status wf_cl_prepare_gemm(wf_queue *queue, wf_error *err);
wf_status wf_cl_gemm(wf_queue *queue, wf_gemm_shape shape, wf_buffer *v, wf_buffer *weights,
                     wf_buffer *m, double *seconds, wf_error *err);

#endif
