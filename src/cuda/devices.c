/* Loads the driver, and finds, opens and adopts CUDA devices. */
#include "cuda/module.h"

#include "base/driver.h"
#include "cuda/nvrtc.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

wf_cuda_driver wf_cu;
static wf_error load_failure;

wf_status wf_cu_check(CUresult code, const char *call, wf_error *err) {
    if (code == CUDA_SUCCESS)
        return WF_OK;
    const char *meaning = NULL;
    wf_cu.cuGetErrorString(code, &meaning);
    wf_status status = code == CUDA_ERROR_OUT_OF_MEMORY ? WF_NO_MEMORY : WF_DRIVER;
    wf_error_set(err, status, (int32_t)code, "%s failed with CUDA error %d (%s)", call, (int)code,
                 meaning ? meaning : "unknown");
    return status;
}

void wf_cu_enter(const wf_context *context) {
    wf_cu.cuCtxPushCurrent(context->context);
}

CUresult wf_cu_leave(CUresult code) {
    CUcontext ours;
    wf_cu.cuCtxPopCurrent(&ours);
    return code;
}

#define SYMBOL(function) {WF_NAME_OF(function), &wf_cu.function},

static void load(void) {
    const char *const files[] = {"libcuda.so.1", NULL};
    const wf_symbol symbols[] = {WF_DRIVER_FUNCTIONS(SYMBOL)};
    if (wf_load_library(files, symbols, WF_COUNT(symbols), &load_failure) != WF_OK)
        wf_error_prefix(&load_failure, "no NVIDIA driver for CUDA %d", CUDA_VERSION / 1000);
    else if (wf_cu_check(wf_cu.cuInit(0), "cuInit", &load_failure) == WF_OK)
        wf_nvrtc_load(&load_failure);
}

static uint32_t attribute(CUdevice device, CUdevice_attribute name) {
    int value = 0;
    wf_cu.cuDeviceGetAttribute(&value, name, device);
    return (uint32_t)value;
}

static uint32_t capability_of(CUdevice device) {
    return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

static void describe(CUdevice device, wf_device_desc *desc) {
    size_t memory = 0;
    int version = 0;
    uint32_t capability = capability_of(device);
    wf_cu.cuDeviceTotalMem(&memory, device);
    wf_cu.cuDriverGetVersion(&version);
    *desc = (wf_device_desc){
        .kind = attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) ? WF_DEVICE_INTEGRATED_GPU
                                                                  : WF_DEVICE_DISCRETE_GPU,
        .clock_mhz = attribute(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000,
        .transfers =
            1u << WF_TRANSFER_PAGEABLE | 1u << WF_TRANSFER_PINNED | 1u << WF_TRANSFER_MAPPED,
        .default_transfer = WF_TRANSFER_PINNED,
        .memory_bytes = memory,
        .caps = {.matrix = wf_nvidia_matrix(capability),
                 .most_sums = 128,
                 .vendor_gemm = WF_GEMM_CUBLAS,
                 .gemm_row_align = 1,
                 .gemm_column_align = 1,
                 .compute_units = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                 .local_bytes =
                     attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                 .max_group = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                 .max_buffer_bytes = memory,
                 .overlaps_launches = capability >= 90 && version >= 12030}};
    wf_cu.cuDeviceGetName(desc->name, sizeof desc->name, device);
    snprintf(desc->driver, sizeof desc->driver, "CUDA %d.%d, sm_%u", version / 1000,
             version % 1000 / 10, capability);
}

static wf_status load_once(wf_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_failure.status ? wf_fail(err, WF_UNSUPPORTED, "%s", load_failure.message) : WF_OK;
}

wf_status wf_cu_enumerate(wf_device_desc *out, uint32_t *count, wf_error *err) {
    WF_TRY(load_once(err));
    int found = 0;
    WF_TRY(wf_cu_check(wf_cu.cuDeviceGetCount(&found), "cuDeviceGetCount", err));
    for (*count = 0; (int)*count < found && *count < WF_MAX_DEVICES; ++*count) {
        CUdevice device;
        WF_TRY(wf_cu_check(wf_cu.cuDeviceGet(&device, (int)*count), "cuDeviceGet", err));
        describe(device, &out[*count]);
    }
    return *count ? WF_OK : wf_fail(err, WF_UNSUPPORTED, "the NVIDIA driver finds no device");
}

static wf_status start_context(wf_context *context, wf_error *err) {
    context->capability = capability_of(context->device);
    WF_CU(context, cuStreamCreate, &context->stream, CU_STREAM_NON_BLOCKING);
    return attribute(context->device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)
               ? wf_cu_create_pool(context, err)
               : WF_OK;
}

wf_status wf_cu_open(uint32_t index, wf_context **out, wf_error *err) {
    wf_context *context = *out = calloc(1, sizeof *context);
    if (!context)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a context");
    WF_TRY(wf_cu_check(wf_cu.cuDeviceGet(&context->device, (int)index), "cuDeviceGet", err));
    WF_TRY(wf_cu_check(wf_cu.cuDevicePrimaryCtxRetain(&context->context, context->device),
                       "cuDevicePrimaryCtxRetain", err));
    context->is_primary = true;
    return start_context(context, err);
}

wf_status wf_cu_adopt(void *native_context, void *native_device, wf_context **out,
                      wf_device_desc *desc, uint32_t *index, wf_error *err) {
    (void)native_device;
    WF_TRY(load_once(err));
    CUcontext given = native_context;
    if (!given && (wf_cu.cuCtxGetCurrent(&given) != CUDA_SUCCESS || !given))
        return wf_fail(err, WF_INVALID, "no CUDA context was given, and none is current");
    wf_context *context = *out = calloc(1, sizeof *context);
    if (!context)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a context");
    context->context = given;
    WF_CU(context, cuCtxGetDevice, &context->device);
    describe(context->device, desc);
    *index = (uint32_t)context->device;
    return start_context(context, err);
}

void wf_cu_close(wf_context *context) {
    if (!context)
        return;
    if (context->stream) {
        wf_cu_settle(context);
        WF_IN(context, cuStreamDestroy, context->stream);
    }
    if (context->pool)
        WF_IN(context, cuMemPoolDestroy, context->pool);
    if (context->is_primary)
        wf_cu.cuDevicePrimaryCtxRelease(context->device);
    free(context);
}
