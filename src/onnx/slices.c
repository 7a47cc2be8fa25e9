/* Operators that cut ranges out of a tensor. */
#include "onnx/operators.h"

static int64_t clamp_index(int64_t index, int64_t size, int64_t low, int64_t high) {
    index = index < 0 ? index + size : index;
    return index > high ? high : (index < low ? low : index);
}

static void narrow(onnx_walk *w, uint32_t axis, int64_t start, int64_t end, int64_t step) {
    int64_t size = w->dims.at[axis], backwards = step < 0;
    step = step > size ? size + 1 : (step < -size ? -size - 1 : step);
    start = clamp_index(start, size, 0, size - backwards);
    end = clamp_index(end, size, -backwards, size - backwards);
    int64_t count = (end - start + step - (backwards ? -1 : 1)) / step;
    w->dims.at[axis] = count > 0 && size > 0 ? count : 0;
    w->first += start * w->steps[axis];
    w->steps[axis] *= step;
}

onnx_value *wf_onnx_slice(onnx_translator *t) {
    const onnx_value *x = wf_onnx_input(t, 0);
    onnx_ints starts, ends, axes, steps;
    uint32_t axis;
    if (!wf_onnx_ints(t, "starts", 1, &starts) || !wf_onnx_ints(t, "ends", 2, &ends) ||
        !wf_onnx_ints(t, "axes", 3, &axes) || !wf_onnx_ints(t, "steps", 4, &steps) ||
        !wf_onnx_axes(t, &axes, x->dims.count, &axis))
        return NULL;
    if (ends.count != starts.count || (axes.count && axes.count != starts.count) ||
        (steps.count && steps.count != starts.count))
        return wf_onnx_invalid(t, "its starts, ends, axes and steps differ in number");
    onnx_walk w = wf_onnx_walk_in_order(x);
    for (uint32_t i = 0; i < starts.count; i++) {
        int64_t step = steps.count ? steps.at[i] : 1;
        if (step == 0)
            return wf_onnx_invalid(t, "it has a step of 0");
        if (!wf_onnx_axis(t, axes.count ? axes.at[i] : i, x->dims.count, &axis))
            return NULL;
        bool on_batch = axis == x->dims.batch_axis && wf_onnx_has_batch(t, x);
        bool whole = starts.at[i] == 0 && step == 1 &&
                     (ends.at[i] >= INT32_MAX || ends.at[i] >= x->dims.at[axis] * t->batch);
        if (!on_batch && (wf_onnx_counts_batch(starts.at[i]) || wf_onnx_counts_batch(ends.at[i]) ||
                          wf_onnx_counts_batch(step)))
            return wf_onnx_refuse(t, "by the batch size");
        if (!wf_onnx_keeps_batch(t, x, on_batch && !whole))
            return NULL;
        narrow(&w, axis, starts.at[i], ends.at[i], step);
    }
    return wf_onnx_follow(t, x, &w);
}

/* Cuts the node's first input into `count` parts: of the given sizes, or else of `even` each. */
static bool cut(onnx_translator *t, uint32_t axis, const onnx_ints *sizes, int64_t even,
                uint32_t count, onnx_value **parts) {
    const onnx_value *x = wf_onnx_input(t, 0);
    int64_t total = x->dims.at[axis], start = 0;
    for (uint32_t i = 0; i < count; i++) {
        int64_t left = total - start;
        int64_t size = sizes->count ? sizes->at[i] : (even < left ? even : left);
        if (size < 0 || size > left || (i == count - 1 && size != left)) {
            wf_onnx_set_error(t, WF_INVALID, "its parts do not add up to %lld", (long long)total);
            return false;
        }
        onnx_walk w = wf_onnx_walk_in_order(x);
        narrow(&w, axis, start, start + size, 1);
        parts[i] = wf_onnx_follow(t, x, &w);
        start += size;
    }
    return !wf_onnx_failed(t);
}

static bool read_split(onnx_translator *t, uint32_t *axis, onnx_ints *sizes) {
    const onnx_value *x = wf_onnx_input(t, 0);
    return wf_onnx_axis(t, wf_onnx_int(t, "axis", 0), x->dims.count, axis) &&
           wf_onnx_keeps_batch(t, x, *axis == x->dims.batch_axis) &&
           wf_onnx_ints(t, "split", 1, sizes);
}

onnx_value *wf_onnx_split(onnx_translator *t) {
    uint32_t axis, count = t->node->output_count;
    onnx_ints sizes;
    if (!read_split(t, &axis, &sizes))
        return NULL;
    if (count == 0 || (sizes.count && sizes.count != count))
        return wf_onnx_invalid(t, "it has %u sizes for %u outputs", sizes.count, count);
    int64_t even = (wf_onnx_input(t, 0)->dims.at[axis] + count - 1) / count;
    return cut(t, axis, &sizes, even, count, t->results) ? t->results[0] : NULL;
}

onnx_value *wf_onnx_split_to_sequence(onnx_translator *t) {
    uint32_t axis;
    onnx_ints sizes;
    if (!read_split(t, &axis, &sizes))
        return NULL;
    int64_t even = sizes.at[0], count = sizes.count;
    if (wf_onnx_input(t, 1)->dims.count == 0) {
        count = even > 0 ? (wf_onnx_input(t, 0)->dims.at[axis] - 1) / even + 1 : 0;
        sizes.count = 0;
    }
    if (count < 1 || count > ONNX_MAX_INTS)
        return wf_onnx_refuse(t, "into %lld parts", (long long)count);
    onnx_value *sequence = wf_onnx_value(t, ONNX_SEQUENCE, &ONNX_INTS(count));
    onnx_value **parts = wf_onnx_allocate(t, (size_t)count, sizeof(onnx_value *));
    if (!sequence || !parts || !cut(t, axis, &sizes, even, (uint32_t)count, parts))
        return NULL;
    sequence->data = parts;
    return sequence;
}

onnx_value *wf_onnx_sequence_at(onnx_translator *t) {
    const onnx_value *sequence = wf_onnx_input(t, 0), *position = wf_onnx_input(t, 1);
    if (sequence->kind != ONNX_SEQUENCE || position->kind != ONNX_INTEGERS || position->count != 1)
        return NULL;
    int64_t count = (int64_t)sequence->count, index = wf_onnx_integer(position, 0);
    if (index < -count || index >= count)
        return wf_onnx_invalid(t, "there is no part %lld among %zu", (long long)index,
                               sequence->count);
    return ((onnx_value *const *)sequence->data)[(index + count) % count];
}
