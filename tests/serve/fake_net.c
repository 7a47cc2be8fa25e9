#include "serve/fake_net.h"

#include "runtime/identity.h"

#include <stdatomic.h>
#include <time.h>

enum {
    MOST_SLOTS = 8
};

static const size_t input_floats[] = {FAKE_PLANES, 1}, output_floats[] = {FAKE_POLICY, 1};

struct wf_slot {
    wf_net *net;
    float *inputs[2], *outputs[2];
    uint32_t batch;
    double ready_s;
    bool taken, in_flight, done, broken, breaks_in_wait;
};

struct wf_net {
    wf_device_info device;
    wf_net_params params;
    wf_slot slots[MOST_SLOTS];
    pthread_mutex_t lock;
    pthread_cond_t let_go;
    uint32_t batch_us, sound_batches, in_flight, largest_batch;
    fake_fault fault;
    double busy_until_s;
    bool held;
    atomic_uint weights;
    atomic_bool misused;
};

void sleep_us(uint32_t us) {
    nanosleep(&(struct timespec){us / 1000000, us % 1000000 * 1000L}, NULL);
}

wf_net *fake_create(const char *id, uint32_t max_batch, uint32_t slots, uint32_t batch_us) {
    wf_net *net = allocate(1, sizeof *net);
    net->device.id = id;
    net->params = (wf_net_params){.max_batch = max_batch, .slots = slots};
    net->batch_us = batch_us;
    pthread_mutex_init(&net->lock, NULL);
    pthread_cond_init(&net->let_go, NULL);
    for (wf_slot *slot = net->slots; slot < net->slots + slots; slot++) {
        slot->net = net;
        for (int i = 0; i < 2; i++) {
            slot->inputs[i] = allocate(max_batch * input_floats[i], sizeof(float));
            slot->outputs[i] = allocate(max_batch * output_floats[i], sizeof(float));
        }
    }
    return net;
}

void fake_destroy(wf_net *net) {
    assert_false(net->misused);
    for (wf_slot *slot = net->slots; slot < net->slots + net->params.slots; slot++) {
        assert_false(slot->taken);
        for (int i = 0; i < 2; i++) {
            free(slot->inputs[i]);
            free(slot->outputs[i]);
        }
    }
    pthread_cond_destroy(&net->let_go);
    pthread_mutex_destroy(&net->lock);
    free(net);
}

void fake_set_fault(wf_net *net, fake_fault fault, uint32_t after_batches) {
    pthread_mutex_lock(&net->lock);
    net->fault = fault;
    net->sound_batches = after_batches;
    pthread_mutex_unlock(&net->lock);
}

void fake_set_input_type(wf_net *net, wf_input_type type) {
    net->params.input_type = type;
}

void fake_set_precision(wf_net *net, wf_precision precision) {
    net->params.precision = precision;
    net->device.kind = WF_DEVICE_DISCRETE_GPU;
}

void fake_hold(wf_net *net, bool held) {
    pthread_mutex_lock(&net->lock);
    net->held = held;
    pthread_cond_broadcast(&net->let_go);
    pthread_mutex_unlock(&net->lock);
}

static uint32_t read_locked(wf_net *net, const uint32_t *field) {
    pthread_mutex_lock(&net->lock);
    uint32_t value = *field;
    pthread_mutex_unlock(&net->lock);
    return value;
}

uint32_t fake_in_flight(wf_net *net) {
    return read_locked(net, &net->in_flight);
}

uint32_t fake_largest_batch(wf_net *net) {
    return read_locked(net, &net->largest_batch);
}

static void answer(const float *planes, float global, float *policy, float *value) {
    for (int i = 0; i < FAKE_POLICY; i++)
        policy[i] = planes[i % FAKE_PLANES] + (float)i;
    *value = -global;
}

static void draw(uint32_t number, float *planes, float *global) {
    for (int i = 0; i < FAKE_PLANES; i++)
        planes[i] = (float)(number + i);
    *global = (float)number + 0.5F;
}

fake_work fake_work_create(size_t count, uint32_t first) {
    float *planes = allocate(count * FAKE_PLANES, sizeof(float));
    float *globals = allocate(count, sizeof(float));
    for (size_t p = 0; p < count; p++)
        draw(first + (uint32_t)p, planes + p * FAKE_PLANES, globals + p);
    return (fake_work){
        count,
        first,
        {planes, globals},
        {allocate(count * FAKE_POLICY, sizeof(float)), allocate(count, sizeof(float))}};
}

bool fake_work_finish(fake_work *work) {
    bool right = true;
    for (size_t p = 0; p < work->count; p++) {
        float planes[FAKE_PLANES], global, policy[FAKE_POLICY], value;
        draw(work->first + (uint32_t)p, planes, &global);
        answer(planes, global, policy, &value);
        for (int i = 0; i < FAKE_POLICY; i++)
            right &= work->outputs[0][p * FAKE_POLICY + i] == policy[i];
        right &= work->outputs[1][p] == value;
    }
    for (int i = 0; i < 2; i++) {
        free((void *)work->inputs[i]);
        free(work->outputs[i]);
    }
    return right;
}

