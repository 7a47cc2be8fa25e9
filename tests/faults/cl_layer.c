/* An OpenCL layer that fails calls and counts references, over any driver. */
#include "faults/cl_null.h"

static const cl_icd_dispatch *next;
static cl_icd_dispatch table;

/* Takes the lock. */
static cl_int begin(const char *call) {
    machine_lock();
    fault_effect effect = fault_at(FAULT_DRIVER, call);
    return !effect                  ? CL_SUCCESS
           : effect == LACKS_MEMORY ? CL_OUT_OF_HOST_MEMORY
                                    : CL_OUT_OF_RESOURCES;
}

static cl_int end(cl_int code) {
    machine_unlock();
    return code;
}

static void *end_making(void *made, const char *call, cl_int code, cl_int *code_out) {
    if (made)
        ledger_add(made, call);
    if (code_out)
        *code_out = code;
    machine_unlock();
    return made;
}

static cl_int end_command(cl_int code, const char *call, cl_command_queue queue,
                          const cl_event *event) {
    ledger_check(queue, call);
    if (code == CL_SUCCESS && event)
        ledger_add(*event, call);
    current.work +=
        code == CL_SUCCESS && !sheltered && !strstr(call, "WaitList") && !strstr(call, "Unmap");
    return end(code);
}

#define UNPACK(...) __VA_ARGS__

#define PLAIN(name, parameters, arguments)                                                         \
    static cl_int layer_##name parameters {                                                        \
        cl_int code = begin(#name);                                                                \
        return end(code ? code : next->name arguments);                                            \
    }

#define QUERY(name, type)                                                                          \
    PLAIN(name, (type object, cl_uint what, size_t size, void *value, size_t *needed),             \
          (object, what, size, value, needed))

#define DEVICE_QUERY(name, type)                                                                   \
    PLAIN(name, (type object, cl_device_id d, cl_uint what, size_t size, void *value, size_t *n),  \
          (object, d, what, size, value, n))

