/* Hands a report to the caller line by line. */
#pragma once

#include "runtime/check/self_check.h"

#include <winofuse/report.h>

typedef struct wf_writer {
    wf_line_fn write;
    void *user;
} wf_writer;

/* Any number of lines, which may be NULL, without the folders of their paths. */
void wf_write_text(const wf_writer *writer, const char *indent, const char *text);

void wf_write_line(const wf_writer *writer, const char *format, ...) WF_PRINTF(2, 3);

/* Writes the text, and frees it. */
wf_status wf_write_built_text(const wf_writer *writer, wf_text *text, wf_error *err);

/* ---- locate.c ---- */

/* Finds the first operation that leads to the net's wrong `output`, and names its kernels. */
wf_status wf_locate_fault(const wf_writer *writer, const wf_net *net, const wf_model *model,
                          uint32_t output, wf_error *err);
