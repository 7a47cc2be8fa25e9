/* Pooling, over windows and over whole boards. */
#include "plan/planner.h"

void wf_emit_pool(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    wf_shape in = wf_input_shape(p, id), out = node->shape;
    wf_kernel_spec spec = {.name = "pool", .group = wf_plain_group(&p->caps)};
    wf_op_start op = wf_start_op(p, id, id);
    op.pass.kernel = wf_add_kernel(p, spec, 1, "%s", wf_window_defines(node->window).text);
    op.pass.grid = (wf_grid){wf_stored_values(out) / 2, spec.group, 1};
    WF_ADD_ARGS(&op.pass, op.x, op.y);
    WF_ADD_VALUES(&op.pass, node->pooling, wf_stride(out) / 2, in.height, in.width, out.width,
                  wf_shape_points(out));
    wf_add_pass(p, op.pass, "%s pool %ux%u %u", node->pooling == WF_POOL_MAX ? "max" : "mean",
                node->window.down.size, node->window.across.size, out.channels);
}

wf_arg wf_emit_reduce(wf_planner *p, wf_node_id id, uint32_t pooling, uint32_t outputs,
                      const char *name) {
    const wf_node *node = wf_node_at(p, id);
    wf_shape in = wf_input_shape(p, id), out = {outputs, 1, 1};
    /* A large board has work for many groups of few channels. */
    uint32_t lanes = wf_shape_points(in) > 128 ? 4 : 16;
    wf_pass pass = {.kernel = wf_add_plain_kernel(p, "reduce"),
                    .grid = {1, 1, wf_ceil_div(wf_stride(in), 4 * lanes)},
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
