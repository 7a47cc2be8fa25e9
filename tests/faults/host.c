/* Stands in front of the C library, by the linker's --wrap. */
#include "faults/machine.h"

#include "runtime/compile/source.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <zlib.h>

static bool refuses(const char *call) {
    machine_lock();
    bool refused = fault_at(FAULT_HOST, call);
    machine_unlock();
    if (refused)
        errno = ENOMEM;
    return refused;
}

static void *note(void *made, const char *call) {
    machine_lock();
    if (made)
        ledger_add(made, call);
    machine_unlock();
    return made;
}

/* The ledger lacks what the C library allocated by itself. */
static void forget(const void *object) {
    machine_lock();
    if (object && ledger_remove(object))
        check_unused(object, NULL, "free");
    machine_unlock();
}

#define ALLOCATOR(type, name, parameters, arguments)                                               \
    type *__wrap_##name parameters {                                                               \
        return refuses(#name) ? NULL : note(__real_##name arguments, #name);                       \
    }

void *__real_malloc(size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);
char *__real_strdup(const char *text);
char *__real_strndup(const char *text, size_t length);

ALLOCATOR(void, malloc, (size_t bytes), (bytes))
ALLOCATOR(void, calloc, (size_t count, size_t bytes), (count, bytes))
ALLOCATOR(void, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
ALLOCATOR(char, strdup, (const char *text), (text))
ALLOCATOR(char, strndup, (const char *text, size_t length), (text, length))

void *__real_realloc(void *old, size_t bytes);
void *__wrap_realloc(void *old, size_t bytes) {
    if (refuses("realloc"))
        return NULL;
    forget(old);
    return note(__real_realloc(old, bytes), "realloc");
}

void __wrap_free(void *memory) {
    forget(memory);
    __real_free(memory);
}

static void *zlib_allocate(void *user, unsigned count, unsigned bytes) {
    return __wrap_calloc(count, bytes);
}

static void zlib_free(void *user, void *memory) {
    __wrap_free(memory);
}

int __real_inflateInit2_(z_stream *stream, int bits, const char *version, int size);
int __wrap_inflateInit2_(z_stream *stream, int bits, const char *version, int size) {
    stream->zalloc = zlib_allocate;
    stream->zfree = zlib_free;
    return __real_inflateInit2_(stream, bits, version, size);
}

typedef void *thread_fn(void *);

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *how, thread_fn *run, void *user);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *how, thread_fn *run,
                          void *user) {
    int code = refuses("pthread_create") ? EAGAIN : __real_pthread_create(thread, how, run, user);
    if (!code)
        note((void *)*thread, "pthread_create");
    return code;
}

int __real_pthread_join(pthread_t thread, void **result);
int __wrap_pthread_join(pthread_t thread, void **result) {
    forget((void *)thread);
    return __real_pthread_join(thread, result);
}

wf_status __real_wf_kernel_source(const wf_kernel_spec *spec, char **out, wf_error *err);
wf_status __wrap_wf_kernel_source(const wf_kernel_spec *spec, char **out, wf_error *err) {
    if (mock_card.real_sources)
        return __real_wf_kernel_source(spec, out, err);
    *out = note(__real_strdup(spec->defines), "a kernel's source");
    return WF_OK;
}

double __real_wf_seconds(void);
double __wrap_wf_seconds(void) {
    static double fast;
    return mock_card.fast_clock ? fast += 0.02 : __real_wf_seconds();
}

/* The CUDA module and the mocks of the vendors' libraries are part of this program. */
void *__real_dlopen(const char *file, int flags);
void *__wrap_dlopen(const char *file, int flags) {
    const char *const ours[] = {"libwinofuse-cuda", "libcuda", "libnvrtc", "libcublas",
                                "libclblast"};
    for (size_t i = 0; i < WF_COUNT(ours); i++)
        if (strstr(file, ours[i]))
            return __real_dlopen(NULL, flags);
    return __real_dlopen(file, flags);
}
