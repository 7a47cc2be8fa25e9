#include "bench_batcher.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <winofuse/batcher.h>

#include "report.h"

typedef struct sender_group sender_group;

typedef struct sender {
    sender_group *sender_group;
    pthread_t thread;
    host_outputs outputs;
    double
        *latencies_us; /* its share of all the latencies, which holds those of its latest calls */
    size_t calls;
    wf_error err;
} sender;

struct sender_group {
    wf_batcher *batcher;
    const samples *inputs;
    sender *senders;
    uint32_t count, started;
    double *latencies_us;
    size_t latencies_each;
    atomic_bool stop;
};

typedef struct snapshot {
    instant time;
    wf_batcher_stats stats;
} snapshot;

static void *send_positions(void *argument) {
    sender *self = argument;
    sender_group *c = self->sender_group;
    size_t first = (size_t)(self - c->senders);
    do {
        const void *inputs[MAX_TENSORS];
        samples_point_at(c->inputs, (uint32_t)((first + self->calls) % c->inputs->count), inputs);
        double start = wf_seconds();
        if (wf_batcher_run(c->batcher, inputs, self->outputs.at, &self->err) != WF_OK)
            c->stop = true;
        self->latencies_us[self->calls++ % c->latencies_each] = (wf_seconds() - start) * 1e6;
    } while (!c->stop);
    return NULL;
}

static bool start_senders(sender_group *c, const wf_model *model) {
    c->latencies_each = TIMING_MOST_LATENCIES / c->count;
    c->latencies_us = allocate(TIMING_MOST_LATENCIES, sizeof *c->latencies_us);
    c->senders = c->latencies_us ? allocate(c->count, sizeof *c->senders) : NULL;
    for (; c->senders && c->started < c->count; c->started++) {
        sender *one = &c->senders[c->started];
        one->sender_group = c;
        one->latencies_us = c->latencies_us + c->started * c->latencies_each;
        if (!outputs_create(&one->outputs, model, 1))
            return false;
        int code = pthread_create(&one->thread, NULL, send_positions, one);
        if (code != 0)
            return fail("cannot start thread %u of %u: %s", c->started + 1, c->count,
                        strerror(code));
    }
    return c->senders != NULL;
}

static snapshot look(const sender_group *c) {
    snapshot now = {instant_now(), WF_BATCHER_STATS_INIT};
    wf_batcher_get_stats(c->batcher, &now.stats, NULL);
    return now;
}

/* Looks just after a batch has ended, so that a slow device is timed over whole batches. */
static snapshot look_after(const sender_group *c, double seconds, uint64_t least_batches) {
    wf_sleep(seconds);
    snapshot before = look(c), now = before;
    while (!c->stop &&
           (now.stats.batches == before.stats.batches || now.stats.batches < least_batches)) {
        wf_sleep(1e-4);
        now = look(c);
    }
    return now;
}

static void watch(const sender_group *c, double seconds, timing *out) {
    snapshot begin = look_after(c, seconds * TIMING_WARM_UP_SHARE, TIMING_LEAST_BATCHES);
    snapshot end = look_after(c, seconds, begin.stats.batches + TIMING_LEAST_BATCHES);
    double positions = (double)(end.stats.positions - begin.stats.positions);
    timing_set_rate(out, positions, begin.time, end.time);
    out->mean_batch = positions / (double)(end.stats.batches - begin.stats.batches);
}

static bool collect(const sender_group *c, const session *s, timing *out) {
    size_t count = 0;
    for (uint32_t i = 0; i < c->count; i++) {
        const sender *one = &c->senders[i];
        if (!succeeded(one->err.status, &one->err) ||
            !session_check_outputs(s, &one->outputs, 0, i))
            return false;
        size_t kept = one->calls < c->latencies_each ? one->calls : c->latencies_each;
        memmove(c->latencies_us + count, one->latencies_us, kept * sizeof *c->latencies_us);
        count += kept;
    }
    timing_set_latency(out, c->latencies_us, count);
    return true;
}

static bool run_senders(sender_group *c, const session *s, double seconds, timing *out) {
    bool ok = start_senders(c, s->model);
    if (ok)
        watch(c, seconds, out);
    c->stop = true;
    wf_batcher_flush(c->batcher);
    for (uint32_t i = 0; c->senders && i < c->started; i++)
        pthread_join(c->senders[i].thread, NULL);
    ok = ok && collect(c, s, out);
    for (uint32_t i = 0; c->senders && i < c->count; i++)
        outputs_destroy(&c->senders[i].outputs);
    free(c->senders);
    free(c->latencies_us);
    return ok;
}

bool bench_batcher(session *s, const samples *inputs, const options *opts, uint32_t batch,
                   timing *out) {
    sender_group c = {.inputs = inputs, .count = opts->threads};
    wf_batcher_params params = WF_BATCHER_PARAMS_INIT;
    params.max_batch = batch;
    params.deadline_us = opts->deadline_us;
    wf_error err;
    session_return_slots(s);
    wf_status status = s->pool ? wf_batcher_create_on_pool(s->pool, &params, &c.batcher, &err)
                               : wf_batcher_create(s->net, &params, &c.batcher, &err);
    bool ok = succeeded(status, &err) && run_senders(&c, s, opts->seconds, out);
    wf_batcher_destroy(c.batcher);

    timing direct;
    ok = ok && succeeded(session_borrow_slots(s, &err), &err) &&
         timing_measure_rate(s, inputs, (uint32_t)lround(out->mean_batch), opts->seconds, &direct);
    if (ok)
        out->direct_positions_per_s = direct.positions_per_s;
    return ok;
}
