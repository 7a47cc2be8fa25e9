/* winofuse: residual convolution networks on OpenCL and CUDA.
 *
 * A wf_model is a network as a file describes it. A wf_device is an accelerator. A wf_net is a
 * model compiled for a device. Run a net with wf_net_run, or borrow its slots to keep several
 * batches in flight. opencl.h and cuda.h run it on an application's own queues and buffers.
 *
 * status.h has the rules for failures, lifetimes and later releases. */
#ifndef WINOFUSE_WINOFUSE_H
#define WINOFUSE_WINOFUSE_H

#include "model.h"
#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Devices ---- */

/* Any number of threads may share either. */
typedef struct wf_device wf_device;
typedef struct wf_device_list wf_device_list;

typedef enum wf_device_kind {
    WF_DEVICE_REFERENCE = 0, /* plain C in double precision, whatever precision is asked for */
    WF_DEVICE_CPU = 1,
    WF_DEVICE_INTEGRATED_GPU = 2,
    WF_DEVICE_DISCRETE_GPU = 3
} wf_device_kind;

/* Matrix instructions for fp16 products. Each of NVIDIA's levels includes those before it; the
 * others stand alone, and are untested on hardware. */
typedef enum wf_matrix {
    WF_MATRIX_AUTO = 0,
    WF_MATRIX_OFF = 1,   /* portable kernels only */
    WF_MATRIX_SM75 = 2,  /* NVIDIA Turing: mma.sync and ldmatrix */
    WF_MATRIX_SM80 = 3,  /* NVIDIA Ampere and later: cp.async too */
    WF_MATRIX_SM90 = 4,  /* NVIDIA Hopper: wgmma and bulk copies */
    WF_MATRIX_RDNA3 = 5, /* AMD gfx11: WMMA */
    WF_MATRIX_RDNA4 = 6, /* AMD gfx120x: WMMA */
    WF_MATRIX_XMX8 = 7,  /* Intel XMX in sub-groups of 8: Arc A */
    WF_MATRIX_XMX16 = 8  /* Intel XMX in sub-groups of 16: Arc B, Max */
} wf_matrix;

/* How batches travel between the host and a device. */
typedef enum wf_transfer {
    WF_TRANSFER_AUTO = 0,
    WF_TRANSFER_PAGEABLE = 1, /* copies from and to ordinary memory */
    WF_TRANSFER_PINNED = 2,   /* copies from and to pinned memory */
    /* OpenCL: one buffer, mapped and unmapped. CUDA: kernels use pinned memory directly. */
    WF_TRANSFER_MAPPED = 3,
    WF_TRANSFER_HOST_PTR = 4, /* OpenCL: as mapped, on aligned CL_MEM_USE_HOST_PTR memory */
    WF_TRANSFER_SVM = 5,      /* OpenCL 2.0: coarse-grained shared virtual memory */
    WF_TRANSFER_NV_PINNED = 6 /* OpenCL: as pinned, with buffers from cl_nv_create_buffer */
} wf_transfer;

/* "auto", "pageable", "pinned", "mapped", "host-ptr", "svm" or "nv-pinned"; NULL past the last. */
WF_API const char *wf_transfer_name(uint32_t transfer);

/* An adopted device that is not in the list has the id "opencl:adopted", which cannot be opened. */
typedef struct wf_device_info {
    const char *id;     /* for wf_device_open: "reference", "opencl:0", "cuda:0" */
    const char *name;   /* the vendor's name for it */
    const char *driver; /* platform and driver version */
    uint64_t memory_bytes;
    uint32_t kind;   /* a wf_device_kind */
    uint32_t matrix; /* the best wf_matrix that it has */
    uint32_t compute_units;
    uint32_t local_memory_bytes;
    uint32_t max_group_size;
    uint32_t transfers;        /* bit 1 << t is set for each wf_transfer t that it has */
    uint32_t default_transfer; /* what WF_TRANSFER_AUTO means here */
} wf_device_info;

/* "clblast" or "cublas" if that library is at hand for the device, else "". It loads the library to
 * find out, which is slow the first time. `info` must be a pointer that this library gave. */
WF_API const char *wf_device_vendor_gemm(const wf_device_info *info);

/* Finds the usable devices, fastest first; the reference is always last. A platform that fails is
 * left out. */
