#include "opencl/units.h"

#include <string.h>

#define DEVICE_WAVEFRONT_WIDTH_AMD 0x4043
#define DEVICE_SUB_GROUP_SIZES_INTEL 0x4108
#define DEVICE_FEATURE_CAPABILITIES_INTEL 0x4256
#define FEATURE_DPAS_INTEL 2

wf_cl_traits wf_cl_traits_of(cl_device_id device) {
    wf_cl_traits traits = {0};
    WF_CL_QUERY(clGetDeviceInfo, device, CL_DEVICE_NAME, traits.name);
    if (wf_cl_has_extension(device, "cl_amd_device_attribute_query"))
        WF_CL_QUERY(clGetDeviceInfo, device, DEVICE_WAVEFRONT_WIDTH_AMD, traits.wave);
    traits.has_extensions =
        wf_cl_has_extension(device, "cl_intel_subgroup_matrix_multiply_accumulate") &&
        wf_cl_has_extension(device, "cl_intel_subgroup_local_block_io");
    if (traits.has_extensions) {
        WF_CL_QUERY(clGetDeviceInfo, device, DEVICE_SUB_GROUP_SIZES_INTEL, traits.sub_groups);
        WF_CL_QUERY(clGetDeviceInfo, device, DEVICE_FEATURE_CAPABILITIES_INTEL, traits.features);
    }
    return traits;
}

/* AMD's drivers name a device by its instruction set, as in "gfx1100". Families that are not listed
 * may lay out their operands differently. */
static uint32_t amd_matrix(const char *name) {
    static const struct {
        const char *family;
        uint32_t matrix;
    } families[] = {
        {"gfx110", WF_MATRIX_RDNA3}, {"gfx115", WF_MATRIX_RDNA3}, {"gfx120", WF_MATRIX_RDNA4}};
    for (size_t i = 0; i < WF_COUNT(families); i++)
        if (strncmp(name, families[i].family, strlen(families[i].family)) == 0)
            return families[i].matrix;
    return WF_MATRIX_OFF;
}

/* The instructions work at the smallest sub-group size only. */
static uint32_t intel_matrix(const wf_cl_traits *traits) {
    size_t smallest = SIZE_MAX;
    for (size_t i = 0; i < WF_COUNT(traits->sub_groups); i++)
        if (traits->sub_groups[i] && traits->sub_groups[i] < smallest)
            smallest = traits->sub_groups[i];
    if (traits->features && !(traits->features & FEATURE_DPAS_INTEL))
        return WF_MATRIX_OFF;
    return smallest == 8 ? WF_MATRIX_XMX8 : smallest == 16 ? WF_MATRIX_XMX16 : WF_MATRIX_OFF;
}

uint32_t wf_cl_matrix_of(const wf_cl_traits *traits) {
    if (traits->has_extensions)
        return intel_matrix(traits);
    return traits->wave == 32 ? amd_matrix(traits->name) : WF_MATRIX_OFF;
}
