/* One network on several devices, which may differ in API and in speed.
 *
 * Each batch goes to the device that will have it done in time, judged by the speeds measured so
 * far. If a device fails, it gets no more work and its batches are run again on the others; a call
 * fails for that reason only when no device is left. Devices differ in the last bits of their
 * results, so a pool's results are not repeatable bit for bit.
 *
 * Any number of threads may use a pool at once. */
#ifndef WINOFUSE_POOL_H
#define WINOFUSE_POOL_H

#include "winofuse.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wf_pool wf_pool;
typedef struct wf_job wf_job;

/* Makes a net on each of `devices`: ids with commas between them, as in "opencl:0,cuda:0", or
 * "all" for every device but the reference, with NVIDIA GPUs taken through CUDA alone where both
 * APIs offer them. NULL is "auto". `params` may be NULL, and holds for every net. The model may be
 * destroyed afterwards. */
WF_API wf_status wf_pool_create(const char *devices, const wf_model *model,
                                const wf_net_params *params, wf_pool **out, wf_error *err);

/* Pools the caller's nets, which must have the same weights, input type and layout. The pool
 * borrows all their free slots, so destroy it and its batchers before the nets. With none free in
 * some net, the result is WF_BUSY. */
WF_API wf_status wf_pool_create_from_nets(wf_net *const *nets, uint32_t count, wf_pool **out,
                                          wf_error *err);

/* Waits for the calls and the jobs in progress, and frees the jobs that nobody has waited for. No
 * call may begin after this one. Batchers made on the pool stay usable. */
WF_API void wf_pool_destroy(wf_pool *pool);

/* As wf_net_run. The positions are cut into batches of the smallest max_batch of the nets. */
WF_API wf_status wf_pool_run(wf_pool *pool, size_t count, const void *const *inputs,
                             float *const *outputs, wf_error *err);

/* Starts the same work, and does not wait. The arrays of pointers are copied, but the memory that
 * they point to is in use until wf_job_wait returns. */
WF_API wf_status wf_pool_submit(wf_pool *pool, size_t count, const void *const *inputs,
                                float *const *outputs, wf_job **out, wf_error *err);

/* Waits for the job, gives its result and frees it, whatever that is. So call it once for each job,
 * from any thread. */
WF_API wf_status wf_job_wait(wf_job *job, wf_error *err);

/* As wf_net_set_weights, for every net. It waits for the jobs and calls of several batches, and
 * holds new ones back, so none of them mixes old weights and new. A single batch meanwhile gets
 * either. If the first net refuses them, all keep the old ones; a later one that fails gets no more
 * work. */
WF_API wf_status wf_pool_set_weights(wf_pool *pool, const wf_model *model, wf_error *err);

/* The nets in the order of their devices; NULL past the end. They live as long as the pool, which
 * holds their slots. Do not destroy those of wf_pool_create. */
WF_API wf_net *wf_pool_net(const wf_pool *pool, uint32_t index);

/* What one net has done. Start from WF_POOL_STATS_INIT. */
typedef struct wf_pool_stats {
    size_t size; /* sizeof this struct in the caller's build */
    uint64_t positions;
    uint64_t batches;
    double positions_per_s; /* of late, while it had work; 0 before its first batch */
    wf_error failure;       /* why it gets no more work; the status is WF_OK while it does */
} wf_pool_stats;

#define WF_POOL_STATS_INIT                                                                         \
    {                                                                                              \
        sizeof(wf_pool_stats), 0, 0, 0, {                                                          \
            WF_OK, 0, ""                                                                           \
        }                                                                                          \
    }

WF_API wf_status wf_pool_get_stats(wf_pool *pool, uint32_t index, wf_pool_stats *out,
                                   wf_error *err);

#ifdef __cplusplus
}
#endif

#endif
