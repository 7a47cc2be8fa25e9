/* Seeded lc0 towers. */
#include "base/random.h"
#include "chess/planes.h"
#include "formats/random/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define POLICY_PLANES 80
#define VALUE_PLANES 32
#define MOVES_LEFT_PLANES 8
#define HEAD_HIDDEN 128

#define SAMPLES 1024         /* values that stand in for a tensor's distribution */
#define TAPS_ON_BOARD 7.5625 /* of a 3x3 window, on average over 8x8: (22 / 8)^2 */
#define FEEDBACK 1.0f        /* deviations by which a branch is lowered if the tower doubles */

typedef struct generator {
    wf_draws draws;
    size_t filters;
    wf_activation activation;
    double hidden_variance; /* of the activation of a standard normal */
    double tower[SAMPLES];  /* distributed like the output of the blocks made so far */
} generator;

/* Close to a standard normal: the sum of twelve uniform numbers. */
static double next_normal(generator *g) {
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += (double)(wf_next_bits(&g->draws.state) >> 11) * 0x1p-53;
    return sum;
}

/* ---- A scalar model of the tower ---- */

static double activate(const generator *g, double x) {
    return g->activation == WF_ACT_MISH ? x * tanh(log1p(exp(x))) : fmax(x, 0);
}

static double mean_square(const double *values) {
    double sum = 0;
    for (size_t i = 0; i < SAMPLES; i++)
        sum += values[i] * values[i];
    return sum / SAMPLES;
}

static double level(const double *values) {
    double sum = 0;
    for (size_t i = 0; i < SAMPLES; i++)
        sum += values[i];
    return sum / SAMPLES;
}

static double variance(const double *values) {
    return mean_square(values) - level(values) * level(values);
}

static void sample_activations(generator *g, double deviation, double *values) {
    for (size_t i = 0; i < SAMPLES; i++)
        values[i] = activate(g, deviation * next_normal(g));
}

/* Finds by bisection how strong a block's branch must be to bring the tower's mean square to
 * `goal`, and applies that block to the model. */
static double advance_tower(generator *g, double goal) {
    double branch[SAMPLES], next[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++)
        branch[i] = next_normal(g);
    double weak = 0.02, strong = 2, deviation = 0;
    for (int step = 0; step < 10; step++) {
        deviation = (weak + strong) / 2;
        for (size_t i = 0; i < SAMPLES; i++)
            next[i] = activate(g, g->tower[i] + deviation * branch[i]);
        if (mean_square(next) < goal)
            weak = deviation;
        else
            strong = deviation;
    }
    memcpy(g->tower, next, sizeof next);
    return deviation;
}

/* ---- Layers ---- */

/* Turns `filters` channels of the given variance into outputs of the given mean and deviation. */
static wf_lc0_layer random_conv(generator *g, size_t outputs, size_t taps, double input_variance,
                                double mean, double deviation) {
    double terms = fmax((double)g->filters - 1, 1) * (taps == 9 ? TAPS_ON_BOARD : 1);
    wf_lc0_layer layer = {0};
    layer.weights = wf_random_array(&g->draws, outputs * g->filters * taps, 0,
                                    deviation / sqrt(terms * input_variance));
    layer.bias = wf_random_array(&g->draws, outputs, mean, 0.15 * deviation);
    wf_cancel_shared_level(layer.weights, g->filters, taps);
    return layer;
}

static wf_lc0_layer random_input_conv(generator *g) {
    wf_lc0_layer layer = {0};
    layer.weights = wf_random_array(&g->draws, g->filters * WF_CHESS_PLANES * 9, 0, 0.3);
    layer.bias = wf_random_array(&g->draws, g->filters, 0, 0.2);
    for (size_t i = 0; i < layer.weights.count; i++)
        layer.weights.data[i] *= wf_plane_strength(i / 9 % WF_CHESS_PLANES);
    return layer;
}

static void scale_second_half(wf_array array, double factor) {
    for (size_t i = array.count / 2; i < array.count; i++)
        array.data[i] *= (float)factor;
}

