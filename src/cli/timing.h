/* Times a net or a pool from copying inputs until its outputs can be read. */
#pragma once

#include "samples.h"

enum {
    TIMING_SPARE_SAMPLES = 61, /* beyond the largest batch, so that successive batches differ */
    TIMING_LEAST_BATCHES = 3,  /* in one measurement, however slow the device */
    TIMING_MOST_LATENCIES = 1 << 20
};

/* Of the measuring time. A GPU needs steady work to raise its clocks. */
#define TIMING_WARM_UP_SHARE 0.1

typedef struct timing {
    uint32_t batch;
    double positions_per_s; /* with every slot in flight */
    double cpu_percent;     /* of one core, that the whole process took meanwhile */
    double latency_us;      /* the median, with one batch in flight */
    double p10_us;
    double p90_us;
    /* Only for a batcher, whose latency is that of one call: */
    double mean_batch;
    double direct_positions_per_s; /* in batches of the mean size */
} timing;

/* Warms up, then spends about `seconds` on the rate. Outputs that are not finite are an error. */
bool timing_measure_rate(const session *s, const samples *inputs, uint32_t batch, double seconds,
                         timing *out);

bool timing_measure_latency(const session *s, const samples *inputs, uint32_t batch, double seconds,
                            timing *out);

typedef struct instant {
    double wall_s, cpu_s;
} instant;

instant instant_now(void);

/* Sets the rate and the CPU share. */
void timing_set_rate(timing *out, double positions, instant begin, instant end);

void timing_sort(double *values, size_t count);

/* Sorts the latencies, of which there is at least one, and sets their quantiles. */
void timing_set_latency(timing *out, double *latencies_us, size_t count);
