#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): for syscall */

#include "serve/sync.h"

#include "base/base.h"

#include <limits.h>
#include <math.h>
#include <time.h>

#ifdef WF_FUTEX
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void wf_bell_init(wf_bell *bell) {
    (void)bell;
}

void wf_bell_clear(wf_bell *bell) {
    (void)bell;
}

static void doze(wf_bell *bell, unsigned heard, double time_s) {
    int64_t ns = isfinite(time_s) ? (int64_t)(time_s * 1e9) : 0;
    struct timespec until = {.tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000};
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT_BITSET_PRIVATE, heard,
            isfinite(time_s) ? &until : NULL, NULL, FUTEX_BITSET_MATCH_ANY);
}

static void wake(wf_bell *bell, bool all) {
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, all ? INT_MAX : 1, NULL, NULL, 0);
}
#else
void wf_bell_init(wf_bell *bell) {
    wf_timed_cond_init(&bell->wake);
    pthread_mutex_init(&bell->lock, NULL);
}

void wf_bell_clear(wf_bell *bell) {
    pthread_cond_destroy(&bell->wake);
    pthread_mutex_destroy(&bell->lock);
}

static void doze(wf_bell *bell, unsigned heard, double time_s) {
    pthread_mutex_lock(&bell->lock);
    if (bell->rings == heard && isfinite(time_s))
        wf_timed_cond_wait(&bell->wake, &bell->lock, time_s);
    else if (bell->rings == heard)
        pthread_cond_wait(&bell->wake, &bell->lock);
    pthread_mutex_unlock(&bell->lock);
}

/* Once the lock has been free, whoever missed the ring is asleep. */
static void wake(wf_bell *bell, bool all) {
    pthread_mutex_lock(&bell->lock);
    pthread_mutex_unlock(&bell->lock);
    if (all)
        pthread_cond_broadcast(&bell->wake);
    else
        pthread_cond_signal(&bell->wake);
}
#endif

bool wf_bell_wait(wf_bell *bell, unsigned heard, double time_s) {
    while (bell->rings == heard) {
        if (isfinite(time_s) && wf_seconds() >= time_s)
            return false;
        doze(bell, heard, time_s);
    }
    if (atomic_exchange(&bell->rings_passed_on, heard + 1) != heard + 1)
        wake(bell, true);
    return true;
}

void wf_bell_ring(wf_bell *bell) {
    bell->rings++;
    wake(bell, false);
}

void wf_callers_init(wf_callers *callers) {
    atomic_init(&callers->inside, 1);
    pthread_mutex_init(&callers->lock, NULL);
    pthread_cond_init(&callers->all_left, NULL);
    callers->empty = false;
}

void wf_callers_enter(wf_callers *callers) {
    callers->inside++;
}

void wf_callers_leave(wf_callers *callers) {
    if (--callers->inside)
        return;
    pthread_mutex_lock(&callers->lock);
    callers->empty = true;
    pthread_cond_signal(&callers->all_left);
    pthread_mutex_unlock(&callers->lock);
}

void wf_callers_close(wf_callers *callers) {
    wf_callers_leave(callers);
    pthread_mutex_lock(&callers->lock);
    while (!callers->empty)
        pthread_cond_wait(&callers->all_left, &callers->lock);
    pthread_mutex_unlock(&callers->lock);
    pthread_cond_destroy(&callers->all_left);
    pthread_mutex_destroy(&callers->lock);
}
