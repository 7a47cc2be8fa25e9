/* What one seed stands for: a graph, and options that a device can honour. */
#ifndef WF_TESTS_TRIAL_H
#define WF_TESTS_TRIAL_H

#include "plan/plan.h"
#include "properties/graphs.h"

typedef struct trial {
    uint32_t seed;
    dice d; /* goes on to choose inputs */
    wf_model *model;
    wf_net_params params;
    wf_overrides overrides;
} trial;

typedef struct trial_limits {
    graph_limits graph;
    uint32_t max_batch;
    uint32_t kin; /* so many neighbouring seeds have the same options, and so share many kernels */
} trial_limits;

/* Destroy its model afterwards. */
trial make_trial(uint32_t seed, trial_limits limits, const wf_caps *caps);

/* Whether the error is a refusal of something that the trial asks for by name. If so, this takes
 * the request back. */
bool withdraw_refused(trial *t, const wf_error *err);

/* Prints the seed, the options and the graph. */
void print_trial(const trial *t);

typedef struct seed_range {
    uint32_t first, last;
} seed_range;

/* "7" or "1-100". */
bool parse_seeds(const char *text, seed_range *out);

#endif
