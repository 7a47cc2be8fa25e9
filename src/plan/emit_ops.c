/* Operations that no convolution has absorbed, one pass each. */
#include "plan/planner.h"

#include <string.h>

#define NORM_LANES 16

/* Numbered as in cl/pointwise.cl. */
enum {
    OP_ACTIVATION,
    OP_SCALE_BIAS,
    OP_ADD,
    OP_SHIFT,
    OP_GATE,
    OP_MASK
};

static wf_arg float_arg(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return WF_VALUE(bits);
}

static wf_arg terms_of(wf_planner *p, wf_node_id id) {
    wf_store terms = wf_open_store(p, id, WF_ROLE_TERMS);
    wf_store_scale_bias(p, &terms, id);
    return terms.arg;
}

static wf_shape second_shape(const wf_planner *p, const wf_node *node) {
    return node->in[1] == WF_NO_NODE ? (wf_shape){0} : wf_node_at(p, node->in[1])->shape;
}

/* The tensors of a node, and a pass with its costs filled in. */
typedef struct op_start {
    wf_arg x, z, y;
    wf_pass pass;
} op_start;

static op_start start_op(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    op_start op = {.pass = {.flops = (double)wf_node_flops(p->graph, node),
                            .bytes = wf_stored_bytes(p, wf_input_shape(p, id)) +
                                     wf_stored_bytes(p, second_shape(p, node)) +
                                     wf_stored_bytes(p, node->shape)}};
    op.x = wf_read_node(p, node->in[0]);
    op.z = wf_read_node(p, node->in[1]);
    op.y = wf_write_node(p, id);
    return op;
}

#define SET_ARGS(pass, ...)                                                                        \
    memcpy((pass).args, (wf_arg[WF_MAX_ARGS]){__VA_ARGS__}, sizeof(pass).args)

static void emit_pointwise(wf_planner *p, wf_node_id id, uint32_t kind, const char *name) {
    const wf_node *node = wf_node_at(p, id);
    op_start op = start_op(p, id);
    op.pass.kernel = wf_add_plain_kernel(p, "pointwise");
    op.pass.grid = (wf_grid){wf_stored_values(node->shape), wf_plain_group(&p->caps), 1};
    SET_ARGS(op.pass, op.x, op.z, kind == OP_SCALE_BIAS ? terms_of(p, id) : WF_NO_BUFFER, op.y,
             WF_VALUE(kind), WF_VALUE(node->activation), WF_VALUE(node->shape.channels),
             WF_VALUE(wf_stride(node->shape)), WF_VALUE(wf_stride(second_shape(p, node))),
             WF_VALUE(wf_shape_points(node->shape)));
    wf_add_pass(p, op.pass, "%s %u", name, node->shape.channels);
}

static void emit_mean(wf_planner *p, wf_node_id id) {
    wf_shape in = wf_input_shape(p, id);
    op_start op = start_op(p, id);
    op.pass.kernel = wf_add_plain_kernel(p, "mean");
    op.pass.grid = (wf_grid){wf_stride(in), wf_plain_group(&p->caps), 1};
    SET_ARGS(op.pass, op.x, op.y, WF_VALUE(wf_stride(in)), WF_VALUE(wf_shape_points(in)));
    wf_add_pass(p, op.pass, "mean %u", in.channels);
}

static void emit_softmax(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    uint32_t points = wf_shape_points(node->shape), width = node->shape.channels / node->groups;
    op_start op = start_op(p, id);
    op.pass.kernel = wf_add_plain_kernel(p, "softmax");
    op.pass.grid = (wf_grid){points * node->groups, wf_plain_group(&p->caps), 1};
    SET_ARGS(op.pass, op.x, op.y, WF_VALUE(width), WF_VALUE(node->groups),
             WF_VALUE(wf_stride(node->shape)), WF_VALUE(points));
    wf_add_pass(p, op.pass, "softmax %u", width);
}

static void emit_layer_norm(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    wf_kernel_spec spec = {.name = "layer_norm", .group = wf_plain_group(&p->caps)};
    op_start op = start_op(p, id);
    op.pass.kernel = wf_add_kernel(p, spec, 1, "LANES=%d", NORM_LANES);
    op.pass.grid = (wf_grid){wf_shape_points(node->shape), spec.group / NORM_LANES, 1};
    SET_ARGS(op.pass, op.x, terms_of(p, id), op.y, float_arg(node->scalar),
             WF_VALUE(node->shape.channels), WF_VALUE(wf_stride(node->shape)),
             WF_VALUE(wf_shape_points(node->shape)));
    wf_add_pass(p, op.pass, "layer norm %u", node->shape.channels);
}

