/* Around each call of the driver: its context, its error and its time. */
#include "cuda/module.h"

wf_cuda_driver wf_cu;

wf_status wf_cu_check(CUresult code, const char *call, wf_error *err) {
    if (code == CUDA_SUCCESS)
        return WF_OK;
    const char *meaning = NULL;
    wf_cu.cuGetErrorString(code, &meaning);
    wf_status status = code == CUDA_ERROR_OUT_OF_MEMORY ? WF_NO_MEMORY : WF_DRIVER;
    wf_error_set(err, status, (int32_t)code, "%s failed with CUDA error %d (%s)", call, (int)code,
                 meaning ? meaning : "unknown");
    return status;
}

bool wf_cu_enter(const wf_context *context) {
    return wf_cu.cuCtxPushCurrent(context->context) == CUDA_SUCCESS;
}

CUresult wf_cu_leave(CUresult code) {
    CUcontext ours;
    wf_cu.cuCtxPopCurrent(&ours);
    return code;
}

wf_status wf_cu_start_timer(wf_queue *queue, const double *seconds, wf_error *err) {
    if (seconds)
        WF_CU(queue->context, cuEventRecord, queue->start, queue->stream);
    return WF_OK;
}

wf_status wf_cu_stop_timer(wf_queue *queue, double *seconds, wf_error *err) {
    if (!seconds)
        return WF_OK;
    float milliseconds = 0;
    WF_CU(queue->context, cuEventRecord, queue->end, queue->stream);
    WF_CU_ALWAYS(queue->context, cuEventSynchronize, queue->end);
    WF_CU(queue->context, cuEventElapsedTime, &milliseconds, queue->start, queue->end);
    *seconds = 1e-3 * milliseconds;
    return WF_OK;
}
