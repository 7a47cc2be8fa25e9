/* The program's reader of .npy files. */
#include "cli/npy.h"
#include "base/text.h"
#include "fuzz/parser.h"

#include <limits.h>
#include <string.h>

#define MAX_ELEMENTS 64
#define MAX_POSITIONS 8

/* An input that the file's last axes suit, if they are small. */
static wf_tensor_info tensor_for(const npy_header *header) {
    wf_tensor_info tensor = {"planes", header->rank > 2 ? 3 : 1, {1, 1, 1}, 1};
    for (uint32_t axis = 0; axis < tensor.rank && header->rank > 0; axis++) {
        uint64_t size = header->shape[header->rank - tensor.rank + axis];
        if (size > 0 && size <= MAX_ELEMENTS / tensor.elements)
            tensor.elements *= tensor.dims[axis] = (uint32_t)size;
    }
    return tensor;
}

/* Returns how many values it has read, or 0 on a refusal. */
static size_t read_in_batches(const char *path, uint32_t batch, float *values) {
    npy_reader reader = {0};
    bool ok = npy_open(&reader, path);
    wf_tensor_info tensor = tensor_for(&reader.header);
    ok = ok && npy_expect(&reader, &tensor);
    uint32_t positions = reader.positions < MAX_POSITIONS ? reader.positions : MAX_POSITIONS;
    for (uint32_t done = 0; ok && done < positions; done += batch)
        ok = npy_read(&reader, positions - done < batch ? positions - done : batch,
                      values + done * tensor.elements);
    npy_close(&reader);
    return ok ? positions * tensor.elements : 0;
}

static void read_twice(const uint8_t *data, size_t size) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/input.npy", scratch_folder());
    write_file(path, data, size);
    float whole[MAX_POSITIONS * MAX_ELEMENTS], parts[MAX_POSITIONS * MAX_ELEMENTS];
    size_t count = read_in_batches(path, MAX_POSITIONS, whole);
    insist(count == 0 || read_in_batches(path, 3, parts) == count);
    insist(memcmp(whole, parts, count * sizeof *whole) == 0);
}

static void write_seeds(void) {
    static const char *const types[] = {"<f4", ">f8", "<f2", "|b1", "|u1", ">i2", "=u4", "<i8"};
    static const char *const shapes[] = {"(4, 2, 1, 2)", "(2L, 2L, 3L)", "(5, 3)", "(6,)"};
    for (size_t i = 0; i < 2 * WF_COUNT(types); i++) {
        char dictionary[128], version = (char)(1 + i % 3);
        uint32_t length = (uint32_t)snprintf(
            dictionary, sizeof dictionary, "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n",
            types[i / 2], i % 2 ? "True" : "False", shapes[i / 3 % WF_COUNT(shapes)]);
        wf_text file = {0};
        wf_text_printf(&file, NPY_SIGNATURE "%c%c", version, 0);
        wf_text_append(&file, (const char *)&length, version == 1 ? 2 : 4);
        wf_text_printf(&file, "%s%0128d", dictionary, 0);
        save_seed(file.chars, file.length);
        free(file.chars);
    }
}

const parser npy_parser = {"npy", read_twice, write_seeds, mutate_text};
