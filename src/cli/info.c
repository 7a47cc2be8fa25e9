/* winofuse info */
#include <inttypes.h>
#include <stdio.h>

#include "commands.h"
#include "session.h"
#include "tensor.h"

/* wf_model_input or wf_model_output. */
typedef const wf_tensor_info *(*tensor_getter)(const wf_model *model, uint32_t index);

static void print_tensors(const wf_model *model, tensor_getter get, const char *label) {
    for (uint32_t i = 0; get(model, i); i++)
        printf("%-11s %s %s\n", label, get(model, i)->name, tensor_shape(get(model, i), "N").text);
}

static void print_text(const session *s) {
    const wf_model_info *info = s->info;
    if (s->net)
        session_print(s, &s->params);
    else
        printf("network     %s: %s\n", s->name, info->description);
    printf("format      %s", info->format);
    if (info->chess_input_format)
        printf(", chess input format %u", info->chess_input_format);
    if (info->any_board)
        printf(", for boards of any size");
    putchar('\n');
    print_tensors(s->model, wf_model_input, "input");
    print_tensors(s->model, wf_model_output, "output");
    printf("size        %" PRIu64 " parameters, %.1f MB as float32\n", info->parameters,
           (double)info->parameters * sizeof(float) / 1e6);
    printf("work        %.4g GFLOP for each position\n", (double)info->flops / 1e9);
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

static void print_json(const session *s) {
    json out = {0};
    json_begin_object(&out, NULL);
    if (s->net) {
        session_json(s, &s->params, &out);
    } else {
        json_string(&out, "network", s->name);
        json_string(&out, "description", s->info->description);
    }
    json_string(&out, "format", s->info->format);
    json_integer(&out, "chess_input_format", s->info->chess_input_format);
    json_bool(&out, "any_board", s->info->any_board);
    tensors_json(s->model, wf_model_input, &out, "inputs");
    tensors_json(s->model, wf_model_output, &out, "outputs");
    json_integer(&out, "parameters", s->info->parameters);
    json_integer(&out, "flops", s->info->flops);
    if (s->net)
        json_string(&out, "plan", wf_net_describe(s->net));
    json_end_object(&out);
}

bool command_info(const options *opts) {
    session s = {0};
    bool ok = session_load(&s, opts->operands[0]) && session_set_board(&s, opts->board);
    if (ok && opts->plan)
        ok = session_open_device(&s, opts->device) && session_compile(&s, opts->params);
    if (ok)
        (opts->json ? print_json : print_text)(&s);
    session_close(&s);
    return ok;
}
