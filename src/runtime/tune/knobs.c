#include "runtime/tune/knobs.h"

#include <stdio.h>
#include <string.h>

#define SEPARATORS " \t,"
#define MAX_VALUES 12

typedef struct knob {
    const char *name;
    size_t offset, bytes; /* in wf_net, of a bool or of 32 bits, for which 0 is "auto" */
    /* From index 1 on. One that is all digits stands for that number, and any other for its index.
     */
    const char *values[MAX_VALUES];
} knob;

#define AT(field) offsetof(wf_net, field), sizeof((wf_net *)0)->field
#define NUMBERS(...)                                                                               \
    { NULL, __VA_ARGS__ }

/* Tuning files hold these names, so never change what one means. The search takes the knobs in this
 * order, and passes over those that do not change a net's plans. */
static const knob knobs[] = {
    {"algorithm",
     AT(params.algorithm),
     {[WF_ALGORITHM_DIRECT] = "direct",
      [WF_ALGORITHM_WINOGRAD] = "winograd",
      [WF_ALGORITHM_WINOGRAD_1D] = "winograd1d"}},
    {"tower_shape",
     AT(overrides.tower_shape),
     {[WF_TOWER_SPLIT] = "split",
      [WF_TOWER_64X4] = "64x4",
      [WF_TOWER_128X4] = "128x4",
      [WF_TOWER_64X8] = "64x8",
      [WF_TOWER_128X8] = "128x8",
      [WF_TOWER_64X8_SHARED] = "64x8-shared"}},
    {"tower_links", AT(overrides.unlinked), {[true] = "off"}},
    {"board_shape",
     AT(overrides.board_shape),
     {[WF_BOARD_64_SHORT] = "64-short",
      [WF_BOARD_64_MEDIUM] = "64-medium",
      [WF_BOARD_64_LONG] = "64-long",
      [WF_BOARD_128_LONG] = "128-long"}},
    {"cpu_vector", AT(overrides.cpu_vector), NUMBERS("16", "8", "4", "1")},
    {"gemm",
     AT(params.gemm),
     {[WF_GEMM_NATIVE] = "native", [WF_GEMM_CLBLAST] = "clblast", [WF_GEMM_CUBLAS] = "cublas"}},
    {"clblast_mwg", AT(overrides.clblast.mwg), NUMBERS("128", "64", "32", "16")},
    {"clblast_nwg", AT(overrides.clblast.nwg), NUMBERS("128", "64", "32", "16", "8", "4")},
    {"clblast_mdimc", AT(overrides.clblast.mdimc), NUMBERS("16", "8", "4", "2", "1")},
    {"clblast_ndimc", AT(overrides.clblast.ndimc), NUMBERS("16", "8", "4", "2", "1")},
    {"clblast_vwm", AT(overrides.clblast.vwm), NUMBERS("8", "4", "2", "1")},
    {"clblast_vwn", AT(overrides.clblast.vwn), NUMBERS("8", "4", "2", "1")},
    {"clblast_kwi", AT(overrides.clblast.kwi), NUMBERS("8", "4", "2", "1")},
    {"clblast_local",
     AT(overrides.clblast.local),
     {[WF_SWITCH_OFF] = "off", [WF_SWITCH_ON] = "on"}},
    {"clblast_strided",
     AT(overrides.clblast.strided),
     {[WF_SWITCH_OFF] = "off", [WF_SWITCH_ON] = "on"}},
    {"gemm_shape",
     AT(overrides.gemm_shape),
     {[WF_PANELS_16X64] = "16x64",
      [WF_PANELS_32X32] = "32x32",
      [WF_PANELS_64X64] = "64x64",
      [WF_PANELS_64X128] = "64x128",
      [WF_PANELS_128X128] = "128x128",
      [WF_PANELS_IN_SEAM] = "in-seam"}},
    {"fusion", AT(params.fusion), {[WF_FUSION_ON] = "on", [WF_FUSION_OFF] = "off"}},
    {"matrix",
     AT(params.matrix),
     {[WF_MATRIX_OFF] = "off", [WF_MATRIX_SM75] = "sm75", [WF_MATRIX_SM80] = "sm80"}},
};