WF_API wf_status wf_device_list_create(wf_device_list **out, wf_error *err);
WF_API void wf_device_list_destroy(wf_device_list *list);

/* The result lives as long as the list. An index past the end gives NULL. */
WF_API const wf_device_info *wf_device_list_get(const wf_device_list *list, uint32_t index);

/* Says why an API offers no device, one line for each index; NULL past the end. The text lives as
 * long as the list. */
WF_API const char *wf_device_list_note(const wf_device_list *list, uint32_t index);

/* Opens a device by its id. NULL or "auto" opens the fastest one. That is never the reference:
 * with no OpenCL or CUDA device, it is an error. */
WF_API wf_status wf_device_open(const char *id, wf_device **out, wf_error *err);

/* Nets made on the device stay usable. */
WF_API void wf_device_destroy(wf_device *device);

/* The result lives as long as the device. */
WF_API const wf_device_info *wf_device_get_info(const wf_device *device);

/* ---- Nets ---- */

/* Any number of threads may use a net at once. */
typedef struct wf_net wf_net;

typedef enum wf_precision {
    WF_PRECISION_AUTO = 0, /* fp16 where there are matrix instructions, else fp32 */
    WF_PRECISION_FP32 = 1,
    WF_PRECISION_FP16 = 2, /* fp16 storage and operands; see wf_sums */
    /* As fp16, but a transformer's large products have fp8 operands. For NVIDIA's sm_89 and later.
     * It is much less accurate, and AUTO never picks it. */
    WF_PRECISION_FP8 = 3
} wf_precision;

/* How matrix instructions add up fp16 products. Norms and attention are fp32 either way. */
typedef enum wf_sums {
    /* fp16 on cards where that is faster, such as NVIDIA's GeForce, unless the self-check finds
     * the network too delicate for it. Which cards those are may change with a release. */
    WF_SUMS_AUTO = 0,
    WF_SUMS_FP32 = 1,
    /* Runs of up to 256 products are summed in fp16, which is less accurate. It needs the matrix
     * instructions sm75 or sm80, and our own GEMM. */
    WF_SUMS_FP16 = 2
} wf_sums;

typedef enum wf_fusion {
    WF_FUSION_AUTO = 0,
    WF_FUSION_ON = 1, /* all that lies between two Winograd products is one pass */
    WF_FUSION_OFF = 2 /* output and input transforms are separate passes */
} wf_fusion;

/* Who computes the products of F(4x4,3x3). */
typedef enum wf_gemm {
    WF_GEMM_AUTO = 0,
    WF_GEMM_NATIVE = 1,
    WF_GEMM_CLBLAST = 2,
    WF_GEMM_CUBLAS = 3,
    /* Native and portable, but runs of 16 products are summed in fp16, in direct convolutions too.
     * For OpenCL GPUs with cl_khr_fp16 and no matrix instructions. It is less accurate. */
    WF_GEMM_HALF = 4
} wf_gemm;

/* How 3x3 convolutions are computed. */
typedef enum wf_algorithm {
    WF_ALGORITHM_AUTO = 0,
    WF_ALGORITHM_DIRECT = 1,
    WF_ALGORITHM_WINOGRAD = 2,   /* F(4x4,3x3) */
    WF_ALGORITHM_WINOGRAD_1D = 3 /* F(4,3) along rows; needs fp16 and NVIDIA's matrix units */
} wf_algorithm;

/* How the caller stores inputs of rank 3. Vectors are always float32. */
typedef enum wf_input_type {
    WF_INPUT_FLOAT32 = 0,
    WF_INPUT_FLOAT16 = 1,
    WF_INPUT_UINT8 = 2,
    WF_INPUT_PACKED = 3 /* one wf_packed_plane for each channel; boards of up to 64 points */
} wf_input_type;

/* The order of the values of one position, in inputs and outputs of rank 3. An ONNX model whose
 * channels are last already keeps that order by default, and refuses WF_LAYOUT_NHWC. */
typedef enum wf_layout {
    WF_LAYOUT_NCHW = 0, /* channels, height, width */
    WF_LAYOUT_NHWC = 1  /* height, width, channels; not with packed inputs */
} wf_layout;

