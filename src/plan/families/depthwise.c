/* Convolutions of each channel by itself, by depthwise.cl. */
#include "plan/families/families.h"

#define STRIP 4
#define MOST_UNROLLED 9 /* taps */

/* The weights are [channels][taps], as those of one output of an ordinary convolution are. */
static wf_arg weights_constant(wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    wf_store store = wf_open_store(p, id, WF_ROLE_MATRIX);
    wf_store_by_point(p, &store, node->weights.data, node->shape.channels,
                      wf_window_taps(node->window), p->schedule->half);
    return store.arg;
}

static void emit(wf_planner *p, wf_node_id id) {
    wf_layer layer = wf_match_layer(p, id, WF_TAKE_ALL & ~WF_TAKE_SE);
    wf_claim_layer(p, &layer);
    const wf_node *node = wf_node_at(p, id);
    wf_shape in = wf_input_shape(p, id), out = node->shape;
    wf_window window = node->window;
    uint32_t epilogue = 2 * layer.act + (layer.scale_bias != WF_NO_NODE);
    uint32_t runs = wf_stride(out) * wf_value_bytes(p) / 16;
    wf_kernel_spec spec = {.name = "depthwise", .group = wf_plain_group(&p->caps) > 64 ? 128 : 64};
    wf_pass pass = {.kernel = wf_add_kernel(
                        p, spec, 1, "STRIP=%d ROWS_AT_ONCE=%u TAPS_AT_ONCE=%u EPILOGUE=%u %s",
                        STRIP, wf_window_taps(window) <= MOST_UNROLLED ? window.down.size : 1,
                        window.across.size <= MOST_UNROLLED ? window.across.size : 1, epilogue,
                        wf_window_defines(window).text),
                    .grid = {runs * out.height * wf_ceil_div(out.width, STRIP), spec.group, 1, 0},
                    .flops = (double)wf_node_flops(p->graph, node),
                    .bytes = wf_stored_bytes(p, in),
                    .constant_bytes = (double)node->weights.count * wf_value_bytes(p)};
    wf_add_arg(&pass, wf_read_node(p, node->in[0]));
    wf_add_arg(&pass, weights_constant(p, id));
    wf_add_arg(&pass, wf_terms_constant(p, id, layer.scale_bias));
    wf_add_epilogue(p, &pass, &layer, true);
    WF_ADD_VALUES(&pass, wf_stride(out), epilogue, wf_stride(in), in.height, in.width, out.width,
                  wf_shape_points(out));
    wf_add_pass(p, pass, "depthwise %ux%u %u%s", window.down.size, window.across.size, out.channels,
                wf_epilogue_words(&layer).text);
}

static bool supports(const wf_planner *p, wf_node_id id) {
    return wf_node_at(p, id)->op == WF_OP_DEPTHWISE;
}

const wf_family wf_depthwise_family = {"depthwise", " depthwise ", WF_ON_ANY, supports, emit, NULL};
