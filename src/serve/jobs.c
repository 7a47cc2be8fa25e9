/* Cuts a call's positions into batches. A thread for each slot takes them in turn, so the copies
 * run in parallel, and a slow device holds up only its own batches. */
#include "serve/pool.h"

#include <stdlib.h>
#include <string.h>

struct wf_job {
    wf_pool *pool;
    const void *inputs[WF_MAX_PORTS];
    float *outputs[WF_MAX_PORTS];
    /* Under the pool's lock: */
    size_t count, taken, finished;
    wf_error result;
    bool spoilt; /* some batch was WF_NOT_FINITE */
    pthread_cond_t done;
    wf_job *next; /* in the queue, or among the spare ones */
    wf_job *next_of_all;
};

typedef struct piece {
    wf_pool *pool;
    const void *const *inputs;
    float *const *outputs;
    size_t first;
    uint32_t count;
} piece;

static void fill_piece(void *user, const wf_lane *lane) {
    const piece *p = user;
    wf_lane_write(p->pool, lane, 0, p->inputs, p->first, p->count);
}

static wf_status run_piece(piece *p, wf_error *err) {
    wf_lane *lane;
    WF_TRY(wf_lane_acquire(p->pool, p->count, &lane, err));
    fill_piece(p, lane);
    wf_status status = wf_lane_evaluate(p->pool, &lane, p->count, fill_piece, p, err);
    if (wf_has_outputs(status))
        wf_lane_read(p->pool, lane, 0, p->outputs, p->first, p->count);
    wf_lane_release(p->pool, lane);
    return status;
}

static piece take_piece(wf_pool *pool, wf_job *job) {
    size_t left = job->count - job->taken;
    piece p = {pool, job->inputs, job->outputs, job->taken,
               left < pool->max_batch ? (uint32_t)left : pool->max_batch};
    job->taken += p.count;
    pool->pending -= p.count;
    if (job->taken == job->count)
        pool->crew.first = job->next;
    return p;
}

/* Called with the lock held, which it drops while the device works. */
static void advance(wf_pool *pool, wf_job *job) {
    piece p = take_piece(pool, job);
    if (job->result.status == WF_OK) {
        wf_error cause;
        pthread_mutex_unlock(&pool->lock);
        wf_status status = run_piece(&p, &cause);
        pthread_mutex_lock(&pool->lock);
        job->spoilt |= status == WF_NOT_FINITE;
        if (!wf_has_outputs(status))
            job->result = cause;
    }
    job->finished += p.count;
    if (job->finished < job->count)
        return;
    pthread_cond_signal(&job->done);
    if (--pool->crew.unfinished == 0)
        pthread_cond_broadcast(&pool->crew.settled);
}

