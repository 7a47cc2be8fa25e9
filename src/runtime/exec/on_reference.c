/* Runs a slot's batch on the reference, which knows NCHW only. */
#include "runtime/exec/slot.h"

#include "reference/reference.h"

#include <string.h>

/* Turns each of the batch's [rows][columns] into [columns][rows], in `to`. */
static void transpose(const wf_slot *slot, char *to, const char *from, size_t rows, size_t columns,
                      size_t value_bytes) {
    for (size_t position = 0; position < slot->batch; position++) {
        for (size_t i = 0; i < rows * columns; i++, from += value_bytes)
            memcpy(to + (i % columns * rows + i / columns) * value_bytes, from, value_bytes);
        to += rows * columns * value_bytes;
    }
}

/* 1 for a tensor that has no layout, which a transposition then leaves as it is. */
static size_t channels_of(const wf_tensor_info *info) {
    return info->rank == 3 ? info->dims[0] : 1;
}

static wf_status run(const wf_slot *slot, const void *const *inputs, float *all, wf_error *err) {
    const wf_net *net = slot->net;
    float *outputs[WF_MAX_PORTS];
    for (uint32_t i = 0; i < net->output_count; i++)
        outputs[i] = all + (size_t)slot->batch * net->outputs_before[i];
    return wf_reference_run(&net->model->graph, net->params.input_type, slot->batch, inputs,
                            outputs, err);
}

/* `scratch` has room for each input, then for all the outputs. */
static wf_status run_transposed(wf_slot *slot, void *const *scratch, wf_error *err) {
    const wf_net *net = slot->net;
    for (uint32_t i = 0; i < net->input_count; i++) {
        const wf_tensor_info *info = &net->model->inputs[i];
        transpose(slot, scratch[i], slot->inputs[i].host, info->elements / channels_of(info),
                  channels_of(info), net->input_bytes[i] / info->elements);
    }
    char *outputs = scratch[net->input_count];
    WF_TRY(run(slot, (const void *const *)scratch, (float *)outputs, err));
    for (uint32_t i = 0; i < net->output_count; i++) {
        const wf_tensor_info *info = &net->model->outputs[i];
        size_t at = sizeof(float) * slot->batch * net->outputs_before[i];
        transpose(slot, (char *)slot->output.host + at, outputs + at, channels_of(info),
                  info->elements / channels_of(info), sizeof(float));
    }
    return WF_OK;
}

static wf_status run_nhwc(wf_slot *slot, wf_error *err) {
    const wf_net *net = slot->net;
    void *scratch[WF_MAX_PORTS + 1] = {NULL};
    bool allocated = true;
    for (uint32_t i = 0; i <= net->input_count; i++) {
        const wf_staging *staging = i < net->input_count ? &slot->inputs[i] : &slot->output;
        scratch[i] = malloc(staging->bytes / net->params.max_batch * slot->batch);
        allocated &= scratch[i] != NULL;
    }
    wf_status status = allocated ? run_transposed(slot, scratch, err)
                                 : wf_fail(err, WF_NO_MEMORY, "out of memory for the reference");
    for (size_t i = 0; i < WF_COUNT(scratch); i++)
        free(scratch[i]);
    return status;
}

wf_status wf_run_on_reference(wf_slot *slot, wf_error *err) {
    if (slot->net->params.layout == WF_LAYOUT_NHWC)
        return run_nhwc(slot, err);
    const void *inputs[WF_MAX_PORTS];
    for (uint32_t i = 0; i < slot->net->input_count; i++)
        inputs[i] = slot->inputs[i].host;
    return run(slot, inputs, slot->output.host, err);
}
