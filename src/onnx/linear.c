/* New layers from the rows of old ones. Picking, stacking or adding the results of dense layers
 * then takes no pass of its own. Layers that nothing uses any more are dropped at the end. */
#include "onnx/translator.h"

#define MAX_SCALINGS 4 /* a bias, a batch norm, and some to spare */

static const wf_node *layer_under(const onnx_translator *t, wf_node_id id) {
    const wf_node *node = &t->graph.nodes[id];
    for (int i = 0; i < MAX_SCALINGS && node->op == WF_OP_SCALE_BIAS; i++)
        node = &t->graph.nodes[node->in[0]];
    return node;
}

wf_node_id wf_onnx_linear_input(const onnx_translator *t, wf_node_id id) {
    const wf_node *layer = layer_under(t, id);
    bool linear = layer->op == WF_OP_DENSE || (layer->op == WF_OP_CONV && layer->kernel == 1);
    return linear ? layer->in[0] : WF_NO_NODE;
}

static void add_row(const onnx_translator *t, wf_node_id id, size_t row, size_t width,
                    float *weights, float *bias) {
    const wf_node *node = &t->graph.nodes[id];
    float scale = 1;
    for (; node->op == WF_OP_SCALE_BIAS; node = &t->graph.nodes[node->in[0]]) {
        *bias += scale * node->bias.data[row];
        scale *= node->weights.data[row];
    }
    *bias += scale * node->bias.data[row];
    for (size_t i = 0; i < width; i++)
        weights[i] += scale * node->weights.data[row * width + i];
}

wf_node_id wf_onnx_combine_rows(onnx_translator *t, uint32_t channels, const onnx_rows *parts,
                                size_t part_count) {
    const wf_node *layer = layer_under(t, parts[0].node);
    size_t width = layer->weights.count / layer->bias.count;
    wf_array weights = wf_onnx_array(t, channels * width), bias = wf_onnx_array(t, channels);
    for (const onnx_rows *part = parts; weights.data && bias.data && part < parts + part_count;
         part++) {
        for (size_t i = 0, to = part->first; i < part->count; i++, to++)
            if (!part->rows || part->rows[i] >= 0)
                add_row(t, part->node, part->rows ? (size_t)part->rows[i] : i, width,
                        weights.data + to * width, bias.data + to);
    }
    return layer->op == WF_OP_DENSE ? wf_graph_dense(&t->graph, layer->in[0], weights, bias)
                                    : wf_graph_conv(&t->graph, layer->in[0], 1, weights, bias);
}
