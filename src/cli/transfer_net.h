/* A whole network's speed under each of a device's transfer modes. */
#pragma once

#include "options.h"
#include "session.h"
#include "transfer_survey.h"

enum {
    NET_SURVEY_RUNS = 5
};

/* By the survey's modes. */
typedef struct net_survey {
    wf_net_params params;              /* in force, but for `transfer` */
    spread rates[SURVEY_MODES];        /* positions a second, over all runs; NaN if skipped */
    const char *skipped[SURVEY_MODES]; /* the reason, or NULL */
} net_survey;

/* The session has a model and a device. Modes that failed in `modes` are skipped. */
bool net_survey_measure(net_survey *out, session *s, const survey *modes, const options *opts);
