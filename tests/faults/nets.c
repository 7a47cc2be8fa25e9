/* Scenarios of devices, nets and slots. */
#include "faults/scenarios.h"

#include "cache/folder.h"
#include "runtime/device.h"

#include <stdio.h>
#include <winofuse/chess.h>

wf_model *models[2];
wf_device *kept_device;

static wf_packed_plane planes[POSITIONS][WF_CHESS_PLANES];
const void *const test_inputs[1] = {planes};

void make_models(const char *spec) {
    for (int i = 0; i < 2; i++) {
        char seeded[64];
        snprintf(seeded, sizeof seeded, "%s-seed%d", spec, i + 1);
        if (wf_model_random(seeded, &models[i], NULL) != WF_OK)
            abort();
    }
    uint64_t bits = 1;
    for (int i = 0; i < POSITIONS * WF_CHESS_PLANES; i++) {
        bits = wf_hash(bits, "bits", 4);
        planes[i / WF_CHESS_PLANES][i % WF_CHESS_PLANES] = (wf_packed_plane){bits & bits >> 9, 1};
    }
}

void destroy_models(void) {
    wf_model_destroy(models[0]);
    wf_model_destroy(models[1]);
}

wf_device *open_mock(const char *id) {
    wf_device *device = NULL;
    if (kept_device)
        return wf_device_retain(kept_device);
    STEP(wf_device_open(id, &device, &err));
    return device;
}

wf_net_params params_of(const scenario *s) {
    wf_net_params params = s->params;
    params.size = sizeof params;
    params.max_batch = MAX_BATCH;
    params.input_type = WF_INPUT_PACKED;
    params.self_check = WF_SELF_CHECK_OFF;
    return params;
}

void note_net(const wf_net *net) {
    if (net && strstr(wf_net_describe(net), "not using"))
        note_fallback();
}

wf_net *make_net(wf_device *device, const wf_net_params *params) {
    wf_net *net = NULL;
    STEP(wf_net_create(device, models[0], params, &net, &err));
    note_net(net);
    return net;
}

wf_net *open_net(const scenario *s) {
    wf_net_params params = params_of(s);
    wf_device *device = open_mock(s->devices[0]);
    wf_net *net = make_net(device, &params);
    wf_device_destroy(device);
    return net;
}

bool use_net(wf_net *net, uint32_t place) {
    static float policy[POSITIONS * MOST_FLOATS];
    bool ran = STEP(wf_net_run(net, POSITIONS, test_inputs, (float *[OUTPUTS]){policy}, &err));
    if (ran)
        note_result(place, policy, WF_COUNT(policy));
    return ran;
}

void live_plainly(const scenario *s) {
    arm();
    wf_net *net = open_net(s);
    use_net(net, 0);
    use_net(net, 0);
    wf_net_destroy(net);
}

/* For options that a device rightly refuses once a query of its abilities has failed. */
void live_on_open_device(const scenario *s) {
    wf_net_params params = params_of(s);
    wf_device *device = open_mock(s->devices[0]);
    arm();
    wf_net *net = make_net(device, &params);
    use_net(net, 0);
    wf_net_destroy(net);
    wf_device_destroy(device);
}

void list_devices(const scenario *s) {
    wf_device_list *list = NULL;
    wf_net_params params = params_of(s);
    wf_memory_info need = WF_MEMORY_INFO_INIT;
    arm();
    STEP(wf_device_list_create(&list, &err));
    wf_device_vendor_gemm(wf_device_list_get(list, 0));
    wf_device_list_destroy(list);
    wf_device *device = open_mock("auto");
    STEP(wf_net_plan_memory(device, models[0], &params, &need, &err));
    wf_device_destroy(device);
}

/* ---- Slots ---- */

static wf_slot *fill(wf_slot *slot) {
    void *input = wf_slot_input(slot, 0);
    if (input)
        memcpy(input, planes, MAX_BATCH * sizeof *planes);
    return slot;
}

static void note_slot(wf_slot *slot, bool ended_well) {
    const float *policy = wf_slot_output(slot, 0);
    if (ended_well != (policy != NULL))
        complain("a slot has outputs if and only if its batch ended well, but not this one");
    else if (policy)
        note_result(1, policy, MOST_FLOATS);
}

static wf_status poll_to_the_end(wf_slot *slot) {
    wf_status status;
    while ((status = wf_slot_poll(slot, &err)) == WF_BUSY)
        wf_sleep(1e-5);
    return status;
}

static void count_callback(void *user, wf_slot *slot, const wf_error *failure) {
    if (failure)
        err = *failure;
    note_slot(slot, check_step(failure ? failure->status : WF_OK, "a callback"));
    ++*(int *)user;
}

