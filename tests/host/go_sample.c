#include "host/go_sample.h"

#include "host/check.h"

#include <stdio.h>

#define INNER 4
#define POOLED 3

typedef struct writer {
    wf_text file;
    katago_options options;
    uint32_t seed;
} writer;

/* A multiple of 1/64 between -1 and 1, which text holds exactly. */
static float draw(uint32_t *seed) {
    *seed = *seed * 1664525u + 1013904223u;
    return (float)((int)(*seed >> 25) - 64) / 64;
}

/* Whether it has written the replacement instead. */
static bool replaced(writer *w, const char *record, const char *field) {
    char label[64];
    snprintf(label, sizeof label, "%s%s%s", record, *field ? "." : "", field);
    if (!w->options.label || strcmp(w->options.label, label) != 0)
        return false;
    w->options.label = NULL;
    wf_text_printf(&w->file, "%s\n", w->options.text);
    return true;
}

static void word(writer *w, const char *record, const char *field, const char *text) {
    if (!replaced(w, record, field))
        wf_text_printf(&w->file, "%s\n", text);
}

static void number(writer *w, const char *record, const char *field, uint32_t value) {
    if (!replaced(w, record, field))
        wf_text_printf(&w->file, "%u\n", value);
}

static void reserved(writer *w, const char *record, int count) {
    for (int i = 0; i < count; i++)
        number(w, record, "reserved", 0);
}

static void array(writer *w, const char *record, const char *field, uint32_t count, float centre,
                  float spread) {
    if (w->options.binary)
        word(w, record, "mark", "@BIN@");
    w->file.length -= w->options.binary; /* the values follow at once */
    for (uint32_t i = 0; i < count; i++) {
        float value = centre + spread * draw(&w->seed);
        if (replaced(w, record, field))
            continue;
        if (w->options.binary)
            wf_text_append(&w->file, (const char *)&value, sizeof value);
        else
            wf_text_printf(&w->file, "%.9g ", value);
    }
    wf_text_printf(&w->file, "\n");
}

/* `gain` is as in the options. */
static void weights(writer *w, const char *name, uint32_t inputs, uint32_t outputs, int gain) {
    array(w, name, "weight", inputs * outputs, 0, ldexpf(2 / sqrtf((float)inputs), gain));
}

static void conv(writer *w, const char *name, uint32_t size, uint32_t in, uint32_t out, int gain) {
    word(w, name, "", name);
    number(w, name, "size", size);
    number(w, name, "size", size);
    number(w, name, "inputs", in);
    number(w, name, "outputs", out);
    number(w, name, "dilation", 1);
    number(w, name, "dilation", 1);
    weights(w, name, size * size * in, out, gain);
}

static void matrix(writer *w, const char *name, uint32_t in, uint32_t out, int gain) {
    word(w, name, "", name);
    number(w, name, "inputs", in);
    number(w, name, "outputs", out);
    weights(w, name, in, out, gain);
}

static void dense(writer *w, const char *name, uint32_t in, uint32_t out) {
    matrix(w, name, in, out, 0);
    word(w, "bias", "", "bias");
    number(w, "bias", "size", out);
    array(w, "bias", "value", out, 0, 0.5f);
}

static void activation(writer *w) {
    char kind[32];
    snprintf(kind, sizeof kind, "ACTIVATION_%s",
             w->options.activation ? w->options.activation : "MISH");
    word(w, "act", "", "act");
    if (w->options.version >= 11)
        word(w, "act", "kind", kind);
}

/* Narrow norms have no scale, and the narrowest no bias either. */
static void norm_act(writer *w, const char *name, uint32_t channels, int gain) {
    word(w, name, "", name);
    number(w, name, "size", channels);
    word(w, name, "epsilon", "1e-20");
    number(w, name, "has_scale", channels > INNER);
    number(w, name, "has_bias", channels > POOLED);
    array(w, name, "mean", channels, 0, ldexpf(0.25f, gain));
    array(w, name, "variance", channels, ldexpf(1, 2 * gain), ldexpf(0.5f, 2 * gain));
    if (channels > INNER)
        array(w, name, "scale", channels, 0.5f, 0.75f);
    if (channels > POOLED)
        array(w, name, "bias", channels, 0, 0.5f);
    activation(w);
}

/* Up to the bracket that ends the list, or the end of the text. */
static uint32_t count_blocks(const char *spec) {
    uint32_t count = 0;
    for (int depth = 0; *spec && depth >= 0; spec++) {
        count += depth == 0 && *spec != ')';
        depth += (*spec == '(') - (*spec == ')');
    }
    return count;
}

