/* An lc0 network as float32 layers, with batch norm folded in. The loader and the random
 * generator both fill one in, and wf_lc0_net_to_model checks it and makes the graph. */
#pragma once

#include "graph/graph.h"

typedef struct wf_lc0_layer {
    wf_array weights, bias; /* of a layer norm: gamma and beta */
    char name[64];          /* for messages: "block 3, second convolution" */
} wf_lc0_layer;

typedef struct wf_lc0_block {
    wf_lc0_layer first, second;
    bool has_se;
    wf_lc0_layer squeeze, excite;
} wf_lc0_block;

#define WF_LC0_SQUARES 64
#define WF_LC0_PIECE_PLANES 12 /* that the dense embedding's position layer reads */

/* With the norm that follows its sum with the skip. */
typedef struct wf_lc0_feed_forward {
    wf_lc0_layer expand, contract, norm;
} wf_lc0_feed_forward;

typedef struct wf_lc0_smolgen {
    wf_lc0_layer compression; /* has no bias */
    wf_lc0_layer first, first_norm, second, second_norm;
} wf_lc0_smolgen;

typedef struct wf_lc0_encoder {
    bool has_smolgen;
    wf_lc0_smolgen smolgen;
    wf_lc0_layer query, key, value, merge, norm;
    wf_lc0_feed_forward feed_forward;
} wf_lc0_encoder;

typedef struct wf_lc0_encoders {
    wf_lc0_encoder *layers;
    uint32_t count, heads;
} wf_lc0_encoders;

typedef struct wf_lc0_embedding {
    wf_lc0_layer dense;
    wf_lc0_layer gates; /* the multiplying one, and the adding one; they count if both are there */
    bool is_dense;      /* else the position is a fixed map, and the rest is unused */
    wf_lc0_layer position, norm;
    wf_lc0_feed_forward feed_forward;
} wf_lc0_embedding;

/* As in the file, its dense layers and its heads' read a board square by square. */
typedef struct wf_lc0_transformer {
    wf_activation smolgen_activation, feed_forward_activation;
    wf_lc0_embedding embedding;
    wf_lc0_encoders encoders;
    wf_lc0_layer smolgen; /* the last matrix, which all encoders and heads share; no bias */
} wf_lc0_transformer;

/* The numbers are the file's. */
typedef enum wf_lc0_policy_kind {
    WF_LC0_POLICY_CLASSICAL = 1,
    WF_LC0_POLICY_CONVOLUTION = 2,
    WF_LC0_POLICY_ATTENTION = 3
} wf_lc0_policy_kind;

typedef struct wf_lc0_policy {
    wf_lc0_policy_kind kind;
    wf_lc0_layer first_conv; /* convolution */
    wf_lc0_layer last_conv;  /* convolution and classical */
    wf_lc0_layer dense;      /* classical: the logits. Attention: the embedding of each square */
    /* Attention only. `promotion` has no bias; its rows are queen, rook, bishop and all three. */
    wf_lc0_layer query, key, promotion;
    wf_lc0_encoders encoders;
} wf_lc0_policy;

/* The value head and the moves-left head have this one form. */
typedef struct wf_lc0_scalar_head {
    wf_lc0_layer conv, hidden, last;
} wf_lc0_scalar_head;

/* Start from zeroed memory. All arrays are from malloc. */
typedef struct wf_lc0_net {
    uint32_t input_format;
    wf_activation activation;
    bool is_onnx;        /* then nothing else is set but the input format */
    bool is_transformer; /* else a tower, of `input` and `blocks` */
    wf_lc0_transformer transformer;
    wf_lc0_layer input;
    wf_lc0_block *blocks;
    uint32_t block_count;
    wf_lc0_policy policy;
    bool wdl, has_moves_left;
    wf_lc0_scalar_head value, moves_left;
    const char *policy_name, *value_name; /* NULL for the default heads */
} wf_lc0_net;

/* Moves the layers' arrays into a model, without copying. Clear the net afterwards either way. */
wf_status wf_lc0_net_to_model(wf_lc0_net *net, wf_model **out, wf_error *err);

/* Frees what the net holds and zeroes it. */
void wf_lc0_net_clear(wf_lc0_net *net);
