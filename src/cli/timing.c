#include "timing.h"

#include <stdlib.h>
#include <time.h>

#include "report.h"

enum {
    LEAST_BATCHES = 3, /* in one measurement, however slow the device */
    MOST_LATENCIES = 1 << 20
};

/* Of the measuring time. A GPU needs steady work to raise its clocks. */
static const double warm_up_share = 0.1;

typedef struct workload {
    const session *session;
    const samples *inputs;
    uint32_t batch;
    uint32_t started; /* batches so far; it picks the next one's samples */
} workload;

static double now_s(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static bool start_batch(workload *work, wf_slot *slot) {
    uint32_t first = work->started++ % (work->inputs->count - work->batch + 1);
    samples_copy(work->inputs, first, work->batch, slot, 0);
    wf_error err;
    return succeeded(wf_slot_submit(slot, work->batch, &err), &err);
}

static bool finish_batch(wf_slot *slot) {
    wf_error err;
    return succeeded(wf_slot_wait(slot, &err), &err);
}

static bool check_outputs(const workload *work, wf_slot *slot) {
    for (uint32_t p = 0; p < work->batch; p++)
        if (!session_check_finite(work->session, slot, p, p))
            return false;
    return true;
}

/* Keeps every slot in flight, and uses each at least once. The time includes filling and draining
 * the pipeline. */
static bool measure_rate(workload *work, double seconds, uint32_t least_batches,
                         double *positions_per_s) {
    const session *s = work->session;
    uint64_t started = 0, finished = 0;
    double begin = now_s();
    for (; started < s->slot_count; started++)
        if (!start_batch(work, s->slots[started]))
            return false;
    for (uint32_t at = 0; finished < started; finished++) {
        if (!finish_batch(s->slots[at]))
            return false;
        /* Once this is false it stays so, which keeps the batches in the order of the slots. */
        if (started < least_batches || now_s() - begin < seconds) {
            if (!start_batch(work, s->slots[at]))
                return false;
            started++;
        }
        at = at + 1 < s->slot_count ? at + 1 : 0;
    }
    *positions_per_s = (double)finished * work->batch / (now_s() - begin);

    for (uint32_t i = 0; i < s->slot_count; i++)
        if (!check_outputs(work, s->slots[i]))
            return false;
    return true;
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

static bool measure_latency(workload *work, double seconds, timing *out) {
    double *latencies_us = allocate(MOST_LATENCIES, sizeof *latencies_us);
    if (!latencies_us)
        return false;
    wf_slot *slot = work->session->slots[0];
    bool ok = true;
    size_t count = 0;
    double begin = now_s();
    while (ok && count < MOST_LATENCIES && (count < LEAST_BATCHES || now_s() - begin < seconds)) {
        double start = now_s();
        ok = start_batch(work, slot) && finish_batch(slot);
        latencies_us[count++] = (now_s() - start) * 1e6;
    }
    qsort(latencies_us, count, sizeof *latencies_us, ascending);
    out->p10_us = quantile(latencies_us, count, 0.1);
    out->latency_us = quantile(latencies_us, count, 0.5);
    out->p90_us = quantile(latencies_us, count, 0.9);
    free(latencies_us);
    return ok && check_outputs(work, slot);
}

bool timing_measure(const session *s, const samples *inputs, uint32_t batch, double seconds,
                    timing *out) {
    workload work = {s, inputs, batch, 0};
    double warm_up_rate;
    out->batch = batch;
    return measure_rate(&work, seconds * warm_up_share, 0, &warm_up_rate) &&
           measure_rate(&work, seconds, LEAST_BATCHES, &out->positions_per_s) &&
           measure_latency(&work, seconds, out);
}