/* Point `row * width + column` holds `value` where that bit of `mask` is set, and 0 elsewhere. */
#pragma pack(push, 4)
typedef struct wf_packed_plane {
    uint64_t mask;
    float value;
} wf_packed_plane; /* 12 bytes */
#pragma pack(pop)

/* How a thread waits for a batch. */
typedef enum wf_wait {
    WF_WAIT_AUTO = 0, /* as the driver does: NVIDIA's spins, and PoCL sleeps */
    WF_WAIT_SPIN = 1, /* soonest, and takes a whole core */
    WF_WAIT_SLEEP = 2 /* leaves the core free, and wakes some tens of microseconds later */
} wf_wait;

/* Whether wf_net_create compares the net with the reference, on a few seeded positions. If they
 * differ, it tries safer plans as far as the options are AUTO, and otherwise fails. */
typedef enum wf_self_check {
    WF_SELF_CHECK_ON = 0, /* unless `cache_folder` has the verdict */
    /* WF_MATRIX_AUTO then picks only NVIDIA's. Others, if asked for, are still checked. */
    WF_SELF_CHECK_OFF = 1,
    WF_SELF_CHECK_FRESH = 2 /* whatever the cache has, and the new verdict replaces that */
} wf_self_check;

/* The caller's allocator of device memory. A block is a cl_mem of the device's context that kernels
 * may read and write; or a CUDA device pointer, aligned to 256 bytes. It must be ready for use on
 * any queue. NULL means that there is no memory. A block is given back when no work uses it any
 * more. Both are called only while a net or a runner is made or destroyed, or weights are set, on
 * the thread that does so. They and their `user` must outlive the net and its runners. */
typedef void *(*wf_allocate_fn)(void *user, size_t bytes);
typedef void (*wf_deallocate_fn)(void *user, void *block, size_t bytes);

/* As `slots`: the net is for runners only, and holds no workspace and no host memory. */
#define WF_NO_SLOTS UINT32_MAX

/* Called as work advances, on the thread of the call that makes the net, and never after that call.
 * `done` reaches `total` at the end of each stage. `stage` is valid during the call only. */
typedef void (*wf_progress_fn)(void *user, const char *stage, uint32_t done, uint32_t total);

/* Start from WF_NET_PARAMS_INIT. Zero is the default of every field but `size`. An option that the
 * device cannot honour is an error. */
typedef struct wf_net_params {
    size_t size;         /* sizeof this struct in the caller's build */
    uint32_t max_batch;  /* most positions in one slot; default 256 */
    uint32_t slots;      /* batches that can be in flight; default 2, at most 64 */
    uint32_t input_type; /* a wf_input_type */
    uint32_t precision;  /* a wf_precision */
    uint32_t fusion;     /* a wf_fusion */
    uint32_t gemm;       /* a wf_gemm */
    uint32_t algorithm;  /* a wf_algorithm */
    uint32_t matrix;     /* a wf_matrix */
    wf_progress_fn progress;
    void *progress_user;
    uint32_t layout;     /* a wf_layout */
    uint32_t transfer;   /* a wf_transfer */
    uint32_t wait;       /* a wf_wait */
    uint32_t self_check; /* a wf_self_check */
    /* Slots that would take the net's pinned memory past this are pageable, as are those that the
     * driver fails to pin; wf_net_get_memory and wf_net_describe say so. Default: no cap. */
    size_t max_pinned_bytes;
    /* Both or neither. They supply the weights and the workspaces; default: the device's pool. */
    wf_allocate_fn allocate;
    wf_deallocate_fn deallocate;
    void *allocator_user;
    /* Where compiled kernels are kept from run to run, such as wf_user_cache_folder(). It is made
     * if need be; if it cannot be used, kernels are compiled. It holds code that will be run, so
     * nobody untrusted may write to it. The text is copied. Default: no cache. */
    const char *cache_folder;
    /* A file that wf_tune wrote, or "" for no tuning. One that cannot be read is an error, and one
     * for another device, driver, network, options or max_batch is a warning and is not used. The
     * text is copied. Default: the tuning in `cache_folder`, if there is one. If not, on a GPU
     * other than NVIDIA's Hopper, the first load with a `cache_folder` and a self-check times a few
     * plans for up to 3 s beyond compiling, and the folder keeps its choice. "" turns that off too.
     */
    const char *tuning_file;
    uint32_t sums;     /* a wf_sums */
    uint32_t reserved; /* must be 0 */
} wf_net_params;

