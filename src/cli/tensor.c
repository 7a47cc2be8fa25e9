#include "tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/half.h"
#include "options.h"
#include "report.h"

shape_text tensor_shape(const wf_tensor_info *tensor, const char *batch) {
    shape_text shape;
    size_t used = (size_t)snprintf(shape.text, sizeof shape.text, "(%s", batch);
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, ", %u",
                                 tensor->dims[axis]);
    snprintf(shape.text + used, sizeof shape.text - used, ")");
    return shape;
}

void tensor_json(const wf_tensor_info *tensor, json *out) {
    json_string(out, "name", tensor->name);
    json_begin_array(out, "shape");
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        json_integer(out, NULL, tensor->dims[axis]);
    json_end_array(out);
}

bool all_finite(const float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

/* Each encoder returns the index of the first value that its type cannot hold, or `count`. */

static size_t encode_float16(const float *values, size_t count, uint16_t *out) {
    for (size_t i = 0; i < count; i++) {
        if (isfinite(values[i]) && fabsf(values[i]) >= WF_HALF_OVERFLOW)
            return i;
        out[i] = wf_float_to_half(values[i]);
    }
    return count;
}

static size_t encode_uint8(const float *values, size_t count, uint8_t *out) {
    for (size_t i = 0; i < count; i++) {
        if (!(values[i] >= 0 && values[i] <= UINT8_MAX) || values[i] != (float)(int)values[i])
            return i;
        out[i] = (uint8_t)values[i];
    }
    return count;
}

static size_t encode_packed(const float *values, size_t count, size_t points,
                            wf_packed_plane *out) {
    for (size_t start = 0; start < count; start += points) {
        wf_packed_plane plane = {0, 0};
        for (size_t point = 0; point < points; point++) {
            float value = values[start + point];
            if (value == 0)
                continue;
            if (plane.mask && value != plane.value)
                return start + point;
            plane.mask |= UINT64_C(1) << point;
            plane.value = value;
        }
        *out++ = plane;
    }
    return count;
}

bool tensor_encode(const wf_tensor_info *tensor, uint32_t type, const float *values,
                   uint64_t number, void *out) {
    size_t count = tensor->elements, refused;
    const char *limit;
    switch (tensor_has_board(tensor) ? type : WF_INPUT_FLOAT32) {
    case WF_INPUT_FLOAT16:
        refused = encode_float16(values, count, out);
        limit = "magnitudes up to 65504";
        break;
    case WF_INPUT_UINT8:
        refused = encode_uint8(values, count, out);
        limit = "whole numbers from 0 to 255";
        break;
    case WF_INPUT_PACKED:
        refused = encode_packed(values, count, tensor_points(tensor), out);
        limit = "one non-zero value in each plane";
        break;
    default: memcpy(out, values, count * sizeof *values); return true;
    }
    if (refused == count)
        return true;
    return fail("input '%s' has %g in plane %zu of position %" PRIu64
                ", but --input-type %s holds only %s",
                tensor->name, values[refused], refused / tensor_points(tensor), number,
                input_type_names[type], limit);
}
