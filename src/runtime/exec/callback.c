/* A thread for each net that waits for batches and calls back. The drivers' own callbacks would not
 * do: they may not call the driver, so they could not submit the next batch. */
#include "runtime/exec/slot.h"

/* Called and left with the net's lock held. */
static void serve_first(wf_net *net) {
    wf_callbacks *callbacks = &net->callbacks;
    wf_slot *slot = callbacks->first;
    wf_done_fn done = slot->done;
    void *user = slot->done_user;
    callbacks->first = slot->next_due;
    pthread_mutex_unlock(&net->lock);
    wf_error failure;
    wf_status status = wf_slot_await(slot, &failure);

    pthread_mutex_lock(&net->lock);
    bool release = slot->release_due;
    slot->release_due = false;
    slot->callback_due = false;
    callbacks->running = slot;
    pthread_mutex_unlock(&net->lock);
    done(user, slot, status == WF_OK ? NULL : &failure);
    if (release && callbacks->running) /* or else the callback has released it itself */
        wf_slot_release(slot);

    pthread_mutex_lock(&net->lock);
    callbacks->running = NULL;
    pthread_cond_broadcast(&callbacks->changed);
}

static void *serve(void *argument) {
    wf_net *net = argument;
    pthread_mutex_lock(&net->lock);
    while (net->callbacks.first || !net->callbacks.closing) {
        if (net->callbacks.first)
            serve_first(net);
        else
            pthread_cond_wait(&net->callbacks.changed, &net->lock);
    }
    pthread_mutex_unlock(&net->lock);
    return NULL;
}

static wf_status ensure_thread(wf_net *net, wf_error *err) {
    wf_callbacks *callbacks = &net->callbacks;
    pthread_mutex_lock(&net->lock);
    bool closing = callbacks->closing;
    bool started = callbacks->started =
        callbacks->started || (!closing && wf_thread_start(&callbacks->thread, serve, net));
    pthread_mutex_unlock(&net->lock);
    if (closing)
        return wf_fail(err, WF_INVALID, "the net is being destroyed");
    return started ? WF_OK : wf_fail(err, WF_NO_MEMORY, "cannot start the thread for callbacks");
}

wf_status wf_slot_submit_callback(wf_slot *slot, uint32_t batch, wf_done_fn done, void *user,
                                  wf_error *err) {
    WF_TRY(wf_slot_check(slot, batch, err));
    if (!done)
        return wf_fail(err, WF_INVALID, "wf_slot_submit_callback: `done` is NULL");
    if (slot->released) /* or a chain of callbacks could keep it for ever */
        return wf_fail(err, WF_INVALID, "the slot has been released");
    wf_net *net = slot->net;
    WF_TRY(ensure_thread(net, err));
    WF_TRY(wf_slot_submit(slot, batch, err));

    wf_callbacks *callbacks = &net->callbacks;
    pthread_mutex_lock(&net->lock);
    slot->callback_due = true;
    slot->done = done;
    slot->done_user = user;
    slot->next_due = NULL;
    *(callbacks->first ? &callbacks->last->next_due : &callbacks->first) = slot;
    callbacks->last = slot;
    pthread_cond_broadcast(&callbacks->changed);
    pthread_mutex_unlock(&net->lock);
    return WF_OK;
}

void wf_slot_release(wf_slot *slot) {
    if (!slot || wf_device_check_fork(slot->net->device, NULL) != WF_OK)
        return;
    wf_net *net = slot->net;
    wf_callbacks *callbacks = &net->callbacks;
    pthread_mutex_lock(&net->lock);
    slot->released = true;
    if (callbacks->running == slot && pthread_equal(callbacks->thread, pthread_self()))
        callbacks->running = NULL; /* whoever borrows it next need not wait for this callback */
    while (callbacks->running == slot && !slot->callback_due)
        pthread_cond_wait(&callbacks->changed, &net->lock);
    bool later = slot->release_due = slot->callback_due;
    pthread_mutex_unlock(&net->lock);
    if (!later)
        wf_slot_give_back(slot, false);
}

void wf_stop_callbacks(wf_net *net) {
    pthread_mutex_lock(&net->lock);
    bool started = net->callbacks.started;
    net->callbacks.closing = true;
    pthread_cond_broadcast(&net->callbacks.changed);
    pthread_mutex_unlock(&net->lock);
    if (started)
        pthread_join(net->callbacks.thread, NULL);
}
