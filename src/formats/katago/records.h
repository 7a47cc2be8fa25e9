/* The layer records of a KataGo file. After a failure, each comes back with no arrays. */
#pragma once

#include "formats/tokens.h"
#include "graph/graph.h"

/* A convolution or matrix with weights in the graph's order and a bias of zeros; or a norm or bias,
 * as weights[c] * x + bias[c]. The caller owns the arrays. */
typedef struct wf_katago_layer {
    char name[48];
    uint32_t inputs, outputs;
    wf_window window; /* all zero unless it is a convolution */
    wf_array weights, bias;
} wf_katago_layer;

typedef struct wf_katago_rms {
    wf_katago_layer terms;
    float epsilon;
    bool spatial;
} wf_katago_rms;

wf_katago_layer wf_katago_conv(wf_tokens *t);
wf_katago_layer wf_katago_matrix(wf_tokens *t);
wf_katago_layer wf_katago_norm(wf_tokens *t);
wf_katago_layer wf_katago_bias(wf_tokens *t);
wf_katago_rms wf_katago_rms_norm(wf_tokens *t);
/* A transformer block's, which has no beta and is never spatial. */
wf_katago_rms wf_katago_block_norm(wf_tokens *t);
wf_activation wf_katago_activation(wf_tokens *t, uint32_t version);

/* RoPE's frequencies, learned or fixed, as wf_graph_attention takes them. `width` is even. */
wf_array wf_katago_frequencies(wf_tokens *t, bool learned, uint32_t groups, uint32_t width);

/* From 1 to WF_MAX_CHANNELS; 1 after a failure. */
uint32_t wf_katago_size(wf_tokens *t);

/* Skips a name that heads other records. */
void wf_katago_name(wf_tokens *t);

/* A whole number of at most `most`. A larger one announces a feature that is not known. */
uint32_t wf_katago_option(wf_tokens *t, const char *what, uint32_t most);
