/* KataGo's attention and feed-forward blocks. The planner recognises these sequences of nodes.
 *
 * Only the keys are masked. That keeps the board from the points off it, whose values the norm that
 * ends the stream removes. */
#include "formats/katago/layers.h"

#include <math.h>

static wf_node_id norm(wf_katago *k, wf_node_id x) {
    wf_katago_rms rms = wf_katago_block_norm(&k->tokens);
    wf_katago_check_inputs(k, &rms.terms, wf_katago_width(k, x));
    return wf_graph_rms_norm(&k->graph, x, WF_NO_NODE, rms.terms.weights, rms.terms.bias,
                             rms.epsilon);
}

/* Reads a matrix that acts on each point. */
static wf_katago_layer read_pointwise(wf_katago *k, uint64_t outputs) {
    wf_katago_layer layer = wf_katago_matrix(&k->tokens);
    layer.window = wf_square_window(1, 1, 0);
    if (layer.outputs != outputs)
        wf_tokens_fail(&k->tokens, WF_INVALID, "layer '%s' makes %u channels instead of %llu",
                       layer.name, layer.outputs, (unsigned long long)outputs);
    return layer;
}

static wf_node_id pointwise(wf_katago *k, wf_node_id x, uint64_t outputs) {
    return wf_katago_product(k, x, read_pointwise(k, outputs));
}

wf_node_id wf_katago_attention(wf_katago *k, wf_node_id x) {
    wf_tokens *t = &k->tokens;
    uint32_t heads = wf_katago_size(t), groups = wf_katago_size(t);
    uint32_t key_width = wf_katago_size(t), value_width = wf_katago_size(t);
    bool rope = wf_tokens_whole(t), learned = wf_tokens_whole(t);
    if (heads % groups != 0)
        wf_tokens_fail(t, WF_INVALID, "%u heads cannot share %u heads of keys and values", heads,
                       groups);
    if (rope && key_width % 2 != 0)
        wf_tokens_fail(t, WF_INVALID, "RoPE needs heads of even width, not %u", key_width);

    wf_node_id y = norm(k, x);
    wf_node_id in[WF_MAX_OPERANDS] = {[WF_SCORE_BIAS] = WF_NO_NODE, [WF_KEY_MASK] = k->mask};
    in[WF_QUERIES] = pointwise(k, y, (uint64_t)heads * key_width);
    in[WF_KEYS] = pointwise(k, y, (uint64_t)groups * key_width);
    in[WF_VALUES] = pointwise(k, y, (uint64_t)groups * value_width);
    wf_katago_layer merge = read_pointwise(k, wf_katago_width(k, x));
    wf_array rotary = rope ? wf_katago_frequencies(t, learned, groups, key_width) : (wf_array){0};
    y = wf_graph_attention(&k->graph, in, heads, (float)(1 / sqrt(key_width)), 1, rotary);
    return wf_katago_product(k, y, merge);
}

wf_node_id wf_katago_feed_forward(wf_katago *k, wf_node_id x) {
    wf_tokens *t = &k->tokens;
    uint32_t channels = wf_katago_size(t), hidden = wf_katago_size(t);
    if (channels != wf_katago_width(k, x))
        wf_tokens_fail(t, WF_INVALID, "it takes %u channels, but gets %u", channels,
                       wf_katago_width(k, x));
    if (!wf_tokens_whole(t))
        wf_tokens_fail(t, WF_UNSUPPORTED, "it has no gate, which KataGo does not run either");

    wf_node_id y = norm(k, x);
    wf_node_id first = wf_graph_activation(&k->graph, pointwise(k, y, hidden), WF_ACT_SILU);
    y = wf_graph_mul(&k->graph, first, pointwise(k, y, hidden));
    return pointwise(k, y, channels);
}
