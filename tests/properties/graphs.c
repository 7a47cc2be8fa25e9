#include "properties/maker.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_TOKENS 81

typedef wf_node_id (*step_fn)(maker *m, wf_node_id x);

static uint32_t some_width(maker *m) {
    return chance(m->d, 70) ? m->width : random_count(m->d, m->limits.channels);
}

/* x, or a projection of it if its square of weights would be large. */
static wf_node_id narrowed(maker *m, wf_node_id x) {
    return shape_of(m, x).channels > m->limits.channels ? make_conv(m, x, 1, m->width) : x;
}

/* An earlier node on the same board, with `channels` unless that is 0. It may be x. */
static wf_node_id partner(maker *m, wf_node_id x, uint32_t channels) {
    wf_shape shape = shape_of(m, x);
    wf_node_id chosen = x;
    for (wf_node_id id = 0, seen = 0; id < m->graph.node_count; id++) {
        wf_shape other = shape_of(m, id);
        if (other.height == shape.height && other.width == shape.width &&
            (!channels || other.channels == channels) && roll(m->d, (uint32_t)++seen) == 0)
            chosen = id;
    }
    return chosen;
}

/* ---- Blocks ---- */

static wf_node_id shifted(maker *m, wf_node_id x, wf_node_id source, uint32_t runs) {
    wf_node_id terms = make_dense(m, source, runs * shape_of(m, x).channels);
    return sized(m, wf_graph_channel_affine(&m->graph, x, terms), hypotf(m->sizes[x], 1));
}

static wf_node_id squeeze_excite(maker *m, wf_node_id x) {
    wf_node_id mean = sized(m, wf_graph_mean(&m->graph, x), 0.5f * m->sizes[x]);
    uint32_t widest = chance(m->d, 85) ? 1 + m->limits.channels / 8 : m->limits.channels;
    wf_node_id hidden = make_activation(m, make_dense(m, mean, random_count(m->d, widest)));
    return shifted(m, x, hidden, one_of(m->d, 2, 2, 2, 2, 2, 1));
}

static wf_node_id residual(maker *m, wf_node_id x) {
    x = narrowed(m, x);
    uint32_t channels = shape_of(m, x).channels;
    wf_node_id y = x;
    for (uint32_t inner = one_of(m->d, 0, 1, 1, 1, 1, 1, 2); inner; inner--)
        y = make_activation(m, make_conv(m, y, 3, some_width(m)));
    y = make_conv(m, y, 3, channels);
    if (chance(m->d, 50))
        y = squeeze_excite(m, y);
    y = make_add(m, y, chance(m->d, 85) ? x : partner(m, x, channels));
    return chance(m->d, 90) ? make_activation(m, y) : y;
}

static wf_node_id preactivated(maker *m, wf_node_id x) {
    x = make_activation(m, make_scale_bias(m, x));
    return chance(m->d, 75) ? make_masked(m, x) : x;
}

static wf_node_id preactivation(maker *m, wf_node_id x) {
    x = narrowed(m, x);
    wf_node_id start = preactivated(m, x), side = WF_NO_NODE;
    if (chance(m->d, 30))
        side = make_pooled(m, preactivated(m, make_conv(m, start, 3, 1 + m->width / 4)));
    wf_node_id y = make_conv(m, start, 3, some_width(m));
    if (side != WF_NO_NODE)
        y = shifted(m, y, side, 1);
    return make_add(m, x, make_conv(m, preactivated(m, y), 3, shape_of(m, x).channels));
}

static wf_node_id bottleneck(maker *m, wf_node_id x) {
    x = narrowed(m, x);
    wf_node_id y = preactivated(m, x);
    y = preactivation(m, make_conv(m, y, 1, some_width(m)));
    return make_add(m, x, make_conv(m, preactivated(m, y), 1, shape_of(m, x).channels));
}

static wf_node_id attention(maker *m, wf_node_id x) {
    if (wf_shape_points(shape_of(m, x)) > MAX_TOKENS)
        return x;
    uint32_t heads = between(m->d, 1, 3), depth = random_count(m->d, 1 + m->limits.channels / 3);
    wf_node_id queries = make_conv(m, x, 1, heads * depth);
    wf_node_id keys = chance(m->d, 80) ? make_conv(m, x, 1, heads * depth) : queries;
    float scale = queries == keys ? 1 / (float)depth : 0.7f / sqrtf((float)depth);
    wf_node_id scores = sized(m, wf_graph_scores(&m->graph, queries, keys, heads, scale), 1);
    scores = sized(m, wf_graph_softmax(&m->graph, scores, heads), 1);
    wf_node_id values = make_conv(m, x, 1, heads * between(m->d, 1, 20));
    return sized(m, wf_graph_mix(&m->graph, scores, values, heads), 1);
}

