/* Tells from its first bytes what a file is. */
#pragma once

#include "base/base.h"

#define WF_DETECT_BYTES 4096

/* The formats that have a loader. */
typedef enum wf_format {
    WF_FORMAT_LC0,
    WF_FORMAT_KATAGO,
    WF_FORMAT_LEELA_ZERO,
    WF_FORMAT_ONNX
} wf_format;

/* `head` is the start of the unpacked content: WF_DETECT_BYTES or more, or all of it. For a file
 * that no loader reads, the message says what it is instead. */
wf_status wf_format_detect(const uint8_t *head, size_t size, wf_format *out, wf_error *err);
