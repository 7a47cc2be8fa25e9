/* The library that the OpenCL loader opens, as a layer and as a driver. Both are in the program. */
#include "faults/cl_null.h"

#include <CL/cl_layer.h>

cl_int clGetLayerInfo(cl_layer_info what, size_t size, void *value, size_t *needed) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (what != CL_LAYER_API_VERSION)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, &version, sizeof version);
    if (needed)
        *needed = sizeof version;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *own_entries,
                   const cl_icd_dispatch **own) {
    *own = layer_over(target);
    *own_entries = sizeof **own / sizeof(void *);
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return null_find_entry(name);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info what, size_t size, void *value,
                         size_t *needed) {
    return null_table.clGetPlatformInfo(platform, what, size, value, needed);
}
