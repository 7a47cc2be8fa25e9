/* A pool's life: it borrows its nets' slots, and gives them back when its last user has gone. */
#include "serve/pool.h"

#include "base/sized.h"
#include "runtime/identity.h"

#include <stdlib.h>
#include <string.h>

static const wf_sized sized_stats = WF_SIZED(wf_pool_stats, WF_POOL_STATS_INIT, failure);

static wf_status out_of_memory(wf_error *err) {
    return wf_fail(err, WF_NO_MEMORY, "out of memory for a pool");
}

static void measure_ports(wf_pool *pool, const wf_net *net) {
    for (uint32_t i = 0; i < WF_MAX_PORTS; i++) {
        pool->input_count += (pool->input_bytes[i] = wf_net_input_bytes(net, i)) != 0;
        pool->output_count += (pool->output_bytes[i] = wf_net_output_bytes(net, i)) != 0;
    }
    pool->max_batch = wf_net_get_params(net)->max_batch;
}

static bool same_ports(const wf_net *a, const wf_net *b) {
    for (uint32_t i = 0; i < WF_MAX_PORTS; i++)
        if (wf_net_input_bytes(a, i) != wf_net_input_bytes(b, i) ||
            wf_net_output_bytes(a, i) != wf_net_output_bytes(b, i))
            return false;
    return wf_net_get_params(a)->input_type == wf_net_get_params(b)->input_type &&
           wf_net_get_params(a)->layout == wf_net_get_params(b)->layout;
}

static wf_status check_nets(wf_net *const *nets, uint32_t count, wf_error *err) {
    if (count < 1 || count > WF_MAX_MEMBERS)
        return wf_fail(err, WF_INVALID, "a pool holds 1 to %d nets, not %u", WF_MAX_MEMBERS, count);
    for (uint32_t i = 0; i < count; i++) {
        if (!nets[i])
            return wf_fail(err, WF_INVALID, "net %u of the pool is NULL", i);
        if (!same_ports(nets[0], nets[i]))
            return wf_fail(err, WF_INVALID,
                           "net %u differs from net 0 in its inputs, outputs, input type or layout",
                           i);
        if (wf_net_identity(nets[i]) != wf_net_identity(nets[0]))
            return wf_fail(err, WF_INVALID,
                           "net %u has other weights than net 0, so an answer would depend on the "
                           "device that gives it",
                           i);
    }
    return WF_OK;
}

static bool is_half(const wf_net *net) {
    return wf_net_get_params(net)->precision >= WF_PRECISION_FP16 &&
           wf_net_get_device_info(net)->kind != WF_DEVICE_REFERENCE;
}

static wf_status add_member(wf_pool *pool, wf_net *net, wf_error *err) {
    const wf_net_params *params = wf_net_get_params(net);
    if (params->max_batch < pool->max_batch)
        pool->max_batch = params->max_batch;
    pool->half |= is_half(net);
    pool->takes_moves = wf_net_takes_moves(net);
    wf_member *member = &pool->members[pool->member_count++];
    member->net = net;
    uint32_t slots = params->slots == WF_NO_SLOTS ? 0 : params->slots;
    member->lanes = calloc(wf_max(slots, 1), sizeof *member->lanes);
    if (!member->lanes)
        return out_of_memory(err);
    wf_slot *slot;
    while (member->lane_count < slots) {
        wf_status status = wf_net_acquire(net, &slot, err);
        if (status == WF_BUSY)
            break;
        WF_TRY(status);
        wf_lane *lane = &member->lanes[member->lane_count++];
        *lane = (wf_lane){.member = member, .slot = slot, .next_free = member->free_lanes};
        member->free_lanes = lane;
        if (!wf_slot_input(slot, 0))
            return wf_fail(err, WF_DRIVER, "the driver has failed on net %u; make it again",
                           pool->member_count - 1);
    }
    if (!member->lane_count)
        return wf_fail(err, WF_BUSY, "net %u has no free slot", pool->member_count - 1);
    return WF_OK;
}

static wf_status set_up(wf_pool *pool, wf_net *const *nets, uint32_t count, wf_error *err) {
    pool->members = calloc(count, sizeof *pool->members);
    if (!pool->members)
        return out_of_memory(err);
    measure_ports(pool, nets[0]);
    for (uint32_t i = 0; i < count; i++)
        WF_TRY(add_member(pool, nets[i], err));
    return count > 1 ? wf_pool_calibrate(pool, err) : WF_OK;
}

wf_status wf_pool_create_from_nets(wf_net *const *nets, uint32_t count, wf_pool **out,
                                   wf_error *err) {
    if (out)
        *out = NULL;
    if (!nets || !out)
        return wf_fail(err, WF_INVALID, "wf_pool_create_from_nets: `nets` or `out` is NULL");
    WF_TRY(check_nets(nets, count, err));
    wf_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return out_of_memory(err);
    atomic_init(&pool->references, 1);
    pool->forks = wf_forks();
    wf_callers_init(&pool->callers);
    pthread_mutex_init(&pool->lock, NULL);
    wf_crew_init(&pool->crew);
    wf_status status = set_up(pool, nets, count, err);
    if (status == WF_OK)
        *out = pool;
    else
        wf_pool_destroy(pool);
    return status;
}

