#include "expected.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "report.h"
#include "samples.h"

typedef struct job {
    const wf_model *model;
    wf_net *net;
    samples inputs;
    expected *results;
    atomic_uint next;
    atomic_uint done;
} job;

typedef struct worker {
    job *job;
    pthread_t thread;
    bool shows_progress;
    wf_status status;
    wf_error err;
} worker;

static wf_status evaluate(const job *j, uint32_t position, wf_error *err) {
    const void *inputs[MAX_TENSORS];
    float *outputs[MAX_TENSORS];
    for (uint32_t i = 0; i < j->inputs.input_count; i++)
        inputs[i] = j->inputs.data[i] + position * j->inputs.position_bytes[i];
    for (uint32_t i = 0; wf_model_output(j->model, i); i++)
        outputs[i] = j->results->outputs[i] + position * wf_model_output(j->model, i)->elements;
    return wf_net_run(j->net, 1, inputs, outputs, err);
}

static void *work(void *argument) {
    worker *w = argument;
    job *j = w->job;
    while (w->status == WF_OK) {
        if (w->shows_progress)
            progress_show("running the reference", j->done, j->results->count);
        uint32_t position = j->next++;
        if (position >= j->results->count)
            break;
        w->status = evaluate(j, position, &w->err);
        j->done++;
    }
    return NULL;
}

/* The calling thread is worker 0, so the work gets done even if no thread can be started. */
static bool run_workers(job *j, uint32_t wanted) {
    worker workers[MAX_SLOTS] = {{.job = j, .shows_progress = true}};
    uint32_t count = 1;
    for (; count < wanted; count++) {
        workers[count].job = j;
        if (pthread_create(&workers[count].thread, NULL, work, &workers[count]) != 0)
            break;
    }
    work(&workers[0]);
    for (uint32_t i = 1; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    progress_clear();
    for (uint32_t i = 0; i < count; i++)
        if (!succeeded(workers[i].status, &workers[i].err))
            return false;
    return true;
}

static uint32_t thread_count(uint32_t positions) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    uint32_t threads = cores < 1 ? 1 : cores > MAX_SLOTS ? MAX_SLOTS : (uint32_t)cores;
    return threads < positions ? threads : positions;
}

bool expected_compute(expected *out, const wf_model *model, uint32_t count) {
    *out = (expected){.count = count};
    for (uint32_t i = 0; wf_model_output(model, i); i++) {
        out->outputs[i] = allocate(count, wf_model_output(model, i)->elements * sizeof(float));
        if (!out->outputs[i])
            return false;
    }
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = 1;
    params.slots = thread_count(count);
    params.input_type = WF_INPUT_FLOAT32;

    job j = {.model = model, .results = out};
    wf_device *device = NULL;
    wf_error err;
    bool ok = succeeded(wf_device_open("reference", &device, &err), &err) &&
              succeeded(wf_net_create(device, model, &params, &j.net, &err), &err) &&
              samples_create(&j.inputs, model, j.net, count) && run_workers(&j, params.slots);
    samples_destroy(&j.inputs);
    wf_net_destroy(j.net);
    wf_device_destroy(device);
    return ok;
}

void expected_destroy(expected *results) {
    for (size_t i = 0; i < MAX_TENSORS; i++)
        free(results->outputs[i]);
    *results = (expected){0};
}
