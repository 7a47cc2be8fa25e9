/* A program written against winofuse 0.1.0. NEVER EDIT IT: it stands for users' programs, so if it
 * stops compiling or passing, the library has broken its promise. A later release gets a file of
 * its own. It uses the public headers alone, and relies on no wording of a message.
 *
 * usage: release_0_1 FILE, where FILE may be overwritten. Without a device, the exit status is 77.
 */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winofuse/batcher.h>
#include <winofuse/builder.h>
#include <winofuse/chess.h>
#include <winofuse/cuda.h>
#include <winofuse/opencl.h>
#include <winofuse/report.h>
#include <winofuse/tune.h>
#include <winofuse/winofuse.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == WF_OK)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define FLOATS(array) ((wf_floats){array, COUNT(array)})

#define POSITIONS 6
#define MAX_BATCH 4
#define NETWORK "8x1-se4"

static _Thread_local wf_error err;

static void check(int holds, const char *text, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d: %s\nthe last error: %s\n", line, text, err.message);
    exit(1);
}

static int is_close(const float *got, const float *expected, size_t count) {
    double error = 0, norm = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow(got[i] - expected[i], 2);
        norm += pow(expected[i], 2);
    }
    return norm > 0 && sqrt(error / norm) <= 2e-4;
}

/* ---- Models, with results that are worked out by hand ---- */

/* Runs one position, and destroys the model. */
static int gives(wf_device *device, wf_model *model, const float *input, wf_floats expected) {
    wf_net *net;
    float got[16];
    OK(wf_net_create(device, model, NULL, &net, &err));
    CHECK(wf_model_output(model, 0)->elements == expected.count && expected.count <= COUNT(got));
    float *outputs[] = {got, NULL};
    OK(wf_net_run(net, 1, (const void *[]){input}, outputs, &err));
    wf_net_destroy(net);
    wf_model_destroy(model);
    return is_close(got, expected.data, expected.count);
}

static void use_builder(wf_device *device) {
    static const float board[] = {1, 2, 3, -4}, ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
    static const float twice[] = {0, 0, 0, 0, 2, 0, 0, 0, 0}, one[] = {1}, four[] = {4};
    static const float zero[] = {0}, gate_and_shift[] = {0, 1}, zeros[] = {0, 0};
    wf_weights doubling = {.weights = FLOATS(twice)};
    wf_model *model;

    /* Each window holds the whole board: (2 + 1 - 1) / sqrt(4) * 4 + 1. */
    wf_weights sum = {
        FLOATS(ones), FLOATS(one), {FLOATS(four), FLOATS(one), FLOATS(one), FLOATS(four), 0}};
    wf_conv_params conv = WF_CONV_PARAMS_INIT;
    conv.channels = conv.filters = 1;
    conv.height = conv.width = 2;
    conv.weights = &sum;
    OK(wf_model_conv(&conv, &model, &err));
    CHECK(gives(device, model, board, (wf_floats){(float[]){5, 5, 5, 5}, 4}));

    /* relu(x + 4 relu(x) / 2 + 1) */
    wf_block block = {.first = doubling,
                      .second = doubling,
                      .squeeze = {.weights = FLOATS(zero)},
                      .excite = {.weights = FLOATS(zeros), .bias = FLOATS(gate_and_shift)}};
    wf_tower_params tower = WF_TOWER_PARAMS_INIT;
    tower.channels = 1;
    tower.height = tower.width = 2;
    tower.blocks = &block;
    tower.block_count = 1;
    OK(wf_model_tower(&tower, &model, &err));
    CHECK(gives(device, model, board, (wf_floats){(float[]){4, 7, 10, 0}, 4}));

    wf_builder *b;
    OK(wf_builder_create(&b, &err));
    wf_value x = wf_builder_input(b, "planes", 1, 2, 2);
    CHECK(wf_builder_conv(b, x, 2, 3, 1, WF_PAD_HALF, &doubling) == WF_NO_VALUE);
    CHECK(wf_builder_finish(b, &model, &err) == WF_INVALID && !model);

    x = wf_builder_input(b, "planes", 1, 2, 2);
    wf_value doubled = wf_builder_conv(b, x, 1, 3, 1, WF_PAD_HALF, &doubling);
    wf_value squares = wf_builder_flatten(b, wf_builder_multiply(b, x, x));
    wf_value even = wf_builder_gather(b, x, (int32_t[]){1, 1}, 2);
    wf_value parts[] = {
        wf_builder_mean(b, wf_builder_activation(b, doubled, WF_RELU)),
        wf_builder_max(b, wf_builder_add(b, x, doubled)),
        wf_builder_max_pool(b, wf_builder_block(b, x, &block, WF_RELU), 2, 2, 0),
        wf_builder_average_pool(b, wf_builder_batch_norm(b, x, &sum.norm), 2, 2, 0),
        wf_builder_mean(b, wf_builder_se(b, x, &block.squeeze, WF_RELU, &block.excite)),
        wf_builder_dense(b, x, 1, &(wf_weights){.weights = FLOATS(board)}),
        wf_builder_slice(b, squares, 2, 2),
        wf_builder_softmax(b, even),
        wf_builder_log_softmax(b, even),
    };
    static const float expected[] = {3, 9,  10,   0,    1.25f,      30,
                                     9, 16, 0.5f, 0.5f, -0.693147f, -0.693147f};
    wf_value all = parts[0];
    for (size_t i = 1; i < COUNT(parts); i++)
        all = wf_builder_concat(b, all, parts[i]);
    uint32_t dims[3];
    wf_builder_shape(b, all, dims);
    CHECK(dims[0] == COUNT(expected) && dims[1] == 1 && dims[2] == 1);
    wf_builder_output(b, "all", all);
    OK(wf_builder_finish(b, &model, &err));
    wf_builder_destroy(b);
    CHECK(strcmp(wf_model_get_info(model)->format, "builder") == 0);
    CHECK(gives(device, model, board, FLOATS(expected)));
}

