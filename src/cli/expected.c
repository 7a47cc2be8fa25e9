#include "expected.h"

#include <stdlib.h>

#include "report.h"
#include "samples.h"

static uint32_t thread_count(uint32_t positions) {
    uint32_t cores = wf_usable_cores(), threads = cores < MAX_SLOTS ? cores : MAX_SLOTS;
    return threads < positions ? threads : positions;
}

/* A pool runs each slot on a thread of its own, so each round takes one position for each. */
static bool evaluate(wf_pool *pool, const wf_model *model, const samples *inputs, uint32_t threads,
                     const expected *out) {
    for (uint32_t first = 0; first < out->count; first += threads) {
        progress_show("running the reference", first, out->count);
        const void *from[MAX_TENSORS];
        float *to[MAX_TENSORS];
        samples_point_at(inputs, first, from);
        for (uint32_t i = 0; wf_model_output(model, i); i++)
            to[i] = out->outputs.at[i] + first * wf_model_output(model, i)->elements;
        uint32_t count = out->count - first < threads ? out->count - first : threads;
        wf_error err;
        if (!succeeded(wf_pool_run(pool, count, from, to, &err), &err))
            return false;
    }
    progress_clear();
    return true;
}

bool expected_compute(expected *out, const wf_model *model, uint32_t count) {
    *out = (expected){.count = count};
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = 1;
    params.slots = thread_count(count);
    params.input_type = WF_INPUT_FLOAT32;

    wf_pool *pool = NULL;
    samples inputs = {0};
    wf_error err;
    bool ok = outputs_create(&out->outputs, model, count) &&
              succeeded(wf_pool_create("reference", model, &params, &pool, &err), &err) &&
              samples_create(&inputs, model, wf_pool_net(pool, 0), count) &&
              evaluate(pool, model, &inputs, params.slots, out);
    samples_destroy(&inputs);
    wf_pool_destroy(pool);
    return ok;
}

void expected_destroy(expected *results) {
    outputs_destroy(&results->outputs);
}
