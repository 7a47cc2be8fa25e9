/* Network files. What loads is also planned for a device, and evaluated if it is small. */
#include "base/files.h"
#include "fuzz/parser.h"
#include "host/go_sample.h"
#include "host/lc0_sample.h"
#include "reference/reference.h"
#include "support/caps.h"

#include <string.h>

#define MAX_REFERENCE_WORK 4e5
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-."

static void check_names(const wf_model *model) {
    for (const char *c = model->description; *c; c++)
        insist(*c >= ' ' && *c <= '~');
    for (uint32_t i = 0; i < model->info.input_count + model->info.output_count; i++) {
        uint32_t inputs = model->info.input_count;
        const char *name = i < inputs ? model->inputs[i].name : model->outputs[i - inputs].name;
        insist(*name && *name != '.' && strspn(name, NAME_CHARACTERS) == strlen(name));
    }
}

static wf_caps device(uint64_t choice) {
    wf_caps portable = imagined_caps(WF_MATRIX_OFF, WF_GEMM_CLBLAST, 40, 32 * 1024, 256);
    wf_caps hopper =
        imagined_caps(WF_MATRIX_SM90, WF_GEMM_CUBLAS, H100_UNITS, H100_LOCAL_BYTES, 1024);
    hopper.has_fp8 = hopper.overlaps_launches = true;
    switch (choice % 8) {
    case 0: return imagined_caps(WF_MATRIX_SM75, WF_GEMM_CUBLAS, 40, 64 * 1024, 1024);
    case 1: return imagined_caps(WF_MATRIX_SM80, WF_GEMM_CLBLAST, 108, 48 * 1024, 1024);
    case 2: return imagined_caps(WF_MATRIX_RDNA3 + choice / 8 % 4, 0, 48, 64 * 1024, 256);
    case 3: portable.cpu_vector = 8; return portable;
    case 4: return portable;
    default: return hopper;
    }
}

static void plan(const wf_model *model, uint64_t choice) {
    wf_caps caps = device(choice >> 24);
    wf_net_params params = {.max_batch = choice % 61 ? 3 : 256, .slots = 2};
    switch ((choice >> 40) % 4) {
    case 0: params.precision = caps.has_fp8 ? WF_PRECISION_FP8 : WF_PRECISION_FP16; break;
    case 1: params.gemm = caps.vendor_gemm; break;
    default: params.algorithm = (uint32_t)(choice >> 16) % 4;
    }
    wf_schedule schedule;
    wf_error err;
    wf_status status =
        wf_schedule_make(&model->graph, &caps, &params, &(wf_overrides){0}, &schedule, &err);
    if (status == WF_OK)
        wf_schedule_clear(&schedule);
    else
        insist_on_cause(status, &err);
}

static double work_of(const wf_model *model) {
    double work = (double)model->info.flops;
    for (int32_t i = 0; i < model->graph.node_count; i++) {
        const wf_node *node = &model->graph.nodes[i];
        work += (double)wf_shape_elements(node->shape) * (8 + wf_window_taps(node->window));
    }
    return work;
}

static void evaluate(const wf_model *model) {
    float *inputs[WF_MAX_PORTS] = {0}, *outputs[WF_MAX_PORTS] = {0};
    for (uint32_t i = 0; i < model->info.input_count; i++) {
        inputs[i] = calloc(model->inputs[i].elements, sizeof(float));
        insist(inputs[i]);
        inputs[i][0] = 1;
    }
    for (uint32_t i = 0; i < model->info.output_count; i++)
        outputs[i] = calloc(model->outputs[i].elements, sizeof(float));
    insist(wf_reference_run(&model->graph, WF_INPUT_FLOAT32, 1, (const void *const *)inputs,
                            outputs, NULL) == WF_OK);
    for (size_t i = 0; i < WF_MAX_PORTS; i++) {
        free(inputs[i]);
        free(outputs[i]);
    }
}

static void use(const wf_model *model, uint64_t choice) {
    check_names(model);
    plan(model, choice);
    if ((choice >> 32) % 4 == 0 && work_of(model) < MAX_REFERENCE_WORK)
        evaluate(model);
}

/* One of its outputs alone, and then the legal moves' part of that. */
static void use_derived(const wf_model *model, uint64_t choice) {
    const char *name = model->outputs[(choice >> 48) % model->info.output_count].name;
    wf_model *fewer = NULL, *picking = NULL;
    wf_error err;
    wf_status status = wf_model_with_outputs(model, &name, 1, &fewer, &err);
    if (status == WF_OK)
        status = wf_model_with_moves(fewer, name, 5, (float)((choice >> 52) % 2), &picking, &err);
    if (status == WF_OK)
        use(picking, choice);
    else
        insist_on_cause(status, &err);
    wf_model_destroy(picking);
    wf_model_destroy(fewer);
}

