/* How long callers of wf_net_run wait for a slot when threads outnumber the slots. Each thread
 * calls again as soon as it has its answer. A call's time is its wait, and one batch.
 *
 *   bench_contention DEVICE SPEC BATCH [THREADS SECONDS]      such as: opencl:0 64x6 4 32 5 */
#include "../common.h"

#include <pthread.h>

#define MOST_CALLS 1000000 /* of one thread */

typedef struct caller {
    pthread_t thread;
    double *seconds;
    size_t calls;
} caller;

static wf_net *net;
static uint32_t batch;
static const void *planes;
static double start_s, end_s; /* of the calls that count; those before warm up */

static void *call(void *argument) {
    caller *c = argument;
    wf_error err;
    for (double began; (began = now()) < end_s && c->calls < MOST_CALLS;) {
        wf_status status = wf_net_run(net, batch, &planes, (float *[3]){NULL}, &err);
        check(status, err.message);
        c->seconds[c->calls] = now() - began;
        c->calls += began + c->seconds[c->calls] > start_s;
    }
    return NULL;
}

static void contend(size_t threads, double seconds) {
    caller *callers = calloc(threads, sizeof *callers);
    double *all = calloc(threads * MOST_CALLS, sizeof *all);
    check(!callers || !all, "calloc");
    start_s = now() + 1;
    end_s = start_s + seconds;
    for (size_t i = 0; i < threads; i++) {
        callers[i].seconds = all + i * MOST_CALLS;
        CHECK(pthread_create(&callers[i].thread, NULL, call, &callers[i]));
    }
    size_t count = 0, fewest = SIZE_MAX, most = 0;
    for (const caller *c = callers; c < callers + threads; c++)
        pthread_join(c->thread, NULL);
    for (const caller *c = callers; c < callers + threads; c++) {
        for (size_t i = 0; i < c->calls; i++)
            all[count++] = c->seconds[i];
        fewest = c->calls < fewest ? c->calls : fewest;
        most = c->calls > most ? c->calls : most;
    }
    check(!count, "counting the calls");
    double middle = median(all, count), longest = all[count - 1];
    printf("%zu threads on %u slots, batch %u: %.0f calls/s, %zu to %zu for each thread\n", threads,
           wf_net_get_params(net)->slots, batch, (double)count / seconds, fewest, most);
    printf("median %.2f ms, p99 %.2f ms, longest %.2f ms: %.1f times the median\n", 1e3 * middle,
           1e3 * all[count * 99 / 100], 1e3 * longest, longest / middle);
    free(all);
    free(callers);
}

int main(int argc, char **argv) {
    batch = argc == 4 || argc == 6 ? (uint32_t)strtoul(argv[3], NULL, 10) : 0;
    size_t threads = argc == 6 ? strtoul(argv[4], NULL, 10) : 32;
    if (!batch || !threads) {
        fprintf(stderr, "usage: bench_contention DEVICE SPEC BATCH [THREADS SECONDS]\n");
        return 2;
    }
    wf_device *device;
    wf_model *model;
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = batch;
    params.input_type = WF_INPUT_PACKED;
    CHECK(wf_device_open(argv[1], &device, &last_error));
    CHECK(wf_model_random(argv[2], &model, &last_error));
    CHECK(wf_net_create(device, model, &params, &net, &last_error));
    const wf_device_info *info = wf_device_get_info(device);
    printf("%s: %s, %s\n", info->id, info->name, info->driver);
    void *empty_boards = calloc(batch, wf_net_input_bytes(net, 0));
    check(!empty_boards, "calloc");
    planes = empty_boards;
    contend(threads, argc == 6 ? strtod(argv[5], NULL) : 5);
    free(empty_boards);
    wf_net_destroy(net);
    wf_model_destroy(model);
    wf_device_destroy(device);
    return 0;
}
