#include "formats/katago/records.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BINARY_MARK "@BIN@"
#define FIRST_STEP (1u << 22) /* values; a 3x3 convolution of 680 channels takes one step */
#define FIRST_WITH_ACTIVATIONS 11

static wf_array zeros(wf_tokens *t, size_t count) {
    float *data = wf_tokens_failed(t) || !count ? NULL : calloc(count, sizeof *data);
    if (!data)
        wf_tokens_fail(t, WF_NO_MEMORY, "out of memory for %zu weights", count);
    return (wf_array){data, data ? count : 0};
}

static wf_array ones(wf_tokens *t, size_t count) {
    wf_array array = zeros(t, count);
    for (size_t i = 0; i < array.count; i++)
        array.data[i] = 1;
    return array;
}

static void read_binary(wf_tokens *t, float *values, size_t count) {
    wf_tokens_bytes(t, values, count * sizeof *values);
    size_t arrived = wf_tokens_failed(t) ? 0 : count;
    int finite = 1;
    for (size_t i = 0; i < arrived; i++) {
        const uint8_t *b = (const uint8_t *)&values[i];
        uint32_t bits = b[0] | (uint32_t)b[1] << 8 | (uint32_t)b[2] << 16 | (uint32_t)b[3] << 24;
        memcpy(&values[i], &bits, sizeof bits);
        finite &= fabsf(values[i]) < INFINITY;
    }
    if (!finite)
        wf_tokens_fail(t, WF_INVALID, "the weights hold NaN or infinity");
}

static void read_text(wf_tokens *t, float *values, size_t count) {
    for (size_t i = 0; i < count && !wf_tokens_failed(t); i++)
        values[i] = wf_tokens_float(t);
}

static bool skip_binary_mark(wf_tokens *t) {
    if (wf_tokens_skip_space(t, true) != BINARY_MARK[0])
        return false;
    char mark[sizeof BINARY_MARK] = "";
    wf_tokens_bytes(t, mark, sizeof mark - 1);
    if (strcmp(mark, BINARY_MARK) != 0)
        wf_tokens_fail(t, WF_INVALID, "an array does not start with %s", BINARY_MARK);
    return true;
}

/* `count` is only what the file claims, so the array grows as the values arrive. */
static wf_array read_array(wf_tokens *t, size_t count) {
    bool binary = skip_binary_mark(t);
    wf_array array = {0};
    while (array.count < count && !wf_tokens_failed(t)) {
        size_t left = count - array.count, step = array.count + FIRST_STEP;
        step = step < left ? step : left;
        float *data = realloc(array.data, (array.count + step) * sizeof *data);
        if (!data) {
            wf_tokens_fail(t, WF_NO_MEMORY, "out of memory for %zu weights", count);
            break;
        }
        (binary ? read_binary : read_text)(t, data + array.count, step);
        array = (wf_array){data, array.count + step};
    }
    return array;
}

uint32_t wf_katago_size(wf_tokens *t) {
    uint32_t size = wf_tokens_whole(t);
    if (size < 1 || size > WF_MAX_CHANNELS)
        wf_tokens_fail(t, WF_INVALID, "a size must be from 1 to %d, not %u", WF_MAX_CHANNELS, size);
    return wf_tokens_failed(t) ? 1 : size;
}

uint32_t wf_katago_option(wf_tokens *t, const char *what, uint32_t most) {
    uint32_t value = wf_tokens_whole(t);
    if (value > most)
        wf_tokens_fail(t, WF_UNSUPPORTED, "%s is %u, which is not supported", what, value);
    return wf_tokens_failed(t) ? 0 : value;
}

void wf_katago_name(wf_tokens *t) {
    char name[WF_TOKEN_BYTES];
    wf_tokens_word(t, name);
}

/* The name stays empty if the failure comes before the record. */
static wf_katago_layer start(wf_tokens *t) {
    char name[WF_TOKEN_BYTES];
    wf_tokens_word(t, name);
    wf_katago_layer layer = {0};
    snprintf(layer.name, sizeof layer.name, "%.47s", name);
    return layer;
}

