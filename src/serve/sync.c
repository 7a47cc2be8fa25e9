#include "serve/sync.h"

#include <stdint.h>
#include <time.h>

void wf_bell_init(wf_bell *bell) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&bell->wake, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&bell->lock, NULL);
    bell->rung = false;
}

void wf_bell_clear(wf_bell *bell) {
    pthread_cond_destroy(&bell->wake);
    pthread_mutex_destroy(&bell->lock);
}

void wf_bell_wait(wf_bell *bell) {
    pthread_mutex_lock(&bell->lock);
    while (!bell->rung)
        pthread_cond_wait(&bell->wake, &bell->lock);
    bell->rung = false;
    pthread_mutex_unlock(&bell->lock);
}

bool wf_bell_wait_until(wf_bell *bell, double time_s) {
    int64_t ns = (int64_t)(time_s * 1e9);
    struct timespec time = {.tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000};
    pthread_mutex_lock(&bell->lock);
    while (!bell->rung && pthread_cond_timedwait(&bell->wake, &bell->lock, &time) == 0)
        continue;
    bool rung = bell->rung;
    bell->rung = false;
    pthread_mutex_unlock(&bell->lock);
    return rung;
}

/* Signals after unlocking, or the thread would wake only to sleep on the lock. */
void wf_bell_ring(wf_bell *bell) {
    pthread_mutex_lock(&bell->lock);
    bell->rung = true;
    pthread_mutex_unlock(&bell->lock);
    pthread_cond_signal(&bell->wake);
}

void wf_callers_init(wf_callers *callers) {
    atomic_init(&callers->inside, 1);
    wf_bell_init(&callers->empty);
}

void wf_callers_enter(wf_callers *callers) {
    callers->inside++;
}

/* Signals under the lock, because the bell is cleared as soon as it is heard. */
void wf_callers_leave(wf_callers *callers) {
    if (--callers->inside)
        return;
    pthread_mutex_lock(&callers->empty.lock);
    callers->empty.rung = true;
    pthread_cond_signal(&callers->empty.wake);
    pthread_mutex_unlock(&callers->empty.lock);
}

void wf_callers_close(wf_callers *callers) {
    wf_callers_leave(callers);
    wf_bell_wait(&callers->empty);
    wf_bell_clear(&callers->empty);
}
