/* Ways for threads to wait for each other, on POSIX threads and C11 atomics alone. */
#ifndef WF_SYNC_H
#define WF_SYNC_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#define WF_CACHE_LINE 64

/* One thread rings and one waits, in either order. Each wait uses up one ring. */
typedef struct wf_bell {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool rung;
} wf_bell;

void wf_bell_init(wf_bell *bell);
void wf_bell_clear(wf_bell *bell);
void wf_bell_wait(wf_bell *bell);

/* False if wf_seconds reaches `time_s` first. */
bool wf_bell_wait_until(wf_bell *bell, double time_s);

/* The bell must outlive this call, which can end after the wait does. */
void wf_bell_ring(wf_bell *bell);

/* Counts the calls inside an object, so that its destructor can wait for them. */
typedef struct wf_callers {
    atomic_uint inside; /* the owner is one, until it closes them */
    wf_bell empty;
} wf_callers;

void wf_callers_init(wf_callers *callers);
void wf_callers_enter(wf_callers *callers);

/* The object may be gone when this returns. */
void wf_callers_leave(wf_callers *callers);

/* Waits until all have left, and clears the count. */
void wf_callers_close(wf_callers *callers);

#endif
