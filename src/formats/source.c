#include "formats/source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_ONLY (16 + MAX_WBITS) /* zlib's way to ask for the gzip wrapper */

/* One stage of a chain. It draws on exactly one of `packed`, `file` and `memory`. */
struct wf_source {
    wf_source *packed; /* owned */
    z_stream inflater;
    FILE *file;
    const uint8_t *memory;
    size_t memory_left;

    bool ended;
    uint64_t produced; /* bytes put into `buffer` so far */
    size_t start, end; /* of those not yet consumed */
    uint8_t buffer[WF_SOURCE_PEEK_BYTES];
};

static wf_status at_gzip_member(wf_source *source, bool *found, wf_error *err) {
    const uint8_t *data;
    size_t size;
    WF_TRY(wf_source_peek(source, 2, &data, &size, err));
    *found = size >= 2 && data[0] == 0x1f && data[1] == 0x8b;
    return WF_OK;
}

/* As with gzip itself, bytes after the last member are ignored. */
static wf_status next_member(wf_source *source, wf_error *err) {
    bool found;
    WF_TRY(at_gzip_member(source->packed, &found, err));
    source->ended = !found;
    inflateReset(&source->inflater);
    return WF_OK;
}

static wf_status produce_by_inflating(wf_source *source, size_t room, size_t *got, wf_error *err) {
    z_stream *z = &source->inflater;
    size_t available;
    WF_TRY(wf_source_peek(source->packed, 1, &z->next_in, &available, err));
    z->avail_in = (uInt)available;
    z->next_out = source->buffer + source->end;
    z->avail_out = (uInt)room;
    int result = inflate(z, Z_NO_FLUSH);
    source->packed->start += available - z->avail_in;
    *got = room - z->avail_out;

    switch (result) {
    case Z_OK: return WF_OK;
    case Z_STREAM_END: return next_member(source, err);
    case Z_MEM_ERROR: return wf_fail(err, WF_NO_MEMORY, "out of memory for unpacking");
    case Z_BUF_ERROR: /* there is room for output, so input ran out */
        return wf_fail(err, WF_INVALID,
                       "the file is truncated: its gzip data stops after %llu bytes",
                       (unsigned long long)source->packed->produced);
    default:
        return wf_fail(err, WF_INVALID, "the gzip data is damaged (%s)",
                       z->msg ? z->msg : zError(result));
    }
}

static wf_status produce_from_file(wf_source *source, size_t room, size_t *got, wf_error *err) {
    *got = fread(source->buffer + source->end, 1, room, source->file);
    source->ended = *got < room;
    if (ferror(source->file))
        return wf_fail(err, WF_IO, "cannot read it: %s", strerror(errno));
    return WF_OK;
}

static size_t produce_from_memory(wf_source *source, size_t room) {
    size_t size = room < source->memory_left ? room : source->memory_left;
    if (size > 0) {
        memcpy(source->buffer + source->end, source->memory, size);
        source->memory += size;
        source->memory_left -= size;
    }
    source->ended = source->memory_left == 0;
    return size;
}

wf_status wf_source_check_size(uint64_t bytes, wf_error *err) {
    if (bytes > WF_MAX_FILE_BYTES)
        return wf_fail(err, WF_UNSUPPORTED, "its content is larger than the limit of %d GiB",
                       (int)(WF_MAX_FILE_BYTES >> 30));
    return WF_OK;
}

static wf_status check_ratio(const wf_source *source, wf_error *err) {
    const wf_source *file = source;
    while (file->packed)
        file = file->packed;
    if (source->produced > WF_GZIP_ALLOWANCE_BYTES + WF_MAX_GZIP_RATIO * file->produced)
        return wf_fail(err, WF_UNSUPPORTED,
                       "it unpacks to more than %d times its size, as a gzip bomb does; if you "
                       "trust it, unpack it first",
                       WF_MAX_GZIP_RATIO);
    return WF_OK;
}

/* Adds to the buffer, which must not be full. It may add nothing and yet make progress. */
static wf_status produce(wf_source *source, wf_error *err) {
    memmove(source->buffer, source->buffer + source->start, source->end - source->start);
    source->end -= source->start;
    source->start = 0;

    size_t room = sizeof source->buffer - source->end, got;
    if (source->packed)
        WF_TRY(produce_by_inflating(source, room, &got, err));
    else if (source->file)
        WF_TRY(produce_from_file(source, room, &got, err));
    else
        got = produce_from_memory(source, room);
    source->end += got;
    source->produced += got;
    WF_TRY(wf_source_check_size(source->produced, err));
    return check_ratio(source, err);
}

wf_status wf_source_peek(wf_source *source, size_t wanted, const uint8_t **data, size_t *size,
                         wf_error *err) {
    while (source->end - source->start < wanted && !source->ended)
        WF_TRY(produce(source, err));
    *data = source->buffer + source->start;
    *size = source->end - source->start;
    return WF_OK;
}

void wf_source_skip(wf_source *source, size_t size) {
    source->start += size;
}

wf_status wf_source_read(wf_source *source, void *data, size_t size, size_t *got, wf_error *err) {
    *got = 0;
    while (*got < size) {
        const uint8_t *ahead;
        size_t available;
        WF_TRY(wf_source_peek(source, 1, &ahead, &available, err));
        if (available == 0)
            break;
        size_t step = size - *got < available ? size - *got : available;
        memcpy((uint8_t *)data + *got, ahead, step);
        source->start += step;
        *got += step;
    }
    return WF_OK;
}

uint64_t wf_source_offset(const wf_source *source) {
    return source->produced - (source->end - source->start);
}

/* Puts an inflating stage on top of *chain for each wrapper found. */
static wf_status unwrap(wf_source **chain, wf_error *err) {
    for (int wrappers = 0;; wrappers++) {
        bool found;
        WF_TRY(at_gzip_member(*chain, &found, err));
        if (!found)
            return WF_OK;
        if (wrappers == WF_MAX_GZIP_WRAPPERS)
            return wf_fail(err, WF_UNSUPPORTED, "it is gzipped more than %d times; unpack it first",
                           WF_MAX_GZIP_WRAPPERS);
        wf_source *stage = calloc(1, sizeof *stage);
        if (!stage || inflateInit2(&stage->inflater, GZIP_ONLY) != Z_OK) {
            free(stage);
            return wf_fail(err, WF_NO_MEMORY, "out of memory for unpacking");
        }
        stage->packed = *chain;
        *chain = stage;
    }
}

static wf_status open_chain(FILE *file, const void *data, size_t size, wf_source **out,
                            wf_error *err) {
    *out = NULL;
    WF_TRY(wf_source_check_size(size, err));
    wf_source *chain = calloc(1, sizeof *chain);
    if (!chain)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for reading");
    chain->file = file;
    chain->memory = data;
    chain->memory_left = size;
    wf_status status = unwrap(&chain, err);
    if (status == WF_OK)
        *out = chain;
    else
        wf_source_destroy(chain);
    return status;
}

wf_status wf_source_open_file(FILE *file, wf_source **out, wf_error *err) {
    return open_chain(file, NULL, 0, out, err);
}

wf_status wf_source_open_memory(const void *data, size_t size, wf_source **out, wf_error *err) {
    return open_chain(NULL, data, size, out, err);
}

void wf_source_destroy(wf_source *source) {
    while (source) {
        wf_source *packed = source->packed;
        if (packed)
            inflateEnd(&source->inflater);
        free(source);
        source = packed;
    }
}
