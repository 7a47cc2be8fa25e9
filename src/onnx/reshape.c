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
    int64_t batch = x->kind == ONNX_VIEW ? t->batch : 1, *open = NULL;
    onnx_ints dims;
    if (!wf_onnx_ints(t, "", 1, &dims))
        return NULL;
    bool zero_copies = !wf_onnx_int(t, "allowzero", 0);
    double known = 1, total = (double)x->count * (double)batch;
    for (uint32_t i = 0; i < dims.count; i++) {
        if (dims.at[i] == 0 && zero_copies && i < x->dims.count)
            dims.at[i] = x->dims.at[i] * (i == 0 ? batch : 1);
        if (dims.at[i] == -1 && !open)
            open = &dims.at[i];
        else
            known *= (double)dims.at[i];
    }
    if (open)
        *open = known > 0 ? (int64_t)(total / known) : 0;
    if (!wf_onnx_keeps_batch(t, x, dims.count == 0 || dims.at[0] % batch != 0))
        return NULL;
    dims.at[0] /= batch;
    return wf_onnx_reshaped(t, x, &dims);
}

onnx_value *wf_onnx_flatten(onnx_translator *t) {
    const onnx_value *x = wf_onnx_input(t, 0);
    int64_t given = wf_onnx_int(t, "axis", 1);
    uint32_t rank = x->dims.count, axis = rank;
    if ((given != rank && !wf_onnx_axis(t, given, rank, &axis)) ||
        !wf_onnx_keeps_batch(t, x, axis == 0))
        return NULL;
    onnx_ints dims = {2,
                      {wf_onnx_product(&x->dims, 0, axis), wf_onnx_product(&x->dims, axis, rank)}};
    return wf_onnx_reshaped(t, x, &dims);
}

onnx_value *wf_onnx_squeeze(onnx_translator *t) {
    const onnx_value *x = wf_onnx_input(t, 0);
    onnx_ints axes, dims = {0};
    uint32_t dropped;
    if (!wf_onnx_ints(t, "axes", 1, &axes) || !wf_onnx_axes(t, &axes, x->dims.count, &dropped) ||
        !wf_onnx_keeps_batch(t, x, dropped & 1))
        return NULL;
    for (uint32_t i = 0; i < x->dims.count; i++) {
        bool single = x->dims.at[i] == 1 && (i > 0 || x->kind != ONNX_VIEW || t->batch == 1);
        if (axes.count ? !(dropped >> i & 1) : !single)
            dims.at[dims.count++] = x->dims.at[i];
    }
    return wf_onnx_reshaped(t, x, &dims);
}

onnx_value *wf_onnx_unsqueeze(onnx_translator *t) {
    const onnx_value *x = wf_onnx_input(t, 0);
    onnx_ints axes;
    if (!wf_onnx_ints(t, "axes", 1, &axes))
        return NULL;
    onnx_ints dims = {.count = x->dims.count + axes.count};
    uint32_t added;
    if (dims.count > ONNX_MAX_INTS)
        return wf_onnx_refuse(t, "to more than %d dimensions", ONNX_MAX_INTS);
    if (!wf_onnx_axes(t, &axes, dims.count, &added) || !wf_onnx_keeps_batch(t, x, added & 1))
        return NULL;
    for (uint32_t i = 0, old = 0; i < dims.count; i++)
        dims.at[i] = added >> i & 1 ? 1 : x->dims.at[old++];
    return wf_onnx_reshaped(t, x, &dims);
}
