#include "properties/positions.h"

#include "base/half.h"
#include "host/check.h"
#include "reference/reference.h"

static float random_value(dice *d, uint32_t kind, wf_input_type type, bool mask) {
    if (type == WF_INPUT_UINT8 && kind >= ORDINARY_POSITIONS)
        return 255;
    if (kind == ALL_NAN)
        return NAN;
    if (kind == ALL_HUGE || (kind == SOME_INFINITE && chance(d, 10)))
        return (kind == ALL_HUGE ? 0x1p15f : INFINITY) * (chance(d, 50) ? 1.0f : -1.0f);
    if (mask)
        return chance(d, 75);
    if (type == WF_INPUT_UINT8)
        return (float)roll(d, 3);
    return type == WF_INPUT_FLOAT16 ? roundf(256 * noise(d)) / 256 : noise(d);
}

/* Where value `i` of a tensor goes in the caller's order. */
static size_t place_of(const trial *t, const wf_tensor_info *info, size_t i) {
    size_t channels = t->params.layout == WF_LAYOUT_NHWC && info->rank == 3 ? info->dims[0] : 1;
    size_t points = info->elements / channels;
    return i % points * channels + i / points;
}

static void fill_planes(dice *d, uint32_t kind, const wf_tensor_info *info, float *values,
                        char *stored) {
    size_t points = info->elements / info->dims[0];
    for (size_t c = 0; c < info->dims[0]; c++) {
        wf_packed_plane plane = {0, random_value(d, kind, WF_INPUT_PACKED, false)};
        for (size_t p = 0; p < 64; p++)
            plane.mask |= (uint64_t)chance(d, 70) << p;
        plane.value = is_mask_name(info->name) ? 1 : plane.value;
        for (size_t p = 0; p < points; p++)
            values[c * points + p] = plane.mask >> p & 1 ? plane.value : 0;
        memcpy(stored + c * sizeof plane, &plane, sizeof plane);
    }
}

static void fill_values(trial *t, uint32_t kind, const wf_tensor_info *info, wf_input_type type,
                        float *values, void *stored) {
    for (size_t i = 0; i < info->elements; i++) {
        size_t at = place_of(t, info, i);
        values[i] = random_value(&t->d, kind, type, is_mask_name(info->name));
        if (type == WF_INPUT_UINT8)
            ((uint8_t *)stored)[at] = (uint8_t)values[i];
        else if (type == WF_INPUT_FLOAT16)
            ((uint16_t *)stored)[at] = wf_float_to_half(values[i]);
        else
            ((float *)stored)[at] = values[i];
    }
}

/* Returns the same values as plain floats. */
static float *make_input(trial *t, uint32_t index, char **stored) {
    const wf_tensor_info *info = wf_model_input(t->model, index);
    wf_shape shape = t->model->graph.nodes[t->model->graph.inputs[index].node].shape;
    wf_input_type type = wf_input_type_of(shape, t->params.input_type);
    size_t bytes = wf_input_bytes(shape, type);
    float *values = allocate(POSITION_KINDS * info->elements, sizeof *values);
    *stored = allocate(POSITION_KINDS, bytes);
    for (uint32_t kind = 0; kind < POSITION_KINDS; kind++) {
        if (type == WF_INPUT_PACKED)
            fill_planes(&t->d, kind, info, values + kind * info->elements, *stored + kind * bytes);
        else
            fill_values(t, kind, info, type, values + kind * info->elements,
                        *stored + kind * bytes);
    }
    return values;
}

static float *in_callers_order(const trial *t, const wf_tensor_info *info, const float *values) {
    float *ordered = allocate(ORDINARY_POSITIONS * info->elements, sizeof *ordered);
    for (size_t first = 0; first < ORDINARY_POSITIONS * info->elements; first += info->elements)
        for (size_t i = 0; i < info->elements; i++)
            ordered[first + place_of(t, info, i)] = values[first + i];
    return ordered;
}

positions make_positions(trial *t) {
    const wf_model *model = t->model;
    positions p = {0};
    float *inputs[WF_MAX_PORTS] = {NULL}, *outputs[WF_MAX_PORTS] = {NULL};
    for (uint32_t i = 0; i < model->graph.input_count; i++)
        inputs[i] = make_input(t, i, &p.inputs[i]);
    for (uint32_t i = 0; i < model->graph.output_count; i++)
        outputs[i] = allocate(ORDINARY_POSITIONS * model->outputs[i].elements, sizeof(float));
    wf_error err;
    require_ok(wf_reference_run(&model->graph, WF_INPUT_FLOAT32, ORDINARY_POSITIONS,
                                (const void *const *)inputs, outputs, &err),
               &err);
    for (uint32_t i = 0; i < WF_MAX_PORTS; i++) {
        if (outputs[i])
            p.expected[i] = in_callers_order(t, &model->outputs[i], outputs[i]);
        free(inputs[i]);
        free(outputs[i]);
    }
    return p;
}

void free_positions(positions *p) {
    for (uint32_t i = 0; i < WF_MAX_PORTS; i++) {
        free(p->inputs[i]);
        free(p->expected[i]);
    }
}
