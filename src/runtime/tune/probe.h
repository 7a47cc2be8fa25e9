/* The track of the timing at load. Each entrant is a net's first layers, with the plan for its
 * largest batch alone, so that little is compiled and uploaded. Results are not checked. */
#pragma once

#include "runtime/check/self_check.h"
#include "runtime/tune/search.h"

typedef struct wf_probe {
    const wf_net *net;
    wf_model *model;
    wf_net_params params;
    wf_caps caps;
    wf_answers samples; /* only their inputs */
    double compiling_s; /* which the track's clock leaves out */
} wf_probe;

/* Clear it even after a failure. */
wf_status wf_probe_init(wf_probe *probe, const wf_net *net, const wf_model *model, wf_error *err);
void wf_probe_clear(wf_probe *probe);

wf_track wf_probe_track(wf_probe *probe);
