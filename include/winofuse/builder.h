/* Makes a model from arrays: any network step by step, or one convolution or tower in one call.
 *
 * Arrays are in PyTorch's order, and are copied by the call that takes them. Two models made by the
 * same calls with other values have the same structure, as wf_net_set_weights requires. */
#ifndef WINOFUSE_BUILDER_H
#define WINOFUSE_BUILDER_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Weights. These four structs never grow; start them from zeros. ---- */

/* An array whose count is 0 is absent. */
typedef struct wf_floats {
    const float *data;
    size_t count;
} wf_floats;

/* gamma * (x - mean) / sqrt(variance + epsilon) + beta, with a value for each channel. Any may be
 * absent: without the mean and the variance, this is a plain scale and bias. */
typedef struct wf_batch_norm {
    wf_floats gamma, beta, mean, variance;
    float epsilon; /* taken as it is; PyTorch's default is 1e-5 */
} wf_batch_norm;

/* Of a convolution or a dense layer. */
typedef struct wf_weights {
    wf_floats weights;  /* [outputs][inputs][rows][columns], or [outputs][inputs] */
    wf_floats bias;     /* [outputs], or absent */
    wf_batch_norm norm; /* follows the layer and is folded into it, or is absent */
} wf_weights;

/* activation(x + se(second(activation(first(x))))), with 3x3 convolutions. */
typedef struct wf_block {
    wf_weights first, second;
    wf_weights squeeze, excite; /* as for wf_builder_se, or both absent */
} wf_block;

typedef enum wf_nonlinearity {
    WF_IDENTITY = 0,
    WF_RELU = 1,
    WF_MISH = 2,
    WF_SELU = 3,
    WF_TANH = 4,
    WF_SILU = 5,
    WF_SIGMOID = 6,
    WF_SOFTPLUS = 7,
    WF_SQUARED_RELU = 8
} wf_nonlinearity;

/* As a padding: half the window, rounded down. With an odd window and stride 1, the board stays. */
#define WF_PAD_HALF UINT32_MAX

/* ---- Any network ---- */

/* Threads: one at a time. */
typedef struct wf_builder wf_builder;

/* One position's [channels][height][width] at some step. A vector has height and width 1. A value
 * belongs to its builder, and is valid until wf_builder_finish. */
typedef int32_t wf_value;
#define WF_NO_VALUE (-1)

WF_API wf_status wf_builder_create(wf_builder **out, wf_error *err);
WF_API void wf_builder_destroy(wf_builder *builder);

/* Makes the model, or reports the first step that failed, by its name and number. Either way the
 * builder is then empty, and ready for another network. */
WF_API wf_status wf_builder_finish(wf_builder *builder, wf_model **out, wf_error *err);

/* Writes channels, height and width; zeros if `x` is no value. */
WF_API void wf_builder_shape(const wf_builder *builder, wf_value x, uint32_t dims[3]);

/* The steps. After one has failed they all give WF_NO_VALUE, so only wf_builder_finish needs a
 * check. Their order does not affect what is fused, and those that no output needs are dropped. */

WF_API wf_value wf_builder_input(wf_builder *builder, const char *name, uint32_t channels,
                                 uint32_t height, uint32_t width);
WF_API void wf_builder_output(wf_builder *builder, const char *name, wf_value x);

WF_API wf_value wf_builder_conv(wf_builder *builder, wf_value x, uint32_t filters, uint32_t kernel,
                                uint32_t stride, uint32_t padding, const wf_weights *weights);
/* Reads a board in its order, as if flattened. */
WF_API wf_value wf_builder_dense(wf_builder *builder, wf_value x, uint32_t outputs,
                                 const wf_weights *weights);
WF_API wf_value wf_builder_batch_norm(wf_builder *builder, wf_value x, const wf_batch_norm *norm);
WF_API wf_value wf_builder_activation(wf_builder *builder, wf_value x, wf_nonlinearity activation);

/* Squeeze and excitation: z = excite(activation(squeeze(the mean of each channel))), with dense
 * layers whose widths follow from their weights. For C channels, a z of C values gives
 * sigmoid(z[c]) * x. One of 2C values, as in lc0, also adds z[C + c]. */
WF_API wf_value wf_builder_se(wf_builder *builder, wf_value x, const wf_weights *squeeze,
                              wf_nonlinearity activation, const wf_weights *excite);
WF_API wf_value wf_builder_block(wf_builder *builder, wf_value x, const wf_block *block,
                                 wf_nonlinearity activation);

/* `z` has the shape of `x`, or is a vector with a value for each channel. */
WF_API wf_value wf_builder_add(wf_builder *builder, wf_value x, wf_value z);
/* The same; `z` may also be one plane, such as a mask. */
WF_API wf_value wf_builder_multiply(wf_builder *builder, wf_value x, wf_value z);

/* Vectors: over the whole board, for each channel. */
WF_API wf_value wf_builder_mean(wf_builder *builder, wf_value x);
WF_API wf_value wf_builder_max(wf_builder *builder, wf_value x);
/* Over square windows. In the average, padding counts as zeros, as it does in PyTorch. */
WF_API wf_value wf_builder_max_pool(wf_builder *builder, wf_value x, uint32_t size, uint32_t stride,
                                    uint32_t padding);
WF_API wf_value wf_builder_average_pool(wf_builder *builder, wf_value x, uint32_t size,
                                        uint32_t stride, uint32_t padding);

