/* Layers on boards of any size, one launch each; board.cl gives the method and the layouts.
 *
 * A pass starts with no results. Each later pass that reads its value asks for the form that it
 * wants, so nothing is stored that no one reads. */
#include "plan/families/board.h"

#include "winograd1d/board_layout.h"
#include "winograd1d/tower_layout.h"

#include <stdio.h>

/* In the order of the kernel's results. */
typedef enum wf_form {
    WF_FORM_TENSOR,
    WF_FORM_KEPT,
    WF_FORM_PLAIN,
    WF_FORM_TRANSFORMED
} wf_form;

/* Places among the kernel's arguments. The sum has the first two forms, and the result all. */
enum {
    ARG_SUM = 5,
    ARG_RESULT = 7,
    ARG_COUNTS = 11
};

/* Of one column, in a form other than an ordinary tensor. */
static size_t column_bytes(wf_shape shape, wf_form form) {
    if (form == WF_FORM_KEPT)
        return (size_t)4 * wf_wide_stride(shape) * 2;
    return (size_t)(form == WF_FORM_PLAIN ? 4 : 6) * wf_round_up(shape.channels, 32) * 2;
}

static double position_bytes(const wf_planner *p, wf_shape shape, wf_form form) {
    return form == WF_FORM_TENSOR ? wf_stored_bytes(p, shape)
                                  : (double)column_bytes(shape, form) * wf_position_columns(shape);
}

static wf_arg store_constants(wf_planner *p, const wf_layer *layer, uint32_t taps) {
    if (!taps && layer->scale_bias == WF_NO_NODE)
        return WF_NO_BUFFER;
    const wf_node *node = wf_node_at(p, layer->conv);
    wf_array terms[3] = {node->bias};
    if (layer->scale_bias != WF_NO_NODE) {
        terms[1] = wf_node_at(p, layer->scale_bias)->weights;
        terms[2] = wf_node_at(p, layer->scale_bias)->bias;
    }
    wf_store store = wf_open_store(p, layer->conv, wf_family_role(BOARD, 0));
    for (size_t i = 0; i < WF_COUNT(terms); i++)
        wf_store_floats(p, &store, terms[i].data, terms[i].count, wf_wide_stride(node->shape));
    uint32_t inputs = wf_input_shape(p, layer->conv).channels;
    if (taps)
        wf_store_weights(p, &store, layer->conv,
                         (wf_packing){.to_half = 1,
                                      .form = wf_lines_form(p, taps),
                                      .out_stride = wf_wide_stride(node->shape),
                                      .in_stride = wf_round_up(inputs, 32)});
    return store.arg;
}

static wf_pass start_pass(wf_planner *p, wf_shape shape, uint32_t inputs, uint32_t taps,
                          wf_activation act) {
    wf_board_config c = wf_choose_board(p, &(wf_board_layer){shape, inputs, taps, act});
    bool hopper = p->schedule->matrix == WF_MATRIX_SM90;
    wf_kernel_spec spec = {.name = "board",
                           .group = c.group,
                           .local_bytes = c.local_bytes,
                           .overlaps = c.overlaps,
                           .uses_wgmma = hopper && taps && !p->overrides.emulated_matrix,
                           .half_sums = p->half_sums && taps};
    double weights = (taps + 3.0) * taps * wf_round_up(inputs, 32) * wf_wide_stride(shape);
    wf_pass pass = {
        .kernel = wf_add_kernel(p, spec, 1,
                                "HEIGHT=%u WIDTH=%u TAPS=%u BLOCKS=%u CHUNK=%u ACT=%d STAGES=%u "
                                "STAGE_STEPS=%u",
                                shape.height, shape.width, taps, c.blocks, c.chunk, act, c.stages,
                                c.stage_steps),
        .grid = {wf_position_columns(shape), 8 * c.blocks, 2 * wf_wide_stride(shape) / c.group, 0},
        .flops = 2 * weights * wf_position_columns(shape),
        .constant_bytes = 2 * weights};
    for (int i = 0; i < ARG_COUNTS; i++)
        pass.args[i] = WF_NO_BUFFER;
    WF_ADD_VALUES(&pass, inputs, shape.channels, 0);
    return pass;
}

static wf_arg read_form(wf_planner *p, wf_node_id id, wf_form form);

static wf_arg make_tensor(wf_planner *p, wf_node_id id) {
    return read_form(p, id, WF_FORM_TENSOR);
}

bool wf_is_on_board(const wf_planner *p, wf_node_id id) {
    return p->nodes[id].offer.make_tensor == make_tensor;
}

