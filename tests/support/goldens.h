/* Networks with the outputs that their own programs computed. Each case is a folder of
 * $WINOFUSE_SHARED/goldens or cases with a case.txt, which names its network and its inputs. */
#ifndef WF_TESTS_GOLDENS_H
#define WF_TESTS_GOLDENS_H

#include "graph/graph.h"
#include "support/npy.h"

#define GOLDEN_PATH_BYTES 1024
#define GOLDEN_MAX_CASES 128

#define GOLDEN_FP32_TOLERANCE 2e-4
#define GOLDEN_FP16_TOLERANCE 2e-2

typedef struct golden_list {
    size_t count;
    char names[GOLDEN_MAX_CASES][64];
} golden_list;

typedef struct golden_case {
    wf_model *model;
    size_t positions;
    npy_array inputs[WF_MAX_PORTS];   /* in the model's order */
    npy_array expected[WF_MAX_PORTS]; /* likewise */
} golden_case;

/* Writes the full path of something in the shared folder, and says whether it exists. */
bool golden_shared_path(char path[GOLDEN_PATH_BYTES], const char *format, ...) WF_PRINTF(2, 3);

/* The cases whose names start with `prefix`, sorted within each folder; none if there is no shared
 * folder. */
void golden_list_cases(const char *prefix, golden_list *out);

/* Loads the network and its arrays. Fails unless the model's inputs and outputs match the
 * case's, by name and by size. There is nothing to close after a failure. */
wf_status golden_open(const char *name, golden_case *out, wf_error *err);

void golden_close(golden_case *golden);

/* |got - expected| / |expected| in the Euclidean norm, but for masked moves; infinite if a value is
 * not finite. */
double golden_relative_error(const float *got, const float *expected, size_t count);

#endif