static void emit_attention(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    wf_shape z = second_shape(p, node);
    bool scores = node->op == WF_OP_SCORES;
    uint32_t points = wf_shape_points(z), width = z.channels / node->groups;
    uint32_t columns = scores ? points : width, side = wf_plain_group(&p->caps) == 256 ? 16 : 8;
    op_start op = start_op(p, id);
    op.pass.kernel = wf_add_kernel(p, (wf_kernel_spec){.name = "attention", .group = side * side},
                                   1, "SIDE=%u", side);
    op.pass.grid = (wf_grid){
        1, 1, node->groups * wf_ceil_div(points, 4 * side) * wf_ceil_div(columns, 4 * side)};
    SET_ARGS(op.pass, op.x, op.z, op.y, float_arg(scores ? node->scalar : 1), WF_VALUE(points),
             WF_VALUE(node->groups), WF_VALUE(scores ? width : points), WF_VALUE(columns),
             WF_VALUE(wf_stride(wf_input_shape(p, id))), WF_VALUE(wf_stride(z)),
             WF_VALUE(wf_stride(node->shape)), WF_VALUE(width), WF_VALUE(scores ? 1 : wf_stride(z)),
             WF_VALUE(scores ? wf_stride(z) : 1));
    wf_add_pass(p, op.pass, "attention %s %ux%u", scores ? "scores" : "mix", node->groups, width);
}

void wf_emit_gather(wf_planner *p, wf_node_id source, wf_node_id gather, int output) {
    wf_shape in = wf_node_at(p, source)->shape;
    const wf_node *node = wf_node_at(p, gather == WF_NO_NODE ? source : gather);
    uint32_t count = (uint32_t)wf_shape_elements(node->shape);
    wf_store indices = gather == WF_NO_NODE ? wf_open_store(p, source, WF_ROLE_OUTPUT_INDICES)
                                            : wf_open_store(p, gather, WF_ROLE_INDICES);
    wf_store_indices(p, &indices, in, gather == WF_NO_NODE ? NULL : node->indices, count);

    uint32_t stride = output < 0 ? wf_stride(node->shape) : count;
    wf_kernel_spec spec = {.name = "gather", .group = wf_plain_group(&p->caps)};
    wf_pass pass = {.kernel = wf_add_kernel(p, spec, 1, "TO_FLOAT=%d", output >= 0),
                    .grid = {stride, spec.group, 1},
                    .bytes = count * (wf_value_bytes(p) + (output < 0 ? wf_value_bytes(p) : 4.0)),
                    .constant_bytes = (double)indices.bytes};
    wf_arg x = wf_read_node(p, source);
    SET_ARGS(pass, x, indices.arg,
             output < 0 ? wf_write_node(p, gather) : (wf_arg){WF_ARG_OUTPUT, 0},
             {WF_ARG_PER_BATCH, output < 0 ? 0 : wf_outputs_before(p->graph, (uint32_t)output)},
             WF_VALUE(wf_stored_values(in)), WF_VALUE(count), WF_VALUE(stride));
    if (output < 0)
        wf_add_pass(p, pass, "gather %u", count);
    else
        wf_add_pass(p, pass, "output %s", p->graph->outputs[output].name);
}

void wf_emit_op(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    p->nodes[id].claimed = true;
    switch (node->op) {
    case WF_OP_ACTIVATION: emit_pointwise(p, id, OP_ACTIVATION, "activation"); break;
    case WF_OP_SCALE_BIAS: emit_pointwise(p, id, OP_SCALE_BIAS, "scale and bias"); break;
    case WF_OP_ADD: emit_pointwise(p, id, OP_ADD, "add"); break;
    case WF_OP_MASK: emit_pointwise(p, id, OP_MASK, "mask"); break;
    case WF_OP_CHANNEL_AFFINE:
        if (second_shape(p, node).channels == node->shape.channels)
            emit_pointwise(p, id, OP_SHIFT, "shift");
        else
            emit_pointwise(p, id, OP_GATE, "gate");
        break;
    case WF_OP_MEAN: emit_mean(p, id); break;
    case WF_OP_SOFTMAX: emit_softmax(p, id); break;
    case WF_OP_LAYER_NORM: emit_layer_norm(p, id); break;
    case WF_OP_SCORES:
    case WF_OP_MIX: emit_attention(p, id); break;
    case WF_OP_GATHER: wf_emit_gather(p, node->in[0], id, -1); break;
    case WF_OP_RMS_NORM:
    case WF_OP_LOG_SOFTMAX:
    case WF_OP_MUL:
    case WF_OP_MAX:
    case WF_OP_POOL:
    case WF_OP_MASKED_POOL:
    case WF_OP_CONCAT:
    case WF_OP_SLICE:
    case WF_OP_FLATTEN: wf_refuse(p, WF_UNSUPPORTED, "operation %d has no kernel", node->op); break;
    case WF_OP_INPUT: /* expanded when a pass first reads it */
    case WF_OP_CONV:
    case WF_OP_DENSE: break;
    }
}
