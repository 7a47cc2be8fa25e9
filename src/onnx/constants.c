/* Tensors in the file, and the operators that make constants or change their type. */
#include "onnx/operators.h"

#include <math.h>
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
    {ONNX_INT16, 2, ONNX_TENSOR_INT32S, WF_PB_VARINT},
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
    case ONNX_INT16: return (int16_t)bits;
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
        onnx_ints dims = {.count = forms[i].rank, .at = {(int64_t)wf_onnx_count_numbers(numbers)}};
        if (numbers.rest.size)
            return from_field(t, numbers, forms[i].type, &dims);
    }
    wf_pb_message value = wf_onnx_attribute(t, "value");
    return value.size ? wf_onnx_read_tensor(t, wf_pb_child(value, ONNX_ATTRIBUTE_TENSOR))
                      : wf_onnx_invalid(t, "it has no value");
}

bool wf_onnx_holds_batch(const onnx_value *constant) {
    for (size_t i = 0; constant->kind == ONNX_INTEGERS && i < constant->count; i++)
        if (wf_onnx_counts_batch(wf_onnx_integer(constant, i)))
            return true;
    return false;
}

onnx_value *wf_onnx_constant_of_shape(onnx_translator *t) {
    onnx_ints dims;
    if (!wf_onnx_ints(t, "", 0, &dims))
        return NULL;
    wf_pb_message attribute = wf_onnx_attribute(t, "value");
    onnx_value *value = attribute.size
                            ? wf_onnx_read_tensor(t, wf_pb_child(attribute, ONNX_ATTRIBUTE_TENSOR))
                            : wf_onnx_scalar(t, ONNX_REALS, 0);
    onnx_value *y = wf_onnx_expanded_fully(t, wf_onnx_reshaped(t, value, &(onnx_ints){0}), dims);
    return y ? wf_onnx_typed(t, y, value->whole) : NULL;
}

onnx_value *wf_onnx_range(onnx_translator *t) {
    double terms[3]; /* start, limit and step */
    for (uint32_t i = 0; i < WF_COUNT(terms); i++) {
        const onnx_value *term = wf_onnx_constant_input(t, i);
        if (term && wf_onnx_holds_batch(term))
            return wf_onnx_refuse(t, "over the batch");
        if (!term || term->count != 1)
            return NULL;
        terms[i] = wf_onnx_number(term, 0);
    }
    double count = ceil((terms[1] - terms[0]) / terms[2]);
    if (!(count <= WF_MAX_ELEMENTS))
        return wf_onnx_invalid(t, "it would have %g values", count);
    onnx_value *y =
        wf_onnx_blank(t, wf_onnx_input(t, 0)->kind, &ONNX_INTS((int64_t)fmax(count, 0)));
    for (size_t i = 0; y && i < y->count; i++)
        wf_onnx_set_number(y, i, terms[0] + (double)i * terms[2]);
    return y;
}

static uint32_t clamp_axis(int64_t axis, uint32_t rank) {
    axis = axis < 0 ? axis + rank : axis;
    return axis < 0 ? 0 : (axis > rank ? rank : (uint32_t)axis);
}

onnx_value *wf_onnx_shape_of(onnx_translator *t) {
    const onnx_value *x = wf_onnx_input(t, 0);
    uint32_t first = clamp_axis(wf_onnx_int(t, "start", 0), x->dims.count);
    uint32_t end = wf_max(first, clamp_axis(wf_onnx_int(t, "end", INT64_MAX), x->dims.count));
    onnx_ints dims = wf_onnx_full_dims(t, x);
    if (t->node->kind->variant == ONNX_SIZE)
        return wf_onnx_scalar(t, ONNX_INTEGERS, (double)wf_onnx_product(&dims, 0, dims.count));
    onnx_value *shape = wf_onnx_blank(t, ONNX_INTEGERS, &ONNX_INTS(end - first));
    for (uint32_t i = first; shape && i < end; i++)
        wf_onnx_set_number(shape, i - first, (double)dims.at[i]);
    return shape;
}

onnx_value *wf_onnx_typed(onnx_translator *t, onnx_value *x, bool whole) {
    if (!x || x->whole == whole)
        return x;
    if (x->kind == ONNX_VIEW) {
        x = wf_onnx_reshaped(t, x, &x->dims);
        if (x)
            x->whole = whole;
        return x;
    }
    if (wf_onnx_holds_batch(x))
        return wf_onnx_refuse(t, "of the batch size");
    onnx_value *y = wf_onnx_blank(t, whole ? ONNX_INTEGERS : ONNX_REALS, &x->dims);
    for (size_t i = 0; y && i < x->count; i++)
        wf_onnx_set_number(y, i, wf_onnx_number(x, i));
    return y;
}

/* The precision of numbers is the net's affair, so a cast can only take their fractions away. */
onnx_value *wf_onnx_cast(onnx_translator *t) {
    onnx_value *x = wf_onnx_input(t, 0);
    const onnx_value *like = wf_onnx_input(t, 1);
    uint64_t type = (uint64_t)wf_onnx_int(t, "to", 0);
    if (like)
        type = like->whole ? ONNX_INT64 : ONNX_FLOAT;
    bool whole = wf_onnx_is_whole_type(type);
    if (!whole && !wf_onnx_is_real_type(type))
        return wf_onnx_refuse(t, "with to=%lld", (long long)type);
    if (type == ONNX_BOOL)
        x = wf_onnx_formula(t, "1 x 0 = -", x, NULL, NULL);
    else if (whole && !x->whole && x->kind == ONNX_VIEW)
        x = wf_onnx_formula(t, ONNX_TRUNCATE, x, NULL, NULL);
    return wf_onnx_typed(t, x, whole);
}
