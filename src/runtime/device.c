#include "runtime/device.h"

#include <stdio.h>
#include <string.h>

static wf_status new_device(const wf_found *found, wf_device **out, wf_error *err) {
    wf_device *device = *out = calloc(1, sizeof *device);
    if (!device)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a device");
    atomic_init(&device->references, 1);
    device->forks = wf_forks();
    pthread_mutex_init(&device->lock, NULL);
    pthread_cond_init(&device->kernel_settled, NULL);
    device->found = *found;
    device->backend = found->backend;
    return WF_OK;
}

static wf_status keep_if_ok(wf_status status, wf_device *device, wf_device **out) {
    if (status != WF_OK) {
        wf_device_destroy(device);
        return status;
    }
    wf_found_describe(&device->found);
    if (device->backend)
        device->backend->describe_compiler(device->context, &device->compiler);
    *out = device;
    return WF_OK;
}

wf_status wf_device_open(const char *id, wf_device **out, wf_error *err) {
    if (!out)
        return wf_fail(err, WF_INVALID, "wf_device_open: `out` is NULL");
    *out = NULL;
    wf_found found;
    wf_device *device;
    WF_TRY(wf_find_device(id && strcmp(id, "auto") == 0 ? NULL : id, &found, err));
    WF_TRY(new_device(&found, &device, err));
    wf_status status =
        found.backend ? found.backend->open(found.index, &device->context, err) : WF_OK;
    if (status != WF_OK)
        wf_error_prefix(err, "opening %s", found.id);
    return keep_if_ok(status, device, out);
}

wf_status wf_device_adopt(const wf_backend *backend, const char *api, void *native_context,
                          void *native_device, wf_device **out, wf_error *err) {
    wf_device *device;
    WF_TRY(wf_claim_driver(api, err));
    WF_TRY(new_device(&(wf_found){.backend = backend}, &device, err));
    wf_found *found = &device->found;
    wf_status status = backend->adopt(native_context, native_device, &device->context, &found->desc,
                                      &found->index, err);
    wf_recognise_card(&found->desc);
    if (found->index == UINT32_MAX)
        snprintf(found->id, sizeof found->id, "%s:adopted", api);
    else
        snprintf(found->id, sizeof found->id, "%s:%u", api, found->index);
    return keep_if_ok(status, device, out);
}

wf_status wf_check_api(const wf_device *device, const char *api, wf_error *err) {
    if (strncmp(device->found.id, api, strlen(api)) != 0)
        return wf_fail(err, WF_INVALID, "this call is for %s devices, not for %s", api,
                       device->found.id);
    return WF_OK;
}

wf_device *wf_device_retain(wf_device *device) {
    atomic_fetch_add(&device->references, 1);
    return device;
}

void wf_device_destroy(wf_device *device) {
    if (!device || wf_device_check_fork(device, NULL) != WF_OK ||
        atomic_fetch_sub(&device->references, 1) > 1)
        return;
    for (uint32_t i = 0; i < device->kernels.count; i++)
        device->backend->kernel_destroy(device->kernels.at[i].kernel);
    if (device->backend)
        device->backend->close(device->context);
    pthread_cond_destroy(&device->kernel_settled);
    pthread_mutex_destroy(&device->lock);
    free(device->kernels.at);
    free(device);
}

const wf_device_info *wf_device_get_info(const wf_device *device) {
    return device ? &device->found.info : NULL;
}
