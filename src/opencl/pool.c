/* Keeps freed buffers for the next request of the same size. */
#include "opencl/opencl.h"

#include <string.h>

static void forget_guest(wf_context *context, uint32_t index) {
    cl_event *events = context->left_by_guests.at;
    clReleaseEvent(events[index]);
    events[index] = events[--context->left_by_guests.count];
}

/* Drops the events that have ended, and says whether any is left. */
static bool guests_still_work(wf_context *context) {
    for (uint32_t i = context->left_by_guests.count; i-- > 0;)
        if (!wf_cl_may_run(context->left_by_guests.at[i]))
            forget_guest(context, i);
    return context->left_by_guests.count;
}

void wf_cl_leave_behind(wf_context *context, cl_event event) {
    if (!wf_cl_may_run(event)) {
        clReleaseEvent(event);
        return;
    }
    pthread_mutex_lock(&context->lock);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
    bool listed = wf_list_append(&context->left_by_guests, event);
    pthread_mutex_unlock(&context->lock);
    if (!listed) {
        wf_cl_await(event);
        clReleaseEvent(event);
    }
}

/* The event stays listed meanwhile, so that other threads wait for it too. */
static void await_first_guest(wf_context *context) {
    cl_event event = context->left_by_guests.at[0];
    bool retained = clRetainEvent(event) == CL_SUCCESS;
    if (retained)
        pthread_mutex_unlock(&context->lock);
    wf_cl_await(event);
    if (retained)
        pthread_mutex_lock(&context->lock);
    if (context->left_by_guests.count && context->left_by_guests.at[0] == event)
        forget_guest(context, 0);
    if (retained)
        clReleaseEvent(event);
}

void wf_cl_settle(wf_context *context) {
    pthread_mutex_lock(&context->lock);
    while (context->left_by_guests.count)
        await_first_guest(context);
    pthread_mutex_unlock(&context->lock);
}

static cl_mem remove_spare(wf_context *context, uint32_t index) {
    wf_buffer *spare = &context->spare.at[index];
    cl_mem memory = spare->native;
    memmove(spare, spare + 1, (--context->spare.count - index) * sizeof *spare);
    return memory;
}

static cl_mem take_spare(wf_context *context, size_t bytes) {
    cl_mem memory = NULL;
    pthread_mutex_lock(&context->lock);
    uint32_t count = guests_still_work(context) ? 0 : context->spare.count;
    for (uint32_t i = 0; i < count && !memory; i++)
        if (context->spare.at[i].bytes == bytes)
            memory = remove_spare(context, i);
    pthread_mutex_unlock(&context->lock);
    return memory;
}

static bool keep_spare(wf_context *context, wf_buffer buffer) {
    if (buffer.bytes > WF_POOL_KEEPS_BYTES)
        return false;
    pthread_mutex_lock(&context->lock);
    size_t total = buffer.bytes;
    for (uint32_t i = 0; i < context->spare.count; i++)
        total += context->spare.at[i].bytes;
    while (total > WF_POOL_KEEPS_BYTES) {
        total -= context->spare.at[0].bytes;
        clReleaseMemObject(remove_spare(context, 0));
    }
    bool kept = wf_list_append(&context->spare, buffer);
    pthread_mutex_unlock(&context->lock);
    return kept;
}

/* The driver keeps a released buffer for as long as commands use it, so nothing waits here. */
bool wf_cl_drop_spares(wf_context *context) {
    pthread_mutex_lock(&context->lock);
    bool had_any = context->spare.count;
    while (context->spare.count)
        clReleaseMemObject(context->spare.at[--context->spare.count].native);
    pthread_mutex_unlock(&context->lock);
    return had_any;
}

bool wf_cl_made_room(wf_context *context, cl_int code) {
    return (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
            code == CL_OUT_OF_HOST_MEMORY) &&
           wf_cl_drop_spares(context);
}

void wf_cl_empty_pool(wf_context *context) {
    wf_cl_drop_spares(context);
    for (uint32_t i = 0; i < context->left_by_guests.count; i++)
        clReleaseEvent(context->left_by_guests.at[i]);
    free(context->spare.at);
    free(context->left_by_guests.at);
}

cl_mem wf_cl_create_buffer(wf_context *context, cl_mem_flags flags, size_t bytes, void *host,
                           cl_int *code) {
    cl_mem memory;
    do
        memory = clCreateBuffer(context->context, flags, bytes, host, code);
    while (wf_cl_made_room(context, *code));
    return memory;
}

wf_status wf_cl_alloc(wf_context *context, size_t bytes, wf_buffer **out, wf_error *err) {
    cl_int code = CL_SUCCESS;
    cl_mem memory = take_spare(context, bytes);
    if (!memory)
        memory = wf_cl_create_buffer(context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    return wf_cl_own((wf_buffer){context, memory, bytes, WF_BUFFER_POOLED}, code, "clCreateBuffer",
                     out, err);
}

void wf_cl_free(wf_buffer *buffer) {
    if (!buffer)
        return;
    if (buffer->kind == WF_BUFFER_SVM)
        wf_svm.free(buffer->context->context, buffer->native);
    else if (buffer->kind == WF_BUFFER_OWNED ||
             (buffer->kind == WF_BUFFER_POOLED && !keep_spare(buffer->context, *buffer)))
        clReleaseMemObject(buffer->native);
    free(buffer);
}
