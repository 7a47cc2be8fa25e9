#include "profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

typedef struct pass_rates {
    double time_percent;
    double gb_per_s;
    double bandwidth_percent;
    double tflop_per_s;
    double compute_percent;
} pass_rates;

static pass_total *total_named(profile *p, const char *name) {
    for (size_t i = 0; i < p->count; i++)
        if (strcmp(p->passes[i].name, name) == 0)
            return &p->passes[i];
    pass_total *grown = realloc(p->passes, (p->count + 1) * sizeof *grown);
    if (!grown)
        return NULL;
    p->passes = grown;
    grown[p->count] = (pass_total){.name = strdup(name)};
    return grown[p->count].name ? &grown[p->count++] : NULL;
}

static void accumulate(pass_total *total, const wf_pass_profile *pass) {
    total->count++;
    total->seconds += pass->seconds;
    total->bytes += pass->bytes;
    total->flops += pass->flops;
}

static void record_pass(void *user, const wf_pass_profile *pass) {
    profile *p = user;
    pass_total *total = total_named(p, pass->name);
    if (!total) {
        p->out_of_memory = true;
        return;
    }
    accumulate(total, pass);
    accumulate(&p->all, pass);
}

bool profile_measure(profile *out, const session *s, const samples *inputs, uint32_t batch) {
    samples_copy(inputs, 0, batch, s->slots[0], 0);
    wf_error err;
    if (!succeeded(wf_slot_profile(s->slots[0], batch, record_pass, out, &err), &err))
        return false;
    return !out->out_of_memory || fail("out of host memory for the profile");
}

void profile_destroy(profile *p) {
    for (size_t i = 0; i < p->count; i++)
        free(p->passes[i].name);
    free(p->passes);
    *p = (profile){0};
}

/* A pass can be shorter than a tick of the device's clock. */
static double ratio(double amount, double whole) {
    return whole > 0 ? amount / whole : 0;
}

static pass_rates rates_of(const pass_total *total, const profile *p, const ceilings *best) {
    double bytes_per_s = ratio(total->bytes, total->seconds);
    double flops_per_s = ratio(total->flops, total->seconds);
    return (pass_rates){
        .time_percent = 100 * ratio(total->seconds, p->all.seconds),
        .gb_per_s = bytes_per_s / 1e9,
        .bandwidth_percent = 100 * ratio(bytes_per_s, best->bytes_per_s),
        .tflop_per_s = flops_per_s / 1e12,
        .compute_percent = 100 * ratio(flops_per_s, best->flops_per_s),
    };
}

static void print_row(const char *name, int name_width, const pass_total *total, pass_rates r) {
    printf("%-*s %6u %11.1f %6.1f%% %9.1f %7.1f%% %9.3f %7.1f%%\n", name_width, name, total->count,
           total->seconds * 1e6, r.time_percent, r.gb_per_s, r.bandwidth_percent, r.tflop_per_s,
           r.compute_percent);
}

void profile_print(const profile *p, const ceilings *best) {
    int name_width = (int)strlen("total");
    for (size_t i = 0; i < p->count; i++)
        if ((int)strlen(p->passes[i].name) > name_width)
            name_width = (int)strlen(p->passes[i].name);
    printf("%-*s %6s %11s %7s %9s %8s %9s %8s\n", name_width, "pass", "count", "time_us", "share",
           "GB/s", "ceiling", "TFLOP/s", "ceiling");
    for (const pass_total *total = p->passes; total < p->passes + p->count; total++)
        print_row(total->name, name_width, total, rates_of(total, p, best));
    print_row("total", name_width, &p->all, rates_of(&p->all, p, best));
}

void profile_json(const profile *p, const ceilings *best, json *out) {
    json_number(out, "device_us", p->all.seconds * 1e6);
    json_begin_array(out, "passes");
    for (size_t i = 0; i < p->count; i++) {
        const pass_total *total = &p->passes[i];
        pass_rates r = rates_of(total, p, best);
        json_begin_object(out, NULL);
        json_string(out, "name", total->name);
        json_integer(out, "count", total->count);
        json_number(out, "time_us", total->seconds * 1e6);
        json_number(out, "time_percent", r.time_percent);
        json_number(out, "gb_per_s", r.gb_per_s);
        json_number(out, "bandwidth_percent", r.bandwidth_percent);
        json_number(out, "tflop_per_s", r.tflop_per_s);
        json_number(out, "compute_percent", r.compute_percent);
        json_end_object(out);
    }
    json_end_array(out);
}
