/* Tensors in the file, and the operators that make constants or change their type. */
#include "onnx/operators.h"

#include <string.h>

#define EXTERNAL_LOCATION 1

/* How a type is stored: raw, in `bytes` each, or else in a repeated field. */
typedef struct storage {
    onnx_type type;
    uint32_t bytes, field;
    wf_pb_wire wire;
} storage;

static const storage storages[] = {
    {ONNX_FLOAT, 4, ONNX_TENSOR_FLOATS, WF_PB_FIXED32},
    {ONNX_DOUBLE, 8, ONNX_TENSOR_DOUBLES, WF_PB_FIXED64},
    {ONNX_FLOAT16, 2, ONNX_TENSOR_INT32S, WF_PB_VARINT},
    {ONNX_BFLOAT16, 2, ONNX_TENSOR_INT32S, WF_PB_VARINT},
    {ONNX_INT64, 8, ONNX_TENSOR_INT64S, WF_PB_VARINT},
    {ONNX_INT32, 4, ONNX_TENSOR_INT32S, WF_PB_VARINT},
    {ONNX_INT8, 1, ONNX_TENSOR_INT32S, WF_PB_VARINT},
    {ONNX_UINT8, 1, ONNX_TENSOR_INT32S, WF_PB_VARINT},
    {ONNX_BOOL, 1, ONNX_TENSOR_INT32S, WF_PB_VARINT},
};

static onnx_kind kind_of(uint64_t type) {
    return wf_onnx_is_real_type(type) ? ONNX_REALS : ONNX_INTEGERS;
}

static double decode(onnx_type type, uint64_t bits) {
    union {
        uint32_t bits;
        float number;
    } narrow = {(uint32_t)(type == ONNX_BFLOAT16 ? bits << 16 : bits)};
    union {
        uint64_t bits;
        double number;
    } wide = {bits};
    switch (type) {
    case ONNX_FLOAT:
    case ONNX_BFLOAT16: return narrow.number;
    case ONNX_DOUBLE: return wide.number;
    case ONNX_FLOAT16: return wf_half_to_float((uint16_t)bits);
    case ONNX_INT64: return (double)(int64_t)bits;
    case ONNX_INT32: return (int32_t)bits;
    case ONNX_INT8: return (int8_t)bits;
    default: return (uint8_t)bits;
    }
}

static onnx_value *from_field(onnx_translator *t, onnx_numbers numbers, onnx_type type,
                              const onnx_ints *dims) {
    onnx_value *value = wf_onnx_blank(t, kind_of(type), dims);
    uint64_t bits;
    for (size_t i = 0; value && i < value->count && wf_onnx_next_number(&numbers, &bits); i++)
        wf_onnx_set_number(value, i, decode(type, bits));
    return value;
}

static onnx_value *from_raw(onnx_translator *t, const storage *s, const uint8_t *raw,
                            onnx_value *shaped) {
    if (s->type == ONNX_FLOAT || s->type == ONNX_INT64) { /* hosts are little-endian too */
        shaped->data = raw;
        return shaped;
    }
    onnx_value *value = wf_onnx_blank(t, shaped->kind, &shaped->dims);
    for (size_t i = 0; value && i < value->count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, raw + i * s->bytes, s->bytes);
        wf_onnx_set_number(value, i, decode(s->type, bits));
    }
    return value;
}

onnx_value *wf_onnx_read_tensor(onnx_translator *t, wf_pb_message tensor) {
    uint64_t type = wf_pb_varint(tensor, ONNX_TENSOR_TYPE);
    const storage *s = storages;
    while (s < storages + WF_COUNT(storages) && s->type != type)
        s++;
    if (s == storages + WF_COUNT(storages)) {
        wf_onnx_set_error(t, WF_UNSUPPORTED, "data type %llu is not supported",
                          (unsigned long long)type);
        return NULL;
    }
    onnx_ints dims;
    if (!wf_onnx_read_ints(t, tensor, ONNX_TENSOR_DIMS, &dims))
        return NULL;
    onnx_value *shaped = wf_onnx_value(t, kind_of(type), &dims);
    if (!shaped)
        return NULL;

    size_t bytes = shaped->count * s->bytes;
    if (wf_pb_varint(tensor, ONNX_TENSOR_LOCATION) == EXTERNAL_LOCATION) {
        const uint8_t *raw = wf_onnx_read_external(t, tensor, bytes);
        return raw ? from_raw(t, s, raw, shaped) : NULL;
    }
    wf_pb_message raw = wf_pb_child(tensor, ONNX_TENSOR_RAW);
    if (raw.size && raw.size != bytes)
        return wf_onnx_invalid(t, "it has %zu bytes, but its shape needs %zu", raw.size, bytes);
    if (raw.size)
        return from_raw(t, s, raw.data, shaped);
    onnx_numbers numbers = {.rest = tensor, .field = s->field, .wire = s->wire};
    size_t count = wf_onnx_count_numbers(numbers);
    if (count != shaped->count)
        return wf_onnx_invalid(t, "it has %zu values, but its shape needs %zu", count,
                               shaped->count);
    return from_field(t, numbers, s->type, &dims);
}

