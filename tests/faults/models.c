/* Scenarios that need no device: each way to make a model, and the planner. */
#include "faults/scenarios.h"

#include "device/cases.h"
#include "host/go_sample.h"
#include "host/lc0_sample.h"
#include "support/caps.h"

#include <stdio.h>
#include <winofuse/builder.h>

static uint64_t hash_array(uint64_t hash, wf_array array) {
    hash = wf_hash(hash, &array.count, sizeof array.count);
    for (size_t i = 0; i < array.count; i += 1 + array.count / 64)
        hash = wf_hash(hash, &array.data[i], sizeof(float));
    return hash;
}

/* Destroys the model. */
static void note_model(uint32_t place, wf_model *model) {
    if (!model)
        return;
    uint64_t hash = wf_hash(WF_HASH_START, model->description, strlen(model->description));
    for (int32_t i = 0; i < model->graph.node_count; i++) {
        const wf_node *node = &model->graph.nodes[i];
        hash = wf_hash(wf_hash(hash, &node->op, sizeof node->op), node->in, sizeof node->in);
        hash = hash_array(hash_array(hash, node->weights), node->bias);
    }
    note_hash(place, hash);
    wf_model_destroy(model);
}

static void note_with_derived(wf_model *model) {
    wf_model *other = NULL;
    if (model && model->info.any_board)
        STEP(wf_model_with_board(model, 9, 7, &other, &err));
    wf_model *picking = NULL;
    if (other)
        STEP(wf_model_with_moves(other, wf_model_output(other, 0)->name, 4, 1, &picking, &err));
    wf_model *fewer = NULL;
    if (model)
        STEP(wf_model_with_outputs(model, (const char *[]){wf_model_output(model, 0)->name}, 1,
                                   &fewer, &err));
    note_model(2, picking);
    note_model(3, fewer);
    note_model(0, model);
    note_model(1, other);
}

static void load_bytes(const scenario *s) {
    const byte_string *file = s->detail;
    wf_model *model = NULL;
    arm();
    STEP(wf_model_load_memory(file->data, file->size, &model, &err));
    note_with_derived(model);
}

static void load_path(const scenario *s) {
    wf_model *model = NULL;
    arm();
    STEP(wf_model_load(s->name, &model, &err));
    note_with_derived(model);
}

void visit_file_scenario(visit_fn *visit, const char *path) {
    wf_model *model = NULL;
    if (wf_model_load(path, &model, NULL) == WF_OK)
        visit(&(scenario){path, load_path});
    else
        printf("%s is refused even without a fault\n", path);
    wf_model_destroy(model);
}

/* Frees the file. */
static void visit_bytes(visit_fn *visit, const char *name, byte_string file, bool gzips) {
    if (gzips)
        gzip_in_place(&file);
    visit(&(scenario){name, load_bytes, .detail = &file});
    free(file.data);
}

static void visit_lc0(visit_fn *visit, const char *name, sample_options options) {
    visit_bytes(visit, name, sample_file(options), options.encoders);
}

static void visit_text(visit_fn *visit, const char *name, wf_text text) {
    visit_bytes(visit, name, as_bytes(text), false);
}

static void make_random(const scenario *s) {
    wf_model *model = NULL;
    arm();
    STEP(wf_model_random(s->detail, &model, &err));
    note_model(0, model);
}

/* ---- The builder, on 2 channels ---- */

static const float ones[2 * 2 * 9] = {1, 1, 1, 1};
#define FLOATS(count)                                                                              \
    { ones, count }
#define NORM                                                                                       \
    { FLOATS(2), FLOATS(2), FLOATS(2), FLOATS(2), 1e-5f }
#define CONV                                                                                       \
    { FLOATS(WF_COUNT(ones)), FLOATS(2), NORM }

static const wf_block block = {CONV, CONV, {FLOATS(6), FLOATS(3)}, {FLOATS(12), FLOATS(4)}};

static void add_every_step(wf_builder *b) {
    wf_value x = wf_builder_conv(b, wf_builder_input(b, "x", 2, 4, 4), 2, 3, 1, 1, &block.first);
    wf_value y =
        wf_builder_batch_norm(b, wf_builder_block(b, x, &block, WF_RELU), &block.first.norm);
    wf_attention_params attention = WF_ATTENTION_PARAMS_INIT;
    attention.queries = wf_builder_layer_norm(b, y, block.first.bias, block.first.bias, 1);
    attention.keys = wf_builder_point_affine(b, y, (wf_floats){0}, (wf_floats){0});
    attention.values = wf_builder_conv_again(b, y, x);
    attention.rotary = block.first.bias;
    y = wf_builder_attention(b, &attention);
    y = wf_builder_multiply(b, wf_builder_add(b, x, y), wf_builder_max(b, x));
    y = wf_builder_concat(b, wf_builder_max_pool(b, y, 2, 2, 0),
                          wf_builder_average_pool(b, y, 2, 2, 0));
    y = wf_builder_activation(b, wf_builder_slice(b, y, 1, 2), WF_MISH);
    wf_value z = wf_builder_dense(b, wf_builder_mean(b, y), 3, &block.squeeze);
    wf_builder_output(b, "z", wf_builder_log_softmax(b, z));
    y = wf_builder_gather(b, wf_builder_flatten(b, y), (const int32_t[]){3, -1, 0}, 3);
    wf_builder_output(b, "y", wf_builder_softmax(b, y));
}

