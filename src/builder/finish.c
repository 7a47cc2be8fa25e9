#include "builder/finish.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>

typedef struct note {
    uint32_t uses;
    uint32_t depth;    /* steps on the longest way from an input */
    wf_node_id stands; /* the node that computes this one: itself, unless it was folded */
    wf_node_id number; /* its new one, once it has it */
    bool lends;        /* its arrays, to another node */
    wf_node_id holder; /* the new number of the node that now owns its arrays, or 0 */
} note;

static void count_uses(const wf_graph *graph, note *notes) {
    for (uint32_t i = 0; i < graph->output_count; i++)
        notes[graph->outputs[i].node].uses++;
    for (wf_node_id id = graph->node_count - 1; id >= 0; id--)
        for (int i = 0; i < WF_MAX_OPERANDS && notes[id].uses; i++)
            if (graph->nodes[id].in[i] != WF_NO_NODE)
                notes[graph->nodes[id].in[i]].uses++;
}

/* Whether each channel of the result is linear in one bias and one run of the weights. */
static bool takes_scaling(const wf_node *node) {
    return node->op == WF_OP_CONV || node->op == WF_OP_DENSE || node->op == WF_OP_SCALE_BIAS ||
           node->op == WF_OP_DEPTHWISE || node->op == WF_OP_LAYER_NORM ||
           node->op == WF_OP_RMS_NORM;
}

static void fold_scaling(wf_graph *graph, wf_node *layer, const wf_node *scaling) {
    size_t width = layer->weights.count / layer->bias.count;
    int finite = 1;
    for (size_t c = 0; c < layer->bias.count; c++) {
        float scale = scaling->weights.data[c], *row = layer->weights.data + c * width;
        for (size_t i = 0; i < width; i++) {
            row[i] *= scale;
            finite &= fabsf(row[i]) < INFINITY;
        }
        layer->bias.data[c] = scale * layer->bias.data[c] + scaling->bias.data[c];
        finite &= fabsf(layer->bias.data[c]) < INFINITY;
    }
    if (!finite)
        wf_error_set(&graph->error, WF_INVALID, 0, "folding a batch norm overflows the weights");
}

static void fold_scalings(wf_graph *graph, note *notes) {
    for (wf_node_id id = 0; id < graph->node_count; id++)
        notes[graph->nodes[id].owner].lends = true;
    for (wf_node_id id = 0; id < graph->node_count; id++) {
        wf_node *node = &graph->nodes[id];
        notes[id].stands = id;
        notes[id].number = WF_NO_NODE;
        for (int i = 0; i < WF_MAX_OPERANDS; i++) {
            if (node->in[i] == WF_NO_NODE)
                continue;
            node->in[i] = notes[node->in[i]].stands;
            notes[id].depth = wf_max(notes[id].depth, notes[node->in[i]].depth + 1);
        }
        wf_node_id layer = node->in[0];
        if (node->op == WF_OP_SCALE_BIAS && notes[id].uses && notes[layer].uses == 1 &&
            !notes[layer].lends && !graph->nodes[layer].owner &&
            takes_scaling(&graph->nodes[layer])) {
            fold_scaling(graph, &graph->nodes[layer], node);
            notes[layer].uses = notes[id].uses;
            notes[id].stands = layer;
        }
    }
}

/* The operand to number next. A sum's skip is its shallower operand, and so precedes the branch.
 * Attention's mask and bias come before its three products. */
static wf_node_id next_operand(const wf_node *node, const note *notes) {
    bool second_first = node->op == WF_OP_ADD
                            ? notes[node->in[1]].depth < notes[node->in[0]].depth
                            : node->op == WF_OP_CHANNEL_AFFINE || node->op == WF_OP_MASK;
    for (int i = 0; i < WF_MAX_OPERANDS; i++) {
        int place = node->op == WF_OP_ATTENTION ? (i + WF_SCORE_BIAS) % WF_MAX_OPERANDS : i;
        wf_node_id operand = node->in[place < 2 ? place ^ second_first : place];
        if (operand != WF_NO_NODE && notes[operand].number == WF_NO_NODE)
            return operand;
    }
    return WF_NO_NODE;
}

typedef struct renumbering {
    wf_graph *graph;
    note *notes;
    wf_node_id *stack;
    wf_node *nodes;
    int32_t count;
} renumbering;

/* Of the nodes that share arrays, the first to move takes them. The one that had them is left as
 * its own owner, so that it frees nothing if it is dropped. */
static void pass_arrays(renumbering *r, wf_node_id id) {
    wf_node *nodes = r->graph->nodes;
    wf_node_id lender = nodes[id].owner ? nodes[id].owner : id;
    wf_node_id holder = r->notes[lender].holder;
    if (!holder) {
        r->notes[lender].holder = r->count;
        nodes[lender].owner = lender;
    }
    nodes[id].owner = holder;
}

