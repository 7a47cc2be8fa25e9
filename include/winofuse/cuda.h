/* Runs nets on an application's own CUDA streams and device memory.
 *
 *     wf_device_open("cuda:N") -> wf_net_create -> wf_runner_create -> wf_runner_enqueue_cuda ...
 *
 * An opened device uses the primary context, as the CUDA runtime, PyTorch and CuPy do. No call
 * changes which context is current. This header needs none of CUDA's, and its functions exist
 * without CUDA too: they then return an error. */
#ifndef WINOFUSE_CUDA_H
#define WINOFUSE_CUDA_H

#include "winofuse.h"

#ifdef __cplusplus
extern "C" {
#endif

struct CUctx_st;    /* a pointer to it is a CUcontext */
struct CUstream_st; /* a pointer to it is a CUstream, and a cudaStream_t */

/* A device on the caller's context, or with NULL on the current one. CUDA cannot retain such a
 * context: it must outlive the device and all that was made from it. */
WF_API wf_status wf_device_adopt_cuda(struct CUctx_st *context, wf_device **out, wf_error *err);

/* Memory that the device can reach. */
typedef struct wf_cuda_buffer {
    void *pointer;
    size_t bytes; /* that lie from there on */
} wf_cuda_buffer;

/* wf_runner_create on the caller's memory: `workspace_bytes` of wf_memory_info, aligned to 256
 * bytes. Its contents do not matter between batches, so other work may use it then. It must outlive
 * the runner and its batches. */
WF_API wf_status wf_runner_create_cuda(wf_net *net, wf_cuda_buffer workspace, wf_runner **out,
                                       wf_error *err);

/* Enqueues the evaluation of `batch` positions on any stream of the device's context; NULL is the
 * legacy default stream. It copies nothing, and waits for the device only if the driver fails.
 *
 * `inputs` and `outputs` hold one buffer for each of the model's, in its order, aligned to the size
 * of one value (4 for packed planes). Outputs are float32, and overlap neither each other nor an
 * input. The work starts after the runner's batch before it, on whatever stream that was, and the
 * memory must stay allocated until it has ended.
 *
 * The stream may be capturing, in any mode. The graph then uses the runner's workspace: keep the
 * runner as long as the graph, and do not let a launch of the graph overlap its other batches.
 *
 * A wrong argument, such as a buffer that is too small or of another context, is WF_INVALID:
 * nothing is enqueued, and the runner stays usable. */
WF_API wf_status wf_runner_enqueue_cuda(wf_runner *runner, struct CUstream_st *stream,
                                        uint32_t batch, const wf_cuda_buffer *inputs,
                                        const wf_cuda_buffer *outputs, wf_error *err);

#ifdef __cplusplus
}
#endif

#endif
