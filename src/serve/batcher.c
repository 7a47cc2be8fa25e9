/* Each thread takes a seat in the open batch with one atomic addition, copies its own input into
 * the slot, and sleeps. The one that completes the batch is awake anyway, so it runs it. Then it
 * wakes one thread of each of a few groups, these wake their groups, and each copies its own
 * output. So no one thread makes a system call or a copy for every position.
 *
 * The thread in seat 0 opened the batch. It minds the deadline, and runs the batch if no other can:
 * when it was closed early, or has no slot yet. */
#include <winofuse/batcher.h>

#include "base/sized.h"
#include "serve/pool.h"

#include <math.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_DEADLINE_US 1000
#define GROUPS 9 /* seat 0 is a group of its own */

static const wf_sized sized_params =
    WF_SIZED(wf_batcher_params, WF_BATCHER_PARAMS_INIT, deadline_us);
static const wf_sized sized_stats = WF_SIZED(wf_batcher_stats, WF_BATCHER_STATS_INIT, waiting);

typedef struct group {
    alignas(WF_CACHE_LINE) wf_bell bell;
} group;

/* Batches are used again and never freed before the batcher. So a thread that comes late may still
 * ask an old one for a seat: it is either closed, or properly open once more. */
typedef struct batch {
    wf_batcher *batcher;
    struct batch *next_spare, *next_of_all;
    wf_lane *first_lane; /* NULL if none was free when the batch opened */
    wf_lane *lane;       /* in the end, the one with the outputs */
    uint32_t count;      /* final once `unseated` is 0 */
    bool has_run;
    wf_error result;
    alignas(WF_CACHE_LINE) atomic_uint next_seat; /* max_batch or more: closed */
    atomic_uint unseated;                         /* seats neither filled nor given up */
    atomic_uint readers;
    group groups[GROUPS];
    const void *const *inputs[]; /* of each seat, in case one thread must copy them all */
} batch;

struct wf_batcher {
    wf_pool *pool;
    uint32_t max_batch;
    double deadline_s;
    _Atomic(batch *) open;
    atomic_bool closing;
    atomic_uint last_count; /* the guess at the next batch's size */

    pthread_mutex_t lock; /* to open a batch, or to end one */
    batch *spare, *all;
    uint64_t positions, batches;

    alignas(WF_CACHE_LINE) wf_callers callers;
    atomic_uint waiting;
};

