/* What OpenCL 1.2 lacks. It is looked up at run time, so that an old loader still serves. */
#include "opencl/opencl.h"

#include "base/driver.h"

#include <string.h>

#define DEVICE_SVM_CAPABILITIES 0x1053
#define DEVICE_OPENCL_C_FEATURES 0x106f
#define SVM_COARSE_GRAIN_BUFFER 1

wf_cl_svm wf_svm;
static bool loader_has_svm;

static void load_svm(void) {
    const char *const files[] = {WF_BY_SYSTEM("libOpenCL.so.1", "libOpenCL.1.dylib", "OpenCL.dll"),
                                 NULL};
    const wf_symbol symbols[] = {
        {"clSVMAlloc", &wf_svm.alloc},         {"clSVMFree", &wf_svm.free},
        {"clEnqueueSVMMap", &wf_svm.map},      {"clEnqueueSVMUnmap", &wf_svm.unmap},
        {"clEnqueueSVMMemFill", &wf_svm.fill}, {"clSetKernelArgSVMPointer", &wf_svm.set_arg}};
    loader_has_svm = wf_load_library(files, symbols, WF_COUNT(symbols), NULL) == WF_OK;
}

bool wf_cl_has_svm(cl_device_id device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char version[256] = "";
    cl_bitfield kinds = 0;
    WF_CL_QUERY(clGetDeviceInfo, device, CL_DEVICE_VERSION, version);
    if (strcmp(version, "OpenCL 2") >= 0)
        WF_CL_QUERY(clGetDeviceInfo, device, DEVICE_SVM_CAPABILITIES, kinds);
    if (!(kinds & SVM_COARSE_GRAIN_BUFFER))
        return false;
    pthread_once(&once, load_svm);
    return loader_has_svm;
}

bool wf_cl_has_extension(cl_device_id device, const char *name) {
    size_t size = 0;
    clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, 0, NULL, &size);
    char *names = calloc(size + 1, 1);
    if (names)
        clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, size, names, NULL);
    bool found = names && strstr(names, name);
    free(names);
    return found;
}

bool wf_cl_has_feature(cl_device_id device, const char *name) {
    struct {
        cl_uint version;
        char name[64];
    } features[128] = {{0}};
    WF_CL_QUERY(clGetDeviceInfo, device, DEVICE_OPENCL_C_FEATURES, features);
    for (size_t i = 0; i < WF_COUNT(features); i++)
        if (strncmp(features[i].name, name, sizeof features[i].name) == 0)
            return true;
    return false;
}

wf_cl_create_nv wf_cl_find_create_nv(cl_device_id device) {
    cl_platform_id platform = NULL;
    wf_cl_create_nv create = NULL;
    WF_CL_QUERY(clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform);
    if (wf_cl_has_extension(device, "cl_nv_create_buffer")) {
        void *address = clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferNV");
        memcpy(&create, &address, sizeof create);
    }
    return create;
}
