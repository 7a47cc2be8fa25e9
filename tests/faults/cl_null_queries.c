/* What the null driver says of itself and of its objects. */
#include "faults/cl_null.h"

#define REPLY size_t size, void *value, size_t *needed
#define GIVE(type, ...) give(&(type){__VA_ARGS__}, sizeof(type), size, value, needed)
#define GIVE_TEXT(text) give(text, strlen(text) + 1, size, value, needed)

typedef struct three_sizes {
    size_t of[3];
} three_sizes;

static const char binary[] = ".target sm_90\n//sm_90a wgmma\n";

static cl_int give(const void *data, size_t bytes, REPLY) {
    if (value && size < bytes)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, data, bytes);
    if (needed)
        *needed = bytes;
    return CL_SUCCESS;
}

static cl_int of_platform(cl_platform_id platform, cl_uint what, REPLY) {
    switch (what) {
    case CL_PLATFORM_EXTENSIONS: return GIVE_TEXT("cl_khr_icd");
    case CL_PLATFORM_VERSION: return GIVE_TEXT("OpenCL 3.0 null");
    default: return GIVE_TEXT(mock_card.platform ? mock_card.platform : "null");
    }
}

static cl_int of_device(cl_device_id device, cl_uint what, REPLY) {
    cl_platform_id platform;
    uint32_t capability = mock_card.capability;
    switch (what) {
    case CL_DEVICE_PLATFORM:
        null_platforms(1, &platform, NULL);
        return GIVE(cl_platform_id, platform);
    case CL_DEVICE_NAME: return GIVE_TEXT("mock");
    case CL_DRIVER_VERSION: return GIVE_TEXT("1");
    case CL_DEVICE_VERSION: return GIVE_TEXT("OpenCL 3.0 null");
    case CL_DEVICE_OPENCL_C_VERSION: return GIVE_TEXT("OpenCL C 1.2 null");
    case CL_DEVICE_EXTENSIONS: return GIVE_TEXT(capability ? "cl_nv_create_buffer" : "");
    case CL_DEVICE_OPENCL_C_FEATURES: return GIVE(cl_name_version, 0, "__opencl_c_subgroups");
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_ENDIAN_LITTLE: return GIVE(cl_bool, CL_TRUE);
    case CL_DEVICE_HOST_UNIFIED_MEMORY: return GIVE(cl_bool, CL_FALSE);
    case CL_DEVICE_TYPE: return GIVE(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_VENDOR_ID: return GIVE(cl_uint, capability ? 0x10de : 1);
    case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV: return GIVE(cl_uint, capability / 10);
    case CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV: return GIVE(cl_uint, capability % 10);
    case CL_DEVICE_SVM_CAPABILITIES: return GIVE(cl_bitfield, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
    case CL_DEVICE_LOCAL_MEM_SIZE: return GIVE(cl_ulong, 48 << 10);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return GIVE(size_t, 1024);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return GIVE(three_sizes, {1024, 1024, 64});
    case CL_DEVICE_MAX_CLOCK_FREQUENCY: return GIVE(cl_uint, 1000);
    case CL_DEVICE_MAX_COMPUTE_UNITS: return GIVE(cl_uint, 16);
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN: return GIVE(cl_uint, 8 * 128);
    case CL_DEVICE_GLOBAL_MEM_SIZE: return GIVE(cl_ulong, 32 << 20);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return GIVE(cl_ulong, 16 << 20);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int of_queue(cl_command_queue queue, cl_uint what, REPLY) {
    switch (what) {
    case CL_QUEUE_CONTEXT: return GIVE(cl_context, queue->context);
    case CL_QUEUE_DEVICE: return GIVE(cl_device_id, queue->device);
    case CL_QUEUE_PROPERTIES: return GIVE(cl_bitfield, queue->properties);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int of_buffer(cl_mem memory, cl_uint what, REPLY) {
    switch (what) {
    case CL_MEM_TYPE: return GIVE(cl_mem_object_type, CL_MEM_OBJECT_BUFFER);
    case CL_MEM_CONTEXT: return GIVE(cl_context, memory->context);
    case CL_MEM_FLAGS: return GIVE(cl_mem_flags, memory->flags);
    case CL_MEM_SIZE: return GIVE(size_t, memory->bytes);
    case CL_MEM_OFFSET: return GIVE(size_t, memory->offset);
    case CL_MEM_ASSOCIATED_MEMOBJECT: return GIVE(cl_mem, memory->parent);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int of_program(cl_program program, cl_uint what, REPLY) {
    switch (what) {
    case CL_PROGRAM_DEVICES: return GIVE(cl_device_id, program->device);
    case CL_PROGRAM_BINARY_SIZES: return GIVE(size_t, sizeof binary);
    case CL_PROGRAM_BINARIES:
        return give(binary, sizeof binary, sizeof binary, *(void **)value, NULL);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int of_build(cl_program program, cl_device_id device, cl_uint what, REPLY) {
    return GIVE_TEXT("");
}

static cl_int of_kernel(cl_kernel kernel, cl_uint what, REPLY) {
    switch (what) {
    case CL_KERNEL_PROGRAM: return GIVE(cl_program, kernel->program);
    case CL_KERNEL_FUNCTION_NAME: return GIVE_TEXT(kernel->name);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int of_group(cl_kernel kernel, cl_device_id device, cl_uint what, REPLY) {
    return what == CL_KERNEL_WORK_GROUP_SIZE
               ? GIVE(size_t, mock_card.kernel_group ? mock_card.kernel_group : 1024)
               : CL_INVALID_VALUE;
}

static cl_int of_event(cl_event event, cl_uint what, REPLY) {
    switch (what) {
    case CL_EVENT_CONTEXT: return GIVE(cl_context, event->queue->context);
    case CL_EVENT_COMMAND_QUEUE: return GIVE(cl_command_queue, event->queue);
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
        return GIVE(cl_int, event->queue->unflushed        ? CL_QUEUED
                            : command_poll(event->command) ? CL_COMPLETE
                                                           : CL_RUNNING);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int of_timing(cl_event event, cl_uint what, REPLY) {
    if (!(event->queue->properties & CL_QUEUE_PROFILING_ENABLE))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return GIVE(cl_ulong, what == CL_PROFILING_COMMAND_END ? 10000000 : 0);
}

void null_add_queries(cl_icd_dispatch *table) {
    table->clGetPlatformInfo = of_platform;
    table->clGetDeviceInfo = of_device;
    table->clGetCommandQueueInfo = of_queue;
    table->clGetMemObjectInfo = of_buffer;
    table->clGetProgramInfo = of_program;
    table->clGetProgramBuildInfo = of_build;
    table->clGetKernelInfo = of_kernel;
    table->clGetKernelWorkGroupInfo = of_group;
    table->clGetEventInfo = of_event;
    table->clGetEventProfilingInfo = of_timing;
}
