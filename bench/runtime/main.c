/* What the runtime costs beside plain use of the API: pinned transfers, a network from host to
 * host against the same on device memory, and the processor time that each way of waiting takes.
 *
 *   bench_runtime DEVICE [SPEC BATCH...]      such as: cuda:0 256x20-se32 256 1024 */
#include "plain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COPY_BYTES ((size_t)64 << 20)
#define COPIES 31
#define TURNS 3 /* rivals take turns, so that the card's temperature is fair to both */
#define TURN_S 0.25
#define PLANES 112

static const plain_api *plain = &plain_opencl;

static double time_plain_copy(wf_direction direction) {
    double seconds[COPIES];
    for (int i = 0; i < COPIES; i++) {
        double start = now();
        plain->copy(direction);
        seconds[i] = now() - start;
    }
    return median(seconds, COPIES);
}

static void compare_copies(wf_device *device, wf_direction direction) {
    double theirs[TURNS], ours[TURNS];
    for (int turn = 0; turn < TURNS; turn++) {
        wf_transfer_cost cost = WF_TRANSFER_COST_INIT;
        theirs[turn] = 1e-9 * COPY_BYTES / time_plain_copy(direction);
        CHECK(wf_device_measure_transfer(device, WF_TRANSFER_PINNED, direction, COPY_BYTES, &cost,
                                         &last_error));
        ours[turn] = 1e-9 * COPY_BYTES / cost.transfer_seconds;
    }
    double a = median(ours, TURNS), b = median(theirs, TURNS);
    printf("64 MB %-4s  pinned mode %.1f GB/s, plain pinned copy %.1f GB/s: %.1f%%\n",
           direction == WF_TO_DEVICE ? "up" : "down", a, b, 100 * a / b);
}

/* ---- Networks ---- */

typedef struct workload {
    uint32_t batch;
    wf_packed_plane *planes;
    wf_slot *slots[LANES];
} workload;

typedef struct outcome {
    double positions_per_s, cores;
    double starting; /* the share of the time spent filling and submitting */
} outcome;

static void start_lane(const workload *w, int lane) {
    if (!w->slots[lane]) {
        plain->enqueue(lane);
        return;
    }
    memcpy(wf_slot_input(w->slots[lane], 0), w->planes, sizeof *w->planes * PLANES * w->batch);
    CHECK(wf_slot_submit(w->slots[lane], w->batch, &last_error));
}

static void finish_lane(const workload *w, int lane) {
    if (w->slots[lane])
        CHECK(wf_slot_wait(w->slots[lane], &last_error));
    else
        plain->finish(lane);
}

/* On the net's slots, or with no net on the lanes of `plain`. The first batches are not timed. */
static outcome run(workload w, wf_net *net, int lanes) {
    for (int lane = 0; lane < lanes; lane++) {
        if (net)
            CHECK(wf_net_acquire(net, &w.slots[lane], &last_error));
        start_lane(&w, lane);
        finish_lane(&w, lane);
    }
    double start = now(), processor = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    double starting = 0;
    int count = 0;
    for (; count < lanes || now() - start < TURN_S; count++) {
        if (count >= lanes)
            finish_lane(&w, count % lanes);
        starting -= now();
        start_lane(&w, count % lanes);
        starting += now();
    }
    for (int lane = 0; lane < lanes; lane++) {
        finish_lane(&w, lane);
        wf_slot_release(w.slots[lane]);
    }
    double seconds = now() - start;
    return (outcome){count * (double)w.batch / seconds,
                     (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - processor) / seconds,
                     starting / seconds};
}

static workload make_workload(uint32_t batch) {
    workload w = {.batch = batch, .planes = calloc((size_t)batch * PLANES, sizeof *w.planes)};
    check(!w.planes, "calloc");
    uint64_t state = 1;
    for (size_t i = 0; i < (size_t)batch * PLANES; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        w.planes[i] = (wf_packed_plane){state & state >> 21 & state << 17, 1};
    }
    return w;
}

/* nets[0] spins and nets[1] sleeps; NULL stands for the device alone. */
static void compare_runs(wf_net *const *nets, uint32_t batch, int lanes) {
    workload w = make_workload(batch);
    wf_net *const rivals[] = {NULL, nets[0], nets[1]};
    double rates[3][TURNS], cores[3][TURNS], starting[3][TURNS];
    for (int lane = 0; lane < lanes; lane++)
        plain->load(lane, nets[0], batch, w.planes);
    for (int turn = 0; turn < TURNS; turn++) {
        for (int i = 0; i < 3; i++) {
            int rival = (turn + i) % 3;
            outcome result = run(w, rivals[rival], lanes);
            rates[rival][turn] = result.positions_per_s;
            cores[rival][turn] = result.cores;
            starting[rival][turn] = result.starting;
        }
    }
    double alone = median(rates[0], TURNS);
    printf("batch %u, %d in flight: device only %.0f positions/s\n", batch, lanes, alone);
    for (int i = 1; i < 3; i++)
        printf(
            "  host to host, %-5s  %.1f%% of that; %.0f%% of a core, %.0f%% to fill and submit\n",
            i == 1 ? "spin" : "sleep", 100 * median(rates[i], TURNS) / alone,
            100 * median(cores[i], TURNS), 100 * median(starting[i], TURNS));
    for (int lane = 0; lane < lanes; lane++)
        plain->unload(lane);
    free(w.planes);
}

static void compare_networks(wf_device *device, const char *spec, char **batches, int count) {
    wf_model *model;
    wf_net *nets[2];
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.slots = LANES;
    params.input_type = WF_INPUT_PACKED;
    for (int i = 0; i < count; i++) {
        uint32_t batch = (uint32_t)strtoul(batches[i], NULL, 10);
        check(!batch, "reading a batch size");
        params.max_batch = batch > params.max_batch ? batch : params.max_batch;
    }
    CHECK(wf_model_random(spec, &model, &last_error));
    for (int i = 0; i < 2; i++) {
        params.wait = i ? WF_WAIT_SLEEP : WF_WAIT_SPIN;
        CHECK(wf_net_create(device, model, &params, &nets[i], &last_error));
    }
    for (int i = 0; i < count; i++) {
        uint32_t batch = (uint32_t)strtoul(batches[i], NULL, 10);
        compare_runs(nets, batch, batch > 32 ? LANES : 1);
    }
    wf_net_destroy(nets[0]);
    wf_net_destroy(nets[1]);
    wf_model_destroy(model);
}

int main(int argc, char **argv) {
    if (argc < 2 || argc == 3) {
        fprintf(stderr, "usage: bench_runtime DEVICE [SPEC BATCH...]\n");
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    wf_device *device;
    CHECK(wf_device_open(argv[1], &device, &last_error));
    const wf_device_info *info = wf_device_get_info(device);
    printf("%s: %s, %s\n", info->id, info->name, info->driver);
#ifdef WITH_CUDA
    if (strncmp(info->id, "cuda", 4) == 0)
        plain = &plain_cuda;
#endif
    plain->start(device, COPY_BYTES);
    compare_copies(device, WF_TO_DEVICE);
    compare_copies(device, WF_TO_HOST);
    if (argc > 3)
        compare_networks(device, argv[2], argv + 3, argc - 3);
    wf_device_destroy(device);
    return 0;
}