static wf_katago_layer finish(wf_tokens *t, wf_katago_layer layer) {
    if (!wf_tokens_failed(t))
        return layer;
    if (*layer.name)
        wf_error_prefix(t->error, "layer '%s'", layer.name);
    free(layer.weights.data);
    free(layer.bias.data);
    return (wf_katago_layer){0};
}

/* The file has [tap][input][output]. */
static void read_weights(wf_tokens *t, wf_katago_layer *layer, size_t taps) {
    size_t inputs = layer->inputs, outputs = layer->outputs;
    if ((double)taps * (double)inputs * (double)outputs > WF_MAX_LAYER_WEIGHTS)
        wf_tokens_fail(t, WF_UNSUPPORTED, "it has more than %u weights", WF_MAX_LAYER_WEIGHTS);
    wf_array stored = read_array(t, taps * inputs * outputs);
    layer->weights = zeros(t, stored.count);
    layer->bias = zeros(t, outputs);
    for (size_t i = 0; i < inputs && layer->weights.data && stored.data; i++)
        for (size_t o = 0; o < outputs; o++)
            for (size_t tap = 0; tap < taps; tap++)
                layer->weights.data[(o * inputs + i) * taps + tap] =
                    stored.data[(tap * inputs + i) * outputs + o];
    free(stored.data);
}

static wf_span read_span(wf_tokens *t) {
    uint32_t size = wf_katago_size(t);
    if (size % 2 == 0)
        wf_tokens_fail(t, WF_INVALID, "a convolution's size must be odd, not %u", size);
    return (wf_span){size, 1, size / 2, size / 2, 0};
}

wf_katago_layer wf_katago_conv(wf_tokens *t) {
    wf_katago_layer layer = start(t);
    layer.window.down = read_span(t);
    layer.window.across = read_span(t);
    layer.inputs = wf_katago_size(t);
    layer.outputs = wf_katago_size(t);
    for (int axis = 0; axis < 2; axis++) {
        uint32_t dilation = wf_katago_size(t);
        if (dilation != 1)
            wf_tokens_fail(t, WF_UNSUPPORTED, "a dilation of %u is not supported", dilation);
    }
    read_weights(t, &layer, wf_window_taps(layer.window));
    return finish(t, layer);
}

wf_katago_layer wf_katago_matrix(wf_tokens *t) {
    wf_katago_layer layer = start(t);
    layer.inputs = wf_katago_size(t);
    layer.outputs = wf_katago_size(t);
    read_weights(t, &layer, 1);
    return finish(t, layer);
}

static wf_katago_layer start_per_channel(wf_tokens *t) {
    wf_katago_layer layer = start(t);
    layer.inputs = layer.outputs = wf_katago_size(t);
    return layer;
}

static float read_epsilon(wf_tokens *t) {
    float epsilon = wf_tokens_float(t);
    if (epsilon <= 0)
        wf_tokens_fail(t, WF_INVALID, "its epsilon must be positive");
    return epsilon;
}

wf_katago_layer wf_katago_norm(wf_tokens *t) {
    wf_katago_layer layer = start_per_channel(t);
    double epsilon = read_epsilon(t);
    bool has_scale = wf_katago_option(t, "has_scale", 1);
    bool has_bias = wf_katago_option(t, "has_bias", 1);
    wf_array mean = read_array(t, layer.outputs), variance = read_array(t, layer.outputs);
    layer.weights = has_scale ? read_array(t, layer.outputs) : ones(t, layer.outputs);
    layer.bias = has_bias ? read_array(t, layer.outputs) : zeros(t, layer.outputs);
    for (size_t c = 0; c < layer.bias.count && !wf_tokens_failed(t); c++) {
        double scale = layer.weights.data[c] / sqrt(variance.data[c] + epsilon);
        if (variance.data[c] + epsilon <= 0)
            wf_tokens_fail(t, WF_INVALID, "the variance of channel %zu is negative", c);
        layer.weights.data[c] = (float)scale;
        layer.bias.data[c] = (float)(layer.bias.data[c] - scale * mean.data[c]);
    }
    free(mean.data);
    free(variance.data);
    return finish(t, layer);
}

