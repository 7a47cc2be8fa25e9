#include "builder/plain.h"

#include "base/text.h"

#define SE_HIDDEN 4

static WF_LIST(float *) arrays;

int free_plain(void **state) {
    (void)state;
    for (uint32_t i = 0; i < arrays.count; i++)
        free(arrays.at[i]);
    free(arrays.at);
    memset(&arrays, 0, sizeof arrays);
    return 0;
}

float *new_floats(size_t count) {
    float *array = allocate(count, sizeof *array);
    require(wf_list_append(&arrays, array), "out of memory");
    return array;
}

wf_floats seeded(size_t count, float middle, float spread) {
    static uint32_t state = 1;
    float *values = new_floats(count);
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        values[i] = middle + spread * ((float)(state >> 8) * 0x1p-23f - 1);
    }
    return (wf_floats){values, count};
}

wf_batch_norm seeded_norm(uint32_t channels) {
    return (wf_batch_norm){seeded(channels, 1, 0.3f), seeded(channels, 0, 0.3f),
                           seeded(channels, 0, 0.3f), seeded(channels, 1, 0.5f), 0.1f};
}

wf_weights seeded_weights(uint32_t outputs, uint32_t width) {
    return (wf_weights){seeded((size_t)outputs * width, 0, sqrtf(3.0f / (float)width)),
                        seeded(outputs, 0, 0.3f), seeded_norm(outputs)};
}

wf_block seeded_block(uint32_t channels, uint32_t terms) {
    wf_block block = {.first = seeded_weights(channels, 9 * channels),
                      .second = seeded_weights(channels, 9 * channels)};
    if (terms) {
        block.squeeze = seeded_weights(SE_HIDDEN, channels);
        block.excite = seeded_weights(terms * channels, SE_HIDDEN);
    }
    return block;
}

size_t count_of(plain x) {
    return (size_t)x.channels * x.height * x.width;
}

plain plain_norm(plain x, const wf_batch_norm *norm) {
    float *y = new_floats(count_of(x));
    for (size_t i = 0; i < count_of(x); i++) {
        size_t c = i / x.height / x.width;
        y[i] = (x.at[i] - norm->mean.data[c]) / sqrtf(norm->variance.data[c] + norm->epsilon) *
                   norm->gamma.data[c] +
               norm->beta.data[c];
    }
    x.at = y;
    return x;
}

/* Rows and columns before the board have wrapped around. */
static float value_at(plain x, size_t channel, size_t row, size_t column) {
    return row < x.height && column < x.width ? x.at[(channel * x.height + row) * x.width + column]
                                              : 0;
}

plain plain_conv(plain x, uint32_t kernel, uint32_t stride, uint32_t padding, const wf_weights *w) {
    plain y = {(uint32_t)w->bias.count, (x.height + 2 * padding - kernel) / stride + 1,
               (x.width + 2 * padding - kernel) / stride + 1, NULL};
    float *values = new_floats(count_of(y));
    size_t taps = (size_t)x.channels * kernel * kernel;
    for (size_t i = 0; i < count_of(y); i++) {
        size_t filter = i / y.width / y.height, row = i / y.width % y.height, column = i % y.width;
        double sum = w->bias.data[filter];
        for (size_t tap = 0; tap < taps; tap++)
            sum +=
                w->weights.data[filter * taps + tap] *
                value_at(x, tap / kernel / kernel, row * stride + tap / kernel % kernel - padding,
                         column * stride + tap % kernel - padding);
        values[i] = (float)sum;
    }
    y.at = values;
    return plain_norm(y, &w->norm);
}

plain plain_dense(plain x, const wf_weights *w) {
    return plain_conv((plain){(uint32_t)count_of(x), 1, 1, x.at}, 1, 1, 0, w);
}

plain plain_activation(plain x, wf_nonlinearity activation) {
    float *y = new_floats(count_of(x));
    for (size_t i = 0; i < count_of(x); i++) {
        float v = x.at[i];
        y[i] = activation == WF_RELU   ? fmaxf(v, 0)
               : activation == WF_MISH ? v * tanhf(log1pf(expf(v)))
                                       : v;
    }
    x.at = y;
    return x;
}

static plain plain_se(plain x, const wf_block *block, wf_nonlinearity activation) {
    size_t points = (size_t)x.height * x.width;
    float *means = new_floats(x.channels), *y = new_floats(count_of(x));
    for (size_t i = 0; i < count_of(x); i++)
        means[i / points] += x.at[i] / (float)points;
    plain z = plain_dense((plain){x.channels, 1, 1, means}, &block->squeeze);
    z = plain_dense(plain_activation(z, activation), &block->excite);
    for (size_t i = 0; i < count_of(x); i++)
        y[i] = x.at[i] / (1 + expf(-z.at[i / points])) +
               (z.channels > x.channels ? z.at[x.channels + i / points] : 0);
    x.at = y;
    return x;
}

plain plain_block(plain x, const wf_block *block, wf_nonlinearity activation) {
    plain y = plain_activation(plain_conv(x, 3, 1, 1, &block->first), activation);
    y = plain_conv(y, 3, 1, 1, &block->second);
    if (block->squeeze.weights.count)
        y = plain_se(y, block, activation);
    float *sum = new_floats(count_of(x));
    for (size_t i = 0; i < count_of(x); i++)
        sum[i] = x.at[i] + y.at[i];
    y.at = sum;
    return plain_activation(y, activation);
}

void assert_near(const float *got, const float *expected, size_t count, double tolerance) {
    double error = 0, norm = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow(got[i] - expected[i], 2);
        norm += pow(expected[i], 2);
    }
    require(sqrt(error / norm) <= tolerance, "a relative error of %g", sqrt(error / norm));
}
