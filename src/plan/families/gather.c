/* Passes that only move values: the reading of inputs, gathers, and the writing of outputs. */
#include "plan/families/ports.h"

#include <stdlib.h>

#define LARGE_OUTPUT 4096 /* values for each position, from which a table is slower than a tile */
#define TILE_EDGE 32
#define PICK_LANES 32
#define CPU_INPUT_POINTS 64 /* for each group */

/* The kernel and grid of a pass that follows transpose.h, with the bytes of its tensor. */
static wf_pass transposing_pass(wf_planner *p, const char *name, wf_shape shape) {
    wf_kernel_spec spec = {.name = name, .group = wf_plain_group(&p->caps)};
    return (wf_pass){
        .kernel = wf_add_kernel(p, spec, 1, "EDGE=%d", TILE_EDGE),
        .grid = {wf_shape_points(shape), TILE_EDGE, wf_ceil_div(wf_stride(shape), TILE_EDGE), 0},
        .bytes = wf_stored_bytes(p, shape)};
}

wf_arg wf_expand_input(wf_planner *p, wf_node_id id) {
    wf_shape shape = wf_node_at(p, id)->shape;
    uint32_t index = wf_input_index(p->graph, id);
    wf_input_type type = wf_input_type_of(shape, p->params.input_type);
    wf_pass pass = {.grid = {wf_ceil_div(wf_shape_points(shape), CPU_INPUT_POINTS), 1, 1, 0},
                    .bytes = wf_stored_bytes(p, shape)};
    if (p->cpu_vector)
        pass.kernel = wf_add_kernel(p, (wf_kernel_spec){.name = "cpu_input", .group = 1}, 1,
                                    "EDGE=%d", CPU_INPUT_POINTS);
    else
        pass = transposing_pass(p, "input", shape);
    pass.bytes += (double)wf_input_bytes(shape, type);
    wf_add_arg(&pass, (wf_arg){WF_ARG_INPUT, index});
    wf_add_arg(&pass, wf_write_node(p, id));
    WF_ADD_VALUES(&pass, type, p->params.layout == WF_LAYOUT_NHWC, shape.channels, wf_stride(shape),
                  wf_shape_points(shape));
    wf_add_pass(p, pass, "input %s", p->graph->inputs[index].name);
    return pass.args[1];
}

static int32_t stored_offset(wf_shape shape, uint32_t flat) {
    uint32_t points = wf_shape_points(shape);
    return (int32_t)(flat % points * wf_stride(shape) + flat / points);
}

/* Where value `flat` of a gather or a flattening comes from, as gather.cl counts. */
static int32_t source_offset(const wf_planner *p, wf_node_id id, uint32_t flat) {
    const wf_node *node = wf_node_at(p, id);
    wf_shape x = wf_input_shape(p, id);
    if (node->op == WF_OP_GATHER)
        return node->indices[flat] < 0 ? -1 : stored_offset(x, (uint32_t)node->indices[flat]);
    uint32_t points = wf_shape_points(x), run = points + (node->in[1] != WF_NO_NODE);
    if (flat % run == points)
        return (int32_t)(wf_stored_values(x) + flat / run);
    return stored_offset(x, flat / run * points + flat % run);
}

/* NULL if the store has its table already. */
static int32_t *new_table(wf_planner *p, wf_store *store, uint32_t count) {
    int32_t *table = store->fresh ? calloc(count, sizeof *table) : NULL;
    if (store->fresh && !table) {
        wf_out_of_memory(p);
        store->fresh = false;
    }
    return table;
}

static uint32_t store_table(wf_planner *p, wf_store *store, int32_t *table, uint32_t count) {
    uint32_t place = wf_store_copy(p, store, table, count * sizeof *table);
    free(table);
    return place;
}

static wf_tensor_info output_info(const wf_planner *p, uint32_t output) {
    return wf_port_info(p->graph, &p->graph->outputs[output]);
}

