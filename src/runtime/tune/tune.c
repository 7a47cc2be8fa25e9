/* wf_tune: the search on a real device, where each entrant is a net. */
#include "base/sized.h"
#include "runtime/check/self_check.h"
#include "runtime/compile/cache.h"
#include "runtime/exec/slot.h"
#include "runtime/fingerprint.h"
#include "runtime/load.h"
#include "runtime/tune/file.h"
#include "runtime/tune/search.h"

#include <math.h>

#define DEFAULT_SECONDS 60
#define ROUND_S 0.03   /* at least; long against the clock and the filling of the slots */
#define GLANCE_SHARE 8 /* a glance is one batch, this many times smaller */

_Static_assert(sizeof((wf_tune_result *)0)->settings >= WF_SETTINGS_BYTES, "no room for settings");
_Static_assert(sizeof((wf_tune_result *)0)->file >= WF_PATH_BYTES, "no room for a path");

static const wf_sized sized_params = WF_SIZED(wf_tune_params, WF_TUNE_PARAMS_INIT, trial_user);
static const wf_sized sized_result = WF_SIZED(wf_tune_result, WF_TUNE_RESULT_INIT, file);

typedef struct tuner {
    wf_device *device;
    wf_net_params params; /* of every entrant */
    wf_answers answers;
    void *inputs[WF_MAX_PORTS]; /* a whole batch, as the nets take it */
} tuner;

static double now(void *user) {
    (void)user;
    return wf_seconds();
}

/* Destroy the net even after a failure. */
static wf_status plan(const tuner *t, const wf_settings *settings, wf_net **out, wf_error *err) {
    const wf_model *model = t->answers.model;
    WF_TRY(wf_net_new(t->device, model, &t->params, out, err));
    wf_settings_apply(settings, *out);
    return wf_net_plan(*out, &model->graph, err);
}

static uint64_t identify(void *user, const wf_settings *settings) {
    wf_net *net;
    uint64_t identity = plan(user, settings, &net, NULL) ? 0 : wf_hash_schedule(&net->schedule) | 1;
    wf_net_destroy(net);
    return identity;
}

static wf_status make_inputs(tuner *t, const wf_net *net, wf_error *err) {
    for (uint32_t i = 0; i < net->input_count; i++) {
        if (t->inputs[i])
            continue;
        t->inputs[i] = malloc(net->params.max_batch * net->input_bytes[i]);
        if (!t->inputs[i])
            return wf_fail(err, WF_NO_MEMORY, "out of memory for a batch of inputs");
        wf_write_samples(net, &t->answers, i, net->params.max_batch, 0, t->inputs[i]);
    }
    return WF_OK;
}

/* Keeps every slot busy for `least_s`, and gives the seconds for each position. */
static wf_status run(const tuner *t, wf_net *net, uint32_t batch, double least_s, double *out,
                     wf_error *err) {
    double start = wf_seconds();
    uint32_t slots = wf_max(net->slot_count, 1), least = wf_net_records(net) ? slots : 1;
    uint32_t sent = 0, done = 0;
    for (bool more = true; more || done < sent;) {
        if (!more || sent - done == slots) {
            WF_TRY(wf_slot_wait(&net->slots[done++ % slots], err));
        } else {
            wf_slot *slot = &net->slots[sent++ % slots];
            for (uint32_t i = 0; i < net->input_count; i++)
                memcpy(slot->inputs[i].host, t->inputs[i], batch * net->input_bytes[i]);
            WF_TRY(wf_slot_submit(slot, batch, err));
        }
        more = sent < least || wf_seconds() - start < least_s;
    }
    *out = (wf_seconds() - start) / ((double)sent * batch);
    return WF_OK;
}

static wf_status load(tuner *t, wf_net *net, wf_error *err) {
    wf_verdict verdict;
    WF_TRY(wf_net_try(net, NULL, &t->answers, &verdict, err));
    if (verdict.outcome != WF_PASSED)
        return wf_fail(err, WF_UNSUPPORTED, "the self-check %s", verdict.text);
    WF_TRY(make_inputs(t, net, err));
    double seconds; /* of making each slot's recording */
    return wf_net_records(net) ? run(t, net, net->params.max_batch, 0, &seconds, err) : WF_OK;
}

static wf_status enter(void *user, const wf_settings *settings, wf_entrant **out, wf_error *err) {
    wf_net *net;
    wf_status status = plan(user, settings, &net, err);
    if (status == WF_OK)
        status = load(user, net, err);
    if (status == WF_OK)
        *out = (wf_entrant *)net;
    else
        wf_net_destroy(net);
    return status;
}

