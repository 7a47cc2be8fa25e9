/* The table of supported operators, and the checks that a node passes before it is translated. */
#include "onnx/operators.h"

#define WINDOW "auto_pad dilations=1 kernel_shape pads strides"
#define REDUCE "axes keepdims noop_with_empty_axes"

static const onnx_operator operators[] = {
    {"Add", wf_onnx_pointwise, ONNX_ADD, 2, ""},
    {"AveragePool", wf_onnx_pool, WF_POOL_MEAN, 1, WINDOW " ceil_mode=0 count_include_pad"},
    {"BatchNormalization", wf_onnx_batch_norm, 0, 5, "epsilon momentum spatial=1 training_mode=0"},
    {"Cast", wf_onnx_cast, 0, 1, "saturate to"},
    {"CastLike", wf_onnx_cast, 0, 2, "saturate"},
    {"Clip", wf_onnx_pointwise, ONNX_CLIP, 1, "max min"},
    {"Concat", wf_onnx_concat, 0, 1, "axis"},
    {"Constant", wf_onnx_constant, 0, 0, "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", wf_onnx_constant_of_shape, 0, 1, "value"},
    {"Conv", wf_onnx_conv, 0, 2, WINDOW " group=1"},
    {"Div", wf_onnx_pointwise, ONNX_DIV, 2, ""},
    {"Dropout", wf_onnx_dropout, 0, 1, "ratio seed"},
    {"Elu", wf_onnx_pointwise, ONNX_ELU, 1, "alpha"},
    {"Equal", wf_onnx_pointwise, ONNX_EQUAL, 2, ""},
    {"Exp", wf_onnx_pointwise, ONNX_EXP, 1, ""},
    {"Expand", wf_onnx_expand, 0, 2, ""},
    {"Flatten", wf_onnx_flatten, 0, 1, "axis"},
    {"Gather", wf_onnx_gather, 0, 2, "axis"},
    {"Gemm", wf_onnx_gemm, 0, 2, "alpha=1 beta=1 transA=0 transB"},
    {"GlobalAveragePool", wf_onnx_reduce, ONNX_GLOBAL_MEAN, 1, ""},
    {"GlobalMaxPool", wf_onnx_reduce, ONNX_GLOBAL_MAX, 1, ""},
    {"Greater", wf_onnx_pointwise, ONNX_GREATER, 2, ""},
    {"Identity", wf_onnx_identity, 0, 1, ""},
    {"LayerNormalization", wf_onnx_layer_norm, 0, 2, "axis epsilon stash_type"},
    {"Less", wf_onnx_pointwise, ONNX_LESS, 2, ""},
    {"Log", wf_onnx_pointwise, ONNX_LOG, 1, ""},
    {"LogSoftmax", wf_onnx_softmax, WF_OP_LOG_SOFTMAX, 1, "axis"},
    {"MatMul", wf_onnx_matmul, 0, 2, ""},
    {"Max", wf_onnx_pointwise, ONNX_MAX, 2, ""},
    {"MaxPool", wf_onnx_pool, WF_POOL_MAX, 1, WINDOW " ceil_mode=0 storage_order"},
    {"Min", wf_onnx_pointwise, ONNX_MIN, 2, ""},
    {"Mish", wf_onnx_pointwise, ONNX_MISH, 1, ""},
    {"Mod", wf_onnx_pointwise, ONNX_MOD, 2, "fmod=0"},
    {"Mul", wf_onnx_pointwise, ONNX_MUL, 2, ""},
    {"Neg", wf_onnx_pointwise, ONNX_NEG, 1, ""},
    {"Pow", wf_onnx_pointwise, ONNX_POW, 2, ""},
    {"Reciprocal", wf_onnx_pointwise, ONNX_RECIPROCAL, 1, ""},
    {"ReduceMax", wf_onnx_reduce, ONNX_REDUCE_MAX, 1, REDUCE},
    {"ReduceMean", wf_onnx_reduce, ONNX_REDUCE_MEAN, 1, REDUCE},
    {"ReduceSum", wf_onnx_reduce, ONNX_REDUCE_SUM, 1, REDUCE},
    {"Relu", wf_onnx_pointwise, ONNX_RELU, 1, ""},
    {"Reshape", wf_onnx_reshape, 0, 2, "allowzero"},
    {"Selu", wf_onnx_pointwise, ONNX_SELU, 1, "alpha gamma"},
    {"SequenceAt", wf_onnx_sequence_at, 0, 2, ""},
    {"Shape", wf_onnx_shape_of, 0, 1, "end start"},
    {"Sigmoid", wf_onnx_pointwise, ONNX_SIGMOID, 1, ""},
    {"Slice", wf_onnx_slice, 0, 1, "axes ends starts"},
    {"Softmax", wf_onnx_softmax, WF_OP_SOFTMAX, 1, "axis"},
    {"Softplus", wf_onnx_pointwise, ONNX_SOFTPLUS, 1, ""},
    {"Split", wf_onnx_split, 0, 1, "axis num_outputs split"},
    {"SplitToSequence", wf_onnx_split_to_sequence, 0, 2, "axis keepdims"},
    {"Sqrt", wf_onnx_pointwise, ONNX_SQRT, 1, ""},
    {"Squeeze", wf_onnx_squeeze, 0, 1, "axes"},
    {"Sub", wf_onnx_pointwise, ONNX_SUB, 2, ""},
    {"Tanh", wf_onnx_pointwise, ONNX_TANH, 1, ""},
    {"Transpose", wf_onnx_transpose, 0, 1, "perm"},
    {"Unsqueeze", wf_onnx_unsqueeze, 0, 1, "axes"},
    {"Where", wf_onnx_pointwise, ONNX_WHERE, 3, ""},
};

static const onnx_operator *operator_of(wf_pb_message node) {
    onnx_string name = wf_pb_child(node, ONNX_NODE_OPERATOR);
    if (!wf_onnx_is_standard(wf_pb_child(node, ONNX_NODE_DOMAIN)))
        return NULL;
    for (size_t i = 0; i < WF_COUNT(operators); i++)
        if (wf_onnx_is(name, operators[i].name))
            return &operators[i];
    return NULL;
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
    return translate == wf_onnx_pointwise || translate == wf_onnx_identity ||
           translate == wf_onnx_cast || translate == wf_onnx_sequence_at;
}

onnx_value *wf_onnx_translate(onnx_translator *t) {
    const onnx_node *node = t->node;
    check_node(t);
    if (wf_onnx_failed(t))
        return NULL;
    onnx_value *result = NULL;
    if (!node->refusal && (takes_any_input(t) || need_inputs(node)))
        result = node->kind->translate(t);
    if (result && !node->refusal)
        return result;
    if (need_inputs(node)) /* nothing is lost without a refusal, here or before */
        wf_onnx_set_refusal(t, "with these operands");
    return wf_onnx_lost(t, loss_of(node));
}
