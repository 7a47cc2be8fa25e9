/* Operations that no convolution has absorbed, one pass each. */
#include "plan/families/direct.h"
#include "plan/families/ports.h"

#include "ops/pointwise.h"
#include "ops/pooling.h"

/* The tensors of a pass that reads the operands of one node and writes `result`, with its costs. */
typedef struct op_start {
    wf_arg x, z, y;
    wf_pass pass;
} op_start;

static op_start start_op(wf_planner *p, wf_node_id id, wf_node_id result) {
    const wf_node *node = wf_node_at(p, id);
    op_start op = {.pass = {.flops = (double)wf_node_flops(p->graph, node),
                            .bytes = wf_stored_bytes(p, wf_input_shape(p, id)) +
                                     wf_stored_bytes(p, wf_shape_at(p, node->in[1])) +
                                     wf_stored_bytes(p, node->shape)}};
    op.x = wf_read_node(p, node->in[0]);
    op.z = wf_read_node(p, node->in[1]);
    op.y = wf_write_node(p, result);
    return op;
}

static void emit_pointwise(wf_planner *p, wf_node_id id, uint32_t kind, const char *name) {
    const wf_node *node = wf_node_at(p, id);
    wf_shape z = wf_shape_at(p, node->in[1]);
    op_start op = start_op(p, id, id);
    op.pass.kernel = wf_add_plain_kernel(p, "pointwise");
    op.pass.grid = (wf_grid){wf_stored_values(node->shape), wf_plain_group(&p->caps), 1, 0};
    WF_ADD_ARGS(&op.pass, op.x, op.z,
                kind == OP_SCALE_BIAS ? wf_scale_bias_constant(p, id) : WF_NO_BUFFER, op.y);
    WF_ADD_VALUES(&op.pass, kind, node->activation, node->shape.channels, z.channels,
                  wf_shape_points(z), wf_shape_points(node->shape));
    wf_add_pass(p, op.pass, "%s %u", name, node->shape.channels);
}

static void emit_splice(wf_planner *p, wf_node_id id, const char *name) {
    const wf_node *node = wf_node_at(p, id);
    wf_shape z = wf_shape_at(p, node->in[1]), y = node->shape;
    op_start op = start_op(p, id, id);
    op.pass.kernel = wf_add_plain_kernel(p, "splice");
    op.pass.grid = (wf_grid){wf_stored_values(y) / 4, wf_plain_group(&p->caps), 1, 0};
    WF_ADD_ARGS(&op.pass, op.x, op.z, op.y);
    WF_ADD_VALUES(&op.pass, node->first, y.channels - z.channels, y.channels,
                  wf_stride(wf_input_shape(p, id)), wf_stride(z), wf_stride(y), wf_shape_points(y));
    wf_add_pass(p, op.pass, "%s %u", name, y.channels);
}

static void emit_pool(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    wf_shape in = wf_input_shape(p, id), out = node->shape;
    wf_kernel_spec spec = {.name = "pool", .group = wf_plain_group(&p->caps)};
    op_start op = start_op(p, id, id);
    op.pass.kernel = wf_add_kernel(p, spec, 1, "%s", wf_window_defines(node->window).text);
    op.pass.grid = (wf_grid){wf_stored_values(out) / 2, spec.group, 1, 0};
    WF_ADD_ARGS(&op.pass, op.x, op.y);
    WF_ADD_VALUES(&op.pass, node->pooling, wf_stride(out) / 2, in.height, in.width, out.width,
                  wf_shape_points(out));
    wf_add_pass(p, op.pass, "%s pool %ux%u %u", node->pooling == WF_POOL_MAX ? "max" : "mean",
                node->window.down.size, node->window.across.size, out.channels);
}

