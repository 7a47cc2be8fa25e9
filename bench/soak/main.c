/* Runs a chess network for a long time, as an engine would, and watches for wrong results and for
 * growth. Then it makes and destroys the net again and again.
 *
 *   soak DEVICE NET BATCHES [CYCLES [SECONDS [MAX_BATCH]]]
 *
 * NET is a file or random:SPEC. Each of the two parts stops after SECONDS, and is then incomplete.
 * Growth counts from the end of a part's first tenth, in which drivers fill their pools. */
#include "soak.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IN_FLIGHT 4
#define STAGES 10
#define CYCLES_PER_DEVICE 50 /* opening a device takes far longer than making a net */
#define RANDOM_PREFIX "random:"

static const char *device_id, *net_name;
static wf_net_params params = WF_NET_PARAMS_INIT;
static wf_device *device;
static wf_model *model;
static wf_net *net;
static double most_seconds = INFINITY;

static struct lane {
    wf_slot *slot;
    uint32_t first, batch; /* the batch is 0 if none is in flight */
} lanes[IN_FLIGHT];

static struct {
    unsigned long long positions, checked, wrong;
    double worst;
    bool grew, incomplete;
} tally;

uint32_t draw(uint32_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((state >> 32) * limit >> 32);
}

/* ---- Batches ---- */

/* Each doubling of the size is as likely as any other. */
static uint32_t draw_batch(void) {
    return (uint32_t)pow(params.max_batch + 1, draw(1u << 24) * 0x1p-24);
}

static void check_position(const struct lane *lane, uint32_t at) {
    double tolerance = wf_net_get_params(net)->precision == WF_PRECISION_FP16 ? 2e-2 : 2e-4;
    bool wrong = false;
    for (uint32_t i = 0; wf_net_output_bytes(net, i); i++) {
        size_t floats = wf_net_output_bytes(net, i) / sizeof(float);
        double distance =
            distance_from_answer(lane->first + at, i, wf_slot_output(lane->slot, i) + at * floats);
        tally.worst = fmax(tally.worst, distance);
        wrong |= distance > tolerance;
        if (distance > tolerance && tally.wrong < 5)
            printf("wrong: output %u of position %u, at %u in a batch of %u, is off by %.2g\n", i,
                   (lane->first + at) % POSITIONS, at, lane->batch, distance);
    }
    tally.checked++;
    tally.wrong += wrong;
}

/* Faults gather at the ragged end of a batch, so that gets a quarter of the checks. */
static void land(struct lane *lane) {
    if (!lane->batch)
        return;
    CHECK(wf_slot_wait(lane->slot, &last_error));
    check_position(lane, draw(4) ? draw(lane->batch) : lane->batch - 1);
    tally.positions += lane->batch;
    lane->batch = 0;
}

static void send_batch(uint32_t turn, uint32_t batch) {
    struct lane *lane = &lanes[turn % IN_FLIGHT];
    land(lane);
    *lane = (struct lane){lane->slot, draw(POSITIONS), batch};
    copy_positions(wf_slot_input(lane->slot, 0), lane->first, batch);
    CHECK(wf_slot_submit(lane->slot, batch, &last_error));
}

static void send_random_batch(uint32_t turn) {
    send_batch(turn, draw_batch());
}

static void land_all(void) {
    for (int i = 0; i < IN_FLIGHT; i++)
        land(&lanes[i]);
}

/* ---- Cycles ---- */

static void load(void) {
    if (strncmp(net_name, RANDOM_PREFIX, strlen(RANDOM_PREFIX)) == 0)
        CHECK(wf_model_random(net_name + strlen(RANDOM_PREFIX), &model, &last_error));
    else
        CHECK(wf_model_load(net_name, &model, &last_error));
    CHECK(wf_device_open(device_id, &device, &last_error));
}

static void unload(void) {
    wf_device_destroy(device);
    wf_model_destroy(model);
}

static void make_net(void) {
    CHECK(wf_net_create(device, model, &params, &net, &last_error));
    for (int i = 0; i < IN_FLIGHT; i++)
        CHECK(wf_net_acquire(net, &lanes[i].slot, &last_error));
}

