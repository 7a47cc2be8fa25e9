#include "transfer_survey.h"

#include <math.h>
#include <string.h>

#include "report.h"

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

static void measure_cell(survey *s, wf_device *device, uint32_t direction, uint32_t size,
                         uint32_t mode) {
    survey_cell *cell = &s->cells[direction][size][mode];
    cell->cost = (wf_transfer_cost)WF_TRANSFER_COST_INIT;
    wf_error err;
    if (wf_device_measure_transfer(device, s->modes[mode], direction, survey_bytes(size),
                                   &cell->cost, &err) != WF_OK)
        cell->refusal = err;
    if (survey_cell_failed(cell) && !s->failures[mode])
        s->failures[mode] = &cell->refusal;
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
                measure_cell(out, device, direction, size, mode);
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

uint32_t survey_index(const survey *s, uint32_t transfer) {
    uint32_t mode = 0;
    while (mode + 1 < s->mode_count && s->modes[mode] != transfer)
        mode++;
    return mode;
}

spread survey_rate(const survey_cell *cell, uint32_t size) {
    double gb = cell->refusal.status == WF_OK ? (double)survey_bytes(size) / 1e9 : NAN;
    const wf_transfer_cost *cost = &cell->cost;
    return (spread){gb / cost->round_seconds, gb / cost->p90_seconds, gb / cost->p10_seconds};
}

contest survey_contest(const survey *s, uint32_t direction, uint32_t size) {
    const survey_cell *row = s->cells[direction][size];
    contest c = {.pageable = &row[survey_index(s, WF_TRANSFER_PAGEABLE)],
                 .pinned = &row[survey_index(s, WF_TRANSFER_PINNED)]};
    if (c.pageable->refusal.status != WF_OK || c.pinned->refusal.status != WF_OK) {
        c.missing = c.pinned->refusal.status != WF_OK ? c.pinned : c.pageable;
        return c;
    }
    const wf_transfer_cost *pageable = &c.pageable->cost, *pinned = &c.pinned->cost;
    c.speedup = pageable->round_seconds / pinned->round_seconds;
    c.within_noise = spreads_overlap(survey_rate(c.pageable, size), survey_rate(c.pinned, size));
    if (c.speedup > 1 && !c.within_noise)
        c.repaid_after = 1 + ceil(fmax(0, pinned->first_seconds - pageable->first_seconds) /
                                  (pageable->round_seconds - pinned->round_seconds));
    return c;
}

static bool is_measured(const survey *s, uint32_t mode, uint32_t size) {
    return s->cells[WF_TO_DEVICE][size][mode].refusal.status == WF_OK;
}

/* `usual` unless another is clearly faster or it has failed; mode_count if all have failed. */
static uint32_t best_mode(const survey *s, uint32_t usual) {
    uint32_t best = s->failures[usual] ? s->mode_count : usual;
    for (uint32_t mode = 0; mode < s->mode_count; mode++)
        if (!s->failures[mode] &&
            (best == s->mode_count || gain(s, mode, best, first_ranked_size, s->size_count) >
                                          (best == usual ? worthwhile_gain : 1)))
            best = mode;
    return best;
}

static void compare_with_pageable(const survey *s, uint32_t mode, advice *out) {
    uint32_t pageable = survey_index(s, WF_TRANSFER_PAGEABLE), last = 0;
    for (uint32_t size = 0; size < s->size_count; size++)
        if (is_measured(s, mode, size) && is_measured(s, pageable, size))
            last = size;
    size_t used = strlen(out->text);
    if (mode != pageable && last > 0)
        snprintf(out->text + used, sizeof out->text - used,
                 " It is %.1f times as fast as pageable memory at %s, and %.1f times at %s.",
                 gain(s, mode, pageable, 0, 1), survey_size_name(0).text,
                 gain(s, mode, pageable, last, last + 1), survey_size_name(last).text);
}

advice survey_advise(const survey *s) {
    uint32_t usual = survey_index(s, s->device->default_transfer), best = best_mode(s, usual);
    if (best == s->mode_count)
        return (advice){NULL, "No mode works on this device."};
    advice out = {.transfer = wf_transfer_name(s->modes[best])};
    const char *usual_name = wf_transfer_name(s->modes[usual]);
    chart_label from = survey_size_name(first_ranked_size);
    if (best == usual)
        snprintf(out.text, sizeof out.text,
                 "Keep the default, %s: from %s up, no other mode averages %.0f%% more.",
                 usual_name, from.text, 100 * (worthwhile_gain - 1));
    else if (s->failures[usual])
        snprintf(out.text, sizeof out.text, "Use --transfer %s: the default, %s, fails here.",
                 out.transfer, usual_name);
    else
        snprintf(out.text, sizeof out.text,
                 "Use --transfer %s: from %s up, it averages %.2f times the speed of the default, "
                 "%s.",
                 out.transfer, from.text, gain(s, best, usual, first_ranked_size, s->size_count),
                 usual_name);
    compare_with_pageable(s, best, &out);
    return out;
}
