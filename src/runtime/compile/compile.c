/* Gets all of a net's kernels, on several threads. The caller's thread only reports progress. */
#include "runtime/load.h"

#define STAGE "compiling kernels"
#define MAX_THREADS 16                 /* each may take a few hundred megabytes */
#define STACK_BYTES ((size_t)16 << 20) /* compilers recurse deeply, and some defaults are small */

typedef struct crew {
    wf_net *net;
    uint32_t total;
    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t advanced;
    uint32_t next, done;
    uint32_t first_failed; /* `total` if none has */
    wf_error failure;
} crew;

static wf_status get_kernel(wf_net *net, uint32_t index, wf_error *err) {
    return wf_device_kernel(net->device, &net->schedule.kernels.at[index], net->params.cache_folder,
                            &net->kernels[index], err);
}

/* Kernels are taken in order, so all those before a failed one get their try. */
static void *work(void *argument) {
    crew *c = argument;
    pthread_mutex_lock(&c->lock);
    while (c->next < c->first_failed) {
        uint32_t index = c->next++;
        pthread_mutex_unlock(&c->lock);
        wf_error err;
        wf_status status = get_kernel(c->net, index, &err);
        pthread_mutex_lock(&c->lock);
        if (status == WF_OK) {
            c->done++;
        } else if (index < c->first_failed) {
            c->first_failed = index;
            c->failure = err;
        }
        pthread_cond_signal(&c->advanced);
    }
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

/* False if a kernel fails first. */
static bool wait_for(crew *c, uint32_t count) {
    pthread_mutex_lock(&c->lock);
    while (c->done < count && c->first_failed == c->total)
        pthread_cond_wait(&c->advanced, &c->lock);
    bool reached = c->done >= count;
    pthread_mutex_unlock(&c->lock);
    return reached;
}

static uint32_t start_threads(crew *c, pthread_t *threads, uint32_t wanted) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return 0;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    uint32_t started = 0;
    while (started < wanted && pthread_create(&threads[started], &attributes, work, c) == 0)
        started++;
    pthread_attr_destroy(&attributes);
    return started;
}

/* False if no thread could be started. */
static bool get_on_threads(crew *c, uint32_t wanted) {
    pthread_t threads[MAX_THREADS];
    pthread_mutex_init(&c->lock, NULL);
    pthread_cond_init(&c->advanced, NULL);
    uint32_t started = start_threads(c, threads, wanted);
    for (uint32_t done = 1; started && done <= c->total && wait_for(c, done); done++)
        wf_report_progress(c->net, STAGE, done, c->total);
    for (uint32_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    pthread_cond_destroy(&c->advanced);
    pthread_mutex_destroy(&c->lock);
    return started > 0;
}

static uint32_t useful_threads(const wf_net *net) {
    uint32_t most = net->device->compiler.parallel ? wf_usable_cores() : 1, count = 0;
    for (uint32_t i = 0; i < net->schedule.kernels.count && count < most && count < MAX_THREADS;
         i++)
        count += !wf_device_ready_kernel(net->device, &net->schedule.kernels.at[i]);
    return count;
}

wf_status wf_compile_kernels(wf_net *net, wf_error *err) {
    uint32_t total = net->schedule.kernels.count, threads = useful_threads(net);
    net->kernels = calloc(wf_max(total, 1), sizeof(wf_kernel *));
    if (!net->kernels)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    wf_report_progress(net, STAGE, 0, total);
    crew c = {.net = net, .total = total, .first_failed = total};
    if (threads > 1 && get_on_threads(&c, threads)) {
        if (c.failure.status != WF_OK && err)
            *err = c.failure;
        return c.failure.status;
    }
    for (uint32_t i = 0; i < total; i++) {
        WF_TRY(get_kernel(net, i, err));
        wf_report_progress(net, STAGE, i + 1, total);
    }
    return WF_OK;
}
