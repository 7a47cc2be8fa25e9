#include "session.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "devices.h"
#include "report.h"
#include "tensor.h"

static const char demo_spec[] = "64x6-se8";
static const char random_prefix[] = "random:";

bool succeeded(wf_status status, const wf_error *err) {
    return status == WF_OK || fail("%s", err->message);
}

bool session_load(session *s, const char *name) {
    wf_error err;
    wf_status status;
    progress_show("loading the network", 0, 0);
    if (strcmp(name, "demo") == 0)
        status = wf_model_random(demo_spec, &s->model, &err);
    else if (strncmp(name, random_prefix, strlen(random_prefix)) == 0)
        status = wf_model_random(name + strlen(random_prefix), &s->model, &err);
    else
        status = wf_model_load(name, &s->model, &err);
    progress_clear();
    if (!succeeded(status, &err))
        return false;
    s->name = name;
    s->info = wf_model_get_info(s->model);
    if (s->info->input_count > MAX_TENSORS || s->info->output_count > MAX_TENSORS)
        return fail("%s has more than %d inputs or outputs", name, MAX_TENSORS);
    return true;
}

bool session_set_board(session *s, board size) {
    if (!size.height)
        return true;
    wf_model *resized;
    wf_error err;
    if (wf_model_with_board(s->model, size.height, size.width, &resized, &err) != WF_OK)
        return fail("%s: %s", s->name, err.message);
    wf_model_destroy(s->model);
    s->model = resized;
    s->info = wf_model_get_info(resized);
    return true;
}

bool session_open_device(session *s, const char *id) {
    wf_error err;
    progress_show("opening the device", 0, 0);
    wf_status status = wf_device_open(id, &s->device, &err);
    progress_clear();
    return succeeded(status, &err);
}

static void show_stage(void *user, const char *stage, uint32_t done, uint32_t total) {
    (void)user;
    progress_show(stage, done, total);
}

static uint32_t most_compact_input_type(const session *s) {
    uint32_t type = WF_INPUT_PACKED;
    for (uint32_t i = 0; i < s->info->input_count; i++) {
        const wf_tensor_info *input = wf_model_input(s->model, i);
        if (tensor_is_image(input))
            return WF_INPUT_FLOAT32;
        if (tensor_has_board(input) && tensor_points(input) > PACKED_POINTS)
            type = WF_INPUT_UINT8;
    }
    return type;
}

static void drop_net(session *s) {
    while (s->slot_count > 0)
        wf_slot_release(s->slots[--s->slot_count]);
    wf_net_destroy(s->net);
    s->net = NULL;
}

wf_status session_try_compile(session *s, wf_net_params params, wf_error *err) {
    drop_net(s);
    if (params.input_type == INPUT_TYPE_UNSET)
        params.input_type = most_compact_input_type(s);
    params.progress = show_stage;
    wf_status status = wf_net_create(s->device, s->model, &params, &s->net, err);
    progress_clear();
    if (status != WF_OK)
        return status;
    s->params = *wf_net_get_params(s->net);
    for (; s->slot_count < s->params.slots; s->slot_count++) {
        status = wf_net_acquire(s->net, &s->slots[s->slot_count], err);
        if (status != WF_OK)
            return status;
    }
    return WF_OK;
}

bool session_compile(session *s, wf_net_params params) {
    wf_error err;
    return succeeded(session_try_compile(s, params, &err), &err);
}

bool session_check_finite(const session *s, wf_slot *slot, uint32_t position, uint64_t number) {
    const char *remedy =
        s->params.precision == WF_PRECISION_FP16
            ? "fp16 may have overflowed, so try --precision fp32"
            : "this is --precision fp32 already, so look at the inputs and weights";
    for (uint32_t i = 0; i < s->info->output_count; i++) {
        const wf_tensor_info *output = wf_model_output(s->model, i);
        if (!all_finite(wf_slot_output(slot, i) + position * output->elements, output->elements))
            return fail("output '%s' of position %" PRIu64 " is not finite; %s", output->name,
                        number, remedy);
    }
    return true;
}

void session_close(session *s) {
    drop_net(s);
    wf_device_destroy(s->device);
    wf_model_destroy(s->model);
    *s = (session){0};
}

static const char *input_type_name(const session *s, const wf_net_params *params) {
    bool unset = params->input_type == INPUT_TYPE_UNSET;
    return input_type_names[unset ? most_compact_input_type(s) : params->input_type];
}

void session_print(const session *s, const wf_net_params *params) {
    const wf_device_info *device = wf_device_get_info(s->device);
    printf("network     %s: %s\n", s->name, s->info->description);
    printf("device      %s: %s\n", device->id, device->name);
    printf("driver      %s\n", device->driver);
    printf("options     --precision %s --fusion %s --gemm %s --algorithm %s --matrix %s\n"
           "            --input-type %s --slots %u\n",
           precision_names[params->precision], fusion_names[params->fusion],
           gemm_names[params->gemm], algorithm_names[params->algorithm],
           matrix_names[params->matrix], input_type_name(s, params), params->slots);
}

void session_json(const session *s, const wf_net_params *params, json *out) {
    json_string(out, "network", s->name);
    json_string(out, "description", s->info->description);
    device_json(wf_device_get_info(s->device), out, "device");
    json_begin_object(out, "options");
    json_string(out, "precision", precision_names[params->precision]);
    json_string(out, "fusion", fusion_names[params->fusion]);
    json_string(out, "gemm", gemm_names[params->gemm]);
    json_string(out, "algorithm", algorithm_names[params->algorithm]);
    json_string(out, "matrix", matrix_names[params->matrix]);
    json_string(out, "input_type", input_type_name(s, params));
    json_integer(out, "slots", params->slots);
    json_integer(out, "max_batch", params->max_batch);
    json_end_object(out);
}
