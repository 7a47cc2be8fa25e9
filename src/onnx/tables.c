/* Operators that take or give computed indices. Each compares with all that they may be. */
#include "onnx/operators.h"

#define MAX_CLASSES 2048 /* fp16 holds whole numbers up to here */

/* With a new last axis. */
static onnx_value *one_hot(onnx_translator *t, onnx_value *indices, int64_t classes) {
    if (classes < 1 || classes > MAX_CLASSES)
        return wf_onnx_refuse(t, "with %lld classes; the limit is %d", (long long)classes,
                              MAX_CLASSES);
    indices = wf_onnx_formula_with(t, "0 x > x y + x ?", indices, (double)classes);
    if (!indices)
        return NULL;
    return wf_onnx_formula(t, "x y =", wf_onnx_with_axis(t, indices, indices->dims.count),
                           wf_onnx_counting(t, (size_t)classes), NULL);
}

onnx_value *wf_onnx_one_hot(onnx_translator *t) {
    onnx_value *indices = wf_onnx_input(t, 0);
    const onnx_value *depth = wf_onnx_constant_input(t, 1), *values = wf_onnx_constant_input(t, 2);
    uint32_t axis, last = indices->dims.count;
    if (!depth || !values || depth->count != 1 || values->count != 2 ||
        !wf_onnx_axis(t, wf_onnx_int(t, "axis", -1), last + 1, &axis))
        return NULL;
    if (!indices->whole)
        indices = wf_onnx_formula(t, ONNX_TRUNCATE, indices, NULL, NULL);
    onnx_value *y = wf_onnx_formula(t, "x y z ?", one_hot(t, indices, wf_onnx_integer(depth, 0)),
                                    wf_onnx_scalar(t, values->kind, wf_onnx_number(values, 1)),
                                    wf_onnx_scalar(t, values->kind, wf_onnx_number(values, 0)));
    if (!y)
        return NULL;
    onnx_ints order = {.count = last + 1};
    for (uint32_t i = 0; i <= last; i++)
        order.at[i] = i == axis ? last : i - (i > axis);
    return wf_onnx_typed(t, wf_onnx_permuted(t, y, &order), values->whole);
}

onnx_value *wf_onnx_embedding(onnx_translator *t) {
    onnx_value *table = wf_onnx_input(t, 0), *indices = wf_onnx_input(t, 1);
    uint32_t axis;
    if (!wf_onnx_axis(t, wf_onnx_int(t, "axis", 0), table->dims.count, &axis))
        return NULL;
    if (axis != 0 || indices->dims.count + table->dims.count > ONNX_MAX_INTS)
        return wf_onnx_refuse(t, "by computed indices, along axis %u", axis);
    onnx_ints dims = indices->dims;
    for (uint32_t i = 1; i < table->dims.count; i++)
        dims.at[dims.count++] = table->dims.at[i];
    int64_t rows = table->dims.at[0], width = wf_onnx_product(&table->dims, 1, table->dims.count);
    onnx_value *picks = one_hot(t, indices, rows);
    return wf_onnx_reshaped(
        t, wf_onnx_times(t, picks, wf_onnx_reshaped(t, table, &ONNX_INTS(rows, width))), &dims);
}

/* Of the places that hold the largest value, the largest; counted backwards for the first. */
onnx_value *wf_onnx_best_index(onnx_translator *t) {
    onnx_value *x = wf_onnx_view_input(t, 0);
    uint32_t axis;
    if (!x || !wf_onnx_axis(t, wf_onnx_int(t, "axis", 0), x->dims.count, &axis))
        return NULL;
    int64_t classes = x->dims.at[axis];
    if (classes > MAX_CLASSES)
        return wf_onnx_refuse(t, "of %lld values; the limit is %d", (long long)classes,
                              MAX_CLASSES);
    const char *order = wf_onnx_int(t, "select_last_index", 0) ? "x" : "y x -";
    onnx_value *places = wf_onnx_counting(t, (size_t)classes);
    for (uint32_t i = axis + 1; i < x->dims.count; i++)
        places = wf_onnx_with_axis(t, places, 1);
    places = wf_onnx_formula_with(t, order, places, (double)(classes - 1));
    x = t->node->kind->variant < 0 ? wf_onnx_scaled(t, x, -1, 0) : x;
    onnx_value *y = wf_onnx_reduced(t, x, 1u << axis, WF_LARGEST);
    y = wf_onnx_reduced(t, wf_onnx_formula(t, "0 x y - > 0 z ?", x, y, places), 1u << axis,
                        WF_LARGEST);
    y = wf_onnx_typed(t, wf_onnx_formula_with(t, order, y, (double)(classes - 1)), true);
    return wf_onnx_int(t, "keepdims", 1) ? y : wf_onnx_without_axes(t, y, 1u << axis);
}
