#include "overflow/spike.h"

wf_model *finish_graph(wf_graph *graph) {
    wf_model *model = NULL;
    assert_ok(wf_model_from_graph(
        graph, &(wf_model_info){.format = "test", .description = "overflow"}, &model, &err));
    return model;
}

wf_model *spike_model(uint32_t side, float tap) {
    const float taps[] = {0.1f, tap, tap, tap, tap, tap, tap, tap, tap};
    wf_graph g = {0};
    wf_node_id x = wf_graph_input(&g, "x", (wf_shape){1, side, side});
    x = wf_graph_conv(&g, x, 3, array_of(taps, WF_COUNT(taps)), ARRAY(1));
    x = wf_graph_activation(&g, x, WF_ACT_RELU);
    wf_graph_output(&g, "board", x);
    wf_graph_output(&g, "far corner",
                    wf_graph_gather(&g, x, &(int32_t){(int32_t)(side * side) - 1}, 1));
    return finish_graph(&g);
}

test_data make_spikes(const wf_model *model, const float *heights, uint32_t count) {
    const wf_tensor_info *info = wf_model_input(model, 0);
    test_data data = make_data(model, count, 0);
    float *inputs = memset(data.inputs[0], 0, count * info->elements * sizeof *inputs);
    for (uint32_t i = 0; i < count; i++)
        inputs[i * info->elements + info->dims[2] + 1] = heights[i];
    return data;
}

bool all_finite(const float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}