static void pooled_pair(writer *w, const char *first, const char *second, uint32_t size,
                        uint32_t channels) {
    conv(w, first, size, channels, INNER, 0);
    conv(w, second, size, channels, POOLED, 0);
    norm_act(w, "pool_norm", POOLED, 0);
    matrix(w, "pool_bias", 3 * POOLED, INNER, 0);
}

static void block_norm(writer *w, uint32_t channels) {
    word(w, "block_norm", "", "block_norm");
    number(w, "block_norm", "size", channels);
    word(w, "block_norm", "epsilon", "1e-30");
    array(w, "block_norm", "gamma", channels, 1, 0.5f);
}

static void attention(writer *w, char kind, uint32_t channels, int gain) {
    word(w, "block", "kind", "transformer_attention_block");
    word(w, "attention", "", "attention");
    number(w, "attention", "heads", 4);
    number(w, "attention", "groups", 2);
    number(w, "attention", "key_width", 4);
    number(w, "attention", "value_width", 3);
    number(w, "attention", "rope", kind != 'n');
    number(w, "attention", "learned", kind != 'x');
    block_norm(w, channels);
    matrix(w, "wq", channels, 16, 0);
    matrix(w, "wk", channels, 8, 0);
    matrix(w, "wv", channels, 6, 0);
    matrix(w, "wo", 12, channels, gain);
    if (kind == 'x')
        word(w, "rope", "theta", "rope 100");
    if (kind == 'a') {
        word(w, "rope", "shape", "rope 2 2 2");
        array(w, "rope", "frequency", 8, 0, 1);
    }
}

static void feed_forward(writer *w, uint32_t channels, int gain) {
    word(w, "block", "kind", "transformer_ffn_block");
    word(w, "ffn", "", "ffn");
    number(w, "ffn", "channels", channels);
    number(w, "ffn", "hidden", 5);
    number(w, "ffn", "gated", 1);
    block_norm(w, channels);
    matrix(w, "w1", channels, 5, 0);
    matrix(w, "wg", channels, 5, 0);
    matrix(w, "w2", 5, channels, gain);
}

/* Returns the rest of `spec`. */
static const char *blocks(writer *w, const char *spec, uint32_t channels, int gain) {
    for (; *spec && *spec != ')'; spec++) {
        char kind = *spec;
        if (kind == 'f')
            feed_forward(w, channels, gain);
        else if (strchr("axn", kind))
            attention(w, kind, channels, gain);
        if (strchr("faxn", kind))
            continue;
        word(w, "block", "kind",
             kind == 'o'   ? "ordinary_block"
             : kind == 'g' ? "gpool_block"
                           : "nested_bottleneck_block");
        word(w, "block", "", "block");
        if (kind == '(')
            number(w, "block", "count", count_blocks(spec + 1));
        norm_act(w, "norm1", channels, gain);
        if (kind == 'g')
            pooled_pair(w, "c1", "cg", 3, channels);
        else
            conv(w, "c1", kind == 'o' ? 3 : 1, channels, INNER, 0);
        if (kind == '(')
            spec = blocks(w, spec + 1, INNER, 0);
        norm_act(w, "norm2", INNER, 0);
        conv(w, "c2", kind == '(' ? 1 : 3, INNER, channels, gain);
    }
    return spec;
}

static void header(writer *w) {
    katago_options o = w->options;
    word(w, "name", "", "sample-net");
    number(w, "version", "", o.version);
    number(w, "planes", "", 22);
    number(w, "globals", "", 19);
    for (int i = 0; i < 7 && o.version >= 13; i++)
        word(w, "multiplier", "", (const char *[]){"11", "12.5", "13", "14", "15", "16", "17"}[i]);
    if (o.version >= 15) {
        number(w, "meta", "version", o.meta);
        number(w, "pass_alive", "", 1);
        reserved(w, "header", 6);
    }
}

static void metadata_encoder(writer *w) {
    word(w, "meta", "", "meta");
    number(w, "meta", "inputs", 192);
    dense(w, "m1", 192, INNER);
    activation(w);
    dense(w, "m2", INNER, INNER);
    activation(w);
    matrix(w, "m3", INNER, KATAGO_CHANNELS, w->options.gain);
}

static void rms_tip(writer *w) {
    word(w, "rms", "", "rms");
    number(w, "rms", "size", KATAGO_CHANNELS);
    word(w, "rms", "epsilon", "1e-6");
    number(w, "rms", "spatial", w->options.tip == SPATIAL_TIP);
    number(w, "rms", "group", 0);
    array(w, "rms", "gamma", KATAGO_CHANNELS, 1, 0.5f);
    array(w, "rms", "beta", KATAGO_CHANNELS, 0, 0.5f);
    activation(w);
}

