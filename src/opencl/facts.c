/* What a driver says of a device, for bug reports. Queries that it does not know are left out. */
#include "opencl/opencl.h"

#include <inttypes.h>

typedef enum fact_type {
    PLATFORM_TEXT,
    TEXT,
    NUMBER, /* of 32 or 64 bits; devices that we use are little-endian */
    BITS,
    SIZES
} fact_type;

typedef struct fact {
    const char *name;
    cl_uint query;
    fact_type type;
} fact;

#define FACT(query, type)                                                                          \
    { #query, query, type }

/* Those of extensions and of later versions are numbers, as not all headers have them. */
static const fact facts[] = {
    FACT(CL_PLATFORM_NAME, PLATFORM_TEXT),
    FACT(CL_PLATFORM_VENDOR, PLATFORM_TEXT),
    FACT(CL_PLATFORM_VERSION, PLATFORM_TEXT),
    FACT(CL_PLATFORM_EXTENSIONS, PLATFORM_TEXT),
    FACT(CL_DEVICE_NAME, TEXT),
    {"CL_DEVICE_BOARD_NAME_AMD", 0x4038, TEXT},
    FACT(CL_DEVICE_VENDOR, TEXT),
    FACT(CL_DEVICE_VENDOR_ID, BITS),
    FACT(CL_DEVICE_TYPE, BITS),
    FACT(CL_DEVICE_PROFILE, TEXT),
    FACT(CL_DEVICE_VERSION, TEXT),
    FACT(CL_DRIVER_VERSION, TEXT),
    FACT(CL_DEVICE_OPENCL_C_VERSION, TEXT),
    FACT(CL_DEVICE_ADDRESS_BITS, NUMBER),
    FACT(CL_DEVICE_MAX_COMPUTE_UNITS, NUMBER),
    FACT(CL_DEVICE_MAX_WORK_GROUP_SIZE, NUMBER),
    FACT(CL_DEVICE_MAX_WORK_ITEM_SIZES, SIZES),
    {"CL_DEVICE_MAX_NUM_SUB_GROUPS", 0x105c, NUMBER},
    {"CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE", 0x1067, NUMBER},
    {"CL_DEVICE_WARP_SIZE_NV", 0x4003, NUMBER},
    {"CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV", 0x4000, NUMBER},
    {"CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV", 0x4001, NUMBER},
    {"CL_DEVICE_WAVEFRONT_WIDTH_AMD", 0x4043, NUMBER},
    {"CL_DEVICE_SUB_GROUP_SIZES_INTEL", 0x4108, SIZES},
    {"CL_DEVICE_IP_VERSION_INTEL", 0x4250, BITS},
    FACT(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, NUMBER),
    FACT(CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF, NUMBER),
    FACT(CL_DEVICE_SINGLE_FP_CONFIG, BITS),
    {"CL_DEVICE_HALF_FP_CONFIG", 0x1033, BITS},
    FACT(CL_DEVICE_GLOBAL_MEM_SIZE, NUMBER),
    FACT(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, NUMBER),
    FACT(CL_DEVICE_MAX_MEM_ALLOC_SIZE, NUMBER),
    FACT(CL_DEVICE_LOCAL_MEM_TYPE, NUMBER),
    FACT(CL_DEVICE_LOCAL_MEM_SIZE, NUMBER),
    FACT(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, NUMBER),
    FACT(CL_DEVICE_MAX_PARAMETER_SIZE, NUMBER),
    FACT(CL_DEVICE_MEM_BASE_ADDR_ALIGN, NUMBER),
    FACT(CL_DEVICE_HOST_UNIFIED_MEMORY, NUMBER),
    {"CL_DEVICE_SVM_CAPABILITIES", 0x1053, BITS},
    FACT(CL_DEVICE_QUEUE_PROPERTIES, BITS),
    FACT(CL_DEVICE_EXTENSIONS, TEXT),
};

static void add_fact(cl_platform_id platform, cl_device_id device, const fact *f, wf_text *out) {
    union {
        char text[16384];
        uint64_t number;
        size_t sizes[16];
    } value = {{0}};
    size_t bytes = 0, room = f->type == SIZES ? sizeof value.sizes : sizeof value - 1;
    if (f->type == PLATFORM_TEXT ? clGetPlatformInfo(platform, f->query, room, &value, &bytes)
                                 : clGetDeviceInfo(device, f->query, room, &value, &bytes))
        return;
    wf_text_printf(out, "  %s:", f->name);
    if (f->type == NUMBER || f->type == BITS)
        wf_text_printf(out, f->type == BITS ? " 0x%" PRIx64 : " %" PRIu64, value.number);
    else if (f->type != SIZES)
        wf_text_printf(out, " %s", value.text);
    for (size_t i = 0; f->type == SIZES && i < bytes / sizeof *value.sizes; i++)
        wf_text_printf(out, " %zu", value.sizes[i]);
    wf_text_printf(out, "\n");
}

void wf_cl_list_facts(wf_context *context, wf_text *out) {
    cl_platform_id platform = NULL;
    WF_CL_QUERY(clGetDeviceInfo, context->device, CL_DEVICE_PLATFORM, platform);
    for (size_t i = 0; i < WF_COUNT(facts); i++)
        add_fact(platform, context->device, &facts[i], out);
}
