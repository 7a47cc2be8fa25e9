/* Gets one kernel for a device: from those that it has, from the cache, or from the compiler. */
#include "runtime/compile/cache.h"
#include "runtime/compile/source.h"
#include "runtime/device.h"

/* Raise it when the layout of an entry changes, or what a backend does to a binary. */
#define CACHE_FORMAT 1

static wf_status through_cache(const wf_device *device, const wf_kernel_spec *spec,
                               const char *source, const char *folder, const char *key,
                               wf_kernel **out, wf_error *err) {
    wf_binary binary = {0};
    bool loaded = wf_cache_read(folder, key, &binary) &&
                  device->backend->load(device->context, spec, &binary, out, NULL) == WF_OK;
    free(binary.data);
    if (loaded)
        return WF_OK;
    binary = (wf_binary){0};
    wf_status status = device->backend->compile(device->context, spec, source, &binary, out, err);
    if (status == WF_OK && binary.bytes)
        wf_cache_write(folder, key, &binary);
    free(binary.data);
    return status;
}

static wf_status build(const wf_device *device, const wf_kernel_spec *spec, const char *folder,
                       wf_kernel **out, wf_error *err) {
    char *source;
    WF_TRY(wf_kernel_source(spec, &source, err));
    wf_text key = {0};
    if (folder && device->compiler.worth_caching)
        wf_text_printf(&key, "winofuse %s, cache format %d\n%s\n%s\n%s\nkernel %s\n%s", WF_VERSION,
                       CACHE_FORMAT, device->found.desc.name, device->found.desc.driver,
                       device->compiler.identity, spec->name, source);
    wf_status status =
        key.chars ? through_cache(device, spec, source, folder, key.chars, out, err)
                  : device->backend->compile(device->context, spec, source, NULL, out, err);
    free(key.chars);
    free(source);
    return status;
}

static wf_status build_in_turn(const wf_device *device, const wf_kernel_spec *spec,
                               const char *folder, wf_kernel **out, wf_error *err) {
    /* A compiler's state belongs to the process, not to a device. */
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    if (device->compiler.parallel)
        return build(device, spec, folder, out, err);
    pthread_mutex_lock(&turn);
    wf_status status = build(device, spec, folder, out, err);
    pthread_mutex_unlock(&turn);
    return status;
}

/* Hold the device's lock. */
static wf_compiled *find(const wf_device *device, const wf_kernel_spec *spec) {
    for (uint32_t i = 0; i < device->kernels.count; i++)
        if (wf_same_kernel(&device->kernels.at[i].spec, spec))
            return &device->kernels.at[i];
    return NULL;
}

/* Gives the kernel, if need be once another thread has built it; or NULL, and the duty to. */
static wf_status claim(wf_device *device, const wf_kernel_spec *spec, wf_kernel **out,
                       wf_error *err) {
    const wf_compiled *known, claimed = {.spec = *spec};
    pthread_mutex_lock(&device->lock);
    while ((known = find(device, spec)) && !known->kernel)
        pthread_cond_wait(&device->kernel_settled, &device->lock);
    *out = known ? known->kernel : NULL;
    bool listed = known || wf_list_append(&device->kernels, claimed);
    pthread_mutex_unlock(&device->lock);
    return listed ? WF_OK : wf_fail(err, WF_NO_MEMORY, "out of memory for the list of kernels");
}

/* After a failure, whoever waits tries for itself, and so gets an error of its own. */
static void settle(wf_device *device, const wf_kernel_spec *spec, wf_kernel *kernel) {
    pthread_mutex_lock(&device->lock);
    wf_compiled *claimed = find(device, spec);
    if (kernel)
        claimed->kernel = kernel;
    else
        *claimed = device->kernels.at[--device->kernels.count];
    pthread_cond_broadcast(&device->kernel_settled);
    pthread_mutex_unlock(&device->lock);
}

wf_status wf_device_kernel(wf_device *device, const wf_kernel_spec *spec, const char *cache_folder,
                           wf_kernel **out, wf_error *err) {
    WF_TRY(claim(device, spec, out, err));
    if (*out)
        return WF_OK;
    wf_status status = build_in_turn(device, spec, cache_folder, out, err);
    settle(device, spec, *out);
    return status;
}

wf_kernel *wf_device_ready_kernel(wf_device *device, const wf_kernel_spec *spec) {
    pthread_mutex_lock(&device->lock);
    const wf_compiled *known = find(device, spec);
    wf_kernel *kernel = known ? known->kernel : NULL;
    pthread_mutex_unlock(&device->lock);
    return kernel;
}
