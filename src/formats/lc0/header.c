#include "formats/lc0/header.h"

#include "formats/lc0/schema.h"
#include "formats/protobuf.h"

#include <inttypes.h>

/* Versions are major * 1000000 + minor * 1000 + patch. */
#define NEWEST_VERSION 33000u
#define PER_LAYER_ENCODING_VERSION 33000u
#define ANY_VERSION 0x5c99973u /* a marker that every lc0 accepts */

enum {
    STRUCTURE_CLASSICAL = 1,
    STRUCTURE_SE = 2,
    STRUCTURE_CLASSICAL_WITH_HEADS = 3,
    STRUCTURE_SE_WITH_HEADS = 4,
    STRUCTURE_ONNX = 5,
    STRUCTURE_TRANSFORMER = 6,
    STRUCTURE_TRANSFORMER_MULTI_HEAD = 7,
    STRUCTURE_TRANSFORMER_LEGACY = 134
};

enum {
    VALUE_CLASSICAL = 1,
    VALUE_WDL = 2
};

#define EMBEDDING_DENSE 2

/* Of smolgen and of feed-forward layers, counting from 1. A 0 means the file's activation. */
static const wf_activation activations[] = {WF_ACT_MISH, WF_ACT_RELU,        WF_ACT_NONE,
                                            WF_ACT_TANH, WF_ACT_SIGMOID,     WF_ACT_SELU,
                                            WF_ACT_SILU, WF_ACT_SQUARED_RELU};

enum {
    ACTIVATION_SWISH = 7,
    ACTIVATION_SQUARED_RELU = 8
};

typedef struct header {
    uint32_t version;
    uint64_t encoding, input, structure, policy, value, moves_left, activation;
    bool has_onnx, is_transformer;
    uint64_t smolgen_activation, feed_forward_activation, embedding; /* 0 in a tower */
} header;

/* Published transformers carry labels from before their features had fields of their own. */
static void parse_transformer(wf_pb_message network, wf_pb_message weights, header *h) {
    h->smolgen_activation = wf_pb_varint(network, LC0_NETWORK_SMOLGEN_ACTIVATION);
    h->feed_forward_activation = wf_pb_varint(network, LC0_NETWORK_FEED_FORWARD_ACTIVATION);
    h->embedding = wf_pb_varint(network, LC0_NETWORK_EMBEDDING);
    if (h->structure == STRUCTURE_SE_WITH_HEADS && wf_pb_has(weights, LC0_WEIGHTS_SMOLGEN)) {
        h->smolgen_activation = ACTIVATION_SWISH;
        h->feed_forward_activation = ACTIVATION_SQUARED_RELU;
    }
    if (h->structure <= STRUCTURE_TRANSFORMER && wf_pb_has(weights, LC0_WEIGHTS_VALUE_HEADS) &&
        wf_pb_has(weights, LC0_WEIGHTS_POLICY_HEADS))
        h->embedding = EMBEDDING_DENSE;
}

static header parse(wf_pb_message net, wf_pb_message weights, bool has_encoders) {
    wf_pb_message version = wf_pb_child(net, LC0_NET_MIN_VERSION);
    wf_pb_message format = wf_pb_child(net, LC0_NET_FORMAT);
    wf_pb_message network = wf_pb_child(format, LC0_FORMAT_NETWORK);
    header h = {.version = (uint32_t)(wf_pb_varint(version, LC0_VERSION_MAJOR) * 1000000 +
                                      wf_pb_varint(version, LC0_VERSION_MINOR) * 1000 +
                                      wf_pb_varint(version, LC0_VERSION_PATCH)),
                .encoding = wf_pb_varint(format, LC0_FORMAT_ENCODING),
                .input = wf_pb_varint(network, LC0_NETWORK_INPUT),
                .structure = wf_pb_varint(network, LC0_NETWORK_STRUCTURE),
                .policy = wf_pb_varint(network, LC0_NETWORK_POLICY),
                .value = wf_pb_varint(network, LC0_NETWORK_VALUE),
                .moves_left = wf_pb_varint(network, LC0_NETWORK_MOVES_LEFT),
                .activation = wf_pb_varint(network, LC0_NETWORK_ACTIVATION),
                .has_onnx = wf_pb_has(net, LC0_NET_ONNX)};

    /* The oldest files describe nothing, and the next oldest do not describe their heads. */
    if (!wf_pb_has(format, LC0_FORMAT_NETWORK)) {
        h.input = 1;
        h.structure = STRUCTURE_CLASSICAL;
    }
    if (h.structure == STRUCTURE_CLASSICAL || h.structure == STRUCTURE_SE) {
        h.policy = WF_LC0_POLICY_CLASSICAL;
        h.value = VALUE_CLASSICAL;
    }
    h.is_transformer = h.structure == STRUCTURE_TRANSFORMER ||
                       h.structure == STRUCTURE_TRANSFORMER_MULTI_HEAD ||
                       h.structure == STRUCTURE_TRANSFORMER_LEGACY ||
                       (h.structure == STRUCTURE_SE_WITH_HEADS && has_encoders);
    if (h.is_transformer)
        parse_transformer(network, weights, &h);
    return h;
}

