/* Reads NumPy files of little-endian float32 or int16 in C order. */
#ifndef WF_TESTS_NPY_H
#define WF_TESTS_NPY_H

#include <stdbool.h>
#include <stddef.h>

#define NPY_MAX_RANK 4

typedef struct npy_array {
    float *data; /* int16 is converted, which is exact */
    size_t count;
    size_t rank;
    size_t dims[NPY_MAX_RANK];
} npy_array;

/* On failure, returns false and leaves `out` empty. */
bool npy_read(const char *path, npy_array *out);

void npy_free(npy_array *array);

#endif
