/* Almost any change of bytes spoils the lengths of the messages around it, and the file is then
 * refused at once. These changes keep it well formed, so they reach what lies behind the reader. */
#include "formats/protobuf.h"
#include "base/text.h"
#include "fuzz/parser.h"

#include <string.h>

#define MAX_PATH (UINT64_C(1) << 56) /* a byte for each field number on the way down */
#define PATHS 251
#define KEPT_FIELDS 64
#define MAX_GROWTH 64

typedef struct field {
    wf_pb_header header;
    const uint8_t *start;
    size_t size;
} field;

/* Fields seen in any file, by their path: operators, names, attributes, whole nodes and tensors. */
typedef struct kept_field {
    size_t size;
    uint8_t bytes[248];
} kept_field;

static kept_field kept[PATHS][KEPT_FIELDS];

/* False if the bytes are no message. */
static bool pick_field(const uint8_t *data, size_t size, uint64_t *random, field *out) {
    size_t count = 0;
    for (size_t at = 0; at < size;) {
        field next = {.start = data + at};
        if (wf_pb_parse_header(next.start, size - at, &next.header) != WF_PB_PARSED ||
            next.header.payload_bytes > size - at - next.header.header_bytes)
            return false;
        next.size = next.header.header_bytes + next.header.payload_bytes;
        at += next.size;
        if (below(random, ++count) == 0)
            *out = next;
    }
    return count > 0;
}

static void append(wf_text *out, const void *data, size_t size) {
    wf_text_append(out, size ? data : "", size);
}

static void append_varint(wf_text *out, uint64_t value) {
    do {
        append(out, &(uint8_t){(value & 127) | (value > 127 ? 128 : 0)}, 1);
        value >>= 7;
    } while (value);
}

static void change_bytes(const uint8_t *data, size_t size, uint64_t *random, wf_text *out) {
    uint8_t *copy = calloc(size + MAX_GROWTH, 1);
    insist(copy);
    memcpy(copy, data, size);
    uint32_t way = below(random, 4);
    if (way == 0 && size >= sizeof(uint64_t)) { /* ONNX keeps shapes and indices so */
        uint64_t *number = (uint64_t *)copy + below(random, size / sizeof *number);
        *number = telling_number(*number, random);
    } else {
        size = LLVMFuzzerMutate(copy, size, way == 1 && size ? size : size + MAX_GROWTH);
    }
    append(out, copy, size);
    free(copy);
}

static void change_message(const uint8_t *data, size_t size, uint64_t path, uint64_t *random,
                           wf_text *out);

static void change_field(field f, uint64_t path, uint64_t *random, wf_text *out) {
    append_varint(out, (uint64_t)f.header.number << 3 | f.header.wire);
    if (f.header.wire == WF_PB_VARINT) {
        append_varint(out, telling_number(f.header.value, random));
    } else if (f.header.wire == WF_PB_BYTES) {
        wf_text inner = {0};
        change_message(f.start + f.header.header_bytes, f.header.payload_bytes, path, random,
                       &inner);
        append_varint(out, inner.length);
        append(out, inner.chars, inner.length);
        free(inner.chars);
    } else {
        size_t bytes = f.header.wire == WF_PB_FIXED32 ? 4 : 8;
        LLVMFuzzerMutate((uint8_t *)&f.header.value, bytes, bytes);
        append(out, &f.header.value, bytes);
    }
}

static void change_message(const uint8_t *data, size_t size, uint64_t path, uint64_t *random,
                           wf_text *out) {
    field f, other;
    if (path >= MAX_PATH || !pick_field(data, size, random, &f) ||
        !pick_field(data, size, random, &other)) {
        change_bytes(data, size, random, out);
        return;
    }
    if (path == 0 && other.size > f.size) /* nearly all of a file is in one field */
        f = other;
    size_t before = (size_t)(f.start - data);
    append(out, data, before);
    path = path << 8 | (f.header.number & 255);
    kept_field *spare = &kept[path % PATHS][below(random, KEPT_FIELDS)];
    bool is_leaf = f.size < 24;
    switch (below(random, is_leaf ? 12 : 32)) {
    case 0: break; /* drops it */
    case 1: append(out, other.start, other.size); break;
    case 2: append(out, f.start, f.size); /* and falls through */
    case 3:
    case 4:
    case 5: append(out, spare->bytes, spare->size); break;
    default: change_field(f, path, random, out);
    }
    if (f.size <= sizeof spare->bytes)
        memcpy(spare->bytes, f.start, spare->size = f.size);
    append(out, f.start + f.size, size - before - f.size);
}

size_t mutate_protobuf(uint8_t *data, size_t size, size_t room, uint64_t *random) {
    wf_text out = {0};
    change_message(data, size, 0, random, &out);
    if (!out.failed && out.length > 0 && out.length <= room)
        memcpy(data, out.chars, size = out.length);
    free(out.chars);
    return size;
}