bool wf_output_is_nhwc(const wf_planner *p, uint32_t output) {
    return p->params.layout == WF_LAYOUT_NHWC && output_info(p, output).rank == 3;
}

uint32_t wf_store_output_table(wf_planner *p, wf_store *store, const wf_output_step *step,
                               uint32_t output) {
    wf_tensor_info info = output_info(p, output);
    wf_shape whole =
        step->picks ? wf_input_shape(p, p->graph->outputs[output].node) : (wf_shape){0};
    uint32_t count = (uint32_t)(step->picks ? wf_shape_elements(whole) : info.elements),
             channels = wf_output_is_nhwc(p, output) ? info.dims[0] : 1;
    int32_t *table = new_table(p, store, count);
    for (uint32_t i = 0; table && i < count; i++) {
        uint32_t flat = i % channels * (count / channels) + i / channels;
        table[i] = step->gather == WF_NO_NODE
                       ? stored_offset(wf_node_at(p, step->source)->shape, flat)
                       : source_offset(p, step->gather, flat);
    }
    return store_table(p, store, table, count);
}

/* Its result, which is argument 3, is left to the caller. */
static wf_pass start_gather(wf_planner *p, wf_node_id x, wf_node_id z, wf_arg table, uint32_t count,
                            bool to_float) {
    wf_kernel_spec spec = wf_plain_spec(p, "gather");
    wf_pass pass = {.kernel = wf_add_kernel(p, spec, 1, "TO_FLOAT=%d", to_float),
                    .args = {WF_NO_BUFFER, WF_NO_BUFFER, table, WF_NO_BUFFER},
                    .grid = {count, spec.group, 1, 0},
                    .bytes = count * (wf_value_bytes(p) + (to_float ? 4.0 : wf_value_bytes(p))),
                    .constant_bytes = 4.0 * count};
    pass.args[0] = wf_read_node(p, x);
    pass.args[1] = wf_read_node(p, z);
    if (to_float)
        wf_add_arg(&pass, (wf_arg){WF_ARG_ALARM, 0});
    WF_ADD_VALUES(&pass, wf_stored_values(wf_shape_at(p, x)), wf_stored_values(wf_shape_at(p, z)),
                  count);
    return pass;
}

/* Whether the result is stored just as the operand is, so that one tensor serves both. */
static bool moves_nothing(const wf_planner *p, wf_node_id id) {
    wf_shape shape = wf_shape_at(p, id);
    bool same = wf_stored_values(shape) == wf_stored_values(wf_input_shape(p, id));
    for (uint32_t flat = 0; same && flat < wf_shape_elements(shape); flat++)
        same = source_offset(p, id, flat) == stored_offset(shape, flat);
    return same;
}

void wf_emit_gather(wf_planner *p, wf_node_id id) {
    if (moves_nothing(p, id)) {
        p->nodes[id].tensor = wf_read_node(p, wf_node_at(p, id)->in[0]).value;
        return;
    }
    const wf_node *node = wf_node_at(p, id);
    wf_shape shape = node->shape;
    uint32_t count = wf_stored_values(shape);
    wf_store store = wf_open_store(p, id, wf_family_role(OPS, 0));
    int32_t *table = new_table(p, &store, count);
    for (uint32_t i = 0; table && i < count; i++) {
        uint32_t channel = i % wf_stride(shape), point = i / wf_stride(shape);
        table[i] = channel < shape.channels
                       ? source_offset(p, id, channel * wf_shape_points(shape) + point)
                       : -1;
    }
    store_table(p, &store, table, count);

    wf_pass pass = start_gather(p, node->in[0], node->in[1], store.arg, count, false);
    pass.args[3] = wf_write_node(p, id);
    wf_add_pass(p, pass, "gather %zu", wf_shape_elements(shape));
}

