/* From views to nodes. */
#include "onnx/translator.h"

#include <string.h>

/* Whole channels that follow each other in a node. */
typedef struct run {
    wf_node_id node;
    uint32_t first, count;
} run;

static onnx_term term_of(const onnx_value *view, size_t index, int term) {
    return wf_onnx_element(view, index).terms[term];
}

/* The channel of a node that the view's `channel` is, if it is one. */
static run channel_at(const onnx_translator *t, const onnx_value *view, int term, wf_shape shape,
                      size_t channel) {
    uint32_t points = wf_shape_points(shape);
    onnx_term first = term_of(view, channel * points, term);
    bool whole = first.node != WF_NO_NODE && (uint32_t)first.index % points == 0 &&
                 wf_same_board(wf_onnx_shape(t, first.node), shape);
    for (uint32_t p = 1; whole && p < points; p++) {
        onnx_term next = term_of(view, channel * points + p, term);
        whole = next.node == first.node && next.index == first.index + (int32_t)p;
    }
    return (run){whole ? first.node : WF_NO_NODE, (uint32_t)first.index / points, 1};
}

/* Gives their number, or 0 if the view is not one run from each of some nodes. */
static size_t find_runs(const onnx_translator *t, const onnx_value *view, int term, wf_shape shape,
                        run runs[ONNX_MAX_INPUTS]) {
    size_t count = 0;
    for (uint32_t c = 0; c < shape.channels; c++) {
        run next = channel_at(t, view, term, shape, c), *last = count ? &runs[count - 1] : NULL;
        bool same_node = last && last->node == next.node;
        if (same_node && last->first + last->count == next.first)
            last->count++;
        else if (same_node || next.node == WF_NO_NODE || count == ONNX_MAX_INPUTS)
            return 0;
        else
            runs[count++] = next;
    }
    return count;
}

static wf_node_id stack_runs(onnx_translator *t, const run *runs, size_t count) {
    wf_node_id stack = WF_NO_NODE;
    for (size_t i = 0; i < count; i++) {
        wf_node_id part = runs[i].node;
        if (runs[i].count != wf_onnx_shape(t, part).channels)
            part = wf_graph_slice(&t->graph, part, runs[i].first, runs[i].count);
        stack = i ? wf_graph_concat(&t->graph, stack, part) : part;
    }
    return stack;
}

static wf_node_id add_to(onnx_translator *t, wf_node_id sum, wf_node_id part) {
    if (sum == WF_NO_NODE || part == WF_NO_NODE)
        return sum == WF_NO_NODE ? part : sum;
    return wf_graph_add(&t->graph, sum, part);
}

/* One gather from each node, with zeros where the others contribute. */
static wf_node_id gather_all(onnx_translator *t, const onnx_value *view, int term, wf_shape shape) {
    int32_t *indices = wf_onnx_allocate(t, view->count, sizeof *indices);
    wf_node_id sum = WF_NO_NODE, source = WF_NO_NODE;
    while (indices && wf_onnx_visit(t, view->count)) {
        wf_node_id next = WF_MAX_NODES;
        for (size_t i = 0; i < view->count; i++) {
            onnx_term found = term_of(view, i, term);
            indices[i] = found.node == source ? found.index : -1;
            if (found.node > source && found.node < next)
                next = found.node;
        }
        if (source != WF_NO_NODE)
            sum = add_to(t, sum, wf_graph_gather_as(&t->graph, source, indices, shape));
        if (next == WF_MAX_NODES)
            break;
        source = next;
    }
    return sum;
}

wf_shape wf_onnx_natural_shape(const onnx_value *view) {
    const int64_t *at = view->dims.at;
    if (view->dims.count == 4 && at[0] == 1)
        return (wf_shape){(uint32_t)at[1], (uint32_t)at[2], (uint32_t)at[3]};
    return (wf_shape){(uint32_t)view->count, 1, 1};
}

wf_shape wf_onnx_board_of(const onnx_translator *t, const onnx_value *view, size_t channels) {
    uint32_t points = (uint32_t)(view->count / channels);
    wf_shape shape =
        view->node == WF_NO_NODE ? wf_onnx_natural_shape(view) : wf_onnx_shape(t, view->node);
    if (wf_shape_points(shape) != points)
        return (wf_shape){(uint32_t)channels, points, 1};
    return (wf_shape){(uint32_t)channels, shape.height, shape.width};
}

wf_node_id wf_onnx_place(onnx_translator *t, onnx_value *view, wf_shape shape) {
    if (!view || wf_onnx_failed(t))
        return WF_NO_NODE;
    if (!view->data && memcmp(&t->graph.nodes[view->node].shape, &shape, sizeof shape) == 0)
        return view->node;
    wf_node_id sum = WF_NO_NODE;
    for (int term = 0; term <= view->sums && wf_onnx_visit(t, view->count); term++) {
        run runs[ONNX_MAX_INPUTS];
        size_t count = find_runs(t, view, term, shape, runs);
        sum = add_to(t, sum, count ? stack_runs(t, runs, count) : gather_all(t, view, term, shape));
    }
    if (wf_onnx_failed(t))
        return WF_NO_NODE;
    if (view->node == WF_NO_NODE) { /* its next user need not do this again */
        view->node = sum;
        view->data = NULL;
        view->sums = false;
    }
    return sum;
}

onnx_value *wf_onnx_settle(onnx_translator *t, onnx_value *view) {
    if (view && view->node == WF_NO_NODE)
        wf_onnx_place(t, view, wf_onnx_natural_shape(view));
    return wf_onnx_failed(t) ? NULL : view;
}

static bool lies_along_channels(const onnx_translator *t, const onnx_value *view, size_t length,
                                size_t step, bool whole) {
    wf_shape shape = wf_onnx_shape(t, view->node);
    size_t points = wf_shape_points(shape);
    bool lies = whole ? shape.channels == length : shape.channels % length == 0;
    for (size_t i = 0; lies && i < view->count; i++) {
        size_t along = i / step % length, first = (size_t)term_of(view, i - along * step, 0).index;
        lies = first / points % length == 0 &&
               (size_t)term_of(view, i, 0).index == first + along * points;
    }
    return lies;
}

onnx_value *wf_onnx_along_channels(onnx_translator *t, onnx_value *view, size_t length, size_t step,
                                   bool whole) {
    if (!view || !wf_onnx_visit(t, view->count))
        return NULL;
    if (view->node != WF_NO_NODE && lies_along_channels(t, view, length, step, whole))
        return view;
    size_t outer = view->count / length / step;
    const onnx_ints swap = {3, {1, 0, 2}},
                    dims = {3, {(int64_t)outer, (int64_t)length, (int64_t)step}};
    onnx_value *turned = wf_onnx_permuted(t, wf_onnx_reshaped(t, view, &dims), &swap);
    if (!turned)
        return NULL;
    wf_shape shape = {(uint32_t)length, (uint32_t)outer, (uint32_t)step};
    onnx_value *placed = wf_onnx_view(t, wf_onnx_place(t, turned, shape), &turned->dims);
    return wf_onnx_reshaped(t, wf_onnx_permuted(t, placed, &swap), &view->dims);
}
