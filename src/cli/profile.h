/* Where the device's time goes at one batch size. */
#pragma once

#include "json.h"
#include "samples.h"

typedef struct ceilings {
    double bytes_per_s;
    double flops_per_s;
} ceilings;

/* The sum of the passes that have one name. */
typedef struct pass_total {
    char *name;
    uint32_t count;
    double seconds;
    double bytes;
    double flops;
} pass_total;

/* Start from zero. */
typedef struct profile {
    pass_total *passes; /* in the order in which each name first runs */
    size_t count;
    pass_total all;
    bool out_of_memory;
} profile;

bool profile_measure(profile *out, const session *s, const samples *inputs, uint32_t batch);
void profile_destroy(profile *p);

void profile_print(const profile *p, const ceilings *best);

/* Writes the members "device_us" and "passes". */
void profile_json(const profile *p, const ceilings *best, json *out);
