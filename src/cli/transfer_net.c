#include "transfer_net.h"

#include <math.h>
#include <stdlib.h>

#include "report.h"
#include "timing.h"

static bool measure_rate(const session *s, double seconds, spread *out) {
    uint32_t batch = s->params.max_batch;
    double rates[NET_SURVEY_RUNS];
    samples inputs = {0};
    bool ok = samples_create(&inputs, s->model, s->net, batch + TIMING_SPARE_SAMPLES);
    for (uint32_t run = 0; ok && run < NET_SURVEY_RUNS; run++) {
        timing result = {0};
        progress_show(wf_transfer_name(s->params.transfer), run, NET_SURVEY_RUNS);
        ok = timing_measure_rate(s, &inputs, batch, seconds / NET_SURVEY_RUNS, &result);
        rates[run] = result.positions_per_s;
    }
    progress_clear();
    samples_destroy(&inputs);
    if (!ok)
        return false;
    timing_sort(rates, NET_SURVEY_RUNS);
    *out = (spread){rates[NET_SURVEY_RUNS / 2], rates[0], rates[NET_SURVEY_RUNS - 1]};
    return true;
}

bool net_survey_measure(net_survey *out, session *s, const survey *modes, const options *opts) {
    *out = (net_survey){.params = opts->params};
    for (uint32_t mode = 0; mode < modes->mode_count; mode++) {
        out->rates[mode] = (spread){NAN, NAN, NAN};
        if (modes->failures[mode]) {
            out->skipped[mode] = "the mode fails on this device";
            continue;
        }
        wf_net_params params = opts->params;
        params.transfer = modes->modes[mode];
        if (!session_compile(s, params))
            return false;
        out->params = s->params;
        if (wf_net_get_memory(s->net)->fallback_slots)
            out->skipped[mode] = "its memory could not be pinned";
        else if (!measure_rate(s, opts->seconds > 0 ? opts->seconds : 1, &out->rates[mode]))
            return false;
    }
    out->params.transfer = WF_TRANSFER_AUTO;
    return true;
}
