#include "formats/lc0/nodes.h"

#include "graph/shapes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void wf_lc0_reach(wf_lc0_builder *b, const wf_lc0_layer *layer) {
    if (!wf_lc0_failed(b))
        b->layer_name = layer->name;
}

static wf_array take(wf_array *array) {
    wf_array taken = *array;
    *array = (wf_array){0};
    return taken;
}

uint32_t wf_lc0_width(const wf_lc0_builder *b, wf_node_id id) {
    return wf_lc0_failed(b) ? 1 : b->graph.nodes[id].shape.channels;
}

wf_node_id wf_lc0_require_width(wf_lc0_builder *b, size_t width, wf_node_id id) {
    WF_REQUIRE(&b->graph, wf_lc0_width(b, id) == width, "it has %u outputs instead of %zu",
               wf_lc0_width(b, id), width);
    return id;
}

wf_array wf_lc0_zeros(wf_lc0_builder *b, size_t count) {
    float *data = wf_lc0_failed(b) || !count ? NULL : calloc(count, sizeof *data);
    WF_CHECK_GRAPH(&b->graph, WF_NO_MEMORY, data || !count, "out of memory for %zu weights", count);
    return (wf_array){data, data ? count : 0};
}

wf_node_id wf_lc0_conv(wf_lc0_builder *b, wf_node_id x, uint32_t kernel, wf_lc0_layer *layer) {
    wf_lc0_reach(b, layer);
    return wf_graph_conv(&b->graph, x, kernel, take(&layer->weights), take(&layer->bias));
}

/* From a transformer's [square][channel] to the graph's order. It leaves a layer of the wrong size
 * for the graph to refuse. */
static void put_channels_first(wf_lc0_builder *b, size_t channels, wf_lc0_layer *layer) {
    size_t inputs = channels * WF_LC0_SQUARES;
    if (layer->weights.count != layer->bias.count * inputs)
        return;
    wf_array copy = wf_lc0_zeros(b, inputs);
    for (size_t o = 0; o < layer->bias.count && copy.data; o++) {
        float *row = layer->weights.data + o * inputs;
        memcpy(copy.data, row, inputs * sizeof *row);
        for (size_t c = 0; c < channels; c++)
            for (size_t s = 0; s < WF_LC0_SQUARES; s++)
                row[c * WF_LC0_SQUARES + s] = copy.data[s * channels + c];
    }
    free(copy.data);
}

wf_node_id wf_lc0_dense(wf_lc0_builder *b, wf_node_id x, wf_lc0_layer *layer) {
    wf_lc0_reach(b, layer);
    if (b->net->is_transformer && !wf_lc0_failed(b) && wf_shape_points(b->graph.nodes[x].shape) > 1)
        put_channels_first(b, wf_lc0_width(b, x), layer);
    return wf_graph_dense(&b->graph, x, take(&layer->weights), take(&layer->bias));
}

wf_node_id wf_lc0_layer_norm(wf_lc0_builder *b, wf_node_id x, wf_lc0_layer *layer, float epsilon) {
    wf_lc0_reach(b, layer);
    return wf_graph_layer_norm(&b->graph, x, take(&layer->weights), take(&layer->bias), epsilon);
}

wf_node_id wf_lc0_point_affine(wf_lc0_builder *b, wf_node_id x, wf_lc0_layer *layer) {
    wf_lc0_reach(b, layer);
    return wf_graph_point_affine(&b->graph, x, take(&layer->weights), take(&layer->bias));
}

wf_node_id wf_lc0_activate(wf_lc0_builder *b, wf_node_id x, wf_activation activation) {
    return activation == WF_ACT_NONE ? x : wf_graph_activation(&b->graph, x, activation);
}

wf_node_id wf_lc0_scaled_scores(wf_lc0_builder *b, wf_node_id queries, wf_node_id keys,
                                uint32_t heads) {
    float scale = (float)sqrt((double)heads / wf_lc0_width(b, queries));
    return wf_graph_scores(&b->graph, queries, keys, heads, scale);
}