/* A Leela Zero file for a board of 2x2, with one filter and no block. Its weights are zeros, so
 * the policy is its bias. */
static void use_files(wf_device *device, const char *path) {
    static const int lengths[] = {162, 1, 1, 1, 2, 2, 2, 2, 40, 5, 1, 1, 1, 1, 1024, 256, 256, 1};
    static char text[4096] = "1\n";
    size_t size = strlen(text);
    for (size_t line = 0; line < COUNT(lengths); line++)
        for (int i = 1; i <= lengths[line]; i++) {
            text[size++] = (char)('0' + (line == 9 ? i : 0));
            text[size++] = i < lengths[line] ? ' ' : '\n';
        }
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(text, 1, size, file) == size && fclose(file) == 0);

    static const float policy[] = {1, 2, 3, 4, 5};
    float planes[18 * 2 * 2];
    wf_model *model, *same;
    OK(wf_model_load(path, &model, &err));
    CHECK(strcmp(wf_model_get_info(model)->format, "leela-zero") == 0);
    CHECK(!wf_model_get_info(model)->any_board);
    CHECK(wf_model_with_board(model, 9, 9, &same, &err) != WF_OK);
    OK(wf_model_with_board(model, 2, 2, &same, &err));
    OK(wf_model_sample(model, 0, 0, planes, &err));
    wf_model_destroy(model);
    CHECK(gives(device, same, planes, FLOATS(policy)));
    OK(wf_model_load_memory(text, size, &model, &err));
    CHECK(gives(device, model, planes, FLOATS(policy)));

    CHECK(wf_model_load_memory(text, size / 2, &model, &err) == WF_INVALID && !model);
    CHECK(remove(path) == 0 && wf_model_load(path, &model, &err) == WF_IO);
    CHECK(err.status == WF_IO && *err.message);
}

/* ---- Chess positions, through every way to run a net ---- */

static wf_packed_plane planes[POSITIONS][WF_CHESS_PLANES];
static float policies[POSITIONS][WF_CHESS_POLICY_SIZE], values[POSITIONS][3]; /* the reference's */

static void use_chess(void) {
    static const char *const fens[POSITIONS] = {
        "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1",
        "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1",
        "7k/8/8/8/8/8/6q1/7K w - - 0 1",
        "7k/6Q1/6K1/8/8/8/8/8 b - -",
        "7k/5Q2/6K1/8/8/8/8/8 b - -",
        "4k3/8/8/8/8/8/8/4K2R w K - 0 1"};
    static const uint32_t moves[] = {20, 20, 1, 0, 0, 15}, in_check[] = {0, 0, 1, 1, 0, 0};
    wf_chess_position position;
    int found = 0;
    for (size_t i = 0; i < POSITIONS; i++) {
        OK(wf_chess_encode(fens[i], 1, &position, &err));
        CHECK(position.move_count == moves[i] && position.in_check == in_check[i]);
        memcpy(planes[i], position.planes, sizeof planes[i]);
        for (uint32_t m = 0; m < position.move_count; m++)
            found +=
                !strcmp(position.moves[m].name, "e2e4") && position.moves[m].policy_index == 322;
    }
    CHECK(found == 1 && planes[0][0].mask == 0xff00 && planes[0][0].value == 1);
    CHECK(wf_chess_encode("8/8/8/8/8/8/8/8 w - - 0 1", 1, &position, &err) == WF_INVALID);
}