#define WF_NET_PARAMS_INIT                                                                         \
    {                                                                                              \
        sizeof(wf_net_params), 0, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 0, NULL, NULL,      \
            NULL, NULL, NULL, 0, 0                                                                 \
    }

/* The cache of the program and the Python package: $WINOFUSE_CACHE, else $XDG_CACHE_HOME/winofuse,
 * else ~/.cache/winofuse, or on Windows %LOCALAPPDATA%/winofuse. NULL if the first is "off" or
 * there is no home. The environment is read at the first call, and the result lives as long as the
 * process. */
WF_API const char *wf_user_cache_folder(void);

/* Plans the model for the device, compiles its kernels, uploads its weights and checks the results.
 * `params` may be NULL. The model and the device may be destroyed afterwards. Wrong results that no
 * safer plan cures are WF_DRIVER; a model that overflows or underflows WF_PRECISION_FP16 is
 * WF_UNSUPPORTED. A net that needs more memory than the device has, beside the other nets and
 * runners of this wf_device, is WF_NO_MEMORY. */
WF_API wf_status wf_net_create(wf_device *device, const wf_model *model,
                               const wf_net_params *params, wf_net **out, wf_error *err);

/* The same, but takes the weights from `source`, a net on another device, by a copy from GPU to
 * GPU. They come from the model instead where the devices have no peer access or lay them out
 * differently, or if `source` is NULL or has other weights; see `peer_bytes` in wf_memory_info.
 * Other threads may go on using `source`. */
WF_API wf_status wf_net_create_from(wf_device *device, const wf_model *model,
                                    const wf_net_params *params, wf_net *source, wf_net **out,
                                    wf_error *err);

/* Replaces the weights by those of a model of the same structure, and compiles nothing. Inputs or
 * outputs that share a shape must have the same names too. Any other model is WF_INVALID. Unless
 * the net's self-check is off, the new weights get a short one, and those that need fp32 are
 * WF_UNSUPPORTED. After either refusal, the old weights stay.
 *
 * Other threads may go on using the net: batches in flight and calls of wf_net_run end with the old
 * weights, and new ones wait during the upload. CUDA graphs that hold a runner's work stay valid,
 * but must not run meanwhile. If the driver fails part way, batches are refused until a later call
 * succeeds. */
WF_API wf_status wf_net_set_weights(wf_net *net, const wf_model *model, wf_error *err);

/* Waits for the slots' batches in flight, and for their callbacks. No other thread may be using the
 * net. Its slots go with it, borrowed or not; its runners stay usable. */
WF_API void wf_net_destroy(wf_net *net);

/* The parameters in force, with defaults, `precision` and `transfer` resolved, and with any option
 * that a safer plan has set. They live as long as the net, and so do their strings. To make another
 * net from a copy, set its `size` anew. */
WF_API const wf_net_params *wf_net_get_params(const wf_net *net);

/* The plans as text: one for each range of batch sizes, and one line for each pass. Before them
 * stand the self-check's verdict, and a line that starts with "not using" for each fallback. The
 * text lives as long as the net, and its wording may change from release to release. */
WF_API const char *wf_net_describe(const wf_net *net);

/* Those fallbacks that a user should hear of, one line for each index; NULL past the last. The net
 * is right, but may be slower than it could be. The text lives as long as the net. */
WF_API const char *wf_net_warning(const wf_net *net, uint32_t index);

/* The result lives as long as the net. */
WF_API const wf_device_info *wf_net_get_device_info(const wf_net *net);

/* Bytes that one position takes in input or output `index`; 0 if there is no such one. */
WF_API size_t wf_net_input_bytes(const wf_net *net, uint32_t index);
WF_API size_t wf_net_output_bytes(const wf_net *net, uint32_t index);

/* Evaluates `count` positions, however many, and returns when the outputs are written. `inputs`
 * and `outputs` hold one pointer for each of the model's, in its order; a NULL output is left out.
 * Any number of threads may call this at once. They get slots in the order of their arrival; if
 * callers of wf_net_acquire hold them all, the result is WF_BUSY. All of a call's positions get the
 * same weights. With WF_NOT_FINITE, all is written too. */
