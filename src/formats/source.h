/* The content of a network file as a stream, with any gzip wrapping taken off. Loaders read it
 * once from start to end, so a pipe will do, and the packed file is never held in memory. */
#pragma once

#include "base/base.h"
#include "graph/limits.h"

#include <stdio.h>

#define WF_SOURCE_PEEK_BYTES 65536

typedef struct wf_source wf_source;

/* Both borrow their argument until the source is destroyed. */
wf_status wf_source_open_file(FILE *file, wf_source **out, wf_error *err);
wf_status wf_source_open_memory(const void *data, size_t size, wf_source **out, wf_error *err);

/* Refuses a size past the limit. A caller that knows the size can ask before anything is read. */
wf_status wf_source_check_size(uint64_t bytes, wf_error *err);

void wf_source_destroy(wf_source *source);

/* Shows the bytes ahead without consuming them: `wanted` or more, unless the content ends first.
 * `wanted` is at most WF_SOURCE_PEEK_BYTES. The pointer is valid until the next call. */
wf_status wf_source_peek(wf_source *source, size_t wanted, const uint8_t **data, size_t *size,
                         wf_error *err);

/* Consumes bytes that the last peek showed. */
void wf_source_skip(wf_source *source, size_t size);

/* Copies `size` bytes, or fewer if the content ends first. A damaged or cut wrapper is an error;
 * its checksum has been verified by the time the end is seen. */
wf_status wf_source_read(wf_source *source, void *data, size_t size, size_t *got, wf_error *err);

/* Bytes of content consumed so far. */
uint64_t wf_source_offset(const wf_source *source);
