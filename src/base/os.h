/* Clocks, threads, memory and libraries. With files.h and program.h, this is all that differs
 * between systems; each has one source for POSIX and one for Windows. They need nothing else of the
 * library, so the program uses them too. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32)
#define WF_BY_SYSTEM(unix, apple, windows) windows
#elif defined(__APPLE__)
#define WF_BY_SYSTEM(unix, apple, windows) apple
#else
#define WF_BY_SYSTEM(unix, apple, windows) unix
#endif

/* To MinGW's GCC, `printf` means Microsoft's formats, though its own functions take C's. */
#if defined(_WIN32) && !defined(__clang__)
#define WF_PRINTF(format_at, args_at) __attribute__((format(gnu_printf, format_at, args_at)))
#else
#define WF_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#endif

/* On a clock that never goes back. */
double wf_seconds(void);

/* That all threads of the process have used. */
double wf_cpu_seconds(void);

/* The unit of an event's times: a nanosecond, but Apple's framework counts in the system's ticks.
 */
double wf_opencl_tick_s(void);

void wf_sleep(double seconds);

/* Those that this process may run on; at least 1. */
uint32_t wf_usable_cores(void);

/* Signals are the application's, so the new thread takes none. */
bool wf_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* How many forks lie between this process and the one that first called this. */
uint32_t wf_forks(void);

/* A condition variable whose waits can end at a time of wf_seconds. */
void wf_timed_cond_init(pthread_cond_t *cond);
void wf_timed_cond_wait(pthread_cond_t *cond, pthread_mutex_t *lock, double time_s);

/* `bytes` is a multiple of `alignment`. On Windows, free cannot release it. */
void *wf_aligned_alloc(size_t alignment, size_t bytes);
void wf_aligned_free(void *memory);

/* These two give NULL on failure, and wf_library_error then gives the reason. */
void *wf_library_open(const char *file);
void *wf_library_symbol(void *library, const char *name);
void wf_library_error(const char *file, char *out, size_t size);
void wf_library_close(void *library);

/* The file of the library or program that holds `address`. */
bool wf_library_path(const void *address, char *out, size_t size);