static wf_net_params chess_params(void) {
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = MAX_BATCH;
    params.input_type = WF_INPUT_PACKED;
    params.precision = WF_PRECISION_FP32;
    params.matrix = WF_MATRIX_OFF;
    return params;
}

static int is_right(wf_net *net) {
    static float policy[POSITIONS][WF_CHESS_POLICY_SIZE], value[POSITIONS][3];
    float *outputs[] = {*policy, *value, NULL};
    OK(wf_net_run(net, POSITIONS, (const void *[]){planes}, outputs, &err));
    return is_close(*policy, *policies, sizeof policy / sizeof(float)) &&
           is_close(*value, *values, sizeof value / sizeof(float));
}

static void use_reference(wf_device *device, const wf_model *model) {
    const wf_model_info *info = wf_model_get_info(model);
    CHECK(info->input_count == 1 && info->output_count == 3 && info->chess_input_format == 1);
    const wf_tensor_info *input = wf_model_input(model, 0);
    CHECK(!strcmp(input->name, "planes") && input->rank == 3 && input->dims[0] == WF_CHESS_PLANES);
    CHECK(!strcmp(wf_model_output(model, 1)->name, "value") && !wf_model_output(model, 3));

    wf_net *net;
    wf_net_params params = chess_params();
    OK(wf_net_create(device, model, &params, &net, &err));
    OK(wf_net_run(net, POSITIONS, (const void *[]){planes}, (float *[]){*policies, *values, NULL},
                  &err));
    for (size_t i = 0; i < POSITIONS; i++)
        CHECK(fabsf(values[i][0] + values[i][1] + values[i][2] - 1) < 1e-5f);
    CHECK(!is_close(policies[0], policies[1], WF_CHESS_POLICY_SIZE));
    wf_runner *runner;
    CHECK(wf_runner_create(net, &runner, &err) == WF_UNSUPPORTED);
    wf_net_destroy(net);
}

static void on_done(void *user, wf_slot *slot, const wf_error *failure) {
    *(int *)user = !failure && is_close(wf_slot_output(slot, 1), *values, 3);
}

static void use_slots(wf_net *net) {
    wf_slot *slots[3];
    for (size_t i = 0; i < 2; i++) {
        OK(wf_net_acquire(net, &slots[i], &err));
        memcpy(wf_slot_input(slots[i], 0), planes[3 * i], 3 * wf_net_input_bytes(net, 0));
        OK(wf_slot_submit(slots[i], 3, &err));
    }
    CHECK(wf_net_acquire(net, &slots[2], &err) == WF_BUSY);
    OK(wf_slot_wait(slots[0], &err));
    wf_status status;
    while ((status = wf_slot_poll(slots[1], &err)) == WF_BUSY) {
    }
    OK(status);
    for (size_t i = 0; i < 2; i++)
        CHECK(is_close(wf_slot_output(slots[i], 0), policies[3 * i], WF_CHESS_POLICY_SIZE));
    CHECK(wf_slot_submit(slots[0], MAX_BATCH + 1, &err) == WF_INVALID);
    wf_slot_release(slots[0]);
    wf_slot_release(slots[1]);
}

typedef struct caller {
    wf_batcher *batcher;
    size_t position;
    pthread_t thread;
} caller;

static void *call_batcher(void *user) {
    const caller *c = user;
    float policy[WF_CHESS_POLICY_SIZE];
    const void *inputs[] = {planes[c->position]};
    OK(wf_batcher_run(c->batcher, inputs, (float *[]){policy, NULL, NULL}, &err));
    CHECK(is_close(policy, policies[c->position], COUNT(policy)));
    return NULL;
}

/* Destroys it. */
static void use_batcher(wf_batcher *batcher) {
    caller callers[POSITIONS];
    for (size_t i = 0; i < POSITIONS; i++) {
        callers[i] = (caller){.batcher = batcher, .position = i};
        CHECK(pthread_create(&callers[i].thread, NULL, call_batcher, &callers[i]) == 0);
    }
    wf_batcher_flush(batcher);
    for (size_t i = 0; i < POSITIONS; i++)
        CHECK(pthread_join(callers[i].thread, NULL) == 0);
    wf_batcher_stats stats = WF_BATCHER_STATS_INIT;
    OK(wf_batcher_get_stats(batcher, &stats, &err));
    CHECK(stats.positions == POSITIONS && stats.batches >= 2 && stats.waiting == 0);
    wf_batcher_destroy(batcher);
}

