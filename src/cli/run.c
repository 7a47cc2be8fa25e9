/* winofuse run: streams .npy files through the net's slots. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "npy.h"
#include "report.h"
#include "session.h"
#include "tensor.h"

enum {
    DEFAULT_BATCH = 256
};

typedef struct run {
    session session;
    npy_reader inputs[MAX_TENSORS];
    outfile outputs[MAX_TENSORS];
    bool made_folder;
    uint64_t positions;
    float *values; /* one batch of one input, as read */
    /* [slot][max_batch]: the position's inputs hold NaN or infinity, so its outputs may too. */
    bool *tainted;
    uint64_t tainted_count;
} run;

/* Positions `first` to `first + count - 1`, and the slot that they go through. */
typedef struct batch {
    uint64_t first;
    uint32_t count;
    wf_slot *slot;
    bool *tainted;
} batch;

/* The FILE of a word NAME=FILE if NAME is `name`, else NULL. */
static const char *path_if_named(const char *word, const char *name) {
    size_t length = strlen(name);
    return strncmp(word, name, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

static bool check_input_name(const session *s, const char *word) {
    char names[256] = "";
    size_t used = 0;
    for (uint32_t i = 0; i < s->info->input_count; i++) {
        const char *name = wf_model_input(s->model, i)->name;
        if (path_if_named(word, name))
            return true;
        if (used < sizeof names)
            used +=
                (size_t)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", name);
    }
    return fail("%s has no input '%.*s'; it takes: %s", s->name, (int)strcspn(word, "="), word,
                names);
}

static bool open_inputs(run *r, const word_list *given) {
    const session *s = &r->session;
    for (uint32_t i = 0; i < given->count; i++)
        if (!check_input_name(s, given->words[i]))
            return false;
    for (uint32_t i = 0; i < s->info->input_count; i++) {
        const wf_tensor_info *tensor = wf_model_input(s->model, i);
        const char *path = NULL;
        for (uint32_t word = 0; word < given->count && !path; word++)
            path = path_if_named(given->words[word], tensor->name);
        if (!path)
            return fail("%s also needs --input %s=FILE, of shape %s", s->name, tensor->name,
                        tensor_shape(tensor, "N").text);
        if (!npy_open(&r->inputs[i], path))
            return false;
    }
    return true;
}

/* The board of the first file of planes. Zero if there is none to go by, or no choice. */
static board board_of_files(const run *r) {
    const session *s = &r->session;
    for (uint32_t i = 0; s->info->any_board && i < s->info->input_count; i++) {
        const npy_header *header = &r->inputs[i].header;
        const wf_tensor_info *tensor = wf_model_input(s->model, i);
        if (!tensor_has_board(tensor) || header->rank < 3 || header->rank > 4)
            continue;
        const uint64_t *dims = header->shape + header->rank - 3;
        if (dims[0] == tensor->dims[0] && dims[1] <= UINT32_MAX && dims[2] <= UINT32_MAX)
            return (board){(uint32_t)dims[1], (uint32_t)dims[2]};
    }
    return (board){0, 0};
}

static bool match_inputs(run *r) {
    session *s = &r->session;
    if (!session_set_board(s, board_of_files(r)))
        return false;
    for (uint32_t i = 0; i < s->info->input_count; i++) {
        if (!npy_expect(&r->inputs[i], wf_model_input(s->model, i)))
            return false;
        r->positions = r->inputs[0].positions;
        if (r->inputs[i].positions != r->positions)
            return fail("%s has %" PRIu64 " positions, but %s has %" PRIu64, r->inputs[i].path,
                        r->inputs[i].positions, r->inputs[0].path, r->positions);
    }
    return true;
}

/* A net has one input type for all its boards, so files of different types meet in float32. */
static uint32_t input_type_of_files(const run *r) {
    uint32_t common = INPUT_TYPE_UNSET;
    for (uint32_t i = 0; i < r->session.info->input_count; i++) {
        if (!tensor_has_board(wf_model_input(r->session.model, i)))
            continue;
        uint32_t type = npy_input_type(&r->inputs[i]);
        common = common == INPUT_TYPE_UNSET || common == type ? type : WF_INPUT_FLOAT32;
    }
    return common;
}

static bool prepare_net(run *r, const options *opts) {
    session *s = &r->session;
    wf_net_params params = opts->params;
    if (params.input_type == INPUT_TYPE_UNSET)
        params.input_type = input_type_of_files(r);
    if (params.max_batch == 0) {
        uint64_t wanted = r->positions ? r->positions : 1;
        params.max_batch = wanted < DEFAULT_BATCH ? (uint32_t)wanted : DEFAULT_BATCH;
    }
    if (!session_open_device(s, opts->device) || !session_compile(s, params))
        return false;

    size_t most_elements = 0;
    for (uint32_t i = 0; i < s->info->input_count; i++)
        if (wf_model_input(s->model, i)->elements > most_elements)
            most_elements = wf_model_input(s->model, i)->elements;
    r->values = allocate(params.max_batch, most_elements * sizeof *r->values);
    r->tainted = r->values ? allocate(s->slot_count, params.max_batch * sizeof *r->tainted) : NULL;
    return r->tainted != NULL;
}

/* An ONNX output can have any name, such as "/head/Gemm_output_0". Its file stays in the folder. */
static char *output_path(const char *folder, const char *name) {
    size_t size = strlen(folder) + strlen(name) + sizeof "/.npy";
    char *path = allocate(size, 1);
    if (!path)
        return NULL;
    int start = snprintf(path, size, "%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/");
    snprintf(path + start, size - start, "%s.npy", name);
    for (char *slash = path + start; (slash = strchr(slash, '/'));)
        *slash = '_';
    return path;
}

static bool open_output(run *r, uint32_t index, const char *path) {
    const wf_tensor_info *tensor = wf_model_output(r->session.model, index);
    for (uint32_t i = 0; i < index; i++)
        if (strcmp(r->outputs[i].path, path) == 0)
            return fail("outputs '%s' and '%s' would both be written to %s",
                        wf_model_output(r->session.model, i)->name, tensor->name, path);
    return outfile_open(&r->outputs[index], path) &&
           npy_write_header(&r->outputs[index], tensor, r->positions);
}

static bool open_outputs(run *r, const char *folder) {
    bool ok = make_folder(folder, &r->made_folder);
    for (uint32_t i = 0; ok && i < r->session.info->output_count; i++) {
        char *path = output_path(folder, wf_model_output(r->session.model, i)->name);
        ok = path && open_output(r, i, path);
        free(path);
    }
    return ok;
}

/* Past the last position, the batch is empty. */
static batch batch_from(const run *r, uint64_t first, size_t slot) {
    uint32_t max_batch = r->session.params.max_batch;
    uint64_t left = r->positions - first;
    return (batch){first, left < max_batch ? (uint32_t)left : max_batch, r->session.slots[slot],
                   r->tainted + slot * max_batch};
}

static bool start_batch(run *r, batch b) {
    const session *s = &r->session;
    memset(b.tainted, 0, b.count * sizeof *b.tainted);
    for (uint32_t i = 0; i < s->info->input_count; i++) {
        if (!npy_read(&r->inputs[i], b.count, r->values))
            return false;
        const wf_tensor_info *tensor = wf_model_input(s->model, i);
        char *room = wf_slot_input(b.slot, i);
        size_t position_bytes = wf_net_input_bytes(s->net, i);
        for (uint32_t p = 0; p < b.count; p++) {
            const float *values = r->values + p * tensor->elements;
            b.tainted[p] |= !all_finite(values, tensor->elements);
            if (!tensor_encode(tensor, s->params.input_type, values, b.first + p,
                               room + p * position_bytes))
                return false;
        }
    }
    wf_error err;
    return succeeded(wf_slot_submit(b.slot, b.count, &err), &err);
}

static bool finish_batch(run *r, batch b) {
    const session *s = &r->session;
    wf_error err;
    if (!succeeded(wf_slot_wait(b.slot, &err), &err))
        return false;
    for (uint32_t p = 0; p < b.count; p++) {
        if (b.tainted[p])
            r->tainted_count++;
        else if (!session_check_finite(s, b.slot, p, b.first + p))
            return false;
    }
    for (uint32_t i = 0; i < s->info->output_count; i++) {
        size_t bytes = b.count * wf_model_output(s->model, i)->elements * sizeof(float);
        if (!outfile_write(&r->outputs[i], wf_slot_output(b.slot, i), bytes))
            return false;
    }
    progress_show("evaluating", b.first + b.count, r->positions);
    return true;
}

/* The slots take turns, so batches finish in the order of the file. */
static bool evaluate(run *r) {
    batch in_flight[MAX_SLOTS] = {{0}};
    uint64_t started = 0, finished = 0;
    while (finished < r->positions) {
        for (uint32_t slot = 0; slot < r->session.slot_count; slot++) {
            batch *b = &in_flight[slot];
            if (b->count && !finish_batch(r, *b))
                return false;
            finished += b->count;
            *b = batch_from(r, started, slot);
            if (b->count && !start_batch(r, *b))
                return false;
            started += b->count;
        }
    }
    progress_clear();
    if (r->tainted_count)
        report("warning: the inputs of %" PRIu64 " of the positions hold NaN or infinity, so their "
               "outputs mean nothing",
               r->tainted_count);
    return true;
}

static void print_text(const run *r) {
    char positions[24];
    snprintf(positions, sizeof positions, "%" PRIu64, r->positions);
    for (uint32_t i = 0; i < r->session.info->output_count; i++)
        printf("%s %s\n", r->outputs[i].path,
               tensor_shape(wf_model_output(r->session.model, i), positions).text);
}

static void print_json(const run *r) {
    json out = {0};
    json_begin_object(&out, NULL);
    session_json(&r->session, &r->session.params, &out);
    json_integer(&out, "positions", r->positions);
    json_begin_array(&out, "outputs");
    for (uint32_t i = 0; i < r->session.info->output_count; i++) {
        json_begin_object(&out, NULL);
        tensor_json(wf_model_output(r->session.model, i), &out);
        json_string(&out, "path", r->outputs[i].path);
        json_end_object(&out);
    }
    json_end_array(&out);
    json_end_object(&out);
}

bool command_run(const options *opts) {
    run r = {0};
    bool ok = session_load(&r.session, opts->operands[0]) && open_inputs(&r, &opts->inputs) &&
              match_inputs(&r) && prepare_net(&r, opts) && open_outputs(&r, opts->output) &&
              evaluate(&r) && outfile_commit(r.outputs, r.session.info->output_count);
    if (ok)
        (opts->json ? print_json : print_text)(&r);

    for (size_t i = 0; i < MAX_TENSORS; i++) {
        npy_close(&r.inputs[i]);
        outfile_close(&r.outputs[i]);
    }
    if (!ok && r.made_folder)
        rmdir(opts->output);
    free(r.values);
    free(r.tainted);
    session_close(&r.session);
    return ok;
}
