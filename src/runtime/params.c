/* Checks what a caller asks of a net. */
#include "runtime/net.h"

#include "base/sized.h"

#include <string.h>

#define MAX_SLOTS 64

static const wf_sized sized_params = WF_SIZED(wf_net_params, WF_NET_PARAMS_INIT, tuning_file);

static wf_status check_ranges(const wf_net_params *params, wf_error *err) {
    const struct {
        const char *name;
        uint32_t value, most;
    } ranges[] = {{"max_batch", params->max_batch, WF_MAX_BATCH},
                  {"slots", params->slots == WF_NO_SLOTS ? 0 : params->slots, MAX_SLOTS},
                  {"input_type", params->input_type, WF_INPUT_PACKED},
                  {"precision", params->precision, WF_PRECISION_FP8},
                  {"fusion", params->fusion, WF_FUSION_OFF},
                  {"gemm", params->gemm, WF_GEMM_HALF},
                  {"algorithm", params->algorithm, WF_ALGORITHM_WINOGRAD_1D},
                  {"matrix", params->matrix, WF_MATRIX_LAST},
                  {"sums", params->sums, WF_SUMS_FP16},
                  {"reserved", params->reserved, 0},
                  {"layout", params->layout, WF_LAYOUT_NHWC},
                  {"wait", params->wait, WF_WAIT_SLEEP},
                  {"self_check", params->self_check, WF_SELF_CHECK_FRESH}};
    for (size_t i = 0; i < WF_COUNT(ranges); i++)
        if (ranges[i].value > ranges[i].most)
            return wf_fail(err, WF_INVALID, "%s is %u, and can be at most %u", ranges[i].name,
                           ranges[i].value, ranges[i].most);
    return WF_OK;
}

static wf_status check_layout(const wf_net_params *params, const wf_graph *graph, wf_error *err) {
    if (params->layout != WF_LAYOUT_NHWC)
        return WF_OK;
    if (params->input_type == WF_INPUT_PACKED)
        return wf_fail(err, WF_INVALID, "packed inputs are planes, so their layout cannot be NHWC");
    const wf_port *port = wf_channels_last_port(graph);
    if (port)
        return wf_fail(err, WF_INVALID,
                       "'%s' has its channels last in the file, and layout nhwc would transpose it "
                       "again; use the default layout, which keeps the file's order",
                       port->name);
    return WF_OK;
}

static wf_status check_combinations(const wf_net *net, wf_error *err) {
    const wf_net_params *params = &net->params;
    if (!params->allocate != !params->deallocate)
        return wf_fail(err, WF_INVALID, "`allocate` and `deallocate` must be set together");
    if (net->backend)
        return WF_OK;
    if (params->gemm > WF_GEMM_NATIVE || params->algorithm > WF_ALGORITHM_DIRECT ||
        params->matrix > WF_MATRIX_OFF || params->sums == WF_SUMS_FP16)
        return wf_fail(err, WF_UNSUPPORTED,
                       "the reference convolves directly, in plain C: it has no Winograd, no "
                       "other gemm than native (not clblast, cublas or half), and no matrix "
                       "instructions or fp16 sums");
    if (params->allocate)
        return wf_fail(err, WF_UNSUPPORTED, "the reference has no device memory to allocate");
    return WF_OK;
}

static wf_status measure_ports(wf_net *net, const wf_graph *graph, wf_error *err) {
    net->input_count = graph->input_count;
    net->output_count = graph->output_count;
    for (uint32_t i = 0; i < graph->input_count; i++) {
        wf_shape shape = graph->nodes[graph->inputs[i].node].shape;
        wf_input_type type = wf_input_type_of(shape, net->params.input_type);
        if (type == WF_INPUT_PACKED && wf_shape_points(shape) > 64)
            return wf_fail(err, WF_UNSUPPORTED, "packed planes hold 64 points; '%s' has %ux%u",
                           graph->inputs[i].name, shape.height, shape.width);
        net->input_bytes[i] = wf_input_bytes(shape, type);
        net->input_align[i] = type == WF_INPUT_UINT8 ? 1 : type == WF_INPUT_FLOAT16 ? 2 : 4;
    }
    for (uint32_t i = 0; i < graph->output_count; i++) {
        size_t count = wf_shape_elements(graph->nodes[graph->outputs[i].node].shape);
        net->outputs_before[i + 1] = net->outputs_before[i] + (uint32_t)count;
    }
    if ((uint64_t)net->outputs_before[graph->output_count] * net->params.max_batch > INT32_MAX)
        return wf_fail(err, WF_NO_MEMORY, "the outputs of a batch of %u are too large",
                       net->params.max_batch);
    return WF_OK;
}

/* Neither stays the caller's, even after a failure, since the net will free them. */
static wf_status own_paths(wf_net_params *params, wf_error *err) {
    const char *folder =
        params->cache_folder && *params->cache_folder ? params->cache_folder : NULL;
    const char *file = params->tuning_file;
    params->cache_folder = folder ? strdup(folder) : NULL;
    params->tuning_file = file ? strdup(file) : NULL;
    if ((folder && !params->cache_folder) || (file && !params->tuning_file))
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    return WF_OK;
}

wf_status wf_read_params(wf_net *net, const wf_net_params *given, const wf_graph *graph,
                         wf_error *err) {
    wf_net_params *params = &net->params;
    *params = (wf_net_params)WF_NET_PARAMS_INIT;
    WF_TRY(wf_sized_read(sized_params, params, given, err));
    WF_TRY(own_paths(params, err));
    WF_TRY(check_ranges(params, err));
    WF_TRY(check_layout(params, graph, err));
    WF_TRY(check_combinations(net, err));
    WF_TRY(wf_resolve_transfer(net->device, &params->transfer, err));
    params->max_batch = params->max_batch ? params->max_batch : 256;
    params->slots = params->slots ? params->slots : 2;
    net->slot_count = params->slots == WF_NO_SLOTS ? 0 : params->slots;
    return measure_ports(net, graph, err);
}

wf_status wf_check_batch(const wf_net *net, uint32_t batch, wf_error *err) {
    if (batch < 1 || batch > net->params.max_batch)
        return wf_fail(err, WF_INVALID, "a batch of %u is not from 1 to max_batch, which is %u",
                       batch, net->params.max_batch);
    return WF_OK;
}