/* Destroys it. */
static void use_pool(wf_pool *pool) {
    float now[POSITIONS][3], later[POSITIONS][3];
    const void *inputs[] = {planes};
    wf_job *job;
    OK(wf_pool_submit(pool, POSITIONS, inputs, (float *[]){NULL, *later, NULL}, &job, &err));
    OK(wf_pool_run(pool, POSITIONS, inputs, (float *[]){NULL, *now, NULL}, &err));
    OK(wf_job_wait(job, &err));
    uint64_t positions = 0;
    for (uint32_t i = 0; wf_pool_net(pool, i); i++) {
        wf_pool_stats stats = WF_POOL_STATS_INIT;
        OK(wf_pool_get_stats(pool, i, &stats, &err));
        OK(stats.failure.status);
        positions += stats.positions;
    }
    CHECK(positions == POSITIONS + POSITIONS);
    for (size_t i = 0; i < POSITIONS; i++)
        CHECK(is_close(now[i], values[i], 3) && is_close(later[i], values[i], 3));

    wf_batcher *batcher;
    OK(wf_batcher_create_on_pool(pool, NULL, &batcher, &err));
    use_batcher(batcher);
    wf_pool_destroy(pool);
}

static void use_net(wf_device *device, const wf_model *model) {
    wf_net *net, *copy;
    wf_net_params params = chess_params();
    params.wait = WF_WAIT_SLEEP;
    OK(wf_net_create(device, model, &params, &net, &err));
    CHECK(is_right(net) && *wf_net_describe(net) && !wf_net_warning(net, 0));
    CHECK(wf_net_get_params(net)->slots == 2 && wf_net_output_bytes(net, 1) == sizeof *values);
    CHECK(!strcmp(wf_net_get_device_info(net)->id, wf_device_get_info(device)->id));
    use_slots(net);

    wf_model *other;
    OK(wf_model_random(NETWORK "-seed7", &other, &err));
    OK(wf_net_set_weights(net, other, &err));
    wf_model_destroy(other);
    CHECK(!is_right(net));
    OK(wf_net_set_weights(net, model, &err));

    wf_batcher *batcher;
    wf_batcher_params batching = WF_BATCHER_PARAMS_INIT;
    batching.max_batch = 3;
    batching.deadline_us = 500;
    OK(wf_batcher_create(net, &batching, &batcher, &err));
    use_batcher(batcher);

    wf_pool *pool;
    OK(wf_net_create_from(device, model, &params, net, &copy, &err));
    OK(wf_pool_create_from_nets((wf_net *[]){net, copy}, 2, &pool, &err));
    use_pool(pool);
    wf_net_destroy(copy);

    int right = 0;
    wf_slot *slot;
    OK(wf_net_acquire(net, &slot, &err));
    memcpy(wf_slot_input(slot, 0), planes, sizeof *planes);
    OK(wf_slot_submit_callback(slot, 1, on_done, &right, &err));
    wf_net_destroy(net);
    CHECK(right);
}

/* ---- What needs a real device ---- */

static void write_tuning(const char *path, const char *device, const char *driver) {
    FILE *file = fopen(path, "wb");
    CHECK(file != NULL);
    fprintf(file,
            "winofuse-tuning 1\n# Written by winofuse 0.1.0.\ndevice %s\n"
            "network input 112x8x8, 7 convolutions with 15872 weights\n"
            "options precision=fp32 matrix=off fusion=auto gemm=auto algorithm=auto\n"
            "batches 3 to 4\ndriver %s\nsettings algorithm=direct\n",
            device, driver);
    CHECK(fclose(file) == 0);
}

static int on_trial(void *user, const wf_tune_trial *trial) {
    *(int *)user += trial->outcome == WF_TRIAL_START && trial->positions_per_s > 0;
    return 1;
}

