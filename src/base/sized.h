/* The public structs that begin with `size`, which a program may know from an earlier or a later
 * release. Such a struct grows only at its end, by fields whose default is zero, and with no
 * padding, since that could hold anything. */
#pragma once

#include "base/base.h"

#include <string.h>

#define WF_SIZED_MAX_BYTES 65536 /* a larger `size` was never set */

typedef struct wf_sized {
    const char *name, *initialiser;
    size_t first_bytes, bytes; /* in the first release, and in this one */
} wf_sized;

/* `last` is the field that ended the struct in the first release that had it. Never change it. */
#define WF_SIZED(type, initialiser, last)                                                          \
    {                                                                                              \
#type, #initialiser, offsetof(type, last) + sizeof(__typeof__(((type *)0)->last)),         \
            sizeof(type)                                                                           \
    }

static inline size_t wf_sized_bytes(const void *callers) {
    return *(const size_t *)callers;
}

static inline wf_status wf_sized_check(wf_sized kind, const void *callers, wf_error *err) {
    size_t bytes = wf_sized_bytes(callers);
    if (bytes < kind.first_bytes || bytes > WF_SIZED_MAX_BYTES)
        return wf_fail(err, WF_INVALID, "%s.size is %zu; start from %s", kind.name, bytes,
                       kind.initialiser);
    return WF_OK;
}

/* Copies the fields after `size` that both sides know. The caller's struct has been checked. */
static inline void wf_sized_copy(wf_sized kind, void *to, const void *from, size_t callers_bytes) {
    size_t bytes = callers_bytes < kind.bytes ? callers_bytes : kind.bytes;
    memcpy((size_t *)to + 1, (const size_t *)from + 1, bytes - sizeof(size_t));
}

/* `own` starts from the initialiser, and stays so after a failure. `given` may be NULL. */
static inline wf_status wf_sized_read(wf_sized kind, void *own, const void *given, wf_error *err) {
    if (!given)
        return WF_OK;
    WF_TRY(wf_sized_check(kind, given, err));
    for (size_t at = kind.bytes; at < wf_sized_bytes(given); at++)
        if (((const char *)given)[at])
            return wf_fail(err, WF_UNSUPPORTED,
                           "%s sets a field, at byte %zu, that winofuse %s does not have",
                           kind.name, at, wf_version());
    wf_sized_copy(kind, own, given, wf_sized_bytes(given));
    return WF_OK;
}

/* Fields that this release lacks stay as the caller's initialiser left them. */
static inline wf_status wf_sized_write(wf_sized kind, void *out, const void *own, wf_error *err) {
    WF_TRY(wf_sized_check(kind, out, err));
    wf_sized_copy(kind, out, own, wf_sized_bytes(out));
    return WF_OK;
}
