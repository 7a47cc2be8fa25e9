/* The text that describes a random network. */
#include "formats/random/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WIDTH 4096
#define MAX_WEIGHTS (1u << 30) /* of the body */
#define HEAD_WIDTH 32

typedef enum kind {
    TOWER = 1,
    LC0_TRANSFORMER = 2,
    KATAGO_TRANSFORMER = 4,
    TRANSFORMERS = LC0_TRANSFORMER | KATAGO_TRANSFORMER
} kind;

static const char *const presets[][2] = {
    {"t1-256x10", "tf256x10-heads8-ffn1024-relu2"},
    {"t1-512x15", "tf512x15-heads8-ffn3072-relu2"},
    {"t1-768x15", "tf768x15-heads24-ffn1024-relu2"},
    {"t82-768x15", "tf768x15-heads24-ffn1024"},
    {"t2-768x15", "tf768x15-heads24-ffn1024"},
    {"t3-512x15", "tf512x15-heads16-ffn1024-dense512-value128"},
    {"bt2-768x15", "tf768x15-heads12-ffn1024-relu2"},
    {"bt3-768x15", "tf768x15-heads24-ffn1024-dense128"},
    {"bt4-1024x15", "tf1024x15-heads32-ffn1536-dense512-value128"},
    {"b10c384h6nbttflrs", "go384x10-nested2-ffn512-rms"},
    {"b10c512h8nbt3tflrs", "go512x10-nested3-ffn768-rms"},
    {"b11c768h12nbt3tflrs", "go768x11-nested3-ffn1152"},
};

#define AT(field) offsetof(wf_random_spec, field)

/* A word comes before any that it starts with. */
static const struct option {
    const char *word;
    unsigned kinds;
    size_t offset;
    const char *what; /* the number is; NULL if there is none */
    uint32_t least, most;
} options[] = {
    {"-seed", TOWER | TRANSFORMERS, AT(seed), "the seed", 0, UINT32_MAX},
    {"-se", TOWER, AT(se), "the SE width", 1, MAX_WIDTH},
    {"-mish", TOWER, AT(mish), NULL, 0, 0},
    {"-heads", TRANSFORMERS, AT(heads), "the number of heads", 1, WF_MAX_HEADS},
    {"-ffn", TRANSFORMERS, AT(feed_forward), "the feed-forward width", 1, 4 * MAX_WIDTH},
    {"-relu2", LC0_TRANSFORMER, AT(relu2), NULL, 0, 0},
    {"-smolgen", LC0_TRANSFORMER, AT(smolgen), "smolgen's width", 0, 1024},
    {"-dense", LC0_TRANSFORMER, AT(position), "the position's width", 1, 1024},
    {"-value", LC0_TRANSFORMER, AT(value), "the value head's width", 1, 1024},
    {"-nested", KATAGO_TRANSFORMER, AT(nested), "the number of layers in a block", 1, 16},
    {"-groups", KATAGO_TRANSFORMER, AT(groups), "the number of groups", 1, MAX_WIDTH},
    {"-rms", KATAGO_TRANSFORMER, AT(rms), NULL, 0, 0},
};

static bool skip(const char **text, const char *word) {
    size_t length = strlen(word);
    bool found = strncmp(*text, word, length) == 0;
    *text += found ? length : 0;
    return found;
}

static wf_status parse_number(const char **text, const char *what, uint32_t least, uint32_t most,
                              uint32_t *out, wf_error *err) {
    size_t digits = strspn(*text, "0123456789");
    if (digits == 0)
        return wf_fail(err, WF_INVALID, "%s is missing; write something like 256x20-se32", what);
    unsigned long long value = strtoull(*text, NULL, 10); /* saturates */
    if (value < least || value > most)
        return wf_fail(err, WF_INVALID, "%s must be from %u to %u", what, least, most);
    *out = (uint32_t)value;
    *text += digits;
    return WF_OK;
}

