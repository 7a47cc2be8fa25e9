/* The OpenCL backend's own types. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120

#include "runtime/backend.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <winofuse/opencl.h>

struct wf_context {
    cl_device_id device;
    cl_context context;
    wf_device_desc desc;
    bool is_ours; /* not adopted */
    atomic_bool met_clblast, may_be_lost;
    size_t base_align;                /* of sub-buffers, in bytes */
    pthread_mutex_t lock;             /* of the rest */
    WF_LIST(wf_buffer) spare;         /* the pool, oldest first */
    WF_LIST(cl_event) left_by_guests; /* work that may still use them */
};

struct wf_queue {
    wf_context *context;
    cl_command_queue queue; /* a guest retains that of its latest visit */
    bool is_guest;
    bool lacks_end;   /* the latest visit could not get its event */
    bool chains;      /* each command gives an event, for the next to wait for */
    cl_event last;    /* the end of the latest batch */
    bool last_is_set; /* by a transfer, so that a flush needs no marker */
    cl_event first;   /* of a timed visit, until it ends; retained */
    bool wants_first;
    cl_event waits[2]; /* for the next command; retained */
    cl_uint wait_count;
    cl_event *held; /* NULL, or where a guest keeps events until they end */
    size_t held_count, held_capacity;
    wf_recording *recording; /* that takes the launches meanwhile, or NULL */
};

/* NVIDIA refuses launches in which an argument that was an SVM pointer is a cl_mem again. So each
 * choice of such arguments has a kernel object of its own. */
typedef struct wf_svm_kernel {
    uint32_t svm_args; /* a bit for each */
    cl_kernel kernel;
} wf_svm_kernel;

struct wf_kernel {
    cl_kernel kernel;
    WF_LIST(wf_svm_kernel) for_svm;
    size_t group;
    pthread_mutex_t lock; /* arguments belong to the kernel object, which all queues share */
};

static inline cl_mem wf_cl_mem(const wf_buffer *buffer) {
    return buffer ? buffer->native : NULL;
}

static inline bool wf_cl_is_pocl(const wf_context *context) {
    return strstr(context->desc.driver, "Portable Computing Language");
}

/* calls.c */
/* WF_OK for CL_SUCCESS; otherwise reports that `call` failed. */
wf_status wf_cl_check(cl_int code, const char *call, wf_error *err);

/* Leaves the value as it is if the object does not answer. */
#define WF_CL_QUERY(get, object, name, value)                                                      \
    get(object, name, sizeof(__typeof__(value)), &(value), NULL)

#define WF_CL(call, ...) WF_TRY(wf_cl_check(call(__VA_ARGS__), #call, err))