/* Pools the operands of a node over the board, and returns the vector. */
static wf_arg emit_reduce(wf_planner *p, wf_node_id id, uint32_t pooling, uint32_t outputs,
                          const char *name) {
    const wf_node *node = wf_node_at(p, id);
    wf_shape in = wf_input_shape(p, id), out = {outputs, 1, 1};
    /* A large board has work for many groups of few channels. */
    uint32_t lanes = wf_shape_points(in) > 128 ? 4 : 16;
    wf_pass pass = {.kernel = wf_add_plain_kernel(p, "reduce"),
                    .grid = {1, 1, wf_ceil_div(wf_stride(in), 4 * lanes), 0},
                    .bytes = wf_stored_bytes(p, in) + wf_stored_bytes(p, out)};
    wf_arg x = wf_read_node(p, node->in[0]), mask = wf_read_node(p, node->in[1]);
    wf_arg y = wf_new_tensor(p, (size_t)wf_stored_bytes(p, out) * p->plan.max_batch);
    wf_add_arg(&pass, x);
    wf_add_arg(&pass, mask);
    wf_add_arg(&pass, y);
    WF_ADD_VALUES(&pass, pooling, lanes, in.channels, outputs, wf_shape_points(in));
    wf_add_pass(p, pass, "%s %u", name, in.channels);
    return y;
}

static void emit_global_pool(wf_planner *p, wf_node_id id, wf_pooling pooling, const char *name) {
    p->nodes[id].tensor =
        emit_reduce(p, id, pooling, wf_node_at(p, id)->shape.channels, name).value;
}

/* The work-items that share a row of `width` values in lanes.h: more where rows are few. */
static uint32_t lanes_for(const wf_planner *p, uint32_t width, uint32_t rows) {
    uint32_t lanes = 1, most = rows > 16 ? 16 : wf_plain_group(&p->caps);
    while (lanes < most && 4 * lanes < width)
        lanes *= 2;
    return lanes;
}

static void emit_softmax(wf_planner *p, wf_node_id id, bool logarithm) {
    const wf_node *node = wf_node_at(p, id);
    uint32_t points = wf_shape_points(node->shape), width = node->shape.channels / node->groups;
    uint32_t runs = points * node->groups, lanes = lanes_for(p, width, runs);
    op_start op = start_op(p, id, id);
    op.pass.kernel = wf_add_plain_kernel(p, "softmax");
    op.pass.grid = (wf_grid){runs, wf_plain_group(&p->caps) / lanes, 1, 0};
    WF_ADD_ARGS(&op.pass, op.x, op.y);
    WF_ADD_VALUES(&op.pass, logarithm, lanes, width, node->groups, wf_stride(node->shape), points);
    wf_add_pass(p, op.pass, "%ssoftmax %u", logarithm ? "log " : "", width);
}

static void emit_statistic(wf_planner *p, wf_node_id id) {
    static const char *const names[] = {"sum", "mean", "maximum", "product", "rms", "deviation"};
    const wf_node *node = wf_node_at(p, id);
    wf_shape in = wf_input_shape(p, id);
    uint32_t points = wf_shape_points(node->shape), runs = points * node->groups;
    uint32_t width = in.channels / node->groups, span = wf_shape_points(in) / points;
    uint32_t lanes = node->statistic == WF_PRODUCT ? 1 : lanes_for(p, width * span, runs);
    op_start op = start_op(p, id, id);
    op.pass.kernel = wf_add_plain_kernel(p, "statistic");
    op.pass.grid = (wf_grid){runs, wf_plain_group(&p->caps) / lanes, 1, 0};
    WF_ADD_ARGS(&op.pass, op.x, op.y);
    WF_ADD_VALUES(&op.pass, node->statistic, lanes, width, node->groups, span, points);
    wf_add_pass(p, op.pass, "%s of %ux%u", names[node->statistic], width, span);
}

static void emit_norm(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    uint32_t points = wf_shape_points(node->shape), channels = node->shape.channels;
    /* A CPU's work-items run one after another, so each should stay with one point. */
    uint32_t lanes = p->cpu_vector ? 1 : lanes_for(p, channels / 2, points);
    bool centred = node->op == WF_OP_LAYER_NORM;
    wf_layer layer = wf_match_layer(p, id, WF_TAKE_ACT | WF_TAKE_MASK);
    wf_claim_layer(p, &layer);
    wf_arg sizes = WF_NO_BUFFER;
    if (node->in[1] != WF_NO_NODE)
        sizes = emit_reduce(p, id, POOL_ROOT_MEAN_SQUARE, channels, "root mean square");
    op_start op = start_op(p, id, layer.result);
    op.pass.kernel = wf_add_kernel(p, wf_plain_spec(p, "channel_norm"), 1, "ACT=%d", layer.act);
    op.pass.grid = (wf_grid){points, wf_plain_group(&p->caps) / lanes, 1, 0};
    wf_arg mask = wf_read_node(p, layer.mask);
    WF_ADD_ARGS(&op.pass, op.x, wf_scale_bias_constant(p, id), sizes, mask, op.y);
    WF_ADD_VALUES(&op.pass, wf_float_bits(node->scalar), centred, lanes, channels,
                  wf_stride(node->shape), points);
    wf_add_pass(p, op.pass, "%s norm %u", centred ? "layer" : "rms", channels);
}

