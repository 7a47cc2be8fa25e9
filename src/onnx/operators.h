/* The operators. Each function translates the current node, and gives its first result. */
#pragma once

#include "onnx/translator.h"

/* Finds the current node's operator, checks the node against it, and translates it. */
onnx_value *wf_onnx_translate(onnx_translator *t);

/* The variants of wf_onnx_pointwise. */
typedef enum onnx_function {
    ONNX_ADD,
    ONNX_SUB,
    ONNX_MUL,
    ONNX_DIV,
    ONNX_NEG,
    ONNX_RELU,
    ONNX_MISH,
    ONNX_SELU,
    ONNX_SIGMOID,
    ONNX_SOFTPLUS,
    ONNX_TANH,
    /* The rest serve on constants and inside activations only. */
    ONNX_FIRST_PARTIAL,
    ONNX_CLIP = ONNX_FIRST_PARTIAL,
    ONNX_ELU,
    ONNX_EQUAL,
    ONNX_EXP,
    ONNX_GREATER,
    ONNX_LESS,
    ONNX_LOG,
    ONNX_MAX,
    ONNX_MIN,
    ONNX_MOD,
    ONNX_POW,
    ONNX_RECIPROCAL,
    ONNX_SQRT,
    ONNX_WHERE
} onnx_function;

/* The variants of wf_onnx_reduce. */
typedef enum onnx_reduction {
    ONNX_REDUCE_MEAN,
    ONNX_REDUCE_SUM,
    ONNX_REDUCE_MAX,
    ONNX_GLOBAL_MEAN,
    ONNX_GLOBAL_MAX
} onnx_reduction;

/* boards.c */
onnx_value *wf_onnx_conv(onnx_translator *t);
onnx_value *wf_onnx_pool(onnx_translator *t); /* the variant is a wf_pooling */
onnx_value *wf_onnx_reduce(onnx_translator *t);

/* constants.c */
onnx_value *wf_onnx_cast(onnx_translator *t);
onnx_value *wf_onnx_constant(onnx_translator *t);
onnx_value *wf_onnx_constant_of_shape(onnx_translator *t);
onnx_value *wf_onnx_shape_of(onnx_translator *t);

/* norms.c */
onnx_value *wf_onnx_batch_norm(onnx_translator *t);
onnx_value *wf_onnx_layer_norm(onnx_translator *t);
onnx_value *wf_onnx_softmax(onnx_translator *t); /* the variant is a wf_op */
/* The layer norm that the current node ends, if it ends one that is spelt out; else NULL. */
onnx_value *wf_onnx_spelt_layer_norm(onnx_translator *t);

/* pointwise.c */
onnx_value *wf_onnx_pointwise(onnx_translator *t);

/* products.c */
onnx_value *wf_onnx_gemm(onnx_translator *t);
onnx_value *wf_onnx_matmul(onnx_translator *t);

/* rearrange.c */
onnx_value *wf_onnx_concat(onnx_translator *t);
onnx_value *wf_onnx_expand(onnx_translator *t);
onnx_value *wf_onnx_gather(onnx_translator *t);
onnx_value *wf_onnx_transpose(onnx_translator *t);

/* reshape.c */
onnx_value *wf_onnx_flatten(onnx_translator *t);
onnx_value *wf_onnx_identity(onnx_translator *t);
onnx_value *wf_onnx_dropout(onnx_translator *t);
onnx_value *wf_onnx_reshape(onnx_translator *t);
onnx_value *wf_onnx_squeeze(onnx_translator *t);
onnx_value *wf_onnx_unsqueeze(onnx_translator *t);

/* slices.c */
onnx_value *wf_onnx_sequence_at(onnx_translator *t);
onnx_value *wf_onnx_slice(onnx_translator *t);
onnx_value *wf_onnx_split(onnx_translator *t);
onnx_value *wf_onnx_split_to_sequence(onnx_translator *t);
