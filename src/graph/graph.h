/* What to compute: a validated list of small operations, each of which reads earlier ones.
 *
 * A node's value is one tensor of [channels][height][width] for each position; a vector has height
 * and width 1. Nothing here knows of file formats, devices or memory layouts. */
#pragma once

#include "base/base.h"
#include "base/finite.h"
#include "graph/functions.h"
#include "graph/limits.h"

typedef int32_t wf_node_id;
#define WF_NO_NODE (-1)

typedef struct wf_shape {
    uint32_t channels, height, width;
} wf_shape;

/* How a window moves along one axis. Output i covers `size` inputs from i * stride - before, and
 * there are as many outputs as fit within `after` points past the end. A dilated window passes over
 * `gap` points between one input and the next. */
typedef struct wf_span {
    uint32_t size, stride, before, after, gap;
} wf_span;

typedef struct wf_window {
    wf_span down, across;
} wf_window;

/* pooling.h uses the same numbers. */
typedef enum wf_pooling {
    WF_POOL_MAX = 0,
    WF_POOL_MEAN = 1,        /* of the window's points that lie on the board */
    WF_POOL_PADDED_MEAN = 2, /* padding counts as zeros */
    /* For WF_OP_MASKED_POOL. With n points on the board, their mean m (0 if there are none) and
     * k = (sqrt(n) - 14) / 10, the three runs are m, m * k, and: */
    WF_POOL_SIZED_MAX = 3,   /* their maximum, but at least -1 */
    WF_POOL_SIZED_SQUARE = 4 /* m * (k * k - 0.1) */
} wf_pooling;

/* statistic.cl uses the same numbers. */
typedef enum wf_statistic {
    WF_SUM = 0,
    WF_MEAN = 1,
    WF_LARGEST = 2,
    WF_PRODUCT = 3,
    WF_ROOT_MEAN_SQUARE = 4,
    WF_DEVIATION = 5 /* the same, about the mean */
} wf_statistic;

/* A fill is a value so low that it only masks a move or a key, such as -1e9. Where a node has
 * `fills` set, any value up to WF_MASKED may stand for any other, so fp16 can hold them. */
#define WF_LARGEST_FILL 1e30 /* stands for infinity */
#define WF_PADDING (-1e9)    /* pick.cl has the same number, and WF_MASKED */

/* Below, x is in[0], z is in[1], c is a channel, p and q are points of the board, C and P count
 * the channels and points of x, and flat(x)[c * P + p] = x[c][p]. */
