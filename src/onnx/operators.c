/* The table of supported operators, and the checks that a node passes before it is translated. */
#include "onnx/operators.h"

#include <stdio.h>

#define WINDOW "auto_pad kernel_shape pads strides"
#define CONV WINDOW " dilations group"
#define POOL WINDOW " ceil_mode dilations=1"
#define GEMM "alpha beta transA transB"
#define NORM "axis epsilon stash_type"
#define REDUCE "axes keepdims noop_with_empty_axes"

static const onnx_operator operators[] = {
    {"ArgMax", wf_onnx_best_index, 1, 1, "axis keepdims select_last_index"},
    {"ArgMin", wf_onnx_best_index, -1, 1, "axis keepdims select_last_index"},
    {"Attention", wf_onnx_attention, 0, 3,
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision"},
    {"AveragePool", wf_onnx_pool, WF_POOL_MEAN, 1, POOL " count_include_pad"},
    {"BatchNormalization", wf_onnx_batch_norm, 0, 5, "epsilon momentum spatial=1 training_mode=0"},
    {"Cast", wf_onnx_cast, 0, 1, "round_mode saturate to"},
    {"CastLike", wf_onnx_cast, 0, 2, "round_mode saturate"},
    {"Concat", wf_onnx_concat, 0, 1, "axis"},
    {"Constant", wf_onnx_constant, 0, 0, "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", wf_onnx_constant_of_shape, 0, 1, "value"},
    {"Conv", wf_onnx_conv, 0, 2, CONV},
    {"Dropout", wf_onnx_dropout, 0, 1, "ratio seed"},
    {"Einsum", wf_onnx_einsum, 0, 1, "equation"},
    {"Expand", wf_onnx_expand, 0, 2, ""},
    {"Flatten", wf_onnx_flatten, 0, 1, "axis"},
    {"Gather", wf_onnx_gather, 0, 2, "axis"},
    {"GatherElements", wf_onnx_pick, 0, 2, "axis"},
    {"GatherND", wf_onnx_pick, ONNX_BY_BLOCK, 2, "batch_dims=0"},
    {"Gemm", wf_onnx_gemm, 0, 2, GEMM},
    {"GlobalAveragePool", wf_onnx_reduce, ONNX_GLOBAL_MEAN, 1, ""},
    {"GlobalMaxPool", wf_onnx_reduce, ONNX_GLOBAL_MAX, 1, ""},
    {"GroupNormalization", wf_onnx_group_norm, 0, 3, "epsilon num_groups stash_type"},
    {"Identity", wf_onnx_identity, 0, 1, ""},
    {"InstanceNormalization", wf_onnx_group_norm, 0, 3, "epsilon"},
    {"LayerNormalization", wf_onnx_layer_norm, WF_OP_LAYER_NORM, 2, NORM},
    {"LogSoftmax", wf_onnx_softmax, WF_OP_LOG_SOFTMAX, 1, "axis"},
    {"MatMul", wf_onnx_gemm, 0, 2, ""},
    {"MaxPool", wf_onnx_pool, WF_POOL_MAX, 1, POOL " storage_order"},
    {"OneHot", wf_onnx_one_hot, 0, 3, "axis"},
    {"Pad", wf_onnx_pad, 0, 1, "mode pads value"},
    {"RMSNormalization", wf_onnx_layer_norm, WF_OP_RMS_NORM, 2, NORM},
    {"Range", wf_onnx_range, 0, 3, "stash_type"},
    {"ReduceL1", wf_onnx_reduce, ONNX_REDUCE_L1, 1, REDUCE},
    {"ReduceL2", wf_onnx_reduce, ONNX_REDUCE_L2, 1, REDUCE},
    {"ReduceLogSum", wf_onnx_reduce, ONNX_REDUCE_LOG_SUM, 1, REDUCE},
    {"ReduceLogSumExp", wf_onnx_reduce, ONNX_REDUCE_LOG_SUM_EXP, 1, REDUCE},
    {"ReduceMax", wf_onnx_reduce, ONNX_REDUCE_MAX, 1, REDUCE},
    {"ReduceMean", wf_onnx_reduce, ONNX_REDUCE_MEAN, 1, REDUCE},
    {"ReduceMin", wf_onnx_reduce, ONNX_REDUCE_MIN, 1, REDUCE},
    {"ReduceProd", wf_onnx_reduce, ONNX_REDUCE_PRODUCT, 1, REDUCE},
    {"ReduceSum", wf_onnx_reduce, ONNX_REDUCE_SUM, 1, REDUCE},
    {"ReduceSumSquare", wf_onnx_reduce, ONNX_REDUCE_SUM_SQUARE, 1, REDUCE},
    {"Reshape", wf_onnx_reshape, 0, 2, "allowzero"},
    {"ScatterElements", wf_onnx_scatter, 0, 3, "axis reduction"},
    {"ScatterND", wf_onnx_scatter, ONNX_BY_BLOCK, 3, "reduction"},
    {"SequenceAt", wf_onnx_sequence_at, 0, 2, ""},
    {"Shape", wf_onnx_shape_of, 0, 1, "end start"},
    {"SimplifiedLayerNormalization", wf_onnx_layer_norm, WF_OP_RMS_NORM, 2, NORM},
    {"Size", wf_onnx_shape_of, ONNX_SIZE, 1, ""},
    {"Slice", wf_onnx_slice, 0, 1, "axes ends starts"},
    {"Softmax", wf_onnx_softmax, WF_OP_SOFTMAX, 1, "axis"},
    {"Split", wf_onnx_split, 0, 1, "axis num_outputs split"},
    {"SplitToSequence", wf_onnx_split_to_sequence, 0, 2, "axis keepdims"},
    {"Squeeze", wf_onnx_squeeze, 0, 1, "axes"},
    {"Tile", wf_onnx_tile, 0, 2, ""},
    {"Transpose", wf_onnx_transpose, 0, 1, "perm"},
    {"Trilu", wf_onnx_trilu, 0, 1, "upper"},
    {"Unsqueeze", wf_onnx_unsqueeze, 0, 1, "axes"},
    {ONNX_ORT "FusedConv", wf_onnx_conv, 0, 2, CONV " activation activation_params"},
    {ONNX_ORT "FusedGemm", wf_onnx_gemm, 0, 2,
     GEMM " activation activation_alpha activation_beta activation_gamma"},
    {ONNX_ORT "FusedMatMul", wf_onnx_gemm, 0, 2, "alpha transA transB transBatchA=0 transBatchB=0"},
    {ONNX_ORT "SkipLayerNormalization", wf_onnx_skip_norm, 0, 3, "epsilon"},
};

static const onnx_operator *operator_of(wf_pb_message node) {
    onnx_string name = wf_pb_child(node, ONNX_NODE_OPERATOR);
    onnx_string domain = wf_pb_child(node, ONNX_NODE_DOMAIN);
    char full[2 * ONNX_SHOWN_BYTES + 2];
    if (!wf_onnx_is_standard(domain)) {
        int size = snprintf(full, sizeof full, "%.*s.%.*s", ONNX_SHOW(domain), ONNX_SHOW(name));
        name = (onnx_string){(const uint8_t *)full, (size_t)size, NULL};
    }
    for (size_t i = 0; i < WF_COUNT(operators); i++)
        if (wf_onnx_is(name, operators[i].name))
            return &operators[i];
    return wf_onnx_pointwise_operator(name);
}

static void check_node(onnx_translator *t) {
    onnx_node *node = t->node;
    node->kind = operator_of(node->message);
    if (!node->kind) {
        node->refusal = "";
        return;
    }
    wf_onnx_check_attributes(t);
    if (node->input_count > ONNX_MAX_INPUTS)
        wf_onnx_set_refusal(t, "with more than %d inputs", ONNX_MAX_INPUTS);
    if (node->output_count > ONNX_MAX_INTS)
        wf_onnx_set_refusal(t, "with more than %d outputs", ONNX_MAX_INTS);
    for (uint32_t i = 0; i < node->kind->inputs; i++)
        if (!wf_onnx_input(t, i))
            wf_onnx_set_error(t, WF_INVALID, "its input %u is missing", i);
}

/* Needs all the inputs as they are, and says whether they all are views or constants. */
static bool need_inputs(const onnx_node *node) {
    bool usable = true;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const onnx_value *input = node->inputs[i];
        if (input && !wf_onnx_is_constant(input) && input->kind != ONNX_VIEW) {
            wf_onnx_need(input);
            usable = false;
        }
    }
    return usable;
}

