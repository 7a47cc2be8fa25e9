/* Text for a bug report, as `winofuse check --report` prints it. Its wording may change from
 * release to release. Paths in it are cut down to their last part. */
#ifndef WINOFUSE_REPORT_H
#define WINOFUSE_REPORT_H

#include "winofuse.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Gets each line as soon as it is known, so that a crashing driver loses none. The line is UTF-8
 * with no control characters, and is valid during the call only. */
typedef void (*wf_line_fn)(void *user, const char *line);

/* The versions, the other devices, and this one's platform, limits and extensions. */
WF_API wf_status wf_report_device(wf_device *device, wf_line_fn write, void *user, wf_error *err);

/* The plans that wf_net_create would try first, the log of each kernel that does not build, and a
 * fresh self-check. If that fails, also where the results first go wrong, and which safer plan is
 * right; the result is then that first failure. `params` may be NULL. */
WF_API wf_status wf_report_net(wf_device *device, const wf_model *model,
                               const wf_net_params *params, wf_line_fn write, void *user,
                               wf_error *err);

#ifdef __cplusplus
}
#endif

#endif
