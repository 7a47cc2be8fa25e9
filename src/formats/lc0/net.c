#include "formats/lc0/net.h"

#include <stdlib.h>

static void free_layer(wf_lc0_layer *layer) {
    free(layer->weights.data);
    free(layer->bias.data);
}

static void free_block(wf_lc0_block *block) {
    free_layer(&block->first);
    free_layer(&block->second);
    free_layer(&block->squeeze);
    free_layer(&block->excite);
}

static void free_feed_forward(wf_lc0_feed_forward *feed) {
    free_layer(&feed->expand);
    free_layer(&feed->contract);
    free_layer(&feed->norm);
}

static void free_smolgen(wf_lc0_smolgen *smolgen) {
    free_layer(&smolgen->compression);
    free_layer(&smolgen->first);
    free_layer(&smolgen->first_norm);
    free_layer(&smolgen->second);
    free_layer(&smolgen->second_norm);
}

static void free_encoders(wf_lc0_encoders *encoders) {
    for (uint32_t i = 0; i < encoders->count; i++) {
        wf_lc0_encoder *encoder = &encoders->layers[i];
        free_smolgen(&encoder->smolgen);
        free_layer(&encoder->query);
        free_layer(&encoder->key);
        free_layer(&encoder->value);
        free_layer(&encoder->merge);
        free_layer(&encoder->norm);
        free_feed_forward(&encoder->feed_forward);
    }
    free(encoders->layers);
}

static void free_transformer(wf_lc0_transformer *body) {
    free_layer(&body->embedding.dense);
    free_layer(&body->embedding.gates);
    free_layer(&body->embedding.position);
    free_layer(&body->embedding.norm);
    free_feed_forward(&body->embedding.feed_forward);
    free_encoders(&body->encoders);
    free_layer(&body->smolgen);
}

static void free_policy(wf_lc0_policy *policy) {
    free_layer(&policy->first_conv);
    free_layer(&policy->last_conv);
    free_layer(&policy->dense);
    free_layer(&policy->query);
    free_layer(&policy->key);
    free_layer(&policy->promotion);
    free_encoders(&policy->encoders);
}

static void free_scalar_head(wf_lc0_scalar_head *head) {
    free_layer(&head->conv);
    free_layer(&head->hidden);
    free_layer(&head->last);
}

void wf_lc0_net_clear(wf_lc0_net *net) {
    free_transformer(&net->transformer);
    free_layer(&net->input);
    for (uint32_t i = 0; i < net->block_count; i++)
        free_block(&net->blocks[i]);
    free(net->blocks);
    free_policy(&net->policy);
    free_scalar_head(&net->value);
    free_scalar_head(&net->moves_left);
    *net = (wf_lc0_net){0};
}
