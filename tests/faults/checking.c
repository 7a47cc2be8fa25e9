/* Scenarios of the self-check, the tuner and the reports. */
#include "faults/scenarios.h"

#include "cache/folder.h"

#include <winofuse/builder.h>
#include <winofuse/report.h>
#include <winofuse/tune.h>

#define TUNING_TRIALS 2

/* A null driver gives zeros, which are right for one network and wrong for the other. */
typedef struct bench {
    wf_device *device;
    wf_net_params params;
    wf_model *right, *wrong;
} bench;

static wf_model *constant_model(float value) {
    const float weights[9] = {0};
    const wf_weights layer = {{weights, WF_COUNT(weights)}, {&value, 1}};
    const wf_conv_params conv = {sizeof conv, 1, 8, 8, 1, 3, 1, 1, WF_IDENTITY, &layer};
    wf_model *model = NULL;
    STEP(wf_model_conv(&conv, &model, &err));
    return model;
}

static bench begin(const scenario *s) {
    bench b = {open_mock(s->devices[0]), params_of(s), constant_model(0), constant_model(1)};
    b.params.self_check = WF_SELF_CHECK_ON;
    b.params.gemm = WF_GEMM_NATIVE;
    b.params.cache_folder = CACHE;
    enter_new_folder();
    arm();
    return b;
}

static void end(bench *b) {
    current.armed = false;
    remove_folder();
    wf_model_destroy(b->right);
    wf_model_destroy(b->wrong);
    wf_device_destroy(b->device);
}

/* For a call that must find the wrong network out, unless it fails sooner. */
static wf_status found_out(wf_status status) {
    if (status == WF_OK)
        complain("a wrong net has passed the self-check");
    return strstr(err.message, "the self-check failed") ? WF_OK : status;
}

static wf_status try_net(const bench *b, const wf_model *model) {
    wf_net *net = NULL;
    wf_status status = wf_net_create(b->device, model, &b->params, &net, &err);
    wf_net_destroy(net);
    return status;
}

/* The second net finds the verdict in the cache, and the third goes through the safer plans. */
void check_self(const scenario *s) {
    bench b = begin(s);
    STEP(try_net(&b, b.right));
    STEP(try_net(&b, b.right));
    b.params.cache_folder = NULL;
    STEP(found_out(try_net(&b, b.wrong)));
    end(&b);
}

/* The wrong weights are uploaded, found out and taken back. */
void check_new_weights(const scenario *s) {
    bench b = begin(s);
    wf_net *net = NULL;
    current.armed = false;
    STEP(wf_net_create(b.device, b.right, &b.params, &net, &err));
    arm();
    STEP(wf_net_set_weights(net, b.right, &err));
    STEP(found_out(wf_net_set_weights(net, b.wrong, &err)));
    wf_net_destroy(net);
    end(&b);
}

static int count_trial(void *user, const wf_tune_trial *turn) {
    return ++*(int *)user >= TUNING_TRIALS;
}

void tune(const scenario *s) {
    int trials = 0;
    wf_tune_params how = {sizeof how, .trial = count_trial, .trial_user = &trials};
    wf_tune_result result = WF_TUNE_RESULT_INIT;
    bench b = begin(s);
    STEP(wf_tune(b.device, b.right, &b.params, &how, &result, &err));
    if (!current.effect && (trials < TUNING_TRIALS || !*result.file))
        complain("the tuner made %d trials, and wrote '%s'", trials, result.file);
    STEP(try_net(&b, b.right));
    end(&b);
}

/* A timing that fails is no error, so only a run with no fault is sure to finish it. */
void time_at_load(const scenario *s) {
    bench b = begin(s);
    wf_net *net = NULL;
    STEP(wf_net_create(b.device, b.right, &b.params, &net, &err));
    if (!current.effect && !(net && strstr(wf_net_describe(net), "timing: algorithm=winograd")))
        complain("no other plan was timed");
    wf_net_destroy(net);
    end(&b);
}

static void ignore_line(void *user, const char *line) {
}

void report(const scenario *s) {
    bench b = begin(s);
    b.params.cache_folder = NULL;
    STEP(wf_report_device(b.device, ignore_line, NULL, &err));
    STEP(found_out(wf_report_net(b.device, b.wrong, &b.params, ignore_line, NULL, &err)));
    end(&b);
}
