#include "samples.h"

#include <stdlib.h>
#include <string.h>

#include "report.h"
#include "tensor.h"

static bool create_input(samples *set, const wf_model *model, const wf_net *net, uint32_t index) {
    const wf_tensor_info *tensor = wf_model_input(model, index);
    size_t bytes = set->position_bytes[index] = wf_net_input_bytes(net, index);
    char *data = set->data[index] = allocate(set->count, bytes);
    float *values = data ? allocate(tensor->elements, sizeof *values) : NULL;
    bool ok = values != NULL;
    for (uint32_t p = 0; ok && p < set->count; p++) {
        wf_error err;
        ok = succeeded(wf_model_sample(model, index, p, values, &err), &err) &&
             tensor_encode(tensor, wf_net_get_params(net)->input_type, values, p, data + p * bytes);
    }
    free(values);
    return ok;
}

bool samples_create(samples *out, const wf_model *model, const wf_net *net, uint32_t count) {
    *out = (samples){.count = count, .input_count = wf_model_get_info(model)->input_count};
    for (uint32_t i = 0; i < out->input_count; i++)
        if (!create_input(out, model, net, i))
            return false;
    return true;
}

void samples_destroy(samples *set) {
    for (uint32_t i = 0; i < set->input_count; i++)
        free(set->data[i]);
    *set = (samples){0};
}

void samples_point_at(const samples *set, uint32_t first, const void **inputs) {
    for (uint32_t i = 0; i < set->input_count; i++)
        inputs[i] = set->data[i] + first * set->position_bytes[i];
}

void samples_copy(const samples *set, uint32_t first, uint32_t count, wf_slot *slot, uint32_t at) {
    for (uint32_t i = 0; i < set->input_count; i++) {
        size_t bytes = set->position_bytes[i];
        memcpy((char *)wf_slot_input(slot, i) + at * bytes, set->data[i] + first * bytes,
               count * bytes);
    }
}
