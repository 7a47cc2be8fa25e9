/* Gathers single positions from many threads into batches.
 *
 * A batch starts when it is full, or when its first position has waited for the deadline and a slot
 * is free. The device is busiest when max_batch is half the number of threads, so that one half
 * works while the other waits, and with three slots: one filling, one running and one being read.
 * Make the net with WF_WAIT_SPIN if two cores are to spare, and else with WF_WAIT_SLEEP. A driver's
 * own spinning does not yield, so it holds up the threads that the scheduler puts behind it.
 *
 * Any number of threads may use a batcher at once. It has no thread of its own. */
#ifndef WINOFUSE_BATCHER_H
#define WINOFUSE_BATCHER_H

#include "pool.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wf_batcher wf_batcher;

/* Start from WF_BATCHER_PARAMS_INIT. Zero is the default of every field but `size`. */
typedef struct wf_batcher_params {
    size_t size;          /* sizeof this struct in the caller's build */
    uint32_t max_batch;   /* default and at most the net's */
    uint32_t deadline_us; /* default 1000 */
} wf_batcher_params;

#define WF_BATCHER_PARAMS_INIT                                                                     \
    { sizeof(wf_batcher_params), 0, 0 }

/* Borrows all the net's free slots, so destroy the batcher before the net. `params` may be NULL. */
WF_API wf_status wf_batcher_create(wf_net *net, const wf_batcher_params *params, wf_batcher **out,
                                   wf_error *err);

/* The same over a pool, which stays open to other work. Destroy the two in either order. */
WF_API wf_status wf_batcher_create_on_pool(wf_pool *pool, const wf_batcher_params *params,
                                           wf_batcher **out, wf_error *err);

/* Starts what has been gathered, and waits until the calls in progress have their answers. No call
 * may begin after this one. */
WF_API void wf_batcher_destroy(wf_batcher *batcher);

/* Evaluates one position, and sleeps until its outputs are written. `inputs` and `outputs` hold one
 * pointer for each of the model's, in its order; a NULL output is left out. WF_NOT_FINITE goes only
 * to the callers whose own outputs are not finite. */
WF_API wf_status wf_batcher_run(wf_batcher *batcher, const void *const *inputs,
                                float *const *outputs, wf_error *err);

/* Starts what has been gathered without waiting for the deadline, as at the end of a search. */
WF_API void wf_batcher_flush(wf_batcher *batcher);

/* Start from WF_BATCHER_STATS_INIT. */
typedef struct wf_batcher_stats {
    size_t size;        /* sizeof this struct in the caller's build */
    uint64_t positions; /* in the batches that have ended, well or badly */
    uint64_t batches;
    uint64_t waiting; /* positions that are being gathered or evaluated now */
} wf_batcher_stats;

#define WF_BATCHER_STATS_INIT                                                                      \
    { sizeof(wf_batcher_stats), 0, 0, 0 }

WF_API wf_status wf_batcher_get_stats(wf_batcher *batcher, wf_batcher_stats *out, wf_error *err);

#ifdef __cplusplus
}
#endif

#endif
