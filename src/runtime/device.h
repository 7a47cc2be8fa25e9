/* An open device, with the kernels that have been compiled for it. */
#pragma once

#include "runtime/backend.h"

#include <pthread.h>
#include <stdatomic.h>

/* A device as enumeration finds it. `info` points into the same struct. */
typedef struct wf_found {
    const wf_backend *backend; /* NULL for the reference */
    uint32_t index;
    char id[24];
    wf_device_desc desc;
    wf_device_info info;
} wf_found;

typedef struct wf_compiled {
    wf_kernel_spec spec;
    wf_kernel *kernel; /* NULL while a thread builds it */
} wf_compiled;

struct wf_device {
    atomic_uint references;
    uint32_t forks;
    atomic_size_t held_bytes; /* by its nets and runners */
    wf_found found;
    const wf_backend *backend;
    wf_context *context;
    wf_compiler compiler;
    pthread_mutex_t lock; /* of `kernels` */
    pthread_cond_t kernel_settled;
    WF_LIST(wf_compiled) kernels;
};

static inline wf_status wf_device_check_fork(const wf_device *device, wf_error *err) {
    return wf_check_fork(device->forks, err);
}

/* A device on an application's context of `api`, which is "opencl" or "cuda". */
wf_status wf_device_adopt(const wf_backend *backend, const char *api, void *native_context,
                          void *native_device, wf_device **out, wf_error *err);

/* Refuses a device of any other API. */
wf_status wf_check_api(const wf_device *device, const char *api, wf_error *err);

/* Adds a reference, which wf_device_destroy drops. */
wf_device *wf_device_retain(wf_device *device);

/* ---- kernels.c ---- */

/* Builds a kernel, unless that was done before. The device owns it. The folder may be NULL. */
wf_status wf_device_kernel(wf_device *device, const wf_kernel_spec *spec, const char *cache_folder,
                           wf_kernel **out, wf_error *err);

/* NULL unless it is built already. */
wf_kernel *wf_device_ready_kernel(wf_device *device, const wf_kernel_spec *spec);

/* ---- cards.c ---- */

/* Corrects and completes what a backend has said of a device. */
void wf_recognise_card(wf_device_desc *desc);

bool wf_is_faster(const wf_device_desc *a, const wf_device_desc *b);

/* Whether two drivers offer the same GPU. Without addresses, only those of two APIs are matched. */
bool wf_same_card(const wf_device_desc *a, const wf_device_desc *b);

/* ---- discover.c ---- */

/* Finds the device of that id, asking no other API; or with NULL, the fastest. */
wf_status wf_find_device(const char *id, wf_found *out, wf_error *err);

/* Notes that this process uses the API's driver, or refuses if a parent process has. */
wf_status wf_claim_driver(const char *api, wf_error *err);

/* Points `info` at the struct's own strings. */
void wf_found_describe(wf_found *found);

/* ---- transfer.c ---- */

/* Replaces AUTO by the device's default, and refuses a mode that it lacks. */
wf_status wf_resolve_transfer(const wf_device *device, uint32_t *transfer, wf_error *err);

/* ---- ceilings.c ---- */

wf_kernel_spec wf_ceiling_kernel(bool copy, uint32_t ptx, uint32_t group);

/* ---- cuda_module.c ---- */

wf_status wf_load_cuda_module(const wf_backend **out, wf_error *err);
