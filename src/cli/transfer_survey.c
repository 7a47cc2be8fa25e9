#include "transfer_survey.h"

#include <math.h>
#include <string.h>

#include "report.h"
#include "session.h"

/* A smaller gain than this is within the noise, and no reason to leave the default. */
static const double worthwhile_gain = 1.1;

/* 256 KB. Smaller transfers take about as long as a launch in every mode, so they decide nothing.
 */
static const uint32_t first_ranked_size = 3;

chart_label survey_size_name(uint32_t size) {
    size_t kb = survey_bytes(size) / 1024;
    chart_label name;
    snprintf(name.text, sizeof name.text, "%zu %s", kb < 1024 ? kb : kb / 1024,
             kb < 1024 ? "KB" : "MB");
    return name;
}

static bool measure_cell(survey *s, wf_device *device, uint32_t direction, uint32_t size,
                         uint32_t mode) {
    survey_cell *cell = &s->cells[direction][size][mode];
    cell->cost = (wf_transfer_cost)WF_TRANSFER_COST_INIT;
    wf_error err;
    wf_status status = wf_device_measure_transfer(device, s->modes[mode], direction,
                                                  survey_bytes(size), &cell->cost, &err);
    if (status == WF_NO_MEMORY)
        cell->refusal = err;
    else if (status != WF_OK)
        return fail("%s, %s: %s", wf_transfer_name(s->modes[mode]), survey_size_name(size).text,
                    err.message);
    return true;
}

bool survey_measure(survey *out, wf_device *device, uint32_t largest_mb) {
    out->device = wf_device_get_info(device);
    if (out->device->kind == WF_DEVICE_REFERENCE)
        return fail("the reference runs in host memory, and transfers nothing");
    for (uint32_t t = WF_TRANSFER_AUTO + 1; wf_transfer_name(t); t++)
        if (out->device->transfers >> t & 1 && out->mode_count < SURVEY_MODES)
            out->modes[out->mode_count++] = t;
    while (out->size_count < SURVEY_SIZES && survey_bytes(out->size_count) <= (size_t)largest_mb
                                                                                  << 20)
        out->size_count++;

    for (uint32_t size = 0; size < out->size_count; size++) {
        progress_show("timing transfers", size, out->size_count);
        for (uint32_t mode = 0; mode < out->mode_count; mode++)
            for (uint32_t direction = 0; direction < DIRECTIONS; direction++)
                if (!measure_cell(out, device, direction, size, mode))
                    return false;
    }
    progress_clear();
    return true;
}

/* How many times as fast as mode `other`, in the geometric mean over both directions and the sizes
 * from `first` up to `end` that both have. */
static double gain(const survey *s, uint32_t mode, uint32_t other, uint32_t first, uint32_t end) {
    double sum = 0, count = 0;
    for (uint32_t direction = 0; direction < DIRECTIONS; direction++) {
        for (uint32_t size = first; size < end; size++) {
            const survey_cell *row = s->cells[direction][size];
            if (row[mode].refusal.status != WF_OK || row[other].refusal.status != WF_OK)
                continue;
            sum += log(row[other].cost.round_seconds / row[mode].cost.round_seconds);
            count++;
        }
    }
    return count ? exp(sum / count) : 1;
}

static uint32_t index_of(const survey *s, uint32_t transfer) {
    uint32_t mode = 0;
    while (mode + 1 < s->mode_count && s->modes[mode] != transfer)
        mode++;
    return mode;
}

advice survey_advise(const survey *s) {
    uint32_t usual = index_of(s, s->device->default_transfer), best = usual;
    double best_gain = worthwhile_gain;
    for (uint32_t mode = 0; mode < s->mode_count; mode++) {
        double over_usual = gain(s, mode, usual, first_ranked_size, s->size_count);
        if (over_usual > best_gain) {
            best = mode;
            best_gain = over_usual;
        }
    }
    advice out = {.transfer = s->modes[best]};
    const char *name = wf_transfer_name(out.transfer);
    if (best == usual)
        snprintf(out.text, sizeof out.text,
                 "Keep the default, %s: no other mode is %.0f%% faster on average from %s up.",
                 name, 100 * (worthwhile_gain - 1), survey_size_name(first_ranked_size).text);
    else
        snprintf(
            out.text, sizeof out.text,
            "Use --transfer %s: from %s up, it averages %.2f times the speed of the default, %s.",
            name, survey_size_name(first_ranked_size).text, best_gain,
            wf_transfer_name(s->modes[usual]));

    uint32_t pageable = index_of(s, WF_TRANSFER_PAGEABLE), last = s->size_count - 1;
    while (last > 0 && (s->cells[WF_TO_DEVICE][last][best].refusal.status != WF_OK ||
                        s->cells[WF_TO_DEVICE][last][pageable].refusal.status != WF_OK))
        last--;
    size_t used = strlen(out.text);
    if (best != pageable)
        snprintf(out.text + used, sizeof out.text - used,
                 " Against pageable memory, its speed is %.1f times at %s and %.1f times at %s.",
                 gain(s, best, pageable, 0, 1), survey_size_name(0).text,
                 gain(s, best, pageable, last, last + 1), survey_size_name(last).text);
    return out;
}