/* Moves the port's node to the new list, after all that it needs. */
static void renumber_port(renumbering *r, wf_port *port) {
    wf_node_id root = r->notes[port->node].stands;
    r->stack[0] = root;
    for (size_t height = r->notes[root].number == WF_NO_NODE; height > 0;) {
        wf_node_id id = r->stack[height - 1];
        wf_node *node = &r->graph->nodes[id];
        wf_node_id operand = next_operand(node, r->notes);
        if (operand != WF_NO_NODE) {
            r->stack[height++] = operand;
            continue;
        }
        for (int i = 0; i < WF_MAX_OPERANDS; i++)
            if (node->in[i] != WF_NO_NODE)
                node->in[i] = r->notes[node->in[i]].number;
        pass_arrays(r, id);
        r->notes[id].number = r->count;
        r->nodes[r->count++] = *node;
        *node = (wf_node){0};
        height--;
    }
    port->node = r->notes[root].number;
}

static void renumber(renumbering *r) {
    wf_graph *graph = r->graph;
    for (uint32_t i = 0; i < graph->input_count; i++)
        renumber_port(r, &graph->inputs[i]);
    for (uint32_t i = 0; i < graph->output_count; i++)
        renumber_port(r, &graph->outputs[i]);
    wf_graph dropped = {.nodes = graph->nodes, .node_count = graph->node_count};
    graph->nodes = r->nodes;
    graph->node_count = graph->node_capacity = r->count;
    wf_graph_clear(&dropped);
}

static void tidy(wf_graph *graph) {
    size_t count = (size_t)graph->node_count;
    renumbering r = {graph, calloc(count, sizeof *r.notes), calloc(count, sizeof *r.stack),
                     calloc(count, sizeof *r.nodes), 0};
    if (r.notes && r.stack && r.nodes) {
        count_uses(graph, r.notes);
        fold_scalings(graph, r.notes);
        renumber(&r);
    } else {
        wf_error_set(&graph->error, WF_NO_MEMORY, 0, "out of memory for %zu operations", count);
        free(r.nodes);
    }
    free(r.notes);
    free(r.stack);
}

static void describe(const wf_graph *graph, wf_text *text) {
    static const char *const activations[] = {[WF_ACT_RELU] = "ReLU",
                                              [WF_ACT_MISH] = "Mish",
                                              [WF_ACT_SELU] = "SELU",
                                              [WF_ACT_SILU] = "SiLU",
                                              [WF_ACT_GELU] = "GELU",
                                              [WF_ACT_GELU_TANH] = "GELU by tanh",
                                              [WF_ACT_HARD_SWISH] = "hard swish",
                                              [WF_ACT_RELU6] = "ReLU6",
                                              [WF_ACT_ELU] = "ELU",
                                              [WF_ACT_LAST + 1] = "leaky ReLU"};
    uint32_t convolutions = 0, filters = 0, dense = 0, gates = 0, attentions = 0, used = 0;
    for (const wf_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        convolutions += node->op == WF_OP_CONV || node->op == WF_OP_DEPTHWISE;
        attentions += node->op == WF_OP_ATTENTION;
        dense += node->op == WF_OP_DENSE;
        filters = wf_max(filters, node->op == WF_OP_CONV ? node->shape.channels : 0);
        gates += node->op == WF_OP_CHANNEL_AFFINE &&
                 graph->nodes[node->in[1]].shape.channels > node->shape.channels;
        used |= 1u << (node->activation <= WF_ACT_LAST ? node->activation : WF_ACT_LAST + 1);
    }
    wf_text_printf(text, "%u convolution%s", convolutions, convolutions == 1 ? "" : "s");
    if (convolutions)
        wf_text_printf(text, " of %s%u filters", convolutions == 1 ? "" : "up to ", filters);
    wf_text_printf(text, ", %u dense layer%s", dense, dense == 1 ? "" : "s");
    if (attentions)
        wf_text_printf(text, ", %u attention layer%s", attentions, attentions == 1 ? "" : "s");
    if (gates)
        wf_text_printf(text, ", %u SE", gates);
    for (size_t i = 0; i < WF_COUNT(activations); i++)
        if (activations[i] && used >> i & 1)
            wf_text_printf(text, ", %s", activations[i]);
}

wf_status wf_finish_graph(wf_graph *graph, const char *format, wf_model **out, wf_error *err) {
    wf_text text = {0};
    if (graph->error.status == WF_OK && graph->node_count > 0) {
        tidy(graph);
        describe(graph, &text);
    }
    if (text.failed && graph->error.status == WF_OK)
        wf_error_set(&graph->error, WF_NO_MEMORY, 0, "out of memory for a model's description");
    wf_model_info about = {.format = format, .description = text.chars ? text.chars : ""};
    wf_status status = wf_model_from_graph(graph, &about, out, err);
    free(text.chars);
    return status;
}
