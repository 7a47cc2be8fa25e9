/* winofuse/cuda.h, in the runtime's terms. All that needs CUDA itself is in the module. */
#include "runtime/net.h"

#include <winofuse/cuda.h>

#define API "cuda"

wf_status wf_device_adopt_cuda(struct CUctx_st *context, wf_device **out, wf_error *err) {
    if (!out)
        return wf_fail(err, WF_INVALID, "wf_device_adopt_cuda: `out` is NULL");
    *out = NULL;
    const wf_backend *backend;
    WF_TRY(wf_load_cuda_module(&backend, err));
    return wf_device_adopt(backend, API, context, NULL, out, err);
}

static wf_place place_of(wf_context *context, wf_cuda_buffer given, wf_buffer *room) {
    *room = (wf_buffer){context, given.pointer, given.bytes, WF_BUFFER_BORROWED};
    return (wf_place){room, 0};
}

wf_status wf_runner_create_cuda(wf_net *net, wf_cuda_buffer workspace, wf_runner **out,
                                wf_error *err) {
    wf_buffer buffer;
    return wf_runner_create_on(net, API, place_of(NULL, workspace, &buffer), out, err);
}

wf_status wf_runner_enqueue_cuda(wf_runner *runner, struct CUstream_st *stream, uint32_t batch,
                                 const wf_cuda_buffer *inputs, const wf_cuda_buffer *outputs,
                                 wf_error *err) {
    wf_job job;
    wf_buffer in[WF_MAX_PORTS], out[WF_MAX_PORTS];
    WF_TRY(wf_runner_begin(runner, API, batch, inputs, outputs, &job, err));
    wf_context *context = job.net->device->context;
    for (uint32_t i = 0; i < job.net->input_count; i++)
        job.inputs[i] = place_of(context, inputs[i], &in[i]);
    for (uint32_t i = 0; i < job.net->output_count; i++)
        job.outputs[i] = place_of(context, outputs[i], &out[i]);
    return wf_runner_enqueue(runner, &job, &(wf_visit){.queue = stream}, err);
}
