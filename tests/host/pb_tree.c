#include "host/pb_tree.h"

#include "host/check.h"

#define ZLIB_CONST
#include <zlib.h>

#define MAX_NUMBER 127

enum {
    VARINT = 0,
    FIXED64 = 1,
    BYTES = 2,
    FIXED32 = 5
};

struct pb_tree {
    uint32_t number; /* 0 once removed */
    uint32_t wire;
    byte_string payload; /* written before the children */
    pb_tree *children, *next;
};

void bytes_append(byte_string *bytes, const void *data, size_t size) {
    if (size == 0)
        return;
    uint8_t *grown = realloc(bytes->data, bytes->size + size);
    require(grown, "out of memory");
    memcpy(grown + bytes->size, data, size);
    *bytes = (byte_string){grown, bytes->size + size};
}

void bytes_append_gzipped(byte_string *bytes, const void *data, size_t size) {
    z_stream z = {.next_in = data, .avail_in = (uInt)size};
    assert_int_equal(deflateInit2(&z, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
    z.avail_out = (uInt)deflateBound(&z, size);
    uint8_t *packed = z.next_out = allocate(z.avail_out, 1);
    assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
    bytes_append(bytes, packed, z.total_out);
    deflateEnd(&z);
    free(packed);
}

void gzip_in_place(byte_string *bytes) {
    byte_string packed = {0};
    bytes_append_gzipped(&packed, bytes->data, bytes->size);
    free(bytes->data);
    *bytes = packed;
}

static void append_varint(byte_string *bytes, uint64_t value) {
    do {
        uint8_t byte = (uint8_t)((value & 127) | (value > 127 ? 128 : 0));
        bytes_append(bytes, &byte, 1);
        value >>= 7;
    } while (value);
}

pb_tree *pb_create(void) {
    pb_tree *tree = allocate(1, sizeof *tree);
    tree->wire = BYTES;
    return tree;
}

void pb_destroy(pb_tree *tree) {
    while (tree) {
        pb_tree *next = tree->next;
        pb_destroy(tree->children);
        free(tree->payload.data);
        free(tree);
        tree = next;
    }
}

static pb_tree *occurrence(pb_tree *tree, uint32_t number, unsigned long index) {
    assert_in_range(number, 1, MAX_NUMBER);
    pb_tree **link = &tree->children;
    for (; *link; link = &(*link)->next)
        if ((*link)->number == number && index-- == 0)
            return *link;
    *link = pb_create();
    (*link)->number = number;
    return *link;
}

pb_tree *pb_field(pb_tree *tree, uint32_t number) {
    return occurrence(tree, number, 0);
}

pb_tree *pb_append(pb_tree *tree, uint32_t number) {
    return occurrence(tree, number, UINT32_MAX);
}

pb_tree *pb_at(pb_tree *tree, const char *path) {
    while (*path) {
        char *end;
        uint32_t number = (uint32_t)strtoul(path, &end, 10);
        tree = occurrence(tree, number, *end == '#' ? strtoul(end + 1, &end, 10) : 0);
        path = end + (*end == '.');
    }
    return tree;
}

static pb_tree *reset(pb_tree *tree, const char *path, uint32_t wire) {
    pb_tree *field = pb_at(tree, path);
    pb_destroy(field->children);
    field->children = NULL;
    field->payload.size = 0;
    field->wire = wire;
    return field;
}

void pb_set_varint(pb_tree *tree, const char *path, uint64_t value) {
    append_varint(&reset(tree, path, VARINT)->payload, value);
}

void pb_set_fixed32(pb_tree *tree, const char *path, uint32_t value) {
    bytes_append(&reset(tree, path, FIXED32)->payload, &value, sizeof value);
}

void pb_set_fixed64(pb_tree *tree, const char *path, uint64_t value) {
    bytes_append(&reset(tree, path, FIXED64)->payload, &value, sizeof value);
}

void pb_set_float(pb_tree *tree, const char *path, float value) {
    bytes_append(&reset(tree, path, FIXED32)->payload, &value, sizeof value);
}

void pb_set_bytes(pb_tree *tree, const char *path, const void *data, size_t size) {
    bytes_append(&reset(tree, path, BYTES)->payload, data, size);
}

void pb_remove(pb_tree *tree, const char *path) {
    pb_at(tree, path)->number = 0;
}

void pb_move(pb_tree *tree, const char *from, const char *to) {
    pb_tree *target = reset(tree, to, BYTES), *source = pb_at(tree, from);
    target->wire = source->wire;
    bytes_append(&target->payload, source->payload.data, source->payload.size);
    target->children = source->children;
    source->children = NULL;
    source->number = 0;
}

static void write_field(const pb_tree *field, bool falling, byte_string *out) {
    byte_string content = pb_write(field, falling);
    append_varint(out, field->number << 3 | field->wire);
    if (field->wire == BYTES)
        append_varint(out, content.size);
    bytes_append(out, content.data, content.size);
    free(content.data);
}

byte_string pb_write(const pb_tree *tree, bool falling) {
    byte_string out = {0};
    bytes_append(&out, tree->payload.data, tree->payload.size);
    for (uint32_t i = 1; i <= MAX_NUMBER; i++)
        for (const pb_tree *field = tree->children; field; field = field->next)
            if (field->number == (falling ? MAX_NUMBER + 1 - i : i))
                write_field(field, falling, &out);
    return out;
}
