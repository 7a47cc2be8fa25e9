/* Turns a KataGo file's records into nodes while they are read.
 *
 * Nodes come in the order that lets the planner fuse each seam: a convolution, its shift or skip,
 * then the next norm, activation and mask, with all their other operands made before it. */
#pragma once

#include "formats/katago/records.h"

typedef struct wf_katago {
    wf_graph graph;
    wf_tokens tokens; /* fails into the graph's error */
    uint32_t version;
    wf_katago_info header;
    wf_node_id mask;
    bool nested, mish, transformer; /* seen so far */
} wf_katago;

static inline bool wf_katago_failed(const wf_katago *k) {
    return k->graph.error.status != WF_OK;
}

/* Makes a node of a convolution or matrix, and takes its arrays. */
wf_node_id wf_katago_product(wf_katago *k, wf_node_id x, wf_katago_layer layer);

/* Fails unless the layer has `given` inputs. */
void wf_katago_check_inputs(wf_katago *k, const wf_katago_layer *layer, uint32_t given);

/* 0 after a failure. */
uint32_t wf_katago_width(const wf_katago *k, wf_node_id x);

/* Reads a matrix and its bias. */
wf_node_id wf_katago_dense(wf_katago *k, wf_node_id x);

/* Reads an activation. */
wf_node_id wf_katago_activate(wf_katago *k, wf_node_id x);

/* Reads the norm and activation that follow a convolution. The result is not masked. */
wf_node_id wf_katago_normed(wf_katago *k, wf_node_id x, wf_katago_layer conv);

/* Reads two convolutions of `x`, the second of which is pooled into a bias for the first, up to the
 * activation of their sum. The result is masked. */
wf_node_id wf_katago_pooled_pair(wf_katago *k, wf_node_id x, wf_node_id *pooled);

/* In transformer.c. Each reads a block after its name, and gives what it adds to the stream `x`. */
wf_node_id wf_katago_attention(wf_katago *k, wf_node_id x);
wf_node_id wf_katago_feed_forward(wf_katago *k, wf_node_id x);

/* Reads `count` blocks. */
wf_node_id wf_katago_blocks(wf_katago *k, wf_node_id x, uint32_t count, uint32_t depth);

/* Reads the norm and activation that end a residual stream. The result is masked. */
wf_node_id wf_katago_end_stream(wf_katago *k, wf_node_id x);
