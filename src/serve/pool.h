/* A pool's parts. They use nets through the public API and identity.h alone. */
#pragma once

#include <winofuse/pool.h>

#include "base/finite.h"
#include "graph/graph.h"
#include "serve/speed.h"
#include "serve/sync.h"

#define WF_MAX_MEMBERS 64

typedef struct wf_member wf_member;

/* A slot that the pool has borrowed, and lends in its turn. */
typedef struct wf_lane {
    wf_member *member;
    wf_slot *slot;
    struct wf_lane *next_free;
    double charge_s; /* its share of the member's backlog */
    char *inputs[WF_MAX_PORTS];
    const char *outputs[WF_MAX_PORTS];
} wf_lane;

struct wf_member {
    wf_net *net;
    wf_lane *lanes;
    uint32_t lane_count;
    /* Under the pool's lock: */
    wf_lane *free_lanes;
    uint32_t lent;
    double last_finish_s;
    wf_speed speed;
    uint64_t positions, batches;
    wf_error failure;
};

/* A thread that waits for a lane. */
typedef struct wf_request wf_request;

/* The threads that run jobs, started by the first job that needs them. */
typedef struct wf_crew {
    pthread_t *threads;
    uint32_t thread_count;
    pthread_cond_t work_added;
    wf_job *first, *last; /* those with batches that no thread has taken */
    wf_job *spare, *all;
    uint32_t unfinished;    /* jobs */
    pthread_cond_t settled; /* `unfinished` has reached 0, or `paused` has ended */
    bool paused, stopping;
} wf_crew;

struct wf_pool {
    atomic_uint references;
    uint32_t forks;
    wf_callers callers;
    bool owns_nets;
    bool half; /* some net computes in fp16 */
    bool takes_moves;
    uint32_t max_batch, input_count, output_count;
    size_t input_bytes[WF_MAX_PORTS], output_bytes[WF_MAX_PORTS];
    wf_member *members;
    uint32_t member_count;

    pthread_mutex_t lock; /* taken a few times for each batch, and never for a position */
    wf_request *first_request, *last_request;
    size_t pending; /* positions that are known to need a lane */
    wf_crew crew;
};

/* Copies a batch's inputs into a lane. */
typedef void (*wf_fill_fn)(void *user, const wf_lane *lane);

/* ---- pool.c ---- */

void wf_pool_retain(wf_pool *pool);
void wf_pool_release(wf_pool *pool);

static inline wf_status wf_pool_check_fork(const wf_pool *pool, wf_error *err) {
    return wf_check_fork(pool->forks, err);
}

/* `call` names the public function in the message. */
wf_status wf_pool_check_ports(const wf_pool *pool, const void *const *inputs, float *const *outputs,
                              const char *call, wf_error *err);

/* For a caller who had positions in a batch that was WF_NOT_FINITE: the result for its own. */
wf_status wf_pool_check_outputs(const wf_pool *pool, float *const *outputs, size_t count,
                                wf_error *err);

/* These copy `count` positions between the caller's arrays, from position `first` on, and the lane,
 * from position `at` on. */
void wf_lane_write(const wf_pool *pool, const wf_lane *lane, uint32_t at, const void *const *inputs,
                   size_t first, uint32_t count);
void wf_lane_read(const wf_pool *pool, const wf_lane *lane, uint32_t at, float *const *outputs,
                  size_t first, uint32_t count);

/* ---- dispatch.c ---- */

/* Borrows a lane for a batch of about that size, and waits its turn. It fails only if every device
 * has failed. */
wf_status wf_lane_acquire(wf_pool *pool, uint32_t batch, wf_lane **out, wf_error *err);

/* NULL instead of waiting or failing. */
wf_lane *wf_lane_try_acquire(wf_pool *pool, uint32_t batch);

/* Accepts NULL. */
void wf_lane_release(wf_pool *pool, wf_lane *lane);

/* Runs the batch in `*lane`. If its device fails, it takes another lane, calls `fill` and tries
 * again. The caller releases `*lane`, whatever the result. */
wf_status wf_lane_evaluate(wf_pool *pool, wf_lane **lane, uint32_t batch, wf_fill_fn fill,
                           void *user, wf_error *err);

/* The member gets no more work. */
void wf_member_retire(wf_pool *pool, wf_member *member, const wf_error *cause);

/* Gives each member its first measurements, before any other thread knows the pool. */
wf_status wf_pool_calibrate(wf_pool *pool, wf_error *err);

/* ---- jobs.c ---- */

void wf_crew_init(wf_crew *crew);

/* Waits until all jobs are finished. New ones, and other pauses, wait for wf_crew_resume. */
void wf_crew_pause(wf_pool *pool);
void wf_crew_resume(wf_pool *pool);

/* Finishes the jobs, ends the threads and frees it all. */
void wf_crew_clear(wf_pool *pool);