bool wf_output_is_tiled(const wf_planner *p, const wf_output_step *step, uint32_t output) {
    wf_tensor_info info = output_info(p, output);
    return !step->chained && step->gather == WF_NO_NODE && info.elements >= LARGE_OUTPUT &&
           (!wf_output_is_nhwc(p, output) || info.dims[0] == wf_shape_at(p, step->source).channels);
}

static wf_pass tiled_output(wf_planner *p, wf_node_id source, uint32_t output) {
    wf_shape shape = wf_shape_at(p, source);
    wf_pass pass = transposing_pass(p, "output", shape);
    pass.bytes += 4.0 * (double)wf_shape_elements(shape);
    wf_add_arg(&pass, wf_read_node(p, source));
    wf_add_arg(&pass, (wf_arg){WF_ARG_OUTPUT, output});
    wf_add_arg(&pass, (wf_arg){WF_ARG_ALARM, 0});
    WF_ADD_VALUES(&pass, wf_output_is_nhwc(p, output), shape.channels, wf_stride(shape),
                  wf_shape_points(shape));
    return pass;
}

static wf_pass gathered_output(wf_planner *p, const wf_output_step *step, uint32_t output) {
    wf_store store =
        wf_open_store(p, p->graph->outputs[output].node, wf_family_role(OPS, 1 + output));
    wf_store_output_table(p, &store, step, output);
    wf_pass pass = start_gather(p, step->source, step->second, store.arg,
                                (uint32_t)output_info(p, output).elements, true);
    pass.args[3] = (wf_arg){WF_ARG_OUTPUT, output};
    return pass;
}

static wf_pass picked_output(wf_planner *p, const wf_output_step *step, uint32_t output) {
    wf_node_id id = p->graph->outputs[output].node;
    const wf_node *node = wf_node_at(p, id);
    uint32_t count = node->shape.channels;
    wf_store table = wf_open_store(p, id, wf_family_role(OPS, 0));
    wf_store_output_table(p, &table, step, output);
    wf_kernel_spec spec = {.name = "pick", .group = wf_plain_group(&p->caps)};
    wf_pass pass = {.grid = {.per_position = 1, .per_group = spec.group / PICK_LANES, .copies = 1},
                    .bytes = count * (8.0 + wf_value_bytes(p)),
                    .constant_bytes = (double)table.bytes};
    pass.kernel = wf_add_kernel(p, spec, 1, "LANES=%d SHARE=%u SOFTMAX=%d", PICK_LANES,
                                wf_ceil_div(count, PICK_LANES), node->scalar != 0);
    wf_add_arg(&pass, wf_read_node(p, step->source));
    wf_add_arg(&pass, wf_read_node(p, step->second));
    WF_ADD_ARGS(&pass, table.arg, {WF_ARG_INPUT, wf_input_index(p->graph, node->in[1])},
                {WF_ARG_OUTPUT, output}, {WF_ARG_ALARM, 0});
    WF_ADD_VALUES(&pass, wf_stored_values(wf_shape_at(p, step->source)),
                  wf_stored_values(wf_shape_at(p, step->second)),
                  (uint32_t)wf_shape_elements(wf_input_shape(p, id)), count,
                  wf_float_bits(node->scalar == 0 ? 0 : 1 / node->scalar));
    return pass;
}

void wf_emit_output(wf_planner *p, const wf_output_step *step, uint32_t output) {
    if (!step->picks && step->gather == WF_NO_NODE &&
        wf_shape_points(wf_shape_at(p, step->source)) == 1 && !wf_output_is_nhwc(p, output) &&
        wf_formula_waits(p, step->source)) {
        wf_emit_formula_output(p, step->source, output);
        return;
    }
    wf_pass pass = step->picks                           ? picked_output(p, step, output)
                   : wf_output_is_tiled(p, step, output) ? tiled_output(p, step->source, output)
                                                         : gathered_output(p, step, output);
    wf_add_pass(p, pass, "output %s", p->graph->outputs[output].name);
}
