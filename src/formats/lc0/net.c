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

static void free_encoder(wf_lc0_encoder *encoder) {
    free_layer(&encoder->query);
    free_layer(&encoder->key);
    free_layer(&encoder->value);
    free_layer(&encoder->merge);
    free_layer(&encoder->first_norm);
    free_layer(&encoder->expand);
    free_layer(&encoder->contract);
    free_layer(&encoder->second_norm);
}

static void free_policy(wf_lc0_policy *policy) {
    free_layer(&policy->first_conv);
    free_layer(&policy->last_conv);
    free_layer(&policy->dense);
    free_layer(&policy->query);
    free_layer(&policy->key);
    free_layer(&policy->promotion);
    for (uint32_t i = 0; i < policy->encoder_count; i++)
        free_encoder(&policy->encoders[i]);
    free(policy->encoders);
}

static void free_scalar_head(wf_lc0_scalar_head *head) {
    free_layer(&head->conv);
    free_layer(&head->hidden);
    free_layer(&head->last);
}

void wf_lc0_net_clear(wf_lc0_net *net) {
    free_layer(&net->input);
    for (uint32_t i = 0; i < net->block_count; i++)
        free_block(&net->blocks[i]);
    free(net->blocks);
    free_policy(&net->policy);
    free_scalar_head(&net->value);
    free_scalar_head(&net->moves_left);
    *net = (wf_lc0_net){0};
}
