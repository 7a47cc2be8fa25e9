/* Chooses the nodes into which views are placed. Channels stay channels wherever they can, since
 * the next layer is likely to want them so. */
#include "onnx/translator.h"

static onnx_value *become(onnx_value *view, const onnx_value *other) {
    if (!other)
        return NULL;
    view->node = other->node;
    view->data = other->data;
    view->sums = false;
    return view;
}

bool wf_onnx_is_compact(onnx_translator *t, const onnx_value *view) {
    if (view->node == WF_NO_NODE || view->count != wf_shape_elements(wf_onnx_shape(t, view->node)))
        return false;
    if (!view->data || wf_onnx_lies_as_scores(t, view))
        return true;
    bool *seen = wf_onnx_allocate(t, view->count, sizeof *seen);
    for (size_t i = 0; seen && i < view->count; i++) {
        if (seen[wf_onnx_index(view, i)])
            return false;
        seen[wf_onnx_index(view, i)] = true;
    }
    return seen != NULL;
}

/* Gives the channels of some nodes new numbers, from 1, as they are met. */
typedef struct numbering {
    wf_shape shape; /* of those met so far */
    wf_node_id nodes[ONNX_MAX_INPUTS];
    uint32_t *numbers[ONNX_MAX_INPUTS];
    size_t node_count;
} numbering;

/* Where the element goes; SIZE_MAX if it is not on the board of the others. */
static size_t new_index(onnx_translator *t, numbering *n, onnx_term term) {
    size_t i = 0, points = wf_shape_points(n->shape);
    while (i < n->node_count && n->nodes[i] != term.node)
        i++;
    if (i == n->node_count) {
        if (i == ONNX_MAX_INPUTS || term.node == WF_NO_NODE ||
            !wf_same_board(wf_onnx_shape(t, term.node), n->shape))
            return SIZE_MAX;
        n->nodes[n->node_count++] = term.node;
        n->numbers[i] = wf_onnx_allocate(t, wf_onnx_shape(t, term.node).channels, sizeof(uint32_t));
    }
    if (!n->numbers[i])
        return SIZE_MAX;
    uint32_t *number = &n->numbers[i][(size_t)term.index / points];
    *number = *number ? *number : ++n->shape.channels;
    return (*number - 1) * points + (size_t)term.index % points;
}

onnx_value *wf_onnx_compact_channels(onnx_translator *t, onnx_value *view) {
    wf_node_id first = view ? wf_onnx_element(view, 0).terms[0].node : WF_NO_NODE;
    if (first == WF_NO_NODE || view->sums || wf_shape_points(wf_onnx_shape(t, first)) == 1 ||
        view->count % wf_shape_points(wf_onnx_shape(t, first)) != 0 || wf_onnx_is_compact(t, view))
        return view;
    numbering n = {.shape = wf_onnx_shape(t, first)};
    n.shape.channels = 0;
    int32_t *places = wf_onnx_allocate(t, view->count, sizeof *places);
    int32_t *order = wf_onnx_allocate(t, view->count, sizeof *order);
    if (!places || !order)
        return NULL;
    for (size_t i = 0; i < view->count; i++) {
        size_t place = new_index(t, &n, wf_onnx_element(view, i).terms[0]);
        if (place >= view->count || order[place] || (i > 0 && place == (size_t)places[0]))
            return view;
        places[i] = (int32_t)place;
        order[place] = (int32_t)i;
    }
    wf_node_id node = wf_onnx_place(t, wf_onnx_select(t, view, &view->dims, order), n.shape);
    return become(view, wf_onnx_view_at(t, node, &view->dims, places));
}

/* The view in a node whose channels are its runs of `length` at intervals of `step`. */
static onnx_value *turned(onnx_translator *t, const onnx_value *view, size_t length, size_t step) {
    size_t outer = view->count / length / step;
    const onnx_ints swap = ONNX_INTS(1, 0, 2),
                    dims = ONNX_INTS((int64_t)outer, (int64_t)length, (int64_t)step);
    onnx_value *ordered = wf_onnx_permuted(t, wf_onnx_reshaped(t, view, &dims), &swap);
    if (!ordered)
        return NULL;
    wf_shape shape = wf_onnx_board_of(t, view, length);
    if (view->dims.count == 4 && step == 1 && view->dims.at[1] * view->dims.at[2] == (int64_t)outer)
        shape = (wf_shape){shape.channels, (uint32_t)view->dims.at[1], (uint32_t)view->dims.at[2]};
    onnx_value *placed = wf_onnx_view(t, wf_onnx_place(t, ordered, shape), &ordered->dims);
    return wf_onnx_reshaped(t, wf_onnx_permuted(t, placed, &swap), &view->dims);
}

/* Whether the last axis runs along the channels of a board, as with tokens, to judge by its end. */
static bool ends_in_channels(const onnx_translator *t, const onnx_value *view) {
    if (view->dims.count < 3 || view->dims.at[view->dims.count - 1] < 2)
        return false;
    onnx_term last = wf_onnx_element(view, view->count - 1).terms[0];
    onnx_term before = wf_onnx_element(view, view->count - 2).terms[0];
    int32_t points = last.node < 0 ? 0 : (int32_t)wf_shape_points(wf_onnx_shape(t, last.node));
    return points > 1 && before.node == last.node && last.index - before.index == points;
}

onnx_value *wf_onnx_compact(onnx_translator *t, onnx_value *view) {
    view = wf_onnx_compact_channels(t, view);
    if (!view || wf_onnx_is_compact(t, view))
        return view;
    if (ends_in_channels(t, view))
        return become(view, turned(t, view, (size_t)view->dims.at[view->dims.count - 1], 1));
    wf_node_id node = wf_onnx_place(t, view, wf_onnx_natural_shape(view));
    return become(view, wf_onnx_view(t, node, &view->dims));
}

onnx_value *wf_onnx_settle(onnx_translator *t, onnx_value *view) {
    if (view && view->node == WF_NO_NODE)
        view = wf_onnx_compact(t, view);
    return wf_onnx_failed(t) ? NULL : view;
}

static bool lies_along_channels(onnx_translator *t, const onnx_value *view, size_t length,
                                size_t step, bool whole) {
    wf_shape shape = wf_onnx_shape(t, view->node);
    size_t points = wf_shape_points(shape);
    bool lies = whole ? shape.channels == length : shape.channels % length == 0;
    if (lies && length == points && step == 1 && wf_onnx_lies_as_scores(t, view))
        return true;
    lies = lies && wf_onnx_visit(t, view->count);
    for (size_t i = 0; lies && i < view->count; i++) {
        size_t along = i / step % length, first = wf_onnx_index(view, i - along * step);
        lies = first / points % length == 0 && wf_onnx_index(view, i) == first + along * points;
    }
    return lies;
}

onnx_value *wf_onnx_along_channels(onnx_translator *t, onnx_value *view, size_t length, size_t step,
                                   bool whole) {
    if (!view || wf_onnx_failed(t))
        return NULL;
    if (view->node != WF_NO_NODE && lies_along_channels(t, view, length, step, whole))
        return view;
    return turned(t, view, length, step);
}
