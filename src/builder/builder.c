/* The public steps. Each adds to the graph, and is named in the error if it is the first to fail.
 */
#include "builder/layers.h"
#include "graph/shapes.h"

#include <stdlib.h>

struct wf_builder {
    wf_graph graph;
    uint32_t steps;
};

static bool is_sound(const wf_builder *builder) {
    return builder && builder->graph.error.status == WF_OK;
}

static wf_value end_step(wf_builder *builder, const char *name, wf_node_id result) {
    builder->steps++;
    if (is_sound(builder))
        return result;
    wf_error_prefix(&builder->graph.error, "%s (step %u)", name, builder->steps);
    return WF_NO_VALUE;
}

/* `result` is evaluated only if there is a builder that has not failed. */
#define STEP(result) (is_sound(builder) ? end_step(builder, __func__, result) : WF_NO_VALUE)

wf_status wf_builder_create(wf_builder **out, wf_error *err) {
    if (!out)
        return wf_fail(err, WF_INVALID, "wf_builder_create: out is NULL");
    *out = calloc(1, sizeof **out);
    return *out ? WF_OK : wf_fail(err, WF_NO_MEMORY, "out of memory for a builder");
}

void wf_builder_destroy(wf_builder *builder) {
    if (builder)
        wf_graph_clear(&builder->graph);
    free(builder);
}

wf_status wf_builder_finish(wf_builder *builder, wf_model **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!builder || !out)
        return wf_fail(err, WF_INVALID, "wf_builder_finish: builder or out is NULL");
    builder->steps = 0;
    return wf_layers_finish(&builder->graph, out, err);
}

void wf_builder_shape(const wf_builder *builder, wf_value x, uint32_t dims[3]) {
    bool known = builder && x >= 0 && x < builder->graph.node_count;
    wf_shape shape = known ? builder->graph.nodes[x].shape : (wf_shape){0};
    if (!dims)
        return;
    dims[0] = shape.channels;
    dims[1] = shape.height;
    dims[2] = shape.width;
}

wf_value wf_builder_input(wf_builder *builder, const char *name, uint32_t channels, uint32_t height,
                          uint32_t width) {
    return STEP(
        wf_graph_input(&builder->graph, name ? name : "", (wf_shape){channels, height, width}));
}

void wf_builder_output(wf_builder *builder, const char *name, wf_value x) {
    if (!is_sound(builder))
        return;
    wf_layers_shape(&builder->graph, x);
    wf_graph_output(&builder->graph, name ? name : "", x);
    end_step(builder, __func__, x);
}

wf_value wf_builder_conv(wf_builder *builder, wf_value x, uint32_t filters, uint32_t kernel,
                         uint32_t stride, uint32_t padding, const wf_weights *weights) {
    wf_window window = wf_layers_window(kernel, stride, padding);
    return STEP(wf_layers_conv(&builder->graph, x, filters, window, weights));
}

wf_value wf_builder_dense(wf_builder *builder, wf_value x, uint32_t outputs,
                          const wf_weights *weights) {
    return STEP(wf_layers_dense(&builder->graph, x, outputs, weights));
}

wf_value wf_builder_batch_norm(wf_builder *builder, wf_value x, const wf_batch_norm *norm) {
    return STEP(wf_layers_batch_norm(&builder->graph, x, norm));
}

wf_value wf_builder_activation(wf_builder *builder, wf_value x, wf_nonlinearity activation) {
    return STEP(wf_layers_activation(&builder->graph, x, activation));
}

wf_value wf_builder_se(wf_builder *builder, wf_value x, const wf_weights *squeeze,
                       wf_nonlinearity activation, const wf_weights *excite) {
    return STEP(wf_layers_se(&builder->graph, x, squeeze, activation, excite));
}

wf_value wf_builder_block(wf_builder *builder, wf_value x, const wf_block *block,
                          wf_nonlinearity activation) {
    return STEP(wf_layers_block(&builder->graph, x, block, activation));
}

static wf_node_id add(wf_graph *graph, wf_node_id x, wf_node_id z) {
    wf_shape a = wf_layers_shape(graph, x), b = wf_layers_shape(graph, z);
    bool shifts = a.channels == b.channels && wf_shape_points(a) > 1 && wf_shape_points(b) == 1;
    return shifts ? wf_graph_channel_affine(graph, x, z) : wf_graph_add(graph, x, z);
}