static void *work(void *argument) {
    wf_pool *pool = argument;
    wf_crew *crew = &pool->crew;
    pthread_mutex_lock(&pool->lock);
    while (crew->first || !crew->stopping) {
        if (crew->first)
            advance(pool, crew->first);
        else
            pthread_cond_wait(&crew->work_added, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Fewer threads than slots only cost speed. The application's signals stay with its own threads. */
static wf_status start_threads(wf_pool *pool, wf_error *err) {
    wf_crew *crew = &pool->crew;
    uint32_t wanted = 0;
    for (uint32_t i = 0; i < pool->member_count; i++)
        wanted += pool->members[i].lane_count;
    if (!crew->threads)
        crew->threads = calloc(wf_max(wanted, 1), sizeof *crew->threads);
    while (crew->threads && crew->thread_count < wanted &&
           wf_thread_start(&crew->threads[crew->thread_count], work, pool))
        crew->thread_count++;
    return crew->thread_count ? WF_OK : wf_fail(err, WF_NO_MEMORY, "cannot start a pool's threads");
}

static wf_status take_spare_job(wf_pool *pool, wf_job **out, wf_error *err) {
    wf_crew *crew = &pool->crew;
    if (!crew->thread_count)
        WF_TRY(start_threads(pool, err));
    wf_job *job = crew->spare;
    if (job) {
        crew->spare = job->next;
    } else {
        if (!(job = malloc(sizeof *job)))
            return wf_fail(err, WF_NO_MEMORY, "out of memory for a job");
        *job = (wf_job){.pool = pool, .next_of_all = crew->all};
        pthread_cond_init(&job->done, NULL);
        crew->all = job;
    }
    *out = job;
    return WF_OK;
}

static void enqueue(wf_pool *pool, wf_job *job) {
    wf_crew *crew = &pool->crew;
    job->next = NULL;
    *(crew->first ? &crew->last->next : &crew->first) = job;
    crew->last = job;
    crew->unfinished++;
    pool->pending += job->count;
    if (job->count > pool->max_batch)
        pthread_cond_broadcast(&crew->work_added);
    else
        pthread_cond_signal(&crew->work_added);
}

static void lock_unpaused(wf_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    while (pool->crew.paused)
        pthread_cond_wait(&pool->crew.settled, &pool->lock);
}

void wf_crew_pause(wf_pool *pool) {
    lock_unpaused(pool);
    pool->crew.paused = true;
    while (pool->crew.unfinished)
        pthread_cond_wait(&pool->crew.settled, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void wf_crew_resume(wf_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->crew.paused = false;
    pthread_cond_broadcast(&pool->crew.settled);
    pthread_mutex_unlock(&pool->lock);
}

static wf_status submit(wf_pool *pool, size_t count, const void *const *inputs,
                        float *const *outputs, wf_job **out, wf_error *err) {
    lock_unpaused(pool);
    wf_status status = take_spare_job(pool, out, err);
    if (status == WF_OK) {
        wf_job *job = *out;
        job->count = count;
        job->taken = job->finished = 0;
        job->result.status = WF_OK;
        job->spoilt = false;
        if (count) {
            memcpy(job->inputs, inputs, pool->input_count * sizeof *inputs);
            memcpy(job->outputs, outputs, pool->output_count * sizeof *outputs);
            enqueue(pool, job);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return status;
}

wf_status wf_pool_submit(wf_pool *pool, size_t count, const void *const *inputs,
                         float *const *outputs, wf_job **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!pool || !out)
        return wf_fail(err, WF_INVALID, "wf_pool_submit: the pool or `out` is NULL");
    WF_TRY(wf_pool_check_fork(pool, err));
    if (count)
        WF_TRY(wf_pool_check_ports(pool, inputs, outputs, "wf_pool_submit", err));
    wf_callers_enter(&pool->callers);
    wf_status status = submit(pool, count, inputs, outputs, out, err);
    wf_callers_leave(&pool->callers);
    return status;
}

wf_status wf_job_wait(wf_job *job, wf_error *err) {
    if (!job)
        return wf_fail(err, WF_INVALID, "wf_job_wait: the job is NULL");
    wf_pool *pool = job->pool;
    WF_TRY(wf_pool_check_fork(pool, err));
    wf_callers_enter(&pool->callers);
    pthread_mutex_lock(&pool->lock);
    while (job->finished < job->count)
        pthread_cond_wait(&job->done, &pool->lock);
    wf_status status = job->result.status;
    if (status != WF_OK && err)
        *err = job->result;
    if (status == WF_OK && job->spoilt) {
        pthread_mutex_unlock(&pool->lock);
        status = wf_pool_check_outputs(pool, job->outputs, job->count, err);
        pthread_mutex_lock(&pool->lock);
    }
    job->next = pool->crew.spare;
    pool->crew.spare = job;
    pthread_mutex_unlock(&pool->lock);
    wf_callers_leave(&pool->callers);
    return status;
}

static wf_status run(wf_pool *pool, size_t count, const void *const *inputs, float *const *outputs,
                     wf_error *err) {
    if (count <= pool->max_batch) { /* one batch needs no other thread */
        wf_status status = run_piece(&(piece){pool, inputs, outputs, 0, (uint32_t)count}, err);
        return status == WF_NOT_FINITE ? wf_pool_check_outputs(pool, outputs, count, err) : status;
    }
    wf_job *job;
    WF_TRY(submit(pool, count, inputs, outputs, &job, err));
    return wf_job_wait(job, err);
}

wf_status wf_pool_run(wf_pool *pool, size_t count, const void *const *inputs, float *const *outputs,
                      wf_error *err) {
    if (!pool)
        return wf_fail(err, WF_INVALID, "wf_pool_run: the pool is NULL");
    WF_TRY(wf_pool_check_fork(pool, err));
    if (!count)
        return WF_OK;
    WF_TRY(wf_pool_check_ports(pool, inputs, outputs, "wf_pool_run", err));
    wf_callers_enter(&pool->callers);
    wf_status status = run(pool, count, inputs, outputs, err);
    wf_callers_leave(&pool->callers);
    return status;
}

void wf_crew_init(wf_crew *crew) {
    pthread_cond_init(&crew->work_added, NULL);
    pthread_cond_init(&crew->settled, NULL);
}

void wf_crew_clear(wf_pool *pool) {
    wf_crew *crew = &pool->crew;
    pthread_mutex_lock(&pool->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->work_added);
    pthread_mutex_unlock(&pool->lock);
    for (uint32_t i = 0; i < crew->thread_count; i++)
        pthread_join(crew->threads[i], NULL);
    free(crew->threads);
    for (wf_job *job; (job = crew->all);) {
        crew->all = job->next_of_all;
        pthread_cond_destroy(&job->done);
        free(job);
    }
    pthread_cond_destroy(&crew->settled);
    pthread_cond_destroy(&crew->work_added);
}
