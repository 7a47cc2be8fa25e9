/* Runs nets on an application's own OpenCL context, queues and buffers.
 *
 *     wf_device_adopt_cl -> wf_net_create -> wf_runner_create -> wf_runner_enqueue_cl ...
 *
 * Unless CL_TARGET_OPENCL_VERSION is defined first, all of OpenCL 3.0 is declared, and the calls of
 * 1.2 are not marked as deprecated. The library itself needs only 1.2. */
#ifndef WINOFUSE_OPENCL_H
#define WINOFUSE_OPENCL_H

#include "winofuse.h"

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#define WF_CL_DEFAULT_TARGET
#ifndef CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#endif
#endif
#ifdef __APPLE__
#include <OpenCL/cl.h>
#else
#include <CL/cl.h>
#endif
#ifdef WF_CL_DEFAULT_TARGET /* a later header of the application may define it again */
#undef WF_CL_DEFAULT_TARGET
#undef CL_TARGET_OPENCL_VERSION
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A device on the caller's context. It retains both arguments until it and all that was made from
 * it are destroyed, so the caller may release its own references at any time. If a net uses
 * CLBlast, that library keeps a reference to the context until CLBlastClearCache. */
WF_API wf_status wf_device_adopt_cl(cl_context context, cl_device_id id, wf_device **out,
                                    wf_error *err);

/* The objects behind any OpenCL device, opened or adopted. They are not retained, and live as long
 * as the device. */
WF_API wf_status wf_device_get_cl(const wf_device *device, cl_context *context, cl_device_id *id,
                                  wf_error *err);

/* A place in a buffer or sub-buffer. */
typedef struct wf_cl_buffer {
    cl_mem memory;
    size_t offset_bytes;
} wf_cl_buffer;

/* wf_runner_create on the caller's memory: `workspace_bytes` of wf_memory_info, from an offset that
 * is aligned to CL_DEVICE_MEM_BASE_ADDR_ALIGN. The buffer is retained. Its contents do not matter
 * between batches, so other work may use it then. */
WF_API wf_status wf_runner_create_cl(wf_net *net, wf_cl_buffer workspace, wf_runner **out,
                                     wf_error *err);

/* Enqueues the evaluation of `batch` positions on any queue of the device, in order or out of
 * order. It copies nothing, does not flush `queue`, and never waits for the device.
 *
 * `inputs` and `outputs` hold one place for each of the model's, in its order. An offset is any
 * multiple of the size of one value (4 for packed planes). Outputs are float32, and overlap neither
 * each other nor an input. The work starts after the events of `wait_list`, and after the runner's
 * batch before it. `event`, unless NULL, receives an event for its end, which the caller releases.
 *
 * A wrong argument, such as a buffer that is too small or of another context, or an event that has
 * failed, is WF_INVALID: nothing is enqueued, and the runner stays usable. */
WF_API wf_status wf_runner_enqueue_cl(wf_runner *runner, cl_command_queue queue, uint32_t batch,
                                      const wf_cl_buffer *inputs, const wf_cl_buffer *outputs,
                                      cl_uint wait_count, const cl_event *wait_list,
                                      cl_event *event, wf_error *err);

/* The same, with the events of the evaluation's first and last kernels, which the caller releases.
 * On a queue with CL_QUEUE_PROFILING_ENABLE, the whole evaluation lasts from
 * CL_PROFILING_COMMAND_START of `first` to CL_PROFILING_COMMAND_END of `last`. */
WF_API wf_status wf_runner_enqueue_timed_cl(wf_runner *runner, cl_command_queue queue,
                                            uint32_t batch, const wf_cl_buffer *inputs,
                                            const wf_cl_buffer *outputs, cl_uint wait_count,
                                            const cl_event *wait_list, cl_event *first,
                                            cl_event *last, wf_error *err);

#ifdef __cplusplus
}
#endif

#endif
