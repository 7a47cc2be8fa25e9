#include "formats/lc0/file.h"

#include "formats/lc0/schema.h"
#include "formats/protobuf.h"

#include <stdlib.h>

/* A stated length may be damaged, so memory is set aside no further than this ahead of the data. */
#define READ_STEP_BYTES (32u << 20)

typedef struct reader {
    wf_source *source;
    wf_lc0_file *file;
    wf_error *err;
} reader;

static wf_status not_a_network(const reader *r) {
    return wf_fail(r->err, WF_INVALID, "this is not an lc0 network, nor any other known format");
}

/* Until the magic number is seen, a file that does not parse is foreign rather than broken. */
static wf_status broken(const reader *r, const char *how) {
    if (!r->file->has_magic)
        return not_a_network(r);
    return wf_fail(r->err, WF_INVALID, "the file is %s at byte %llu of its content", how,
                   (unsigned long long)wf_source_offset(r->source));
}

static wf_status truncated(const reader *r) {
    return broken(r, "truncated: it stops inside a field");
}

static wf_status damaged(const reader *r) {
    return broken(r, "damaged: a malformed protobuf field");
}

static wf_status reserve(wf_lc0_bytes *bytes, size_t extra, wf_error *err) {
    if (extra <= bytes->capacity - bytes->size)
        return WF_OK;
    size_t capacity = bytes->size + (extra > bytes->size / 2 ? extra : bytes->size / 2);
    uint8_t *data = capacity > bytes->size ? realloc(bytes->data, capacity) : NULL;
    if (!data)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for %zu bytes of the file", capacity);
    bytes->data = data;
    bytes->capacity = capacity;
    return WF_OK;
}

static wf_status append(const reader *r, uint64_t size, wf_lc0_bytes *bytes) {
    while (size > 0) {
        size_t step = size < READ_STEP_BYTES ? (size_t)size : READ_STEP_BYTES, got;
        WF_TRY(reserve(bytes, step, r->err));
        WF_TRY(wf_source_read(r->source, bytes->data + bytes->size, step, &got, r->err));
        if (got < step)
            return truncated(r);
        bytes->size += step;
        size -= step;
    }
    return WF_OK;
}

/* Leaves the header in the source. At the end of the content, its number is 0. */
static wf_status peek_header(const reader *r, wf_pb_header *header) {
    const uint8_t *data;
    size_t size;
    WF_TRY(wf_source_peek(r->source, WF_PB_MAX_HEADER_BYTES, &data, &size, r->err));
    wf_pb_result result = wf_pb_parse_header(data, size, header);
    if (result == WF_PB_CUT_SHORT)
        return size == 0 ? WF_OK : truncated(r);
    if (result == WF_PB_MALFORMED || header->payload_bytes > INT64_MAX)
        return damaged(r);
    return WF_OK;
}

static uint64_t field_bytes(const wf_pb_header *header) {
    return header->header_bytes + header->payload_bytes;
}

static wf_status enter_message(const reader *r, const wf_pb_header *header) {
    if (header->wire != WF_PB_BYTES)
        return damaged(r);
    uint8_t skipped[WF_PB_MAX_HEADER_BYTES];
    size_t got;
    return wf_source_read(r->source, skipped, header->header_bytes, &got, r->err);
}

static wf_status read_repeated(const reader *r, const wf_pb_header *header, const char *what,
                               wf_lc0_bytes *list, uint32_t *count, uint32_t most) {
    if (*count == most)
        return wf_fail(r->err, WF_UNSUPPORTED, "the network has more than %u %s", most, what);
    WF_TRY(enter_message(r, header));
    return append(r, header->payload_bytes, &list[(*count)++]);
}

static wf_status read_weights_field(const reader *r, const wf_pb_header *header) {
    wf_lc0_file *file = r->file;
    if (header->number == LC0_WEIGHTS_RESIDUAL)
        return read_repeated(r, header, "residual blocks", file->blocks, &file->block_count,
                             WF_MAX_LC0_BLOCKS);
    if (header->number == LC0_WEIGHTS_BODY_ENCODER)
        return read_repeated(r, header, "encoders", file->encoders, &file->encoder_count,
                             WF_MAX_LC0_ENCODERS);
    return append(r, field_bytes(header), &file->weights);
}

static wf_status read_weights(const reader *r, const wf_pb_header *weights) {
    WF_TRY(enter_message(r, weights));
    r->file->has_weights = true;
    for (uint64_t left = weights->payload_bytes; left > 0;) {
        wf_pb_header header;
        WF_TRY(peek_header(r, &header));
        if (header.number == 0)
            return truncated(r);
        if (field_bytes(&header) > left)
            return damaged(r);
        left -= field_bytes(&header);
        WF_TRY(read_weights_field(r, &header));
    }
    return WF_OK;
}

static wf_status read_net_field(const reader *r, const wf_pb_header *header) {
    if (header->number == LC0_NET_WEIGHTS)
        return read_weights(r, header);
    if (header->number == LC0_NET_MAGIC) {
        if (header->wire != WF_PB_FIXED32 || header->value != LC0_MAGIC)
            return damaged(r);
        r->file->has_magic = true;
    }
    return append(r, field_bytes(header), &r->file->net);
}

wf_status wf_lc0_file_read(wf_source *source, wf_lc0_file *file, wf_error *err) {
    reader r = {source, file, err};
    for (;;) {
        wf_pb_header header;
        WF_TRY(peek_header(&r, &header));
        if (header.number == 0)
            return file->has_magic ? WF_OK : not_a_network(&r);
        WF_TRY(read_net_field(&r, &header));
    }
}

void wf_lc0_bytes_clear(wf_lc0_bytes *bytes) {
    free(bytes->data);
    *bytes = (wf_lc0_bytes){0};
}

void wf_lc0_file_clear(wf_lc0_file *file) {
    wf_lc0_bytes_clear(&file->net);
    wf_lc0_bytes_clear(&file->weights);
    while (file->block_count > 0)
        wf_lc0_bytes_clear(&file->blocks[--file->block_count]);
    while (file->encoder_count > 0)
        wf_lc0_bytes_clear(&file->encoders[--file->encoder_count]);
    file->has_magic = file->has_weights = false;
}
