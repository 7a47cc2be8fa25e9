/* The batched GEMM of cuBLAS, loaded at run time. Sums are fp32, and fp32 is not rounded to TF32.
 */
#include "cuda/module.h"

#include "cuda/toolkit.h"

#include <cublas_v2.h>
#include <pthread.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(cublasCreate) X(cublasDestroy) X(cublasSetStream) X(cublasSetWorkspace) \
    X(cublasSetMathMode) X(cublasGemmStridedBatchedEx)
/* clang-format on */
#define SYMBOL(function) {WF_NAME_OF(function), &blas.function},

static struct { FUNCTIONS(WF_DECLARE_FUNCTION) } blas;
static wf_error load_failure;

static void load(void) {
    const wf_symbol symbols[] = {FUNCTIONS(SYMBOL)};
    wf_load_toolkit_library("cublas", "", symbols, WF_COUNT(symbols), &load_failure);
}

wf_status wf_cu_load_gemm(wf_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_failure.status ? wf_fail(err, WF_UNSUPPORTED, "%s", load_failure.message) : WF_OK;
}

static wf_status enter(const wf_queue *queue, wf_error *err) {
    return wf_cu_check(wf_cu_enter(queue->context) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT,
                       "cuCtxPushCurrent", err);
}

const void *wf_cu_gemm_address(void) {
    return (const void *)blas.cublasGemmStridedBatchedEx;
}

static wf_status leave(cublasStatus_t code, const char *doing, wf_error *err) {
    wf_cu_leave(CUDA_SUCCESS);
    if (code == CUBLAS_STATUS_SUCCESS)
        return WF_OK;
    wf_status status = code == CUBLAS_STATUS_ALLOC_FAILED ? WF_NO_MEMORY : WF_DRIVER;
    wf_error_set(err, status, (int32_t)code, "%s failed with cuBLAS error %d", doing, (int)code);
    return status;
}

wf_status wf_cu_follow_stream(wf_queue *queue, wf_error *err) {
    if (!queue->blas)
        return WF_OK;
    WF_TRY(enter(queue, err));
    cublasStatus_t code = blas.cublasSetStream(queue->blas, queue->stream);
    if (!code) /* setting the stream forgets the workspace */
        code = blas.cublasSetWorkspace(queue->blas, queue->blas_workspace->native,
                                       WF_CUBLAS_WORKSPACE_BYTES);
    return leave(code, "cublasSetStream", err);
}

wf_status wf_cu_prepare_gemm(wf_queue *queue, wf_buffer *workspace, wf_error *err) {
    WF_TRY(enter(queue, err));
    cublasHandle_t handle = NULL;
    cublasStatus_t code = blas.cublasCreate(&handle);
    queue->blas = code ? NULL : handle;
    queue->blas_workspace = workspace;
    if (!code)
        code = blas.cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    WF_TRY(leave(code, "starting cuBLAS", err));
    return wf_cu_follow_stream(queue, err);
}

void wf_cu_release_gemm(wf_queue *queue) {
    if (!queue->blas)
        return;
    bool entered = wf_cu_enter(queue->context);
    blas.cublasDestroy(queue->blas);
    if (entered)
        wf_cu_leave(CUDA_SUCCESS);
}

wf_status wf_cu_gemm(wf_queue *queue, wf_vendor_product product, wf_buffer *v, wf_buffer *weights,
                     wf_buffer *m, double *seconds, wf_error *err) {
    const float one = 1, zero = 0;
    cudaDataType type = product.half ? CUDA_R_16F : CUDA_R_32F;
    int rows = (int)product.rows, columns = (int)product.columns, depth = (int)product.depth;
    WF_TRY(wf_cu_start_timer(queue, seconds, err));
    WF_TRY(enter(queue, err));
    cublasStatus_t code = blas.cublasGemmStridedBatchedEx(
        queue->blas, CUBLAS_OP_T, CUBLAS_OP_N, columns, rows, depth, &one, weights->native, type,
        depth, (long long)columns * depth, v->native, type, depth, (long long)rows * depth, &zero,
        m->native, type, columns, (long long)rows * columns, (int)product.count, CUBLAS_COMPUTE_32F,
        CUBLAS_GEMM_DEFAULT);
    WF_TRY(leave(code, "cublasGemmStridedBatchedEx", err));
    return wf_cu_stop_timer(queue, seconds, err);
}
