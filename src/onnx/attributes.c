/* A node's attributes, and the inputs that serve as such. */
#include "onnx/translator.h"

#include <stdlib.h>
#include <string.h>

/* Where the operator's list names the attribute, the text after that name; else NULL. */
static const char *find_allowed(const char *list, onnx_string name) {
    while (*list) {
        size_t length = strcspn(list, " =");
        if (length == name.size && memcmp(list, name.data, length) == 0)
            return list + length;
        list += strcspn(list, " ");
        list += *list == ' ';
    }
    return NULL;
}

/* Of a number or a list: a value other than `wanted`, if it has one. */
static double odd_one(wf_pb_message attribute, double wanted) {
    if (wf_pb_has(attribute, ONNX_ATTRIBUTE_FLOAT))
        return wf_pb_float(attribute, ONNX_ATTRIBUTE_FLOAT);
    if (!wf_pb_has(attribute, ONNX_ATTRIBUTE_INTS))
        return (double)(int64_t)wf_pb_varint(attribute, ONNX_ATTRIBUTE_INT);
    onnx_numbers numbers = {.rest = attribute, .field = ONNX_ATTRIBUTE_INTS, .wire = WF_PB_VARINT};
    for (uint64_t bits; wf_onnx_next_number(&numbers, &bits);)
        if ((double)(int64_t)bits != wanted)
            return (double)(int64_t)bits;
    return wanted;
}

static void check_attribute(const onnx_operator *kind, wf_pb_message attribute, wf_text *faults) {
    onnx_string name = wf_pb_child(attribute, ONNX_ATTRIBUTE_NAME);
    const char *rule = find_allowed(kind->attributes, name), *comma = faults->length ? ", " : "";
    if (!rule) {
        wf_text_printf(faults, "%s%.*s", comma, ONNX_SHOW(name));
    } else if (*rule == '=') {
        double wanted = rule[1] - '0', found = odd_one(attribute, wanted);
        if (found != wanted)
            wf_text_printf(faults, "%s%.*s=%g", comma, ONNX_SHOW(name), found);
    }
}

void wf_onnx_check_attributes(onnx_translator *t) {
    wf_text faults = {0};
    wf_pb_message rest = t->node->message, attribute;
    while (wf_pb_next_child(&rest, ONNX_NODE_ATTRIBUTE, &attribute))
        check_attribute(t->node->kind, attribute, &faults);
    if (faults.failed)
        wf_onnx_set_error(t, WF_NO_MEMORY, "out of memory for its attributes");
    else if (faults.chars)
        wf_onnx_set_refusal(t, "with %s", faults.chars);
    free(faults.chars);
}

wf_pb_message wf_onnx_attribute(const onnx_translator *t, const char *name) {
    wf_pb_message rest = t->node->message, attribute;
    while (wf_pb_next_child(&rest, ONNX_NODE_ATTRIBUTE, &attribute))
        if (wf_onnx_is(wf_pb_child(attribute, ONNX_ATTRIBUTE_NAME), name))
            return attribute;
    return (wf_pb_message){NULL, 0, rest.error};
}

int64_t wf_onnx_int(const onnx_translator *t, const char *name, int64_t otherwise) {
    wf_pb_message attribute = wf_onnx_attribute(t, name);
    return attribute.size ? (int64_t)wf_pb_varint(attribute, ONNX_ATTRIBUTE_INT) : otherwise;
}

float wf_onnx_float(const onnx_translator *t, const char *name, float otherwise) {
    wf_pb_message attribute = wf_onnx_attribute(t, name);
    return attribute.size ? wf_pb_float(attribute, ONNX_ATTRIBUTE_FLOAT) : otherwise;
}

onnx_string wf_onnx_string(const onnx_translator *t, const char *name) {
    return wf_pb_child(wf_onnx_attribute(t, name), ONNX_ATTRIBUTE_STRING);
}

static bool append(onnx_translator *t, onnx_ints *list, int64_t item) {
    if (list->count < ONNX_MAX_INTS)
        list->at[list->count++] = item;
    else
        wf_onnx_set_error(t, WF_UNSUPPORTED, "more than %d dimensions or axes", ONNX_MAX_INTS);
    return !wf_onnx_failed(t);
}

bool wf_onnx_read_ints(onnx_translator *t, wf_pb_message message, uint32_t field, onnx_ints *out) {
    *out = (onnx_ints){0};
    onnx_numbers numbers = {.rest = message, .field = field, .wire = WF_PB_VARINT};
    for (uint64_t bits; wf_onnx_next_number(&numbers, &bits);)
        if (!append(t, out, (int64_t)bits))
            return false;
    return !wf_onnx_failed(t);
}

bool wf_onnx_ints(onnx_translator *t, const char *name, uint32_t input, onnx_ints *out) {
    if (!wf_onnx_input(t, input))
        return wf_onnx_read_ints(t, wf_onnx_attribute(t, name), ONNX_ATTRIBUTE_INTS, out);
    *out = (onnx_ints){0};
    const onnx_value *list = wf_onnx_constant_input(t, input);
    for (size_t i = 0; list && i < list->count; i++)
        if (!append(t, out, wf_onnx_integer(list, i)))
            return false;
    return list != NULL;
}

bool wf_onnx_axis(onnx_translator *t, int64_t axis, uint32_t rank, uint32_t *out) {
    bool inside = axis >= -(int64_t)rank && axis < rank;
    *out = inside ? (uint32_t)(axis < 0 ? axis + rank : axis) : 0;
    if (!inside)
        wf_onnx_set_error(t, WF_INVALID, "there is no axis %lld among %u", (long long)axis, rank);
    return inside;
}

bool wf_onnx_axes(onnx_translator *t, const onnx_ints *axes, uint32_t rank, uint32_t *out) {
    *out = 0;
    for (uint32_t i = 0, axis; i < axes->count; i++) {
        if (!wf_onnx_axis(t, axes->at[i], rank, &axis))
            return false;
        if (*out >> axis & 1) {
            wf_onnx_set_error(t, WF_INVALID, "axis %u is named twice", axis);
            return false;
        }
        *out |= 1u << axis;
    }
    return true;
}

onnx_value *wf_onnx_constant_input(onnx_translator *t, uint32_t index) {
    onnx_value *input = wf_onnx_input(t, index);
    return input && !wf_onnx_is_constant(input)
               ? wf_onnx_refuse(t, "whose input %u is not constant", index)
               : input;
}

onnx_value *wf_onnx_view_input(onnx_translator *t, uint32_t index) {
    onnx_value *input = wf_onnx_input(t, index);
    return input && input->kind != ONNX_VIEW
               ? wf_onnx_refuse(t, "whose input %u is constant", index)
               : input;
}
