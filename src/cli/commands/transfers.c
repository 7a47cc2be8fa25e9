/* winofuse transfers */
#include <math.h>
#include <stdlib.h>

#include "commands.h"
#include "devices.h"
#include "outfile.h"
#include "report.h"
#include "setup.h"
#include "transfer_text.h"

static const char *const direction_keys[DIRECTIONS] = {"to_device", "to_host"};

static void row_json(const survey *s, uint32_t direction, uint32_t size, uint32_t mode, json *out) {
    const survey_cell *cell = &s->cells[direction][size][mode];
    json_begin_object(out, NULL);
    json_string(out, "direction", direction_keys[direction]);
    json_integer(out, "bytes", survey_bytes(size));
    json_string(out, "transfer", wf_transfer_name(s->modes[mode]));
    if (cell->refusal.status != WF_OK) {
        json_string(out, survey_cell_failed(cell) ? "failed" : "skipped", cell->refusal.message);
    } else {
        json_number(out, "first_us", cell->cost.first_seconds * 1e6);
        json_number(out, "round_us", cell->cost.round_seconds * 1e6);
        json_number(out, "round_gb_per_s", survey_rate(cell, size).middle);
        json_number(out, "p10_us", cell->cost.p10_seconds * 1e6);
        json_number(out, "p90_us", cell->cost.p90_seconds * 1e6);
        json_number(out, "transfer_us", cell->cost.transfer_seconds * 1e6);
        json_number(out, "transfer_gb_per_s",
                    (double)survey_bytes(size) / cell->cost.transfer_seconds / 1e9);
    }
    json_end_object(out);
}

static void contest_json(const survey *s, uint32_t direction, uint32_t size, json *out) {
    contest c = survey_contest(s, direction, size);
    if (c.missing)
        return;
    json_begin_object(out, NULL);
    json_string(out, "direction", direction_keys[direction]);
    json_integer(out, "bytes", survey_bytes(size));
    json_number(out, "speedup", c.speedup);
    json_bool(out, "within_noise", c.within_noise);
    json_number(out, "repaid_after", c.repaid_after > 0 ? c.repaid_after : NAN);
    json_end_object(out);
}

static void net_json(const survey *s, const net_survey *net, json *out) {
    json_begin_array(out, "network_rows");
    for (uint32_t mode = 0; mode < s->mode_count; mode++) {
        json_begin_object(out, NULL);
        json_string(out, "transfer", wf_transfer_name(s->modes[mode]));
        json_number(out, "positions_per_s", net->rates[mode].middle);
        json_number(out, "lowest_per_s", net->rates[mode].low);
        json_number(out, "highest_per_s", net->rates[mode].high);
        json_string(out, "skipped", net->skipped[mode]);
        json_end_object(out);
    }
    json_end_array(out);
}

static void print_json(const session *opened, const survey *s, const net_survey *net) {
    json out = {0};
    json_begin_object(&out, NULL);
    if (net) {
        setup_json(opened, &net->params, &out);
        net_json(s, net, &out);
    } else {
        device_json(s->device, &out, "device");
    }
    json_begin_array(&out, "pinned_against_pageable");
    for (uint32_t direction = 0; direction < DIRECTIONS; direction++)
        for (uint32_t size = 0; size < s->size_count; size++)
            contest_json(s, direction, size, &out);
    json_end_array(&out);
    json_begin_array(&out, "rows");
    for (uint32_t direction = 0; direction < DIRECTIONS; direction++)
        for (uint32_t size = 0; size < s->size_count; size++)
            for (uint32_t mode = 0; mode < s->mode_count; mode++)
                row_json(s, direction, size, mode, &out);
    json_end_array(&out);
    advice best = survey_advise(s);
    json_string(&out, "recommended", best.transfer);
    json_string(&out, "recommendation", best.text);
    json_end_object(&out);
}

static void make_chart(const survey *s, uint32_t direction, chart_point *points, chart *out) {
    *out = (chart){.x_title = "size",
                   .log_y = true,
                   .bands = true,
                   .series_count = s->mode_count,
                   .points = points,
                   .point_count = s->size_count};
    snprintf(out->title, sizeof out->title, "%s: GB/s (log scale), with p10 to p90 shaded",
             direction_titles[direction]);
    snprintf(out->subtitle, sizeof out->subtitle, "%s (%s)", s->device->name, s->device->id);
    for (uint32_t mode = 0; mode < s->mode_count; mode++)
        snprintf(out->legends[mode].text, sizeof out->legends[mode].text, "%s",
                 wf_transfer_name(s->modes[mode]));
    for (uint32_t size = 0; size < s->size_count; size++) {
        points[size] = (chart_point){.x = (double)survey_bytes(size), survey_size_name(size)};
        for (uint32_t mode = 0; mode < s->mode_count; mode++) {
            spread rate = survey_rate(&s->cells[direction][size][mode], size);
            points[size].y[mode] = rate.middle;
            points[size].low[mode] = rate.low;
            points[size].high[mode] = rate.high;
        }
    }
}

static bool write_plot(const survey *s, outfile *plot) {
    chart_point points[DIRECTIONS][SURVEY_SIZES];
    chart charts[DIRECTIONS];
    for (uint32_t direction = 0; direction < DIRECTIONS; direction++)
        make_chart(s, direction, points[direction], &charts[direction]);
    svg_draw(plot->stream, charts, DIRECTIONS);
    return outfile_commit(plot, 1);
}

static bool report_failures(const survey *s) {
    bool ok = true;
    fflush(stdout);
    for (uint32_t mode = 0; mode < s->mode_count; mode++)
        if (s->failures[mode])
            ok = fail("transfer %s failed: %s", wf_transfer_name(s->modes[mode]),
                      s->failures[mode]->message);
    return ok;
}

bool command_transfers(const options *opts) {
    session opened = {0};
    outfile plot = {0};
    net_survey rates, *net = opts->operand_count ? &rates : NULL;
    survey *s = allocate(1, sizeof *s);
    bool ok = s &&
              (!net || (session_load(&opened, opts->operands[0], opts) &&
                        session_set_board(&opened, opts->board))) &&
              session_open_device(&opened, opts->device) &&
              (!opts->plot || outfile_open(&plot, opts->plot)) &&
              survey_measure(s, opened.device, opts->largest_mb) &&
              (!net || net_survey_measure(net, &opened, s, opts));
    if (ok && opts->json)
        print_json(&opened, s, net);
    else if (ok)
        transfers_print(&opened, s, net, opts->full);
    ok = ok && (!opts->plot || write_plot(s, &plot)) && report_failures(s);
    outfile_close(&plot);
    free(s);
    session_close(&opened);
    return ok;
}