/* Gives the model a folder, in which the seeds' external weights are. */
static wf_status load_by_path(const uint8_t *data, size_t size, wf_model **out, wf_error *err) {
    static const float weights[64];
    char path[WF_PATH_BYTES];
    snprintf(path, sizeof path, "%s/weights.bin", scratch_folder());
    write_file(path, weights, sizeof weights);
    snprintf(path, sizeof path, "%s/model", scratch_folder());
    write_file(path, data, size);
    return wf_model_load(path, out, err);
}

static void load(const uint8_t *data, size_t size) {
    wf_model *model, *resized;
    wf_error err = {0};
    wf_status status = wf_model_load_memory(data, size, &model, &err);
    if (status != WF_OK && strstr(err.message, "load the model by its path"))
        status = load_by_path(data, size, &model, &err);
    if (status != WF_OK) {
        insist(!model);
        insist_on_cause(status, &err);
        return;
    }
    uint64_t choice = wf_hash(WF_HASH_START, data, size);
    use(model, choice);
    if ((choice >> 56) % 2)
        use_derived(model, choice);
    if (model->info.any_board && wf_model_with_board(model, 2, 3, &resized, &err) == WF_OK) {
        use(resized, choice);
        wf_model_destroy(resized);
    }
    wf_model_destroy(model);
}

static void save_and_free(byte_string file, int wrappers) {
    for (; wrappers > 0; wrappers--)
        gzip_in_place(&file);
    save_seed(file.data, file.size);
    free(file.data);
}

static void write_lc0_seeds(void) {
    static const sample_options kinds[] = {
        {.policy = CONVOLUTION_POLICY},
        {.policy = CONVOLUTION_POLICY, .encoding = FLOAT16, .se = true, .moves_left = true},
        {.policy = ATTENTION_POLICY, .encoding = BFLOAT16, .encoders = 1, .mish = true},
        {.policy = ATTENTION_POLICY, .encoding = FLOAT32, .wdl = true, .multi_head = true},
        {.policy = ATTENTION_POLICY, .multi_head = true, .transformer = true},
        {.policy = ATTENTION_POLICY, .encoders = 1, .transformer = true, .smolgen = true},
        {.policy = ATTENTION_POLICY, .transformer = true, .dense_embedding = true},
        {.policy = CLASSICAL_POLICY}};
    for (size_t i = 0; i < WF_COUNT(kinds) + 2; i++) {
        sample_options options = kinds[i % WF_COUNT(kinds)];
        options.filters = options.blocks = 1;
        pb_tree *net = sample_net(options);
        if (options.policy == CLASSICAL_POLICY) /* its 119,000 weights would slow every run */
            sample_set_tensor(net, "10.4", NULL, 64);
        save_and_free(pb_write(net, false), (int)i + 1 - (int)WF_COUNT(kinds));
        pb_destroy(net);
    }
}

static void write_katago_seeds(void) {
    static const katago_options kinds[] = {
        {.blocks = "o", .version = 8},
        {.blocks = "g", .version = 11, .binary = true, .activation = "RELU"},
        {.blocks = "(o)", .version = 14, .binary = true, .activation = "IDENTITY"},
        {.blocks = "", .version = 15, .binary = true, .meta = true, .tip = RMS_TIP},
        {.blocks = "((g))o", .version = 16, .binary = true, .gain = 6},
        {.blocks = "af", .version = 17, .binary = true, .tip = RMS_TIP},
        {.blocks = "(xf)n", .version = 15, .binary = true},
        {.blocks = "o", .version = 17, .binary = true, .tip = SPATIAL_TIP, .activation = "SILU"}};
    for (size_t i = 0; i <= WF_COUNT(kinds); i++) {
        wf_text file = katago_file(kinds[i % WF_COUNT(kinds)]);
        save_and_free(as_bytes(file), i == WF_COUNT(kinds));
    }
}

/* Cuts most numbers to one digit, so that more of the changes fall on the file's structure. */
static void shorten_numbers(wf_text *file) {
    size_t length = 0, numbers = 0;
    for (const char *word = file->chars; *word; numbers++) {
        size_t size = strcspn(word, " \n"), kept = numbers % 64 ? 1 : size;
        memmove(file->chars + length, word + size - kept, kept + 1);
        length += kept + 1;
        word += size + 1;
    }
    file->length = length;
}

static void write_leela_zero_seeds(void) {
    for (uint32_t i = 0; i < 4; i++) {
        wf_text file =
            leela_file((leela_options){.board = 2, .channels = 1 + i % 2, .blocks = i % 3});
        shorten_numbers(&file);
        save_and_free(as_bytes(file), i == 3);
    }
}

const parser lc0_parser = {"lc0", load, write_lc0_seeds, mutate_protobuf};
const parser katago_parser = {"katago", load, write_katago_seeds, mutate_text};
const parser leela_zero_parser = {"leela-zero", load, write_leela_zero_seeds, mutate_text};
const parser onnx_parser = {"onnx", load, NULL, mutate_protobuf};
