/* NVRTC and cuBLAS for the null driver. */
#include "faults/cuda_null.h"

#include <cublas_v2.h>
#include <nvrtc.h>

static const char image[] = "image";
static const int archs[] = {75, 80, 86, 89, 90};

/* `statement` is left out if the call must fail. */
#define CALL(no_memory, broken, statement)                                                         \
    CUresult fault = cu_begin(__func__, NULL);                                                     \
    if (!fault) {                                                                                  \
        statement;                                                                                 \
    }                                                                                              \
    return !cu_end(fault) ? 0 : fault == CUDA_ERROR_OUT_OF_MEMORY ? no_memory : broken
#define RTC(statement) CALL(NVRTC_ERROR_OUT_OF_MEMORY, NVRTC_ERROR_INTERNAL_ERROR, statement)
#define BLAS(statement) CALL(CUBLAS_STATUS_ALLOC_FAILED, CUBLAS_STATUS_EXECUTION_FAILED, statement)

const char *nvrtcGetErrorString(nvrtcResult code) {
    return "planted";
}

nvrtcResult nvrtcVersion(int *major, int *minor) {
    RTC(*major = CUDA_VERSION / 1000; *minor = 0);
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
    RTC(*count = WF_COUNT(archs));
}

nvrtcResult nvrtcGetSupportedArchs(int *out) {
    RTC(memcpy(out, archs, sizeof archs));
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name,
                               int count, const char *const *headers, const char *const *names) {
    RTC(ledger_add(*program = trial_memory(1), __func__));
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    return cu_release(*program, __func__) ? NVRTC_ERROR_INTERNAL_ERROR : NVRTC_SUCCESS;
}

static void check_target(const char *option) {
    long arch = strtol(strrchr(option, '_') + 1, NULL, 10);
    if (arch < archs[0] || arch > mock_card.capability)
        complain("nvrtcCompileProgram got %s", option);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
    RTC(check_target(*options));
}

#define GIVES(size_function, function)                                                             \
    nvrtcResult size_function(nvrtcProgram program, size_t *bytes) {                               \
        RTC(*bytes = sizeof image);                                                                \
    }                                                                                              \
    nvrtcResult function(nvrtcProgram program, char *out) {                                        \
        RTC(memcpy(out, image, sizeof image));                                                     \
    }

GIVES(nvrtcGetProgramLogSize, nvrtcGetProgramLog)
GIVES(nvrtcGetCUBINSize, nvrtcGetCUBIN)
GIVES(nvrtcGetPTXSize, nvrtcGetPTX)

struct cublasContext {
    CUstream stream;
    void *workspace;
};

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    BLAS(*handle = cu_make(sizeof **handle, __func__));
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    return cu_release(handle, __func__) ? CUBLAS_STATUS_INTERNAL_ERROR : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    BLAS(ledger_check(handle, __func__));
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    BLAS(handle->stream = stream; handle->workspace = NULL);
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes) {
    BLAS(handle->workspace = workspace);
}

static void multiply(cublasHandle_t handle, const void *const matrices[3],
                     const long long bytes[3]) {
    cu_enqueue(handle->stream);
    cu_use_address(handle->stream, (uintptr_t)handle->workspace, 0, true, "cuBLAS");
    for (int i = 0; i < 3; i++)
        cu_use_address(handle->stream, (uintptr_t)matrices[i], (size_t)bytes[i], i == 2, "cuBLAS");
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_form,
                                          cublasOperation_t b_form, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type,
                                          int a_pitch, long long a_stride, const void *b,
                                          cudaDataType b_type, int b_pitch, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type,
                                          int c_pitch, long long c_stride, int count,
                                          cublasComputeType_t sums, cublasGemmAlgo_t algorithm) {
    long long scale = (long long)count * (a_type == CUDA_R_16F ? 2 : 4);
    const void *const matrices[] = {a, b, c};
    const long long bytes[] = {scale * a_stride, scale * b_stride, scale * c_stride};
    BLAS(multiply(handle, matrices, bytes));
}