onnx_value *wf_onnx_constant(onnx_translator *t) {
    static const struct {
        const char *name;
        uint32_t field, rank;
        onnx_type type;
    } forms[] = {{"value_float", ONNX_ATTRIBUTE_FLOAT, 0, ONNX_FLOAT},
                 {"value_floats", ONNX_ATTRIBUTE_FLOATS, 1, ONNX_FLOAT},
                 {"value_int", ONNX_ATTRIBUTE_INT, 0, ONNX_INT64},
                 {"value_ints", ONNX_ATTRIBUTE_INTS, 1, ONNX_INT64}};
    for (size_t i = 0; i < WF_COUNT(forms); i++) {
        onnx_numbers numbers = {.rest = wf_onnx_attribute(t, forms[i].name),
                                .field = forms[i].field,
                                .wire = forms[i].type == ONNX_FLOAT ? WF_PB_FIXED32 : WF_PB_VARINT};
        onnx_ints dims = {forms[i].rank, {(int64_t)wf_onnx_count_numbers(numbers)}};
        if (numbers.rest.size)
            return from_field(t, numbers, forms[i].type, &dims);
    }
    wf_pb_message value = wf_onnx_attribute(t, "value");
    return value.size ? wf_onnx_read_tensor(t, wf_pb_child(value, ONNX_ATTRIBUTE_TENSOR))
                      : wf_onnx_invalid(t, "it has no value");
}

static bool holds_batch(const onnx_value *constant) {
    for (size_t i = 0; constant->kind == ONNX_INTEGERS && i < constant->count; i++)
        if (wf_onnx_counts_batch(wf_onnx_integer(constant, i)))
            return true;
    return false;
}

onnx_value *wf_onnx_constant_of_shape(onnx_translator *t) {
    onnx_ints dims;
    if (!wf_onnx_ints(t, "", 0, &dims))
        return NULL;
    if (holds_batch(wf_onnx_input(t, 0)))
        return wf_onnx_refuse(t, "as large as the batch");
    wf_pb_message attribute = wf_onnx_attribute(t, "value");
    if (!attribute.size)
        return wf_onnx_blank(t, ONNX_REALS, &dims);
    onnx_value *value = wf_onnx_read_tensor(t, wf_pb_child(attribute, ONNX_ATTRIBUTE_TENSOR));
    return wf_onnx_expanded(t, wf_onnx_reshaped(t, value, &(onnx_ints){0}), &dims);
}

static uint32_t clamp_axis(int64_t axis, uint32_t rank) {
    axis = axis < 0 ? axis + rank : axis;
    return axis < 0 ? 0 : (axis > rank ? rank : (uint32_t)axis);
}

onnx_value *wf_onnx_shape_of(onnx_translator *t) {
    const onnx_value *x = wf_onnx_input(t, 0);
    uint32_t first = clamp_axis(wf_onnx_int(t, "start", 0), x->dims.count);
    uint32_t end = wf_max(first, clamp_axis(wf_onnx_int(t, "end", INT64_MAX), x->dims.count));
    onnx_value *shape = wf_onnx_blank(t, ONNX_INTEGERS, &(onnx_ints){1, {end - first}});
    for (uint32_t i = first; shape && i < end; i++) {
        int64_t positions = i == 0 && x->kind == ONNX_VIEW ? t->batch : 1;
        wf_onnx_set_number(shape, i - first, (double)(x->dims.at[i] * positions));
    }
    return shape;
}

/* The precision of real numbers is the net's affair, so casts between them do nothing. */
onnx_value *wf_onnx_cast(onnx_translator *t) {
    onnx_value *x = wf_onnx_input(t, 0);
    const onnx_value *like = wf_onnx_input(t, 1);
    int64_t type = wf_onnx_int(t, "to", 0);
    if (like)
        type = like->kind == ONNX_INTEGERS ? ONNX_INT64 : ONNX_FLOAT;
    bool real = wf_onnx_is_real_type((uint64_t)type);
    if (!wf_onnx_is_constant(x))
        return real || x->kind == ONNX_LOST_CONSTANT ? x : wf_onnx_refuse(t, "to integers");
    if (!real && type != ONNX_INT64 && type != ONNX_INT32 && type != ONNX_BOOL)
        return wf_onnx_refuse(t, "with to=%lld", (long long)type);
    if (real && x->kind == ONNX_REALS)
        return x;
    onnx_value *cast = wf_onnx_blank(t, kind_of((uint64_t)type), &x->dims);
    if (cast && real && holds_batch(x))
        return wf_onnx_refuse(t, "of the batch size");
    for (size_t i = 0; cast && i < x->count; i++) {
        double number = wf_onnx_number(x, i);
        wf_onnx_set_number(cast, i, type == ONNX_BOOL ? number != 0 : number);
    }
    return cast;
}
