/* What the fuzzer knows of each parser. */
#ifndef WF_TESTS_FUZZ_PARSER_H
#define WF_TESTS_FUZZ_PARSER_H

#include "base/base.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct parser {
    const char *name;
    void (*parse)(const uint8_t *data, size_t size);
    void (*write_seeds)(void); /* NULL for ONNX, whose seeds onnx_seeds.py writes */
    size_t (*mutate)(uint8_t *data, size_t size, size_t room, uint64_t *random); /* or NULL */
} parser;

extern const parser lc0_parser, katago_parser, leela_zero_parser, onnx_parser, npy_parser,
    fen_parser, cache_parser, tuning_parser;

/* The fuzzer takes the abort for a fault, and saves the input. stderr is closed while it runs. */
#define insist(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            printf("%s:%d: %s is false\n", __FILE__, __LINE__, #condition);                        \
            fflush(stdout);                                                                        \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* A refusal has its status, and one line of text. */
void insist_on_cause(wf_status status, const wf_error *err);

void save_seed(const void *data, size_t size);

/* For parsers that take a path: a folder for this process alone, and a way to fill a file. */
const char *scratch_folder(void);
void write_file(const char *path, const void *data, size_t size);

static inline uint32_t below(uint64_t *random, size_t limit) {
    *random = *random * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((*random >> 33) % limit);
}

/* One that is near `value`, near a power of two, or small. */
static inline uint64_t telling_number(uint64_t value, uint64_t *random) {
    switch (below(random, 5)) {
    case 0: return value + below(random, 5) - 2;
    case 1: return ((uint64_t)1 << below(random, 64)) - below(random, 2);
    case 2: return ((uint64_t)1 << below(random, 17)) - below(random, 2);
    default: return (uint64_t)below(random, 12) - 3;
    }
}

/* These change the input in place, and return its new size. */
size_t mutate_protobuf(uint8_t *data, size_t size, size_t room, uint64_t *random);
size_t mutate_text(uint8_t *data, size_t size, size_t room, uint64_t *random);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

#endif
