/* winofuse run: streams .npy files through a pool of one device or several. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "commands.h"
#include "npy.h"
#include "report.h"
#include "setup.h"
#include "tensor.h"

/* Room for one job. While `job` is set, it has positions `first` to `first + count - 1`. */
typedef struct batch {
    wf_job *job;
    uint64_t first;
    uint32_t count;
    void *inputs[MAX_TENSORS];
    host_outputs outputs;
    bool *tainted; /* the position's inputs hold NaN or infinity, so its outputs may too */
} batch;

typedef struct run {
    session session;
    npy_reader inputs[MAX_TENSORS];
    outfile outputs[MAX_TENSORS];
    bool made_folder;
    uint64_t positions;
    float *values; /* one batch of one input, as read */
    batch *batches;
    uint32_t batch_count;
    uint64_t tainted_count;
} run;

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
        if (s->info->channels_last && dims[0] <= UINT32_MAX && dims[1] <= UINT32_MAX)
            return (board){(uint32_t)dims[0], (uint32_t)dims[1]};
        bool one_plane = header->rank == 3 && tensor->dims[0] == 1; /* [N][H][W] */
        if ((one_plane || dims[0] == tensor->dims[0]) && dims[1] <= UINT32_MAX &&
            dims[2] <= UINT32_MAX)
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
    if (!session_open_pool(s, opts->device, params))
        return false;

    size_t most_elements = 0;
    for (uint32_t i = 0; i < s->info->input_count; i++)
        if (wf_model_input(s->model, i)->elements > most_elements)
            most_elements = wf_model_input(s->model, i)->elements;
    r->values = allocate(params.max_batch, most_elements * sizeof *r->values);
    r->batches = r->values ? allocate(session_pool_depth(s), sizeof *r->batches) : NULL;
    r->batch_count = r->batches ? session_pool_depth(s) : 0;
    return r->batches != NULL;
}

static bool open_outputs(run *r, const char *folder) {
    bool ok = make_folder(folder, &r->made_folder);
    for (uint32_t i = 0; ok && i < r->session.info->output_count; i++) {
        const wf_tensor_info *tensor = wf_model_output(r->session.model, i);
        size_t size = strlen(folder) + strlen(tensor->name) + sizeof "/.npy";
        char *path = allocate(size, 1);
        if (!path)
            return false;
        const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
        snprintf(path, size, "%s%s%s.npy", folder, separator, tensor->name);
        ok = outfile_open(&r->outputs[i], path) &&
             npy_write_header(&r->outputs[i], tensor, r->positions);
        free(path);
    }
    return ok;
}

static bool make_room(const session *s, batch *b) {
    uint32_t most = s->params.max_batch;
    for (uint32_t i = 0; i < s->info->input_count; i++) {
        b->inputs[i] = allocate(most, wf_net_input_bytes(s->net, i));
        if (!b->inputs[i])
            return false;
    }
    b->tainted = allocate(most, sizeof *b->tainted);
    return b->tainted && outputs_create(&b->outputs, s->model, most);
}

static void free_batch(batch *b) {
    if (b->job)
        wf_job_wait(b->job, NULL);
    for (size_t i = 0; i < MAX_TENSORS; i++)
        free(b->inputs[i]);
    outputs_destroy(&b->outputs);
    free(b->tainted);
}

static bool read_input(run *r, batch *b, uint32_t index) {
    const session *s = &r->session;
    if (!npy_read(&r->inputs[index], b->count, r->values))
        return false;
    const wf_tensor_info *tensor = wf_model_input(s->model, index);
    size_t position_bytes = wf_net_input_bytes(s->net, index);
    for (uint32_t p = 0; p < b->count; p++) {
        const float *values = r->values + p * tensor->elements;
        b->tainted[p] |= !all_finite(values, tensor->elements);
        if (!tensor_encode(tensor, s->params.input_type, values, b->first + p,
                           (char *)b->inputs[index] + p * position_bytes))
            return false;
    }
    return true;
}