wf_katago_layer wf_katago_bias(wf_tokens *t) {
    wf_katago_layer layer = start_per_channel(t);
    layer.weights = ones(t, layer.outputs);
    layer.bias = read_array(t, layer.outputs);
    return finish(t, layer);
}

static wf_katago_rms start_rms(wf_tokens *t) {
    wf_katago_rms rms = {.terms = start_per_channel(t)};
    rms.epsilon = read_epsilon(t);
    if (rms.epsilon > 1)
        wf_tokens_fail(t, WF_INVALID, "its epsilon must be at most 1");
    return rms;
}

wf_katago_rms wf_katago_rms_norm(wf_tokens *t) {
    wf_katago_rms rms = start_rms(t);
    rms.spatial = wf_katago_option(t, "the spatial flag", 1);
    wf_katago_option(t, "the group size", 0);
    rms.terms.weights = read_array(t, rms.terms.outputs);
    rms.terms.bias = read_array(t, rms.terms.outputs);
    rms.terms = finish(t, rms.terms);
    return rms;
}

wf_katago_rms wf_katago_block_norm(wf_tokens *t) {
    wf_katago_rms rms = start_rms(t);
    rms.terms.weights = read_array(t, rms.terms.outputs);
    rms.terms.bias = zeros(t, rms.terms.outputs);
    rms.terms = finish(t, rms.terms);
    return rms;
}

static wf_array learned_frequencies(wf_tokens *t, uint32_t groups, uint32_t width) {
    uint32_t stated = wf_katago_size(t), pairs = wf_katago_size(t), axes = wf_katago_size(t);
    if (stated != groups || pairs != width / 2 || axes != 2)
        wf_tokens_fail(t, WF_INVALID, "its frequencies are %u x %u x %u instead of %u x %u x 2",
                       stated, pairs, axes, groups, width / 2);
    return read_array(t, (size_t)groups * width);
}

/* The first half of the pairs turn with the row, and the others with the column. */
static wf_array fixed_frequencies(wf_tokens *t, uint32_t groups, uint32_t width) {
    double theta = wf_tokens_float(t);
    if (theta <= 0)
        wf_tokens_fail(t, WF_INVALID, "its theta must be positive");
    wf_array table = zeros(t, (size_t)groups * width);
    for (size_t i = 0; i < table.count; i += 2) {
        size_t pair = i % width / 2;
        bool by_row = pair < width / 4;
        size_t step = by_row ? pair : pair - width / 4;
        table.data[i + by_row] = (float)pow(theta, -4.0 * (double)step / width);
    }
    return table;
}

wf_array wf_katago_frequencies(wf_tokens *t, bool learned, uint32_t groups, uint32_t width) {
    wf_katago_layer layer = start(t);
    layer.weights = (learned ? learned_frequencies : fixed_frequencies)(t, groups, width);
    return finish(t, layer).weights;
}

wf_activation wf_katago_activation(wf_tokens *t, uint32_t version) {
    static const struct {
        const char *word;
        wf_activation activation;
    } kinds[] = {{"ACTIVATION_IDENTITY", WF_ACT_NONE},
                 {"ACTIVATION_RELU", WF_ACT_RELU},
                 {"ACTIVATION_MISH", WF_ACT_MISH},
                 {"ACTIVATION_SILU", WF_ACT_SILU}};
    wf_katago_layer layer = start(t);
    if (version < FIRST_WITH_ACTIVATIONS)
        return WF_ACT_RELU;
    char word[WF_TOKEN_BYTES];
    wf_tokens_word(t, word);
    for (size_t i = 0; i < WF_COUNT(kinds); i++)
        if (strcmp(word, kinds[i].word) == 0)
            return kinds[i].activation;
    wf_tokens_fail(t, WF_UNSUPPORTED, "the activation '%.60s' is not supported", word);
    finish(t, layer);
    return WF_ACT_NONE;
}
