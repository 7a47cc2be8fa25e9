/* The reference's side of the self-check. */
#include "runtime/check/self_check.h"

#include "reference/reference.h"

#include <float.h>
#include <math.h>

#define STAGE "running the reference"
#define MANY_FLOPS                                                                                 \
    100000000u /* for one position; above it, two samples must do, or one for new weights */
#define NOISE_MATTERS 2e-5 /* against a tensor's size; the limits have room for less */

/* Root mean squares over one node's tensor. */
typedef struct measures {
    double size;
    double offset; /* of a layer norm's input, in units of its spread */
    double noise;  /* of the rounding errors that a layer norm has enlarged */
} measures;

typedef struct observer {
    wf_answers *answers;
    const wf_net *net;
    measures *nodes;
    uint32_t done, total;
} observer;

static double offset_of(const wf_node *norm, const double *x) {
    size_t points = wf_shape_points(norm->shape), channels = norm->shape.channels;
    double total = 0;
    for (size_t p = 0; p < points; p++) {
        double mean = 0, variance = 0;
        for (size_t c = 0; c < channels; c++)
            mean += x[c * points + p] / (double)channels;
        for (size_t c = 0; c < channels; c++)
            variance += (x[c * points + p] - mean) * (x[c * points + p] - mean) / (double)channels;
        total += mean * mean / (variance + norm->scalar + DBL_MIN);
    }
    return sqrt(total / (double)points);
}

static void observe(void *user, wf_node_id id, const double *values) {
    observer *o = user;
    const wf_graph *graph = &o->answers->model->graph;
    size_t count = wf_shape_elements(graph->nodes[id].shape);
    double squares = 0, peak = o->answers->peak;
    for (size_t i = 0; i < count; i++) {
        if (graph->nodes[id].fills && fabs(values[i]) >= -WF_MASKED)
            continue;
        squares += values[i] * values[i];
        peak = fabs(values[i]) > peak ? fabs(values[i]) : peak;
    }
    o->answers->peak = isnan(squares) ? INFINITY : peak;
    o->nodes[id].size = sqrt(squares / (double)count);
    for (wf_node_id reader = id + 1; reader < graph->node_count; reader++)
        if (graph->nodes[reader].op == WF_OP_LAYER_NORM && graph->nodes[reader].in[0] == id)
            o->nodes[reader].offset = offset_of(&graph->nodes[reader], values);
    wf_report_progress(o->net, STAGE, ++o->done, o->total);
}

/* How much a layer enlarges independent errors in its inputs. */
static double gain_of(const wf_node *node) {
    double squares = 0;
    for (size_t i = 0; i < node->weights.count; i++)
        squares += (double)node->weights.data[i] * node->weights.data[i];
    return sqrt(squares / node->shape.channels);
}

/* The same for an error that all its inputs share. */
static double common_gain_of(const wf_node *node) {
    size_t width = node->weights.count / node->shape.channels;
    double squares = 0;
    for (size_t c = 0; c < node->shape.channels; c++) {
        double sum = 0;
        for (size_t i = 0; i < width; i++)
            sum += node->weights.data[c * width + i];
        squares += sum * sum;
    }
    return sqrt(squares / node->shape.channels);
}

/* Noise that rides on a signal keeps its proportion to it. Otherwise the gains of a whole tower
 * would multiply to a bound that means nothing. */
static double noise_from(const wf_node *node, double size, measures operand) {
    double noise = operand.noise;
    if (noise > 0 && node->weights.count)
        noise *= fmax(gain_of(node), common_gain_of(node));
    return operand.size > operand.noise ? fmin(noise, operand.noise * size / operand.size) : noise;
}

/* A layer norm subtracts the mean. If its input is nearly constant, what remains is the mean's
 * rounding error, which the norm enlarges and later layers pass on. */
static void follow_noise(const wf_graph *graph, measures *nodes) {
    for (wf_node_id id = 0; id < graph->node_count; id++) {
        const wf_node *node = &graph->nodes[id];
        double noise = 0;
        if (node->op == WF_OP_LAYER_NORM)
            noise = gain_of(node) * nodes[id].offset * sqrt(node->shape.channels) * FLT_EPSILON;
        for (size_t i = 0; i < WF_COUNT(node->in); i++)
            if (node->in[i] != WF_NO_NODE)
                noise = fmax(noise, noise_from(node, nodes[id].size, nodes[node->in[i]]));
        nodes[id].noise = noise > NOISE_MATTERS * nodes[id].size ? noise : 0;
    }
}

