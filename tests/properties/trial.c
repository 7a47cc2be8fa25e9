#include "properties/trial.h"
#include "device/cases.h"

#include <stdio.h>
#include <stdlib.h>

static bool can_pack(const wf_graph *graph) {
    for (uint32_t i = 0; i < graph->input_count; i++)
        if (wf_shape_points(graph->nodes[graph->inputs[i].node].shape) > 64)
            return false;
    return true;
}

static void choose_data(trial *t) {
    wf_net_params *params = &t->params;
    params->input_type = chance(&t->d, 40) ? WF_INPUT_FLOAT32 : between(&t->d, 1, WF_INPUT_PACKED);
    if (params->input_type == WF_INPUT_PACKED && !can_pack(&t->model->graph))
        params->input_type = WF_INPUT_FLOAT16;
    if (chance(&t->d, 25) && params->input_type != WF_INPUT_PACKED)
        params->layout = WF_LAYOUT_NHWC;
}

/* Each choice takes the same rolls on every device. */
static void choose_methods(dice *d, const wf_caps *caps, uint32_t max_batch,
                           wf_net_params *params) {
    params->max_batch = between(d, 1, chance(d, 60) ? 1 + max_batch / 8 : max_batch);
    params->slots = one_of(d, 1, 1, 2, 4);
    params->precision = chance(d, 55) ? WF_PRECISION_AUTO : between(d, 1, WF_PRECISION_FP16);
    for (uint32_t level = caps->matrix, left = one_of(d, 0, 0, 0, 0, 0, 1, 2, 3, 4); left; left--) {
        params->matrix = level;
        level = wf_matrix_below(level);
    }
    params->fusion = one_of(d, 0, 0, 0, 0, 0, WF_FUSION_ON, WF_FUSION_ON, WF_FUSION_OFF);
    params->algorithm = chance(d, 60) ? WF_ALGORITHM_AUTO : between(d, 1, WF_ALGORITHM_WINOGRAD_1D);
    params->gemm = chance(d, 50) ? WF_GEMM_NATIVE : WF_GEMM_AUTO;
    if (chance(d, 8))
        params->gemm = caps->vendor_gemm;
}

/* Small batches reach the shapes that a large one would get. */
static void choose_overrides(dice *d, const wf_caps *caps, wf_overrides *overrides) {
    overrides->shapes[WF_FAMILY_TOWER] = chance(d, 30) ? WF_TOWER_AUTO : roll(d, WF_TOWER_SHAPES);
    overrides->shapes[WF_FAMILY_BOARD] = roll(d, WF_BOARD_SHAPES);
    overrides->shapes[WF_FAMILY_DIRECT] =
        chance(d, 40) ? WF_PANELS_AUTO : roll(d, WF_PANELS_SHAPES);
    overrides->unlinked = chance(d, 30);
    overrides->gpu_kernels = chance(d, 40);
    overrides->compute_units = one_of(d, 0, 0, 1, 3, 8);
    uint32_t vector = one_of(d, 0, 0, 0, 0, 4, 8, 16);
    overrides->cpu_vector = caps->cpu_vector ? vector : 0;
}

trial make_trial(uint32_t seed, trial_limits limits, const wf_caps *caps) {
    trial t = {.seed = seed, .d = {seed}, .params = WF_NET_PARAMS_INIT};
    dice theme = {(uint64_t)(seed / limits.kin + 1) << 32};
    t.model = random_graph(&theme, &t.d, limits.graph);
    choose_methods(&theme, caps, limits.max_batch, &t.params);
    choose_overrides(&theme, caps, &t.overrides);
    choose_data(&t);
    t.overrides.separate_buffers = chance(&t.d, 50);
    return t;
}

static bool withdraw(uint32_t *option, const char *words, const wf_error *err) {
    if (!*option || strncmp(err->message, words, strlen(words)) != 0)
        return false;
    *option = 0;
    return true;
}

bool withdraw_refused(trial *t, const wf_error *err) {
    wf_net_params *params = &t->params;
    if (err->status != WF_UNSUPPORTED)
        return false;
    if (t->overrides.shapes[WF_FAMILY_TOWER] && strstr(err->message, "no shape")) {
        t->overrides.shapes[WF_FAMILY_TOWER] = WF_TOWER_AUTO;
        return true;
    }
    return withdraw(&params->algorithm, "algorithm winograd1d", err) ||
           withdraw(&params->fusion, "fusion on", err) || withdraw(&params->gemm, "gemm ", err) ||
           withdraw(&params->precision, "precision fp8", err);
}

static void print_node(const wf_node *node, wf_node_id id) {
    static const char *const names[] = {
        "input",     "conv",        "dense",      "scale_bias", "activation", "add",
        "mean",      "affine",      "mask",       "gather",     "scores",     "mix",
        "softmax",   "log_softmax", "layer_norm", "rms_norm",   "mul",        "max",
        "pool",      "masked_pool", "concat",     "slice",      "flatten",    "point_affine",
        "attention", "depthwise",   "constant",   "function",   "statistic",  "pick"};
    printf("%s%d=%s", id % 4 ? "  " : "\n  ", id,
           node->op < WF_COUNT(names) ? names[node->op] : "?");
    if (node->op == WF_OP_CONV || node->op == WF_OP_POOL)
        printf("%ux%u", node->window.down.size, node->window.across.size);
    if (node->op == WF_OP_ACTIVATION)
        printf("%d", node->activation);
    for (int i = 0; i < WF_MAX_OPERANDS; i++)
        if (node->in[i] != WF_NO_NODE)
            printf("%c%d", i ? ',' : '(', node->in[i]);
    if (node->op != WF_OP_INPUT)
        printf(")");
    printf(":%ux%ux%u", node->shape.channels, node->shape.height, node->shape.width);
}

void print_trial(const trial *t) {
    const wf_net_params *p = &t->params;
    const wf_overrides *o = &t->overrides;
    const wf_graph *graph = &t->model->graph;
    printf("seed %u: max_batch %u, slots %u, input_type %u, layout %u, precision %u, matrix %s, "
           "fusion %u, algorithm %u, gemm %u, transfer %s\n",
           t->seed, p->max_batch, p->slots, p->input_type, p->layout, p->precision,
           wf_matrix_name(p->matrix), p->fusion, p->algorithm, p->gemm,
           wf_transfer_name(p->transfer));
    printf("tower_shape %d, board_shape %d, gemm_shape %d, linear_shape %d, unlinked %d, "
           "separate_buffers %d, gpu_kernels %d, cpu_vector %u, "
           "compute_units %u; outputs",
           o->shapes[WF_FAMILY_TOWER], o->shapes[WF_FAMILY_BOARD], o->shapes[WF_FAMILY_DIRECT],
           o->shapes[WF_FAMILY_LINEAR], o->unlinked, o->separate_buffers, o->gpu_kernels,
           o->cpu_vector, o->compute_units);
    for (uint32_t i = 0; i < graph->output_count; i++)
        printf(" %d", graph->outputs[i].node);
    for (wf_node_id id = 0; id < graph->node_count; id++)
        print_node(&graph->nodes[id], id);
    printf("\n");
}

bool parse_seeds(const char *text, seed_range *out) {
    char *end;
    out->first = out->last = (uint32_t)strtoul(text, &end, 10);
    if (*end == '-')
        out->last = (uint32_t)strtoul(end + 1, &end, 10);
    return end != text && !*end && out->first <= out->last && out->last < UINT32_MAX;
}
