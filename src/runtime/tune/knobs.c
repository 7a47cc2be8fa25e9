#include "runtime/tune/knobs.h"

#include "plan/families/families.h"

#include <stdio.h>
#include <string.h>

#define SEPARATORS " \t,"

/* The search takes the knobs in order: the first, the families', and the last. It passes over those
 * that do not change a net's plans. */
static const wf_knob first[] = {
    WF_KNOB("algorithm", params.algorithm, "direct", "winograd", "winograd1d"), {0}};
static const wf_knob last[] = {WF_KNOB("fusion", params.fusion, "on", "off"),
                               WF_KNOB("matrix", params.matrix, "off", "sm75", "sm80"),
                               WF_KNOB("sums", params.sums, "fp32", "fp16"),
                               {0}};

/* NULL past the last. */
static const wf_knob *knob_at(uint32_t index) {
    for (int i = -1; i <= WF_FAMILY_COUNT && index < WF_MAX_KNOBS; i++)
        for (const wf_knob *k = i < 0                 ? first
                                : i < WF_FAMILY_COUNT ? wf_families[i]->knobs
                                                      : last;
             k && k->name; k++)
            if (index-- == 0)
                return k;
    return NULL;
}

static const char *value_name(const wf_knob *k, uint32_t index) {
    return index == 0 ? "auto" : index < WF_MAX_KNOB_VALUES ? k->values[index] : NULL;
}

uint32_t wf_knob_values(uint32_t index) {
    uint32_t count = 0;
    while (knob_at(index) && value_name(knob_at(index), count))
        count++;
    return count;
}

static bool is_word(const char *word, const char *text, size_t length) {
    return strlen(word) == length && memcmp(word, text, length) == 0;
}

static wf_status parse_value(const wf_knob *k, const char *text, size_t length, uint8_t *out,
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
    for (uint32_t i = 0; knob_at(i); i++)
        if (is_word(knob_at(i)->name, text, name))
            return parse_value(knob_at(i), text + name + 1, length - name - 1, &out->at[i], err);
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
    for (uint32_t i = 0; knob_at(i); i++) {
        size_t used = strlen(out);
        if (settings->at[i])
            snprintf(out + used, WF_SETTINGS_BYTES - used, "%s%s=%s", used ? " " : "",
                     knob_at(i)->name, knob_at(i)->values[settings->at[i]]);
    }
}

uint32_t wf_batch_class(const wf_net *net) {
    uint32_t power = 1;
    while (power < net->params.max_batch)
        power *= 2;
    return power;
}

static uint32_t number_of(const wf_knob *k, uint32_t index) {
    char *rest;
    uint32_t number = (uint32_t)strtoul(value_name(k, index), &rest, 10);
    return *rest ? index : number;
}

void wf_settings_apply(const wf_settings *settings, wf_net *net) {
    wf_choices choices = wf_choices_of(net);
    for (uint32_t i = 0; knob_at(i); i++) {
        void *field = (char *)&choices + knob_at(i)->offset;
        if (knob_at(i)->bytes == sizeof(bool))
            *(bool *)field |= settings->at[i];
        else if (!*(uint32_t *)field)
            *(uint32_t *)field = number_of(knob_at(i), settings->at[i]);
    }
    wf_set_choices(net, &choices);
    /* Tests may give any device the kernels for CPUs, but tuning may not. */
    if (!net->caps.cpu_vector)
        net->overrides.cpu_vector = 0;
    if (net->caps.vendor_gemm != WF_GEMM_CLBLAST)
        net->overrides.clblast = (wf_gemm_tuning){0};
    net->overrides.shapes_above = wf_batch_class(net) / 2;
}
