/* winofuse/cuda.h, in the runtime's terms. All that needs CUDA itself is in the module. */
#include "runtime/exec/runner.h"

#include <winofuse/cuda.h>

static size_t read_buffer(const void *array, uint32_t index, wf_buffer *buffer) {
    const wf_cuda_buffer *given = array;
    buffer->native = given[index].pointer;
    buffer->bytes = given[index].bytes;
    return 0;
}

static const wf_api api = {"cuda", read_buffer};

wf_status wf_device_adopt_cuda(struct CUctx_st *context, wf_device **out, wf_error *err) {
    if (!out)
        return wf_fail(err, WF_INVALID, "wf_device_adopt_cuda: `out` is NULL");
    *out = NULL;
    const wf_backend *backend;
    WF_TRY(wf_load_cuda_module(&backend, err));
    return wf_device_adopt(backend, api.name, context, NULL, out, err);
}

wf_status wf_runner_create_cuda(wf_net *net, wf_cuda_buffer workspace, wf_runner **out,
                                wf_error *err) {
    return wf_runner_create_on(net, &api, &workspace, out, err);
}

wf_status wf_runner_enqueue_cuda(wf_runner *runner, struct CUstream_st *stream, uint32_t batch,
                                 const wf_cuda_buffer *inputs, const wf_cuda_buffer *outputs,
                                 wf_error *err) {
    const wf_visit visit = {.queue = stream};
    return wf_runner_enqueue(runner, &api, batch, inputs, outputs, &visit, err);
}
