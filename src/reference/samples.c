/* Seeded inputs, enough like real ones for a trained network to stay in its usual range. */
#include "base/base.h"
#include "base/random.h"
#include "chess/planes.h"
#include "graph/model.h"

#include <string.h>

/* A board with few planes and many points is taken for a picture. */
enum {
    IMAGE_CHANNELS = 4,
    LARGEST_BOARD_POINTS = 19 * 19
};

static size_t points_of(const wf_tensor_info *tensor) {
    return (size_t)tensor->dims[1] * tensor->dims[2];
}

static uint32_t random_below(uint64_t *state, uint32_t bound) {
    return (uint32_t)((wf_scramble(++*state) >> 32) * bound >> 32);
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
    static const uint8_t pieces[WF_SLOT_PLANES] = {6, 1, 2, 2, 1, 1, 6, 2, 1, 2, 1, 1, 0};
    bool clock_in_plies = input_format <= 3;
    if (channel < WF_CASTLING_PLANE)
        scatter_ones(plane, points, pieces[channel % WF_SLOT_PLANES], state);
    else if (channel == WF_CLOCK_PLANE)
        fill(plane, points, clock_in_plies ? (float)random_below(state, 16) : 0);
    else if (channel == WF_ARMAGEDDON_PLANE || channel == WF_ONES_PLANE)
        fill(plane, points, channel == WF_ONES_PLANE ? 1 : 0);
    else
        fill(plane, points, (float)random_below(state, 2));
}

/* Plane 0 marks the points of the board. Every fourth position has a smaller one, which goes round
 * the corners from the last. */
static void mask_board(const wf_tensor_info *tensor, uint32_t position, uint64_t *state,
                       float *values) {
    uint32_t height = tensor->dims[1], width = tensor->dims[2];
    fill(values, points_of(tensor), 1);
    if (position % 4 != 3)
        return;
    uint32_t rows = height - (height > 1) - random_below(state, height / 2);
    uint32_t columns = width - (width > 1) - random_below(state, width / 2);
    uint32_t corner = 3 - position / 4 % 4;
    size_t top = corner & 2 ? height - rows : 0, left = corner & 1 ? width - columns : 0;
    for (size_t i = 0; i < tensor->elements; i++)
        if (i / width % height - top >= rows || i % width - left >= columns) /* unsigned */
            values[i] = 0;
}

/* Leela Zero's last two planes say who is to move. */
static void mark_turn(const wf_tensor_info *tensor, uint32_t position, float *values) {
    size_t points = points_of(tensor);
    fill(values + tensor->elements - 2 * points, points, position % 2 == 0 ? 1 : 0);
    fill(values + tensor->elements - points, points, position % 2 == 1 ? 1 : 0);
}

static void draw_board(const wf_model_info *info, const wf_tensor_info *tensor, uint32_t position,
                       uint64_t state, float *values) {
    bool is_chess = info->chess_input_format && tensor->dims[0] == WF_CHESS_PLANES;
    size_t points = points_of(tensor);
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

/* The length of the policy that the input holds moves of, or 0. */
static uint32_t policy_size(const wf_graph *graph, uint32_t input) {
    for (uint32_t i = 0; i < graph->output_count; i++) {
        const wf_node *node = &graph->nodes[graph->outputs[i].node];
        if (node->op == WF_OP_PICK && node->in[1] == graph->inputs[input].node)
            return (uint32_t)wf_shape_elements(graph->nodes[node->in[0]].shape);
    }
    return 0;
}

wf_status wf_model_sample(const wf_model *model, uint32_t index, uint32_t position, float *values,
                          wf_error *err) {
    const wf_tensor_info *tensor = wf_model_input(model, index);
    if (!tensor || !values)
        return wf_fail(err, WF_INVALID,
                       "wf_model_sample: there is no input %u, or `values` is NULL", index);
    uint64_t state = wf_scramble((uint64_t)index << 32 | position);
    uint32_t logits = policy_size(&model->graph, index);
    if (logits) {
        for (size_t i = 0; i < tensor->elements; i++)
            values[i] = i > tensor->elements * 3 / 4 ? -1 : (float)random_below(&state, logits);
    } else if (model->graph.inputs[index].binary && tensor->rank != 3) {
        scatter_ones(values, tensor->elements, tensor->elements, &state);
    } else if (tensor->rank != 3) {
        for (size_t i = 0; i < tensor->elements; i++)
            values[i] = (float)random_below(&state, 256) / 256;
    } else if (!model->graph.inputs[index].binary && tensor->dims[0] <= IMAGE_CHANNELS &&
               points_of(tensor) > LARGEST_BOARD_POINTS) {
        /* About as large as normalised pixels. */
        for (size_t i = 0; i < tensor->elements; i++)
            values[i] = (float)random_below(&state, 3);
    } else {
        draw_board(wf_model_get_info(model), tensor, position, state, values);
    }
    return WF_OK;
}
