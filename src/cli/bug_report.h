/* What `check --report` adds. */
#pragma once

#include "session.h"

/* Start from zero, and release `text` with free. */
typedef struct bug_report {
    bool keeps; /* its lines in `text`, for JSON, in place of printing them */
    char *text;
    size_t length;
    wf_error fault; /* the first that it has found */
} bug_report;

/* Covers the session's device, and its model with these options. */
bool bug_report_begin(bug_report *bugs, const session *s, wf_net_params params, bool keep);

/* Covers other options. */
void bug_report_add(bug_report *bugs, const session *s, wf_net_params params);

/* Adds the timing at load and a short benchmark. A GPU runs a network that other cards' reports
 * have too, unless the user has named the session's network. */
bool bug_report_add_speed(bug_report *bugs, const session *s, wf_net_params params, bool is_named);