static onnx_kind loss_of(const onnx_node *node) {
    if (node->kind && node->kind->translate == wf_onnx_shape_of)
        return ONNX_LOST_CONSTANT;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const onnx_value *input = node->inputs[i];
        if (input && !wf_onnx_is_constant(input) && input->kind != ONNX_LOST_CONSTANT)
            return ONNX_LOST;
    }
    return ONNX_LOST_CONSTANT;
}

/* These take inputs of other kinds too, and look at them themselves. */
static bool takes_any_input(const onnx_translator *t) {
    onnx_value *(*translate)(onnx_translator *) = t->node->kind->translate;
    return translate == wf_onnx_identity || translate == wf_onnx_sequence_at;
}

/* Where the batch is fixed, exporters fold such things as zeros_like(x) into constants. */
static void unrepeat_inputs(onnx_translator *t) {
    const onnx_node *node = t->node;
    onnx_value *(*translate)(onnx_translator *) = node->kind->translate;
    const onnx_value *view = NULL;
    for (uint32_t i = 0; i < node->input_count; i++)
        view = node->inputs[i] && wf_onnx_has_batch(t, node->inputs[i]) ? node->inputs[i] : view;
    bool stacks = view && translate == wf_onnx_gemm && view->dims.batch_axis + 2 < view->dims.count;
    bool by_element =
        (translate == wf_onnx_pick || translate == wf_onnx_scatter) && !node->kind->variant;
    if (!view ||
        !(stacks || by_element || translate == wf_onnx_pointwise || translate == wf_onnx_concat))
        return;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && wf_onnx_is_constant(node->inputs[i]))
            node->inputs[i] = wf_onnx_unrepeated(t, node->inputs[i], view);
}

onnx_value *wf_onnx_translate(onnx_translator *t) {
    const onnx_node *node = t->node;
    check_node(t);
    if (wf_onnx_failed(t))
        return NULL;
    onnx_value *result = NULL;
    if (!node->refusal && (takes_any_input(t) || need_inputs(node))) {
        unrepeat_inputs(t);
        result = node->kind->translate(t);
    }
    if (result && !node->refusal)
        return result;
    if (need_inputs(node)) /* nothing is lost without a refusal, here or before */
        wf_onnx_set_refusal(t, "with these operands");
    return wf_onnx_lost(t, loss_of(node));
}
