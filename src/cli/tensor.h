/* One position's tensor on the host: its shape, and its conversion to the library's input types. */
#pragma once

#include <stdbool.h>
#include <winofuse/winofuse.h>

#include "json.h"

enum {
    PACKED_POINTS = 64,
    LARGEST_BOARD_POINTS = 19 * 19,
    IMAGE_CHANNELS = 4 /* at most */
};

typedef struct shape_text {
    char text[96];
} shape_text;

static inline bool tensor_has_board(const wf_tensor_info *tensor) {
    return tensor->rank == 3;
}

static inline size_t tensor_points(const wf_tensor_info *tensor) {
    return (size_t)tensor->dims[1] * tensor->dims[2];
}

static inline bool tensor_is_image(const wf_tensor_info *tensor) {
    return tensor_has_board(tensor) && tensor->dims[0] <= IMAGE_CHANNELS &&
           tensor_points(tensor) > LARGEST_BOARD_POINTS;
}

/* "(N, 112, 8, 8)", with `batch` in the place of N. */
shape_text tensor_shape(const wf_tensor_info *tensor, const char *batch);

/* Writes the members "name" and "shape"; the shape has no batch axis. */
void tensor_json(const wf_tensor_info *tensor, json *out);

/* Writes `values` as a net of input type `type` takes them, and never reads `out`. float16 rounds
 * to nearest; any other loss is an error, which names the position by `number`. */
bool tensor_encode(const wf_tensor_info *tensor, uint32_t type, const float *values,
                   uint64_t number, void *out);

bool all_finite(const float *values, size_t count);
