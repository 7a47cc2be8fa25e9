/* Ways for threads to wait for each other. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#define WF_CACHE_LINE 64

/* A thread that a condition variable wakes must still take its lock, and a futex has none. */
#if defined(__linux__) && defined(__LP64__) && !defined(WF_NO_FUTEX)
#define WF_FUTEX
#endif

/* Wakes a group of threads. Ringing wakes only one of them, and that one wakes the rest, so a
 * thread can ring several bells in little time. Start from zero. */
typedef struct wf_bell {
    atomic_uint rings, rings_passed_on;
#ifndef WF_FUTEX
    pthread_mutex_t lock;
    pthread_cond_t wake;
#endif
} wf_bell;

void wf_bell_init(wf_bell *bell);
void wf_bell_clear(wf_bell *bell);

/* Waits until `rings` differs from `heard`. False if wf_seconds reaches `time_s` first, which may
 * be INFINITY. */
bool wf_bell_wait(wf_bell *bell, unsigned heard, double time_s);

/* The bell must outlive this call, which can end after the waits do. It may not ring again until
 * they all have ended. */
void wf_bell_ring(wf_bell *bell);

/* Counts the calls inside an object, so that its destructor can wait for them. */
typedef struct wf_callers {
    atomic_uint inside; /* the owner is one, until it closes them */
    pthread_mutex_t lock;
    pthread_cond_t all_left;
    bool empty;
} wf_callers;

void wf_callers_init(wf_callers *callers);
void wf_callers_enter(wf_callers *callers);

/* The object may be gone when this returns. */
void wf_callers_leave(wf_callers *callers);

/* Waits until all have left, and clears the count. */
void wf_callers_close(wf_callers *callers);
