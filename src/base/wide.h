/* Between our UTF-8 and the UTF-16 of Windows. On failure, these set the thread's last error. */
#pragma once

#include "base/files.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

typedef wchar_t wf_wide_path[WF_PATH_BYTES];

static inline bool wf_widen(const char *text, wf_wide_path out) {
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, out, WF_PATH_BYTES) > 0;
}

static inline bool wf_narrow(const wchar_t *text, char *out, size_t size) {
    return WideCharToMultiByte(CP_UTF8, 0, text, -1, out, (int)size, NULL, NULL) > 0;
}
