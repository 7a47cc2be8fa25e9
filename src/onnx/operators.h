/* The operators. Each function translates the current node, and gives its first result. */
#pragma once

#include "onnx/translator.h"

/* Finds the current node's operator, checks the node against it, and translates it. */
onnx_value *wf_onnx_translate(onnx_translator *t);

/* Begins the names of onnxruntime's own operators. */
#define ONNX_ORT "com.microsoft."

/* The variants of wf_onnx_reduce. Those from the L2 norm on would round integers. */
typedef enum onnx_reduction {
    ONNX_REDUCE_SUM,
    ONNX_REDUCE_MAX,
    ONNX_REDUCE_MIN,
    ONNX_REDUCE_PRODUCT,
    ONNX_REDUCE_L1,
    ONNX_REDUCE_L2,
    ONNX_REDUCE_SUM_SQUARE,
    ONNX_REDUCE_LOG_SUM,
    ONNX_REDUCE_LOG_SUM_EXP,
    ONNX_REDUCE_MEAN,
    ONNX_GLOBAL_MEAN,
    ONNX_GLOBAL_MAX
} onnx_reduction;

#define ONNX_SIZE 1 /* a variant of wf_onnx_shape_of */

/* attention.c, einsum.c */
onnx_value *wf_onnx_attention(onnx_translator *t);
onnx_value *wf_onnx_einsum(onnx_translator *t);

/* borders.c */
onnx_value *wf_onnx_pad(onnx_translator *t);
onnx_value *wf_onnx_tile(onnx_translator *t);
onnx_value *wf_onnx_trilu(onnx_translator *t);
/* A constant with ones from the diagonal up, or down. */
onnx_value *wf_onnx_triangle(onnx_translator *t, size_t rows, size_t columns, int64_t diagonal,
                             bool upper);

/* boards.c */
onnx_value *wf_onnx_conv(onnx_translator *t);
onnx_value *wf_onnx_pool(onnx_translator *t); /* the variant is a wf_pooling */

/* constants.c */
onnx_value *wf_onnx_cast(onnx_translator *t);
onnx_value *wf_onnx_constant(onnx_translator *t);
onnx_value *wf_onnx_constant_of_shape(onnx_translator *t);
onnx_value *wf_onnx_range(onnx_translator *t);
onnx_value *wf_onnx_shape_of(onnx_translator *t);

/* indexing.c */
#define ONNX_BY_BLOCK 1 /* the variant of GatherND and ScatterND */
onnx_value *wf_onnx_pick(onnx_translator *t);
onnx_value *wf_onnx_scatter(onnx_translator *t);

/* norms.c */
onnx_value *wf_onnx_batch_norm(onnx_translator *t);
onnx_value *wf_onnx_group_norm(onnx_translator *t);
onnx_value *wf_onnx_layer_norm(onnx_translator *t); /* the variant is a wf_op */
onnx_value *wf_onnx_skip_norm(onnx_translator *t);

/* pointwise.c, which has the table of these operators */
const onnx_operator *wf_onnx_pointwise_operator(onnx_string name);
onnx_value *wf_onnx_pointwise(onnx_translator *t);
/* Applies the activation that the node's attributes name, if they name one. */
onnx_value *wf_onnx_fused_activation(onnx_translator *t, onnx_value *x);

/* products.c */
onnx_value *wf_onnx_gemm(onnx_translator *t);

/* reductions.c */
onnx_value *wf_onnx_reduce(onnx_translator *t);
onnx_value *wf_onnx_softmax(onnx_translator *t); /* the variant is a wf_op */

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

/* tables.c */
onnx_value *wf_onnx_best_index(onnx_translator *t); /* the variant is the sign of the best */
onnx_value *wf_onnx_embedding(onnx_translator *t);  /* a Gather by computed indices */
onnx_value *wf_onnx_one_hot(onnx_translator *t);
