/* Finds each layer of the network in the file's messages, and names it. */
#include "formats/loaders.h"

#include "formats/lc0/header.h"
#include "formats/lc0/heads.h"
#include "formats/lc0/layer.h"
#include "formats/lc0/schema.h"
#include "graph/model.h"

#include <stdlib.h>
#include <string.h>
#include <winofuse/chess.h>

/* Where a head's layers are. A dense layer's bias is the field after its weights. */
typedef struct policy_fields {
    uint32_t first_conv, last_conv, dense, query, key, promotion, encoder, heads;
} policy_fields;

typedef struct scalar_fields {
    uint32_t conv, per_square; /* a tower has the first, and a transformer the second */
    uint32_t hidden, last;
} scalar_fields;

static const policy_fields flat_policy = {11, 3, 4, 17, 19, 22, 21, 24};
static const policy_fields nested_policy = {10, 11, 1, 3, 5, 7, 8, 9};
static const scalar_fields flat_value = {6, 29, 7, 9};
static const scalar_fields nested_value = {11, 1, 3, 5};
static const scalar_fields flat_moves_left = {12, 31, 13, 15};

typedef struct loader {
    wf_error error; /* the first failure; every message shares it */
    wf_pb_message weights;
    bool is_transformer;
    char part[32];  /* of the network: "block 3" */
    char place[64]; /* the last part or layer reached before the failure */
} loader;

static bool failed(const loader *l) {
    return l->error.status != WF_OK;
}

#define FAIL(l, status, ...)                                                                       \
    (failed(l) ? (void)0 : wf_error_set(&(l)->error, status, 0, __VA_ARGS__))

/* `number` counts from 1; 0 leaves it out. */
static void enter_part(loader *l, const char *name, uint32_t number) {
    if (failed(l))
        return;
    if (number)
        snprintf(l->part, sizeof l->part, "%s %u", name, number);
    else
        snprintf(l->part, sizeof l->part, "%s", name);
    snprintf(l->place, sizeof l->place, "%s", l->part);
}

static void enter_layer(loader *l, const char *name, wf_lc0_layer *layer) {
    if (failed(l))
        return;
    snprintf(l->place, sizeof l->place, "%s, %s", l->part, name);
    snprintf(layer->name, sizeof layer->name, "%s", l->place);
}

static void require_tensors(loader *l, const wf_lc0_layer *layer) {
    if (!layer->weights.count)
        FAIL(l, WF_INVALID, "its weights are missing");
    if (!layer->bias.count)
        FAIL(l, WF_INVALID, "its bias is missing");
}

static void read_conv(loader *l, const char *name, wf_pb_message parent, uint32_t number,
                      wf_lc0_layer *layer) {
    enter_layer(l, name, layer);
    wf_lc0_decode_conv(wf_pb_child(parent, number), layer);
    require_tensors(l, layer);
}

static void read_pair(loader *l, const char *name, wf_pb_message parent, uint32_t number,
                      wf_lc0_layer *layer) {
    enter_layer(l, name, layer);
    layer->weights = wf_lc0_decode_tensor(parent, number);
    layer->bias = wf_lc0_decode_tensor(parent, number + 1);
    require_tensors(l, layer);
}

static void read_matrix(loader *l, const char *name, wf_pb_message parent, uint32_t number,
                        wf_lc0_layer *layer) {
    enter_layer(l, name, layer);
    layer->weights = wf_lc0_decode_tensor(parent, number);
}

static void read_block(loader *l, wf_pb_message residual, wf_lc0_block *block) {
    block->has_se = wf_pb_has(residual, LC0_RESIDUAL_SE);
    wf_pb_message se = wf_pb_child(residual, LC0_RESIDUAL_SE);
    read_conv(l, "first convolution", residual, LC0_RESIDUAL_FIRST, &block->first);
    read_conv(l, "second convolution", residual, LC0_RESIDUAL_SECOND, &block->second);
    if (block->has_se) {
        read_pair(l, "first SE layer", se, LC0_SE_SQUEEZE, &block->squeeze);
        read_pair(l, "second SE layer", se, LC0_SE_EXCITE, &block->excite);
    }
}

static void read_tower(loader *l, wf_lc0_file *file, wf_lc0_net *net) {
    enter_part(l, "input", 0);
    read_conv(l, "convolution", l->weights, LC0_WEIGHTS_INPUT, &net->input);
    net->blocks = calloc(file->block_count, sizeof *net->blocks);
    if (!net->blocks) {
        FAIL(l, WF_NO_MEMORY, "out of memory for %u blocks", file->block_count);
        return;
    }
    net->block_count = file->block_count;
    for (uint32_t i = 0; i < net->block_count; i++) {
        wf_lc0_bytes *bytes = &file->blocks[i];
        enter_part(l, "block", i + 1);
        read_block(l, (wf_pb_message){bytes->data, bytes->size, &l->error}, &net->blocks[i]);
        wf_lc0_bytes_clear(bytes);
    }
}

