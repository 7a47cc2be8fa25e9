/* Trees of pointwise operations, each in one pass of formula.cl.
 *
 * A node that only other pointwise nodes use is not computed when its turn comes. It waits, as an
 * offer, and becomes part of the program of each pass that needs it. */
#include "plan/families/ports.h"

#include <stdio.h>

#define SLOTS 10
#define MAX_VALUES 48
#define OWN_POINT 2
#define PROGRAM_BYTES 296 /* what a kernel's other defines leave */

typedef struct program {
    wf_shape shape;
    char text[PROGRAM_BYTES];
    size_t length;
    wf_node_id values[MAX_VALUES], slots[SLOTS], input;
    uint32_t value_count, slot_count, steps;
    uint32_t whole_tensors; /* operands as large as the result */
    bool too_long;
} program;

static wf_arg make_tensor(wf_planner *p, wf_node_id id);

static bool is_pointwise(const wf_node *node) {
    return node->op == WF_OP_FUNCTION || node->op == WF_OP_CONSTANT ||
           node->op == WF_OP_ACTIVATION || node->op == WF_OP_SCALE_BIAS || node->op == WF_OP_ADD ||
           node->op == WF_OP_MUL || node->op == WF_OP_POINT_AFFINE;
}

bool wf_formula_waits(const wf_planner *p, wf_node_id id) {
    return id != WF_NO_NODE && p->nodes[id].offer.make_tensor == make_tensor &&
           p->nodes[id].tensor == WF_NO_TENSOR;
}

/* Appends the value of `id`, or with WF_NO_NODE a part of one, and returns its number. */
static uint32_t append(program *f, wf_node_id id, char kind, size_t count,
                       const uint32_t *numbers) {
    char item[64];
    int length = snprintf(item, sizeof item, "%c(", kind);
    for (size_t i = 0; i < count; i++)
        length += snprintf(item + length, sizeof item - length, "%s%u", i ? "," : "", numbers[i]);
    f->too_long |= f->length + length + 1 >= sizeof f->text || f->value_count == MAX_VALUES;
    if (f->too_long)
        return 0;
    f->length += snprintf(f->text + f->length, sizeof f->text - f->length, "%s)", item);
    f->values[f->value_count] = id;
    return f->value_count++;
}
#define APPEND(f, id, kind, ...)                                                                   \
    append(f, id, kind, WF_COUNT(((uint32_t[]){__VA_ARGS__})), (uint32_t[]){__VA_ARGS__})

static uint32_t take_slot(program *f, wf_node_id id) {
    f->too_long |= f->slot_count == SLOTS;
    if (f->too_long)
        return 0;
    f->slots[f->slot_count] = id;
    return f->slot_count++;
}

static uint32_t spread_of(const program *f, wf_shape shape) {
    return shape.channels == 1 ? 0 : f->shape.channels / shape.channels;
}

/* The caller's vectors are floats, so one can be read where it lies, with no loss of range. */
static uint32_t add_operand(const wf_planner *p, program *f, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    bool on_board = wf_shape_points(node->shape) > 1;
    if (node->op == WF_OP_CONSTANT)
        return APPEND(f, id, 'K', take_slot(f, id), spread_of(f, node->shape),
                      on_board * OWN_POINT);
    f->whole_tensors += wf_shape_elements(node->shape) == wf_shape_elements(f->shape);
    if (node->op != WF_OP_INPUT || f->input != WF_NO_NODE || wf_shape_points(f->shape) > 1 ||
        node->shape.channels != f->shape.channels)
        return APPEND(f, id, 'T', take_slot(f, id), spread_of(f, node->shape), on_board);
    f->input = id;
    return append(f, id, 'I', 0, NULL);
}

/* Every node that waits has a program that fits, which bounds the depth of these calls. */
static uint32_t add_value(const wf_planner *p, program *f, wf_node_id id) {
    for (uint32_t i = 0; i < f->value_count; i++)
        if (f->values[i] == id)
            return i;
    const wf_node *node = wf_node_at(p, id);
    if (f->too_long || node->op == WF_OP_CONSTANT || !wf_formula_waits(p, id))
        return add_operand(p, f, id);
    uint32_t in[WF_MAX_ARITY] = {0};
    for (size_t i = 0; i < WF_MAX_ARITY && node->in[i] != WF_NO_NODE; i++)
        in[i] = add_value(p, f, node->in[i]);
    f->steps++;
    if (node->op == WF_OP_ACTIVATION)
        return APPEND(f, id, 'A', node->activation, in[0]);
    if (node->op == WF_OP_SCALE_BIAS || node->op == WF_OP_POINT_AFFINE) {
        uint32_t slot = take_slot(f, id), spread = spread_of(f, node->shape);
        bool by_point = node->op == WF_OP_POINT_AFFINE && wf_shape_points(node->shape) > 1;
        uint32_t row = by_point * OWN_POINT, scale = APPEND(f, WF_NO_NODE, 'K', slot, spread, row);
        return APPEND(f, id, 'M', in[0], scale, APPEND(f, WF_NO_NODE, 'K', slot, spread, row + 1));
    }
    wf_function function = node->op == WF_OP_ADD   ? WF_ADD
                           : node->op == WF_OP_MUL ? WF_MUL
                                                   : node->function;
    return APPEND(f, id, 'F', function, in[0], in[1], in[2]);
}