void wf_pool_retain(wf_pool *pool) {
    pool->references++;
}

void wf_pool_release(wf_pool *pool) {
    if (--pool->references)
        return;
    for (wf_member *m = pool->members; m && m < pool->members + pool->member_count; m++) {
        for (uint32_t i = 0; i < m->lane_count; i++)
            wf_slot_release(m->lanes[i].slot);
        free(m->lanes);
        if (pool->owns_nets)
            wf_net_destroy(m->net);
    }
    free(pool->members);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void wf_pool_destroy(wf_pool *pool) {
    if (!pool || wf_pool_check_fork(pool, NULL) != WF_OK)
        return;
    wf_callers_close(&pool->callers);
    wf_crew_clear(pool);
    wf_pool_release(pool);
}

static wf_error failure_of(wf_pool *pool, const wf_member *member) {
    pthread_mutex_lock(&pool->lock);
    wf_error failure = member->failure;
    pthread_mutex_unlock(&pool->lock);
    return failure;
}

/* Nets in fp16 go first: they are the ones that may refuse weights, and nothing has changed by
 * then. */
static wf_status set_weights(wf_pool *pool, const wf_model *model, wf_error *cause) {
    bool changed = false;
    for (int half = 1; half >= 0; half--) {
        for (wf_member *m = pool->members; m < pool->members + pool->member_count; m++) {
            if (is_half(m->net) != half || (*cause = failure_of(pool, m)).status != WF_OK)
                continue;
            wf_status status = wf_net_set_weights(m->net, model, cause);
            if (status != WF_OK && !changed)
                return status;
            if (status != WF_OK)
                wf_member_retire(pool, m, cause);
            changed = true;
        }
    }
    return changed ? WF_OK : cause->status;
}

wf_status wf_pool_set_weights(wf_pool *pool, const wf_model *model, wf_error *err) {
    if (!pool || !model)
        return wf_fail(err, WF_INVALID, "wf_pool_set_weights: the pool or the model is NULL");
    WF_TRY(wf_pool_check_fork(pool, err));
    wf_callers_enter(&pool->callers);
    wf_crew_pause(pool);
    wf_error cause = {0};
    wf_status status = set_weights(pool, model, &cause);
    wf_crew_resume(pool);
    wf_callers_leave(&pool->callers);
    if (status != WF_OK && err)
        *err = cause;
    return status;
}

wf_net *wf_pool_net(const wf_pool *pool, uint32_t index) {
    return pool && index < pool->member_count ? pool->members[index].net : NULL;
}

wf_status wf_pool_get_stats(wf_pool *pool, uint32_t index, wf_pool_stats *out, wf_error *err) {
    if (!pool || !out)
        return wf_fail(err, WF_INVALID, "wf_pool_get_stats: the pool or `out` is NULL");
    WF_TRY(wf_pool_check_fork(pool, err));
    if (index >= pool->member_count)
        return wf_fail(err, WF_INVALID, "the pool has %u nets, and none at index %u",
                       pool->member_count, index);
    const wf_member *member = &pool->members[index];
    pthread_mutex_lock(&pool->lock);
    wf_pool_stats stats = {sizeof stats, member->positions, member->batches,
                           wf_speed_positions_per_s(&member->speed), member->failure};
    pthread_mutex_unlock(&pool->lock);
    return wf_sized_write(sized_stats, out, &stats, err);
}

wf_status wf_pool_check_ports(const wf_pool *pool, const void *const *inputs, float *const *outputs,
                              const char *call, wf_error *err) {
    if (!inputs || !outputs)
        return wf_fail(err, WF_INVALID, "%s: `inputs` or `outputs` is NULL", call);
    for (uint32_t i = 0; i < pool->input_count; i++)
        if (!inputs[i])
            return wf_fail(err, WF_INVALID, "%s: input %u is NULL", call, i);
    return WF_OK;
}

wf_status wf_pool_check_outputs(const wf_pool *pool, float *const *outputs, size_t count,
                                wf_error *err) {
    return wf_check_finite((wf_results){(const float *const *)outputs, pool->output_bytes,
                                        pool->output_count, count, pool->half, pool->takes_moves},
                           err);
}

void wf_lane_write(const wf_pool *pool, const wf_lane *lane, uint32_t at, const void *const *inputs,
                   size_t first, uint32_t count) {
    for (uint32_t i = 0; i < pool->input_count; i++) {
        size_t bytes = pool->input_bytes[i];
        memcpy(lane->inputs[i] + at * bytes, (const char *)inputs[i] + first * bytes,
               count * bytes);
    }
}

void wf_lane_read(const wf_pool *pool, const wf_lane *lane, uint32_t at, float *const *outputs,
                  size_t first, uint32_t count) {
    for (uint32_t i = 0; i < pool->output_count; i++) {
        size_t bytes = pool->output_bytes[i];
        if (outputs[i])
            memcpy((char *)outputs[i] + first * bytes, lane->outputs[i] + at * bytes,
                   count * bytes);
    }
}
