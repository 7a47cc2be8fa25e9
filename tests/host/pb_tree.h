/* A protobuf message as a tree that a test can edit and then write out.
 *
 * A path is field numbers joined by dots. "10.2#1.3" is field 3 of the second field 2 of field 10.
 * Fields along a path are made if they are missing. */
#ifndef WF_TESTS_HOST_PB_TREE_H
#define WF_TESTS_HOST_PB_TREE_H

#include "base/text.h"

typedef struct byte_string {
    uint8_t *data; /* from malloc */
    size_t size;
} byte_string;

typedef struct pb_tree pb_tree;

void bytes_append(byte_string *bytes, const void *data, size_t size);

/* Appends one gzip member. */
void bytes_append_gzipped(byte_string *bytes, const void *data, size_t size);

void gzip_in_place(byte_string *bytes);

/* The same memory. */
static inline wf_text as_text(byte_string bytes) {
    return (wf_text){.chars = (char *)bytes.data, .length = bytes.size};
}

static inline byte_string as_bytes(wf_text text) {
    return (byte_string){(uint8_t *)text.chars, text.length};
}

pb_tree *pb_create(void);
void pb_destroy(pb_tree *tree);

/* The sub-message at `path`. */
pb_tree *pb_at(pb_tree *tree, const char *path);
pb_tree *pb_field(pb_tree *tree, uint32_t number);

/* Adds an empty sub-message after any others with that number. */
pb_tree *pb_append(pb_tree *tree, uint32_t number);

void pb_set_varint(pb_tree *tree, const char *path, uint64_t value);
void pb_set_fixed32(pb_tree *tree, const char *path, uint32_t value);
void pb_set_fixed64(pb_tree *tree, const char *path, uint64_t value);
void pb_set_float(pb_tree *tree, const char *path, float value);
void pb_set_bytes(pb_tree *tree, const char *path, const void *data, size_t size);

void pb_remove(pb_tree *tree, const char *path);
void pb_move(pb_tree *tree, const char *from, const char *to);

/* Fields go in order of number, rising or falling; those with one number keep their order. */
byte_string pb_write(const pb_tree *tree, bool falling);

#endif
