/* Streams: our own, and visits to an application's. */
#include "cuda/module.h"

static wf_status start_queue(wf_queue *queue, wf_queue_kind kind, wf_error *err) {
    if (kind == WF_QUEUE_GUEST)
        WF_CU(queue->context, cuEventCreate, &queue->last, CU_EVENT_DISABLE_TIMING);
    else
        WF_CU(queue->context, cuStreamCreate, &queue->stream, CU_STREAM_NON_BLOCKING);
    if (kind == WF_QUEUE_TIMED) {
        WF_CU(queue->context, cuEventCreate, &queue->start, CU_EVENT_DEFAULT);
        WF_CU(queue->context, cuEventCreate, &queue->end, CU_EVENT_DEFAULT);
    }
    return WF_OK;
}

wf_status wf_cu_queue_create(wf_context *context, wf_queue_kind kind, wf_queue **out,
                             wf_error *err) {
    wf_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a queue");
    queue->context = context;
    wf_status status = start_queue(queue, kind, err);
    if (status == WF_OK)
        *out = queue;
    else
        wf_cu_queue_destroy(queue);
    return status;
}

void wf_cu_queue_destroy(wf_queue *queue) {
    if (!queue)
        return;
    wf_context *context = queue->context;
    bool has_stream = !queue->last && queue->stream;
    bool is_followed = queue->last && WF_IN(context, cuStreamWaitEvent, context->stream,
                                            queue->last, 0) == CUDA_SUCCESS;
    if (has_stream || queue->blas || (queue->last && !is_followed))
        wf_cu_finish(queue, NULL);
    wf_cu_release_gemm(queue);
    const CUevent events[] = {queue->start, queue->end, queue->last};
    for (size_t i = 0; i < WF_COUNT(events); i++)
        if (events[i])
            WF_ALWAYS(context, cuEventDestroy, events[i]);
    if (has_stream)
        WF_ALWAYS(context, cuStreamDestroy, queue->stream);
    free(queue);
}

void wf_cu_settle(wf_context *context) {
    WF_ALWAYS(context, cuStreamSynchronize, context->stream);
}

wf_status wf_cu_flush(wf_queue *queue, wf_error *err) {
    (void)queue; /* a stream starts its work by itself */
    (void)err;
    return WF_OK;
}

wf_status wf_cu_poll(wf_queue *queue, wf_error *err) {
    CUresult code = WF_IN(queue->context, cuStreamQuery, queue->stream);
    return code == CUDA_ERROR_NOT_READY ? WF_BUSY : wf_cu_check(code, "cuStreamQuery", err);
}

wf_status wf_cu_finish(wf_queue *queue, wf_error *err) {
    if (queue->last)
        WF_CU_ALWAYS(queue->context, cuEventSynchronize, queue->last);
    else
        WF_CU_ALWAYS(queue->context, cuStreamSynchronize, queue->stream);
    return WF_OK;
}

/* A capture cannot depend on work outside it, so it neither waits for `last` nor moves it. */
wf_status wf_cu_visit_begin(wf_queue *guest, const wf_visit *visit, wf_error *err) {
    wf_context *context = guest->context;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUcontext owner = NULL;
    WF_CU(context, cuStreamGetCtx, visit->queue, &owner);
    if (owner != context->context)
        return wf_fail(err, WF_INVALID, "the stream belongs to another context");
    WF_CU(context, cuStreamIsCapturing, visit->queue, &capture);
    guest->capturing = capture != CU_STREAM_CAPTURE_STATUS_NONE;
    guest->stream = visit->queue;
    WF_TRY(wf_cu_follow_stream(guest, err));
    if (!guest->capturing)
        WF_CU(context, cuStreamWaitEvent, guest->stream, guest->last, 0);
    return WF_OK;
}

/* Without the event, nothing could wait for the batch later. */
wf_status wf_cu_visit_end(wf_queue *guest, const wf_visit *visit, wf_error *err) {
    guest->stream = NULL;
    if (guest->capturing)
        return WF_OK;
    CUresult code = WF_IN(guest->context, cuEventRecord, guest->last, visit->queue);
    if (code != CUDA_SUCCESS)
        WF_ALWAYS(guest->context, cuStreamSynchronize, visit->queue);
    return wf_cu_check(code, "cuEventRecord", err);
}