static wf_status time_net(void *user, wf_entrant *entrant, bool glance, double *out,
                          wf_error *err) {
    wf_net *net = (wf_net *)entrant;
    uint32_t batch = wf_ceil_div(net->params.max_batch, glance ? GLANCE_SHARE : 1);
    return run(user, net, batch, glance ? 0 : ROUND_S, out, err);
}

static void retire(void *user, wf_entrant *entrant) {
    (void)user;
    wf_net_destroy((wf_net *)entrant);
}

/* ---- Before and after the search ---- */

/* A file of the cache is ours to replace, but one that the caller named must be a tuning file. */
static wf_status read_earlier(const wf_net *net, const wf_tuning *wanted, const char *path,
                              wf_settings *out, wf_error *err) {
    wf_file_info about;
    wf_tuning found;
    wf_error cause;
    if (!wf_file_inspect(path, true, &about) || (about.is_regular && !about.bytes))
        return WF_OK;
    if (wf_tuning_read(path, &found, &cause) != WF_OK)
        return net->params.tuning_file
                   ? wf_fail(err, cause.status, "%s; it is left as it is", cause.message)
                   : WF_OK;
    if (wf_tuning_match(&found, wanted, out, NULL) != WF_OK)
        *out = (wf_settings){0};
    return WF_OK;
}

/* What could keep the result from being written is found now, and not a minute later. */
static wf_status prepare(tuner *t, wf_net *untuned, wf_tuning *tuning, wf_settings *start,
                         char *path, wf_error *err) {
    const wf_graph *graph = &t->answers.model->graph;
    if (!untuned->backend)
        return wf_fail(err, WF_UNSUPPORTED, "the reference has nothing to tune");
    WF_TRY(wf_net_plan(untuned, graph, err));
    wf_tuning_of(untuned, graph, tuning);
    if (wf_tuning_path(untuned, tuning, path)) {
        WF_TRY(read_earlier(untuned, tuning, path, start, err));
        if (!untuned->params.tuning_file)
            wf_make_parents(path);
        WF_TRY(wf_tuning_write(path, NULL, err));
    }
    t->params = untuned->params;
    t->params.self_check = WF_SELF_CHECK_FRESH;
    /* A CPU's batches do not overlap, and one at a time keeps the rounds short. */
    if (!untuned->slot_count || t->device->found.desc.kind == WF_DEVICE_CPU)
        t->params.slots = 1;
    return WF_OK;
}

static wf_status tune(tuner *t, wf_net *untuned, const wf_tune_params *params, wf_tune_result *out,
                      wf_error *err) {
    double began = wf_seconds();
    wf_tuning tuning;
    wf_settings start = {0};
    WF_TRY(prepare(t, untuned, &tuning, &start, out->file, err));
    if (params->start)
        WF_TRY(wf_settings_parse(params->start, &start, err));
    const wf_track track = {t, now, identify, enter, time_net, retire};
    WF_TRY(wf_search(&track, &start, params, began, out, err));
    wf_tuning_set(&tuning, WF_TUNING_SETTINGS, out->settings, strlen(out->settings));
    return *out->file ? wf_tuning_write(out->file, &tuning, err) : WF_OK;
}

static wf_status read_params(const wf_tune_params *given, wf_tune_params *out, wf_error *err) {
    WF_TRY(wf_sized_read(sized_params, out, given, err));
    if (!(out->seconds >= 0))
        return wf_fail(err, WF_INVALID, "seconds is %g, and must be at least 0", out->seconds);
    out->seconds = out->seconds > 0 ? out->seconds : DEFAULT_SECONDS;
    return WF_OK;
}

wf_status wf_tune(wf_device *device, const wf_model *model, const wf_net_params *params,
                  const wf_tune_params *tune_params, wf_tune_result *out, wf_error *err) {
    if (!device || !model || !out)
        return wf_fail(err, WF_INVALID, "wf_tune: the device, the model or `out` is NULL");
    WF_TRY(wf_sized_check(sized_result, out, err));
    wf_tune_params how = WF_TUNE_PARAMS_INIT;
    WF_TRY(read_params(tune_params, &how, err));
    wf_tune_result result = WF_TUNE_RESULT_INIT;
    tuner t = {.device = device, .answers = {.model = model}};
    wf_net *untuned;
    wf_status status = wf_net_new(device, model, params, &untuned, err);
    if (status == WF_OK)
        status = tune(&t, untuned, &how, &result, err);
    wf_sized_write(sized_result, out, &result, NULL);
    wf_net_destroy(untuned);
    wf_answers_clear(&t.answers);
    for (size_t i = 0; i < WF_MAX_PORTS; i++)
        free(t.inputs[i]);
    return status;
}
