/* One convolution, or one tower, as a model. */
#include "builder/layers.h"

#include "base/sized.h"

static const wf_sized sized_conv = WF_SIZED(wf_conv_params, WF_CONV_PARAMS_INIT, weights);
static const wf_sized sized_tower = WF_SIZED(wf_tower_params, WF_TOWER_PARAMS_INIT, block_count);

static wf_status check_arguments(const char *function, const void *params, wf_model **out,
                                 wf_error *err) {
    if (out)
        *out = NULL;
    if (!params || !out)
        return wf_fail(err, WF_INVALID, "%s: params or out is NULL", function);
    return WF_OK;
}

wf_status wf_model_conv(const wf_conv_params *params, wf_model **out, wf_error *err) {
    wf_conv_params own = WF_CONV_PARAMS_INIT;
    WF_TRY(check_arguments(__func__, params, out, err));
    WF_TRY(wf_sized_read(sized_conv, &own, params, err));
    wf_graph graph = {0};
    wf_node_id x =
        wf_graph_input(&graph, "planes", (wf_shape){own.channels, own.height, own.width});
    x = wf_layers_conv(&graph, x, own.filters,
                       wf_layers_window(own.kernel, own.stride, own.padding), own.weights);
    wf_graph_output(&graph, "output", wf_layers_activation(&graph, x, own.activation));
    return wf_layers_finish(&graph, out, err);
}

wf_status wf_model_tower(const wf_tower_params *params, wf_model **out, wf_error *err) {
    wf_tower_params own = WF_TOWER_PARAMS_INIT;
    WF_TRY(check_arguments(__func__, params, out, err));
    WF_TRY(wf_sized_read(sized_tower, &own, params, err));
    if (!own.blocks || own.block_count == 0)
        return wf_fail(err, WF_INVALID, "a tower needs at least one block");
    wf_graph graph = {0};
    wf_node_id x =
        wf_graph_input(&graph, "planes", (wf_shape){own.channels, own.height, own.width});
    for (size_t i = 0; i < own.block_count && graph.error.status == WF_OK; i++) {
        x = wf_layers_block(&graph, x, &own.blocks[i], own.activation);
        if (graph.error.status != WF_OK)
            wf_error_prefix(&graph.error, "blocks[%zu]", i);
    }
    wf_graph_output(&graph, "output", x);
    return wf_layers_finish(&graph, out, err);
}