static void emit_matmul(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    wf_shape z = wf_shape_at(p, node->in[1]);
    bool scores = node->op == WF_OP_SCORES;
    uint32_t points = wf_shape_points(z), width = z.channels / node->groups;
    uint32_t columns = scores ? points : width;
    wf_panels s = wf_square_panels(p);
    op_start op = start_op(p, id, id);
    op.pass.kernel = wf_add_panels_kernel(p, "matmul", s, "");
    op.pass.grid = (wf_grid){
        1, 1, node->groups * wf_ceil_div(points, s.rows) * wf_ceil_div(columns, s.columns), 0};
    WF_ADD_ARGS(&op.pass, op.x, op.z, op.y);
    WF_ADD_VALUES(&op.pass, wf_float_bits(scores ? node->scalar : 1), points, node->groups,
                  scores ? width : points, columns, wf_stride(wf_input_shape(p, id)), wf_stride(z),
                  wf_stride(node->shape), width, scores ? 1 : wf_stride(z),
                  scores ? wf_stride(z) : 1);
    wf_add_pass(p, op.pass, "attention %s %ux%u", scores ? "scores" : "mix", node->groups, width);
}

static void emit(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    switch (node->op) {
    case WF_OP_ACTIVATION: emit_pointwise(p, id, OP_ACTIVATION, "activation"); break;
    case WF_OP_SCALE_BIAS: emit_pointwise(p, id, OP_SCALE_BIAS, "scale and bias"); break;
    case WF_OP_ADD: emit_pointwise(p, id, OP_ADD, "add"); break;
    case WF_OP_MASK: emit_pointwise(p, id, OP_MASK, "mask"); break;
    case WF_OP_CHANNEL_AFFINE:
        if (wf_shape_at(p, node->in[1]).channels == node->shape.channels)
            emit_pointwise(p, id, OP_ADD, "shift");
        else
            emit_pointwise(p, id, OP_GATE, "gate");
        break;
    case WF_OP_MUL: emit_pointwise(p, id, OP_MUL, "multiply"); break;
    case WF_OP_CONCAT: emit_splice(p, id, "concatenate"); break;
    case WF_OP_SLICE: emit_splice(p, id, "slice"); break;
    case WF_OP_POOL: emit_pool(p, id); break;
    case WF_OP_MEAN: emit_global_pool(p, id, WF_POOL_MEAN, "mean"); break;
    case WF_OP_MAX: emit_global_pool(p, id, WF_POOL_MAX, "maximum"); break;
    case WF_OP_MASKED_POOL: emit_global_pool(p, id, node->pooling, "masked pool"); break;
    case WF_OP_STATISTIC: emit_statistic(p, id); break;
    case WF_OP_SOFTMAX: emit_softmax(p, id, false); break;
    case WF_OP_LOG_SOFTMAX: emit_softmax(p, id, true); break;
    case WF_OP_LAYER_NORM:
    case WF_OP_RMS_NORM: emit_norm(p, id); break;
    case WF_OP_SCORES:
    case WF_OP_MIX: emit_matmul(p, id); break;
    case WF_OP_GATHER:
    case WF_OP_FLATTEN: wf_emit_gather(p, id); break;
    case WF_OP_INPUT: p->nodes[id].offer.make_tensor = wf_expand_input; break;
    case WF_OP_ATTENTION:
    case WF_OP_CONSTANT:
    case WF_OP_FUNCTION:
    case WF_OP_POINT_AFFINE:
    case WF_OP_DEPTHWISE:
    case WF_OP_PICK:
    case WF_OP_CONV:
    case WF_OP_DENSE: break;
    }
}

static bool supports(const wf_planner *p, wf_node_id id) {
    return wf_choose_algorithm(p, id) == WF_ALGORITHM_AUTO;
}

const wf_family wf_ops_family = {
    "ops",
    " channel_norm gather input matmul output pick pointwise pool reduce softmax splice statistic ",
    WF_ON_ANY,
    supports,
    emit,
    NULL};