wf_value wf_builder_add(wf_builder *builder, wf_value x, wf_value z) {
    return STEP(add(&builder->graph, x, z));
}

wf_value wf_builder_multiply(wf_builder *builder, wf_value x, wf_value z) {
    return STEP(wf_graph_mul(&builder->graph, x, z));
}

wf_value wf_builder_mean(wf_builder *builder, wf_value x) {
    return STEP(wf_graph_mean(&builder->graph, x));
}

wf_value wf_builder_max(wf_builder *builder, wf_value x) {
    return STEP(wf_graph_max(&builder->graph, x));
}

wf_value wf_builder_max_pool(wf_builder *builder, wf_value x, uint32_t size, uint32_t stride,
                             uint32_t padding) {
    wf_window window = wf_layers_window(size, stride, padding);
    return STEP(wf_graph_pool(&builder->graph, x, window, WF_POOL_MAX));
}

wf_value wf_builder_average_pool(wf_builder *builder, wf_value x, uint32_t size, uint32_t stride,
                                 uint32_t padding) {
    wf_window window = wf_layers_window(size, stride, padding);
    return STEP(wf_graph_pool(&builder->graph, x, window, WF_POOL_PADDED_MEAN));
}

wf_value wf_builder_concat(wf_builder *builder, wf_value x, wf_value z) {
    return STEP(wf_graph_concat(&builder->graph, x, z));
}

wf_value wf_builder_slice(wf_builder *builder, wf_value x, uint32_t first, uint32_t count) {
    return STEP(wf_graph_slice(&builder->graph, x, first, count));
}

wf_value wf_builder_flatten(wf_builder *builder, wf_value x) {
    return STEP(wf_graph_flatten(&builder->graph, x, WF_NO_NODE));
}

static wf_node_id gather(wf_graph *graph, wf_node_id x, const int32_t *indices, wf_shape shape) {
    WF_REQUIRE(graph, indices, "the indices are NULL");
    return wf_graph_gather_as(graph, x, indices, shape);
}

wf_value wf_builder_gather(wf_builder *builder, wf_value x, const int32_t *indices,
                           uint32_t count) {
    return STEP(gather(&builder->graph, x, indices, (wf_shape){count, 1, 1}));
}

wf_value wf_builder_gather_board(wf_builder *builder, wf_value x, const int32_t *indices,
                                 uint32_t channels, uint32_t height, uint32_t width) {
    wf_shape shape = {channels, height, width};
    return STEP(gather(&builder->graph, x, indices, shape));
}

wf_value wf_builder_softmax(wf_builder *builder, wf_value x) {
    return STEP(wf_graph_softmax(&builder->graph, x, 1));
}

wf_value wf_builder_log_softmax(wf_builder *builder, wf_value x) {
    return STEP(wf_graph_log_softmax(&builder->graph, x, 1));
}

wf_value wf_builder_layer_norm(wf_builder *builder, wf_value x, wf_floats gamma, wf_floats beta,
                               float epsilon) {
    return STEP(
        wf_layers_affine(&builder->graph, WF_OP_LAYER_NORM, x, WF_NO_NODE, gamma, beta, epsilon));
}

wf_value wf_builder_rms_norm(wf_builder *builder, wf_value x, wf_value mask, wf_floats gamma,
                             wf_floats beta, float epsilon) {
    return STEP(wf_layers_affine(&builder->graph, WF_OP_RMS_NORM, x, mask, gamma, beta, epsilon));
}

wf_value wf_builder_point_affine(wf_builder *builder, wf_value x, wf_floats scale, wf_floats bias) {
    return STEP(
        wf_layers_affine(&builder->graph, WF_OP_POINT_AFFINE, x, WF_NO_NODE, scale, bias, 0));
}

wf_value wf_builder_conv_again(wf_builder *builder, wf_value x, wf_value conv) {
    return STEP(wf_graph_conv_again(&builder->graph, x, conv));
}

wf_value wf_builder_attention(wf_builder *builder, const wf_attention_params *params) {
    return STEP(wf_layers_attention(&builder->graph, params));
}