static bool start_batch(run *r, batch *b, uint64_t first) {
    const session *s = &r->session;
    if (!b->tainted && !make_room(s, b))
        return false;
    uint64_t left = r->positions - first;
    b->first = first;
    b->count = left < s->params.max_batch ? (uint32_t)left : s->params.max_batch;
    memset(b->tainted, 0, b->count * sizeof *b->tainted);
    for (uint32_t i = 0; i < s->info->input_count; i++)
        if (!read_input(r, b, i))
            return false;
    wf_error err;
    return succeeded(wf_pool_submit(s->pool, b->count, (const void *const *)b->inputs,
                                    b->outputs.at, &b->job, &err),
                     &err);
}

static bool finish_batch(run *r, batch *b) {
    const session *s = &r->session;
    wf_error err;
    wf_status status = wf_job_wait(b->job, &err);
    b->job = NULL;
    if (!has_outputs(status, &err))
        return false;
    for (uint32_t p = 0; p < b->count; p++) {
        if (b->tainted[p])
            r->tainted_count++;
        else if (!session_check_outputs(s, &b->outputs, p, b->first + p))
            return false;
    }
    for (uint32_t i = 0; i < s->info->output_count; i++) {
        size_t bytes = b->count * wf_net_output_bytes(s->net, i);
        if (!outfile_write(&r->outputs[i], b->outputs.at[i], bytes))
            return false;
    }
    progress_show("evaluating", b->first + b->count, r->positions);
    return true;
}

static void warn(const run *r) {
    for (uint32_t i = 0; session_device(&r->session, i); i++) {
        wf_pool_stats stats = session_stats(&r->session, i);
        if (stats.failure.status != WF_OK)
            report("warning: the other devices took over from %s", stats.failure.message);
    }
    if (r->tainted_count)
        report("warning: the inputs of %" PRIu64 " of the positions hold NaN or infinity, so their "
               "outputs mean nothing",
               r->tainted_count);
}

/* The batches take turns, so they finish in the order of the file. */
static bool evaluate(run *r) {
    uint64_t started = 0, finished = 0;
    for (uint32_t at = 0; finished < r->positions; at = at + 1 < r->batch_count ? at + 1 : 0) {
        batch *b = &r->batches[at];
        if (b->job) {
            if (!finish_batch(r, b))
                return false;
            finished += b->count;
        }
        if (started < r->positions) {
            if (!start_batch(r, b, started))
                return false;
            started += b->count;
        }
    }
    progress_clear();
    warn(r);
    return true;
}

static void print_text(const run *r) {
    char positions[24];
    snprintf(positions, sizeof positions, "%" PRIu64, r->positions);
    for (uint32_t i = 0; i < r->session.info->output_count; i++)
        printf("%s %s\n", r->outputs[i].path,
               tensor_shape(wf_model_output(r->session.model, i), positions).text);
    shares_print(&r->session);
}

static void print_json(const run *r) {
    json out = {0};
    json_begin_object(&out, NULL);
    setup_json(&r->session, &r->session.params, &out);
    json_integer(&out, "positions", r->positions);
    json_begin_array(&out, "outputs");
    for (uint32_t i = 0; i < r->session.info->output_count; i++) {
        json_begin_object(&out, NULL);
        tensor_json(wf_model_output(r->session.model, i), &out);
        json_string(&out, "path", r->outputs[i].path);
        json_end_object(&out);
    }
    json_end_array(&out);
    shares_json(&r->session, &out);
    json_end_object(&out);
}

bool command_run(const options *opts) {
    run r = {0};
    bool ok = session_load(&r.session, opts->operands[0], opts) && open_inputs(&r, &opts->inputs) &&
              match_inputs(&r) && prepare_net(&r, opts) && open_outputs(&r, opts->output) &&
              evaluate(&r) && outfile_commit(r.outputs, r.session.info->output_count);
    if (ok)
        (opts->json ? print_json : print_text)(&r);

    for (size_t i = 0; i < MAX_TENSORS; i++) {
        npy_close(&r.inputs[i]);
        outfile_close(&r.outputs[i]);
    }
    if (!ok && r.made_folder)
        wf_folder_remove(opts->output);
    free(r.values);
    for (uint32_t i = 0; i < r.batch_count; i++)
        free_batch(&r.batches[i]);
    free(r.batches);
    session_close(&r.session);
    return ok;
}
