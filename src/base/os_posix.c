/* For dladdr and sched_getaffinity. NOLINTBEGIN(bugprone-reserved-identifier) */
#define _GNU_SOURCE
/* NOLINTEND(bugprone-reserved-identifier) */

#include "base/os.h"

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach/mach_time.h>
#endif

static double read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static struct timespec to_timespec(double seconds) {
    int64_t ns = seconds > 0 ? (int64_t)(seconds * 1e9) : 0;
    return (struct timespec){.tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000};
}

double wf_seconds(void) {
    return read_clock(CLOCK_MONOTONIC);
}

double wf_cpu_seconds(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

double wf_opencl_tick_s(void) {
#ifdef __APPLE__
    mach_timebase_info_data_t tick;
    if (mach_timebase_info(&tick) == KERN_SUCCESS)
        return 1e-9 * tick.numer / tick.denom;
#endif
    return 1e-9;
}

void wf_sleep(double seconds) {
    struct timespec span = to_timespec(seconds);
    nanosleep(&span, NULL);
}

uint32_t wf_usable_cores(void) {
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (uint32_t)CPU_COUNT(&allowed);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (uint32_t)online : 1;
}

bool wf_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return started;
}

static uint32_t forks; /* changes only in a new child, which has one thread */

static void count_fork(void) {
    forks++;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

uint32_t wf_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return forks;
}

#ifdef __APPLE__ /* which cannot choose a condition variable's clock */
void wf_timed_cond_init(pthread_cond_t *cond) {
    pthread_cond_init(cond, NULL);
}

void wf_timed_cond_wait(pthread_cond_t *cond, pthread_mutex_t *lock, double time_s) {
    struct timespec span = to_timespec(time_s - wf_seconds());
    pthread_cond_timedwait_relative_np(cond, lock, &span);
}
#else
void wf_timed_cond_init(pthread_cond_t *cond) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

void wf_timed_cond_wait(pthread_cond_t *cond, pthread_mutex_t *lock, double time_s) {
    struct timespec until = to_timespec(time_s);
    pthread_cond_timedwait(cond, lock, &until);
}
#endif

void *wf_aligned_alloc(size_t alignment, size_t bytes) {
    return aligned_alloc(alignment, bytes);
}

void wf_aligned_free(void *memory) {
    free(memory);
}

void *wf_library_open(const char *file) {
    return dlopen(file, RTLD_NOW | RTLD_LOCAL);
}

void *wf_library_symbol(void *library, const char *name) {
    return dlsym(library, name);
}

void wf_library_error(const char *file, char *out, size_t size) {
    const char *reason = dlerror(); /* which names the file */
    snprintf(out, size, "%s", reason ? reason : file);
}

void wf_library_close(void *library) {
    dlclose(library);
}

bool wf_library_path(const void *address, char *out, size_t size) {
    Dl_info found;
    return dladdr(address, &found) && (size_t)snprintf(out, size, "%s", found.dli_fname) < size;
}
