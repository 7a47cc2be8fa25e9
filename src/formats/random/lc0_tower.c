/* Seeded lc0-shaped networks. They play no chess, but on chess positions their activations stay
 * near 1 at any depth and every tensor moves the outputs, so a wrong kernel shows. */
#include "base/random.h"
#include "chess/planes.h"
#include "formats/lc0/net.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WIDTH 4096
#define MAX_TOWER_WEIGHTS (1u << 30)

#define POLICY_PLANES 80
#define VALUE_PLANES 32
#define MOVES_LEFT_PLANES 8
#define HEAD_HIDDEN 128

#define SAMPLES 1024         /* values that stand in for a tensor's distribution */
#define TAPS_ON_BOARD 7.5625 /* of a 3x3 window, on average over 8x8: (22 / 8)^2 */
#define FEEDBACK 1.0f        /* deviations by which a branch is lowered if the tower doubles */

typedef struct net_spec {
    uint64_t filters, blocks, se, seed;
    bool mish;
} net_spec;

typedef struct generator {
    uint64_t state;
    size_t filters;
    wf_activation activation;
    double hidden_variance; /* of the activation of a standard normal */
    double tower[SAMPLES];  /* distributed like the output of the blocks made so far */
    bool out_of_memory;
} generator;

/* ---- The specification ---- */

static bool skip(const char **text, const char *word) {
    size_t length = strlen(word);
    bool found = strncmp(*text, word, length) == 0;
    *text += found ? length : 0;
    return found;
}

static wf_status parse_number(const char **text, const char *what, uint64_t least, uint64_t most,
                              uint64_t *out, wf_error *err) {
    size_t digits = strspn(*text, "0123456789");
    if (digits == 0)
        return wf_fail(err, WF_INVALID, "%s is missing; write something like 256x20-se32", what);
    *out = strtoull(*text, NULL, 10); /* saturates */
    if (*out < least || *out > most)
        return wf_fail(err, WF_INVALID, "%s must be from %llu to %llu", what,
                       (unsigned long long)least, (unsigned long long)most);
    *text += digits;
    return WF_OK;
}

static wf_status parse_option(const char **text, net_spec *spec, wf_error *err) {
    if (skip(text, "-seed"))
        return parse_number(text, "the seed", 0, UINT32_MAX, &spec->seed, err);
    if (skip(text, "-se"))
        return parse_number(text, "the SE width", 1, MAX_WIDTH, &spec->se, err);
    if (!skip(text, "-mish"))
        return wf_fail(err, WF_INVALID, "'%.32s' is none of -seWIDTH, -mish and -seedNUMBER",
                       *text);
    spec->mish = true;
    return WF_OK;
}

static wf_status parse_spec(const char *text, net_spec *spec, wf_error *err) {
    *spec = (net_spec){.seed = 1};
    WF_TRY(parse_number(&text, "the number of filters", 1, MAX_WIDTH, &spec->filters, err));
    if (!skip(&text, "x"))
        return wf_fail(err, WF_INVALID, "expected FILTERSxBLOCKS, as in 256x20-se32");
    WF_TRY(parse_number(&text, "the number of blocks", 1, WF_MAX_LC0_BLOCKS, &spec->blocks, err));
    while (*text)
        WF_TRY(parse_option(&text, spec, err));

    uint64_t weights = spec->blocks * spec->filters * (18 * spec->filters + 3 * spec->se);
    if (weights > MAX_TOWER_WEIGHTS)
        return wf_fail(err, WF_INVALID, "its tower would have %llu weights; the limit is %u",
                       (unsigned long long)weights, MAX_TOWER_WEIGHTS);
    return WF_OK;
}

/* ---- Random numbers ---- */

/* Close to a standard normal: the sum of twelve uniform numbers. */
static double next_normal(generator *g) {
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += (double)(wf_next_bits(&g->state) >> 11) * 0x1p-53;
    return sum;
}

