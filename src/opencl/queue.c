/* Queues: our own, which run in order, and visits to an application's, which may not. There, each
 * command waits for the event of the one before, and the application's other work is not held up.
 */
#include "opencl/opencl.h"

/* PoCL 3.1 aborts if a command fails, as it does with an event that it waits for, and nobody holds
 * the command's own event. So there, a guest holds them all until they have ended. */
#define FIRST_HELD_CAPACITY 4096

static bool must_hold_events(const wf_queue *queue) {
    return queue->is_guest && wf_cl_is_pocl(queue->context);
}

static void release_ended(wf_queue *queue) {
    size_t kept = 0;
    for (size_t i = 0; i < queue->held_count; i++) {
        if (wf_cl_may_run(queue->held[i]))
            queue->held[kept++] = queue->held[i];
        else
            clReleaseEvent(queue->held[i]);
    }
    queue->held_count = kept;
}

static bool grow_held(wf_queue *queue) {
    size_t capacity = queue->held ? 2 * queue->held_capacity : FIRST_HELD_CAPACITY;
    cl_event *larger = realloc(queue->held, capacity * sizeof(cl_event));
    if (larger) {
        queue->held = larger;
        queue->held_capacity = capacity;
    }
    return larger;
}

static void let_go(wf_queue *queue, cl_event event) {
    if (queue->held && (queue->held_count < queue->held_capacity || grow_held(queue)))
        queue->held[queue->held_count++] = event;
    else
        clReleaseEvent(event);
}

wf_status wf_cl_queue_create(wf_context *context, wf_queue_kind kind, wf_queue **out,
                             wf_error *err) {
    wf_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a queue");
    *queue = (wf_queue){.context = context, .is_guest = kind == WF_QUEUE_GUEST};
    cl_int code = CL_SUCCESS;
    if (must_hold_events(queue) && !grow_held(queue))
        code = CL_OUT_OF_HOST_MEMORY;
    if (!queue->is_guest)
        queue->queue =
            clCreateCommandQueue(context->context, context->device,
                                 kind == WF_QUEUE_TIMED ? CL_QUEUE_PROFILING_ENABLE : 0, &code);
    if (code == CL_SUCCESS)
        *out = queue;
    else
        free(queue);
    return wf_cl_check(code, "clCreateCommandQueue", err);
}

static void forget_last(wf_queue *queue) {
    if (queue->last)
        let_go(queue, queue->last);
    queue->last = NULL;
}

cl_event *wf_cl_last_event(wf_queue *queue) {
    forget_last(queue);
    queue->last_is_set = true;
    return &queue->last;
}

/* Makes up for the event that a visit could not get. Until then, nothing can wait for its work. */
static cl_int mark_end(wf_queue *guest) {
    cl_event end = NULL;
    cl_int code =
        guest->lacks_end ? clEnqueueMarkerWithWaitList(guest->queue, 0, NULL, &end) : CL_SUCCESS;
    if (guest->lacks_end && code == CL_SUCCESS) {
        *wf_cl_last_event(guest) = end;
        guest->lacks_end = false;
    }
    return code;
}

void wf_cl_queue_destroy(wf_queue *queue) {
    if (!queue)
        return;
    if (!queue->is_guest || mark_end(queue) != CL_SUCCESS) {
        wf_cl_drain(queue->queue);
        forget_last(queue);
    }
    for (size_t i = 0; i < queue->held_count; i++)
        wf_cl_leave_behind(queue->context, queue->held[i]);
    if (queue->last)
        wf_cl_leave_behind(queue->context, queue->last);
    if (queue->queue)
        clReleaseCommandQueue(queue->queue);
    free(queue->held);
    free(queue);
}

wf_status wf_cl_check_work(const wf_queue *queue, cl_int code, const char *call, wf_error *err) {
    if (code != CL_SUCCESS)
        queue->context->may_be_lost = true;
    return wf_cl_check(code, call, err);
}

wf_status wf_cl_flush(wf_queue *queue, wf_error *err) {
    if (!queue->last_is_set)
        WF_CL(clEnqueueMarkerWithWaitList, queue->queue, 0, NULL, wf_cl_last_event(queue));
    queue->last_is_set = false;
    return wf_cl_check(clFlush(queue->queue), "clFlush", err);
}

wf_status wf_cl_poll(wf_queue *queue, wf_error *err) {
    cl_int status = CL_COMPLETE;
    if (queue->last)
        WF_CL(clGetEventInfo, queue->last, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
              &status, NULL);
    return status > CL_COMPLETE ? WF_BUSY : wf_cl_check_work(queue, status, "a batch", err);
}

wf_status wf_cl_finish(wf_queue *queue, wf_error *err) {
    if (queue->is_guest) {
        if (mark_end(queue) != CL_SUCCESS)
            wf_cl_drain(queue->queue);
        else if (queue->last) /* its failure is the application's to see */
            wf_cl_await(queue->last);
        return WF_OK;
    }
    WF_TRY(wf_cl_check_work(queue, wf_cl_drain(queue->queue), "clFinish", err));
    wf_status status = wf_cl_poll(queue, err); /* clFinish does not tell of failed commands */
    return status == WF_BUSY ? WF_OK : status;
}

static void wait_for(wf_queue *queue, cl_event event) {
    queue->waits[queue->wait_count++] = event;
}

