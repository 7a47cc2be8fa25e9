/* NumPy's .npy files, read and written a batch of positions at a time. */
#pragma once

#include <winofuse/winofuse.h>

#include "npy_header.h"
#include "outfile.h"

/* Start from zero. npy_close accepts a reader at any stage. */
typedef struct npy_reader {
    const char *path;
    FILE *stream;
    const wf_tensor_info *tensor;
    npy_header header;
    uint64_t positions;
    uint64_t positions_read;
} npy_reader;

/* Opens the file and reads its header. */
bool npy_open(npy_reader *reader, const char *path);

/* The file must hold any number of positions of `tensor`, or one with no batch axis. */
bool npy_expect(npy_reader *reader, const wf_tensor_info *tensor);

/* Reads the next `count` positions in row-major order. */
bool npy_read(npy_reader *reader, uint32_t count, float *out);

void npy_close(npy_reader *reader);

/* The library's input type that holds the file's type exactly; float32 if there is none. */
wf_input_type npy_input_type(const npy_reader *reader);

/* Starts a float32 file. The caller appends the positions, as they lie in memory. */
bool npy_write_header(outfile *file, const wf_tensor_info *tensor, uint64_t positions);