/* If the program is too long, the node's operands get passes of their own, one after another. */
static program program_of(wf_planner *p, wf_node_id id) {
    for (size_t operand = 0;; operand++) {
        program f = {.shape = wf_shape_at(p, id), .input = WF_NO_NODE};
        add_value(p, &f, id);
        if (!f.too_long || operand == WF_MAX_ARITY)
            return f;
        wf_node_id source = wf_node_at(p, id)->in[operand];
        if (wf_formula_waits(p, source) && wf_node_at(p, source)->op != WF_OP_CONSTANT)
            make_tensor(p, source);
    }
}

static wf_arg slot_arg(wf_planner *p, wf_node_id id, wf_pass *pass) {
    const wf_node *node = wf_node_at(p, id);
    if (node->op == WF_OP_CONSTANT || (node->op == WF_OP_POINT_AFFINE && wf_formula_waits(p, id))) {
        wf_store store = wf_open_store(p, id, WF_ROLE_TERMS);
        const wf_array parts[] = {node->weights, node->bias};
        for (size_t i = 0; i < WF_COUNT(parts) && parts[i].count; i++)
            wf_store_by_point(p, &store, parts[i].data, node->shape.channels,
                              wf_shape_points(node->shape), false);
        pass->constant_bytes += (double)store.bytes;
        return store.arg;
    }
    if (wf_formula_waits(p, id))
        return wf_scale_bias_constant(p, id);
    pass->bytes += wf_stored_bytes(p, node->shape);
    return wf_read_node(p, id);
}

/* `output` is the caller's, or WF_NO_BUFFER for the node's tensor. */
static wf_arg add_pass(wf_planner *p, wf_node_id id, const program *f, wf_arg output) {
    bool reads_input = f->input != WF_NO_NODE, writes_output = output.kind == WF_ARG_OUTPUT;
    wf_kernel_spec spec = wf_plain_spec(p, "formula");
    wf_pass pass = {.grid = {wf_stored_values(f->shape) / 4, spec.group, 1, 0},
                    .bytes = wf_stored_bytes(p, f->shape)};
    pass.kernel = wf_add_kernel(p, spec, 1, "INPUT=%d OUTPUT=%d FILLS=%d PROGRAM=%s", reads_input,
                                writes_output, wf_node_at(p, id)->fills, f->text);
    for (uint32_t i = 0; i < SLOTS; i++)
        wf_add_arg(&pass, i < f->slot_count ? slot_arg(p, f->slots[i], &pass) : WF_NO_BUFFER);
    if (reads_input)
        wf_add_arg(&pass, (wf_arg){WF_ARG_INPUT, wf_input_index(p->graph, f->input)});
    wf_arg y = writes_output ? output : wf_write_node(p, id);
    wf_add_arg(&pass, y);
    if (writes_output)
        wf_add_arg(&pass, (wf_arg){WF_ARG_ALARM, 0});
    WF_ADD_VALUES(&pass, f->shape.channels, wf_shape_points(f->shape));
    wf_add_pass(p, pass, "formula %u of %u step%s%s%s", f->shape.channels, f->steps,
                f->steps == 1 ? "" : "s", writes_output ? " to " : "",
                writes_output ? p->graph->outputs[output.value].name : "");
    return y;
}

/* One step that pointwise.cl has too is left to that, which serves all of them with one kernel. */
static bool is_plain(const wf_planner *p, wf_node_id id, const program *f) {
    const wf_node *node = wf_node_at(p, id);
    return f->steps == 1 && node->op != WF_OP_FUNCTION && node->op != WF_OP_POINT_AFFINE &&
           !node->fills && !wf_formula_waits(p, node->in[0]) && !wf_formula_waits(p, node->in[1]);
}

static wf_arg make_tensor(wf_planner *p, wf_node_id id) {
    program f = program_of(p, id);
    if (!is_plain(p, id, &f))
        return add_pass(p, id, &f, WF_NO_BUFFER);
    wf_ops_family.emit(p, id);
    return (wf_arg){WF_ARG_BUFFER, p->nodes[id].tensor};
}

void wf_emit_formula_output(wf_planner *p, wf_node_id id, uint32_t output) {
    program f = program_of(p, id);
    add_pass(p, id, &f, (wf_arg){WF_ARG_OUTPUT, output});
}

static void emit(wf_planner *p, wf_node_id id) {
    p->nodes[id].offer.make_tensor = make_tensor;
    program f = program_of(p, id);
    uint32_t users = 0;
    /* To compute it again must not take more reading than to store it. */
    bool stored = p->nodes[id].uses > 1 && f.whole_tensors > 1;
    for (int32_t edge = p->nodes[id].first_use; edge >= 0; users++) {
        stored |= !is_pointwise(wf_node_at(p, edge / WF_MAX_OPERANDS));
        edge = p->nodes[edge / WF_MAX_OPERANDS].next_use[edge % WF_MAX_OPERANDS];
    }
    if (users < p->nodes[id].uses) /* it is an output, and a formula can write only a vector */
        stored |= wf_shape_points(f.shape) > 1 || is_plain(p, id, &f);
    if (stored)
        make_tensor(p, id);
}

static bool supports(const wf_planner *p, wf_node_id id) {
    return is_pointwise(wf_node_at(p, id));
}

const wf_family wf_formula_family = {"formula", " formula ", WF_ON_ANY, supports, emit, NULL};