WF_API wf_status wf_net_run(wf_net *net, size_t count, const void *const *inputs,
                            float *const *outputs, wf_error *err);

/* Called on the caller's thread before each batch. It may not use the net. */
typedef int (*wf_stop_fn)(void *user);

/* The same, but once `stop` gives anything but 0, it waits for at most one batch and returns
 * WF_STOPPED. The outputs are then incomplete, and the net is sound. `stop` may be NULL. */
WF_API wf_status wf_net_run_until(wf_net *net, size_t count, const void *const *inputs,
                                  float *const *outputs, wf_stop_fn stop, void *user,
                                  wf_error *err);

/* ---- Memory ---- */

/* A net takes weight_bytes + slots * (workspace_bytes + transfer_bytes) on the device, and each
 * runner another workspace_bytes. The driver's own needs, such as the kernels' code, are extra. */
typedef struct wf_memory_info {
    size_t size;            /* sizeof this struct in the caller's build */
    size_t weight_bytes;    /* one copy, which all slots and runners share */
    size_t workspace_bytes; /* for each slot or runner */
    size_t transfer_bytes;  /* for each slot: a batch's inputs and outputs, on the host too */
    size_t loading_bytes;   /* more on the device, only while the net is made or weights are set */
    size_t pinned_bytes;    /* on the host, for all slots; every mode but pageable counts */
    size_t fallback_slots;  /* slots that are pageable because of the cap, or as pinning failed */
    size_t peer_bytes;      /* of the weights, those that wf_net_create_from copied from a GPU */
} wf_memory_info;

#define WF_MEMORY_INFO_INIT                                                                        \
    { sizeof(wf_memory_info), 0, 0, 0, 0, 0, 0, 0 }

/* What wf_net_create would take with these arguments. It only plans: nothing is compiled, and
 * nothing is allocated on the device. Start `out` from WF_MEMORY_INFO_INIT. */
WF_API wf_status wf_net_plan_memory(wf_device *device, const wf_model *model,
                                    const wf_net_params *params, wf_memory_info *out,
                                    wf_error *err);

/* What the net took. The result lives as long as the net. */
WF_API const wf_memory_info *wf_net_get_memory(const wf_net *net);

/* ---- Slots ----
 *
 * A slot is pinned or mapped host memory with its own queue:
 *
 *     acquire -> { fill inputs -> submit -> wait -> read outputs } ... -> release
 *
 * One thread at a time may use a slot; different slots are independent. Ask for the pointers again
 * for each batch, because some drivers move them. */

typedef struct wf_slot wf_slot;

/* Borrows a slot, or returns WF_BUSY at once. Any thread may call this. */
WF_API wf_status wf_net_acquire(wf_net *net, wf_slot **out, wf_error *err);

/* On CUDA, and on OpenCL GPUs with cl_khr_command_buffer, a slot's first batch of each size is
 * slower, as it records its commands. This records those from 1 to `largest` now, and runs none.
 * Elsewhere it only checks its arguments. The outputs of the last batch are lost. */
WF_API wf_status wf_slot_prepare(wf_slot *slot, uint32_t largest, wf_error *err);

/* Room for max_batch positions. Write every position of each batch: old contents may be lost, and
 * reading may be slow. NULL while a batch is in flight, or if there is no such input. */
WF_API void *wf_slot_input(wf_slot *slot, uint32_t index);

/* Starts upload, evaluation and download of the first `batch` positions, and does not wait. */
WF_API wf_status wf_slot_submit(wf_slot *slot, uint32_t batch, wf_error *err);

/* Waits for the submitted batch, in the way that the net's `wait` says. WF_NOT_FINITE counts as
 * success for the slot: its outputs are ready, and the message names the positions concerned. Once
 * the driver has failed here or in a submit, the slot refuses all batches: make the net again. */
WF_API wf_status wf_slot_wait(wf_slot *slot, wf_error *err);

/* WF_BUSY while the batch runs. Any other result is that of wf_slot_wait, which it replaces. */
WF_API wf_status wf_slot_poll(wf_slot *slot, wf_error *err);

/* `failure` is valid during the call only. The outputs are ready if it is NULL or WF_NOT_FINITE. */
typedef void (*wf_done_fn)(void *user, wf_slot *slot, const wf_error *failure);