void wf_cl_chain(wf_queue *queue, cl_event event) {
    while (queue->wait_count)
        let_go(queue, queue->waits[--queue->wait_count]);
    if (event)
        wait_for(queue, event);
    if (event && queue->wants_first && clRetainEvent(event) == CL_SUCCESS)
        queue->first = event;
    queue->wants_first = false;
}

static wf_status check_queue(const wf_context *context, cl_command_queue queue, wf_error *err) {
    cl_context owner = NULL;
    cl_device_id device = NULL;
    if (!queue)
        return wf_fail(err, WF_INVALID, "the queue is NULL");
    WF_CL_ASK(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, owner);
    WF_CL_ASK(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, device);
    if (owner != context->context || device != context->device)
        return wf_fail(err, WF_INVALID, "the queue belongs to another %s",
                       owner != context->context ? "context" : "device");
    return WF_OK;
}

static wf_status check_events(const wf_context *context, const cl_event *events, uint32_t count,
                              wf_error *err) {
    if (count && !events)
        return wf_fail(err, WF_INVALID, "the wait list is NULL, but has %u events", count);
    for (uint32_t i = 0; i < count; i++) {
        cl_context owner = NULL;
        if (!events[i])
            return wf_fail(err, WF_INVALID, "event %u of the wait list is NULL", i);
        WF_CL_ASK(clGetEventInfo, events[i], CL_EVENT_CONTEXT, owner);
        if (owner != context->context)
            return wf_fail(err, WF_INVALID, "event %u of the wait list belongs to another context",
                           i);
        cl_int status = CL_INVALID_EVENT;
        WF_CL_ASK(clGetEventInfo, events[i], CL_EVENT_COMMAND_EXECUTION_STATUS, status);
        if (status < CL_COMPLETE) {
            wf_error_set(err, WF_INVALID, status,
                         "event %u of the wait list has failed, with status %d", i, status);
            return WF_INVALID;
        }
    }
    return WF_OK;
}

/* Another queue may wait for an event only once the event's own queue has been flushed. The
 * application may have released that one, hence our reference. */
static wf_status move_to(wf_queue *guest, cl_command_queue queue, bool still_works, wf_error *err) {
    if (still_works)
        WF_CL(clFlush, guest->queue);
    WF_CL(clRetainCommandQueue, queue);
    if (guest->queue)
        clReleaseCommandQueue(guest->queue);
    guest->queue = queue;
    return WF_OK;
}

static wf_status wait_for_all(wf_queue *guest, const cl_event *events, uint32_t count,
                              wf_error *err) {
    if (!count)
        return WF_OK;
    cl_event all = events[0];
    if (count > 1)
        WF_CL(clEnqueueMarkerWithWaitList, guest->queue, count, events, &all);
    else
        WF_CL(clRetainEvent, all);
    wait_for(guest, all);
    return WF_OK;
}

wf_status wf_cl_visit_begin(wf_queue *guest, const wf_visit *visit, wf_error *err) {
    cl_command_queue_properties properties = 0;
    WF_TRY(check_queue(guest->context, visit->queue, err));
    WF_TRY(check_events(guest->context, visit->wait_for, visit->wait_count, err));
    WF_CL_ASK(clGetCommandQueueInfo, visit->queue, CL_QUEUE_PROPERTIES, properties);
    WF_TRY(wf_cl_check(mark_end(guest), "clEnqueueMarkerWithWaitList", err));
    release_ended(guest);
    /* A timed visit must end with a kernel's event: drivers need not time markers. */
    guest->chains =
        guest->held || visit->first_event || properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

    /* A batch that has failed is over, and must not fail this one. */
    bool still_works = guest->last && wf_cl_may_run(guest->last);
    if (visit->queue != guest->queue)
        WF_TRY(move_to(guest, visit->queue, still_works, err));
    WF_TRY(wait_for_all(guest, visit->wait_for, visit->wait_count, err));
    wf_status status = wait_for_all(guest, &guest->last, still_works, err);
    if (status != WF_OK)
        wf_cl_chain(guest, NULL);
    guest->wants_first = status == WF_OK && visit->first_event;
    return status;
}

static wf_status end_visit(wf_queue *guest, const wf_visit *visit, wf_error *err) {
    cl_event end = NULL;
    cl_int code = CL_SUCCESS;
    if (guest->chains && guest->wait_count == 1)
        end = guest->waits[--guest->wait_count];
    else
        code = clEnqueueMarkerWithWaitList(guest->queue, guest->wait_count,
                                           guest->wait_count ? guest->waits : NULL, &end);
    wf_cl_chain(guest, NULL);
    guest->lacks_end = code != CL_SUCCESS;
    WF_TRY(wf_cl_check(code, "clEnqueueMarkerWithWaitList", err));
    *wf_cl_last_event(guest) = end;
    if (visit->event) {
        WF_CL(clRetainEvent, end);
        *(cl_event *)visit->event = end;
    }
    return WF_OK;
}

wf_status wf_cl_visit_end(wf_queue *guest, const wf_visit *visit, wf_error *err) {
    cl_event first = guest->first;
    guest->first = NULL;
    if (visit->first_event && !first) {
        end_visit(guest, &(wf_visit){0}, NULL);
        return wf_cl_check(CL_OUT_OF_RESOURCES, "clRetainEvent", err);
    }
    wf_status status = end_visit(guest, visit, err);
    if (status == WF_OK && visit->first_event)
        *(cl_event *)visit->first_event = first;
    else if (first)
        clReleaseEvent(first);
    return status;
}