/* With its norms after the sums, as lc0 has them, or before the branches, as KataGo does. */
static wf_node_id encoder(maker *m, wf_node_id x) {
    if (wf_shape_points(shape_of(m, x)) > 19 * 19)
        return x;
    x = narrowed(m, x);
    bool before = chance(m->d, 50);
    uint32_t channels = shape_of(m, x).channels, hidden = some_width(m);
    x = make_add(m, make_conv(m, make_attention(m, before ? make_norm(m, x) : x), 1, channels), x);
    wf_node_id normed = make_norm(m, x), y = make_activation(m, make_conv(m, normed, 1, hidden));
    if (before)
        y = sized(m, wf_graph_mul(&m->graph, y, make_conv(m, normed, 1, hidden)), 1);
    x = make_add(m, make_conv(m, y, 1, channels), before ? x : normed);
    return before ? x : make_norm(m, x);
}

/* ---- Single operations ---- */

static wf_node_id convolve(maker *m, wf_node_id x) {
    x = narrowed(m, x);
    uint32_t outputs = some_width(m), size = one_of(m->d, 0, 1, 1, 3, 3, 3, 5);
    return size ? make_conv(m, x, size, outputs)
                : make_window_conv(m, x, random_window(m->d, shape_of(m, x)), outputs);
}

static wf_node_id dense(maker *m, wf_node_id x) {
    bool large = wf_shape_elements(shape_of(m, x)) > 4096;
    return make_dense(m, x, random_count(m->d, large ? 20 : m->limits.channels));
}

static wf_node_id add(maker *m, wf_node_id x) {
    return make_add(m, x, partner(m, x, shape_of(m, x).channels));
}

/* The factor is bounded, so that products of products have no long tails. */
static wf_node_id multiply(maker *m, wf_node_id x) {
    x = narrowed(m, x);
    uint32_t channels = chance(m->d, 70) ? shape_of(m, x).channels : 1;
    wf_node_id z = chance(m->d, 50) ? make_conv(m, x, 1, channels)
                                    : make_dense(m, make_pooled(m, x), channels);
    z = sized(m, wf_graph_activation(&m->graph, z, WF_ACT_TANH), 1);
    return sized(m, wf_graph_mul(&m->graph, x, z), m->sizes[x]);
}

static wf_node_id pooled_bias(maker *m, wf_node_id x) {
    x = narrowed(m, x);
    wf_node_id source = make_pooled(m, narrowed(m, partner(m, x, 0)));
    return shifted(m, x, source, between(m->d, 1, 2));
}

static wf_node_id softmax(maker *m, wf_node_id x) {
    uint32_t channels = shape_of(m, x).channels, groups = between(m->d, 1, 4);
    groups = channels % groups ? 1 : groups;
    if (chance(m->d, 60))
        return sized(m, wf_graph_softmax(&m->graph, x, groups), 0.7f);
    return sized(m, wf_graph_log_softmax(&m->graph, x, groups),
                 m->sizes[x] + logf((float)channels));
}

static wf_node_id pool(maker *m, wf_node_id x) {
    wf_window window = random_window(m->d, shape_of(m, x));
    wf_pooling pooling = between(m->d, WF_POOL_MAX, WF_POOL_PADDED_MEAN);
    return sized(m, wf_graph_pool(&m->graph, x, window, pooling), 1.3f * m->sizes[x]);
}

static wf_node_id concatenate(maker *m, wf_node_id x) {
    wf_node_id z = partner(m, x, 0);
    return sized(m, wf_graph_concat(&m->graph, x, z), fmaxf(m->sizes[x], m->sizes[z]));
}

static wf_node_id slice(maker *m, wf_node_id x) {
    uint32_t channels = shape_of(m, x).channels, count = random_count(m->d, channels);
    return sized(m, wf_graph_slice(&m->graph, x, roll(m->d, channels - count + 1), count),
                 m->sizes[x]);
}

static wf_node_id flatten(maker *m, wf_node_id x) {
    x = make_conv(m, x, 1, between(m->d, 1, 6));
    wf_node_id z = chance(m->d, 50) ? sized(m, wf_graph_max(&m->graph, x), 2) : WF_NO_NODE;
    return sized(m, wf_graph_flatten(&m->graph, x, z), 1);
}

static wf_node_id any_step(maker *m, wf_node_id x) {
    static const step_fn steps[] = {
        residual,        preactivation,   attention, convolve,         convolve,
        convolve,        dense,           add,       make_activation,  multiply,
        pooled_bias,     softmax,         pool,      concatenate,      slice,
        make_scale_bias, flatten,         make_norm, make_gather,      make_masked,
        make_pooled,     make_activation, encoder,   make_point_affine};
    step_fn step;
    do
        step = steps[roll(m->d, WF_COUNT(steps))];
    while (m->post_activated && (step == preactivation || step == make_scale_bias));
    return step(m, x);
}

/* ---- Outputs ---- */

