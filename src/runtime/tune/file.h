/* Tuning files. docs/tuning.md describes the format; every later release must read version 1. */
#pragma once

#include "base/files.h"
#include "runtime/tune/knobs.h"

#define WF_TUNING_MAX_BYTES 16384

/* All lines but the last say what a tuning is for. */
typedef enum wf_tuning_line {
    WF_TUNING_DEVICE,
    WF_TUNING_NETWORK,
    WF_TUNING_OPTIONS,
    WF_TUNING_BATCHES,
    WF_TUNING_DRIVER,
    WF_TUNING_SETTINGS,
    WF_TUNING_LINES
} wf_tuning_line;

typedef struct wf_tuning {
    char lines[WF_TUNING_LINES][WF_SETTINGS_BYTES]; /* without their keys */
} wf_tuning;

extern const char *const wf_tuning_keys[WF_TUNING_LINES];

/* Drops spaces at the ends and turns control characters into spaces, as a file would. */
void wf_tuning_set(wf_tuning *tuning, wf_tuning_line line, const char *text, size_t length);

/* A later format is WF_UNSUPPORTED. The settings stay text. */
wf_status wf_tuning_parse(const char *data, size_t bytes, wf_tuning *out, wf_error *err);
void wf_tuning_format(const wf_tuning *tuning, wf_text *out);

wf_status wf_tuning_read(const char *path, wf_tuning *out, wf_error *err);

/* Atomic. With `tuning` NULL it only finds out whether it could write. */
wf_status wf_tuning_write(const char *path, const wf_tuning *tuning, wf_error *err);

/* ---- lookup.c ---- */

/* What a tuning for this net would say, with no settings. The net is planned, and not tuned. */
void wf_tuning_of(const wf_net *net, const wf_graph *graph, wf_tuning *out);

/* The file that `tuning_file` names, or else the one in the cache. False if there is neither. */
bool wf_tuning_path(const wf_net *net, const wf_tuning *wanted, char out[WF_PATH_BYTES]);

/* The settings of `found`, or the reason why they are not for the net that `wanted` describes. */
wf_status wf_tuning_match(const wf_tuning *found, const wf_tuning *wanted, wf_settings *out,
                          wf_error *err);

/* Plans a planned net again, if it has a tuning. One that does not fit is a warning; a
 * `tuning_file` that cannot be read is an error. */
wf_status wf_apply_tuning(wf_net *net, const wf_graph *graph, bool *in_use, wf_error *err);

/* ---- measure.c ---- */

/* Plans a planned net again, if its device is unknown and a timing has found a faster plan. That
 * comes from the cache, or else, with `may_time`, is made now. One that fails changes nothing. */
wf_status wf_apply_timing(wf_net *net, const wf_model *model, bool may_time, wf_error *err);