/* These two work along the channels. */
WF_API wf_value wf_builder_concat(wf_builder *builder, wf_value x, wf_value z);
WF_API wf_value wf_builder_slice(wf_builder *builder, wf_value x, uint32_t first, uint32_t count);

WF_API wf_value wf_builder_flatten(wf_builder *builder, wf_value x);
/* A vector of the flattened `x` at these indices, with 0 for an index of -1. */
WF_API wf_value wf_builder_gather(wf_builder *builder, wf_value x, const int32_t *indices,
                                  uint32_t count);

/* Over the channels, at each point. Flatten a board first to take all its values together. */
WF_API wf_value wf_builder_softmax(wf_builder *builder, wf_value x);
WF_API wf_value wf_builder_log_softmax(wf_builder *builder, wf_value x);

/* ---- Transformers: a point is a token, and a linear layer is a convolution of size 1 ---- */

/* At each point, over the channels. `gamma` and `beta` have a value for each, or are absent. */
WF_API wf_value wf_builder_layer_norm(wf_builder *builder, wf_value x, wf_floats gamma,
                                      wf_floats beta, float epsilon);
/* The same with no mean taken off. `mask` is WF_NO_VALUE, or one plane: the mean square is then one
 * number, over all channels at all points where that plane is not 0. */
WF_API wf_value wf_builder_rms_norm(wf_builder *builder, wf_value x, wf_value mask, wf_floats gamma,
                                    wf_floats beta, float epsilon);

/* scale * x + bias. Each has the shape of `x`, as a position embedding does, or is absent. */
WF_API wf_value wf_builder_point_affine(wf_builder *builder, wf_value x, wf_floats scale,
                                        wf_floats bias);

/* As wf_builder_gather, with an index for each value of a board. */
WF_API wf_value wf_builder_gather_board(wf_builder *builder, wf_value x, const int32_t *indices,
                                        uint32_t channels, uint32_t height, uint32_t width);

/* The step `conv`, a result of wf_builder_conv, on another value. The weights are stored once. */
WF_API wf_value wf_builder_conv_again(wf_builder *builder, wf_value x, wf_value conv);

/* Start from WF_ATTENTION_PARAMS_INIT. With T tokens, each head h gives, at token i, the sum over j
 * of
 *
 *     softmax(scale * queries[i] . keys[j] + bias_scale * bias[i * T + j][h]) * values[j]
 *
 * A head is a run of channels. Keys and values may have fewer heads, each of which then serves a
 * run of neighbouring query heads. A head of values may be of another width. */
typedef struct wf_attention_params {
    size_t size; /* sizeof this struct in the caller's build */
    wf_value queries, keys, values;
    uint32_t heads;   /* of the queries; default 1 */
    float scale;      /* default 0, which means 1 / sqrt(the width of a query head) */
    wf_value mask;    /* optional: one plane. Keys where it is 0 are left out */
    wf_value bias;    /* optional: T * T channels on a board of 1 x heads */
    float bias_scale; /* default 1. A larger one lets fp16 hold a bias beyond its range */
    /* Optional RoPE: [heads of the keys][width / 2][2]. Channels 2k and 2k + 1 of each head of
     * queries and keys turn by the angle column * rotary[head][k][0] + row * rotary[head][k][1]. */
    wf_floats rotary;
} wf_attention_params;

#define WF_ATTENTION_PARAMS_INIT                                                                   \
    {                                                                                              \
        sizeof(wf_attention_params), WF_NO_VALUE, WF_NO_VALUE, WF_NO_VALUE, 1, 0, WF_NO_VALUE,     \
            WF_NO_VALUE, 1, {                                                                      \
            NULL, 0                                                                                \
        }                                                                                          \
    }

WF_API wf_value wf_builder_attention(wf_builder *builder, const wf_attention_params *params);

/* ---- Building blocks: models from one input, "planes", to one output, "output" ---- */

/* Start from WF_CONV_PARAMS_INIT. */
typedef struct wf_conv_params {
    size_t size;                      /* sizeof this struct in the caller's build */
    uint32_t channels, height, width; /* of the input */
    uint32_t filters;
    uint32_t kernel;     /* default 3 */
    uint32_t stride;     /* default 1 */
    uint32_t padding;    /* default WF_PAD_HALF */
    uint32_t activation; /* a wf_nonlinearity; default none */
    const wf_weights *weights;
} wf_conv_params;

#define WF_CONV_PARAMS_INIT                                                                        \
    { sizeof(wf_conv_params), 0, 0, 0, 0, 3, 1, WF_PAD_HALF, WF_IDENTITY, NULL }

WF_API wf_status wf_model_conv(const wf_conv_params *params, wf_model **out, wf_error *err);

/* Start from WF_TOWER_PARAMS_INIT. */
typedef struct wf_tower_params {
    size_t size;                      /* sizeof this struct in the caller's build */
    uint32_t channels, height, width; /* of the input and of the output */
    uint32_t activation;              /* a wf_nonlinearity; default ReLU */
    const wf_block *blocks;
    size_t block_count;
} wf_tower_params;

#define WF_TOWER_PARAMS_INIT                                                                       \
    { sizeof(wf_tower_params), 0, 0, 0, WF_RELU, NULL, 0 }

WF_API wf_status wf_model_tower(const wf_tower_params *params, wf_model **out, wf_error *err);

#ifdef __cplusplus
}
#endif

#endif
