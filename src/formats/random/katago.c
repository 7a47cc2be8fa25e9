/* Seeded KataGo transformers. The loader makes its nodes as it reads, so this writes a file for it,
 * of version 17. Each norm's variance is an estimate of what it gets. */
#include "formats/random/random.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PLANES 22
#define GLOBALS 19
#define SILU_GAIN 1.7 /* makes up for what SiLU does to a standard normal */
#define STEM_GAIN 2.5 /* most of the planes are sparse */

typedef struct writer {
    wf_text file;
    wf_draws draws;
    const wf_random_spec *spec;
} writer;

static void array(writer *w, size_t count, double mean, double deviation) {
    wf_array values = wf_random_array(&w->draws, count, mean, deviation);
    for (size_t i = 0; i < values.count; i++) {
        uint32_t bits;
        memcpy(&bits, &values.data[i], sizeof bits);
        const uint8_t little_endian[] = {bits, bits >> 8, bits >> 16, bits >> 24};
        memcpy(&values.data[i], little_endian, sizeof little_endian);
    }
    wf_text_printf(&w->file, "@BIN@");
    if (values.data)
        wf_text_append(&w->file, (const char *)values.data, values.count * sizeof *values.data);
    wf_text_printf(&w->file, "\n");
    free(values.data);
}

static void conv(writer *w, uint32_t size, uint32_t inputs, uint32_t outputs, double gain) {
    wf_text_printf(&w->file, "conv %u %u %u %u 1 1\n", size, size, inputs, outputs);
    array(w, (size_t)size * size * inputs * outputs, 0, gain / (size * sqrt(inputs)));
}

static void matrix(writer *w, uint32_t inputs, uint32_t outputs, double gain) {
    wf_text_printf(&w->file, "matrix %u %u\n", inputs, outputs);
    array(w, (size_t)inputs * outputs, 0, gain / sqrt(inputs));
}

static void dense(writer *w, uint32_t inputs, uint32_t outputs, double gain) {
    matrix(w, inputs, outputs, gain);
    wf_text_printf(&w->file, "bias %u\n", outputs);
    array(w, outputs, 0, 0.3);
}

static void silu(writer *w) {
    wf_text_printf(&w->file, "activation ACTIVATION_SILU\n");
}

/* Gamma, beta and the activation, which end both kinds of norm. */
static void end_norm(writer *w, uint32_t channels) {
    array(w, channels, 1, 0.2);
    array(w, channels, 0, 0.3);
    silu(w);
}

static void norm(writer *w, uint32_t channels, double variance) {
    wf_text_printf(&w->file, "norm %u 1e-4 1 1\n", channels);
    array(w, channels, 0, 0.2);
    array(w, channels, variance, 0.1 * variance);
    end_norm(w, channels);
}

static void block_norm(writer *w, uint32_t channels) {
    wf_text_printf(&w->file, "norm %u 1e-6\n", channels);
    array(w, channels, 1, 0.2);
}

/* `count` of them add about 1 to the stream's variance. */
static void layers(writer *w, uint32_t count) {
    const wf_random_spec *spec = w->spec;
    uint32_t channels = wf_random_layer_width(spec), width = channels / spec->heads;
    uint32_t shared = spec->groups * width, hidden = spec->feed_forward;
    double gain = 1 / sqrt(count);
    for (uint32_t i = 0; i < count; i++) {
        wf_text_printf(&w->file, "transformer_attention_block attention %u %u %u %u 1 1\n",
                       spec->heads, spec->groups, width, width);
        block_norm(w, channels);
        matrix(w, channels, channels, 1.4);
        matrix(w, channels, shared, 1.4);
        matrix(w, channels, shared, 1);
        matrix(w, channels, channels, gain);
        wf_text_printf(&w->file, "rope %u %u 2\n", spec->groups, width / 2);
        array(w, shared, 0, 0.5);

        wf_text_printf(&w->file, "transformer_ffn_block feed_forward %u %u 1\n", channels, hidden);
        block_norm(w, channels);
        matrix(w, channels, hidden, 1);
        matrix(w, channels, hidden, 1);
        matrix(w, hidden, channels, 1.2 * gain);
    }
}

static void nested_blocks(writer *w) {
    const wf_random_spec *spec = w->spec;
    uint32_t inner = wf_random_layer_width(spec);
    for (uint32_t i = 0; i < spec->depth; i++) {
        wf_text_printf(&w->file, "nested_bottleneck_block nested %u\n", 2 * spec->nested);
        norm(w, spec->width, 1 + (double)i / spec->depth);
        conv(w, 1, spec->width, inner, SILU_GAIN);
        layers(w, spec->nested);
        norm(w, inner, 2.5);
        conv(w, 1, inner, spec->width, SILU_GAIN / sqrt(spec->depth));
    }
}

static void trunk(writer *w) {
    const wf_random_spec *spec = w->spec;
    wf_text_printf(&w->file, "trunk %u %u 0 0 0 0 %u 0 0 0 0 0\n",
                   spec->depth * (spec->nested ? 1 : 2), spec->width, spec->rms);
    conv(w, 3, PLANES, spec->width, STEM_GAIN);
    matrix(w, GLOBALS, spec->width, 0.5);
    if (spec->nested)
        nested_blocks(w);
    else
        layers(w, spec->depth);
    if (spec->rms) {
        wf_text_printf(&w->file, "norm %u 1e-6 1 0\n", spec->width);
        end_norm(w, spec->width);
    } else {
        norm(w, spec->width, 2.5);
    }
}

static void policy_head(writer *w, uint32_t channels) {
    uint32_t width = wf_ceil_div(channels, 8);
    wf_text_printf(&w->file, "policy 2 0 0 0\n");
    conv(w, 1, channels, width, SILU_GAIN);
    conv(w, 1, channels, width, SILU_GAIN);
    norm(w, width, 1);
    matrix(w, 3 * width, width, 0.4);
    norm(w, width, 1.5);
    conv(w, 1, width, 2, 2.5);
    dense(w, 3 * width, width, 0.7);
    silu(w);
    matrix(w, width, 2, SILU_GAIN);
}

static void value_head(writer *w, uint32_t channels) {
    uint32_t width = wf_ceil_div(channels, 4);
    wf_text_printf(&w->file, "value 0 0 0\n");
    conv(w, 1, channels, width, SILU_GAIN);
    norm(w, width, 1);
    dense(w, 3 * width, width, 3);
    silu(w);
    dense(w, width, 3, 2);
    dense(w, width, 6, 2);
    conv(w, 1, width, 1, SILU_GAIN);
}

wf_status wf_random_katago(const wf_random_spec *spec, wf_model **out, wf_error *err) {
    writer w = {.draws.state = spec->seed, .spec = spec};
    wf_text_printf(&w.file, "random 17 %d %d 20 20 20 20 40 0.25 150 0 0 0 0 0 0 0 0\n", PLANES,
                   GLOBALS);
    trunk(&w);
    policy_head(&w, spec->width);
    value_head(&w, spec->width);
    wf_status status = w.file.failed || w.draws.out_of_memory
                           ? wf_fail(err, WF_NO_MEMORY, "out of memory for its weights")
                           : wf_model_load_memory(w.file.chars, w.file.length, out, err);
    free(w.file.chars);
    return status;
}
