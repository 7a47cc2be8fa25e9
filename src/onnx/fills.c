/* Finds the fills: values such as -1e9 or minus infinity, which mask moves or keys.
 *
 * A fill starts as a huge constant or as the logarithm of a mask, and passes through sums, choices
 * and rearrangements. If it ends where its size makes no difference, in a softmax or an output,
 * fp16 may hold a smaller one in its place. Anywhere else it is an overflow like any other. */
#include "onnx/translator.h"

#include <math.h>

/* Beside the traits of translator.h, for the pass from the outputs back. */
enum {
    USED = 8,
    EXACT = 16, /* some user needs its fills as they are */
    MASKS = 32  /* it says where fills go */
};

static bool is_huge(wf_array values) {
    for (size_t i = 0; i < values.count; i++)
        if (fabsf(values.data[i]) >= -WF_MASKED)
            return true;
    return false;
}

static unsigned function_traits(wf_function function, const unsigned *in) {
    unsigned any = in[0] | in[1] | in[2], others = any & ~ONNX_FILLED;
    switch (function) {
    case WF_ADD:
    case WF_SUB: return any;
    case WF_MUL: return in[!!(in[0] & ONNX_FILLED)] & ONNX_LEARNT ? others : any;
    case WF_DIV: return others | (in[1] & ONNX_VARIES ? 0 : in[0]);
    case WF_LOG: return others | (in[0] & ONNX_LEARNT ? 0 : ONNX_FILLED);
    case WF_MAXIMUM:
    case WF_MINIMUM: /* a huge bound fills nothing */
        return others | (in[0] & ONNX_VARIES ? in[0] : 0) | (in[1] & ONNX_VARIES ? in[1] : 0);
    case WF_GREATER:
    case WF_EQUAL: return any & ONNX_VARIES;
    case WF_WHERE: return others | in[1] | in[2];
    default: return others;
    }
}

static unsigned traits_of(const onnx_translator *t, const wf_node *node) {
    unsigned in[WF_MAX_OPERANDS], any = 0;
    for (size_t i = 0; i < WF_MAX_OPERANDS; i++)
        any |= in[i] = node->in[i] == WF_NO_NODE ? 0 : t->traits.at[node->in[i]];
    switch (node->op) {
    case WF_OP_INPUT: return ONNX_VARIES;
    case WF_OP_CONSTANT: return is_huge(node->weights) ? ONNX_FILLED : 0;
    case WF_OP_FUNCTION: return function_traits(node->function, in);
    case WF_OP_MUL: return function_traits(WF_MUL, in);
    case WF_OP_ADD:
    case WF_OP_SCALE_BIAS:
    case WF_OP_GATHER:
    case WF_OP_SLICE:
    case WF_OP_CONCAT: return any;
    case WF_OP_LOG_SOFTMAX: return any | ONNX_LEARNT;
    case WF_OP_ACTIVATION:
    case WF_OP_MEAN:
    case WF_OP_MAX:
    case WF_OP_STATISTIC: return any & ~ONNX_FILLED;
    default: return ONNX_VARIES | ONNX_LEARNT;
    }
}

unsigned wf_onnx_traits(onnx_translator *t, wf_node_id id) {
    while (id >= (wf_node_id)t->traits.count && !wf_onnx_failed(t)) {
        uint8_t traits = (uint8_t)traits_of(t, &t->graph.nodes[t->traits.count]);
        if (!wf_list_append(&t->traits, traits))
            wf_onnx_set_error(t, WF_NO_MEMORY, "out of memory for the model");
    }
    return id == WF_NO_NODE || wf_onnx_failed(t) ? 0 : t->traits.at[id];
}

static bool is_above_fills(const wf_node *node) {
    return node->op == WF_OP_CONSTANT && node->weights.count == 1 &&
           node->weights.data[0] >= WF_MASKED;
}

/* Whether the node makes the same of any fill. */
static bool absorbs(const wf_graph *graph, const wf_node *node, size_t operand) {
    switch (node->op) {
    case WF_OP_SOFTMAX:
    case WF_OP_MAX: return true;
    case WF_OP_STATISTIC: return node->statistic == WF_LARGEST;
    case WF_OP_ATTENTION: return operand == WF_SCORE_BIAS;
    case WF_OP_FUNCTION:
        return node->function == WF_EXP ||
               (node->function == WF_GREATER && is_above_fills(&graph->nodes[node->in[!operand]]));
    case WF_OP_ACTIVATION:
        return node->activation == WF_ACT_SIGMOID || node->activation == WF_ACT_RELU;
    default: return false;
    }
}

void wf_onnx_mark_fills(onnx_translator *t) {
    wf_graph *graph = &t->graph;
    wf_onnx_traits(t, graph->node_count - 1);
    if (wf_onnx_failed(t))
        return;
    uint8_t *traits = t->traits.at;
    for (uint32_t i = 0; i < graph->output_count; i++)
        traits[graph->outputs[i].node] |= USED;
    for (wf_node_id id = graph->node_count - 1; id >= 0; id--) {
        wf_node *node = &graph->nodes[id];
        node->fills = (traits[id] & (USED | ONNX_FILLED | EXACT)) == (USED | ONNX_FILLED);
        if (node->fills && (node->op == WF_OP_ADD || node->op == WF_OP_MUL)) {
            node->function = node->op == WF_OP_ADD ? WF_ADD : WF_MUL; /* no epilogue takes these */
            node->op = WF_OP_FUNCTION;
        }
        if (node->op == WF_OP_INPUT && traits[id] & MASKS)
            graph->inputs[wf_input_index(graph, id)].binary = true;
        for (size_t i = 0; i < WF_MAX_OPERANDS && traits[id] & USED; i++) {
            if (node->in[i] == WF_NO_NODE)
                continue;
            uint8_t *operand = &traits[node->in[i]];
            bool masks = (node->fills || traits[id] & MASKS) && !(*operand & ONNX_LEARNT);
            *operand |=
                USED | (node->fills || absorbs(graph, node, i) ? 0 : EXACT) | (masks ? MASKS : 0);
        }
    }
}
