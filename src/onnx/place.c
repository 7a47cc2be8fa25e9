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

/* Channels of one 1x1 convolution, such as the queries among all three projections, become a
 * convolution of their own. WF_NO_NODE if the view is anything else. */
static wf_node_id pick_rows(onnx_translator *t, const onnx_value *view, wf_shape shape) {
    if (view->node == WF_NO_NODE || !view->data || wf_shape_points(shape) == 1 ||
        wf_onnx_linear_input(t, view->node) == WF_NO_NODE || !wf_onnx_visit(t, view->count))
        return WF_NO_NODE;
    int32_t *rows = wf_onnx_allocate(t, shape.channels, sizeof *rows);
    for (uint32_t c = 0; rows && c < shape.channels; c++) {
        run row = channel_at(t, view, 0, shape, c);
        if (row.node == WF_NO_NODE)
            return WF_NO_NODE;
        rows[c] = (int32_t)row.first;
    }
    const onnx_rows part = {view->node, rows, 0, shape.channels};
    return rows ? wf_onnx_combine_rows(t, shape.channels, &part, 1) : WF_NO_NODE;
}

static wf_node_id gather(onnx_translator *t, wf_node_id source, const int32_t *indices,
                         wf_shape shape) {
    if (t->graph.nodes[source].op != WF_OP_CONSTANT)
        return wf_graph_gather_as(&t->graph, source, indices, shape);
    wf_array values = wf_onnx_array(t, wf_shape_elements(shape));
    for (size_t i = 0; i < values.count; i++)
        values.data[i] = indices[i] < 0 ? 0 : t->graph.nodes[source].weights.data[indices[i]];
    return wf_graph_constant(&t->graph, shape, values);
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
            sum = add_to(t, sum, gather(t, source, indices, shape));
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
    wf_node_id sum = pick_rows(t, view, shape);
    if (sum != WF_NO_NODE)
        return sum;
    for (int term = 0; term <= view->sums && wf_onnx_visit(t, view->count); term++) {
        run runs[ONNX_MAX_INPUTS];
        size_t count = find_runs(t, view, term, shape, runs);
        sum = add_to(t, sum, count ? stack_runs(t, runs, count) : gather_all(t, view, term, shape));
    }
    if (sum == WF_NO_NODE) /* nothing but padding */
        sum = wf_graph_constant(&t->graph, shape, wf_onnx_array(t, view->count));
    if (wf_onnx_failed(t))
        return WF_NO_NODE;
    if (view->node == WF_NO_NODE) { /* its next user need not do this again */
        view->node = sum;
        view->data = NULL;
        view->sums = false;
    }
    return sum;
}