#define MAKES(name, type, parameters, arguments)                                                   \
    static type layer_##name(UNPACK parameters, cl_int *code_out) {                                \
        cl_int code = begin(#name);                                                                \
        type made = code ? NULL : next->name(UNPACK arguments, &code);                             \
        return end_making(made, #name, code, code_out);                                            \
    }

#define COMMAND(name, parameters, arguments)                                                       \
    static cl_int layer_##name(cl_command_queue queue, UNPACK parameters cl_uint count,            \
                               const cl_event *list, cl_event *event) {                            \
        cl_int code = begin(#name);                                                                \
        code = code ? code : next->name(queue, UNPACK arguments count, list, event);               \
        return end_command(code, #name, queue, event);                                             \
    }

#define RETAINS(name, type)                                                                        \
    static cl_int layer_##name(type object) {                                                      \
        cl_int code = begin(#name);                                                                \
        if (!code)                                                                                 \
            ledger_add(object, #name);                                                             \
        return end(code ? code : next->name(object));                                              \
    }

/* Nobody can mend a release that fails, so it takes effect all the same. */
#define RELEASES(name, type)                                                                       \
    static cl_int layer_##name(type object) {                                                      \
        cl_int code = begin(#name);                                                                \
        ledger_check(object, #name);                                                               \
        if (ledger_remove(object))                                                                 \
            next->name(object);                                                                    \
        return end(code);                                                                          \
    }

/* clang-format off */
#define CALLS(PLAIN, QUERY, DEVICE_QUERY, MAKES, COMMAND, RETAINS, RELEASES) \
    PLAIN(clGetPlatformIDs, (cl_uint n, cl_platform_id *out, cl_uint *found), (n, out, found)) \
    PLAIN(clGetDeviceIDs, (cl_platform_id p, cl_device_type type, cl_uint n, cl_device_id *out, \
                           cl_uint *found), (p, type, n, out, found)) \
    PLAIN(clBuildProgram, (cl_program p, cl_uint n, const cl_device_id *d, const char *options, \
                           void (*f)(cl_program, void *), void *u), (p, n, d, options, f, u)) \
    PLAIN(clSetKernelArg, (cl_kernel k, cl_uint i, size_t n, const void *v), (k, i, n, v)) \
    PLAIN(clSetKernelArgSVMPointer, (cl_kernel k, cl_uint i, const void *v), (k, i, v)) \
    PLAIN(clWaitForEvents, (cl_uint n, const cl_event *list), (n, list)) \
    QUERY(clGetPlatformInfo, cl_platform_id) QUERY(clGetDeviceInfo, cl_device_id) \
    QUERY(clGetCommandQueueInfo, cl_command_queue) QUERY(clGetMemObjectInfo, cl_mem) \
    QUERY(clGetProgramInfo, cl_program) QUERY(clGetKernelInfo, cl_kernel) \
    QUERY(clGetEventInfo, cl_event) QUERY(clGetEventProfilingInfo, cl_event) \
    DEVICE_QUERY(clGetProgramBuildInfo, cl_program) \
    DEVICE_QUERY(clGetKernelWorkGroupInfo, cl_kernel) \
    MAKES(clCreateContext, cl_context, (const cl_context_properties *p, cl_uint n, \
          const cl_device_id *d, void (*f)(const char *, const void *, size_t, void *), void *u), \
          (p, n, d, f, u)) \
    MAKES(clCreateCommandQueue, cl_command_queue, (cl_context c, cl_device_id d, cl_bitfield p), \
          (c, d, p)) \
    MAKES(clCreateBuffer, cl_mem, (cl_context c, cl_mem_flags f, size_t n, void *host), \
          (c, f, n, host)) \
    MAKES(clCreateSubBuffer, cl_mem, (cl_mem m, cl_mem_flags f, cl_uint type, const void *region), \
          (m, f, type, region)) \
    MAKES(clCreateProgramWithSource, cl_program, (cl_context c, cl_uint n, const char **text, \
          const size_t *sizes), (c, n, text, sizes)) \
    MAKES(clCreateProgramWithBinary, cl_program, (cl_context c, cl_uint n, const cl_device_id *d, \
          const size_t *sizes, const unsigned char **data, cl_int *codes), \
          (c, n, d, sizes, data, codes)) \
    MAKES(clCreateKernel, cl_kernel, (cl_program p, const char *name), (p, name)) \
    COMMAND(clEnqueueNDRangeKernel, (cl_kernel k, cl_uint rank, const size_t *first, \
            const size_t *items, const size_t *group,), (k, rank, first, items, group,)) \
    COMMAND(clEnqueueFillBuffer, (cl_mem m, const void *pattern, size_t size, size_t at, \
            size_t n,), (m, pattern, size, at, n,)) \
    COMMAND(clEnqueueWriteBuffer, (cl_mem m, cl_bool waits, size_t at, size_t n, \
            const void *host,), (m, waits, at, n, host,)) \
    COMMAND(clEnqueueReadBuffer, (cl_mem m, cl_bool waits, size_t at, size_t n, void *host,), \
            (m, waits, at, n, host,)) \
    COMMAND(clEnqueueCopyBuffer, (cl_mem a, cl_mem b, size_t a_at, size_t b_at, size_t n,), \
            (a, b, a_at, b_at, n,)) \
    COMMAND(clEnqueueUnmapMemObject, (cl_mem m, void *host,), (m, host,)) \
    COMMAND(clEnqueueSVMMap, (cl_bool waits, cl_map_flags f, void *host, size_t n,), \
            (waits, f, host, n,)) \
    COMMAND(clEnqueueSVMMemFill, (void *host, const void *pattern, size_t size, size_t n,), \
            (host, pattern, size, n,)) \
    COMMAND(clEnqueueSVMUnmap, (void *host,), (host,)) \
    COMMAND(clEnqueueMarkerWithWaitList, (), ()) COMMAND(clEnqueueBarrierWithWaitList, (), ()) \
    RETAINS(clRetainDevice, cl_device_id) RETAINS(clRetainContext, cl_context) \
    RETAINS(clRetainCommandQueue, cl_command_queue) RETAINS(clRetainMemObject, cl_mem) \
    RETAINS(clRetainEvent, cl_event) \
    RELEASES(clReleaseDevice, cl_device_id) RELEASES(clReleaseContext, cl_context) \
    RELEASES(clReleaseCommandQueue, cl_command_queue) RELEASES(clReleaseMemObject, cl_mem) \
    RELEASES(clReleaseProgram, cl_program) RELEASES(clReleaseKernel, cl_kernel) \
    RELEASES(clReleaseEvent, cl_event)

CALLS(PLAIN, QUERY, DEVICE_QUERY, MAKES, COMMAND, RETAINS, RELEASES)
/* clang-format on */

static cl_int layer_clFlush(cl_command_queue queue) {
    cl_int code = begin("clFlush");
    ledger_check(queue, "clFlush");
    return end(code ? code : next->clFlush(queue));
}

/* A lost device runs nothing more, but a real driver behind this layer would. */
static cl_int layer_clFinish(cl_command_queue queue) {
    cl_int code = begin("clFinish");
    ledger_check(queue, "clFinish");
    cl_int result = !code || device_is_lost() ? next->clFinish(queue) : code;
    return end(code ? code : result);
}

static void *layer_clEnqueueMapBuffer(cl_command_queue queue, cl_mem memory, cl_bool waits,
                                      cl_map_flags flags, size_t at, size_t bytes, cl_uint count,
                                      const cl_event *list, cl_event *event, cl_int *code) {
    void *host = NULL;
    if (!(*code = begin("clEnqueueMapBuffer")))
        host = next->clEnqueueMapBuffer(queue, memory, waits, flags, at, bytes, count, list, event,
                                        code);
    end_command(*code, "clEnqueueMapBuffer", queue, event);
    return host;
}

static void *layer_clSVMAlloc(cl_context context, cl_bitfield flags, size_t bytes, cl_uint align) {
    cl_int code = begin("clSVMAlloc");
    void *made = code ? NULL : next->clSVMAlloc(context, flags, bytes, align);
    return end_making(made, "clSVMAlloc", code, NULL);
}

static void layer_clSVMFree(cl_context context, void *memory) {
    machine_lock();
    ledger_drop(memory, "clSVMFree");
    next->clSVMFree(context, memory);
    machine_unlock();
}

#define ENTER(name, ...) table.name = layer_##name;

const cl_icd_dispatch *layer_over(const cl_icd_dispatch *target) {
    next = target;
    CALLS(ENTER, ENTER, ENTER, ENTER, ENTER, ENTER, ENTER)
    table.clFlush = layer_clFlush;
    table.clFinish = layer_clFinish;
    table.clEnqueueMapBuffer = layer_clEnqueueMapBuffer;
    table.clSVMAlloc = layer_clSVMAlloc;
    table.clSVMFree = layer_clSVMFree;
    return &table;
}
