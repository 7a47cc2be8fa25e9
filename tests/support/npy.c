#include "support/npy.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ELEMENTS (1u << 28)

static bool read_header(FILE *file, char *header, size_t capacity) {
    uint8_t start[10];
    if (fread(start, sizeof start, 1, file) != 1 || memcmp(start, "\x93NUMPY\x01", 7) != 0)
        return false;
    size_t size = start[8] | (size_t)start[9] << 8;
    if (size >= capacity || fread(header, 1, size, file) != size)
        return false;
    header[size] = '\0';
    return strstr(header, "'fortran_order': False") != NULL;
}

static bool parse_shape(const char *header, npy_array *out) {
    static const char key[] = "'shape': (";
    const char *at = strstr(header, key);
    if (!at)
        return false;
    out->count = 1;
    for (at += strlen(key); *at != ')'; at += strspn(at, ", ")) {
        char *end;
        size_t dim = strtoul(at, &end, 10);
        if (dim == 0 || dim > MAX_ELEMENTS / out->count || out->rank == NPY_MAX_RANK)
            return false;
        out->dims[out->rank++] = dim;
        out->count *= dim;
        at = end;
    }
    return true;
}

static bool read_int16(FILE *file, npy_array *out) {
    for (size_t i = 0; i < out->count; i++) {
        int16_t value;
        if (fread(&value, sizeof value, 1, file) != 1)
            return false;
        out->data[i] = value;
    }
    return true;
}

static bool read_array(FILE *file, npy_array *out) {
    char header[1024];
    if (!read_header(file, header, sizeof header) || !parse_shape(header, out))
        return false;
    out->data = malloc(out->count * sizeof *out->data);
    if (!out->data)
        return false;
    if (strstr(header, "'<f4'"))
        return fread(out->data, sizeof *out->data, out->count, file) == out->count;
    return strstr(header, "'<i2'") && read_int16(file, out);
}

bool npy_read(const char *path, npy_array *out) {
    *out = (npy_array){0};
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    bool read = read_array(file, out);
    fclose(file);
    if (!read)
        npy_free(out);
    return read;
}

void npy_free(npy_array *array) {
    free(array->data);
    *array = (npy_array){0};
}