/* Lowers a 3x3 convolution's outputs wherever the tower's level is above the model's, and raises
 * them where it is below. That steadies the branch's strength. Without it the scale of a deep Mish
 * tower runs away, because Mish damps large values less than small ones. */
static void add_feedback(const generator *g, wf_lc0_layer *conv) {
    const size_t centre = 4;
    float weight = (float)(-FEEDBACK / (level(g->tower) * (double)g->filters));
    for (size_t i = centre; i < conv->weights.count; i += 9)
        conv->weights.data[i] += weight;
    for (size_t o = 0; o < conv->bias.count; o++)
        conv->bias.data[o] += FEEDBACK;
}

static void random_block(generator *g, size_t se_width, double goal, wf_lc0_block *block) {
    block->first = random_conv(g, g->filters, 9, variance(g->tower), 0, 1);
    add_feedback(g, &block->first);
    double deviation = advance_tower(g, goal);
    double gate_loss = se_width ? 1.7 : 1; /* a gate passes a little over half */
    block->second = random_conv(g, g->filters, 9, g->hidden_variance, 0, deviation * gate_loss);
    if (!se_width)
        return;
    block->has_se = true;
    block->squeeze =
        wf_random_dense(&g->draws, se_width, g->filters, 1.2 * deviation * deviation, 0.2, 1);
    block->excite = wf_random_dense(&g->draws, 2 * g->filters, se_width, 0.5, 0, 1);
    /* The shifts go straight into the tower, so they shrink with the branch. */
    scale_second_half(block->excite.weights, 0.25 * deviation);
    scale_second_half(block->excite.bias, 0.25 * deviation);
}

static void random_scalar_head(generator *g, size_t planes, size_t outputs, double mean,
                               double deviation, wf_lc0_scalar_head *head) {
    head->conv = random_conv(g, planes, 1, variance(g->tower), 0.2, 1);
    head->hidden = wf_random_dense(&g->draws, HEAD_HIDDEN, 64 * planes, 0.6, 0, 1);
    head->last = wf_random_dense(&g->draws, outputs, HEAD_HIDDEN, 0.5, mean, deviation);
    wf_cancel_shared_level(head->last.weights, HEAD_HIDDEN, 1);
}

bool wf_random_lc0_tower(const wf_random_spec *spec, wf_lc0_net *net) {
    *net = (wf_lc0_net){.input_format = 1,
                        .activation = spec->mish ? WF_ACT_MISH : WF_ACT_RELU,
                        .blocks = calloc(spec->depth, sizeof *net->blocks),
                        .policy.kind = WF_LC0_POLICY_CONVOLUTION,
                        .wdl = true,
                        .has_moves_left = true};
    if (!net->blocks)
        return false;
    net->block_count = spec->depth;

    generator g = {
        .draws.state = spec->seed, .filters = spec->width, .activation = net->activation};
    double hidden[SAMPLES];
    sample_activations(&g, 1, hidden);
    g.hidden_variance = variance(hidden);

    net->input = random_input_conv(&g);
    sample_activations(&g, 1.5, g.tower);
    /* The mean square doubles over the whole tower, in equal steps. */
    double start = mean_square(g.tower);
    for (uint32_t i = 0; i < net->block_count; i++)
        random_block(&g, spec->se, start * (1 + (i + 1.0) / net->block_count), &net->blocks[i]);

    net->policy.first_conv = random_conv(&g, g.filters, 9, variance(g.tower), 0, 1);
    net->policy.last_conv = random_conv(&g, POLICY_PLANES, 9, g.hidden_variance, 0, 1.5);
    random_scalar_head(&g, VALUE_PLANES, 3, 0, 1.2, &net->value);
    /* Far enough above zero that the final ReLU does not hide the head. */
    random_scalar_head(&g, MOVES_LEFT_PLANES, 1, 50, 10, &net->moves_left);
    return !g.draws.out_of_memory;
}