_Static_assert(WF_COUNT(knobs) <= WF_MAX_KNOBS, "wf_settings has no room");

static const char *value_name(const knob *k, uint32_t index) {
    return index == 0 ? "auto" : index < MAX_VALUES ? k->values[index] : NULL;
}

uint32_t wf_knob_values(uint32_t index) {
    uint32_t count = 0;
    while (index < WF_COUNT(knobs) && value_name(&knobs[index], count))
        count++;
    return count;
}

static bool is_word(const char *word, const char *text, size_t length) {
    return strlen(word) == length && memcmp(word, text, length) == 0;
}

static wf_status parse_value(const knob *k, const char *text, size_t length, uint8_t *out,
                             wf_error *err) {
    char known[128] = "";
    for (uint8_t i = 0; value_name(k, i); i++) {
        *out = i;
        if (is_word(value_name(k, i), text, length))
            return WF_OK;
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? "|" : "", value_name(k, i));
    }
    return wf_fail(err, WF_INVALID, "%s must be one of %s, not '%.*s'", k->name, known, (int)length,
                   text);
}

static wf_status parse_one(const char *text, size_t length, wf_settings *out, wf_error *err) {
    size_t name = strcspn(text, "=" SEPARATORS);
    if (name == length)
        return wf_fail(err, WF_INVALID, "'%.*s' is not NAME=VALUE", (int)length, text);
    for (size_t i = 0; i < WF_COUNT(knobs); i++)
        if (is_word(knobs[i].name, text, name))
            return parse_value(&knobs[i], text + name + 1, length - name - 1, &out->at[i], err);
    return wf_fail(err, WF_INVALID, "this version has no setting '%.*s'", (int)name, text);
}

wf_status wf_settings_parse(const char *text, wf_settings *out, wf_error *err) {
    *out = (wf_settings){0};
    while (*(text += strspn(text, SEPARATORS))) {
        size_t length = strcspn(text, SEPARATORS);
        WF_TRY(parse_one(text, length, out, err));
        text += length;
    }
    return WF_OK;
}

void wf_settings_format(const wf_settings *settings, char out[WF_SETTINGS_BYTES]) {
    *out = '\0';
    for (size_t i = 0; i < WF_COUNT(knobs); i++) {
        size_t used = strlen(out);
        if (settings->at[i])
            snprintf(out + used, WF_SETTINGS_BYTES - used, "%s%s=%s", used ? " " : "",
                     knobs[i].name, knobs[i].values[settings->at[i]]);
    }
}

uint32_t wf_batch_class(const wf_net *net) {
    uint32_t power = 1;
    while (power < net->params.max_batch)
        power *= 2;
    return power;
}

static uint32_t number_of(const knob *k, uint32_t index) {
    char *rest;
    uint32_t number = (uint32_t)strtoul(value_name(k, index), &rest, 10);
    return *rest ? index : number;
}

void wf_settings_apply(const wf_settings *settings, wf_net *net) {
    for (size_t i = 0; i < WF_COUNT(knobs); i++) {
        void *field = (char *)net + knobs[i].offset;
        if (knobs[i].bytes == sizeof(bool))
            *(bool *)field |= settings->at[i];
        else if (!*(uint32_t *)field)
            *(uint32_t *)field = number_of(&knobs[i], settings->at[i]);
    }
    /* Tests may give any device the kernels for CPUs, but tuning may not. */
    if (!net->caps.cpu_vector)
        net->overrides.cpu_vector = 0;
    if (net->caps.vendor_gemm != WF_GEMM_CLBLAST)
        net->overrides.clblast = (wf_gemm_tuning){0};
    net->overrides.shapes_above = wf_batch_class(net) / 2;
}
