/* Makes a net: plan, compile, upload, and try each plan once. */
#include "runtime/net.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BATCH 65536
#define MAX_SLOTS 64
#define FIRST_PARAMS_SIZE (offsetof(wf_net_params, progress_user) + sizeof(void *))

void wf_report_progress(const wf_net *net, const char *stage, uint32_t done, uint32_t total) {
    if (net->params.progress)
        net->params.progress(net->params.progress_user, stage, done, total);
}

static wf_status read_params(const wf_net_params *given, wf_net_params *params, wf_error *err) {
    *params = (wf_net_params)WF_NET_PARAMS_INIT;
    if (given && given->size < FIRST_PARAMS_SIZE)
        return wf_fail(err, WF_INVALID, "params.size is %zu; start from WF_NET_PARAMS_INIT",
                       given->size);
    if (given)
        memcpy(params, given, given->size < sizeof *params ? given->size : sizeof *params);
    params->size = sizeof *params;
    const struct {
        const char *name;
        uint32_t value, most;
    } ranges[] = {{"max_batch", params->max_batch, MAX_BATCH},
                  {"slots", params->slots, MAX_SLOTS},
                  {"input_type", params->input_type, WF_INPUT_PACKED},
                  {"precision", params->precision, WF_PRECISION_FP16},
                  {"fusion", params->fusion, WF_FUSION_OFF},
                  {"gemm", params->gemm, WF_GEMM_CUBLAS},
                  {"algorithm", params->algorithm, WF_ALGORITHM_WINOGRAD_1D},
                  {"matrix", params->matrix, WF_MATRIX_SM90},
                  {"layout", params->layout, WF_LAYOUT_NHWC}};
    for (size_t i = 0; i < WF_COUNT(ranges); i++)
        if (ranges[i].value > ranges[i].most)
            return wf_fail(err, WF_INVALID, "%s is %u, and can be at most %u", ranges[i].name,
                           ranges[i].value, ranges[i].most);
    params->max_batch = params->max_batch ? params->max_batch : 256;
    params->slots = params->slots ? params->slots : 2;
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
    }
    for (uint32_t i = 0; i <= graph->output_count; i++)
        net->outputs_before[i] = wf_outputs_before(graph, i);
    if ((uint64_t)net->outputs_before[graph->output_count] * net->params.max_batch > INT32_MAX)
        return wf_fail(err, WF_NO_MEMORY, "the outputs of a batch of %u are too large",
                       net->params.max_batch);
    return WF_OK;
}

static wf_status init_slots(wf_net *net, wf_error *err) {
    for (uint32_t i = 0; i < net->params.slots; i++)
        WF_TRY(wf_slot_init(&net->slots[i], net, err));
    return WF_OK;
}

static wf_status set_up_reference(wf_net *net, const wf_model *model, wf_error *err) {
    const wf_net_params *params = &net->params;
    if (params->gemm > WF_GEMM_NATIVE || params->algorithm > WF_ALGORITHM_DIRECT ||
        params->matrix > WF_MATRIX_OFF)
        return wf_fail(err, WF_UNSUPPORTED,
                       "the reference convolves directly, in plain C: it has no Winograd, no "
                       "cublas or clblast, and no matrix instructions");
    net->model = wf_model_retain(model);
    if (params->precision == WF_PRECISION_AUTO)
        net->params.precision = WF_PRECISION_FP32;
    wf_text_printf(&net->description, "the reference walks %d operations in double precision\n",
                   model->graph.node_count);
    return init_slots(net, err);
}

static void tear_down(wf_net *net) {
    for (uint32_t i = 0; net->slots && i < net->params.slots; i++)
        wf_slot_clear(&net->slots[i]);
    for (uint32_t i = 0; net->constants && i < net->schedule.constants.count; i++)
        net->backend->free(net->constants[i]);
    free(net->constants);
    free(net->kernels);
    net->constants = NULL;
    net->kernels = NULL;
    wf_schedule_clear(&net->schedule);
}

/* Some drivers finish compiling, and find their faults, only at the first launch. */
static wf_status try_plans(wf_net *net, wf_error *err) {
    wf_slot *slot = &net->slots[0];
    for (uint32_t i = 0; i < net->schedule.plans.count; i++) {
        wf_report_progress(net, "warming up", i, net->schedule.plans.count);
        for (uint32_t input = 0; input < net->input_count; input++)
            memset(slot->inputs[input].host, 0, net->input_bytes[input]);
        WF_TRY(wf_enqueue_batch(slot, slot->queue, &net->schedule.plans.at[i], 1, NULL, err));
        WF_TRY(net->backend->finish(slot->queue, err));
    }
    wf_report_progress(net, "warming up", net->schedule.plans.count, net->schedule.plans.count);
    return WF_OK;
}

