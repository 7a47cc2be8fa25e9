/* The device primitives that an API must supply. Everything else is written once, above them.
 *
 * Each backend defines the structs that are only declared here. A queue runs in order, and takes
 * commands from one thread at a time; all other objects may be shared. Destructors accept NULL. */
#pragma once

#include "base/driver.h"
#include "plan/plan.h"

#include <stdlib.h>

#define WF_MAX_DEVICES 32 /* for each API */
#define WF_VIEW_ALIGN 4096
/* The driver_code of a launch whose kernel cannot have groups as large as the device's limit. */
#define WF_GROUP_TOO_LARGE (-54)
#define WF_POOL_KEEPS_BYTES ((size_t)256 << 20) /* of freed memory, for reuse */

typedef struct wf_context wf_context;
typedef struct wf_queue wf_queue;
typedef struct wf_kernel wf_kernel;
typedef struct wf_recording wf_recording;

#define WF_VENDOR_AMD 0x1002
#define WF_VENDOR_INTEL 0x8086
#define WF_VENDOR_NVIDIA 0x10de

/* Never 0. */
static inline uint64_t wf_pci_address(uint32_t domain, uint32_t bus, uint32_t device) {
    return (uint64_t)domain << 32 | 1u << 16 | bus << 8 | device;
}

typedef struct wf_device_desc {
    char name[128], driver[192];
    uint32_t kind; /* a wf_device_kind */
    uint32_t clock_mhz;
    uint32_t transfers, default_transfer; /* as in wf_device_info */
    uint64_t memory_bytes;
    wf_caps caps;              /* names the vendor's GEMM even if its library is missing */
    uint32_t vendor;           /* OpenCL's id for it */
    uint32_t capability;       /* under NVIDIA's drivers, major * 10 + minor; otherwise 0 */
    uint64_t pci_address;      /* 0 if it is unknown */
    uint32_t sure_local_bytes; /* what the driver promises, if `caps` hopes for more; or 0 */
    wf_error refusal;          /* why this API cannot use the device, which keeps its number */

    /* wf_recognise_card fills in the rest. */
    uint32_t reported_units; /* as the driver counts them */
    double speed;            /* an estimate, for ranking */
} wf_device_desc;

typedef struct wf_compiler {
    /* All that shapes a binary, beyond the source and the device's name and driver. */
    char identity[1024];
    bool parallel; /* several threads may compile and load at once, and gain by it */
    bool worth_caching;
} wf_compiler;

typedef enum wf_queue_kind {
    WF_QUEUE_PLAIN,
    WF_QUEUE_TIMED, /* it can time its launches */
    WF_QUEUE_GUEST  /* it sends its commands to an application's queues, one visit at a time */
} wf_queue_kind;

typedef struct wf_visit {
    void *queue;          /* a cl_command_queue or a CUstream */
    const void *wait_for; /* OpenCL's events */
    uint32_t wait_count;
    void *event;       /* NULL, or where to put OpenCL's event for the end */
    void *first_event; /* likewise for the first command; `event` is then the last one's */
} wf_visit;

typedef enum wf_buffer_kind {
    WF_BUFFER_BORROWED,
    WF_BUFFER_OWNED,
    WF_BUFFER_POOLED,
    WF_BUFFER_SVM
} wf_buffer_kind;

typedef struct wf_buffer {
    wf_context *context;
    void *native; /* a cl_mem, or an address */
    size_t bytes;
    wf_buffer_kind kind;
} wf_buffer;

static inline wf_status wf_new_buffer(wf_buffer contents, wf_buffer **out, wf_error *err) {
    *out = malloc(sizeof **out);
    if (!*out)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a buffer");
    **out = contents;
    return WF_OK;
}

typedef enum wf_use {
    WF_USE_INPUT,
    WF_USE_OUTPUT,
    WF_USE_WORKSPACE /* read and written, and cut into views */
} wf_use;

/* Where an application's buffer really lies. */
typedef struct wf_extent {
    const void *whole; /* equal for buffers that can overlap */
    size_t start, bytes;
    size_t view_align; /* what the start of a view must be a multiple of */
} wf_extent;

/* Memory that the host and the kernels take turns to use. */
typedef struct wf_staging {
    void *host;        /* valid while the host has it; it may move with each turn */
    wf_buffer *device; /* valid while the device has it */
    wf_buffer *direct; /* if not NULL, the host's memory as kernels see it; it needs no turns */
    void *own;         /* the backend's */
    size_t bytes;
    uint32_t transfer; /* a wf_transfer that the device has */
    bool is_input;
} wf_staging;

typedef struct wf_launch_arg {
    bool is_buffer;
    wf_buffer *buffer; /* may be NULL */
    uint64_t value;
    bool is_wide; /* the value has 64 bits, not 32 */
} wf_launch_arg;

#define WF_BUFFER_ARG(pointer)                                                                     \
    { .is_buffer = true, .buffer = (pointer) }

typedef struct wf_launch {
    wf_kernel *kernel;
    uint32_t groups, arg_count;
    wf_launch_arg args[WF_MAX_LAUNCH_ARGS];
} wf_launch;

