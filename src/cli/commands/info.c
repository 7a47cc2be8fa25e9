/* winofuse info */
#include <inttypes.h>
#include <stdio.h>

#include "commands.h"
#include "report.h"
#include "setup.h"
#include "tensor.h"

/* wf_model_input or wf_model_output. */
typedef const wf_tensor_info *(*tensor_getter)(const wf_model *model, uint32_t index);

static void print_tensors(const wf_model *model, tensor_getter get, const char *label) {
    for (uint32_t i = 0; get(model, i); i++)
        printf("%-11s %s %s\n", label, get(model, i)->name, tensor_shape(get(model, i), "N").text);
}

static size_t device_bytes(const wf_memory_info *memory, uint32_t slots) {
    return memory->weight_bytes + slots * (memory->workspace_bytes + memory->transfer_bytes);
}

static void print_memory(const wf_memory_info *memory, const wf_net_params *params) {
    printf("memory      %.1f MB on the device for batches of %u, and %.1f MB more while loading\n",
           (double)device_bytes(memory, params->slots) / 1e6, params->max_batch,
           (double)memory->loading_bytes / 1e6);
    printf(
        "            weights %.1f MB; each slot has a workspace of %.1f MB and transfers %.1f MB\n",
        (double)memory->weight_bytes / 1e6, (double)memory->workspace_bytes / 1e6,
        (double)memory->transfer_bytes / 1e6);
    printf("            %.1f MB pinned on the host\n", (double)memory->pinned_bytes / 1e6);
}

static void print_text(const session *s, const wf_memory_info *memory) {
    const wf_model_info *info = s->info;
    if (s->device)
        setup_print(s, &s->params);
    else
        printf("network     %s: %s\n", plain(s->name).text, info->description);
    printf("format      %s", info->format);
    if (info->chess_input_format)
        printf(", chess input format %u", info->chess_input_format);
    if (info->any_board)
        printf(", for boards of any size");
    putchar('\n');
    if (info->katago.version)
        printf("multipliers score mean %g, deviation %g, lead %g\n",
               info->katago.score_mean_multiplier, info->katago.score_stdev_multiplier,
               info->katago.lead_multiplier);
    print_tensors(s->model, wf_model_input, "input");
    print_tensors(s->model, wf_model_output, "output");
    printf("size        %" PRIu64 " parameters, %.1f MB as float32\n", info->parameters,
           (double)info->parameters * sizeof(float) / 1e6);
    printf("work        %.4g GFLOP for each position\n", (double)info->flops / 1e9);
    if (s->device)
        print_memory(memory, &s->params);
    if (s->net)
        printf("\n%s", wf_net_describe(s->net));
}

static void tensors_json(const wf_model *model, tensor_getter get, json *out, const char *key) {
    json_begin_array(out, key);
    for (uint32_t i = 0; get(model, i); i++) {
        json_begin_object(out, NULL);
        tensor_json(get(model, i), out);
        json_end_object(out);
    }
    json_end_array(out);
}

static void memory_json(const wf_memory_info *memory, uint32_t slots, json *out) {
    json_begin_object(out, "memory");
    json_integer(out, "device_bytes", device_bytes(memory, slots));
    json_integer(out, "weight_bytes", memory->weight_bytes);
    json_integer(out, "workspace_bytes", memory->workspace_bytes);
    json_integer(out, "transfer_bytes", memory->transfer_bytes);
    json_integer(out, "loading_bytes", memory->loading_bytes);
    json_integer(out, "pinned_bytes", memory->pinned_bytes);
    json_end_object(out);
}

static void katago_json(const wf_katago_info *katago, json *out) {
    json_begin_object(out, "katago");
    json_integer(out, "version", katago->version);
    json_bool(out, "pass_alive_with_suicide", katago->pass_alive_with_suicide);
    json_number(out, "td_score_multiplier", katago->td_score_multiplier);
    json_number(out, "score_mean_multiplier", katago->score_mean_multiplier);
    json_number(out, "score_stdev_multiplier", katago->score_stdev_multiplier);
    json_number(out, "lead_multiplier", katago->lead_multiplier);
    json_number(out, "variance_time_multiplier", katago->variance_time_multiplier);
    json_number(out, "shortterm_value_multiplier", katago->shortterm_value_multiplier);
    json_number(out, "shortterm_score_multiplier", katago->shortterm_score_multiplier);
    json_end_object(out);
}

static void print_json(const session *s, const wf_memory_info *memory) {
    json out = {0};
    json_begin_object(&out, NULL);
    if (s->device) {
        setup_json(s, &s->params, &out);
    } else {
        json_string(&out, "network", s->name);
        json_string(&out, "description", s->info->description);
    }
    json_string(&out, "format", s->info->format);
    json_integer(&out, "chess_input_format", s->info->chess_input_format);
    json_bool(&out, "any_board", s->info->any_board);
    if (s->info->katago.version)
        katago_json(&s->info->katago, &out);
    tensors_json(s->model, wf_model_input, &out, "inputs");
    tensors_json(s->model, wf_model_output, &out, "outputs");
    json_integer(&out, "parameters", s->info->parameters);
    json_integer(&out, "flops", s->info->flops);
    if (s->device)
        memory_json(memory, s->params.slots, &out);
    if (s->net)
        json_string(&out, "plan", wf_net_describe(s->net));
    json_end_object(&out);
}

/* No net is made that could say which defaults are in force, so they are chosen here. */
static bool plan_memory(session *s, wf_net_params params, wf_memory_info *out) {
    params = session_complete(s, params);
    params.max_batch = params.max_batch ? params.max_batch : DEFAULT_BATCH;
    params.slots = params.slots ? params.slots : DEFAULT_SLOTS;
    s->params = params;
    wf_error err;
    return succeeded(wf_net_plan_memory(s->device, s->model, &params, out, &err), &err);
}

bool command_info(const options *opts) {
    session s = {0};
    wf_memory_info planned = WF_MEMORY_INFO_INIT;
    bool ok = session_load(&s, opts->operands[0], opts) && session_set_board(&s, opts->board);
    if (ok && (opts->plan || opts->memory))
        ok = session_open_device(&s, opts->device) &&
             (opts->plan ? session_compile(&s, opts->params)
                         : plan_memory(&s, opts->params, &planned));
    if (ok)
        (opts->json ? print_json : print_text)(&s, s.net ? wf_net_get_memory(s.net) : &planned);
    session_close(&s);
    return ok;
}