/* Uniform values, three to a draw. Their 21 bits are more than fp16 holds, as in a real network. */
static wf_array random_array(generator *g, size_t count, double mean, double deviation) {
    const size_t per_draw = 3;
    float *data = g->out_of_memory ? NULL : malloc((count + per_draw) * sizeof *data);
    if (!data) {
        g->out_of_memory = true;
        return (wf_array){0};
    }
    double range = sqrt(12) * deviation;
    float lowest = (float)(mean - range / 2), step = (float)(range * 0x1p-21);
    for (size_t i = 0; i < count; i += per_draw) {
        uint64_t bits = wf_next_bits(&g->state);
        for (size_t j = 0; j < per_draw; j++)
            data[i + j] = lowest + step * (float)(int32_t)(bits >> 21 * j & 0x1fffff);
    }
    return (wf_array){data, count};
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

/* Makes the weights of each output and tap sum to zero over the inputs. Activations share a
 * positive level, which would otherwise give each output a large constant of its own. */
static void cancel_shared_level(wf_array weights, size_t inputs, size_t taps) {
    for (size_t first = 0; inputs > 1 && first < weights.count; first += inputs * taps) {
        float *output = weights.data + first, sums[9] = {0};
        for (size_t i = 0; i < inputs; i++)
            for (size_t t = 0; t < taps; t++)
                sums[t] += output[i * taps + t];
        for (size_t t = 0; t < taps; t++)
            sums[t] /= (float)inputs;
        for (size_t i = 0; i < inputs; i++)
            for (size_t t = 0; t < taps; t++)
                output[i * taps + t] -= sums[t];
    }
}

/* Turns `filters` channels of the given variance into outputs of the given mean and deviation. */
static wf_lc0_layer random_conv(generator *g, size_t outputs, size_t taps, double input_variance,
                                double mean, double deviation) {
    double terms = fmax((double)g->filters - 1, 1) * (taps == 9 ? TAPS_ON_BOARD : 1);
    wf_lc0_layer layer = {0};
    layer.weights =
        random_array(g, outputs * g->filters * taps, 0, deviation / sqrt(terms * input_variance));
    layer.bias = random_array(g, outputs, mean, 0.15 * deviation);
    cancel_shared_level(layer.weights, g->filters, taps);
    return layer;
}

static wf_lc0_layer random_dense(generator *g, size_t outputs, size_t inputs,
                                 double input_mean_square, double mean, double deviation) {
    wf_lc0_layer layer = {0};
    layer.weights =
        random_array(g, outputs * inputs, 0, deviation / sqrt((double)inputs * input_mean_square));
    layer.bias = random_array(g, outputs, mean, 0.2 * deviation);
    return layer;
}

static float plane_strength(size_t plane) {
    if (plane < WF_SLOT_PLANES) /* the current position */
        return 1.5f;
    if (plane == WF_CLOCK_PLANE) /* which reaches 100 */
        return 0.009f;
    /* History is sparse; the other planes fill the board. */
    return plane < WF_CASTLING_PLANE ? 1 : 0.3f;
}

static wf_lc0_layer random_input_conv(generator *g) {
    wf_lc0_layer layer = {0};
    layer.weights = random_array(g, g->filters * WF_CHESS_PLANES * 9, 0, 0.3);
    layer.bias = random_array(g, g->filters, 0, 0.2);
    for (size_t i = 0; i < layer.weights.count; i++)
        layer.weights.data[i] *= plane_strength(i / 9 % WF_CHESS_PLANES);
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
    block->squeeze = random_dense(g, se_width, g->filters, 1.2 * deviation * deviation, 0.2, 1);
    block->excite = random_dense(g, 2 * g->filters, se_width, 0.5, 0, 1);
    /* The shifts go straight into the tower, so they shrink with the branch. */
    scale_second_half(block->excite.weights, 0.25 * deviation);
    scale_second_half(block->excite.bias, 0.25 * deviation);
}

static void random_scalar_head(generator *g, size_t planes, size_t outputs, double mean,
                               double deviation, wf_lc0_scalar_head *head) {
    head->conv = random_conv(g, planes, 1, variance(g->tower), 0.2, 1);
    head->hidden = random_dense(g, HEAD_HIDDEN, 64 * planes, 0.6, 0, 1);
    head->last = random_dense(g, outputs, HEAD_HIDDEN, 0.5, mean, deviation);
    cancel_shared_level(head->last.weights, HEAD_HIDDEN, 1);
}

static bool generate(const net_spec *spec, wf_lc0_net *net) {
    *net = (wf_lc0_net){.input_format = 1,
                        .activation = spec->mish ? WF_ACT_MISH : WF_ACT_RELU,
                        .blocks = calloc(spec->blocks, sizeof *net->blocks),
                        .policy.kind = WF_LC0_POLICY_CONVOLUTION,
                        .wdl = true,
                        .has_moves_left = true};
    if (!net->blocks)
        return false;
    net->block_count = (uint32_t)spec->blocks;

    generator g = {.state = spec->seed, .filters = spec->filters, .activation = net->activation};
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
    return !g.out_of_memory;
}

static wf_status make_model(const char *text, wf_model **out, wf_error *err) {
    net_spec spec;
    WF_TRY(parse_spec(text, &spec, err));
    wf_lc0_net net;
    wf_status status = generate(&spec, &net)
                           ? wf_lc0_net_to_model(&net, out, err)
                           : wf_fail(err, WF_NO_MEMORY, "out of memory for its weights");
    wf_lc0_net_clear(&net);
    return status;
}

wf_status wf_model_random(const char *spec, wf_model **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!spec || !out)
        return wf_fail(err, WF_INVALID, "wf_model_random: spec or out is NULL");
    wf_status status = make_model(spec, out, err);
    if (status != WF_OK)
        wf_error_prefix(err, "random network '%.64s'", spec);
    return status;
}
