/* winofuse/opencl.h, in the runtime's terms. */
#include "opencl/opencl.h"
#include "runtime/net.h"

#include <winofuse/opencl.h>

#define API "opencl"

wf_status wf_device_adopt_cl(cl_context context, cl_device_id id, wf_device **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!context || !id || !out)
        return wf_fail(err, WF_INVALID, "wf_device_adopt_cl: the context, the id or `out` is NULL");
    return wf_device_adopt(&wf_opencl_backend, API, context, id, out, err);
}

wf_status wf_device_get_cl(const wf_device *device, cl_context *context, cl_device_id *id,
                           wf_error *err) {
    if (!device || !context || !id)
        return wf_fail(err, WF_INVALID, "wf_device_get_cl: an argument is NULL");
    WF_TRY(wf_check_api(device, API, err));
    *context = device->context->context;
    *id = device->context->device;
    return WF_OK;
}

static wf_place place_of(wf_context *context, wf_cl_buffer given, wf_buffer *room) {
    *room = (wf_buffer){.context = context, .native = given.memory, .kind = WF_BUFFER_BORROWED};
    return (wf_place){room, given.offset_bytes};
}

wf_status wf_runner_create_cl(wf_net *net, wf_cl_buffer workspace, wf_runner **out, wf_error *err) {
    wf_buffer buffer;
    return wf_runner_create_on(net, API, place_of(NULL, workspace, &buffer), out, err);
}

wf_status wf_runner_enqueue_cl(wf_runner *runner, cl_command_queue queue, uint32_t batch,
                               const wf_cl_buffer *inputs, const wf_cl_buffer *outputs,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                               wf_error *err) {
    wf_job job;
    wf_buffer in[WF_MAX_PORTS], out[WF_MAX_PORTS];
    WF_TRY(wf_runner_begin(runner, API, batch, inputs, outputs, &job, err));
    wf_context *context = job.net->device->context;
    for (uint32_t i = 0; i < job.net->input_count; i++)
        job.inputs[i] = place_of(context, inputs[i], &in[i]);
    for (uint32_t i = 0; i < job.net->output_count; i++)
        job.outputs[i] = place_of(context, outputs[i], &out[i]);
    return wf_runner_enqueue(runner, &job, &(wf_visit){queue, wait_list, wait_count, event}, err);
}
