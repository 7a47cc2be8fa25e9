/* The device primitives that an API must supply. Everything else is written once, above them.
 *
 * Each backend defines the structs that are only declared here. A queue runs in order, and is used
 * by one thread at a time; all other objects may be shared. Destructors accept NULL. */
#ifndef WF_BACKEND_H
#define WF_BACKEND_H

#include "plan/plan.h"

#define WF_MAX_DEVICES 32 /* for each API */

typedef struct wf_context wf_context;
typedef struct wf_queue wf_queue;
typedef struct wf_buffer wf_buffer;
typedef struct wf_kernel wf_kernel;
typedef struct wf_recording wf_recording;

typedef struct wf_device_desc {
    char name[128], driver[192];
    uint32_t kind; /* a wf_device_kind */
    uint32_t clock_mhz;
    uint64_t memory_bytes;
    wf_caps caps; /* names the vendor's GEMM even if its library is missing */
} wf_device_desc;

/* Memory that the host and the kernels take turns to use. */
typedef struct wf_staging {
    void *host;        /* valid while the host has it; it may move with each turn */
    wf_buffer *device; /* valid while the device has it */
    wf_buffer *direct; /* if not NULL, the host's memory as kernels see it; it needs no turns */
    void *own;         /* the backend's */
    size_t bytes;
    bool is_input;
} wf_staging;

typedef struct wf_launch_arg {
    bool is_buffer;
    wf_buffer *buffer; /* may be NULL */
    uint32_t value;
} wf_launch_arg;

typedef struct wf_launch {
    wf_kernel *kernel;
    uint32_t groups, arg_count;
    wf_launch_arg args[WF_MAX_ARGS];
} wf_launch;

typedef struct wf_backend {
    const char *version; /* of the library that it was built with */
    /* Fills in up to WF_MAX_DEVICES. Having none is an error that says why. */
    wf_status (*enumerate)(wf_device_desc *out, uint32_t *count, wf_error *err);
    wf_status (*open)(uint32_t index, wf_context **out, wf_error *err);
    void (*close)(wf_context *context);

    /* Only a `timed` queue can time its launches. */
    wf_status (*queue_create)(wf_context *context, bool timed, wf_queue **out, wf_error *err);
    void (*queue_destroy)(wf_queue *queue); /* waits first */
    wf_status (*flush)(wf_queue *queue, wf_error *err);
    wf_status (*finish)(wf_queue *queue, wf_error *err);

    wf_status (*alloc)(wf_context *context, size_t bytes, wf_buffer **out, wf_error *err);
    /* A part of a buffer, from a multiple of 4096 bytes. Free it before the whole. */
    wf_status (*view)(wf_buffer *whole, size_t offset, size_t bytes, wf_buffer **out,
                      wf_error *err);
    void (*free)(wf_buffer *buffer);
    wf_status (*fill)(wf_queue *queue, wf_buffer *buffer, uint8_t byte, wf_error *err);
    /* Both are done with the host's memory when they return. */
    wf_status (*write)(wf_queue *queue, wf_buffer *buffer, size_t offset, const void *data,
                       size_t bytes, wf_error *err);
    wf_status (*read)(wf_queue *queue, wf_buffer *buffer, size_t offset, void *data, size_t bytes,
                      wf_error *err);

    /* The caller sets `bytes` and `is_input`. The host has the first turn. */
    wf_status (*staging_create)(wf_queue *queue, wf_staging *staging, wf_error *err);
    void (*staging_destroy)(wf_queue *queue, wf_staging *staging);
    /* These enqueue a change of turn, which carries the first `bytes` of an input to the device, or
     * of an output to the host. */
    wf_status (*to_device)(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err);
    wf_status (*to_host)(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err);

    wf_status (*compile)(wf_context *context, const wf_kernel_spec *spec, const char *source,
                         wf_kernel **out, wf_error *err);
    void (*kernel_destroy)(wf_kernel *kernel);
    /* These two enqueue; but with `seconds` they wait, and give the time on the device. */
    wf_status (*launch)(wf_queue *queue, const wf_launch *launch, double *seconds, wf_error *err);
    wf_status (*gemm)(wf_queue *queue, wf_gemm_shape shape, wf_buffer *v, wf_buffer *weights,
                      wf_buffer *m, double *seconds, wf_error *err);
    /* Loads the vendor's GEMM library, once for the process. */
    wf_status (*load_gemm)(wf_error *err);
    /* Makes a queue ready for `gemm`. */
    wf_status (*prepare_gemm)(wf_queue *queue, wf_error *err);

    /* Optional: what is enqueued between the first two is kept, not run. */
    wf_status (*record_begin)(wf_queue *queue, wf_error *err);
    wf_status (*record_end)(wf_queue *queue, wf_recording **out, wf_error *err);
    wf_status (*replay)(wf_queue *queue, wf_recording *recording, wf_error *err);
    void (*recording_destroy)(wf_recording *recording);

    /* Optional: opens a named range for the vendor's profiler, or with NULL closes it. */
    void (*name_range)(const char *name);
} wf_backend;

extern const wf_backend wf_opencl_backend;

/* The CUDA module exports its table under this name. */
#define WF_CUDA_BACKEND_SYMBOL "wf_cuda_backend"

#endif
