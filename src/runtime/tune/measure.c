/* The timing at load, for GPUs whose rates the planner only estimates. Its result is an entry of
 * the cache: a line of settings, and then the lines that describe the trials. */
#include "runtime/compile/cache.h"
#include "runtime/load.h"
#include "runtime/memory.h"
#include "runtime/tune/file.h"
#include "runtime/tune/probe.h"

#include <inttypes.h>
#include <string.h>

#define TIMING_FORMAT 2 /* raise it when the candidates or the layout of an entry change */
#define SECONDS 2.0     /* the last round, of an entrant that is far slower, may take one more */
#define STAGE "timing plans"

/* Each is laid over the best settings so far, so one that names another knob adds to those. The
 * likeliest come first, as the time may run out. */
static const char *const candidates[] = {"algorithm=winograd1d gemm=auto",
                                         "algorithm=winograd gemm=native",
                                         "algorithm=winograd gemm=cublas",
                                         "algorithm=winograd gemm=clblast",
                                         "sums=fp16",
                                         "sums=fp32",
                                         "algorithm=direct gemm=auto",
                                         "algorithm=auto gemm=auto matrix=off",
                                         NULL};

typedef struct record {
    const wf_net *net;
    wf_text trials;
    uint32_t count;
} record;

/* The planner's rates are fitted to Hopper. CPUs have kernels of their own. */
static bool is_unknown(const wf_device_desc *desc) {
    const char *forced = getenv("WINOFUSE_UNKNOWN_DEVICE");
    return (forced && strcmp(forced, "1") == 0) ||
           (desc->kind > WF_DEVICE_CPU && desc->caps.matrix != WF_MATRIX_SM90 &&
            !strstr(desc->driver, "Portable Computing Language"));
}

static int note_trial(void *user, const wf_tune_trial *trial) {
    record *r = user;
    const char *settings = *trial->settings ? trial->settings : "the defaults";
    if (trial->reason)
        wf_text_printf(&r->trials, "timing: %s: %s\n", settings, trial->reason);
    else
        wf_text_printf(&r->trials, "timing: %s: %.0f positions/s\n", settings,
                       trial->positions_per_s);
    wf_report_progress(r->net, STAGE, r->count++, WF_COUNT(candidates));
    return 0;
}

static void keep(const wf_net *net, const char *key, const char *entry) {
    wf_cache_write(net->params.cache_folder, key, &(wf_binary){(char *)entry, strlen(entry)});
}

/* If the defaults do not run, the net's own load finds out why. */
static void race(const wf_net *net, const wf_model *model, const char *key) {
    record r = {.net = net};
    const wf_tune_params how = {sizeof how, SECONDS, NULL, note_trial, &r};
    wf_tune_result result = WF_TUNE_RESULT_INIT;
    wf_probe probe;
    const wf_track track = wf_probe_track(&probe);
    wf_text entry = {0};
    wf_error err;
    double began = wf_seconds();
    if (wf_probe_init(&probe, net, model, &err) != WF_OK ||
        wf_race(&track, candidates, &how, began, &result, &err) != WF_OK)
        wf_text_printf(&entry, "\ntiming: failed: %s\n", err.message);
    else if (!r.trials.failed)
        wf_text_printf(&entry,
                       "%s\n%stiming: the first layers at batch %u, for %.0f ms beyond compiling\n",
                       result.settings, r.trials.chars, probe.params.max_batch,
                       1e3 * (track.now(&probe) - began));
    if (entry.chars && !entry.failed)
        keep(net, key, entry.chars);
    wf_report_progress(net, STAGE, WF_COUNT(candidates), WF_COUNT(candidates));
    wf_probe_clear(&probe);
    free(r.trials.chars);
    free(entry.chars);
}

/* The first entry shows that the folder can be written, and stays if a candidate crashes the
 * driver. Either way, later loads must not time again. */
static void time_once(const wf_net *net, const wf_model *model, const char *key, wf_binary *out) {
    wf_binary begun = {0};
    keep(net, key, "\ntiming: begun, but not finished\n");
    if (wf_cache_read(net->params.cache_folder, key, &begun)) {
        race(net, model, key);
        wf_cache_read(net->params.cache_folder, key, out);
    }
    free(begun.data);
}

/* Weights are no part of it, so one timing serves every generation of a network. */
static void write_key(const wf_net *net, const wf_model *model, wf_text *key) {
    wf_tuning about;
    wf_tuning_of(net, &model->graph, &about);
    wf_text_printf(key, "winofuse %s, timing format %d\n%s\n%" PRIu64 " flops\n", WF_VERSION,
                   TIMING_FORMAT, net->device->compiler.identity, model->info.flops);
    wf_tuning_format(&about, key);
}

/* The choice may not suit the later layers, or its weights may not fit the device. */
static wf_status apply(wf_net *net, const wf_graph *graph, const wf_settings *settings,
                       wf_error *err) {
    const wf_choices asked = wf_choices_of(net);
    wf_error cause;
    wf_schedule_clear(&net->schedule);
    wf_settings_apply(settings, net);
    net->tuned = true;
    if (wf_net_plan(net, graph, &cause) == WF_OK &&
        wf_check_room(net->device, "it", wf_peak_bytes(net), &cause) == WF_OK)
        return WF_OK;
    wf_text_printf(&net->description, "timing: not using that choice: %s\n", cause.message);
    wf_set_choices(net, &asked);
    wf_schedule_clear(&net->schedule);
    return wf_net_plan(net, graph, err);
}

static wf_status use(wf_net *net, const wf_graph *graph, char *entry, bool cached, wf_error *err) {
    char *trials = strchr(entry, '\n');
    wf_settings settings;
    if (!trials)
        return WF_OK;
    *trials++ = '\0';
    if (wf_settings_parse(entry, &settings, NULL) != WF_OK)
        return WF_OK;
    wf_text_printf(&net->description, "%stiming: chose %s%s\n", trials,
                   *entry ? entry : "the defaults", cached ? " (cached)" : "");
    return *entry ? apply(net, graph, &settings, err) : WF_OK;
}

/* Only the self-check can tell a plan that is fast from one that is wrong. */
wf_status wf_apply_timing(wf_net *net, const wf_model *model, bool may_time, wf_error *err) {
    const wf_net_params *params = &net->params;
    if (!net->backend || net->trusted || params->self_check == WF_SELF_CHECK_OFF ||
        !params->cache_folder || params->tuning_file || !is_unknown(&net->device->found.desc))
        return WF_OK;
    wf_text key = {0};
    wf_binary entry = {0};
    write_key(net, model, &key);
    bool cached = !key.failed && wf_cache_read(params->cache_folder, key.chars, &entry);
    if (!key.failed && !cached && may_time)
        time_once(net, model, key.chars, &entry);
    wf_status status = entry.data ? use(net, &model->graph, entry.data, cached, err) : WF_OK;
    free(entry.data);
    free(key.chars);
    return status;
}
