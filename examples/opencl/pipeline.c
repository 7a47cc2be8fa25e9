/* An OpenCL application whose own kernels feed a network and use its result, all on the device.
 *
 *   opencl_pipeline pipeline.cl SPEC      SPEC names a random network, such as 64x6-se8
 *
 * add_network and evaluate are all that winofuse adds to it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <winofuse/opencl.h>

#define BATCH 4
#define OUTPUTS 3 /* policy, value and moves left */
#define PLANE_VALUES ((size_t)112 * 64)
#define MOVES 1858

static wf_error err;

static void check(int code, const char *what) {
    if (code) {
        fprintf(stderr, "%s gave %d. %s\n", what, code, err.message);
        exit(1);
    }
}
#define CHECK(call) check((int)(call), #call)

typedef struct application {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_kernel make_planes, best_probability;
    cl_mem planes, results, best;
} application;

/* ---- The network ---- */

static wf_runner *add_network(const application *app, const wf_model *model) {
    wf_device *device;
    wf_net *net;
    wf_runner *runner;
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = BATCH;
    params.slots = WF_NO_SLOTS;
    CHECK(wf_device_adopt_cl(app->context, app->device, &device, &err));
    CHECK(wf_net_create(device, model, &params, &net, &err));
    CHECK(wf_runner_create(net, &runner, &err));
    wf_net_destroy(net); /* the runner keeps what it needs */
    wf_device_destroy(device);
    return runner;
}

/* The three outputs share one buffer. */
static cl_event evaluate(const application *app, wf_runner *runner, cl_event planes_ready) {
    const wf_cl_buffer input = {app->planes, 0};
    const wf_cl_buffer outputs[OUTPUTS] = {{app->results, 0},
                                           {app->results, sizeof(float) * BATCH * MOVES},
                                           {app->results, sizeof(float) * BATCH * (MOVES + 3)}};
    cl_event done;
    CHECK(wf_runner_enqueue_cl(runner, app->queue, BATCH, &input, outputs, 1, &planes_ready, &done,
                               &err));
    return done;
}

/* ---- The application ---- */

/* A GPU if there is one. */
static cl_device_id find_device(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device;
    clGetPlatformIDs(16, platforms, &count);
    for (int any = 0; any < 2; any++)
        for (cl_uint i = 0; i < count && i < 16; i++)
            if (!clGetDeviceIDs(platforms[i], any ? CL_DEVICE_TYPE_ALL : CL_DEVICE_TYPE_GPU, 1,
                                &device, NULL))
                return device;
    fprintf(stderr, "there is no OpenCL device\n");
    exit(77);
}

static void build_kernels(application *app, const char *path) {
    static char text[1 << 16];
    const char *source = text;
    FILE *file = fopen(path, "r");
    check(!file || !fread(text, 1, sizeof text - 1, file), path);
    fclose(file);
    cl_int code;
    cl_program program = clCreateProgramWithSource(app->context, 1, &source, NULL, &code);
    check(code, "clCreateProgramWithSource");
    CHECK(clBuildProgram(program, 1, &app->device, NULL, NULL, NULL));
    app->make_planes = clCreateKernel(program, "make_planes", NULL);
    app->best_probability = clCreateKernel(program, "best_probability", NULL);
    clReleaseProgram(program);

    const cl_uint moves = MOVES;
    CHECK(clSetKernelArg(app->make_planes, 0, sizeof(cl_mem), &app->planes));
    CHECK(clSetKernelArg(app->best_probability, 0, sizeof(cl_mem), &app->results));
    CHECK(clSetKernelArg(app->best_probability, 1, sizeof moves, &moves));
    CHECK(clSetKernelArg(app->best_probability, 2, sizeof(cl_mem), &app->best));
}

static cl_mem create_floats(const application *app, size_t per_position) {
    cl_int code;
    cl_mem memory = clCreateBuffer(app->context, CL_MEM_READ_WRITE,
                                   sizeof(float) * BATCH * per_position, NULL, &code);
    check(code, "clCreateBuffer");
    return memory;
}

