#include "base/os.h"

#include "base/files.h"
#include "base/wide.h"

#include <malloc.h>

#define HIGH_RESOLUTION_TIMER 2 /* from Windows 10 1803 on; others wake every 16 ms */
#define TICKS_PER_SECOND 1e7

double wf_seconds(void) {
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
}

static double to_seconds(FILETIME time) {
    return (double)((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) / TICKS_PER_SECOND;
}

double wf_cpu_seconds(void) {
    FILETIME created, ended, kernel = {0}, user = {0};
    GetProcessTimes(GetCurrentProcess(), &created, &ended, &kernel, &user);
    return to_seconds(kernel) + to_seconds(user);
}

double wf_opencl_tick_s(void) {
    return 1e-9;
}

void wf_sleep(double seconds) {
    if (seconds <= 0)
        return;
    LARGE_INTEGER relative = {.QuadPart = -(LONGLONG)(seconds * TICKS_PER_SECOND)};
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION_TIMER, TIMER_ALL_ACCESS);
    if (timer && SetWaitableTimer(timer, &relative, 0, NULL, NULL, FALSE))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep((DWORD)(seconds * 1e3));
    if (timer)
        CloseHandle(timer);
}

uint32_t wf_usable_cores(void) {
    DWORD_PTR allowed = 0, all;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    /* The mask is empty if the process spans several groups of 64 processors. */
    return allowed ? (uint32_t)__builtin_popcountll(allowed)
                   : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

bool wf_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    return pthread_create(thread, NULL, run, argument) == 0;
}

uint32_t wf_forks(void) {
    return 0;
}

void wf_timed_cond_init(pthread_cond_t *cond) {
    pthread_cond_init(cond, NULL);
}

void wf_timed_cond_wait(pthread_cond_t *cond, pthread_mutex_t *lock, double time_s) {
    int64_t ns = (int64_t)((time_s - wf_seconds()) * 1e9);
    struct timespec span = {.tv_sec = ns / 1000000000, .tv_nsec = (long)(ns % 1000000000)};
    if (ns > 0)
        pthread_cond_timedwait_relative_np(cond, lock, &span);
}

void *wf_aligned_alloc(size_t alignment, size_t bytes) {
    return _aligned_malloc(bytes, alignment);
}

void wf_aligned_free(void *memory) {
    _aligned_free(memory);
}

/* Unlike the default search, this one leaves out the working folder, where downloads may lie. A
 * library that is named by its whole path finds those that it needs beside itself. */
void *wf_library_open(const char *file) {
    wf_wide_path wide;
    DWORD where = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS |
                  (wf_root_bytes(file) ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
    return wf_widen(file, wide) ? LoadLibraryExW(wide, NULL, where) : NULL;
}

void *wf_library_symbol(void *library, const char *name) {
    return (void *)GetProcAddress(library, name);
}

void wf_library_error(const char *file, char *out, size_t size) {
    DWORD code = GetLastError();
    if (code == ERROR_MOD_NOT_FOUND)
        snprintf(out, size, "%s, or a library that it needs, was not found", file);
    else if (code == ERROR_PROC_NOT_FOUND)
        snprintf(out, size, "%s lacks a function that is needed", file);
    else
        snprintf(out, size, "%s: Windows error %lu", file, code);
}

void wf_library_close(void *library) {
    FreeLibrary(library);
}

bool wf_library_path(const void *address, char *out, size_t size) {
    HMODULE module;
    wf_wide_path wide;
    DWORD how =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    if (!GetModuleHandleExW(how, address, &module))
        return false;
    DWORD length = GetModuleFileNameW(module, wide, WF_PATH_BYTES);
    return length && length < WF_PATH_BYTES && wf_narrow(wide, out, size);
}
