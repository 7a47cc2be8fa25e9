/* winofuse bench */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "bench_batcher.h"
#include "commands.h"
#include "outfile.h"
#include "profile.h"
#include "report.h"
#include "setup.h"
#include "svg.h"

typedef struct bench {
    const options *opts;
    batch_list batches;
    session session;
    samples inputs;
    outfile plot;
    ceilings best;
    timing *rows;      /* one for each batch size */
    profile *profiles; /* likewise; filled only for --profile */
} bench;

enum {
    CPU_SLOTS = 2, /* it has no transfers to hide */
    GPU_SLOTS = 4, /* it overlaps upload, compute and download */
    BATCHER_SLOTS = 3
};

static void choose_batches(bench *b) {
    if (b->opts->batches.count)
        b->batches = b->opts->batches;
    else if (b->opts->threads)
        b->batches = (batch_list){1, {(b->opts->threads + 1) / 2}};
    else
        b->batches = (batch_list){3, {1, 16, 256}};
}

static bool make_nets(bench *b) {
    session *s = &b->session;
    wf_net_params params = b->opts->params;
    params.max_batch = batch_list_largest(&b->batches);
    if (b->opts->threads) { /* as batcher.h advises */
        params.slots = params.slots ? params.slots : BATCHER_SLOTS;
        if (params.wait == WF_WAIT_AUTO)
            params.wait = wf_usable_cores() >= 8 ? WF_WAIT_SPIN : WF_WAIT_SLEEP;
    }
    bool by_device = !params.slots;
    params.slots = by_device ? GPU_SLOTS : params.slots;
    if (names_several_devices(b->opts->device))
        return session_open_pool(s, b->opts->device, params);
    if (!session_open_device(s, b->opts->device))
        return false;
    uint32_t kind = session_device(s, 0)->kind;
    if (by_device && (kind == WF_DEVICE_CPU || kind == WF_DEVICE_REFERENCE))
        params.slots = CPU_SLOTS;
    return session_compile(s, params);
}

static bool prepare(bench *b) {
    const options *opts = b->opts;
    session *s = &b->session;
    choose_batches(b);
    if (!session_load(s, opts->operands[0], opts) || !session_set_board(s, opts->board) ||
        (opts->plot && !outfile_open(&b->plot, opts->plot)) || !make_nets(b) ||
        !samples_create(&b->inputs, s->model, s->net, s->params.max_batch + TIMING_SPARE_SAMPLES))
        return false;
    b->rows = allocate(b->batches.count, sizeof *b->rows);
    b->profiles = b->rows ? allocate(b->batches.count, sizeof *b->profiles) : NULL;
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
    setup_print(&b->session, &b->session.params);
    if (b->opts->profile)
        printf("ceilings    %.1f GB/s, %.3f TFLOP/s\n", b->best.bytes_per_s / 1e9,
               b->best.flops_per_s / 1e12);
    if (b->opts->threads)
        printf("batcher     %u threads, each with one position at a time\n", b->opts->threads);
    printf("\n%6s %16s %12s %12s %12s %12s", "batch", "positions_per_s", "latency_us", "p10_us",
           "p90_us", "cpu_percent");
    if (b->opts->threads)
        printf(" %11s %15s", "mean_batch", "direct_percent");
    putchar('\n');
}

static double direct_percent(const timing *row) {
    return 100 * row->positions_per_s / row->direct_positions_per_s;
}

static void print_row(const bench *b, const timing *row) {
    printf("%6u %16.1f %12.1f %12.1f %12.1f %12.1f", row->batch, row->positions_per_s,
           row->latency_us, row->p10_us, row->p90_us, row->cpu_percent);
    if (b->opts->threads)
        printf(" %11.1f %15.1f", row->mean_batch, direct_percent(row));
    putchar('\n');
}

/* A pool would go on without a device that fails, but the figure would mislead. */
static bool check_devices(const session *s) {
    for (uint32_t i = 0; wf_pool_net(s->pool, i); i++) {
        wf_pool_stats stats = session_stats(s, i);
        if (!succeeded(stats.failure.status, &stats.failure))
            return false;
    }
    return true;
}

static bool measure_row(bench *b, uint32_t batch, timing *row) {
    session *s = &b->session;
    double seconds = b->opts->seconds;
    row->batch = batch;
    bool ok = b->opts->threads ? bench_batcher(s, &b->inputs, b->opts, batch, row)
                               : timing_measure_rate(s, &b->inputs, batch, seconds, row) &&
                                     timing_measure_latency(s, &b->inputs, batch, seconds, row);
    return ok && check_devices(s);
}

