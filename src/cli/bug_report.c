#include "bug_report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winofuse/report.h>

#include "report.h"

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