static void build_models(const scenario *s) {
    wf_builder *builder = NULL;
    wf_model *models[4] = {NULL};
    wf_conv_params conv = {sizeof conv, 2, 4, 4, 2, 3, 1, 1, WF_RELU, &block.first};
    wf_tower_params tower = {sizeof tower, 2, 4, 4, WF_RELU, &block, 1};
    arm();
    STEP(wf_builder_create(&builder, &err));
    for (int i = 0; i < 2; i++) {
        add_every_step(builder);
        STEP(wf_builder_finish(builder, &models[i], &err));
    }
    wf_builder_destroy(builder);
    STEP(wf_model_conv(&conv, &models[2], &err));
    STEP(wf_model_tower(&tower, &models[3], &err));
    for (uint32_t i = 0; i < WF_COUNT(models); i++)
        note_model(i, models[i]);
}

/* ---- The planner ---- */

static wf_model *planned;

static void plan_case(const scenario *s) {
    const kernel_case *c = s->detail;
    wf_caps caps =
        imagined_caps(s->params.matrix, s->params.gemm, H100_UNITS, H100_LOCAL_BYTES, 1024);
    caps.has_fp8 = true;
    caps.cpu_vector = s->card.platform ? 8 : 0;
    wf_net_params params = {sizeof params,
                            c->batch,
                            1,
                            .precision = s->params.precision,
                            .gemm = s->params.gemm,
                            .algorithm = c->algorithm};
    wf_schedule schedule;
    wf_text text = {0};
    arm();
    if (!STEP(wf_schedule_make(&planned->graph, &caps, &params, &c->forced, &schedule, &err)))
        return;
    OWN(wf_schedule_describe(&schedule, &text));
    note_hash(0, wf_hash(WF_HASH_START + schedule.fills.count, text.chars, text.length));
    free(text.chars);
    wf_schedule_clear(&schedule);
}

static void visit_cases(visit_fn *visit, const kernel_case *cases, size_t count, uint32_t matrix,
                        const char *cpu) {
    for (const kernel_case *c = cases; c < cases + count; c++) {
        char name[96];
        snprintf(name, sizeof name, "plan %s%s", c->name, cpu ? cpu : "");
        if (c->big)
            continue;
        planned = build_case(c);
        visit(&(scenario){name, plan_case, .card.platform = cpu, .params.matrix = matrix,
                          .detail = c});
        wf_model_destroy(planned);
    }
}

/* A whole transformer, cut down to the policy of its legal moves. */
static void visit_transformer(visit_fn *visit, const char *spec) {
    static const wf_net_params ways[] = {{.matrix = WF_MATRIX_SM90},
                                         {.matrix = WF_MATRIX_SM90, .precision = WF_PRECISION_FP8},
                                         {.matrix = WF_MATRIX_SM75},
                                         {.matrix = WF_MATRIX_XMX16},
                                         {.matrix = WF_MATRIX_OFF, .gemm = WF_GEMM_CLBLAST}};
    wf_model *whole, *policy;
    if (wf_model_random(spec, &whole, NULL) ||
        wf_model_with_outputs(whole, (const char *[]){"policy"}, 1, &policy, NULL) ||
        wf_model_with_moves(policy, NULL, 8, 1, &planned, NULL))
        abort();
    for (const wf_net_params *way = ways; way < ways + WF_COUNT(ways); way++) {
        char name[96];
        snprintf(name, sizeof name, "plan %s, matrix %s%s", spec, wf_matrix_name(way->matrix),
                 way->precision ? ", fp8" : "");
        visit(&(scenario){name, plan_case, .params = *way, .detail = &(kernel_case){.batch = 4}});
    }
    wf_model_destroy(planned);
    wf_model_destroy(policy);
    wf_model_destroy(whole);
}

void visit_host_scenarios(visit_fn *visit) {
    visit_lc0(visit, "lc0, classical", (sample_options){CLASSICAL_POLICY});
    visit_lc0(visit, "lc0, SE",
              (sample_options){CONVOLUTION_POLICY, .se = true, .wdl = true, .moves_left = true});
    visit_lc0(visit, "lc0, attention, gzipped",
              (sample_options){ATTENTION_POLICY, FLOAT16, .encoders = 1, .multi_head = true});
    visit_text(visit, "katago, text", katago_file((katago_options){"og", .version = 8}));
    visit_text(visit, "katago, nested",
               katago_file((katago_options){"(og)", .version = 17, true, true, RMS_TIP}));
    visit_text(visit, "leela zero", leela_file((leela_options){5, 3, 1}));
    visit_lc0(visit, "lc0, transformer",
              (sample_options){ATTENTION_POLICY, .transformer = true, .smolgen = true});
    visit_lc0(visit, "lc0, dense embedding",
              (sample_options){ATTENTION_POLICY, .blocks = 1, .transformer = true,
                               .dense_embedding = true});
    visit_text(visit, "katago, transformer",
               katago_file((katago_options){"axf", .version = 17, true}));
    visit(&(scenario){"random", make_random, .detail = "4x1-se2"});
    visit(&(scenario){"random lc0 transformer", make_random, .detail = "tf4x1-smolgen2-value2"});
    visit(&(scenario){"random KataGo transformer", make_random, .detail = "go4x1"});
    visit(&(scenario){"builder", build_models});
    visit_cases(visit, portable_cases, portable_case_count, WF_MATRIX_OFF, NULL);
    visit_cases(visit, portable_cases, portable_case_count, WF_MATRIX_OFF, " for a CPU");
    visit_cases(visit, matrix_cases, matrix_case_count, WF_MATRIX_SM90, NULL);
    visit_transformer(visit, "tf64x1-smolgen16");
    visit_transformer(visit, "go64x1");
}
