/* The start of a .npy file: a signature, a version, and a Python dictionary of three entries. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define NPY_SIGNATURE "\x93NUMPY"

enum {
    NPY_MAX_RANK = 64
};

typedef struct npy_header {
    char kind;           /* 'f' float, 'i' signed, 'u' unsigned or 'b' bool */
    uint32_t item_bytes; /* 1, 2, 4 or 8 */
    bool big_endian;
    bool fortran_order; /* the first axis varies fastest */
    uint32_t rank;
    uint64_t shape[NPY_MAX_RANK];
    uint64_t data_offset_bytes;
} npy_header;

/* Leaves `stream` at the first item. `path` is for messages. */
bool npy_header_read(FILE *stream, const char *path, npy_header *out);

/* Reads exactly `bytes`, or reports an error or the end of the file. */
bool npy_read_bytes(FILE *stream, const char *path, void *out, size_t bytes);

bool host_is_big_endian(void);
