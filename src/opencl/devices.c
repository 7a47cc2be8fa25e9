/* Finds OpenCL devices, numbered across all platforms, and opens them. */
#include "opencl/opencl.h"

#include "base/driver.h"

#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PLATFORMS 16
#define NVIDIA_VENDOR_ID 0x10de

typedef struct listed {
    cl_platform_id platform;
    cl_device_id device;
} listed;

/* Leaves the value as it is if the device does not answer. */
#define QUERY(device, name, value) clGetDeviceInfo(device, name, sizeof(value), &(value), NULL)

static bool usable(cl_device_id device) {
    cl_bool available = CL_FALSE, compiler = CL_FALSE, little_endian = CL_FALSE;
    char language[256] = "";
    QUERY(device, CL_DEVICE_AVAILABLE, available);
    QUERY(device, CL_DEVICE_COMPILER_AVAILABLE, compiler);
    QUERY(device, CL_DEVICE_ENDIAN_LITTLE, little_endian);
    QUERY(device, CL_DEVICE_OPENCL_C_VERSION, language);
    return available && compiler && little_endian && strcmp(language, "OpenCL C 1.2") >= 0;
}

static wf_status list_devices(listed *out, uint32_t *count, wf_error *err) {
    /* Loaders and drivers start up on their first calls, not all of them safely from two threads.
     */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    *count = 0;
    pthread_mutex_lock(&lock);
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        platform_count = 0;
    for (cl_uint p = 0; p < platform_count && p < MAX_PLATFORMS; p++) {
        cl_device_id devices[WF_MAX_DEVICES];
        cl_uint found = 0;
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, WF_MAX_DEVICES, devices, &found))
            continue;
        for (cl_uint d = 0; d < found && d < WF_MAX_DEVICES && *count < WF_MAX_DEVICES; d++)
            if (usable(devices[d]))
                out[(*count)++] = (listed){platforms[p], devices[d]};
    }
    pthread_mutex_unlock(&lock);
    if (!platform_count)
        return wf_fail(err, WF_UNSUPPORTED,
                       "no OpenCL platform is installed; install your GPU's driver, or PoCL");
    if (!*count)
        return wf_fail(err, WF_UNSUPPORTED, "no OpenCL platform has a usable OpenCL 1.2 device");
    return WF_OK;
}

/* NVIDIA's OpenCL reports 48 KB of local memory, but builds static arrays up to the card's limit.
 */
static void describe_nvidia(cl_device_id device, wf_caps *caps) {
    cl_uint major = 0, minor = 0;
    QUERY(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, major);
    QUERY(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, minor);
    uint32_t capability = 10 * major + minor;
    caps->matrix = wf_nvidia_matrix(capability);
    if (caps->matrix != WF_MATRIX_OFF)
        caps->local_bytes = 1024 * (capability == 75            ? 63
                                    : capability == 80          ? 162
                                    : major == 9 || major == 10 ? 226
                                                                : 98);
}

static void describe(listed entry, wf_device_desc *desc) {
    cl_device_id device = entry.device;
    char name[1024] = "", platform[1024] = "", driver[1024] = "";
    cl_device_type type = 0;
    cl_bool unified = CL_FALSE;
    cl_uint vendor = 0;
    cl_ulong local_bytes = 0;
    size_t max_group = 0, max_items[16] = {0};
    *desc = (wf_device_desc){.caps = {.matrix = WF_MATRIX_OFF, .vendor_gemm = WF_GEMM_CLBLAST}};
    clGetPlatformInfo(entry.platform, CL_PLATFORM_NAME, sizeof platform, platform, NULL);
    QUERY(device, CL_DEVICE_NAME, name);
    QUERY(device, CL_DRIVER_VERSION, driver);
    QUERY(device, CL_DEVICE_TYPE, type);
    QUERY(device, CL_DEVICE_HOST_UNIFIED_MEMORY, unified);
    QUERY(device, CL_DEVICE_VENDOR_ID, vendor);
    QUERY(device, CL_DEVICE_LOCAL_MEM_SIZE, local_bytes);
    QUERY(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, max_group);
    QUERY(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, max_items);
    QUERY(device, CL_DEVICE_MAX_CLOCK_FREQUENCY, desc->clock_mhz);
    QUERY(device, CL_DEVICE_GLOBAL_MEM_SIZE, desc->memory_bytes);
    QUERY(device, CL_DEVICE_MAX_COMPUTE_UNITS, desc->caps.compute_units);
    QUERY(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, desc->caps.max_buffer_bytes);

    snprintf(desc->name, sizeof desc->name, "%.120s", name);
    snprintf(desc->driver, sizeof desc->driver, "%.90s %.90s", platform, driver);
    desc->kind = type & CL_DEVICE_TYPE_CPU ? WF_DEVICE_CPU
                 : unified                 ? WF_DEVICE_INTEGRATED_GPU
                                           : WF_DEVICE_DISCRETE_GPU;
    desc->caps.local_bytes = local_bytes < UINT32_MAX ? (uint32_t)local_bytes : UINT32_MAX;
    desc->caps.max_group = (uint32_t)(max_items[0] < max_group ? max_items[0] : max_group);
    if (vendor == NVIDIA_VENDOR_ID && strstr(platform, "NVIDIA"))
        describe_nvidia(device, &desc->caps);
    wf_cl_gemm_alignment(desc);
}

wf_status wf_cl_enumerate(wf_device_desc *out, uint32_t *count, wf_error *err) {
    listed devices[WF_MAX_DEVICES];
    WF_TRY(list_devices(devices, count, err));
    for (uint32_t i = 0; i < *count; i++)
        describe(devices[i], &out[i]);
    return WF_OK;
}

wf_status wf_cl_open(uint32_t index, wf_context **out, wf_error *err) {
    listed devices[WF_MAX_DEVICES];
    uint32_t count;
    WF_TRY(list_devices(devices, &count, err));
    if (index >= count)
        return wf_fail(err, WF_DRIVER, "the device has gone");
    wf_context *context = *out = calloc(1, sizeof *context);
    if (!context)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a context");
    context->device = devices[index].device;
    describe(devices[index], &context->desc);
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)devices[index].platform, 0};
    cl_int code;
    context->context = clCreateContext(properties, 1, &context->device, NULL, NULL, &code);
    return wf_cl_check(code, "clCreateContext", err);
}

void wf_cl_close(wf_context *context) {
    if (context && context->context)
        clReleaseContext(context->context);
    free(context);
}
