/* The null driver's devices and contexts. */
#include "faults/cuda_null.h"

#include <stdio.h>

static struct CUctx_st primary[2] = {{0}, {1}};
static _Thread_local CUcontext stack[8];
static _Thread_local size_t depth, applications_depth;

CUcontext cu_current(void) {
    return depth ? stack[depth - 1] : NULL;
}

CUresult cu_begin(const char *call, CUcontext context) {
    machine_lock();
    fault_effect effect = fault_at(FAULT_DRIVER, call);
    if (effect)
        return effect == LACKS_MEMORY ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_LAUNCH_FAILED;
    if (context && context != cu_current())
        complain("%s was called in another context", call);
    return CUDA_SUCCESS;
}

CUresult cu_end(CUresult code) {
    machine_unlock();
    return code;
}

void *cu_make(size_t bytes, const char *call) {
    if (depth <= applications_depth && !sheltered)
        complain("%s was called without a context of the library's", call);
    void *made = trial_memory(bytes);
    ledger_add(made, call);
    return made;
}

CUresult cu_release(const void *object, const char *call) {
    CUresult code = cu_begin(call, NULL);
    ledger_drop(object, call);
    return cu_end(code);
}

#define ANSWER(statement)                                                                          \
    BEGIN(NULL);                                                                                   \
    statement;                                                                                     \
    return cu_end(CUDA_SUCCESS)

CUresult cuInit(unsigned flags) {
    return cu_end(cu_begin(__func__, NULL));
}

CUresult cuGetErrorString(CUresult code, const char **text) {
    *text = "planted";
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    ANSWER(*version = mock_card.driver_version ? mock_card.driver_version : CUDA_VERSION);
}

CUresult cuDeviceGetCount(int *count) {
    ANSWER(*count = mock_card.capability ? WF_COUNT(primary) : 0);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ANSWER(*device = ordinal);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    ANSWER(snprintf(name, (size_t)size, "mock"));
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    ANSWER(*bytes = 128 << 20);
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    ANSWER(*can = 1);
}

static int attribute(CUdevice_attribute name, CUdevice device) {
    uint32_t capability = device == 0 && mock_card.first_capability ? mock_card.first_capability
                                                                    : mock_card.capability;
    switch (name) {
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return device;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return (int)capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return (int)capability % 10;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return 1000000;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 16;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return 227 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return 1024;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return !mock_card.no_pools;
    default: return 0;
    }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute name, CUdevice device) {
    ANSWER(*value = attribute(name, device));
}

#if CUDA_VERSION >= 12040
static CUresult get_resource(CUcontext context, CUdevResource *out, CUdevResourceType type) {
    ANSWER(out->sm.smCount = mock_card.context_units);
}
#else
#define get_resource NULL
#endif

CUresult cuGetProcAddress(const char *name, void **out, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *result) {
    ANSWER(*out = mock_card.context_units ? (void *)get_resource : NULL);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ANSWER(ledger_add(*context = &primary[device], __func__));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return cu_release(&primary[device], __func__);
}

CUresult cuCtxPushCurrent(CUcontext context) {
    BEGIN(NULL);
    ledger_check(context, __func__);
    stack[depth++ % WF_COUNT(stack)] = context;
    applications_depth += sheltered > 0;
    return cu_end(CUDA_SUCCESS);
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    CUresult code = cu_begin(__func__, NULL);
    *context = cu_current();
    if (depth <= applications_depth && !sheltered)
        complain("the application's context was popped");
    applications_depth -= sheltered > 0;
    depth -= depth > 0;
    return cu_end(*context ? code : CUDA_ERROR_INVALID_CONTEXT);
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    ANSWER(*context = cu_current());
}

CUresult cuCtxGetDevice(CUdevice *device) {
    ANSWER(*device = cu_current() ? cu_current()->device : -1);
}
