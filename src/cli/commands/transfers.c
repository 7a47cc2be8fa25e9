/* winofuse transfers */
#include <math.h>
#include <stdlib.h>

#include "commands.h"
#include "devices.h"
#include "outfile.h"
#include "report.h"
#include "session.h"
#include "transfer_survey.h"

static const char *const direction_titles[DIRECTIONS] = {"Host to device", "Device to host"};
static const char *const direction_keys[DIRECTIONS] = {"to_device", "to_host"};

static double gb_per_s(uint32_t size, double seconds) {
    return (double)survey_bytes(size) / seconds / 1e9;
}

static void print_row(const survey *s, uint32_t direction, uint32_t size, uint32_t mode) {
    const survey_cell *cell = &s->cells[direction][size][mode];
    const wf_transfer_cost *cost = &cell->cost;
    printf("%7s  %-10s", mode ? "" : survey_size_name(size).text, wf_transfer_name(s->modes[mode]));
    if (cell->refusal.status != WF_OK)
        printf(" %s: %s\n", survey_cell_failed(cell) ? "FAILED" : "skipped", cell->refusal.message);
    else
        printf(" %11.1f %11.1f %9.2f %12.1f %9.2f\n", cost->first_seconds * 1e6,
               cost->round_seconds * 1e6, gb_per_s(size, cost->round_seconds),
               cost->transfer_seconds * 1e6, gb_per_s(size, cost->transfer_seconds));
}

static void print_text(const survey *s) {
    device_print_heading(s->device);
    puts("\nfirst     making the buffers, and the first round\n"
         "round     in steady state: a transfer, and a kernel that uses all its bytes\n"
         "transfer  the same without the kernel; a mode that copies nothing takes almost no time");
    for (uint32_t direction = 0; direction < DIRECTIONS; direction++) {
        printf("\n%s\n%7s  %-10s %11s %11s %9s %12s %9s\n", direction_titles[direction], "size",
               "mode", "first_us", "round_us", "GB/s", "transfer_us", "GB/s");
        for (uint32_t size = 0; size < s->size_count; size++)
            for (uint32_t mode = 0; mode < s->mode_count; mode++)
                print_row(s, direction, size, mode);
    }
    printf("\nIn every row with figures, all bytes arrived intact.\n%s\n", survey_advise(s).text);
}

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
        json_number(out, "round_gb_per_s", gb_per_s(size, cell->cost.round_seconds));
        json_number(out, "transfer_us", cell->cost.transfer_seconds * 1e6);
        json_number(out, "transfer_gb_per_s", gb_per_s(size, cell->cost.transfer_seconds));
    }
    json_end_object(out);
}

static void print_json(const survey *s) {
    json out = {0};
    json_begin_object(&out, NULL);
    device_json(s->device, &out, "device");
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
                   .series_count = s->mode_count,
                   .points = points,
                   .point_count = s->size_count};
    snprintf(out->title, sizeof out->title, "%s: GB/s", direction_titles[direction]);
    snprintf(out->subtitle, sizeof out->subtitle, "%s (%s), with a kernel that uses every byte",
             s->device->name, s->device->id);
    for (uint32_t mode = 0; mode < s->mode_count; mode++)
        snprintf(out->legends[mode].text, sizeof out->legends[mode].text, "%s",
                 wf_transfer_name(s->modes[mode]));
    for (uint32_t size = 0; size < s->size_count; size++) {
        points[size] = (chart_point){.x = (double)survey_bytes(size), survey_size_name(size)};
        for (uint32_t mode = 0; mode < s->mode_count; mode++) {
            const survey_cell *cell = &s->cells[direction][size][mode];
            points[size].y[mode] =
                cell->refusal.status == WF_OK ? gb_per_s(size, cell->cost.round_seconds) : NAN;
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
    survey *s = allocate(1, sizeof *s);
    bool ok = s && session_open_device(&opened, opts->device) &&
              (!opts->plot || outfile_open(&plot, opts->plot)) &&
              survey_measure(s, opened.device, opts->largest_mb);
    if (ok)
        (opts->json ? print_json : print_text)(s);
    ok = ok && (!opts->plot || write_plot(s, &plot)) && report_failures(s);
    outfile_close(&plot);
    free(s);
    session_close(&opened);
    return ok;
}