/* ---- The part of the public API that pools and batchers use ---- */

void wf_net_destroy(wf_net *net) {
    net->misused = true; /* these nets belong to the tests */
}

const wf_net_params *wf_net_get_params(const wf_net *net) {
    return &net->params;
}

const wf_device_info *wf_net_get_device_info(const wf_net *net) {
    return &net->device;
}

bool wf_net_takes_moves(const wf_net *net) {
    (void)net;
    return false;
}

uint64_t wf_net_identity(const wf_net *net) {
    return net->weights;
}

/* Any model adds one to the weights, which change no answer. */
wf_status wf_net_set_weights(wf_net *net, const wf_model *model, wf_error *err) {
    (void)model;
    if (read_locked(net, &net->in_flight))
        net->misused = true;
    if (net->fault == FAKE_REFUSES_WEIGHTS)
        return wf_fail(err, WF_UNSUPPORTED, "these weights need precision fp32");
    net->weights++;
    return WF_OK;
}

size_t wf_net_input_bytes(const wf_net *net, uint32_t index) {
    return net && index < 2 ? input_floats[index] * sizeof(float) : 0;
}

size_t wf_net_output_bytes(const wf_net *net, uint32_t index) {
    return net && index < 2 ? output_floats[index] * sizeof(float) : 0;
}

wf_status wf_net_acquire(wf_net *net, wf_slot **out, wf_error *err) {
    for (*out = net->slots; *out < net->slots + net->params.slots; ++*out) {
        if (!(*out)->taken) {
            (*out)->taken = true;
            return WF_OK;
        }
    }
    return wf_fail(err, WF_BUSY, "all slots are borrowed");
}

void wf_slot_release(wf_slot *slot) {
    if (slot->in_flight || !slot->taken)
        slot->net->misused = true;
    slot->taken = false;
}

void *wf_slot_input(wf_slot *slot, uint32_t index) {
    return slot->in_flight || slot->broken ? NULL : slot->inputs[index];
}

const float *wf_slot_output(wf_slot *slot, uint32_t index) {
    return slot->done ? slot->outputs[index] : NULL;
}

static wf_status break_slot(wf_slot *slot, wf_error *err) {
    slot->broken = true;
    wf_error_set(err, WF_DRIVER, -5, "the device fell off the bus");
    return WF_DRIVER;
}

wf_status wf_slot_submit(wf_slot *slot, uint32_t batch, wf_error *err) {
    wf_net *net = slot->net;
    if (slot->in_flight || slot->broken || batch < 1 || batch > net->params.max_batch)
        net->misused = true;
    pthread_mutex_lock(&net->lock);
    fake_fault fault =
        net->sound_batches || net->fault == FAKE_REFUSES_WEIGHTS ? FAKE_SOUND : net->fault;
    net->sound_batches -= net->sound_batches > 0;
    slot->done = false;
    slot->in_flight = fault == FAKE_SOUND || fault == FAKE_WAIT_BREAKS;
    slot->breaks_in_wait = fault == FAKE_WAIT_BREAKS;
    slot->batch = batch;
    slot->ready_s = net->busy_until_s =
        fmax(net->busy_until_s, wf_seconds()) + net->batch_us * 1e-6;
    net->in_flight += slot->in_flight;
    net->largest_batch = wf_max(net->largest_batch, batch);
    pthread_mutex_unlock(&net->lock);
    if (fault == FAKE_REFUSES)
        return wf_fail(err, WF_NO_MEMORY, "no memory just now");
    return fault == FAKE_SUBMIT_BREAKS ? break_slot(slot, err) : WF_OK;
}

wf_status wf_slot_wait(wf_slot *slot, wf_error *err) {
    wf_net *net = slot->net;
    double left_s = slot->ready_s - wf_seconds();
    if (left_s > 0)
        sleep_us((uint32_t)(left_s * 1e6));
    pthread_mutex_lock(&net->lock);
    while (net->held)
        pthread_cond_wait(&net->let_go, &net->lock);
    net->in_flight--;
    pthread_mutex_unlock(&net->lock);
    slot->in_flight = false;
    if (slot->breaks_in_wait)
        return break_slot(slot, err);
    for (size_t p = 0; p < slot->batch; p++)
        answer(slot->inputs[0] + p * FAKE_PLANES, slot->inputs[1][p],
               slot->outputs[0] + p * FAKE_POLICY, slot->outputs[1] + p);
    /* Real slots may lose their inputs too. */
    memset(slot->inputs[0], 0xff, slot->batch * sizeof(float) * FAKE_PLANES);
    slot->done = true;
    return WF_OK;
}