typedef enum wf_op {
    WF_OP_INPUT,
    /* Zero-padded correlation over `window`: weights [out][C][rows][columns], bias [out] */
    WF_OP_CONV,
    /* A vector, weights * flat(x) + bias: weights [out][C * P], bias [out] */
    WF_OP_DENSE,
    /* weights[c] * x[c][p] + bias[c] */
    WF_OP_SCALE_BIAS,
    /* activation(x[c][p]) */
    WF_OP_ACTIVATION,
    /* x[c][p] + z[c][p] */
    WF_OP_ADD,
    /* A vector: the mean of x[c][p] over p */
    WF_OP_MEAN,
    /* z is a vector. Of C values: x[c][p] + z[c]. Of 2C: sigmoid(z[c]) * x[c][p] + z[C + c] */
    WF_OP_CHANNEL_AFFINE,
    /* z has one channel: x[c][p] where z[0][p] is not 0, else exactly 0 */
    WF_OP_MASK,
    /* flat(y)[i] = flat(x)[indices[i]], or 0 where the index is -1 */
    WF_OP_GATHER,
    /* Points as tokens, in `groups` heads of D = C / groups channels:
     * y[h * P + q][p] = scalar * sum over d of x[h * D + d][p] * z[h * D + d][q] */
    WF_OP_SCORES,
    /* x holds such scores and z holds groups * D channels:
     * y[h * D + d][p] = sum over q of x[h * P + q][p] * z[h * D + d][q] */
    WF_OP_MIX,
    /* At each point, over each of `groups` equal runs of channels */
    WF_OP_SOFTMAX,
    /* The logarithm of the same */
    WF_OP_LOG_SOFTMAX,
    /* At each point, over channels: weights[c] * (x - mean) / sqrt(variance + scalar) + bias[c] */
    WF_OP_LAYER_NORM,
    /* weights[c] * x[c][p] / sqrt(s + scalar) + bias[c]. s is the mean square of the channels at p,
     * or if there is a mask z, of all channels at all points where z[0][p] is not 0 */
    WF_OP_RMS_NORM,
    /* x[c][p] * z[c][p], where z may also be a vector of C values, or have one channel */
    WF_OP_MUL,
    /* A vector: the maximum of x[c][p] over p */
    WF_OP_MAX,
    /* `pooling` of each channel over `window` */
    WF_OP_POOL,
    /* A vector of 3 runs of C values: `pooling` over the points where the mask z[0][p] is not 0 */
    WF_OP_MASKED_POOL,
    /* The channels of x, then those of z */
    WF_OP_CONCAT,
    /* x[first + c][p] */
    WF_OP_SLICE,
    /* A vector: flat(x). If there is a vector z, each channel's points are followed by z[c] */
    WF_OP_FLATTEN,
    /* weights[c][p] * x[c][p] + bias[c][p] */
    WF_OP_POINT_AFFINE,
    /* Points as tokens, with the operands of wf_attention_operand. For each of `groups` heads h,
     * y[p] = sum over q of softmax(scalar * Q[p] . K[q] + bias_scale * B[p * P + q][h]) * V[q].
     * wf_heads_of gives the heads' widths. Keys and values have `shared_heads` heads, each of which
     * serves a run of neighbouring query heads. If there is a mask, only the q where it is not 0
     * count, and y is 0 if there are none. If there are weights [shared_heads][width / 2][2], each
     * pair of channels of Q and K first turns by the angle column * weights[0] + row * weights[1]
     */
    WF_OP_ATTENTION,
    /* WF_OP_CONV of each channel by itself: weights [C][rows][columns], bias [C] */
    WF_OP_DEPTHWISE,
    /* weights[c][p], for every position. It has no operand */
    WF_OP_CONSTANT,
    /* `function` of in[0] to in[2]. The result has the most channels and points of any of them. An
     * operand may be a vector, and each of its channels may stand for an equal run of those */
    WF_OP_FUNCTION,
    /* `statistic` of each of `groups` equal runs of channels: at each point, or as a vector, of all
     * points together if `whole_board` is set */
    WF_OP_STATISTIC,
    /* A vector that only an output may read. z is an input vector of moves: flat(x)[z[i]], or
     * WF_PADDING where z[i] is negative, or NaN where it is no index. Unless `scalar` is 0, the
     * softmax of those at that temperature, in which values up to WF_MASKED have no share */
    WF_OP_PICK
} wf_op;

typedef enum wf_attention_operand {
    WF_QUERIES,
    WF_KEYS,
    WF_VALUES,
    WF_SCORE_BIAS, /* optional: P * P channels on a board of 1 x heads */
    WF_KEY_MASK,   /* optional: one channel */
    WF_MAX_OPERANDS
} wf_attention_operand;

/* Floats from malloc. */
typedef struct wf_array {
    float *data;
    size_t count;
} wf_array;

typedef struct wf_node {
    wf_op op;
    wf_shape shape;
    wf_node_id in[WF_MAX_OPERANDS]; /* WF_NO_NODE where unused */
    wf_array weights, bias;
    wf_node_id owner; /* the earlier node whose arrays these are, or 0 if they are its own */
    int32_t *indices;
    wf_window window;
    uint32_t kernel; /* the window's size if it is square, centred, dense and of stride 1 */
    wf_pooling pooling;
    uint32_t first;
    uint32_t groups, shared_heads;
    float scalar, bias_scale;
    wf_activation activation;
    wf_function function;
    wf_statistic statistic;
    bool whole_board, fills;
} wf_node;

typedef struct wf_port {
    char name[64];
    wf_node_id node;
    uint32_t rank, dims[3]; /* as wf_graph_output_as was given them; rank 0 if it was not used */
    bool binary;            /* an input that masks or indexes, whose samples must be 0 or 1 */
} wf_port;

/* Start from zeroed memory. */
typedef struct wf_graph {
    wf_node *nodes;
    int32_t node_count, node_capacity;
    wf_port inputs[WF_MAX_PORTS], outputs[WF_MAX_PORTS];
    uint32_t input_count, output_count;
    wf_error error; /* the first failure while building */
    bool borrows;   /* another graph owns the nodes' arrays */
} wf_graph;

