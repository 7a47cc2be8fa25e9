/* What both backends need when they talk to a driver. */
#pragma once

#include "base/base.h"

/* A compiled kernel. Some are text, so a zero byte ends or follows it. Release it with free. */
typedef struct wf_binary {
    char *data;
    size_t bytes;
} wf_binary;

/* A function to look up, and the function pointer that receives it. */
typedef struct wf_symbol {
    const char *name;
    void *pointer;
} wf_symbol;

/* Opens the first of `files` (ended by NULL) that has all the symbols. It stays open for good. */
wf_status wf_load_library(const char *const *files, const wf_symbol *symbols, size_t count,
                          wf_error *err);

/* Reports a failed build with the compiler's first error. `log` may be NULL. */
wf_status wf_fail_build(wf_error *err, int32_t code, const char *kernel, const char *log);

/* For an NVIDIA compute capability, as major * 10 + minor. */
uint32_t wf_nvidia_matrix(uint32_t capability);