/* Submits, and calls `done` in place of a wait, unless this call fails. Until then the slot is not
 * the caller's to use. A net's callbacks run on one thread of its own, in the order of submission.
 * They may read the outputs, submit again or release the slot, but not destroy the net. */
WF_API wf_status wf_slot_submit_callback(wf_slot *slot, uint32_t batch, wf_done_fn done, void *user,
                                         wf_error *err);

/* Valid from a successful wait until the next submit or release; NULL at other times. */
WF_API const float *wf_slot_output(wf_slot *slot, uint32_t index);

/* Gives the slot back, after waiting for a batch in flight, or for its callback to return if that
 * is running on another thread. If a callback is still due, this returns at once, and the slot goes
 * back after the callback. From now on, wf_slot_submit_callback refuses the slot with WF_INVALID,
 * which ends a chain of callbacks. Accepts NULL. */
WF_API void wf_slot_release(wf_slot *slot);

/* ---- Runners ----
 *
 * A runner is a workspace in which a net runs on the application's own queues and device buffers;
 * opencl.h and cuda.h have the calls. Its batches run one after another, so make several to run
 * batches side by side: they share the net's weights. One thread at a time may use a runner. Its
 * calls do not wait, so an overflow shows only as NaN or infinity in that position's outputs. */

typedef struct wf_runner wf_runner;

/* The net may be destroyed afterwards. The reference has no runners: WF_UNSUPPORTED. */
WF_API wf_status wf_runner_create(wf_net *net, wf_runner **out, wf_error *err);

/* Batches in flight still complete. It waits for them only to give memory back to the caller's
 * allocator; and on CUDA, if the net uses cuBLAS or nothing else holds the device. */
WF_API void wf_runner_destroy(wf_runner *runner);

/* ---- Profiling ---- */

typedef struct wf_pass_profile {
    const char *name;
    double seconds; /* device time, the median of several runs */
    double bytes;   /* its inputs, weights and outputs, each counted once */
    double flops;   /* those that it executes, so Winograd counts fewer than the model */
} wf_pass_profile;

/* `pass` is valid during the call only. */
typedef void (*wf_profile_fn)(void *user, const wf_pass_profile *pass);

/* Evaluates the slot's first `batch` positions pass by pass, and reports each pass in order. Takes
 * the place of a submit and a wait. The reference has no passes: WF_UNSUPPORTED. */
WF_API wf_status wf_slot_profile(wf_slot *slot, uint32_t batch, wf_profile_fn report, void *user,
                                 wf_error *err);

/* Measures what the net's device can do at best: bytes read plus bytes written by a large copy,
 * and the rate of the net's multiply instructions on data held on chip. */
WF_API wf_status wf_net_measure_ceilings(wf_net *net, double *bytes_per_s, double *flops_per_s,
                                         wf_error *err);

typedef enum wf_direction {
    WF_TO_DEVICE = 0,
    WF_TO_HOST = 1
} wf_direction;

/* Wall times. A round is one transfer, and one kernel that reads or writes all of its bytes. Some
 * modes move the bytes only as that kernel runs, so compare modes by their rounds. */
typedef struct wf_transfer_cost {
    size_t size;             /* sizeof this struct in the caller's build */
    double first_seconds;    /* making the buffers, and the first round */
    double round_seconds;    /* the median of later rounds */
    double transfer_seconds; /* the same without the kernel; near 0 if nothing is copied */
    double p10_seconds;      /* the 10th percentile of the later rounds */
    double p90_seconds;      /* and the 90th */
} wf_transfer_cost;

#define WF_TRANSFER_COST_INIT                                                                      \
    { sizeof(wf_transfer_cost), 0, 0, 0, 0, 0 }

/* Moves `bytes`, a multiple of 4096, as a slot would, for about a twentieth of a second and at
 * least six times. Bytes that arrive wrong are WF_DRIVER. A mode that the device lacks is
 * WF_UNSUPPORTED, as is the reference; a size that it cannot hold or pin is WF_NO_MEMORY. Start
 * `out` from WF_TRANSFER_COST_INIT. */
WF_API wf_status wf_device_measure_transfer(wf_device *device, uint32_t transfer,
                                            uint32_t direction, size_t bytes, wf_transfer_cost *out,
                                            wf_error *err);

#ifdef __cplusplus
}
#endif

#endif
