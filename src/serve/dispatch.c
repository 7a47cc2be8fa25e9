/* Decides which device gets each batch, and moves the batches of one that fails. */
#include "serve/pool.h"

#include <math.h>
#include <string.h>

/* Larger batches than one that takes this long cost about the same for each position. */
static const double calibration_s = 0.02;

struct wf_request {
    uint32_t batch;
    bool answered;
    wf_lane *lane; /* NULL if every device has failed */
    pthread_cond_t wake;
    wf_request *next;
};

static bool has_failed(const wf_member *member) {
    return member->failure.status != WF_OK;
}

static bool all_failed(const wf_pool *pool) {
    for (uint32_t i = 0; i < pool->member_count; i++)
        if (!has_failed(&pool->members[i]))
            return false;
    return true;
}

static wf_status report_no_device(const wf_pool *pool, wf_error *err) {
    const wf_member *first = &pool->members[0];
    if (err)
        *err = first->failure;
    if (pool->member_count > 1)
        wf_error_prefix(err, "all %u devices have failed", pool->member_count);
    return first->failure.status;
}

static double backlog_s(const wf_member *member) {
    double sum = 0;
    for (uint32_t i = 0; i < member->lane_count; i++)
        sum += member->lanes[i].charge_s;
    return sum;
}

/* The member with a free lane that would finish first. But there is none if the busy ones would
 * finish this batch and all the `pending` positions sooner: a slow device helps with much work, and
 * only delays a little. */
static wf_member *choose(const wf_pool *pool, uint32_t batch, size_t pending) {
    wf_member *best = NULL;
    double best_s = INFINITY, busy_s = INFINITY, busy_positions_per_s = 0;
    for (wf_member *m = pool->members; m < pool->members + pool->member_count; m++) {
        if (has_failed(m))
            continue;
        double cost_s = wf_speed_predict_s(&m->speed, batch), finish_s = backlog_s(m) + cost_s;
        if (m->free_lanes && finish_s < best_s) {
            best = m;
            best_s = finish_s;
        } else if (!m->free_lanes && cost_s > 0) {
            busy_s = fmin(busy_s, finish_s);
            busy_positions_per_s += batch / cost_s;
        }
    }
    if (busy_positions_per_s > 0 && busy_s + (double)pending / busy_positions_per_s < best_s)
        return NULL;
    return best;
}

static wf_lane *lend_from(wf_member *member, uint32_t batch) {
    wf_lane *lane = member->free_lanes;
    member->free_lanes = lane->next_free;
    member->lent++;
    lane->charge_s = wf_speed_predict_s(&member->speed, batch);
    return lane;
}

static wf_lane *lend(wf_pool *pool, uint32_t batch, size_t pending) {
    wf_member *chosen = choose(pool, batch, pending);
    if (!chosen)
        return NULL;
    wf_lane *lane = lend_from(chosen, batch);
    for (wf_member *m = pool->members; m < pool->members + pool->member_count; m++)
        if (!m->lent)
            wf_speed_forgive(&m->speed, batch);
    return lane;
}

/* In order of arrival. A request lives on its thread's stack, so it is signalled under the lock. */
static void answer_requests(wf_pool *pool) {
    for (wf_request *request; (request = pool->first_request);) {
        request->lane = lend(pool, request->batch, pool->pending - request->batch);
        if (!request->lane && !all_failed(pool))
            return;
        pool->first_request = request->next;
        pool->pending -= request->batch;
        request->answered = true;
        pthread_cond_signal(&request->wake);
    }
}

static void find_inputs(const wf_pool *pool, wf_lane *lane) {
    for (uint32_t i = 0; lane && i < pool->input_count; i++)
        lane->inputs[i] = wf_slot_input(lane->slot, i);
}

wf_status wf_lane_acquire(wf_pool *pool, uint32_t batch, wf_lane **out, wf_error *err) {
    wf_request request = {.batch = batch};
    pthread_cond_init(&request.wake, NULL);
    pthread_mutex_lock(&pool->lock);
    *(pool->first_request ? &pool->last_request->next : &pool->first_request) = &request;
    pool->last_request = &request;
    pool->pending += batch;
    answer_requests(pool);
    while (!request.answered)
        pthread_cond_wait(&request.wake, &pool->lock);
    wf_status status = request.lane ? WF_OK : report_no_device(pool, err);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_destroy(&request.wake);
    find_inputs(pool, request.lane);
    *out = request.lane;
    return status;
}

