/* Host memory for the outputs of some positions. */
#pragma once

#include "options.h"

/* Start from zero. */
typedef struct host_outputs {
    float *at[MAX_TENSORS]; /* one array for each of the model's outputs */
} host_outputs;

bool outputs_create(host_outputs *out, const wf_model *model, uint32_t positions);
void outputs_destroy(host_outputs *outputs);