static wf_status check_known(const char *what, uint64_t number, uint64_t least, uint64_t most,
                             wf_error *err) {
    if (number < least || number > most)
        return wf_fail(err, WF_UNSUPPORTED, "unknown %s %" PRIu64, what, number);
    return WF_OK;
}

static wf_status check_kind(const header *h, wf_error *err) {
    if (h->structure == STRUCTURE_ONNX && !h->has_onnx)
        return wf_fail(err, WF_INVALID,
                       "the file is truncated or incomplete: it has no ONNX model");
    if (h->version > NEWEST_VERSION && h->version != ANY_VERSION)
        return wf_fail(err, WF_UNSUPPORTED,
                       "the file needs lc0 %u.%u.%u; formats up to that of 0.%u.0 are supported",
                       h->version / 1000000, h->version / 1000 % 1000, h->version % 1000,
                       NEWEST_VERSION / 1000);
    return WF_OK;
}

/* An unknown input format is let through: it changes what the planes mean, not the arithmetic. */
static wf_status check_numbers(const header *h, wf_error *err) {
    if (h->version < PER_LAYER_ENCODING_VERSION)
        WF_TRY(check_known("weights encoding", h->encoding, LC0_LINEAR16, LC0_LINEAR16, err));
    if (!h->is_transformer)
        WF_TRY(check_known("network structure", h->structure, STRUCTURE_CLASSICAL,
                           STRUCTURE_SE_WITH_HEADS, err));
    WF_TRY(check_known("input format", h->input, 0, UINT32_MAX, err));
    WF_TRY(check_known("policy format", h->policy, WF_LC0_POLICY_CLASSICAL, WF_LC0_POLICY_ATTENTION,
                       err));
    WF_TRY(check_known("value format", h->value, VALUE_CLASSICAL, VALUE_WDL, err));
    WF_TRY(check_known("moves-left format", h->moves_left, 0, 1, err));
    WF_TRY(check_known("smolgen activation", h->smolgen_activation, 0, WF_COUNT(activations), err));
    WF_TRY(check_known("feed-forward activation", h->feed_forward_activation, 0,
                       WF_COUNT(activations), err));
    WF_TRY(check_known("embedding", h->embedding, 0, EMBEDDING_DENSE, err));
    return check_known("activation", h->activation, 0, 1, err);
}

static wf_status check_body(const header *h, const wf_lc0_file *file, wf_error *err) {
    if (!h->is_transformer)
        return file->block_count
                   ? WF_OK
                   : wf_fail(err, WF_UNSUPPORTED, "the network has no residual blocks");
    if (file->encoder_count == 0)
        return wf_fail(err, WF_UNSUPPORTED,
                       "the network is labelled a transformer, but has no encoders");
    if (file->block_count)
        return wf_fail(err, WF_UNSUPPORTED,
                       "residual blocks before a transformer's encoders are not supported");
    if (h->policy != WF_LC0_POLICY_ATTENTION)
        return wf_fail(err, WF_UNSUPPORTED,
                       "a transformer needs the attention policy, not policy format %" PRIu64,
                       h->policy);
    return WF_OK;
}

static wf_activation activation_of(uint64_t number, wf_activation otherwise) {
    return number ? activations[number - 1] : otherwise;
}

wf_status wf_lc0_read_header(const wf_lc0_file *file, wf_lc0_net *net, wf_error *err) {
    wf_error damage = {0};
    header h = parse((wf_pb_message){file->net.data, file->net.size, &damage},
                     (wf_pb_message){file->weights.data, file->weights.size, &damage},
                     file->encoder_count > 0);
    if (damage.status != WF_OK)
        return wf_fail(err, damage.status, "header: %s", damage.message);
    WF_TRY(check_kind(&h, err));
    net->input_format = (uint32_t)h.input;
    net->is_onnx = h.has_onnx;
    if (h.has_onnx)
        return check_known("input format", h.input, 0, UINT32_MAX, err);
    if (!file->has_weights)
        return wf_fail(err, WF_INVALID, "the file is truncated or incomplete: it has no weights");
    WF_TRY(check_numbers(&h, err));
    WF_TRY(check_body(&h, file, err));

    net->activation = h.activation ? WF_ACT_MISH : WF_ACT_RELU;
    net->is_transformer = h.is_transformer;
    net->transformer.smolgen_activation = activation_of(h.smolgen_activation, net->activation);
    net->transformer.feed_forward_activation =
        activation_of(h.feed_forward_activation, net->activation);
    net->transformer.embedding.is_dense = h.embedding == EMBEDDING_DENSE;
    net->policy.kind = (wf_lc0_policy_kind)h.policy;
    net->wdl = h.value == VALUE_WDL;
    net->has_moves_left = h.moves_left;
    return WF_OK;
}