typedef struct wf_backend {
    const char *version; /* of the library that it was built with */
    /* Fills in up to WF_MAX_DEVICES. Having none is an error that says why. */
    wf_status (*enumerate)(wf_device_desc *out, uint32_t *count, wf_error *err);
    wf_status (*open)(uint32_t index, wf_context **out, wf_error *err);
    /* The same for an application's context. `index` is UINT32_MAX if the device is not listed. */
    wf_status (*adopt)(void *native_context, void *native_device, wf_context **out,
                       wf_device_desc *desc, uint32_t *index, wf_error *err);
    void (*close)(wf_context *context);

    wf_status (*queue_create)(wf_context *context, wf_queue_kind kind, wf_queue **out,
                              wf_error *err);
    /* Waits first. A guest does not: its work goes on, and the pool reuses nothing until it ends.
     */
    void (*queue_destroy)(wf_queue *queue);
    /* Waits for the work that destroyed guests left behind. */
    void (*settle)(wf_context *context);
    wf_status (*flush)(wf_queue *queue, wf_error *err);
    /* WF_BUSY, with no message, until all that came before the last flush or replay has run. */
    wf_status (*poll)(wf_queue *queue, wf_error *err);
    /* Any thread may call this at any time but during a visit or between a batch's commands.
     * Even after a failure, the queue's work has ended, or else the device is lost. */
    wf_status (*finish)(wf_queue *queue, wf_error *err);
    /* A guest takes launches between these two. Each visit runs after the one before. */
    wf_status (*visit_begin)(wf_queue *guest, const wf_visit *visit, wf_error *err);
    wf_status (*visit_end)(wf_queue *guest, const wf_visit *visit, wf_error *err);

    /* From the context's pool. */
    wf_status (*alloc)(wf_context *context, size_t bytes, wf_buffer **out, wf_error *err);
    /* Refuses an application's buffer that is foreign, or not fit for the use. */
    wf_status (*inspect)(const wf_buffer *buffer, wf_use use, wf_extent *out, wf_error *err);
    /* A part of a buffer. WF_VIEW_ALIGN suits every device. Free it before the whole. */
    wf_status (*view)(wf_buffer *whole, size_t offset, size_t bytes, wf_buffer **out,
                      wf_error *err);
    void (*free)(wf_buffer *buffer);
    wf_status (*fill)(wf_queue *queue, wf_buffer *buffer, uint8_t byte, wf_error *err);
    /* Both are done with the host's memory when they return. */
    wf_status (*write)(wf_queue *queue, wf_buffer *buffer, size_t offset, const void *data,
                       size_t bytes, wf_error *err);
    wf_status (*read)(wf_queue *queue, wf_buffer *buffer, size_t offset, void *data, size_t bytes,
                      wf_error *err);
    /* Whether `copy` can fetch from another context of this backend without the host. */
    bool (*reach)(wf_context *context, wf_context *peer);
    wf_status (*copy)(wf_queue *queue, wf_buffer *target, wf_buffer *source, wf_error *err);

    /* The caller sets `bytes`, `transfer` and `is_input`. The host has the first turn. */
    wf_status (*staging_create)(wf_queue *queue, wf_staging *staging, wf_error *err);
    void (*staging_destroy)(wf_queue *queue, wf_staging *staging);
    /* These enqueue a change of turn, which carries the first `bytes` of an input to the device, or
     * of an output to the host. With pageable memory they may wait for the queue. */
    wf_status (*to_device)(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err);
    wf_status (*to_host)(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err);

    void (*describe_compiler)(wf_context *context, wf_compiler *out);
    /* `binary` is NULL, or empty and to be filled in for `load`, if the driver has one to give. The
     * caller frees it, even after a failure; after a failed build it holds the compiler's log. */
    wf_status (*compile)(wf_context *context, const wf_kernel_spec *spec, const char *source,
                         wf_binary *binary, wf_kernel **out, wf_error *err);
    wf_status (*load)(wf_context *context, const wf_kernel_spec *spec, const wf_binary *binary,
                      wf_kernel **out, wf_error *err);
    void (*kernel_destroy)(wf_kernel *kernel);
    /* These two enqueue; but with `seconds` they wait, and give the time on the device. */
    wf_status (*launch)(wf_queue *queue, const wf_launch *launch, double *seconds, wf_error *err);
    wf_status (*gemm)(wf_queue *queue, wf_vendor_product product, wf_buffer *v, wf_buffer *weights,
                      wf_buffer *m, double *seconds, wf_error *err);
    /* Loads the vendor's GEMM library, once for the process. */
    wf_status (*load_gemm)(wf_error *err);
    /* Makes a queue ready for `gemm`, with a workspace of `gemm_workspace_bytes` if that is not 0.
     */
    wf_status (*prepare_gemm)(wf_queue *queue, wf_buffer *workspace, wf_error *err);
    size_t gemm_workspace_bytes;
    /* Once it is loaded: an address within that library. */
    const void *(*gemm_address)(void);
    /* Optional: refuses parameters that cannot work, or else sets the alignments that suit them. */
    wf_status (*tune_gemm)(wf_context *context, const wf_gemm_tuning *tuning, wf_caps *caps,
                           wf_error *err);

    /* Optional: adds a line for each thing that the driver says of the device. */
    void (*list_facts)(wf_context *context, wf_text *out);

    /* Optional: what is enqueued between the first two is kept, not run. Unless `records_copies`,
     * that is for launches alone, on devices with `command_buffers`. */
    bool records_copies;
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