static wf_status realise(wf_net *net, wf_error *err) {
    const wf_schedule *schedule = &net->schedule;
    net->kernels = calloc(schedule->kernels.count, sizeof(wf_kernel *));
    net->constants = calloc(schedule->constants.count, sizeof(wf_buffer *));
    if (!net->kernels || !net->constants)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    for (uint32_t i = 0; i < schedule->kernels.count; i++) {
        wf_report_progress(net, "compiling kernels", i, schedule->kernels.count);
        WF_TRY(wf_device_kernel(net->device, &schedule->kernels.at[i], &net->kernels[i], err));
    }
    wf_report_progress(net, "compiling kernels", schedule->kernels.count, schedule->kernels.count);
    WF_TRY(init_slots(net, err));
    WF_TRY(wf_upload_constants(net, net->slots[0].queue, err));
    return try_plans(net, err);
}

/* Where the caller left the choice to us, gives up what failed: the vendor's GEMM if its library is
 * missing, and the level of matrix instructions if the driver refused a kernel. */
static wf_status set_up_device(wf_net *net, const wf_graph *graph, wf_error *err) {
    wf_caps caps = net->device->found.desc.caps;
    for (;;) {
        WF_TRY(wf_schedule_make(graph, &caps, &net->params, &net->overrides, &net->schedule, err));
        wf_error cause;
        if (net->schedule.uses_vendor_gemm && net->backend->load_gemm(&cause) != WF_OK) {
            const char *name = wf_vendor_gemm_name(caps.vendor_gemm);
            if (net->params.gemm != WF_GEMM_AUTO)
                return wf_fail(err, WF_UNSUPPORTED, "gemm %s: %s", name, cause.message);
            wf_text_printf(&net->description, "not using %s: %s\n", name, cause.message);
            caps.vendor_gemm = 0;
        } else if (realise(net, &cause) == WF_OK) {
            break;
        } else if (cause.status == WF_DRIVER && net->params.matrix == WF_MATRIX_AUTO &&
                   caps.matrix > WF_MATRIX_OFF) {
            wf_text_printf(&net->description, "not using matrix %s: %s\n",
                           wf_matrix_name(caps.matrix), cause.message);
            caps.matrix--;
        } else {
            wf_error_set(err, cause.status, cause.driver_code, "%s", cause.message);
            return cause.status;
        }
        tear_down(net);
    }
    net->params.precision = net->schedule.half ? WF_PRECISION_FP16 : WF_PRECISION_FP32;
    wf_schedule_describe(&net->schedule, &net->description);
    return WF_OK;
}

static wf_status set_up(wf_net *net, const wf_model *model, wf_error *err) {
    net->slots = calloc(net->params.slots, sizeof *net->slots);
    if (!net->slots)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    WF_TRY(measure_ports(net, &model->graph, err));
    WF_TRY(net->backend ? set_up_device(net, &model->graph, err)
                        : set_up_reference(net, model, err));
    if (net->description.failed)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net's description");
    return WF_OK;
}

wf_status wf_net_create_with(wf_device *device, const wf_model *model, const wf_net_params *params,
                             const wf_overrides *overrides, wf_net **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!device || !model || !out)
        return wf_fail(err, WF_INVALID, "wf_net_create: the device, the model or `out` is NULL");
    wf_net_params own;
    WF_TRY(read_params(params, &own, err));
    wf_net *net = malloc(sizeof *net);
    if (!net)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a net");
    *net = (wf_net){.device = wf_device_retain(device),
                    .backend = device->backend,
                    .params = own,
                    .overrides = *overrides};
    pthread_mutex_init(&net->lock, NULL);
    pthread_cond_init(&net->slot_freed, NULL);
    wf_status status = set_up(net, model, err);
    if (status == WF_OK)
        *out = net;
    else
        wf_net_destroy(net);
    return status;
}

wf_status wf_net_create(wf_device *device, const wf_model *model, const wf_net_params *params,
                        wf_net **out, wf_error *err) {
    return wf_net_create_with(device, model, params, &(wf_overrides){0}, out, err);
}

void wf_net_destroy(wf_net *net) {
    if (!net)
        return;
    tear_down(net);
    free(net->slots);
    free(net->description.chars);
    pthread_cond_destroy(&net->slot_freed);
    pthread_mutex_destroy(&net->lock);
    wf_model_destroy(net->model);
    wf_device_destroy(net->device);
    free(net);
}

const wf_net_params *wf_net_get_params(const wf_net *net) {
    return net ? &net->params : NULL;
}

const char *wf_net_describe(const wf_net *net) {
    return net ? net->description.chars : NULL;
}

size_t wf_net_input_bytes(const wf_net *net, uint32_t index) {
    return net && index < net->input_count ? net->input_bytes[index] : 0;
}