static void *allocate_lines(size_t bytes) {
    bytes = wf_round_up_bytes(bytes, WF_CACHE_LINE);
    void *memory = wf_aligned_alloc(WF_CACHE_LINE, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

static batch *take_spare_batch(wf_batcher *batcher) {
    batch *b = batcher->spare;
    if (b) {
        batcher->spare = b->next_spare;
    } else if ((b = allocate_lines(sizeof *b + batcher->max_batch * sizeof *b->inputs))) {
        b->batcher = batcher;
        for (uint32_t i = 0; i < GROUPS; i++)
            wf_bell_init(&b->groups[i].bell);
        b->next_of_all = batcher->all;
        batcher->all = b;
    }
    return b;
}

/* The caller holds the lock, and gets seat 0. */
static batch *open_batch(wf_batcher *batcher) {
    batch *b = take_spare_batch(batcher);
    if (!b)
        return NULL;
    b->lane = b->first_lane = wf_lane_try_acquire(batcher->pool, batcher->last_count);
    b->count = batcher->max_batch;
    b->has_run = false;
    b->unseated = batcher->max_batch;
    b->next_seat = 1;
    batcher->open = b;
    return b;
}

static batch *join_open_batch(wf_batcher *batcher, uint32_t *at) {
    batch *b = batcher->open;
    return b && (*at = b->next_seat++) < batcher->max_batch ? b : NULL;
}

static batch *take_seat(wf_batcher *batcher, uint32_t *at) {
    batch *b = join_open_batch(batcher, at);
    if (b)
        return b;
    pthread_mutex_lock(&batcher->lock);
    if (!(b = join_open_batch(batcher, at))) {
        b = open_batch(batcher);
        *at = 0;
    }
    pthread_mutex_unlock(&batcher->lock);
    return b;
}

static wf_bell *bell_of(batch *b, uint32_t at) {
    return &b->groups[at ? 1 + (at - 1) % (GROUPS - 1) : 0].bell;
}

/* True for the one call that completes the batch. */
static bool settle_seats(batch *b, uint32_t seats) {
    return atomic_fetch_sub(&b->unseated, seats) == seats;
}

static void close_batch(batch *b) {
    uint32_t max_batch = b->batcher->max_batch;
    uint32_t count = atomic_exchange(&b->next_seat, max_batch);
    if (count >= max_batch)
        return;
    b->count = count;
    if (settle_seats(b, max_batch - count))
        wf_bell_ring(bell_of(b, 0));
}

static void fill_batch(void *user, const wf_lane *lane) {
    const batch *b = user;
    for (uint32_t i = 0; i < b->count; i++)
        wf_lane_write(b->batcher->pool, lane, i, b->inputs[i], 0, 1);
}

/* Without a lane, `result` already says why. Seat 0 is woken unless it is the caller. */
static void run_batch(batch *b, uint32_t at) {
    wf_batcher *batcher = b->batcher;
    batcher->last_count = b->count;
    if (b->lane)
        b->result.status =
            wf_lane_evaluate(batcher->pool, &b->lane, b->count, fill_batch, b, &b->result);
    b->has_run = true;
    b->readers = b->count;
    batcher->waiting -= b->count;
    pthread_mutex_lock(&batcher->lock);
    batcher->positions += b->count;
    batcher->batches++;
    pthread_mutex_unlock(&batcher->lock);
    for (uint32_t i = at ? 0 : 1; i < GROUPS && i < b->count; i++)
        wf_bell_ring(&b->groups[i].bell);
}

/* Seat 0's bell rings once: either the batch is complete and this thread must run it, or it has
 * run. A batch stays open while it waits for a lane, so batches grow with the load. */
static void mind_batch(batch *b, unsigned heard) {
    wf_batcher *batcher = b->batcher;
    wf_bell *bell = bell_of(b, 0);
    bool rung = !batcher->closing && wf_bell_wait(bell, heard, wf_seconds() + batcher->deadline_s);
    if (!b->first_lane) {
        uint32_t so_far = rung ? b->count : batcher->max_batch - b->unseated;
        wf_lane_acquire(batcher->pool, so_far, &b->lane, &b->result);
    }
    if (!rung) {
        close_batch(b);
        wf_bell_wait(bell, heard, INFINITY);
    }
    if (b->has_run)
        return;
    if (!b->first_lane && b->lane)
        fill_batch(b, b->lane);
    run_batch(b, 0);
}

static void await_outputs(batch *b, uint32_t at) {
    unsigned heard = bell_of(b, at)->rings;
    bool complete = settle_seats(b, 1);
    if (complete && b->first_lane) {
        run_batch(b, at);
        return;
    }
    if (complete)
        wf_bell_ring(bell_of(b, 0));
    if (at == 0)
        mind_batch(b, heard);
    else
        wf_bell_wait(bell_of(b, at), heard, INFINITY);
}

static void leave_batch(batch *b) {
    if (--b->readers)
        return;
    wf_batcher *batcher = b->batcher;
    wf_lane_release(batcher->pool, b->lane);
    pthread_mutex_lock(&batcher->lock);
    b->next_spare = batcher->spare;
    batcher->spare = b;
    pthread_mutex_unlock(&batcher->lock);
}

static wf_status ride(wf_batcher *batcher, const void *const *inputs, float *const *outputs,
                      wf_error *err) {
    uint32_t at;
    batch *b = take_seat(batcher, &at);
    if (!b)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a batch of %u", batcher->max_batch);
    b->inputs[at] = inputs;
    if (b->first_lane)
        wf_lane_write(batcher->pool, b->first_lane, at, inputs, 0, 1);
    batcher->waiting++;
    await_outputs(b, at);
    wf_status status = b->result.status;
    if (wf_has_outputs(status))
        wf_lane_read(batcher->pool, b->lane, at, outputs, 0, 1);
    else if (err)
        *err = b->result;
    leave_batch(b);
    return status == WF_NOT_FINITE ? wf_pool_check_outputs(batcher->pool, outputs, 1, err) : status;
}

wf_status wf_batcher_run(wf_batcher *batcher, const void *const *inputs, float *const *outputs,
                         wf_error *err) {
    if (!batcher)
        return wf_fail(err, WF_INVALID, "wf_batcher_run: the batcher is NULL");
    WF_TRY(wf_pool_check_fork(batcher->pool, err));
    wf_callers_enter(&batcher->callers);
    wf_status status = wf_pool_check_ports(batcher->pool, inputs, outputs, "wf_batcher_run", err);
    if (status == WF_OK)
        status = ride(batcher, inputs, outputs, err);
    wf_callers_leave(&batcher->callers);
    return status;
}

void wf_batcher_flush(wf_batcher *batcher) {
    if (!batcher || wf_pool_check_fork(batcher->pool, NULL) != WF_OK)
        return;
    wf_callers_enter(&batcher->callers);
    batch *b = batcher->open;
    if (b)
        close_batch(b);
    wf_callers_leave(&batcher->callers);
}

wf_status wf_batcher_get_stats(wf_batcher *batcher, wf_batcher_stats *out, wf_error *err) {
    if (!batcher || !out)
        return wf_fail(err, WF_INVALID, "wf_batcher_get_stats: the batcher or `out` is NULL");
    WF_TRY(wf_pool_check_fork(batcher->pool, err));
    pthread_mutex_lock(&batcher->lock);
    wf_batcher_stats stats = {sizeof stats, batcher->positions, batcher->batches, batcher->waiting};
    pthread_mutex_unlock(&batcher->lock);
    return wf_sized_write(sized_stats, out, &stats, err);
}

static wf_status read_params(const wf_batcher_params *given, const wf_pool *pool,
                             wf_batcher_params *params, wf_error *err) {
    *params = (wf_batcher_params)WF_BATCHER_PARAMS_INIT;
    WF_TRY(wf_sized_read(sized_params, params, given, err));
    if (params->max_batch > pool->max_batch)
        return wf_fail(err, WF_INVALID, "the batcher's max_batch is %u, but the net's is only %u",
                       params->max_batch, pool->max_batch);
    params->max_batch = params->max_batch ? params->max_batch : pool->max_batch;
    params->deadline_us = params->deadline_us ? params->deadline_us : DEFAULT_DEADLINE_US;
    return WF_OK;
}

wf_status wf_batcher_create_on_pool(wf_pool *pool, const wf_batcher_params *params,
                                    wf_batcher **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!pool || !out)
        return wf_fail(err, WF_INVALID, "wf_batcher_create_on_pool: the pool or `out` is NULL");
    WF_TRY(wf_pool_check_fork(pool, err));
    wf_batcher_params own;
    WF_TRY(read_params(params, pool, &own, err));
    wf_batcher *batcher = allocate_lines(sizeof *batcher);
    if (!batcher)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a batcher");
    wf_pool_retain(pool);
    batcher->pool = pool;
    batcher->max_batch = own.max_batch;
    batcher->deadline_s = own.deadline_us * 1e-6;
    batcher->last_count = own.max_batch;
    pthread_mutex_init(&batcher->lock, NULL);
    wf_callers_init(&batcher->callers);
    *out = batcher;
    return WF_OK;
}

wf_status wf_batcher_create(wf_net *net, const wf_batcher_params *params, wf_batcher **out,
                            wf_error *err) {
    if (out)
        *out = NULL;
    if (!net || !out)
        return wf_fail(err, WF_INVALID, "wf_batcher_create: the net or `out` is NULL");
    wf_pool *pool;
    WF_TRY(wf_pool_create_from_nets(&net, 1, &pool, err));
    wf_status status = wf_batcher_create_on_pool(pool, params, out, err);
    wf_pool_destroy(pool);
    return status;
}

void wf_batcher_destroy(wf_batcher *batcher) {
    if (!batcher || wf_pool_check_fork(batcher->pool, NULL) != WF_OK)
        return;
    batcher->closing = true;
    wf_batcher_flush(batcher);
    wf_callers_close(&batcher->callers);
    for (batch *b; (b = batcher->all);) {
        batcher->all = b->next_of_all;
        for (uint32_t i = 0; i < GROUPS; i++)
            wf_bell_clear(&b->groups[i].bell);
        wf_aligned_free(b);
    }
    pthread_mutex_destroy(&batcher->lock);
    wf_pool_release(batcher->pool);
    wf_aligned_free(batcher);
}
