/* Adds operations with random weights to a graph, and keeps their values near 1, so that one
 * tolerance suits every graph. */
#ifndef WF_TESTS_MAKER_H
#define WF_TESTS_MAKER_H

#include "properties/graphs.h"

#define MAX_MADE_NODES 1024

typedef struct maker {
    dice *d;
    graph_limits limits;
    wf_graph graph;
    wf_activation act;           /* of most layers */
    uint32_t width;              /* their channels */
    bool post_activated;         /* it has nothing that would keep it from the tower kernels */
    float sizes[MAX_MADE_NODES]; /* a guess at each node's root mean square */
} maker;

static inline wf_shape shape_of(const maker *m, wf_node_id x) {
    return m->graph.nodes[x].shape;
}

/* Notes a new node's size. It aborts if the graph has refused the node. */
wf_node_id sized(maker *m, wf_node_id id, float size);

/* Often a multiple of what the kernels pad to, or next to one. */
uint32_t random_count(dice *d, uint32_t most);

/* A window whose result is no larger than the board plus its padding. */
wf_window random_window(dice *d, wf_shape shape);

wf_node_id make_input(maker *m, const char *kind, wf_shape shape);
wf_node_id make_window_conv(maker *m, wf_node_id x, wf_window window, uint32_t outputs);
wf_node_id make_conv(maker *m, wf_node_id x, uint32_t size, uint32_t outputs);
wf_node_id make_dense(maker *m, wf_node_id x, uint32_t outputs);
wf_node_id make_scale_bias(maker *m, wf_node_id x);
wf_node_id make_point_affine(maker *m, wf_node_id x);
wf_node_id make_activation(maker *m, wf_node_id x);
wf_node_id make_add(maker *m, wf_node_id x, wf_node_id z);
wf_node_id make_norm(maker *m, wf_node_id x);
wf_node_id make_gather(maker *m, wf_node_id x);

/* With any of a bias, a mask, rotary positions and shared heads. */
wf_node_id make_attention(maker *m, wf_node_id x);

/* An input of zeros and ones for the board of x; WF_NO_NODE if the graph is to have no more. */
wf_node_id find_mask(maker *m, wf_node_id x);

/* Just x if there is no mask for it. */
wf_node_id make_masked(maker *m, wf_node_id x);

/* A vector, by any kind of pooling over the board. */
wf_node_id make_pooled(maker *m, wf_node_id x);

#endif
