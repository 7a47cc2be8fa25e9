/* winofuse bench */
#include <stdlib.h>

#include "commands.h"
#include "outfile.h"
#include "profile.h"
#include "report.h"
#include "svg.h"
#include "timing.h"

typedef struct bench {
    const options *opts;
    session session;
    samples inputs;
    outfile plot;
    ceilings best;
    timing *rows;      /* one for each batch size */
    profile *profiles; /* likewise; filled only for --profile */
} bench;

/* A GPU overlaps upload, compute and download. A CPU has no transfers to hide. */
static uint32_t default_slots(const wf_device *device) {
    uint32_t kind = wf_device_get_info(device)->kind;
    return kind == WF_DEVICE_CPU || kind == WF_DEVICE_REFERENCE ? 2 : 4;
}

static bool prepare(bench *b) {
    const options *opts = b->opts;
    session *s = &b->session;
    if (!session_load(s, opts->operands[0]) || !session_set_board(s, opts->board) ||
        !session_open_device(s, opts->device))
        return false;
    if (opts->plot && !outfile_open(&b->plot, opts->plot))
        return false;
    wf_net_params params = opts->params;
    params.max_batch = batch_list_largest(&opts->batches);
    params.slots = params.slots ? params.slots : default_slots(s->device);
    if (!session_compile(s, params) ||
        !samples_create(&b->inputs, s->model, s->net, params.max_batch + TIMING_SPARE_SAMPLES))
        return false;
    b->rows = allocate(opts->batches.count, sizeof *b->rows);
    b->profiles = b->rows ? allocate(opts->batches.count, sizeof *b->profiles) : NULL;
    return b->profiles != NULL;
}

static bool measure_ceilings(bench *b) {
    wf_error err;
    progress_show("measuring the device's ceilings", 0, 0);
    wf_status status =
        wf_net_measure_ceilings(b->session.net, &b->best.bytes_per_s, &b->best.flops_per_s, &err);
    progress_clear();
    return succeeded(status, &err);
}

static void print_heading(const bench *b) {
    session_print(&b->session, &b->session.params);
    if (b->opts->profile)
        printf("ceilings    %.1f GB/s, %.3f TFLOP/s\n", b->best.bytes_per_s / 1e9,
               b->best.flops_per_s / 1e12);
    printf("\n%6s %16s %12s %12s %12s\n", "batch", "positions_per_s", "latency_us", "p10_us",
           "p90_us");
}

/* Text rows appear as they are measured, since a slow device takes long over each. */
static bool measure_rows(bench *b) {
    const options *opts = b->opts;
    if (!opts->json)
        print_heading(b);
    for (uint32_t i = 0; i < opts->batches.count; i++) {
        uint32_t batch = opts->batches.sizes[i];
        timing *row = &b->rows[i];
        char stage[32];
        snprintf(stage, sizeof stage, "timing batch %u", batch);
        fflush(stdout);
        progress_show(stage, i, opts->batches.count);
        if (!timing_measure(&b->session, &b->inputs, batch, opts->seconds, row))
            return false;
        if (opts->profile && !profile_measure(&b->profiles[i], &b->session, &b->inputs, batch))
            return false;
        progress_clear();
        if (!opts->json)
            printf("%6u %16.1f %12.1f %12.1f %12.1f\n", batch, row->positions_per_s,
                   row->latency_us, row->p10_us, row->p90_us);
    }
    return true;
}

static void print_profiles(const bench *b) {
    for (uint32_t i = 0; i < b->opts->batches.count; i++) {
        printf("\nPasses at batch %u\n", b->rows[i].batch);
        profile_print(&b->profiles[i], &b->best);
    }
}

static void print_json(const bench *b) {
    json out = {0};
    json_begin_object(&out, NULL);
    session_json(&b->session, &b->session.params, &out);
    json_integer(&out, "flops", b->session.info->flops);
    json_number(&out, "seconds", b->opts->seconds);
    if (b->opts->profile) {
        json_begin_object(&out, "ceilings");
        json_number(&out, "gb_per_s", b->best.bytes_per_s / 1e9);
        json_number(&out, "tflop_per_s", b->best.flops_per_s / 1e12);
        json_end_object(&out);
    }
    json_begin_array(&out, "rows");
    for (uint32_t i = 0; i < b->opts->batches.count; i++) {
        const timing *row = &b->rows[i];
        json_begin_object(&out, NULL);
        json_integer(&out, "batch", row->batch);
        json_number(&out, "positions_per_s", row->positions_per_s);
        json_number(&out, "latency_us", row->latency_us);
        json_number(&out, "p10_us", row->p10_us);
        json_number(&out, "p90_us", row->p90_us);
        if (b->opts->profile)
            profile_json(&b->profiles[i], &b->best, &out);
        json_end_object(&out);
    }
    json_end_array(&out);
    json_end_object(&out);
}

bool command_bench(const options *opts) {
    bench b = {.opts = opts};
    bool ok = prepare(&b) && (!opts->profile || measure_ceilings(&b)) && measure_rows(&b);
    if (ok && opts->json)
        print_json(&b);
    else if (ok && opts->profile)
        print_profiles(&b);
    if (ok && opts->plot)
        ok = svg_plot_speed(b.plot.stream, &b.session, b.rows, opts->batches.count) &&
             outfile_commit(&b.plot, 1);

    for (uint32_t i = 0; b.profiles && i < opts->batches.count; i++)
        profile_destroy(&b.profiles[i]);
    free(b.profiles);
    free(b.rows);
    outfile_close(&b.plot);
    samples_destroy(&b.inputs);
    session_close(&b.session);
    return ok;
}
