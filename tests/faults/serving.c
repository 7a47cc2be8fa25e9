/* Scenarios of the pool and the batcher. */
#include "faults/scenarios.h"

#include <pthread.h>
#include <stdio.h>
#include <winofuse/batcher.h>

#define CALLERS 3

static float policies[2][POSITIONS * MOST_FLOATS];

static void note_if(bool ran, uint32_t place, const float *policy, size_t positions) {
    machine_lock();
    if (ran)
        note_result(place, policy, positions * MOST_FLOATS);
    machine_unlock();
}

/* The pool is destroyed with a job that nobody has waited for. */
void use_pool(const scenario *s) {
    wf_net_params params = params_of(s);
    wf_pool *pool = NULL;
    wf_job *job = NULL, *forgotten = NULL;
    float *const outputs[][OUTPUTS] = {{policies[0]}, {policies[1]}, {NULL}};
    char ids[64];
    snprintf(ids, sizeof ids, "%s,%s", s->devices[0], s->devices[1]);
    arm();
    STEP(wf_pool_create(ids, models[0], &params, &pool, &err));
    STEP(wf_pool_submit(pool, 1, test_inputs, outputs[0], &job, &err));
    note_if(STEP(wf_pool_run(pool, POSITIONS, test_inputs, outputs[1], &err)), 0, policies[1],
            POSITIONS);
    note_if(STEP(wf_job_wait(job, &err)), 1, policies[0], 1);
    STEP(wf_pool_set_weights(pool, models[1], &err));
    STEP(wf_pool_submit(pool, 1, test_inputs, outputs[2], &forgotten, &err));
    wf_pool_destroy(pool);
}

static void *call(void *batcher) {
    float policy[MOST_FLOATS];
    note_if(STEP(wf_batcher_run(batcher, test_inputs, (float *[OUTPUTS]){policy}, &err)), 0, policy,
            1);
    return NULL;
}

void use_batcher(const scenario *s) {
    wf_batcher_params params = {sizeof params, .max_batch = 2, .deadline_us = 100};
    wf_net *net = open_net(s);
    wf_batcher *batcher = NULL;
    pthread_t callers[CALLERS];
    arm();
    STEP(wf_batcher_create(net, &params, &batcher, &err));
    for (int i = 0; i < CALLERS; i++)
        OWN(pthread_create(&callers[i], NULL, call, batcher));
    for (int i = 0; i < CALLERS; i++)
        pthread_join(callers[i], NULL);
    call(batcher);
    wf_batcher_destroy(batcher);
    wf_net_destroy(net);
}