/* Text rows appear as they are measured, since a slow device takes long over each. */
static bool measure_rows(bench *b) {
    const options *opts = b->opts;
    if (!opts->json)
        print_heading(b);
    for (uint32_t i = 0; i < b->batches.count; i++) {
        uint32_t batch = b->batches.sizes[i];
        char stage[32];
        snprintf(stage, sizeof stage, "timing batch %u", batch);
        fflush(stdout);
        progress_show(stage, i, b->batches.count);
        if (!measure_row(b, batch, &b->rows[i]))
            return false;
        if (opts->profile && !profile_measure(&b->profiles[i], &b->session, &b->inputs, batch))
            return false;
        progress_clear();
        if (!opts->json)
            print_row(b, &b->rows[i]);
    }
    if (!opts->json)
        shares_print(&b->session);
    return true;
}

static void print_profiles(const bench *b) {
    for (uint32_t i = 0; i < b->batches.count; i++) {
        printf("\nPasses at batch %u\n", b->rows[i].batch);
        profile_print(&b->profiles[i], &b->best);
    }
}

static void print_json(const bench *b) {
    json out = {0};
    json_begin_object(&out, NULL);
    setup_json(&b->session, &b->session.params, &out);
    json_integer(&out, "flops", b->session.info->flops);
    json_number(&out, "seconds", b->opts->seconds);
    if (b->opts->threads)
        json_integer(&out, "threads", b->opts->threads);
    if (b->opts->profile) {
        json_begin_object(&out, "ceilings");
        json_number(&out, "gb_per_s", b->best.bytes_per_s / 1e9);
        json_number(&out, "tflop_per_s", b->best.flops_per_s / 1e12);
        json_end_object(&out);
    }
    json_begin_array(&out, "rows");
    for (uint32_t i = 0; i < b->batches.count; i++) {
        const timing *row = &b->rows[i];
        json_begin_object(&out, NULL);
        json_integer(&out, "batch", row->batch);
        json_number(&out, "positions_per_s", row->positions_per_s);
        json_number(&out, "latency_us", row->latency_us);
        json_number(&out, "p10_us", row->p10_us);
        json_number(&out, "p90_us", row->p90_us);
        json_number(&out, "cpu_percent", row->cpu_percent);
        if (b->opts->threads) {
            json_number(&out, "mean_batch", row->mean_batch);
            json_number(&out, "direct_percent", direct_percent(row));
        }
        if (b->opts->profile)
            profile_json(&b->profiles[i], &b->best, &out);
        json_end_object(&out);
    }
    json_end_array(&out);
    shares_json(&b->session, &out);
    json_end_object(&out);
}

static void name_chart(const bench *b, chart *out) {
    const session *s = &b->session;
    snprintf(out->title, sizeof out->title, "%s: positions per second", wf_file_name(s->name));
    snprintf(out->subtitle, sizeof out->subtitle, "%s (%s), %s",
             session_device(s, 1) ? "several devices" : session_device(s, 0)->name,
             s->pool ? b->opts->device : session_device(s, 0)->id,
             precision_names[s->params.precision]);
    chart_label *legends = out->legends;
    if (b->opts->threads)
        snprintf(legends[0].text, sizeof legends[0].text, "%u threads", b->opts->threads);
    else
        snprintf(legends[0].text, sizeof legends[0].text, "all slots in flight (%u)",
                 s->params.slots);
    snprintf(legends[1].text, sizeof legends[1].text, "%s",
             b->opts->threads ? "direct batches of the mean size" : "one batch in flight");
}

static bool write_plot(bench *b) {
    chart speed = {.x_title = "batch size", .series_count = 2, .point_count = b->batches.count};
    speed.points = allocate(speed.point_count, sizeof *speed.points);
    if (!speed.points)
        return false;
    name_chart(b, &speed);
    for (size_t i = 0; i < speed.point_count; i++) {
        const timing *row = &b->rows[i];
        chart_point *point = &speed.points[i];
        point->x = row->batch;
        snprintf(point->label.text, sizeof point->label.text, "%u", row->batch);
        point->y[0] = row->positions_per_s;
        point->y[1] =
            b->opts->threads ? row->direct_positions_per_s : row->batch / row->latency_us * 1e6;
    }
    svg_draw(b->plot.stream, &speed, 1);
    free(speed.points);
    return outfile_commit(&b->plot, 1);
}

bool command_bench(const options *opts) {
    bench b = {.opts = opts};
    bool ok = prepare(&b) && (!opts->profile || measure_ceilings(&b)) && measure_rows(&b);
    if (ok && opts->json)
        print_json(&b);
    else if (ok && opts->profile)
        print_profiles(&b);
    if (ok && opts->plot)
        ok = write_plot(&b);

    for (uint32_t i = 0; b.profiles && i < b.batches.count; i++)
        profile_destroy(&b.profiles[i]);
    free(b.profiles);
    free(b.rows);
    outfile_close(&b.plot);
    samples_destroy(&b.inputs);
    session_close(&b.session);
    return ok;
}
