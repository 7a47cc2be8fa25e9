#include "formats/lc0/layer.h"

#include "formats/lc0/schema.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BATCH_NORM_EPSILON 1e-5

typedef struct batch_norm {
    wf_array mean, variance, gamma, beta;
} batch_norm;

/* Payloads are little-endian and unaligned. */
static uint32_t load_16(const uint8_t *bytes) {
    return bytes[0] | (uint32_t)bytes[1] << 8;
}

static float from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void decode_linear16(const uint8_t *restrict bytes, size_t count, float least, float most,
                            float *restrict values) {
    for (size_t i = 0; i < count; i++) {
        float t = (float)load_16(bytes + 2 * i) / 65535;
        values[i] = least * (1 - t) + most * t;
    }
}

static void decode_floats(const uint8_t *restrict bytes, size_t count, lc0_encoding encoding,
                          float *restrict values) {
    if (encoding == LC0_FLOAT16)
        for (size_t i = 0; i < count; i++)
            values[i] = wf_half_to_float((uint16_t)load_16(bytes + 2 * i));
    else if (encoding == LC0_BFLOAT16)
        for (size_t i = 0; i < count; i++)
            values[i] = from_bits(load_16(bytes + 2 * i) << 16);
    else
        for (size_t i = 0; i < count; i++)
            values[i] = from_bits(load_16(bytes + 4 * i) | load_16(bytes + 4 * i + 2) << 16);
}

static wf_status allocate(size_t count, wf_array *out, wf_error *err) {
    out->data = calloc(count, sizeof *out->data);
    if (!out->data)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for %zu weights", count);
    out->count = count;
    return WF_OK;
}

static wf_status decode(wf_pb_message layer, wf_array *out) {
    wf_error *err = layer.error;
    wf_pb_message data = wf_pb_child(layer, LC0_LAYER_DATA);
    float least = wf_pb_float(layer, LC0_LAYER_MIN), most = wf_pb_float(layer, LC0_LAYER_MAX);
    uint64_t encoding = wf_pb_has(layer, LC0_LAYER_ENCODING)
                            ? wf_pb_varint(layer, LC0_LAYER_ENCODING)
                            : LC0_LINEAR16;
    WF_TRY(err->status);
    if (encoding < LC0_LINEAR16 || encoding > LC0_FLOAT32)
        return wf_fail(err, WF_UNSUPPORTED, "unknown tensor encoding %" PRIu64, encoding);
    size_t element_bytes = encoding == LC0_FLOAT32 ? 4 : 2;
    if (data.size % element_bytes != 0)
        return wf_fail(err, WF_INVALID,
                       "a tensor of %zu bytes is no whole number of %zu-byte values", data.size,
                       element_bytes);
    if (data.size == 0)
        return WF_OK;

    WF_TRY(allocate(data.size / element_bytes, out, err));
    if (encoding == LC0_LINEAR16)
        decode_linear16(data.data, out->count, least, most, out->data);
    else
        decode_floats(data.data, out->count, (lc0_encoding)encoding, out->data);
    return WF_OK;
}

wf_array wf_lc0_decode_tensor(wf_pb_message parent, uint32_t number) {
    wf_array tensor = {0};
    decode(wf_pb_child(parent, number), &tensor);
    return tensor;
}

static wf_status check_term(const char *name, wf_array term, size_t channels, wf_error *err) {
    if (term.count != channels)
        return wf_fail(err, WF_INVALID, "its batch norm has %zu means, but its %s has length %zu",
                       channels, name, term.count);
    for (size_t c = 0; c < channels; c++)
        if (!isfinite(term.data[c]))
            return wf_fail(err, WF_INVALID, "its %s holds NaN or infinity", name);
    return WF_OK;
}

static wf_status check_batch_norm(const batch_norm *norm, const wf_lc0_layer *layer,
                                  wf_error *err) {
    size_t channels = norm->mean.count;
    WF_TRY(check_term("mean", norm->mean, channels, err));
    WF_TRY(check_term("variance", norm->variance, channels, err));
    if (layer->bias.count)
        WF_TRY(check_term("bias", layer->bias, channels, err));
    if (norm->beta.count) {
        WF_TRY(check_term("gamma", norm->gamma, channels, err));
        WF_TRY(check_term("beta", norm->beta, channels, err));
    }
    for (size_t c = 0; c < channels; c++)
        if (norm->variance.data[c] + BATCH_NORM_EPSILON <= 0)
            return wf_fail(err, WF_INVALID, "its batch norm has a negative variance, %g",
                           norm->variance.data[c]);
    return WF_OK;
}

/* The number of weights is left for the graph to check, which knows the input width. */
static wf_status fold_batch_norm(const batch_norm *norm, wf_lc0_layer *layer, wf_error *err) {
    WF_TRY(check_batch_norm(norm, layer, err));
    size_t channels = norm->mean.count, row = layer->weights.count / channels;
    if (!layer->bias.count)
        WF_TRY(allocate(channels, &layer->bias, err));
    for (size_t c = 0; c < channels; c++) {
        /* Without beta, gamma does not count either. */
        double gamma = norm->beta.count ? norm->gamma.data[c] : 1;
        double beta = norm->beta.count ? norm->beta.data[c] : 0;
        double scale = gamma / sqrt(norm->variance.data[c] + BATCH_NORM_EPSILON);
        layer->bias.data[c] =
            (float)(beta + scale * ((double)layer->bias.data[c] - norm->mean.data[c]));
        for (size_t i = 0; i < row; i++)
            layer->weights.data[c * row + i] *= (float)scale;
    }
    return WF_OK;
}

void wf_lc0_decode_conv(wf_pb_message conv, wf_lc0_layer *layer) {
    layer->weights = wf_lc0_decode_tensor(conv, LC0_CONV_WEIGHTS);
    layer->bias = wf_lc0_decode_tensor(conv, LC0_CONV_BIAS);
    batch_norm norm = {.mean = wf_lc0_decode_tensor(conv, LC0_CONV_MEAN)};
    if (norm.mean.count == 0)
        return;
    norm.variance = wf_lc0_decode_tensor(conv, LC0_CONV_VARIANCE);
    norm.gamma = wf_lc0_decode_tensor(conv, LC0_CONV_GAMMA);
    norm.beta = wf_lc0_decode_tensor(conv, LC0_CONV_BETA);
    if (conv.error->status == WF_OK)
        fold_batch_norm(&norm, layer, conv.error);
    free(norm.mean.data);
    free(norm.variance.data);
    free(norm.gamma.data);
    free(norm.beta.data);
}
