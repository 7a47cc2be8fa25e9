#include "bug_report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winofuse/report.h>

#include "report.h"
#include "timing.h"

#define GPU_NETWORK "random:256x20-se32"
#define GPU_BATCH 256
#define BENCH_SECONDS 0.3
#define TIMING_MARK "timing: "

static void take_line(void *user, const char *line) {
    bug_report *bugs = user;
    progress_clear();
    if (!bugs->keeps) {
        puts(line);
        fflush(stdout); /* the driver may crash next */
        return;
    }
    size_t room = strlen(line) + 2;
    char *longer = realloc(bugs->text, bugs->length + room);
    if (!longer) {
        bugs->fault = (wf_error){WF_NO_MEMORY, 0, "out of host memory for the report"};
        return;
    }
    bugs->text = longer;
    bugs->length += (size_t)snprintf(longer + bugs->length, room, "%s\n", line);
}

void bug_report_add(bug_report *bugs, const session *s, wf_net_params params) {
    params = session_complete(s, params);
    wf_error err;
    if (wf_report_net(s->device, s->model, &params, take_line, bugs, &err) != WF_OK)
        bugs->fault = err;
    take_line(bugs, "");
}

bool bug_report_begin(bug_report *bugs, const session *s, wf_net_params params, bool keep) {
    wf_error err;
    bugs->keeps = keep;
    if (!succeeded(wf_report_device(s->device, take_line, bugs, &err), &err))
        return false;
    bug_report_add(bugs, s, params);
    return true;
}

static void add_timings(bug_report *bugs, const wf_net *net) {
    char line[1024];
    const char *text = wf_net_describe(net);
    if (!strstr(text, TIMING_MARK))
        take_line(bugs, "  nothing is timed at load, with this device and these options");
    for (size_t length; (text = strstr(text, TIMING_MARK)); text += length) {
        length = strcspn(text, "\n");
        snprintf(line, sizeof line, "  %.*s", (int)length, text);
        take_line(bugs, line);
    }
    for (uint32_t i = 0; wf_net_warning(net, i); i++) {
        snprintf(line, sizeof line, "  %s", wf_net_warning(net, i));
        take_line(bugs, line);
    }
}

static bool add_benchmark(bug_report *bugs, const session *s) {
    uint32_t batch = s->params.max_batch;
    samples inputs = {0};
    timing full, single;
    bool ok = samples_create(&inputs, s->model, s->net, batch + TIMING_SPARE_SAMPLES) &&
              timing_measure_rate(s, &inputs, batch, BENCH_SECONDS, &full) &&
              timing_measure_latency(s, &inputs, 1, BENCH_SECONDS, &single);
    samples_destroy(&inputs);
    if (!ok)
        return false;
    char line[128];
    snprintf(line, sizeof line,
             "  in %s, %.0f positions/s at batch %u, and %.0f us for one position",
             precision_names[s->params.precision], full.positions_per_s, batch, single.latency_us);
    take_line(bugs, line);
    return true;
}

bool bug_report_add_speed(bug_report *bugs, const session *s, wf_net_params params, bool is_named) {
    uint32_t kind = wf_device_get_info(s->device)->kind;
    if (kind == WF_DEVICE_REFERENCE)
        return true;
    session own = {.name = s->name, .model = s->model, .info = s->info, .device = s->device};
    bool is_gpu = kind != WF_DEVICE_CPU, has_own_model = is_gpu && !is_named;
    if (has_own_model && !session_load(&own, GPU_NETWORK, &(options){0}))
        return false;
    params.max_batch = is_gpu ? GPU_BATCH : params.max_batch;
    params.self_check = WF_SELF_CHECK_ON;
    char line[1024];
    snprintf(line, sizeof line, "Speed of %s", own.info->description);
    take_line(bugs, "");
    take_line(bugs, line);
    wf_error err;
    bool ok = true;
    if (session_try_compile(&own, params, &err) == WF_OK) {
        add_timings(bugs, own.net);
        ok = add_benchmark(bugs, &own);
    } else {
        snprintf(line, sizeof line, "  the net cannot be made: %s", err.message);
        take_line(bugs, line);
    }
    own.device = NULL;
    own.model = has_own_model ? own.model : NULL;
    session_close(&own);
    return ok;
}