static void trunk(writer *w) {
    katago_options o = w->options;
    word(w, "trunk", "", "trunk");
    number(w, "trunk", "blocks", count_blocks(o.blocks));
    for (int i = 0; i < 5; i++)
        number(w, "trunk", "channels", KATAGO_CHANNELS);
    if (o.version >= 15) {
        number(w, "trunk", "tip", o.tip != NORM_TIP);
        reserved(w, "trunk", 5);
    }
    conv(w, "stem", 3, 22, KATAGO_CHANNELS, o.gain);
    matrix(w, "glob", 19, KATAGO_CHANNELS, o.gain);
    if (o.meta)
        metadata_encoder(w);
    blocks(w, o.blocks, KATAGO_CHANNELS, o.gain);
    if (o.tip == NORM_TIP)
        norm_act(w, "tip", KATAGO_CHANNELS, o.gain);
    else
        rms_tip(w);
}

static void policy_head(writer *w) {
    uint32_t version = w->options.version, channels = version < 12 ? 1 : version == 16 ? 4 : 2;
    word(w, "policy", "", "policy");
    if (version >= 17) {
        number(w, "policy", "channels", channels);
        reserved(w, "policy", 3);
    }
    pooled_pair(w, "p1", "g1", 1, KATAGO_CHANNELS);
    norm_act(w, "policy_norm", INNER, 0);
    conv(w, "p2", 1, INNER, channels, 0);
    if (version >= 15) {
        dense(w, "pass1", 3 * POOLED, INNER);
        activation(w);
    }
    matrix(w, "pass", version >= 15 ? INNER : 3 * POOLED, channels, 0);
}

static void value_head(writer *w) {
    word(w, "value", "", "value");
    reserved(w, "value", w->options.version >= 17 ? 3 : 0);
    conv(w, "v1", 1, KATAGO_CHANNELS, INNER, 0);
    norm_act(w, "value_norm", INNER, 0);
    dense(w, "v2", 3 * INNER, 5);
    activation(w);
    dense(w, "v3", 5, 3);
    dense(w, "sv3", 5, w->options.version < 9 ? 4 : 6);
    conv(w, "own", 1, INNER, 1, 0);
}

wf_text katago_file(katago_options options) {
    writer w = {.options = options, .seed = 1};
    header(&w);
    trunk(&w);
    policy_head(&w);
    value_head(&w);
    require(!w.options.label, "no word has the label '%s'", w.options.label);
    return w.file;
}

typedef struct leela_writer {
    wf_text file;
    leela_options options;
    uint32_t line, seed;
} leela_writer;

static void line(leela_writer *w, uint32_t count, float centre, float spread) {
    if (++w->line == w->options.line) {
        if (w->options.text)
            wf_text_printf(&w->file, "%s\n", w->options.text);
        return;
    }
    for (uint32_t i = 0; i < count; i++)
        wf_text_printf(&w->file, "%g%c", centre + spread * draw(&w->seed),
                       i + 1 < count ? ' ' : '\n');
}

static void layer(leela_writer *w, uint32_t inputs, uint32_t outputs, bool normed) {
    line(w, inputs * outputs, 0, 2 / sqrtf((float)inputs));
    line(w, outputs, 0.5f, 0.5f);
    if (normed) {
        line(w, outputs, 0, 0.5f);
        line(w, outputs, 1, 0.5f);
    }
}

wf_text leela_file(leela_options options) {
    leela_writer w = {.options = options, .seed = 1};
    uint32_t channels = options.channels, points = options.board * options.board;
    line(&w, 1, 1, 0);
    layer(&w, 9 * 18, channels, true);
    for (uint32_t i = 0; i < 2 * options.blocks; i++)
        layer(&w, 9 * channels, channels, true);
    layer(&w, channels, 2, true);
    layer(&w, 2 * points, points + 1, false);
    layer(&w, channels, 1, true);
    layer(&w, points, 256, false);
    layer(&w, 256, 1, false);
    return w.file;
}

wf_model *load_file(wf_text file) {
    wf_model *model;
    wf_error err;
    require_ok(wf_model_load_memory(file.chars, file.length, &model, &err), &err);
    free(file.chars);
    return model;
}

wf_error refuse_file(wf_text file) {
    wf_model *model;
    wf_error err = {0};
    wf_status status = wf_model_load_memory(file.chars, file.length, &model, &err);
    free(file.chars);
    require(status != WF_OK && status == err.status && !model, "the file was not refused");
    return err;
}

void katago_planes(const wf_model *model, uint32_t rows, uint32_t columns, float *planes) {
    const wf_tensor_info *info = wf_model_input(model, 0);
    uint32_t seed = rows, height = info->dims[1], width = info->dims[2];
    for (size_t i = 0; i < info->elements; i++) {
        bool on_board = i / width % height < rows && i % width < columns;
        planes[i] = (float)(on_board && (i < (size_t)height * width || draw(&seed) > 0.5f));
    }
}
