/* Field numbers of the protobuf messages in an lc0 network file. */
#pragma once

#define LC0_MAGIC 0x1c0

enum {
    LC0_NET_MAGIC = 1,
    LC0_NET_MIN_VERSION = 3,
    LC0_NET_FORMAT = 4,
    LC0_NET_WEIGHTS = 10,
    LC0_NET_ONNX = 11,

    LC0_VERSION_MAJOR = 1,
    LC0_VERSION_MINOR = 2,
    LC0_VERSION_PATCH = 3,

    LC0_FORMAT_ENCODING = 1,
    LC0_FORMAT_NETWORK = 2,

    LC0_NETWORK_INPUT = 1,
    LC0_NETWORK_STRUCTURE = 3,
    LC0_NETWORK_POLICY = 4,
    LC0_NETWORK_VALUE = 5,
    LC0_NETWORK_MOVES_LEFT = 6,
    LC0_NETWORK_ACTIVATION = 7,

    /* The heads' own fields differ with where they are stored; see the tables in lc0_load.c. */
    LC0_WEIGHTS_INPUT = 1,
    LC0_WEIGHTS_RESIDUAL = 2,
    LC0_WEIGHTS_BODY_ENCODER = 27,
    LC0_WEIGHTS_VALUE_HEADS = 44,
    LC0_WEIGHTS_POLICY_HEADS = 45,

    LC0_VALUE_HEADS_WINNER = 1,

    LC0_POLICY_HEADS_SHARED = 1, /* weights, then bias */
    LC0_POLICY_HEADS_VANILLA = 3,

    LC0_RESIDUAL_FIRST = 1,
    LC0_RESIDUAL_SECOND = 2,
    LC0_RESIDUAL_SE = 3,

    /* In the next four groups, a number that names a layer is that of its weights (or gamma). Its
     * bias (or beta) is the next field. */
    LC0_SE_SQUEEZE = 1,
    LC0_SE_EXCITE = 3,

    LC0_ENCODER_ATTENTION = 1,
    LC0_ENCODER_FIRST_NORM = 2,
    LC0_ENCODER_FEED_FORWARD = 4,
    LC0_ENCODER_SECOND_NORM = 5,

    LC0_ATTENTION_QUERY = 1,
    LC0_ATTENTION_KEY = 3,
    LC0_ATTENTION_VALUE = 5,
    LC0_ATTENTION_MERGE = 7,
    LC0_ATTENTION_SMOLGEN = 9,
    LC0_ATTENTION_FIRST_RELATIVE = 10,
    LC0_ATTENTION_LAST_RELATIVE = 12,

    LC0_FEED_FORWARD_EXPAND = 1,
    LC0_FEED_FORWARD_CONTRACT = 3,

    LC0_CONV_WEIGHTS = 1,
    LC0_CONV_BIAS = 2,
    LC0_CONV_MEAN = 3,
    LC0_CONV_VARIANCE = 4,
    LC0_CONV_GAMMA = 5,
    LC0_CONV_BETA = 6,

    LC0_LAYER_MIN = 1,
    LC0_LAYER_MAX = 2,
    LC0_LAYER_DATA = 3,
    LC0_LAYER_ENCODING = 4
};

typedef enum lc0_encoding {
    LC0_LINEAR16 = 1,
    LC0_FLOAT16 = 2,
    LC0_BFLOAT16 = 3,
    LC0_FLOAT32 = 4
} lc0_encoding;
