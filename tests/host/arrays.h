/* Weights for graphs that tests build by hand. The graph frees them. */
#ifndef WF_TESTS_HOST_ARRAYS_H
#define WF_TESTS_HOST_ARRAYS_H

#include "graph/graph.h"
#include "host/check.h"

static inline wf_array zeros(size_t count) {
    return (wf_array){allocate(count, sizeof(float)), count};
}

static inline wf_array array_of(const float *values, size_t count) {
    wf_array array = zeros(count);
    memcpy(array.data, values, count * sizeof *values);
    return array;
}

#define FLOATS(...) ((const float[]){__VA_ARGS__})
#define ARRAY(...) array_of(FLOATS(__VA_ARGS__), WF_COUNT(FLOATS(__VA_ARGS__)))

#endif