static void read_feed_forward(loader *l, wf_pb_message parent, uint32_t number, uint32_t norm,
                              wf_lc0_feed_forward *feed) {
    wf_pb_message message = wf_pb_child(parent, number);
    read_pair(l, "first dense layer", message, LC0_FEED_FORWARD_EXPAND, &feed->expand);
    read_pair(l, "second dense layer", message, LC0_FEED_FORWARD_CONTRACT, &feed->contract);
    read_pair(l, "second layer norm", parent, norm, &feed->norm);
}

static void read_smolgen(loader *l, wf_pb_message message, wf_lc0_smolgen *smolgen) {
    read_matrix(l, "smolgen's compression", message, LC0_SMOLGEN_COMPRESSION,
                &smolgen->compression);
    read_pair(l, "smolgen's first layer", message, LC0_SMOLGEN_FIRST, &smolgen->first);
    read_pair(l, "smolgen's first norm", message, LC0_SMOLGEN_FIRST_NORM, &smolgen->first_norm);
    read_pair(l, "smolgen's second layer", message, LC0_SMOLGEN_SECOND, &smolgen->second);
    read_pair(l, "smolgen's second norm", message, LC0_SMOLGEN_SECOND_NORM, &smolgen->second_norm);
}

static void read_encoder(loader *l, wf_pb_message message, bool in_body, wf_lc0_encoder *encoder) {
    wf_pb_message attention = wf_pb_child(message, LC0_ENCODER_ATTENTION);
    for (uint32_t n = LC0_ATTENTION_FIRST_RELATIVE; n <= LC0_ATTENTION_LAST_RELATIVE; n++)
        if (wf_pb_has(attention, n))
            FAIL(l, WF_UNSUPPORTED, "relative positions are not supported");
    encoder->has_smolgen = wf_pb_has(attention, LC0_ATTENTION_SMOLGEN);
    if (encoder->has_smolgen && !in_body)
        FAIL(l, WF_UNSUPPORTED, "smolgen is not supported in a policy head");
    if (encoder->has_smolgen)
        read_smolgen(l, wf_pb_child(attention, LC0_ATTENTION_SMOLGEN), &encoder->smolgen);
    read_pair(l, "queries", attention, LC0_ATTENTION_QUERY, &encoder->query);
    read_pair(l, "keys", attention, LC0_ATTENTION_KEY, &encoder->key);
    read_pair(l, "values", attention, LC0_ATTENTION_VALUE, &encoder->value);
    read_pair(l, "attention output", attention, LC0_ATTENTION_MERGE, &encoder->merge);
    read_pair(l, "first layer norm", message, LC0_ENCODER_FIRST_NORM, &encoder->norm);
    read_feed_forward(l, message, LC0_ENCODER_FEED_FORWARD, LC0_ENCODER_SECOND_NORM,
                      &encoder->feed_forward);
}

/* Leaves the count at 0 after a failure. */
static void start_encoders(loader *l, uint32_t count, uint64_t heads, wf_lc0_encoders *encoders) {
    if (heads == 0 || heads > UINT32_MAX)
        FAIL(l, WF_INVALID, "its encoders cannot have %llu attention heads",
             (unsigned long long)heads);
    wf_lc0_encoder *layers = failed(l) ? NULL : calloc(count, sizeof *layers);
    if (layers)
        *encoders = (wf_lc0_encoders){layers, count, (uint32_t)heads};
    else
        FAIL(l, WF_NO_MEMORY, "out of memory for %u encoders", count);
}

static void read_embedding(loader *l, wf_lc0_embedding *embedding) {
    enter_part(l, "embedding", 0);
    read_pair(l, "input layer", l->weights, LC0_WEIGHTS_EMBEDDING, &embedding->dense);
    read_matrix(l, "gates", l->weights, LC0_WEIGHTS_MULTIPLYING_GATE, &embedding->gates);
    embedding->gates.bias = wf_lc0_decode_tensor(l->weights, LC0_WEIGHTS_ADDING_GATE);
    if (!embedding->is_dense)
        return;
    read_pair(l, "position layer", l->weights, LC0_WEIGHTS_POSITION, &embedding->position);
    read_pair(l, "first layer norm", l->weights, LC0_WEIGHTS_EMBEDDING_FIRST_NORM,
              &embedding->norm);
    read_feed_forward(l, l->weights, LC0_WEIGHTS_EMBEDDING_FEED_FORWARD,
                      LC0_WEIGHTS_EMBEDDING_SECOND_NORM, &embedding->feed_forward);
}