static application start(const char *kernel_path) {
    application app = {.device = find_device()};
    cl_command_queue_properties has = 0;
    cl_int code;
    app.context = clCreateContext(NULL, 1, &app.device, NULL, NULL, &code);
    check(code, "clCreateContext");
    CHECK(clGetDeviceInfo(app.device, CL_DEVICE_QUEUE_PROPERTIES, sizeof has, &has, NULL));
    app.queue = clCreateCommandQueue(app.context, app.device,
                                     has & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &code);
    check(code, "clCreateCommandQueue");
    app.planes = create_floats(&app, PLANE_VALUES);
    app.results = create_floats(&app, MOVES + 3 + 1);
    app.best = create_floats(&app, 1);
    build_kernels(&app, kernel_path);
    return app;
}

static void stop(const application *app) {
    clReleaseKernel(app->make_planes);
    clReleaseKernel(app->best_probability);
    clReleaseMemObject(app->planes);
    clReleaseMemObject(app->results);
    clReleaseMemObject(app->best);
    clReleaseCommandQueue(app->queue);
    clReleaseContext(app->context);
}

/* Events order the three steps. The host waits once, for one number from each position. */
static void run(const application *app, wf_runner *runner, float *best) {
    const size_t values = BATCH * PLANE_VALUES, positions = BATCH;
    cl_event steps[3];
    CHECK(clEnqueueNDRangeKernel(app->queue, app->make_planes, 1, NULL, &values, NULL, 0, NULL,
                                 &steps[0]));
    steps[1] = evaluate(app, runner, steps[0]);
    CHECK(clEnqueueNDRangeKernel(app->queue, app->best_probability, 1, NULL, &positions, NULL, 1,
                                 &steps[1], &steps[2]));
    CHECK(clEnqueueReadBuffer(app->queue, app->best, CL_TRUE, 0, sizeof(float) * BATCH, best, 1,
                              &steps[2], NULL));
    for (int i = 0; i < 3; i++)
        clReleaseEvent(steps[i]);
}

/* ---- A check that a real application would not need ---- */

static void run_reference(const application *app, const wf_model *model, float *best) {
    static float planes[BATCH][PLANE_VALUES], policy[BATCH][MOVES];
    wf_device *device;
    wf_net *net;
    CHECK(clEnqueueReadBuffer(app->queue, app->planes, CL_TRUE, 0, sizeof planes, planes, 0, NULL,
                              NULL));
    CHECK(wf_device_open("reference", &device, &err));
    CHECK(wf_net_create(device, model, NULL, &net, &err));
    CHECK(wf_net_run(net, BATCH, (const void *[]){planes}, (float *[OUTPUTS]){policy[0]}, &err));
    wf_net_destroy(net);
    wf_device_destroy(device);
    for (int i = 0; i < BATCH; i++) {
        float top = 0, sum = 0;
        for (int move = 0; move < MOVES; move++) {
            top = fmaxf(top, expf(policy[i][move]));
            sum += expf(policy[i][move]);
        }
        best[i] = top / sum;
    }
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: opencl_pipeline pipeline.cl SPEC\n");
        return 2;
    }
    application app = start(argv[1]);
    wf_model *model;
    CHECK(wf_model_random(argv[2], &model, &err));
    wf_runner *runner = add_network(&app, model);

    float best[BATCH], wanted[BATCH];
    int wrong = 0;
    run(&app, runner, best);
    run_reference(&app, model, wanted);
    for (int i = 0; i < BATCH; i++) {
        printf("position %d: best move %.5f, by the reference %.5f\n", i, best[i], wanted[i]);
        wrong |= !(fabsf(best[i] - wanted[i]) <= 0.02f * wanted[i]);
    }
    wf_runner_destroy(runner);
    wf_model_destroy(model);
    stop(&app);
    return wrong;
}
