/* One convolution, or one tower, as a model. */
#include "builder/layers.h"

/* `size` points to the first field of the caller's struct. */
static wf_status check_arguments(const char *function, const size_t *size, size_t known,
                                 wf_model **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!size || !out)
        return wf_fail(err, WF_INVALID, "%s: params or out is NULL", function);
    if (*size < known)
        return wf_fail(err, WF_INVALID, "%s: params.size is %zu; start from the _INIT macro",
                       function, *size);
    return WF_OK;
}

wf_status wf_model_conv(const wf_conv_params *params, wf_model **out, wf_error *err) {
    WF_TRY(check_arguments(__func__, params ? &params->size : NULL, sizeof *params, out, err));
    wf_graph graph = {0};
    wf_node_id x = wf_graph_input(&graph, "planes",
                                  (wf_shape){params->channels, params->height, params->width});
    x = wf_layers_conv(&graph, x, params->filters,
                       wf_layers_window(params->kernel, params->stride, params->padding),
                       params->weights);
    wf_graph_output(&graph, "output", wf_layers_activation(&graph, x, params->activation));
    return wf_layers_finish(&graph, out, err);
}

wf_status wf_model_tower(const wf_tower_params *params, wf_model **out, wf_error *err) {
    WF_TRY(check_arguments(__func__, params ? &params->size : NULL, sizeof *params, out, err));
    if (!params->blocks || params->block_count == 0)
        return wf_fail(err, WF_INVALID, "a tower needs at least one block");
    wf_graph graph = {0};
    wf_node_id x = wf_graph_input(&graph, "planes",
                                  (wf_shape){params->channels, params->height, params->width});
    for (size_t i = 0; i < params->block_count && graph.error.status == WF_OK; i++) {
        x = wf_layers_block(&graph, x, &params->blocks[i], params->activation);
        if (graph.error.status != WF_OK)
            wf_error_prefix(&graph.error, "blocks[%zu]", i);
    }
    wf_graph_output(&graph, "output", x);
    return wf_layers_finish(&graph, out, err);
}
