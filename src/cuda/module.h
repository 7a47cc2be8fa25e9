/* The CUDA module's own types. It links to no CUDA library, and looks each function up at run time.
 */
#pragma once

#include "runtime/backend.h"

#include <cuda.h>

/* cuda.h renames many functions to their current versions, so names go through one more macro. */
#define WF_NAME_OF(function) #function
#define WF_DECLARE_FUNCTION(function) __typeof__(function) *(function);

/* clang-format off */
#define WF_DRIVER_FUNCTIONS(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) \
    X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) \
    X(cuDevicePrimaryCtxRelease) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuStreamCreate) \
    X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamBeginCapture) X(cuStreamEndCapture) \
    X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy) \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize) \
    X(cuEventElapsedTime) X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) \
    X(cuMemHostGetDevicePointer) X(cuMemsetD8Async) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncSetAttribute) \
    X(cuLaunchKernelEx) X(cuCtxGetCurrent) X(cuCtxGetDevice) X(cuStreamQuery) X(cuStreamGetCtx) \
    X(cuStreamWaitEvent) X(cuStreamIsCapturing) X(cuPointerGetAttributes) X(cuMemPoolCreate) \
    X(cuMemPoolDestroy) X(cuMemPoolSetAttribute) X(cuMemPoolSetAccess) X(cuMemAllocFromPoolAsync) \
    X(cuMemFreeAsync) X(cuDeviceCanAccessPeer) X(cuMemcpyPeerAsync) X(cuGetProcAddress)
/* clang-format on */

typedef struct wf_cuda_driver {
    WF_DRIVER_FUNCTIONS(WF_DECLARE_FUNCTION)
} wf_cuda_driver;

extern wf_cuda_driver wf_cu;

struct wf_context {
    CUdevice device;
    CUcontext context;
    bool is_primary; /* and retained */
    uint32_t capability;
    CUmemoryPool pool; /* NULL if the device has none */
    CUstream stream;   /* orders the pool's work, and follows destroyed guests */
};

struct wf_queue {
    wf_context *context;
    CUstream stream;    /* a guest borrows it for a visit */
    CUevent start, end; /* if it is timed */
    CUevent last;       /* if it is a guest: the end of its latest visit that was not captured */
    bool capturing;
    void *blas; /* a cublasHandle_t */
    wf_buffer *blas_workspace;
};

/* With a workspace of ours, cuBLAS allocates nothing while a graph is being captured. */
#define WF_CUBLAS_WORKSPACE_BYTES ((size_t)32 << 20)

static inline CUdeviceptr wf_cu_address(const wf_buffer *buffer) {
    return buffer ? (uintptr_t)buffer->native : 0;
}

/* WF_OK for CUDA_SUCCESS; otherwise reports that `call` failed. */
wf_status wf_cu_check(CUresult code, const char *call, wf_error *err);

/* Makes our context current for one call only, so that the application keeps its own. */
bool wf_cu_enter(const wf_context *context);
CUresult wf_cu_leave(CUresult code);
#define WF_IN(context, call, ...)                                                                  \
    (wf_cu_enter(context) ? wf_cu_leave(wf_cu.call(__VA_ARGS__)) : CUDA_ERROR_INVALID_CONTEXT)
#define WF_CU(context, call, ...) WF_TRY(wf_cu_check(WF_IN(context, call, __VA_ARGS__), #call, err))

/* For waits and releases, which must not be left out, and whose objects know their context. */
#define WF_ALWAYS(context, call, ...)                                                              \
    (wf_cu_enter(context) ? wf_cu_leave(wf_cu.call(__VA_ARGS__)) : wf_cu.call(__VA_ARGS__))
#define WF_CU_ALWAYS(context, call, ...)                                                           \
    WF_TRY(wf_cu_check(WF_ALWAYS(context, call, __VA_ARGS__), #call, err))

/* The two ends of a launch that is timed if `seconds` is not NULL */
wf_status wf_cu_start_timer(wf_queue *queue, const double *seconds, wf_error *err);
wf_status wf_cu_stop_timer(wf_queue *queue, double *seconds, wf_error *err);

/* devices.c */
wf_status wf_cu_enumerate(wf_device_desc *out, uint32_t *count, wf_error *err);
wf_status wf_cu_open(uint32_t index, wf_context **out, wf_error *err);
wf_status wf_cu_adopt(void *native_context, void *native_device, wf_context **out,
                      wf_device_desc *desc, uint32_t *index, wf_error *err);
void wf_cu_close(wf_context *context);

/* queue.c */
wf_status wf_cu_queue_create(wf_context *context, wf_queue_kind kind, wf_queue **out,
                             wf_error *err);
void wf_cu_queue_destroy(wf_queue *queue);
void wf_cu_settle(wf_context *context);
wf_status wf_cu_flush(wf_queue *queue, wf_error *err);
wf_status wf_cu_poll(wf_queue *queue, wf_error *err);
wf_status wf_cu_finish(wf_queue *queue, wf_error *err);
wf_status wf_cu_visit_begin(wf_queue *guest, const wf_visit *visit, wf_error *err);
wf_status wf_cu_visit_end(wf_queue *guest, const wf_visit *visit, wf_error *err);

/* memory.c */
/* Leaves the context without one if the driver refuses. */
void wf_cu_create_pool(wf_context *context);
wf_status wf_cu_inspect(const wf_buffer *buffer, wf_use use, wf_extent *out, wf_error *err);
bool wf_cu_reach(wf_context *context, wf_context *peer);
wf_status wf_cu_copy(wf_queue *queue, wf_buffer *target, wf_buffer *source, wf_error *err);
wf_status wf_cu_alloc(wf_context *context, size_t bytes, wf_buffer **out, wf_error *err);
wf_status wf_cu_view(wf_buffer *whole, size_t offset, size_t bytes, wf_buffer **out, wf_error *err);
void wf_cu_free(wf_buffer *buffer);
wf_status wf_cu_fill(wf_queue *queue, wf_buffer *buffer, uint8_t byte, wf_error *err);
wf_status wf_cu_write(wf_queue *queue, wf_buffer *buffer, size_t offset, const void *data,
                      size_t bytes, wf_error *err);
wf_status wf_cu_read(wf_queue *queue, wf_buffer *buffer, size_t offset, void *data, size_t bytes,
                     wf_error *err);

/* staging.c */
wf_status wf_cu_staging_create(wf_queue *queue, wf_staging *staging, wf_error *err);
void wf_cu_staging_destroy(wf_queue *queue, wf_staging *staging);
wf_status wf_cu_to_device(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err);
wf_status wf_cu_to_host(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err);

/* cublas.c */
wf_status wf_cu_load_gemm(wf_error *err);
const void *wf_cu_gemm_address(void);
wf_status wf_cu_prepare_gemm(wf_queue *queue, wf_buffer *workspace, wf_error *err);
/* After the queue's stream has changed. */
wf_status wf_cu_follow_stream(wf_queue *queue, wf_error *err);
void wf_cu_release_gemm(wf_queue *queue);
wf_status wf_cu_gemm(wf_queue *queue, wf_vendor_product product, wf_buffer *v, wf_buffer *weights,
                     wf_buffer *m, double *seconds, wf_error *err);
