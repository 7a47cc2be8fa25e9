/* winofuse tune */
#include <stdio.h>
#include <stdlib.h>
#include <winofuse/tune.h>

#include "commands.h"
#include "devices.h"
#include "report.h"
#include "session.h"

enum {
    MAX_TRIALS = 1024
};

static const char *const outcome_names[] = {"start", "faster", "not faster", "rejected"};

/* A trial, with its strings kept. */
typedef struct row {
    wf_tune_trial trial;
    char settings[sizeof((wf_tune_result *)0)->settings];
    char reason[sizeof((wf_error *)0)->message];
} row;

typedef struct tuning {
    const options *opts;
    session session;
    row *rows;
    uint32_t row_count;
} tuning;

static const char *or_defaults(const char *settings) {
    return *settings ? settings : "(the defaults)";
}

static void print_heading(const tuning *t) {
    printf("network     %s: %s\n", plain(t->session.name).text, t->session.info->description);
    device_print_heading(session_device(&t->session, 0));
    printf("\nTuning for batches of %u, for up to %g s\n", t->opts->params.max_batch,
           t->opts->seconds);
    printf("%7s  %15s  %-10s  %s\n", "seconds", "positions_per_s", "result", "settings");
}

static void print_trial(const wf_tune_trial *trial) {
    printf("%7.1f  ", trial->elapsed_seconds);
    if (trial->reason)
        printf("%15s", "");
    else
        printf("%15.1f", trial->positions_per_s);
    printf("  %-10s  %s\n", outcome_names[trial->outcome], or_defaults(trial->settings));
    if (trial->reason)
        printf("%38s%s\n", "", trial->reason);
    fflush(stdout);
}

static int note_trial(void *user, const wf_tune_trial *trial) {
    tuning *t = user;
    progress_clear();
    if (!t->opts->json && t->row_count == 0)
        print_heading(t);
    if (!t->opts->json)
        print_trial(trial);
    progress_show("tuning", 0, 0);
    row *kept = &t->rows[t->row_count++];
    snprintf(kept->settings, sizeof kept->settings, "%s", trial->settings);
    snprintf(kept->reason, sizeof kept->reason, "%s", trial->reason ? trial->reason : "");
    kept->trial = (wf_tune_trial){kept->settings, trial->reason ? kept->reason : NULL,
                                  trial->outcome, trial->positions_per_s, trial->elapsed_seconds};
    return t->row_count == MAX_TRIALS;
}

static void print_summary(const wf_tune_result *result) {
    printf("\nuntuned     %.1f positions/s\n", result->untuned_positions_per_s);
    printf("found       %.1f positions/s, %.2f times the untuned speed\n",
           result->best_positions_per_s,
           result->best_positions_per_s / result->untuned_positions_per_s);
    printf("kept        %s\n", or_defaults(result->settings));
    printf("search      %s\n", result->finished
                                   ? "finished"
                                   : "out of time; give more --seconds, or a smaller --batch");
    printf("file        %s\n", *result->file ? plain(result->file).text : "none");
}

static void print_json(const tuning *t, const wf_tune_result *result) {
    json out = {0};
    json_begin_object(&out, NULL);
    json_string(&out, "network", t->session.name);
    device_json(session_device(&t->session, 0), &out, "device");
    json_integer(&out, "batch", t->opts->params.max_batch);
    json_begin_array(&out, "trials");
    for (uint32_t i = 0; i < t->row_count; i++) {
        const wf_tune_trial *trial = &t->rows[i].trial;
        json_begin_object(&out, NULL);
        json_number(&out, "seconds", trial->elapsed_seconds);
        json_string(&out, "settings", trial->settings);
        json_string(&out, "result", outcome_names[trial->outcome]);
        json_number(&out, "positions_per_s", trial->positions_per_s);
        json_string(&out, "reason", trial->reason);
        json_end_object(&out);
    }
    json_end_array(&out);
    json_number(&out, "untuned_positions_per_s", result->untuned_positions_per_s);
    json_number(&out, "start_positions_per_s", result->start_positions_per_s);
    json_number(&out, "best_positions_per_s", result->best_positions_per_s);
    json_string(&out, "settings", result->settings);
    json_bool(&out, "finished", result->finished);
    json_string(&out, "file", *result->file ? result->file : NULL);
    json_end_object(&out);
}

static bool tune(tuning *t) {
    const session *s = &t->session;
    wf_net_params params = session_complete(s, t->opts->params);
    if (!params.tuning_file && !params.cache_folder)
        return fail("there is no cache folder to keep a tuning in; name a file with --tuning");
    const wf_tune_params how = {sizeof how, t->opts->seconds, t->opts->from, note_trial, t};
    wf_tune_result result = WF_TUNE_RESULT_INIT;
    wf_error err;
    wf_status status = wf_tune(s->device, s->model, &params, &how, &result, &err);
    progress_clear();
    if (!succeeded(status, &err))
        return false;
    if (t->opts->json)
        print_json(t, &result);
    else
        print_summary(&result);
    return true;
}

bool command_tune(const options *opts) {
    tuning t = {.opts = opts, .rows = allocate(MAX_TRIALS, sizeof *t.rows)};
    bool ok = t.rows && session_load(&t.session, opts->operands[0], opts) &&
              session_set_board(&t.session, opts->board) &&
              session_open_device(&t.session, opts->device) && tune(&t);
    free(t.rows);
    session_close(&t.session);
    return ok;
}
