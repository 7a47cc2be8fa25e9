#include "samples.h"

#include <stdlib.h>
#include <string.h>
#include <winofuse/chess.h>

#include "report.h"
#include "tensor.h"

/* lc0's planes: eight boards of thirteen planes, then planes that hold one number each. */
enum {
    BOARD_PLANES = 13,
    FIRST_FLAG_PLANE = 8 * BOARD_PLANES,
    CLOCK_PLANE = 109,
    ZEROS_PLANE = 110,
    ONES_PLANE = 111
};

/* SplitMix64. */
uint32_t random_below(uint64_t *state, uint32_t bound) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (uint32_t)(((bits ^ bits >> 31) >> 32) * bound >> 32);
}

static void fill(float *values, size_t count, float value) {
    for (size_t i = 0; i < count; i++)
        values[i] = value;
}

static void scatter_ones(float *plane, size_t points, size_t count, uint64_t *state) {
    fill(plane, points, 0);
    for (size_t i = 0; i < count; i++)
        plane[random_below(state, (uint32_t)points)] = 1;
}

/* The pieces of a middle game, on squares chosen with no regard for the rules. */
static void draw_chess_plane(float *plane, size_t points, uint32_t channel, uint32_t input_format,
                             uint64_t *state) {
    static const uint8_t pieces[BOARD_PLANES] = {6, 1, 2, 2, 1, 1, 6, 2, 1, 2, 1, 1, 0};
    bool clock_in_plies = input_format <= 3;
    if (channel < FIRST_FLAG_PLANE)
        scatter_ones(plane, points, pieces[channel % BOARD_PLANES], state);
    else if (channel == CLOCK_PLANE)
        fill(plane, points, clock_in_plies ? (float)random_below(state, 16) : 0);
    else if (channel == ZEROS_PLANE || channel == ONES_PLANE)
        fill(plane, points, channel == ONES_PLANE ? 1 : 0);
    else
        fill(plane, points, (float)random_below(state, 2));
}

/* Plane 0 marks the points of the board. Every fourth position has a smaller one. */
static void mask_board(const wf_tensor_info *tensor, uint32_t position, uint64_t *state,
                       float *values) {
    uint32_t height = tensor->dims[1], width = tensor->dims[2];
    fill(values, tensor_points(tensor), 1);
    if (position % 4 != 3)
        return;
    uint32_t rows = height - random_below(state, (height + 1) / 2);
    uint32_t columns = width - random_below(state, (width + 1) / 2);
    for (size_t i = 0; i < tensor->elements; i++)
        if (i / width % height >= rows || i % width >= columns)
            values[i] = 0;
}

/* Leela Zero's last two planes say who is to move. */
static void mark_turn(const wf_tensor_info *tensor, uint32_t position, float *values) {
    size_t points = tensor_points(tensor);
    fill(values + tensor->elements - 2 * points, points, position % 2 == 0 ? 1 : 0);
    fill(values + tensor->elements - points, points, position % 2 == 1 ? 1 : 0);
}

static void draw_board(const wf_model_info *info, const wf_tensor_info *tensor, uint32_t position,
                       uint64_t state, float *values) {
    bool is_chess = info->chess_input_format && tensor->dims[0] == WF_CHESS_PLANES;
    size_t points = tensor_points(tensor);
    for (uint32_t channel = 0; channel < tensor->dims[0]; channel++) {
        float *plane = values + channel * points;
        if (is_chess)
            draw_chess_plane(plane, points, channel, info->chess_input_format, &state);
        else
            scatter_ones(plane, points, points / 8 + 1, &state);
    }
    if (strcmp(info->format, "katago") == 0)
        mask_board(tensor, position, &state, values);
    else if (strcmp(info->format, "leela-zero") == 0)
        mark_turn(tensor, position, values);
}

static void draw_tensor(const wf_model *model, uint32_t index, uint32_t position, float *values) {
    const wf_tensor_info *tensor = wf_model_input(model, index);
    uint64_t state = (uint64_t)index << 32 | position;
    if (!tensor_has_board(tensor)) {
        for (size_t i = 0; i < tensor->elements; i++)
            values[i] = (float)random_below(&state, 256) / 256;
    } else if (tensor_is_image(tensor)) { /* about as large as normalised pixels */
        for (size_t i = 0; i < tensor->elements; i++)
            values[i] = (float)random_below(&state, 3);
    } else {
        draw_board(wf_model_get_info(model), tensor, position, state, values);
    }
}

static bool create_input(samples *set, const wf_model *model, const wf_net *net, uint32_t index) {
    const wf_tensor_info *tensor = wf_model_input(model, index);
    size_t bytes = set->position_bytes[index] = wf_net_input_bytes(net, index);
    char *data = set->data[index] = allocate(set->count, bytes);
    float *values = data ? allocate(tensor->elements, sizeof *values) : NULL;
    bool ok = values != NULL;
    for (uint32_t p = 0; ok && p < set->count; p++) {
        draw_tensor(model, index, p, values);
        ok = tensor_encode(tensor, wf_net_get_params(net)->input_type, values, p, data + p * bytes);
    }
    free(values);
    return ok;
}

bool samples_create(samples *out, const wf_model *model, const wf_net *net, uint32_t count) {
    *out = (samples){.count = count, .input_count = wf_model_get_info(model)->input_count};
    for (uint32_t i = 0; i < out->input_count; i++)
        if (!create_input(out, model, net, i))
            return false;
    return true;
}

void samples_destroy(samples *set) {
    for (uint32_t i = 0; i < set->input_count; i++)
        free(set->data[i]);
    *set = (samples){0};
}

void samples_point_at(const samples *set, uint32_t first, const void **inputs) {
    for (uint32_t i = 0; i < set->input_count; i++)
        inputs[i] = set->data[i] + first * set->position_bytes[i];
}

void samples_copy(const samples *set, uint32_t first, uint32_t count, wf_slot *slot, uint32_t at) {
    for (uint32_t i = 0; i < set->input_count; i++) {
        size_t bytes = set->position_bytes[i];
        memcpy((char *)wf_slot_input(slot, i) + at * bytes, set->data[i] + first * bytes,
               count * bytes);
    }
}
