/* A device, in the same form for every command. */
#pragma once

#include <winofuse/winofuse.h>

#include "json.h"

void device_json(const wf_device_info *device, json *out, const char *key);

/* Its name and its driver, for the top of a report. */
void device_print_heading(const wf_device_info *device);