static wf_status parse_option(const char **text, kind which, wf_random_spec *spec, wf_error *err) {
    char known[128] = "";
    int used = 0;
    for (const struct option *o = options; o < options + WF_COUNT(options); o++) {
        if (!(o->kinds & which))
            continue;
        uint32_t *field = (uint32_t *)((char *)spec + o->offset);
        if (skip(text, o->word)) {
            *field = 1;
            return o->what ? parse_number(text, o->what, o->least, o->most, field, err) : WF_OK;
        }
        used += snprintf(known + used, sizeof known - (size_t)used, "%s%s%s", used ? ", " : "",
                         o->word, o->what ? "N" : "");
    }
    return wf_fail(err, WF_INVALID, "'%.32s' is none of %s", *text, known);
}

static wf_status parse_shape(const char **text, kind *which, wf_random_spec *spec, wf_error *err) {
    *which = skip(text, "tf") ? LC0_TRANSFORMER : skip(text, "go") ? KATAGO_TRANSFORMER : TOWER;
    bool tower = *which == TOWER;
    WF_TRY(parse_number(text, tower ? "the number of filters" : "the width", 1, MAX_WIDTH,
                        &spec->width, err));
    if (!skip(text, "x"))
        return wf_fail(err, WF_INVALID, "expected %s",
                       tower ? "FILTERSxBLOCKS, as in 256x20-se32"
                             : "a width and a depth, as in tf256x10");
    return parse_number(text,
                        *which == LC0_TRANSFORMER ? "the number of layers" : "the number of blocks",
                        1, tower ? WF_MAX_LC0_BLOCKS : WF_MAX_LC0_ENCODERS, &spec->depth, err);
}

static wf_status parse_spec(const char *text, kind *which, wf_random_spec *spec, wf_error *err) {
    *spec = (wf_random_spec){.seed = 1, .smolgen = 256, .value = 32};
    const char *more = "";
    for (size_t i = 0; i < WF_COUNT(presets) && !*more; i++)
        if (skip(&text, presets[i][0]))
            more = presets[i][1];
    WF_TRY(parse_shape(*more ? &more : &text, which, spec, err));
    while (*more || *text)
        WF_TRY(parse_option(*more ? &more : &text, *which, spec, err));
    return WF_OK;
}

static wf_status complete_transformer(wf_random_spec *spec, wf_error *err) {
    uint32_t width = wf_random_layer_width(spec);
    if (!spec->heads)
        spec->heads = width % HEAD_WIDTH ? 1 : width / HEAD_WIDTH;
    spec->groups = spec->groups ? spec->groups : spec->heads;
    spec->feed_forward = spec->feed_forward ? spec->feed_forward : 2 * width;
    if (width % spec->heads)
        return wf_fail(err, WF_INVALID, "%u heads do not divide a width of %u", spec->heads, width);
    if (spec->heads % spec->groups)
        return wf_fail(err, WF_INVALID, "%u groups do not divide %u heads", spec->groups,
                       spec->heads);
    return WF_OK;
}

/* Of one block or layer, roughly. */
static uint64_t count_weights(kind which, const wf_random_spec *spec) {
    uint64_t width = wf_random_layer_width(spec), hidden = spec->feed_forward;
    if (which == TOWER)
        return width * (18 * width + 3 * (uint64_t)spec->se);
    if (which == KATAGO_TRANSFORMER)
        return wf_max(spec->nested, 1) * width * (4 * width + 3 * hidden);
    return width * (4 * width + 2 * hidden) +
           (uint64_t)spec->smolgen * spec->smolgen * (8 + spec->heads);
}

static wf_status make_model(const char *text, wf_model **out, wf_error *err) {
    kind which;
    wf_random_spec spec;
    WF_TRY(parse_spec(text, &which, &spec, err));
    if (which != TOWER)
        WF_TRY(complete_transformer(&spec, err));
    unsigned long long weights = spec.depth * count_weights(which, &spec);
    if (weights > MAX_WEIGHTS)
        return wf_fail(err, WF_INVALID, "its body would have %llu weights; the limit is %u",
                       weights, MAX_WEIGHTS);
    if (which == KATAGO_TRANSFORMER)
        return wf_random_katago(&spec, out, err);
    wf_lc0_net net;
    wf_status status =
        (which == TOWER ? wf_random_lc0_tower : wf_random_lc0_transformer)(&spec, &net)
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
