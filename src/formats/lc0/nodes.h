/* Turns the layers of a wf_lc0_net into nodes, which take their arrays. */
#pragma once

#include "formats/lc0/net.h"

typedef struct wf_lc0_builder {
    wf_graph graph;
    wf_lc0_net *net;
    const char *layer_name; /* the last one reached before the graph's first failure */
} wf_lc0_builder;

static inline bool wf_lc0_failed(const wf_lc0_builder *b) {
    return b->graph.error.status != WF_OK;
}

/* Whatever fails from here until the next layer is put down to this one. */
void wf_lc0_reach(wf_lc0_builder *b, const wf_lc0_layer *layer);

/* 1 after a failure. */
uint32_t wf_lc0_width(const wf_lc0_builder *b, wf_node_id id);

/* Passes `id` through. The graph accepts any width; the format fixes some. */
wf_node_id wf_lc0_require_width(wf_lc0_builder *b, size_t width, wf_node_id id);

/* Empty after a failure. */
wf_array wf_lc0_zeros(wf_lc0_builder *b, size_t count);

/* Squares are tokens, so a dense layer on each token is a convolution of size 1. */
wf_node_id wf_lc0_conv(wf_lc0_builder *b, wf_node_id x, uint32_t kernel, wf_lc0_layer *layer);
wf_node_id wf_lc0_dense(wf_lc0_builder *b, wf_node_id x, wf_lc0_layer *layer);
wf_node_id wf_lc0_layer_norm(wf_lc0_builder *b, wf_node_id x, wf_lc0_layer *layer, float epsilon);
wf_node_id wf_lc0_point_affine(wf_lc0_builder *b, wf_node_id x, wf_lc0_layer *layer);

/* The identity makes no node. */
wf_node_id wf_lc0_activate(wf_lc0_builder *b, wf_node_id x, wf_activation activation);

wf_node_id wf_lc0_scaled_scores(wf_lc0_builder *b, wf_node_id queries, wf_node_id keys,
                                uint32_t heads);

/* These two are in transformer.c. */
wf_node_id wf_lc0_transformer_body(wf_lc0_builder *b, wf_node_id planes);
wf_node_id wf_lc0_policy_encoders(wf_lc0_builder *b, wf_node_id x);
