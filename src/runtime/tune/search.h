/* The tuner's search. It knows nothing of devices, so tests can give it a simulated one. */
#pragma once

#include "runtime/tune/knobs.h"

#include <winofuse/tune.h>

typedef struct wf_entrant wf_entrant; /* the track's own */

typedef struct wf_track {
    void *user;
    double (*now)(void *user);
    /* Equal for settings that come to the same work, and 0 for those that cannot be planned. */
    uint64_t (*identify)(void *user, const wf_settings *settings);
    /* Fails if the kernels do not build or give wrong results. */
    wf_status (*enter)(void *user, const wf_settings *settings, wf_entrant **out, wf_error *err);
    /* Seconds for each position, over one short run. A glance is shorter still, and rough. */
    wf_status (*time)(void *user, wf_entrant *entrant, bool glance, double *out, wf_error *err);
    void (*retire)(void *user, wf_entrant *entrant);
} wf_track;

/* Changes one knob at a time, from `start` on, until none helps or the time of `params` has passed
 * since `began`. Fills in `out` but for the file. `params` has its defaults filled in. */
wf_status wf_search(const wf_track *track, const wf_settings *start, const wf_tune_params *params,
                    double began, wf_tune_result *out, wf_error *err);

/* Tries the candidates in turn against the best so far, each laid over its settings. They end with
 * NULL. No round begins that is likely to end past the time of `params`. */
wf_status wf_race(const wf_track *track, const char *const *candidates,
                  const wf_tune_params *params, double began, wf_tune_result *out, wf_error *err);