/* Notes that the pass added last computes the node. */
static void offer(wf_planner *p, wf_node_id id, uint32_t first_arg) {
    if (id != WF_NO_NODE && !p->error.status)
        p->nodes[id].offer = (wf_offer){make_tensor, p->plan.passes.count - 1, first_arg};
}

static void emit_conversion(wf_planner *p, wf_node_id id) {
    wf_shape shape = wf_node_at(p, id)->shape;
    wf_pass pass = start_pass(p, shape, shape.channels, 0, WF_ACT_NONE);
    pass.args[0] = wf_read_node(p, id);
    pass.bytes = wf_stored_bytes(p, shape);
    wf_add_pass(p, pass, "board input %u", shape.channels);
    offer(p, id, ARG_RESULT);
}

static wf_arg new_form(wf_planner *p, wf_node_id id, wf_form form) {
    if (form == WF_FORM_TENSOR)
        return wf_write_node(p, id);
    wf_shape shape = wf_node_at(p, id)->shape;
    size_t rows = (size_t)p->plan.max_batch * (shape.height + 1), tiles = wf_row_tiles(shape);
    return wf_new_tensor(p, wf_board_columns(rows, tiles) * column_bytes(shape, form));
}

/* Asks the pass that computes the node for that form, or adds one to convert it. */
static wf_arg read_form(wf_planner *p, wf_node_id id, wf_form form) {
    if (id == WF_NO_NODE)
        return WF_NO_BUFFER;
    const wf_offer *source = &p->nodes[id].offer;
    if (!wf_is_on_board(p, id) || (source->first_arg == ARG_SUM && form > WF_FORM_KEPT))
        emit_conversion(p, id);
    if (p->error.status)
        return WF_NO_BUFFER;
    wf_pass *pass = &p->plan.passes.at[source->pass];
    wf_arg *result = &pass->args[source->first_arg + form];
    if (result->kind == WF_ARG_NULL) {
        *result = new_form(p, id, form);
        pass->bytes += position_bytes(p, wf_node_at(p, id)->shape, form);
    }
    return *result;
}

static void emit(wf_planner *p, wf_node_id first) {
    const wf_node *node = wf_node_at(p, first);
    uint32_t taps = node->op == WF_OP_CONV ? node->kernel : 0;
    wf_layer layer =
        wf_match_layer(p, first, WF_TAKE_ALL & ~(WF_TAKE_SE | (taps ? 0 : WF_TAKE_SHIFT)));
    wf_claim_layer(p, &layer);
    wf_shape in = wf_input_shape(p, first), shape = node->shape;
    wf_form form = taps == 3 ? WF_FORM_TRANSFORMED : taps ? WF_FORM_PLAIN : WF_FORM_TENSOR;
    bool gate = !taps && wf_node_at(p, node->in[1])->shape.channels != shape.channels;
    bool skip = layer.skip != WF_NO_NODE;

    wf_pass pass = start_pass(p, shape, in.channels, taps, layer.act);
    pass.args[0] = taps ? read_form(p, node->in[0], form) : wf_read_node(p, node->in[0]);
    pass.args[1] = store_constants(p, &layer, taps);
    pass.args[2] = wf_read_node(p, layer.mask);
    pass.args[3] = wf_read_node(p, taps ? layer.shift : node->in[1]);
    pass.args[4] = read_form(p, layer.skip, WF_FORM_KEPT);
    pass.args[ARG_COUNTS + 2].value =
        (layer.scale_bias != WF_NO_NODE ? BOARD_SCALE_BIAS : 0) | (gate ? BOARD_GATE : 0);
    pass.bytes = position_bytes(p, in, form) + skip * position_bytes(p, shape, WF_FORM_KEPT);

    char kind[32];
    if (taps)
        snprintf(kind, sizeof kind, "%ux%u %u>", taps, taps, in.channels);
    else
        snprintf(kind, sizeof kind, "%s ", gate ? "gate" : "shift");
    wf_add_pass(p, pass, "board %s%u%s", kind, shape.channels, wf_epilogue_words(&layer).text);
    offer(p, layer.sum, ARG_SUM);
    offer(p, layer.result, ARG_RESULT);
}

/* A convolution, or a gate on the result of one. */
static bool supports(const wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    return wf_choose_algorithm(p, id) == WF_ALGORITHM_WINOGRAD_1D ||
           (node->op == WF_OP_CHANNEL_AFFINE && wf_is_on_board(p, node->in[0]));
}

const wf_family wf_board_family = {
    "board",
    " board ",
    WF_ON_NVIDIA,
    supports,
    emit,
    WF_KNOBS(WF_KNOB("board_shape", overrides.shapes[WF_FAMILY_BOARD], "64-short", "64-medium",
                     "64-long", "128-long"))};