wf_lane *wf_lane_try_acquire(wf_pool *pool, uint32_t batch) {
    pthread_mutex_lock(&pool->lock);
    wf_lane *lane = pool->first_request ? NULL : lend(pool, batch, pool->pending);
    pthread_mutex_unlock(&pool->lock);
    find_inputs(pool, lane);
    return lane;
}

void wf_lane_release(wf_pool *pool, wf_lane *lane) {
    if (!lane)
        return;
    wf_member *member = lane->member;
    pthread_mutex_lock(&pool->lock);
    lane->charge_s = 0;
    lane->next_free = member->free_lanes;
    member->free_lanes = lane;
    member->lent--;
    answer_requests(pool);
    pthread_mutex_unlock(&pool->lock);
}

static wf_status run_slot(wf_slot *slot, uint32_t batch, wf_error *err) {
    WF_TRY(wf_slot_submit(slot, batch, err));
    return wf_slot_wait(slot, err);
}

/* Batches overlap, so each is charged only with the time since the one before it finished. */
static void record_success(wf_pool *pool, wf_lane *lane, uint32_t batch, double start_s) {
    wf_member *member = lane->member;
    pthread_mutex_lock(&pool->lock);
    double finish_s = wf_seconds();
    wf_speed_record(&member->speed, batch, finish_s - fmax(start_s, member->last_finish_s));
    member->last_finish_s = finish_s;
    member->positions += batch;
    member->batches++;
    lane->charge_s = 0;
    pthread_mutex_unlock(&pool->lock);
    for (uint32_t i = 0; i < pool->output_count; i++)
        lane->outputs[i] = (const char *)wf_slot_output(lane->slot, i);
}

void wf_member_retire(wf_pool *pool, wf_member *member, const wf_error *cause) {
    pthread_mutex_lock(&pool->lock);
    if (!has_failed(member)) {
        member->failure = *cause;
        wf_error_prefix(&member->failure, "%s", wf_net_get_device_info(member->net)->id);
        answer_requests(pool);
    }
    pthread_mutex_unlock(&pool->lock);
}

wf_status wf_lane_evaluate(wf_pool *pool, wf_lane **lane, uint32_t batch, wf_fill_fn fill,
                           void *user, wf_error *err) {
    for (;;) {
        wf_error cause;
        double start_s = wf_seconds();
        wf_status status = run_slot((*lane)->slot, batch, &cause);
        if (wf_has_outputs(status)) {
            record_success(pool, *lane, batch, start_s);
            return status;
        }
        /* A failure that leaves the slot usable is the batch's, and no reason to lose a device. */
        if (status != WF_DRIVER && wf_slot_input((*lane)->slot, 0)) {
            if (err)
                *err = cause;
            return status;
        }
        wf_member_retire(pool, (*lane)->member, &cause);
        wf_lane_release(pool, *lane);
        WF_TRY(wf_lane_acquire(pool, batch, lane, err));
        fill(user, *lane);
    }
}

static wf_status time_blank_batch(const wf_pool *pool, wf_slot *slot, uint32_t batch,
                                  double *seconds, wf_error *err) {
    for (uint32_t i = 0; i < pool->input_count; i++)
        memset(wf_slot_input(slot, i), 0, batch * pool->input_bytes[i]);
    double start_s = wf_seconds();
    wf_status status = run_slot(slot, batch, err);
    *seconds = wf_seconds() - start_s;
    return wf_has_outputs(status) ? WF_OK : status;
}

/* Each size runs twice, because its first use costs more. */
static wf_status calibrate(const wf_pool *pool, wf_member *member, wf_error *err) {
    for (uint32_t size = 1;; size *= 2) {
        uint32_t batch = size < pool->max_batch ? size : pool->max_batch;
        double first_s, second_s;
        WF_TRY(time_blank_batch(pool, member->lanes[0].slot, batch, &first_s, err));
        WF_TRY(time_blank_batch(pool, member->lanes[0].slot, batch, &second_s, err));
        double seconds = fmin(first_s, second_s);
        wf_speed_record(&member->speed, batch, seconds);
        if (batch == pool->max_batch || seconds > calibration_s)
            return WF_OK;
    }
}

wf_status wf_pool_calibrate(wf_pool *pool, wf_error *err) {
    for (wf_member *m = pool->members; m < pool->members + pool->member_count; m++) {
        wf_error cause;
        if (calibrate(pool, m, &cause) != WF_OK)
            wf_member_retire(pool, m, &cause);
        m->speed.recent_positions = m->speed.recent_s = 0;
    }
    return all_failed(pool) ? report_no_device(pool, err) : WF_OK;
}
