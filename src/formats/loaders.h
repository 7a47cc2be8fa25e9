/* The loader of each format. All read their source to its end. */
#pragma once

#include "formats/source.h"

/* The heads to take from an lc0 file. 0 is the default of each kind. */
typedef struct wf_lc0_heads {
    uint32_t policy, value;
} wf_lc0_heads;

/* From their names, which it refuses if they are unknown. */
wf_status wf_lc0_choose_heads(const wf_load_params *params, wf_lc0_heads *out, wf_error *err);

wf_status wf_lc0_load(wf_source *source, wf_lc0_heads heads, wf_model **out, wf_error *err);
wf_status wf_leela_zero_load(wf_source *source, wf_model **out, wf_error *err);

/* The model has a board of 19x19, and takes any other. */
wf_status wf_katago_load(wf_source *source, wf_model **out, wf_error *err);

/* External weights are looked for in the folder of `path`, which is NULL for a file in memory. */
wf_status wf_onnx_load(wf_source *source, const char *path, wf_model **out, wf_error *err);

/* Our name for an input or output of an ONNX model. A list ends where `ours` is NULL. */
typedef struct wf_onnx_alias {
    const uint8_t *name;
    size_t size;
    const char *ours;
} wf_onnx_alias;

/* A model inside another file. If it leaves its board open, that is 8x8. */
wf_status wf_onnx_load_embedded(const uint8_t *data, size_t size, const wf_onnx_alias *aliases,
                                wf_model **out, wf_error *err);