static void ignore_pass(void *user, const wf_pass_profile *pass) {
}

/* The net is destroyed with a batch in flight, and a callback due. */
void use_slots(const scenario *s) {
    wf_net *net = open_net(s);
    wf_slot *slots[2] = {NULL};
    int calls = 0;
    arm();
    STEP(wf_net_acquire(net, &slots[0], &err));
    STEP(wf_net_acquire(net, &slots[1], &err));
    STEP(wf_slot_prepare(slots[0], 1, &err));
    STEP(wf_slot_submit(fill(slots[0]), 1, &err));
    STEP(wf_slot_submit(fill(slots[1]), MAX_BATCH, &err));
    note_slot(slots[0], STEP(wf_slot_wait(slots[0], &err)));
    note_slot(slots[1], STEP(poll_to_the_end(slots[1])));
    if (s->params.wait == WF_WAIT_SPIN)
        STEP(wf_slot_profile(fill(slots[0]), 1, ignore_pass, NULL, &err));
    STEP(wf_slot_submit(fill(slots[0]), 2, &err));
    bool due = STEP(wf_slot_submit_callback(fill(slots[1]), 3, count_callback, &calls, &err));
    wf_slot_release(slots[1]);
    wf_net_destroy(net);
    if (calls != due)
        complain("the callback was called %d times", calls);
}

/* ---- Weights ---- */

/* After a failure the net has the old weights or none, and the next call mends it. */
void change_weights(const scenario *s) {
    wf_net *net = open_net(s);
    wf_slot *slot = NULL;
    use_net(net, 0);
    STEP(wf_net_acquire(net, &slot, &err));
    STEP(wf_slot_submit(fill(slot), 1, &err));
    arm();
    bool changed = STEP(wf_net_set_weights(net, models[1], &err));
    bool is_mixture = !changed && strstr(err.message, "partly");
    current.armed = false;
    note_slot(slot, STEP(wf_slot_wait(slot, &err)));
    wf_slot_release(slot);
    if (use_net(net, changed ? 2 : 0) && is_mixture)
        complain("the net runs with weights that are only partly replaced");
    if (!STEP(wf_net_set_weights(net, models[1], &err)) || !use_net(net, 2))
        complain("setting the weights again does not mend the net: %s", err.message);
    wf_net_destroy(net);
}

void copy_weights(const scenario *s) {
    wf_net_params params = params_of(s);
    wf_device *devices[] = {open_mock(s->devices[0]), NULL};
    devices[1] = s->devices[1] ? open_mock(s->devices[1]) : wf_device_retain(devices[0]);
    wf_net *source = make_net(devices[0], &params), *net = NULL;
    arm();
    STEP(wf_net_create_from(devices[1], models[0], &params, source, &net, &err));
    if (!current.effect && !wf_net_get_memory(net)->peer_bytes)
        complain("no weights were copied");
    note_net(net);
    wf_net_destroy(source);
    use_net(net, 0);
    wf_net_destroy(net);
    wf_device_destroy(devices[0]);
    wf_device_destroy(devices[1]);
}

/* ---- The rest ---- */

/* The second net meets whatever the first has left in the cache. */
void use_cache(const scenario *s) {
    scenario cached = *s;
    cached.params.cache_folder = CACHE;
    enter_new_folder();
    arm();
    wf_net_destroy(open_net(&cached));
    wf_net_destroy(open_net(&cached));
    current.armed = false;
    if (!current.effect && !count_files(CACHE "/*"))
        complain("nothing was cached");
    remove_folder();
}

/* A null driver carries no bytes, and the measurement notices that. */
static wf_status measure_transfer(wf_device *device, uint32_t direction) {
    wf_transfer_cost cost = WF_TRANSFER_COST_INIT;
    wf_status status =
        wf_device_measure_transfer(device, WF_TRANSFER_AUTO, direction, 4096, &cost, &err);
    return strstr(err.message, "arrived wrong") ? WF_OK : status;
}

void measure(const scenario *s) {
    wf_net_params params = params_of(s);
    wf_device *device = open_mock(s->devices[0]);
    wf_net *net = make_net(device, &params);
    double bytes_per_s, flops_per_s;
    arm();
    STEP(measure_transfer(device, WF_TO_DEVICE));
    STEP(measure_transfer(device, WF_TO_HOST));
    STEP(wf_net_measure_ceilings(net, &bytes_per_s, &flops_per_s, &err));
    wf_net_destroy(net);
    wf_device_destroy(device);
}
