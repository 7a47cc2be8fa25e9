/* Times a net from writing inputs into a slot until its outputs can be read. */
#ifndef WF_CLI_TIMING_H
#define WF_CLI_TIMING_H

#include "samples.h"

/* Samples to provide beyond the largest batch, so that successive batches differ. */
enum {
    TIMING_SPARE_SAMPLES = 61
};

typedef struct timing {
    uint32_t batch;
    double positions_per_s; /* with every slot in flight */
    double latency_us;      /* the median, with one batch in flight */
    double p10_us;
    double p90_us;
} timing;

/* Warms up, then spends about `seconds` on the rate and as long on the latency. Outputs that are
 * not finite are an error. */
bool timing_measure(const session *s, const samples *inputs, uint32_t batch, double seconds,
                    timing *out);

#endif