static void use_tuning(wf_device *device, const wf_model *model, const char *path) {
    wf_net_params params = chess_params();
    params.algorithm = WF_ALGORITHM_DIRECT;
    wf_memory_info direct = WF_MEMORY_INFO_INIT;
    OK(wf_net_plan_memory(device, model, &params, &direct, &err));

    /* Winograd's weights are larger, so their size shows that the file was obeyed. */
    wf_net *net;
    const wf_device_info *info = wf_device_get_info(device);
    params.algorithm = WF_ALGORITHM_AUTO;
    params.tuning_file = path;
    write_tuning(path, info->name, info->driver);
    OK(wf_net_create(device, model, &params, &net, &err));
    CHECK(is_right(net) && !wf_net_warning(net, 0));
    CHECK(wf_net_get_memory(net)->weight_bytes == direct.weight_bytes);
    wf_net_destroy(net);

    write_tuning(path, "Another Card", info->driver);
    OK(wf_net_create(device, model, &params, &net, &err));
    CHECK(is_right(net) && wf_net_warning(net, 0));
    wf_net_destroy(net);

    int starts = 0;
    wf_tune_params search = WF_TUNE_PARAMS_INIT;
    search.trial = on_trial;
    search.trial_user = &starts;
    wf_tune_result result = WF_TUNE_RESULT_INIT;
    OK(wf_tune(device, model, &params, &search, &result, &err));
    CHECK(starts == 1 && result.untuned_positions_per_s > 0 && !strcmp(result.file, path));
    OK(wf_net_create(device, model, &params, &net, &err));
    CHECK(is_right(net) && !wf_net_warning(net, 0));
    wf_net_destroy(net);
    CHECK(remove(path) == 0);
}

static void use_runner(wf_device *opened, const wf_model *model) {
    cl_context context;
    cl_device_id id;
    wf_device *device;
    wf_net *net;
    wf_runner *runner;
    wf_net_params params = chess_params();
    params.slots = WF_NO_SLOTS;
    OK(wf_device_get_cl(opened, &context, &id, &err));
    OK(wf_device_adopt_cl(context, id, &device, &err));
    OK(wf_net_create(device, model, &params, &net, &err));
    OK(wf_runner_create(net, &runner, &err));
    wf_net_destroy(net);
    wf_device_destroy(device);

    float got[WF_CHESS_POLICY_SIZE + 3 + 1];
    cl_command_queue queue = clCreateCommandQueue(context, id, 0, NULL);
    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof planes, planes, NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof got, NULL, NULL);
    wf_cl_buffer input = {in, sizeof *planes};
    wf_cl_buffer outputs[] = {{out, 0}, {out, sizeof *policies}, {out, sizeof got - sizeof *got}};
    cl_event done;
    OK(wf_runner_enqueue_cl(runner, queue, 1, &input, outputs, 0, NULL, &done, &err));
    CHECK(!clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof got, got, 1, &done, NULL));
    CHECK(is_close(got, policies[1], WF_CHESS_POLICY_SIZE));
    CHECK(is_close(got + WF_CHESS_POLICY_SIZE, values[1], 3));

    wf_cuda_buffer nothing[3] = {{NULL, 0}};
    CHECK(wf_runner_enqueue_cuda(runner, NULL, 1, nothing, nothing, &err) != WF_OK);
    wf_runner_destroy(runner);
    clReleaseEvent(done);
    clReleaseMemObject(in);
    clReleaseMemObject(out);
    clReleaseCommandQueue(queue);
}

static void on_line(void *user, const char *line) {
    *(size_t *)user += strlen(line);
}

static void use_reports(wf_device *device, const wf_model *model) {
    size_t about_device = 0, about_net = 0;
    wf_net_params params = chess_params();
    OK(wf_report_device(device, on_line, &about_device, &err));
    OK(wf_report_net(device, model, &params, on_line, &about_net, &err));
    CHECK(about_device > 0 && about_net > 0);
}

/* The fastest OpenCL device, or NULL. */
static wf_device *open_opencl(void) {
    wf_device_list *list;
    wf_device *device = NULL;
    const wf_device_info *info, *last = NULL;
    OK(wf_device_list_create(&list, &err));
    for (uint32_t i = 0; (info = wf_device_list_get(list, i)); i++) {
        if (!device && strncmp(info->id, "opencl:", 7) == 0)
            OK(wf_device_open(info->id, &device, &err));
        last = info;
    }
    CHECK(last && last->kind == WF_DEVICE_REFERENCE);
    wf_device_list_destroy(list);
    return device;
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && *wf_version());
    wf_device *device;
    wf_model *model;
    OK(wf_device_open("reference", &device, &err));
    use_builder(device);
    use_files(device, argv[1]);
    use_chess();
    OK(wf_model_random(NETWORK, &model, &err));
    use_reference(device, model);
    use_net(device, model);
    wf_device_destroy(device);

    wf_pool *pool;
    wf_net_params params = chess_params();
    OK(wf_pool_create("reference,reference", model, &params, &pool, &err));
    use_pool(pool);

    device = open_opencl();
    if (!device) {
        wf_model_destroy(model);
        puts("skipped the rest: there is no OpenCL device");
        return 77;
    }
    use_net(device, model);
    use_tuning(device, model, argv[1]);
    use_runner(device, model);
    use_reports(device, model);
    wf_device_destroy(device);
    wf_model_destroy(model);
    return 0;
}