static inline uint32_t wf_shape_points(wf_shape shape) {
    return shape.height * shape.width;
}

static inline size_t wf_shape_elements(wf_shape shape) {
    return (size_t)shape.channels * wf_shape_points(shape);
}

static inline bool wf_same_board(wf_shape a, wf_shape b) {
    return a.height == b.height && a.width == b.width;
}

static inline wf_window wf_square_window(uint32_t size, uint32_t stride, uint32_t padding) {
    wf_span span = {size, stride, padding, padding, 0};
    return (wf_window){span, span};
}

static inline uint32_t wf_window_taps(wf_window window) {
    return window.down.size * window.across.size;
}

/* The points from a window's first input to its last. */
static inline uint32_t wf_span_reach(wf_span span) {
    return span.size + (span.size - 1) * span.gap;
}

static inline bool wf_is_dilated(wf_window window) {
    return window.down.gap || window.across.gap;
}

/* Whether Winograd's methods can compute the node. */
static inline bool wf_is_conv3(const wf_node *node) {
    return node->op == WF_OP_CONV && node->kernel == 3;
}

/* The sizes of an attention node. */
typedef struct wf_heads {
    uint32_t count, shared; /* of queries, and of keys and values */
    uint32_t key_width, value_width;
} wf_heads;

static inline wf_heads wf_heads_of(const wf_graph *graph, const wf_node *node) {
    return (wf_heads){node->groups, node->shared_heads,
                      graph->nodes[node->in[WF_QUERIES]].shape.channels / node->groups,
                      node->shape.channels / node->groups};
}

/* The type in which the caller gives an input, when it has chosen `type` for boards. */
static inline wf_input_type wf_input_type_of(wf_shape shape, uint32_t type) {
    return wf_shape_points(shape) > 1 ? (wf_input_type)type : WF_INPUT_FLOAT32;
}

/* For one position. */
static inline size_t wf_input_bytes(wf_shape shape, wf_input_type type) {
    if (type == WF_INPUT_PACKED)
        return shape.channels * sizeof(wf_packed_plane);
    return wf_shape_elements(shape) * (type == WF_INPUT_UINT8     ? 1
                                       : type == WF_INPUT_FLOAT16 ? 2
                                                                  : 4);
}

/* Each builder checks shapes, lengths and that weights are finite, and returns the new node. After
 * the first failure, which `graph->error` records, all return WF_NO_NODE, so a caller need only
 * check at the end. Builders take ownership of their arrays even when they fail. A layer's output
 * width is the length of its bias. */
wf_node_id wf_graph_input(wf_graph *graph, const char *name, wf_shape shape);
/* Of odd size, and padded so as to keep the board. */
wf_node_id wf_graph_conv(wf_graph *graph, wf_node_id x, uint32_t kernel, wf_array weights,
                         wf_array bias);
wf_node_id wf_graph_conv_window(wf_graph *graph, wf_node_id x, wf_window window, wf_array weights,
                                wf_array bias);
/* The earlier convolution `original` on another operand. It shares that one's arrays. */
wf_node_id wf_graph_conv_again(wf_graph *graph, wf_node_id x, wf_node_id original);
wf_node_id wf_graph_depthwise(wf_graph *graph, wf_node_id x, wf_window window, wf_array weights,
                              wf_array bias);
wf_node_id wf_graph_dense(wf_graph *graph, wf_node_id x, wf_array weights, wf_array bias);
wf_node_id wf_graph_scale_bias(wf_graph *graph, wf_node_id x, wf_array scale, wf_array bias);
wf_node_id wf_graph_point_affine(wf_graph *graph, wf_node_id x, wf_array scale, wf_array bias);
wf_node_id wf_graph_activation(wf_graph *graph, wf_node_id x, wf_activation activation);
wf_node_id wf_graph_constant(wf_graph *graph, wf_shape shape, wf_array values);
/* Reads as many operands as the function takes. */
wf_node_id wf_graph_function(wf_graph *graph, wf_function function, const wf_node_id *in);
wf_node_id wf_graph_statistic(wf_graph *graph, wf_node_id x, wf_statistic statistic,
                              uint32_t groups, bool whole_board);
