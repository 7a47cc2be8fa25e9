/* Counts calls on their way to the C library, by the linker's --wrap, and to the OpenCL loader. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for RTLD_NEXT */

#include "runtime/shared.h"

#include <dlfcn.h>

counters counted;

void reset_counters(void) {
    counted.host_allocations = counted.buffers = counted.builds = counted.copies = counted.waits =
        0;
}

/* The macros take lists in parentheses, and the linker dictates the names.
 * NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
 */
#define COUNT_ALLOCATIONS(name, parameters, arguments)                                             \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters {                                                               \
        counted.host_allocations++;                                                                \
        return __real_##name arguments;                                                            \
    }

#define COUNT(counter, type, name, parameters, arguments)                                          \
    WF_API type name parameters {                                                                  \
        counted.counter++;                                                                         \
        return ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))arguments;                             \
    }

#define EVENTS cl_uint count, const cl_event *list, cl_event *event

/* clang-format off */
COUNT_ALLOCATIONS(malloc, (size_t bytes), (bytes))
COUNT_ALLOCATIONS(calloc, (size_t count, size_t bytes), (count, bytes))
COUNT_ALLOCATIONS(realloc, (void *old, size_t bytes), (old, bytes))
COUNT_ALLOCATIONS(aligned_alloc, (size_t align, size_t bytes), (align, bytes))

COUNT(buffers, cl_mem, clCreateBuffer,
      (cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *code),
      (context, flags, bytes, host, code))
COUNT(buffers, cl_mem, clCreateSubBuffer,
      (cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type, const void *part, cl_int *code),
      (whole, flags, type, part, code))
COUNT(builds, cl_int, clBuildProgram,
      (cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
       void (*notify)(cl_program, void *), void *user),
      (program, count, devices, options, notify, user))
COUNT(copies, cl_int, clEnqueueWriteBuffer,
      (cl_command_queue queue, cl_mem to, cl_bool block, size_t at, size_t bytes, const void *from,
       EVENTS),
      (queue, to, block, at, bytes, from, count, list, event))
COUNT(copies, cl_int, clEnqueueReadBuffer,
      (cl_command_queue queue, cl_mem from, cl_bool block, size_t at, size_t bytes, void *to, EVENTS),
      (queue, from, block, at, bytes, to, count, list, event))
COUNT(copies, cl_int, clEnqueueCopyBuffer,
      (cl_command_queue queue, cl_mem from, cl_mem to, size_t at, size_t into, size_t bytes, EVENTS),
      (queue, from, to, at, into, bytes, count, list, event))
COUNT(waits, cl_int, clFinish, (cl_command_queue queue), (queue))
COUNT(waits, cl_int, clWaitForEvents, (cl_uint count, const cl_event *list), (count, list))
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
 */