static void note_faint(wf_answers *answers, double size) {
    answers->faintest = size > 0 ? fmin(answers->faintest, size) : answers->faintest;
}

/* The weights are the same for every sample, so only the first reads them. */
static void note_range(wf_answers *answers, const measures *nodes, uint32_t sample) {
    const wf_graph *graph = &answers->model->graph;
    for (wf_node_id id = 0; id < graph->node_count; id++) {
        const wf_node *node = &graph->nodes[id];
        if (node->op != WF_OP_CONV && node->op != WF_OP_DENSE)
            continue;
        double squares = 0, largest = answers->largest_weight;
        for (size_t i = 0; sample == 0 && i < node->weights.count; i++) {
            double weight = fabsf(node->weights.data[i]);
            squares += weight * weight;
            largest = weight > largest ? weight : largest;
        }
        answers->largest_weight = largest;
        note_faint(answers, sqrt(squares / (double)node->weights.count));
        note_faint(answers, nodes[node->in[0]].size);
        note_faint(answers, nodes[id].size);
    }
}

/* The operand whose errors a function passes on: not a condition, and if possible not a constant or
 * an input. */
static wf_node_id main_operand(const wf_graph *graph, const wf_node *node) {
    if (node->op != WF_OP_FUNCTION || wf_arity(node->function) == 1)
        return node->in[0];
    const wf_node_id *in = node->in + (node->function == WF_WHERE);
    wf_op first = graph->nodes[in[0]].op;
    return in[first == WF_OP_CONSTANT || first == WF_OP_INPUT];
}

static double function_gain(const wf_graph *graph, const measures *nodes, wf_node_id id) {
    const wf_node *node = &graph->nodes[id];
    bool first = main_operand(graph, node) == node->in[0];
    switch (node->function) {
    case WF_EXP: return nodes[id].size;
    case WF_MUL: return node->fills ? 1 : nodes[node->in[first]].size;
    case WF_DIV: return first ? 1 / fmax(nodes[node->in[1]].size, FLT_MIN) : 1;
    default: return 1;
    }
}

/* Rounding errors go with the size of the terms of a sum, not with that of the result: a value
 * head that says 0.001 is no more exact than one that says 0.9. So this follows an output back to
 * its last layer of products. */
static double scale_of(const wf_graph *graph, const measures *nodes, wf_node_id id) {
    for (double scale = 0, gain = 1;; id = main_operand(graph, &graph->nodes[id])) {
        const wf_node *node = &graph->nodes[id];
        scale = fmax(scale, gain * nodes[id].size);
        switch (node->op) {
        case WF_OP_CONV:
        case WF_OP_DEPTHWISE:
        case WF_OP_DENSE: return fmax(scale, gain * gain_of(node) * nodes[node->in[0]].size);
        case WF_OP_SCALE_BIAS: gain *= gain_of(node); break;
        case WF_OP_SOFTMAX: gain *= nodes[id].size; break;
        case WF_OP_PICK: gain *= node->scalar == 0 ? 1 : nodes[id].size / node->scalar; break;
        case WF_OP_MUL: gain *= nodes[node->in[1]].size; break;
        case WF_OP_FUNCTION: gain *= function_gain(graph, nodes, id); break;
        case WF_OP_INPUT:
        case WF_OP_CONSTANT:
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
    follow_noise(graph, o->nodes);
    note_range(a, o->nodes, sample);
    for (uint32_t i = 0; i < graph->output_count; i++) {
        a->scales[sample][i] = scale_of(graph, o->nodes, graph->outputs[i].node);
        a->noises[sample][i] = o->nodes[graph->outputs[i].node].noise;
    }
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
    uint32_t count = model->info.flops <= MANY_FLOPS ? WF_MAX_SAMPLES : net->loaded ? 1 : 2;
    answers->faintest = INFINITY;
    uint32_t nodes = (uint32_t)model->graph.node_count;
    observer o = {answers, net, calloc(nodes, sizeof *o.nodes), .total = count * nodes};
    wf_status status = WF_OK;
    if (!o.nodes || !allocate(answers->inputs, model->inputs, model->info.input_count) ||
        !allocate(answers->outputs, model->outputs, model->info.output_count))
        status = wf_fail(err, WF_NO_MEMORY, "out of memory for the self-check");
    for (uint32_t sample = 0; sample < count && status == WF_OK; sample++)
        status = answer(&o, sample, err);
    free(o.nodes);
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