wf_node_id wf_graph_add(wf_graph *graph, wf_node_id x, wf_node_id z);
wf_node_id wf_graph_mean(wf_graph *graph, wf_node_id x);
wf_node_id wf_graph_channel_affine(wf_graph *graph, wf_node_id x, wf_node_id z);
wf_node_id wf_graph_mask(wf_graph *graph, wf_node_id x, wf_node_id z);
/* Both copy the indices. The first gives a vector. */
wf_node_id wf_graph_gather(wf_graph *graph, wf_node_id x, const int32_t *indices, uint32_t count);
wf_node_id wf_graph_gather_as(wf_graph *graph, wf_node_id x, const int32_t *indices,
                              wf_shape shape);
wf_node_id wf_graph_pick(wf_graph *graph, wf_node_id x, wf_node_id z, float temperature);
wf_node_id wf_graph_scores(wf_graph *graph, wf_node_id x, wf_node_id z, uint32_t heads,
                           float scale);
wf_node_id wf_graph_mix(wf_graph *graph, wf_node_id x, wf_node_id z, uint32_t heads);
/* `rotary` may be empty. A large `bias_scale` lets fp16 hold a bias beyond its range. */
wf_node_id wf_graph_attention(wf_graph *graph, const wf_node_id in[WF_MAX_OPERANDS], uint32_t heads,
                              float scale, float bias_scale, wf_array rotary);
wf_node_id wf_graph_softmax(wf_graph *graph, wf_node_id x, uint32_t groups);
wf_node_id wf_graph_log_softmax(wf_graph *graph, wf_node_id x, uint32_t groups);
wf_node_id wf_graph_layer_norm(wf_graph *graph, wf_node_id x, wf_array gamma, wf_array beta,
                               float epsilon);
/* `mask` may be WF_NO_NODE. */
wf_node_id wf_graph_rms_norm(wf_graph *graph, wf_node_id x, wf_node_id mask, wf_array gamma,
                             wf_array beta, float epsilon);
wf_node_id wf_graph_mul(wf_graph *graph, wf_node_id x, wf_node_id z);
wf_node_id wf_graph_max(wf_graph *graph, wf_node_id x);
/* Padding must be smaller than the window. */
wf_node_id wf_graph_pool(wf_graph *graph, wf_node_id x, wf_window window, wf_pooling pooling);
wf_node_id wf_graph_masked_pool(wf_graph *graph, wf_node_id x, wf_node_id mask, wf_pooling pooling);
wf_node_id wf_graph_concat(wf_graph *graph, wf_node_id x, wf_node_id z);
wf_node_id wf_graph_slice(wf_graph *graph, wf_node_id x, uint32_t first, uint32_t count);
/* `z` may be WF_NO_NODE. A dense layer needs no flattening before it. */
wf_node_id wf_graph_flatten(wf_graph *graph, wf_node_id x, wf_node_id z);

void wf_graph_output(wf_graph *graph, const char *name, wf_node_id x);
/* An output whose values, flat(x), the caller sees in another shape, of rank 1 to 3. One dimension
 * may be 0, which stands for what the others leave, on any board. */
void wf_graph_output_as(wf_graph *graph, const char *name, wf_node_id x, uint32_t rank,
                        const uint32_t *dims);

/* The index of an input node among the graph's inputs. */
uint32_t wf_input_index(const wf_graph *graph, wf_node_id id);

/* An input or output as the caller sees it. */
wf_tensor_info wf_port_info(const wf_graph *graph, const wf_port *port);

/* An input or output whose last axis is seen to hold the channels, as in Keras's exports; or NULL.
 */
const wf_port *wf_channels_last_port(const wf_graph *graph);

/* Makes `out` the same graph with every input that has a board resized. It borrows the arrays of
 * `graph`. `out->error` tells if some node cannot follow, as a dense layer over the board cannot.
 */
void wf_graph_with_board(const wf_graph *graph, uint32_t height, uint32_t width, wf_graph *out);

/* Frees what the graph holds and zeroes it. */
void wf_graph_clear(wf_graph *graph);

/* Of its products, for one position. */
uint64_t wf_node_flops(const wf_graph *graph, const wf_node *node);
