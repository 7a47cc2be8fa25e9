/* Operators that go by an element's coordinates: padding, repeating and keeping a triangle. */
#include "onnx/operators.h"

typedef enum border {
    CONSTANT,
    EDGE,
    REFLECT,
    WRAP
} border;

/* Where coordinate `at` of an axis of `size` is found; -1 in the padding. */
static int64_t source_of(int64_t at, int64_t size, border mode) {
    if (at >= 0 && at < size)
        return at;
    if (mode == CONSTANT)
        return -1;
    if (mode == EDGE || size == 1)
        return at < 0 ? 0 : size - 1;
    int64_t period = mode == WRAP ? size : 2 * size - 2;
    at = (at % period + period) % period;
    return at < size ? at : period - at;
}

/* `x` with these dimensions, starting `before` into them. Constant padding is zeros. */
static onnx_value *extended(onnx_translator *t, const onnx_value *x, const onnx_ints *dims,
                            const int64_t *before, border mode) {
    uint32_t batch = x->dims.batch_axis;
    if (!wf_onnx_keeps_batch(t, x, before[batch] || dims->at[batch] != x->dims.at[batch]) ||
        x->count == 0)
        return NULL;
    onnx_walk w = wf_onnx_walk_in_order(x);
    onnx_value *y = wf_onnx_blank(t, x->kind, dims);
    if (!y || !wf_onnx_visit(t, y->count))
        return NULL;
    for (size_t i = 0; i < y->count; i++) {
        int64_t from = 0, rest = (int64_t)i;
        for (uint32_t axis = dims->count; axis-- > 0 && from >= 0; rest /= dims->at[axis]) {
            int64_t at = source_of(rest % dims->at[axis] - before[axis], x->dims.at[axis], mode);
            from = at < 0 ? -1 : from + at * w.steps[axis];
        }
        if (from >= 0)
            wf_onnx_copy_item(y, i, x, (size_t)from);
        else if (y->kind == ONNX_VIEW)
            wf_onnx_point_at(y, i, WF_NO_NODE, 0);
    }
    return wf_onnx_finish(t, y);
}

static bool is_small(int64_t number) {
    return number >= -WF_MAX_SPAN && number <= WF_MAX_SPAN;
}

onnx_value *wf_onnx_pad(onnx_translator *t) {
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap"};
    onnx_value *x = wf_onnx_input(t, 0);
    const onnx_value *fill = wf_onnx_constant_input(t, 2);
    onnx_string name = wf_onnx_string(t, "mode");
    border mode = CONSTANT;
    while (name.size && !wf_onnx_is(name, modes[mode]))
        if (mode++ == WRAP)
            return wf_onnx_refuse(t, "with mode=%.*s", ONNX_SHOW(name));
    onnx_ints pads, axes, dims = x->dims;
    uint32_t axis;
    if (!wf_onnx_ints(t, "pads", 1, &pads) || !wf_onnx_ints(t, "", 3, &axes) ||
        !wf_onnx_axes(t, &axes, dims.count, &axis))
        return NULL;
    uint32_t count = axes.count ? axes.count : dims.count;
    if (pads.count != 2 * count)
        return wf_onnx_invalid(t, "it has %u pads for %u axes", pads.count, count);
    int64_t before[ONNX_MAX_INTS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (!is_small(pads.at[i]) || !is_small(pads.at[count + i]))
            return wf_onnx_refuse(t, "by more than %d", WF_MAX_SPAN);
        wf_onnx_axis(t, axes.count ? axes.at[i] : i, dims.count, &axis);
        before[axis] = pads.at[i];
        dims.at[axis] += pads.at[i] + pads.at[count + i];
    }
    onnx_value *y = extended(t, x, &dims, before, mode);
    double value = fill && fill->count ? wf_onnx_number(fill, 0) : wf_onnx_float(t, "value", 0);
    if (mode != CONSTANT || value == 0)
        return y;
    onnx_value *ones = wf_onnx_expanded(t, wf_onnx_scalar(t, ONNX_INTEGERS, 1), &x->dims);
    return wf_onnx_formula(t, "x y z ?", ones ? extended(t, ones, &dims, before, mode) : NULL, y,
                           wf_onnx_scalar(t, x->whole ? ONNX_INTEGERS : ONNX_REALS, value));
}

/* Repeating a constant once for each position expands it. */
onnx_value *wf_onnx_tile(onnx_translator *t) {
    onnx_value *x = wf_onnx_input(t, 0);
    onnx_ints repeats, dims = x->dims;
    if (!wf_onnx_ints(t, "", 1, &repeats))
        return NULL;
    if (repeats.count != dims.count)
        return wf_onnx_invalid(t, "it has %u repeats for %u axes", repeats.count, dims.count);
    for (uint32_t i = 0; i < dims.count; i++) {
        if (wf_onnx_counts_batch(repeats.at[i]) && dims.at[i] == 1)
            continue;
        if (repeats.at[i] < 0 || repeats.at[i] > WF_MAX_ELEMENTS ||
            wf_onnx_counts_batch(repeats.at[i]))
            return wf_onnx_refuse(t, "with these repeats");
        dims.at[i] *= repeats.at[i];
        repeats.at[i] = 1;
    }
    return wf_onnx_expanded_fully(t, extended(t, x, &dims, (int64_t[ONNX_MAX_INTS]){0}, WRAP),
                                  repeats);
}

onnx_value *wf_onnx_triangle(onnx_translator *t, size_t rows, size_t columns, int64_t diagonal,
                             bool upper) {
    onnx_value *y = wf_onnx_blank(t, ONNX_INTEGERS, &ONNX_INTS((int64_t)rows, (int64_t)columns));
    for (size_t i = 0; y && i < y->count; i++) {
        int64_t own = (int64_t)(i % columns) - (int64_t)(i / columns);
        wf_onnx_set_number(y, i, upper ? own >= diagonal : own <= diagonal);
    }
    return y;
}

onnx_value *wf_onnx_trilu(onnx_translator *t) {
    onnx_value *x = wf_onnx_input(t, 0);
    const onnx_value *diagonal = wf_onnx_constant_input(t, 1);
    uint32_t rank = x->dims.count;
    if (rank < 2 || !wf_onnx_keeps_batch(t, x, x->dims.batch_axis + 2 >= rank))
        return NULL;
    onnx_value *kept = wf_onnx_triangle(
        t, (size_t)x->dims.at[rank - 2], (size_t)x->dims.at[rank - 1],
        diagonal && diagonal->count ? wf_onnx_integer(diagonal, 0) : 0, wf_onnx_int(t, "upper", 1));
    return wf_onnx_formula(t, "y x 0 ?", x, kept, NULL);
}
