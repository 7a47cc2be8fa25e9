/* The reference's side of the self-check. */
#include "runtime/check/self_check.h"

#include "reference/reference.h"

#include <math.h>

#define STAGE "running the reference"
#define MANY_FLOPS 100000000u /* for one position; above it, two samples must do */

typedef struct observer {
    wf_answers *answers;
    const wf_net *net;
    double *sizes; /* the root mean square of each node's tensor */
    uint32_t done, total;
} observer;

static void observe(void *user, wf_node_id id, const double *values) {
    observer *o = user;
    size_t count = wf_shape_elements(o->answers->model->graph.nodes[id].shape);
    double squares = 0, peak = o->answers->peak;
    for (size_t i = 0; i < count; i++) {
        squares += values[i] * values[i];
        peak = fabs(values[i]) > peak ? fabs(values[i]) : peak;
    }
    o->answers->peak = isnan(squares) ? INFINITY : peak;
    o->sizes[id] = sqrt(squares / (double)count);
    wf_report_progress(o->net, STAGE, ++o->done, o->total);
}

/* How much a layer enlarges independent errors in its inputs. */
static double gain_of(const wf_node *node) {
    double squares = 0;
    for (size_t i = 0; i < node->weights.count; i++)
        squares += (double)node->weights.data[i] * node->weights.data[i];
    return sqrt(squares / node->shape.channels);
}

/* Rounding errors go with the size of the terms of a sum, not with that of the result: a value
 * head that says 0.001 is no more exact than one that says 0.9. So this follows an output back to
 * its last layer of products. */
static double scale_of(const wf_graph *graph, const double *sizes, wf_node_id id) {
    for (double scale = 0, gain = 1;; id = graph->nodes[id].in[0]) {
        const wf_node *node = &graph->nodes[id];
        scale = fmax(scale, gain * sizes[id]);
        switch (node->op) {
        case WF_OP_CONV:
        case WF_OP_DENSE: return fmax(scale, gain * gain_of(node) * sizes[node->in[0]]);
        case WF_OP_SCALE_BIAS: gain *= gain_of(node); break;
        case WF_OP_SOFTMAX: gain *= sizes[id]; break;
        case WF_OP_MUL: gain *= sizes[node->in[1]]; break;
        case WF_OP_INPUT:
        case WF_OP_SCORES:
        case WF_OP_MIX:
        case WF_OP_ATTENTION:
        case WF_OP_LAYER_NORM:
        case WF_OP_RMS_NORM: return scale;
        default: break;
        }
    }
}

/* The samples count down from 3, which for KataGo is the one with a smaller board. */
static wf_status answer(observer *o, uint32_t sample, wf_error *err) {
    wf_answers *a = o->answers;
    const wf_graph *graph = &a->model->graph;
    const void *inputs[WF_MAX_PORTS];
    float *outputs[WF_MAX_PORTS];
    for (uint32_t i = 0; i < graph->input_count; i++) {
        float *values = a->inputs[i] + sample * a->model->inputs[i].elements;
        WF_TRY(wf_model_sample(a->model, i, WF_MAX_SAMPLES - 1 - sample, values, err));
        inputs[i] = values;
    }
    for (uint32_t i = 0; i < graph->output_count; i++)
        outputs[i] = a->outputs[i] + sample * a->model->outputs[i].elements;
    const wf_reference_options options = {wf_usable_cores(), observe, o};
    WF_TRY(wf_reference_run_with(graph, WF_INPUT_FLOAT32, 1, inputs, outputs, &options, err));
    for (uint32_t i = 0; i < graph->output_count; i++)
        a->scales[sample][i] = scale_of(graph, o->sizes, graph->outputs[i].node);
    return WF_OK;
}

static bool allocate(float **arrays, const wf_tensor_info *ports, uint32_t count) {
    bool all = true;
    for (uint32_t i = 0; i < count; i++) {
        arrays[i] = calloc(WF_MAX_SAMPLES * ports[i].elements, sizeof(float));
        all &= arrays[i] != NULL;
    }
    return all;
}

wf_status wf_answers_compute(wf_answers *answers, const wf_net *net, wf_error *err) {
    if (answers->count)
        return WF_OK;
    const wf_model *model = answers->model;
    uint32_t count = model->info.flops > MANY_FLOPS ? 2 : WF_MAX_SAMPLES;
    uint32_t nodes = (uint32_t)model->graph.node_count;
    observer o = {answers, net, calloc(nodes, sizeof *o.sizes), .total = count * nodes};
    wf_status status = WF_OK;
    if (!o.sizes || !allocate(answers->inputs, model->inputs, model->info.input_count) ||
        !allocate(answers->outputs, model->outputs, model->info.output_count))
        status = wf_fail(err, WF_NO_MEMORY, "out of memory for the self-check");
    for (uint32_t sample = 0; sample < count && status == WF_OK; sample++)
        status = answer(&o, sample, err);
    free(o.sizes);
    if (status == WF_OK)
        answers->count = count;
    else
        wf_answers_clear(answers);
    return status;
}

void wf_answers_clear(wf_answers *answers) {
    for (size_t i = 0; i < WF_MAX_PORTS; i++) {
        free(answers->inputs[i]);
        free(answers->outputs[i]);
    }
    *answers = (wf_answers){.model = answers->model};
}