static void read_transformer(loader *l, wf_lc0_file *file, wf_lc0_transformer *body) {
    enter_part(l, "body", 0);
    start_encoders(l, file->encoder_count, wf_pb_varint(l->weights, LC0_WEIGHTS_ATTENTION_HEADS),
                   &body->encoders);
    read_matrix(l, "smolgen's shared matrix", l->weights, LC0_WEIGHTS_SMOLGEN, &body->smolgen);
    read_embedding(l, &body->embedding);
    for (uint32_t i = 0; i < body->encoders.count; i++) {
        wf_lc0_bytes *bytes = &file->encoders[i];
        enter_part(l, "encoder", i + 1);
        read_encoder(l, (wf_pb_message){bytes->data, bytes->size, &l->error}, true,
                     &body->encoders.layers[i]);
        wf_lc0_bytes_clear(bytes);
    }
}

static void read_policy_encoders(loader *l, wf_pb_message head, const policy_fields *fields,
                                 wf_lc0_encoders *encoders) {
    enter_part(l, "policy head", 0);
    uint32_t count = 0;
    wf_pb_message encoder;
    for (wf_pb_message rest = head; wf_pb_next_child(&rest, fields->encoder, &encoder);)
        if (++count > WF_MAX_LC0_ENCODERS)
            FAIL(l, WF_UNSUPPORTED, "it has more than %d encoders", WF_MAX_LC0_ENCODERS);
    if (count > 0)
        start_encoders(l, count, wf_pb_varint(head, fields->heads), encoders);
    for (uint32_t i = 0; i < encoders->count && wf_pb_next_child(&head, fields->encoder, &encoder);
         i++) {
        enter_part(l, "policy encoder", i + 1);
        read_encoder(l, encoder, false, &encoders->layers[i]);
    }
}

/* The head's own tensor, else the one that a multi-head file's heads share, else the flat one.
 * `offset` is 0 for the weights and 1 for the bias. */
static wf_array inherit(loader *l, wf_pb_message head, uint32_t own, uint32_t offset) {
    wf_array tensor = wf_lc0_decode_tensor(head, own + offset);
    if (!tensor.data)
        tensor = wf_lc0_decode_tensor(wf_pb_child(l->weights, LC0_WEIGHTS_POLICY_HEADS),
                                      LC0_POLICY_HEADS_SHARED + offset);
    if (!tensor.data)
        tensor = wf_lc0_decode_tensor(l->weights, flat_policy.dense + offset);
    return tensor;
}

static void read_policy_dense(loader *l, const char *name, wf_pb_message head, uint32_t number,
                              wf_lc0_layer *layer) {
    enter_layer(l, name, layer);
    layer->weights = inherit(l, head, number, 0);
    layer->bias = inherit(l, head, number, 1);
    require_tensors(l, layer);
}

static void read_policy_head(loader *l, wf_pb_message head, const policy_fields *fields,
                             wf_lc0_policy *policy) {
    switch (policy->kind) {
    case WF_LC0_POLICY_CLASSICAL:
        read_conv(l, "convolution", head, fields->last_conv, &policy->last_conv);
        read_policy_dense(l, "dense layer", head, fields->dense, &policy->dense);
        break;
    case WF_LC0_POLICY_CONVOLUTION:
        read_conv(l, "first convolution", head, fields->first_conv, &policy->first_conv);
        read_conv(l, "second convolution", head, fields->last_conv, &policy->last_conv);
        break;
    case WF_LC0_POLICY_ATTENTION:
        read_policy_dense(l, "embedding", head, fields->dense, &policy->dense);
        read_pair(l, "queries", head, fields->query, &policy->query);
        read_pair(l, "keys", head, fields->key, &policy->key);
        read_matrix(l, "promotions", head, fields->promotion, &policy->promotion);
        read_policy_encoders(l, head, fields, &policy->encoders);
        break;
    }
}

static void read_policy(loader *l, uint32_t choice, wf_lc0_net *net) {
    enter_part(l, "policy head", 0);
    wf_pb_message head;
    bool nested = wf_lc0_find_head(l->weights, &wf_lc0_policy_heads, choice, &head);
    read_policy_head(l, head, nested ? &nested_policy : &flat_policy, &net->policy);
    net->policy_name = choice ? wf_lc0_policy_heads.heads[choice] : NULL;
}

