/* The text of the kernels. */
#pragma once

#include "plan/plan.h"

typedef struct wf_kernel_file {
    const char *name, *text;
} wf_kernel_file;

/* The files of cl/, embedded by the build and ended by a NULL name. */
extern const wf_kernel_file wf_kernel_files[];

/* Appends a file, with each include replaced by the text that it names. */
wf_status wf_paste_source(wf_text *text, const wf_kernel_file *file, wf_error *err);

/* One text with the kernel's defines, its file, and all that it includes. The caller frees it. */
wf_status wf_kernel_source(const wf_kernel_spec *spec, char **out, wf_error *err);
