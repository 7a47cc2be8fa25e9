/* winofuse: residual convolution networks on OpenCL and CUDA.
 *
 * A wf_model is a network as a file describes it. A wf_device is an accelerator. A wf_net is a
 * model compiled for a device. Run a net with wf_net_run, or borrow its slots to keep several
 * batches in flight.
 *
 * Every call that can fail returns a status and, if `err` is not NULL, fills it in. The library
 * never prints, exits or aborts. Destroy functions accept NULL. Structs that the library hands out
 * may gain fields at their end, so do not copy them by value or make arrays of them. */
#ifndef WINOFUSE_WINOFUSE_H
#define WINOFUSE_WINOFUSE_H

#include "model.h"
#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Devices ---- */

typedef struct wf_device wf_device;
typedef struct wf_device_list wf_device_list;

typedef enum wf_device_kind {
    WF_DEVICE_REFERENCE = 0, /* plain C in double precision, whatever precision is asked for */
    WF_DEVICE_CPU = 1,
    WF_DEVICE_INTEGRATED_GPU = 2,
    WF_DEVICE_DISCRETE_GPU = 3
} wf_device_kind;

/* Matrix instructions for fp16 products. Each level includes those before it. */
typedef enum wf_matrix {
    WF_MATRIX_AUTO = 0,
    WF_MATRIX_OFF = 1,  /* portable kernels only */
    WF_MATRIX_SM75 = 2, /* NVIDIA Turing: mma.sync and ldmatrix */
    WF_MATRIX_SM80 = 3, /* NVIDIA Ampere and later: cp.async too */
    WF_MATRIX_SM90 = 4  /* NVIDIA Hopper: wgmma and bulk copies */
} wf_matrix;

typedef struct wf_device_info {
    const char *id;          /* for wf_device_open: "reference", "opencl:0", "cuda:0" */
    const char *name;        /* the vendor's name for it */
    const char *driver;      /* platform and driver version */
    const char *vendor_gemm; /* "clblast" or "cublas" if that library is at hand, else "" */
    uint64_t memory_bytes;
    uint32_t kind;   /* a wf_device_kind */
    uint32_t matrix; /* the best wf_matrix that it has */
    uint32_t compute_units;
    uint32_t local_memory_bytes;
    uint32_t max_group_size;
} wf_device_info;

/* Finds the usable devices, fastest first; the reference is always last. A platform that fails is
 * left out. */
WF_API wf_status wf_device_list_create(wf_device_list **out, wf_error *err);
WF_API void wf_device_list_destroy(wf_device_list *list);

/* The result lives as long as the list. An index past the end gives NULL. */
WF_API const wf_device_info *wf_device_list_get(const wf_device_list *list, uint32_t index);

/* Says why an API offers no device, one line for each index; NULL past the end. */
WF_API const char *wf_device_list_note(const wf_device_list *list, uint32_t index);

/* Opens a device by its id. NULL or "auto" opens the fastest one. That is never the reference:
 * with no OpenCL or CUDA device, it is an error. Any number of threads may share a device. */
WF_API wf_status wf_device_open(const char *id, wf_device **out, wf_error *err);

/* Nets made on the device stay usable. */
WF_API void wf_device_destroy(wf_device *device);

/* The result lives as long as the device. */
WF_API const wf_device_info *wf_device_get_info(const wf_device *device);

/* ---- Nets ---- */

typedef struct wf_net wf_net;

typedef enum wf_precision {
    WF_PRECISION_AUTO = 0, /* fp16 where there are matrix instructions, else fp32 */
    WF_PRECISION_FP32 = 1,
    WF_PRECISION_FP16 = 2 /* fp16 storage and operands; sums stay fp32 */
} wf_precision;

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
    WF_GEMM_CUBLAS = 3
} wf_gemm;

/* How 3x3 convolutions are computed. */
typedef enum wf_algorithm {
    WF_ALGORITHM_AUTO = 0,
    WF_ALGORITHM_DIRECT = 1,
    WF_ALGORITHM_WINOGRAD = 2,   /* F(4x4,3x3) */
    WF_ALGORITHM_WINOGRAD_1D = 3 /* F(4,3) along rows; needs fp16, matrix instructions and 8x8 */
} wf_algorithm;

/* How the caller stores inputs of rank 3. Vectors are always float32. */
typedef enum wf_input_type {
    WF_INPUT_FLOAT32 = 0,
    WF_INPUT_FLOAT16 = 1,
    WF_INPUT_UINT8 = 2,
    WF_INPUT_PACKED = 3 /* one wf_packed_plane for each channel; boards of up to 64 points */
} wf_input_type;

/* The order of the values of one position, in inputs and outputs of rank 3. */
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

/* Called from wf_net_create as work advances. `done` reaches `total` at the end of each stage. */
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
    uint32_t layout; /* a wf_layout */
} wf_net_params;

#define WF_NET_PARAMS_INIT                                                                         \
    { sizeof(wf_net_params), 0, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, 0 }

/* Plans the model for the device, compiles its kernels and uploads its weights. `params` may be
 * NULL. The model and the device may be destroyed afterwards. */
WF_API wf_status wf_net_create(wf_device *device, const wf_model *model,
                               const wf_net_params *params, wf_net **out, wf_error *err);

/* Waits for batches in flight. No other thread may be using the net. */
WF_API void wf_net_destroy(wf_net *net);

/* The parameters in force, with defaults and `precision` resolved. They live as long as the net. */
WF_API const wf_net_params *wf_net_get_params(const wf_net *net);

/* The plans as text: one for each range of batch sizes, one line for each pass, and a line for
 * each kernel variant that the driver refused. The text lives as long as the net. */
WF_API const char *wf_net_describe(const wf_net *net);

/* Bytes that one position takes in input `index`; 0 if there is no such input. */
WF_API size_t wf_net_input_bytes(const wf_net *net, uint32_t index);

/* Evaluates `count` positions, however many, and returns when the outputs are written. `inputs`
 * and `outputs` hold one pointer for each of the model's, in its order; a NULL output is left out.
 * Any number of threads may call this at once. Each waits for a free slot; if callers of
 * wf_net_acquire hold them all, the result is WF_BUSY. */
WF_API wf_status wf_net_run(wf_net *net, size_t count, const void *const *inputs,
                            float *const *outputs, wf_error *err);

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

/* Room for max_batch positions. Write every position of each batch: old contents may be lost, and
 * reading may be slow. NULL while a batch is in flight, or if there is no such input. */
WF_API void *wf_slot_input(wf_slot *slot, uint32_t index);

/* Starts upload, evaluation and download of the first `batch` positions, and does not wait. */
WF_API wf_status wf_slot_submit(wf_slot *slot, uint32_t batch, wf_error *err);

/* Waits for the submitted batch. */
WF_API wf_status wf_slot_wait(wf_slot *slot, wf_error *err);

/* Valid from a successful wait until the next submit or release; NULL at other times. */
WF_API const float *wf_slot_output(wf_slot *slot, uint32_t index);

/* Gives the slot back, after waiting for a batch in flight. */
WF_API void wf_slot_release(wf_slot *slot);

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

#ifdef __cplusplus
}
#endif

#endif