static void read_scalar_head(loader *l, wf_pb_message message, const scalar_fields *fields,
                             wf_lc0_scalar_head *head) {
    if (l->is_transformer)
        read_pair(l, "embedding", message, fields->per_square, &head->conv);
    else
        read_conv(l, "convolution", message, fields->conv, &head->conv);
    read_pair(l, "first dense layer", message, fields->hidden, &head->hidden);
    read_pair(l, "second dense layer", message, fields->last, &head->last);
}

static void read_value(loader *l, uint32_t choice, wf_lc0_net *net) {
    enter_part(l, "value head", 0);
    wf_pb_message head;
    bool nested = wf_lc0_find_head(l->weights, &wf_lc0_value_heads, choice, &head);
    read_scalar_head(l, head, nested ? &nested_value : &flat_value, &net->value);
    net->value_name = choice ? wf_lc0_value_heads.heads[choice] : NULL;
}

static wf_status read_layers(wf_lc0_file *file, wf_lc0_heads heads, wf_lc0_net *net,
                             wf_error *err) {
    loader l = {.is_transformer = net->is_transformer};
    l.weights = (wf_pb_message){file->weights.data, file->weights.size, &l.error};
    if (net->is_transformer)
        read_transformer(&l, file, &net->transformer);
    else
        read_tower(&l, file, net);
    read_policy(&l, heads.policy, net);
    read_value(&l, heads.value, net);
    if (net->has_moves_left) {
        enter_part(&l, "moves-left head", 0);
        read_scalar_head(&l, l.weights, &flat_moves_left, &net->moves_left);
    }
    if (failed(&l))
        return wf_fail(err, l.error.status, "%s: %s", l.place, l.error.message);
    return WF_OK;
}

static bool has_output(const wf_model *model, const char *name, size_t size, size_t or_size) {
    for (const wf_tensor_info *o = model->outputs; o < model->outputs + model->info.output_count;
         o++)
        if (strcmp(o->name, name) == 0)
            return o->elements == size || o->elements == or_size;
    return false;
}

/* The file says which of the model's inputs and outputs are which. */
static wf_status load_onnx(const wf_lc0_file *file, uint32_t input_format, wf_model **out,
                           wf_error *err) {
    wf_error damage = {0};
    wf_pb_message onnx =
        wf_pb_child((wf_pb_message){file->net.data, file->net.size, &damage}, LC0_NET_ONNX);
    wf_onnx_alias aliases[] = {{.ours = "planes"}, {.ours = "value"},      {.ours = "value"},
                               {.ours = "policy"}, {.ours = "moves_left"}, {0}};
    for (uint32_t i = 0; aliases[i].ours; i++) {
        wf_pb_message name = wf_pb_child(onnx, LC0_ONNX_FIRST_NAME + i);
        aliases[i].name = name.data;
        aliases[i].size = name.size;
    }
    wf_pb_message model = wf_pb_child(onnx, LC0_ONNX_MODEL);
    if (damage.status != WF_OK)
        return wf_fail(err, damage.status, "embedded ONNX model: %s", damage.message);
    wf_status status = wf_onnx_load_embedded(model.data, model.size, aliases, out, err);
    if (status != WF_OK) {
        wf_error_prefix(err, "embedded ONNX model");
        return status;
    }
    const wf_tensor_info *planes = &(*out)->inputs[0];
    if ((*out)->info.input_count == 1 && planes->dims[0] == WF_CHESS_PLANES &&
        planes->dims[1] == 8 && planes->dims[2] == 8 && has_output(*out, "value", 1, 3) &&
        has_output(*out, "policy", WF_CHESS_POLICY_SIZE, WF_CHESS_POLICY_SIZE))
        (*out)->info.chess_input_format = input_format;
    return WF_OK;
}

static wf_status load(wf_source *source, wf_lc0_heads heads, wf_lc0_file *file, wf_lc0_net *net,
                      wf_model **out, wf_error *err) {
    WF_TRY(wf_lc0_file_read(source, file, err));
    WF_TRY(wf_lc0_read_header(file, net, err));
    if (net->is_onnx && (heads.policy || heads.value))
        return wf_fail(err, WF_INVALID, "an embedded ONNX model has no heads to choose from");
    if (net->is_onnx)
        return load_onnx(file, net->input_format, out, err);
    WF_TRY(read_layers(file, heads, net, err));
    return wf_lc0_net_to_model(net, out, err);
}

wf_status wf_lc0_load(wf_source *source, wf_lc0_heads heads, wf_model **out, wf_error *err) {
    wf_lc0_file file = {0};
    wf_lc0_net net = {0};
    wf_status status = load(source, heads, &file, &net, out, err);
    wf_lc0_net_clear(&net);
    wf_lc0_file_clear(&file);
    return status;
}
