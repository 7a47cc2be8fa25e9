/* Operators that keep the elements in their order. */
#include "onnx/operators.h"

onnx_value *wf_onnx_reshaped(onnx_translator *t, const onnx_value *x, const onnx_ints *dims) {
    onnx_value *y = x ? wf_onnx_value(t, x->kind, dims) : NULL;
    if (!y)
        return NULL;
    if (y->count != x->count)
        return wf_onnx_invalid(t, "cannot reshape %zu values to %zu", x->count, y->count);
    y->data = x->data;
    y->node = x->node;
    y->sums = x->sums;
    return y;
}

onnx_ints wf_onnx_full_dims(const onnx_translator *t, const onnx_value *x) {
    onnx_ints dims = x->dims;
    if (wf_onnx_has_batch(t, x))
        dims.at[dims.batch_axis] *= t->batch;
    dims.batch_axis = 0;
    dims.batch_restarts = 0;
    return dims;
}

/* In the order of the elements, the batch starts `outer` times, before the reshaping and after. */
onnx_value *wf_onnx_regrouped(onnx_translator *t, const onnx_value *x, onnx_ints dims) {
    if (!x || !wf_onnx_has_batch(t, x))
        return wf_onnx_reshaped(t, x, &dims);
    int64_t outer = wf_onnx_product(&x->dims, 0, x->dims.batch_axis) * (x->dims.batch_restarts + 1);
    for (uint32_t i = 0; i < dims.count; outer /= dims.at[i++]) {
        if (dims.at[i] % (outer * t->batch) == 0) {
            dims.at[i] /= t->batch;
            dims.batch_axis = i;
            dims.batch_restarts = outer - 1;
            return wf_onnx_reshaped(t, x, &dims);
        }
        if (dims.at[i] < 0 || outer % dims.at[i] != 0)
            break;
    }
    return wf_onnx_refuse(t, "across the batch");
}

onnx_value *wf_onnx_with_axis(onnx_translator *t, const onnx_value *x, uint32_t axis) {
    if (!x)
        return NULL;
    if (x->dims.count == ONNX_MAX_INTS)
        return wf_onnx_refuse(t, "to more than %d dimensions", ONNX_MAX_INTS);
    onnx_ints dims = wf_onnx_full_dims(t, x);
    for (uint32_t i = dims.count++; i > axis; i--)
        dims.at[i] = dims.at[i - 1];
    dims.at[axis] = 1;
    return wf_onnx_regrouped(t, x, dims);
}

onnx_value *wf_onnx_without_axes(onnx_translator *t, const onnx_value *x, uint32_t axes) {
    if (!x)
        return NULL;
    onnx_ints full = wf_onnx_full_dims(t, x), dims = {0};
    for (uint32_t i = 0; i < full.count; i++)
        if (!(axes >> i & 1))
            dims.at[dims.count++] = full.at[i];
    return wf_onnx_regrouped(t, x, dims);
}

onnx_value *wf_onnx_identity(onnx_translator *t) {
    return wf_onnx_input(t, 0);
}

onnx_value *wf_onnx_dropout(onnx_translator *t) {
    const onnx_value *training = wf_onnx_constant_input(t, 2);
    if (training && training->count && wf_onnx_number(training, 0) != 0)
        return wf_onnx_refuse(t, "in training mode");
    return wf_onnx_input(t, 0);
}

onnx_value *wf_onnx_reshape(onnx_translator *t) {
    const onnx_value *x = wf_onnx_input(t, 0);
    onnx_ints old = wf_onnx_full_dims(t, x), dims;
    int64_t *open = NULL;
    if (!wf_onnx_ints(t, "", 1, &dims))
        return NULL;
    bool zero_copies = !wf_onnx_int(t, "allowzero", 0);
    double known = 1, total = (double)wf_onnx_product(&old, 0, old.count);
    for (uint32_t i = 0; i < dims.count; i++) {
        if (dims.at[i] == 0 && zero_copies && i < old.count)
            dims.at[i] = old.at[i];
        if (dims.at[i] == -1 && !open)
            open = &dims.at[i];
        else
            known *= (double)dims.at[i];
    }
    if (open)
        *open = known > 0 ? (int64_t)(total / known) : 0;
    return wf_onnx_regrouped(t, x, dims);
}

onnx_value *wf_onnx_flatten(onnx_translator *t) {
    const onnx_value *x = wf_onnx_input(t, 0);
    onnx_ints old = wf_onnx_full_dims(t, x);
    int64_t given = wf_onnx_int(t, "axis", 1);
    uint32_t axis = old.count;
    if (given != old.count && !wf_onnx_axis(t, given, old.count, &axis))
        return NULL;
    int64_t rows = wf_onnx_product(&old, 0, axis), columns = wf_onnx_product(&old, axis, old.count);
    return wf_onnx_regrouped(t, x, ONNX_INTS(rows, columns));
}

onnx_value *wf_onnx_squeeze(onnx_translator *t) {
    const onnx_value *x = wf_onnx_input(t, 0);
    onnx_ints axes, old = wf_onnx_full_dims(t, x);
    uint32_t dropped;
    if (!wf_onnx_ints(t, "axes", 1, &axes) || !wf_onnx_axes(t, &axes, old.count, &dropped))
        return NULL;
    for (uint32_t i = 0; !axes.count && i < old.count; i++)
        dropped |= (uint32_t)(old.at[i] == 1) << i;
    return wf_onnx_without_axes(t, x, dropped);
}

onnx_value *wf_onnx_unsqueeze(onnx_translator *t) {
    onnx_value *x = wf_onnx_input(t, 0);
    onnx_ints axes;
    uint32_t added;
    if (!wf_onnx_ints(t, "axes", 1, &axes))
        return NULL;
    uint32_t rank = x->dims.count + axes.count;
    if (rank > ONNX_MAX_INTS)
        return wf_onnx_refuse(t, "to more than %d dimensions", ONNX_MAX_INTS);
    if (!wf_onnx_axes(t, &axes, rank, &added))
        return NULL;
    for (uint32_t i = 0; i < rank; i++)
        if (added >> i & 1)
            x = wf_onnx_with_axis(t, x, i);
    return x;
}