static void destroy_net(void) {
    land_all();
    for (int i = 0; i < IN_FLIGHT; i++)
        wf_slot_release(lanes[i].slot);
    wf_net_destroy(net);
}

static void run_cycle(uint32_t turn) {
    if (turn % CYCLES_PER_DEVICE == 0) {
        unload();
        load();
    }
    make_net();
    for (uint32_t i = 0; i < IN_FLIGHT; i++)
        send_random_batch(i);
    destroy_net();
}

/* ---- The two parts ---- */

static void run_part(const char *what, uint32_t count, void (*step)(uint32_t turn)) {
    double start = now();
    usage baseline = {0};
    uint32_t done = 0;
    bool steady = true;
    for (uint32_t stage = 1; stage <= STAGES && count && now() - start < most_seconds; stage++) {
        while (done < (uint64_t)count * stage / STAGES && now() - start < most_seconds)
            step(done++);
        land_all();
        usage current = measure_usage();
        baseline = stage == 1 ? current : baseline;
        printf("%7u %s %5.1f s", done, what, now() - start);
        steady = print_usage(baseline, current);
    }
    if (done < count)
        printf("out of time after %u of %u %s\n", done, count, what);
    tally.incomplete |= done < count;
    tally.grew |= !steady;
}

/* On CUDA, a slot keeps a graph for each size that it has seen. */
static void meet_every_size(void) {
    usage before = measure_usage();
    for (uint32_t turn = 0; turn < IN_FLIGHT * params.max_batch; turn++)
        send_batch(turn, 1 + turn / IN_FLIGHT);
    land_all();
    printf("every size on every slot");
    print_usage(before, measure_usage());
}

static void introduce(void) {
    const wf_device_info *info = wf_device_get_info(device);
    const wf_memory_info *memory = wf_net_get_memory(net);
    size_t bytes =
        memory->weight_bytes + IN_FLIGHT * (memory->workspace_bytes + memory->transfer_bytes);
    printf("%s: %s, %s\n%s\n%s, batches of 1 to %u, %d in flight, %zu KB on the device\n", info->id,
           info->name, info->driver, wf_model_get_info(model)->description,
           wf_net_get_params(net)->precision == WF_PRECISION_FP16 ? "fp16" : "fp32",
           params.max_batch, IN_FLIGHT, bytes >> 10);
    watch_cards(info->name);
}

static int give_verdict(void) {
    printf("%llu positions, %llu checked, %llu wrong; the worst is off by %.2g\n", tally.positions,
           tally.checked, tally.wrong, tally.worst);
    bool passed = !tally.wrong && !tally.grew && !tally.incomplete;
    printf("%s%s%s%s\n", passed ? "passed: no wrong result, no growth" : "FAILED:",
           tally.wrong ? " wrong results" : "", tally.grew ? " growth" : "",
           tally.incomplete ? " incomplete" : "");
    return !passed;
}

static bool read_number(int argc, char **argv, int index, uint32_t *out) {
    char *end = NULL;
    if (index < argc)
        *out = (uint32_t)strtoul(argv[index], &end, 10);
    return !end || (end != argv[index] && !*end);
}

int main(int argc, char **argv) {
    uint32_t batches = 0, cycles = 1000, seconds = 0;
    params.max_batch = 256;
    if (argc < 4 || argc > 7 || !read_number(argc, argv, 3, &batches) ||
        !read_number(argc, argv, 4, &cycles) || !read_number(argc, argv, 5, &seconds) ||
        !read_number(argc, argv, 6, &params.max_batch) || !params.max_batch) {
        fprintf(stderr, "usage: soak DEVICE NET BATCHES [CYCLES [SECONDS [MAX_BATCH]]]\n");
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    device_id = argv[1];
    net_name = argv[2];
    most_seconds = seconds ? seconds : most_seconds;
    params.slots = IN_FLIGHT;
    params.input_type = WF_INPUT_PACKED;
    params.cache_folder = wf_user_cache_folder();

    load();
    make_positions(model);
    make_net();
    introduce();
    meet_every_size();
    run_part("batches", batches, send_random_batch);
    destroy_net();
    run_part("cycles ", cycles, run_cycle);
    unload();
    free_positions();
    return give_verdict();
}