/* For an application's object. Fails only if the driver lacks the means to answer. */
wf_status wf_cl_check_answer(cl_int code, const char *call, wf_error *err);
#define WF_CL_ASK(get, object, name, value)                                                        \
    WF_TRY(wf_cl_check_answer(WF_CL_QUERY(get, object, name, value), #get, err))

/* Waits for an event of a timed queue, gives its duration, and releases it. */
wf_status wf_cl_time(cl_event event, double *seconds, wf_error *err);
/* False only if the driver says that it has completed or failed. */
bool wf_cl_may_run(cl_event event);
/* These two wait, and try once more if they fail. */
cl_int wf_cl_drain(cl_command_queue queue);
void wf_cl_await(cl_event event);
/* Takes over the result of a call that made a cl_mem. */
wf_status wf_cl_own(wf_buffer made, cl_int code, const char *call, wf_buffer **out, wf_error *err);

/* devices.c */
wf_status wf_cl_enumerate(wf_device_desc *out, uint32_t *count, wf_error *err);
wf_status wf_cl_open(uint32_t index, wf_context **out, wf_error *err);
wf_status wf_cl_adopt(void *native_context, void *native_device, wf_context **out,
                      wf_device_desc *desc, uint32_t *index, wf_error *err);
void wf_cl_close(wf_context *context);

/* parked.c */
/* Takes over the reference to a closing context's cl_context, if that is worth keeping. */
bool wf_cl_park(const wf_context *context);
/* NULL if there is none. */
cl_context wf_cl_unpark(cl_device_id device);

/* queue.c */
wf_status wf_cl_queue_create(wf_context *context, wf_queue_kind kind, wf_queue **out,
                             wf_error *err);
void wf_cl_queue_destroy(wf_queue *queue);
wf_status wf_cl_flush(wf_queue *queue, wf_error *err);
wf_status wf_cl_poll(wf_queue *queue, wf_error *err);
wf_status wf_cl_finish(wf_queue *queue, wf_error *err);
wf_status wf_cl_visit_begin(wf_queue *guest, const wf_visit *visit, wf_error *err);
wf_status wf_cl_visit_end(wf_queue *guest, const wf_visit *visit, wf_error *err);
/* wf_cl_check, for failures after which the context may be of no more use. */
wf_status wf_cl_check_work(const wf_queue *queue, cl_int code, const char *call, wf_error *err);
/* Where the command that ends a batch puts its event. */
cl_event *wf_cl_last_event(wf_queue *queue);
/* After a command that has honoured `waits`: the next one waits for `event` alone, if that is not
 * NULL. Takes over the reference. */
void wf_cl_chain(wf_queue *queue, cl_event event);

/* memory.c */
wf_status wf_cl_fill(wf_queue *queue, wf_buffer *buffer, uint8_t byte, wf_error *err);
wf_status wf_cl_inspect(const wf_buffer *buffer, wf_use use, wf_extent *out, wf_error *err);
wf_status wf_cl_view(wf_buffer *whole, size_t offset, size_t bytes, wf_buffer **out, wf_error *err);

/* pool.c */
/* clCreateBuffer, for which the pool makes room. */
cl_mem wf_cl_create_buffer(wf_context *context, cl_mem_flags flags, size_t bytes, void *host,
                           cl_int *code);
wf_status wf_cl_alloc(wf_context *context, size_t bytes, wf_buffer **out, wf_error *err);
void wf_cl_free(wf_buffer *buffer);
/* Takes over the reference to an event of a destroyed guest. */
void wf_cl_leave_behind(wf_context *context, cl_event event);
void wf_cl_settle(wf_context *context);
/* Gives the pool's buffers back to the driver. False if it had none. */
bool wf_cl_drop_spares(wf_context *context);
/* Whether a call that gave `code` is worth another try, now that the pool has made room. */
bool wf_cl_made_room(wf_context *context, cl_int code);
void wf_cl_empty_pool(wf_context *context);

/* extensions.c: what OpenCL 1.2 lacks, looked up at run time */
typedef struct wf_cl_svm {
    void *(CL_API_CALL *alloc)(cl_context, cl_bitfield, size_t, cl_uint);
    void(CL_API_CALL *free)(cl_context, void *);
    cl_int(CL_API_CALL *map)(cl_command_queue, cl_bool, cl_map_flags, void *, size_t, cl_uint,
                             const cl_event *, cl_event *);
    cl_int(CL_API_CALL *unmap)(cl_command_queue, void *, cl_uint, const cl_event *, cl_event *);
    cl_int(CL_API_CALL *fill)(cl_command_queue, void *, const void *, size_t, size_t, cl_uint,
                              const cl_event *, cl_event *);
    cl_int(CL_API_CALL *set_arg)(cl_kernel, cl_uint, const void *);
} wf_cl_svm;
extern wf_cl_svm wf_svm; /* filled in once a device has been found to have SVM */
bool wf_cl_has_extension(cl_device_id device, const char *name);
bool wf_cl_has_feature(cl_device_id device, const char *name); /* of OpenCL C 3 */
bool wf_cl_has_svm(cl_device_id device);

typedef cl_mem(CL_API_CALL *wf_cl_create_nv)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *,
                                             cl_int *);
/* clCreateBufferNV, or NULL. */
wf_cl_create_nv wf_cl_find_create_nv(cl_device_id device);

/* staging.c */
wf_status wf_cl_staging_create(wf_queue *queue, wf_staging *staging, wf_error *err);
void wf_cl_staging_destroy(wf_queue *queue, wf_staging *staging);
wf_status wf_cl_to_device(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err);
wf_status wf_cl_to_host(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err);

/* program.c */
void wf_cl_describe_compiler(wf_context *context, wf_compiler *out);
wf_status wf_cl_compile(wf_context *context, const wf_kernel_spec *spec, const char *source,
                        wf_binary *binary, wf_kernel **out, wf_error *err);
wf_status wf_cl_load(wf_context *context, const wf_kernel_spec *spec, const wf_binary *binary,
                     wf_kernel **out, wf_error *err);
/* Turns the commented instructions of wgmma.h into code, in a new text for the caller to free.
 * NULL if memory runs out or the text is not PTX for sm_90. */
char *wf_cl_enable_sm90a(const char *ptx);

/* kernel.c */
wf_status wf_cl_kernel_create(cl_program program, const wf_kernel_spec *spec, wf_kernel **out,
                              wf_error *err);
void wf_cl_kernel_destroy(wf_kernel *kernel);
/* Another object for the same kernel, with no arguments yet. */
wf_status wf_cl_kernel_again(const wf_kernel *kernel, cl_kernel *out, wf_error *err);
/* The kernel object for a launch. Hold the kernel's lock. */
wf_status wf_cl_kernel_for(const wf_launch *launch, cl_kernel *out, wf_error *err);

/* command_buffer.c */
wf_status wf_cl_record_begin(wf_queue *queue, wf_error *err);
cl_int wf_cl_record_launch(wf_recording *recording, cl_kernel kernel, size_t items, size_t group);
wf_status wf_cl_record_end(wf_queue *queue, wf_recording **out, wf_error *err);
wf_status wf_cl_replay(wf_queue *queue, wf_recording *recording, wf_error *err);
void wf_cl_recording_destroy(wf_recording *recording);

/* facts.c */
void wf_cl_list_facts(wf_context *context, wf_text *out);

/* clblast.c */
void wf_cl_gemm_alignment(wf_device_desc *desc);
wf_status wf_cl_tune_gemm(wf_context *context, const wf_gemm_tuning *tuning, wf_caps *caps,
                          wf_error *err);
wf_status wf_cl_load_gemm(wf_error *err);
const void *wf_cl_gemm_address(void);
wf_status wf_cl_prepare_gemm(wf_queue *queue, wf_buffer *workspace, wf_error *err);
wf_status wf_cl_gemm(wf_queue *queue, wf_vendor_product product, wf_buffer *v, wf_buffer *weights,
                     wf_buffer *m, double *seconds, wf_error *err);
