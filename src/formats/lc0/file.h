/* An lc0 file in memory, still encoded. Each residual block or encoder has an allocation of its
 * own, which the loader frees as it decodes it, so the file and the float32 weights are never both
 * held in full. */
#pragma once

#include "formats/lc0/net.h"
#include "formats/source.h"

typedef struct wf_lc0_bytes {
    uint8_t *data;
    size_t size, capacity;
} wf_lc0_bytes;

/* Start from zeroed memory. */
typedef struct wf_lc0_file {
    bool has_magic, has_weights;
    wf_lc0_bytes net;     /* the Net message, less its Weights */
    wf_lc0_bytes weights; /* the Weights message, less the body's blocks and encoders */
    wf_lc0_bytes blocks[WF_MAX_LC0_BLOCKS], encoders[WF_MAX_LC0_ENCODERS];
    uint32_t block_count, encoder_count;
} wf_lc0_file;

/* Reads the source to its end. Clear the file afterwards either way. */
wf_status wf_lc0_file_read(wf_source *source, wf_lc0_file *file, wf_error *err);

void wf_lc0_bytes_clear(wf_lc0_bytes *bytes);
void wf_lc0_file_clear(wf_lc0_file *file);