static wf_node_id value_head(maker *m, wf_node_id x) {
    x = make_activation(m, make_conv(m, x, 1, random_count(m->d, 1 + m->limits.channels / 6)));
    x = make_activation(m, make_dense(m, x, random_count(m->d, m->limits.channels)));
    x = make_dense(m, x, between(m->d, 1, 9));
    uint32_t epilogue = roll(m->d, 3);
    return epilogue == 0 ? x : epilogue == 1 ? softmax(m, x) : make_activation(m, x);
}

static wf_node_id policy_head(maker *m, wf_node_id x) {
    return make_gather(m, chance(m->d, 50) ? convolve(m, x) : x);
}

static wf_node_id earlier_node(maker *m, wf_node_id x) {
    return (wf_node_id)roll(m->d, (uint32_t)x + 1);
}

static void add_output(maker *m, wf_node_id x) {
    char name[16];
    snprintf(name, sizeof name, "y%u", m->graph.output_count);
    uint32_t first = between(m->d, 1, 4), rank = between(m->d, 2, 3);
    if (chance(m->d, 20) && wf_shape_elements(shape_of(m, x)) % first == 0)
        wf_graph_output_as(&m->graph, name, x, rank, (uint32_t[]){first, 0, 1});
    else
        wf_graph_output(&m->graph, name, x);
}

static void add_outputs(maker *m, wf_node_id x) {
    static const step_fn heads[] = {value_head, value_head, policy_head, earlier_node, any_step};
    uint32_t count =
        between(m->d, 1, chance(m->d, 85) ? (m->limits.outputs + 1) / 2 : m->limits.outputs);
    add_output(m, chance(m->d, 60) ? x : policy_head(m, x));
    while (m->graph.output_count < count) {
        wf_node_id source = chance(m->d, 80) ? x : partner(m, x, 0);
        add_output(m, heads[roll(m->d, WF_COUNT(heads))](m, source));
    }
}

/* ---- Whole graphs ---- */

static wf_shape random_board(dice *d, uint32_t side, uint32_t percent_chess) {
    wf_shape board = {1, 8, 8};
    if (chance(d, percent_chess))
        return board;
    if (chance(d, 30) && side >= 19) {
        board.height = board.width = one_of(d, 9, 13, 19);
    } else {
        board.height = between(d, 1, side);
        board.width = between(d, 1, board.height < 7 && chance(d, 40) ? 4 * side : side);
    }
    return board;
}

static wf_node_id stem(maker *m, wf_shape shape) {
    bool bare = chance(m->d, 15);
    shape.channels = bare ? m->width : random_count(m->d, 1 + m->limits.channels / 2);
    wf_node_id x = make_input(m, "planes", shape);
    if (bare)
        return x;
    x = make_conv(m, x, one_of(m->d, 3, 3, 3, 3, 1, 5), m->width);
    if (chance(m->d, m->post_activated ? 10 : 50))
        x = shifted(m, x, make_input(m, "globals", (wf_shape){between(m->d, 1, 20), 1, 1}), 1);
    return m->post_activated ? make_activation(m, x) : x;
}

/* The trunk goes on from a board. A vector is fed back into it, or now and then left unused. */
static wf_node_id trunk(maker *m, wf_node_id x) {
    uint32_t percent_odd = one_of(m->d, 0, 25, 25, 100);
    for (uint32_t left = between(m->d, 1, m->limits.steps); left; left--) {
        step_fn block = m->limits.transformer ? encoder
                        : m->post_activated   ? residual
                        : chance(m->d, 70)    ? preactivation
                                              : bottleneck;
        wf_node_id y = chance(m->d, percent_odd) ? any_step(m, x) : block(m, x);
        if (wf_shape_points(shape_of(m, y)) > 1 || chance(m->d, 25))
            x = y;
        else if (chance(m->d, 90))
            x = shifted(m, narrowed(m, x), y, 1);
    }
    return x;
}

wf_model *random_graph(dice *theme, dice *d, graph_limits limits) {
    maker m = {.d = d, .limits = limits};
    m.act = chance(theme, 85) ? one_of(theme, WF_ACT_RELU, WF_ACT_RELU, WF_ACT_MISH)
                              : between(theme, WF_ACT_RELU, WF_ACT_SOFTPLUS);
    m.width = random_count(theme, chance(theme, 70) ? (limits.channels + 1) / 2 : limits.channels);
    if (limits.transformer && chance(theme, 70))
        m.width = wf_round_up(m.width, 32);
    m.post_activated = chance(theme, 55);
    wf_shape board = random_board(theme, limits.side, m.post_activated ? 70 : 15);
    add_outputs(&m, trunk(&m, stem(&m, board)));

    wf_model *model = NULL;
    wf_error err;
    if (wf_model_from_graph(&m.graph, &(wf_model_info){.format = "test", .description = "random"},
                            &model, &err) != WF_OK) {
        fprintf(stderr, "cannot finish a graph: %s\n", err.message);
        abort();
    }
    return model;
}
