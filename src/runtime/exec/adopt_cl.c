/* winofuse/opencl.h, in the runtime's terms. */
#include "opencl/opencl.h"
#include "runtime/exec/runner.h"

#include <winofuse/opencl.h>

static size_t read_buffer(const void *array, uint32_t index, wf_buffer *buffer) {
    const wf_cl_buffer *given = array;
    buffer->native = given[index].memory;
    return given[index].offset_bytes;
}

static const wf_api api = {"opencl", read_buffer};

wf_status wf_device_adopt_cl(cl_context context, cl_device_id id, wf_device **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!context || !id || !out)
        return wf_fail(err, WF_INVALID, "wf_device_adopt_cl: the context, the id or `out` is NULL");
    return wf_device_adopt(&wf_opencl_backend, api.name, context, id, out, err);
}

wf_status wf_device_get_cl(const wf_device *device, cl_context *context, cl_device_id *id,
                           wf_error *err) {
    if (!device || !context || !id)
        return wf_fail(err, WF_INVALID, "wf_device_get_cl: an argument is NULL");
    WF_TRY(wf_check_api(device, api.name, err));
    *context = device->context->context;
    *id = device->context->device;
    return WF_OK;
}

wf_status wf_runner_create_cl(wf_net *net, wf_cl_buffer workspace, wf_runner **out, wf_error *err) {
    return wf_runner_create_on(net, &api, &workspace, out, err);
}

wf_status wf_runner_enqueue_cl(wf_runner *runner, cl_command_queue queue, uint32_t batch,
                               const wf_cl_buffer *inputs, const wf_cl_buffer *outputs,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                               wf_error *err) {
    const wf_visit visit = {queue, wait_list, wait_count, event, NULL};
    return wf_runner_enqueue(runner, &api, batch, inputs, outputs, &visit, err);
}

wf_status wf_runner_enqueue_timed_cl(wf_runner *runner, cl_command_queue queue, uint32_t batch,
                                     const wf_cl_buffer *inputs, const wf_cl_buffer *outputs,
                                     cl_uint wait_count, const cl_event *wait_list, cl_event *first,
                                     cl_event *last, wf_error *err) {
    if (!first || !last)
        return wf_fail(err, WF_INVALID, "wf_runner_enqueue_timed_cl: `first` or `last` is NULL");
    const wf_visit visit = {queue, wait_list, wait_count, last, first};
    return wf_runner_enqueue(runner, &api, batch, inputs, outputs, &visit, err);
}
