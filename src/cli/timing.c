#include "timing.h"

#include <stdlib.h>

#include "report.h"

/* Room for one batch in flight: a slot, or in a pool a job and its outputs. */
typedef struct place {
    wf_slot *slot;
    wf_job *job;
    host_outputs outputs;
} place;

typedef struct workload {
    const session *session;
    const samples *inputs;
    uint32_t batch;
    uint32_t started; /* batches so far; it picks the next one's samples */
    place *places;
    uint32_t place_count;
} workload;

instant instant_now(void) {
    return (instant){wf_seconds(), wf_cpu_seconds()};
}

void timing_set_rate(timing *out, double positions, instant begin, instant end) {
    out->positions_per_s = positions / (end.wall_s - begin.wall_s);
    out->cpu_percent = 100 * (end.cpu_s - begin.cpu_s) / (end.wall_s - begin.wall_s);
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quantile(const double *sorted, size_t count, double share) {
    double rank = share * (double)(count - 1);
    size_t below = (size_t)rank, above = below + 1 < count ? below + 1 : below;
    return sorted[below] + (rank - (double)below) * (sorted[above] - sorted[below]);
}

void timing_sort(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
}

void timing_set_latency(timing *out, double *latencies_us, size_t count) {
    timing_sort(latencies_us, count);
    out->p10_us = quantile(latencies_us, count, 0.1);
    out->latency_us = quantile(latencies_us, count, 0.5);
    out->p90_us = quantile(latencies_us, count, 0.9);
}

static bool make_places(workload *work, uint32_t count) {
    const session *s = work->session;
    work->places = allocate(count, sizeof *work->places);
    while (work->places && work->place_count < count) {
        place *p = &work->places[work->place_count];
        p->slot = s->pool ? NULL : s->slots[work->place_count];
        work->place_count++;
        if (s->pool && !outputs_create(&p->outputs, s->model, work->batch))
            return false;
    }
    return work->places != NULL;
}

static void free_places(workload *work) {
    for (uint32_t i = 0; i < work->place_count; i++) {
        if (work->places[i].job)
            wf_job_wait(work->places[i].job, NULL);
        outputs_destroy(&work->places[i].outputs);
    }
    free(work->places);
}

static bool start_batch(workload *work, place *p) {
    uint32_t first = work->started++ % (work->inputs->count - work->batch + 1);
    wf_error err;
    if (p->slot) {
        samples_copy(work->inputs, first, work->batch, p->slot, 0);
        return succeeded(wf_slot_submit(p->slot, work->batch, &err), &err);
    }
    const void *inputs[MAX_TENSORS];
    samples_point_at(work->inputs, first, inputs);
    return succeeded(
        wf_pool_submit(work->session->pool, work->batch, inputs, p->outputs.at, &p->job, &err),
        &err);
}

static bool finish_batch(place *p) {
    wf_error err;
    wf_status status = p->slot ? wf_slot_wait(p->slot, &err) : wf_job_wait(p->job, &err);
    p->job = NULL;
    return succeeded(status, &err);
}

static bool check_outputs(const workload *work) {
    for (const place *p = work->places; p < work->places + work->place_count; p++)
        for (uint32_t i = 0; i < work->batch; i++)
            if (p->slot ? !session_check_slot(work->session, p->slot, i, i)
                        : !session_check_outputs(work->session, &p->outputs, i, i))
                return false;
    return true;
}

/* Keeps every place in flight, and uses each at least once. The time includes filling and draining
 * the pipeline. */
static bool keep_in_flight(workload *work, double seconds, uint32_t least_batches, timing *out) {
    uint64_t started = 0, finished = 0;
    instant begin = instant_now();
    for (; started < work->place_count; started++)
        if (!start_batch(work, &work->places[started]))
            return false;
    for (uint32_t at = 0; finished < started; finished++) {
        if (!finish_batch(&work->places[at]))
            return false;
        /* Once this is false it stays so, which keeps the batches in the order of the places. */
        if (started < least_batches || wf_seconds() - begin.wall_s < seconds) {
            if (!start_batch(work, &work->places[at]))
                return false;
            started++;
        }
        at = at + 1 < work->place_count ? at + 1 : 0;
    }
    timing_set_rate(out, (double)finished * work->batch, begin, instant_now());
    return check_outputs(work);
}

bool timing_measure_rate(const session *s, const samples *inputs, uint32_t batch, double seconds,
                         timing *out) {
    workload work = {.session = s, .inputs = inputs, .batch = batch};
    bool ok = make_places(&work, s->pool ? session_pool_depth(s) : s->slot_count) &&
              keep_in_flight(&work, seconds * TIMING_WARM_UP_SHARE, 0, out) &&
              keep_in_flight(&work, seconds, TIMING_LEAST_BATCHES, out);
    free_places(&work);
    return ok;
}

bool timing_measure_latency(const session *s, const samples *inputs, uint32_t batch, double seconds,
                            timing *out) {
    workload work = {.session = s, .inputs = inputs, .batch = batch};
    double *latencies_us = allocate(TIMING_MOST_LATENCIES, sizeof *latencies_us);
    bool ok = latencies_us && make_places(&work, 1);
    size_t count = 0;
    double begin = wf_seconds();
    while (ok && count < TIMING_MOST_LATENCIES &&
           (count < TIMING_LEAST_BATCHES || wf_seconds() - begin < seconds)) {
        double start = wf_seconds();
        ok = start_batch(&work, work.places) && finish_batch(work.places);
        latencies_us[count++] = (wf_seconds() - start) * 1e6;
    }
    if (ok)
        timing_set_latency(out, latencies_us, count);
    ok = ok && check_outputs(&work);
    free(latencies_us);
    free_places(&work);
    return ok;
}
