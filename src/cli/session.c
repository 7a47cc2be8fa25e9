#include "session.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "report.h"
#include "tensor.h"

static const char demo_spec[] = "64x6-se8";
static const char random_prefix[] = "random:";

bool succeeded(wf_status status, const wf_error *err) {
    return status == WF_OK || fail("%s", err->message);
}

bool session_load(session *s, const char *name, const options *opts) {
    const char *spec = strcmp(name, "demo") == 0 ? demo_spec : NULL;
    if (strncmp(name, random_prefix, strlen(random_prefix)) == 0)
        spec = name + strlen(random_prefix);
    if (spec && (opts->policy_head || opts->value_head))
        return fail("%s: only an lc0 file has heads to choose from", name);
    wf_load_params params = WF_LOAD_PARAMS_INIT;
    params.policy_head = policy_head_names[opts->policy_head];
    params.value_head = value_head_names[opts->value_head];
    wf_error err;
    progress_show("loading the network", 0, 0);
    wf_status status = spec ? wf_model_random(spec, &s->model, &err)
                            : wf_model_load_with(name, &params, &s->model, &err);
    progress_clear();
    if (!succeeded(status, &err))
        return false;
    s->name = name;
    s->info = wf_model_get_info(s->model);
    if (s->info->input_count > MAX_TENSORS || s->info->output_count > MAX_TENSORS)
        return fail("%s has more than %d inputs or outputs", name, MAX_TENSORS);
    return true;
}

void session_take_model(session *s, wf_model *model) {
    wf_model_destroy(s->model);
    s->model = model;
    s->info = wf_model_get_info(model);
}

bool session_set_board(session *s, board size) {
    if (!size.height)
        return true;
    wf_model *resized;
    wf_error err;
    if (wf_model_with_board(s->model, size.height, size.width, &resized, &err) != WF_OK)
        return fail("%s: %s", s->name, err.message);
    session_take_model(s, resized);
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

uint32_t session_input_type(const session *s, uint32_t asked) {
    if (asked != INPUT_TYPE_UNSET)
        return asked;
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

wf_net_params session_complete(const session *s, wf_net_params params) {
    params.input_type = session_input_type(s, params.input_type);
    params.progress = show_stage;
    params.cache_folder = wf_user_cache_folder();
    return params;
}

static void warn_of_fallbacks(const wf_net *net) {
    for (uint32_t i = 0; wf_net_warning(net, i); i++)
        report("warning: %s: %s", wf_net_get_device_info(net)->id, wf_net_warning(net, i));
    size_t slots = wf_net_get_memory(net)->fallback_slots;
    if (slots)
        report("warning: %s could not pin the memory of %zu slots, so they are pageable and slower",
               wf_net_get_device_info(net)->id, slots);
}

void session_return_slots(session *s) {
    while (s->slot_count > 0)
        wf_slot_release(s->slots[--s->slot_count]);
}

wf_status session_borrow_slots(session *s, wf_error *err) {
    for (; !s->pool && s->slot_count < s->params.slots; s->slot_count++) {
        wf_status status = wf_net_acquire(s->net, &s->slots[s->slot_count], err);
        if (status != WF_OK)
            return status;
    }
    return WF_OK;
}

static void drop_net(session *s) {
    session_return_slots(s);
    if (!s->pool)
        wf_net_destroy(s->net);
    s->net = NULL;
}

wf_status session_try_compile(session *s, wf_net_params params, wf_error *err) {
    drop_net(s);
    params = session_complete(s, params);
    wf_status status = wf_net_create(s->device, s->model, &params, &s->net, err);
    progress_clear();
    if (status != WF_OK)
        return status;
    warn_of_fallbacks(s->net);
    s->params = *wf_net_get_params(s->net);
    return session_borrow_slots(s, err);
}

bool session_compile(session *s, wf_net_params params) {
    wf_error err;
    return succeeded(session_try_compile(s, params, &err), &err);
}

bool session_open_pool(session *s, const char *ids, wf_net_params params) {
    params = session_complete(s, params);
    wf_error err;
    progress_show("opening the device", 0, 0);
    wf_status status = wf_pool_create(ids, s->model, &params, &s->pool, &err);
    progress_clear();
    if (!succeeded(status, &err))
        return false;
    for (uint32_t i = 0; wf_pool_net(s->pool, i); i++)
        warn_of_fallbacks(wf_pool_net(s->pool, i));
    s->net = wf_pool_net(s->pool, 0);
    s->params = *wf_net_get_params(s->net);
    return true;
}

const wf_device_info *session_device(const session *s, uint32_t index) {
    if (!s->pool)
        return index == 0 ? wf_device_get_info(s->device) : NULL;
    const wf_net *net = wf_pool_net(s->pool, index);
    return net ? wf_net_get_device_info(net) : NULL;
}

wf_pool_stats session_stats(const session *s, uint32_t index) {
    wf_pool_stats stats = WF_POOL_STATS_INIT;
    wf_pool_get_stats(s->pool, index, &stats, NULL);
    return stats;
}

uint32_t session_pool_depth(const session *s) {
    uint32_t depth = 1;
    for (uint32_t i = 0; wf_pool_net(s->pool, i); i++)
        depth += wf_net_get_params(wf_pool_net(s->pool, i))->slots;
    return depth;
}

static bool uses_fp16(const session *s) {
    for (uint32_t i = 0; wf_pool_net(s->pool, i); i++)
        if (wf_net_get_params(wf_pool_net(s->pool, i))->precision >= WF_PRECISION_FP16)
            return true;
    return s->params.precision >= WF_PRECISION_FP16;
}

static bool check_finite(const session *s, uint32_t index, const float *batch, uint32_t position,
                         uint64_t number) {
    const wf_tensor_info *output = wf_model_output(s->model, index);
    if (all_finite(batch + position * output->elements, output->elements))
        return true;
    return fail("output '%s' of position %" PRIu64 " is not finite; %s", output->name, number,
                uses_fp16(s)
                    ? "fp16 may have overflowed, so try --precision fp32"
                    : "this is --precision fp32 already, so look at the inputs and weights");
}

bool session_check_slot(const session *s, wf_slot *slot, uint32_t position, uint64_t number) {
    for (uint32_t i = 0; i < s->info->output_count; i++)
        if (!check_finite(s, i, wf_slot_output(slot, i), position, number))
            return false;
    return true;
}

bool session_check_outputs(const session *s, const host_outputs *outputs, uint32_t position,
                           uint64_t number) {
    for (uint32_t i = 0; i < s->info->output_count; i++)
        if (!check_finite(s, i, outputs->at[i], position, number))
            return false;
    return true;
}

void session_close(session *s) {
    drop_net(s);
    wf_pool_destroy(s->pool);
    wf_device_destroy(s->device);
    wf_model_destroy(s->model);
    *s = (session){0};
}
