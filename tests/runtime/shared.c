#include "runtime/shared.h"

#include "opencl/opencl.h"
#include "support/goldens.h"

#define UNTOUCHED 0xff
#define TAIL_BYTES 8

wf_model *model, *other_model;
test_data expected, other_expected;
wf_net_params params;
wf_net *net;
wf_runner *runner;
wf_backend hooked;
const wf_backend *unhooked;

void make_models(void) {
    model = build_case(&tiny_case);
    other_model = build_case(&tiny_case);
    require(model && other_model, "the tiny graph cannot be built");
    for (wf_node_id id = 0; id < other_model->graph.node_count; id++) {
        const wf_node *node = &other_model->graph.nodes[id];
        for (size_t i = 0; i < node->weights.count; i++)
            node->weights.data[i] *= i % 3 ? 1.25f : -1;
        for (size_t i = 0; i < node->bias.count; i++)
            node->bias.data[i] += 0.25f;
    }
    expected = make_expected(model, POSITIONS, 1);
    other_expected = make_expected(other_model, POSITIONS, 1);
}

void destroy_models(void) {
    free_data(&expected);
    free_data(&other_expected);
    wf_model_destroy(model);
    wf_model_destroy(other_model);
}

int start_test(void **state) {
    (void)state;
    params = (wf_net_params){sizeof params, .max_batch = MAX_BATCH, .slots = SLOTS};
    unhooked = device->backend;
    if (unhooked) {
        hooked = *unhooked;
        device->backend = &hooked;
    }
    return 0;
}

int end_test(void **state) {
    (void)state;
    wf_runner_destroy(runner);
    wf_net_destroy(net);
    runner = NULL;
    net = NULL;
    device->backend = unhooked;
    assert_guards_intact();
    return 0;
}

bool is_cuda(void) {
    return wf_check_api(device, "cuda", NULL) == WF_OK;
}

void make_net(void) {
    wf_net_destroy(net);
    assert_ok(wf_net_create(device, model, &params, &net, &err));
    require(!strstr(wf_net_describe(net), "not using matrix"), "%s", wf_net_describe(net));
}

/* ---- Slots ---- */

wf_slot *acquire(void) {
    wf_slot *slot = NULL;
    assert_ok(wf_net_acquire(net, &slot, &err));
    return slot;
}

void fill(wf_slot *slot, size_t first, uint32_t batch) {
    for (uint32_t port = 0; port < PORTS; port++) {
        size_t bytes = wf_net_input_bytes(slot->net, port);
        void *input = wf_slot_input(slot, port);
        if (input)
            memcpy(input, (char *)expected.inputs[port] + first * bytes, batch * bytes);
    }
}

void submit(wf_slot *slot, size_t first, uint32_t batch) {
    fill(slot, first, batch);
    assert_ok(wf_slot_submit(slot, batch, &err));
}

bool outputs_are(const float *const *outputs, const test_data *wanted, size_t first, size_t count) {
    double tolerance = device->found.desc.caps.matrix > WF_MATRIX_OFF ? 8e-3 : 2e-5;
    for (uint32_t port = 0; port < PORTS; port++) {
        size_t elements = wf_model_output(model, port)->elements;
        if (!outputs[port] ||
            !(golden_relative_error(outputs[port], wanted->outputs[port] + first * elements,
                                    count * elements) <= tolerance))
            return false;
    }
    return true;
}

bool slot_holds(wf_slot *slot, const test_data *wanted, size_t first, uint32_t batch) {
    const float *outputs[PORTS] = {wf_slot_output(slot, 0), wf_slot_output(slot, 1)};
    return outputs_are(outputs, wanted, first, batch);
}

void assert_net_gives(wf_net *which, const test_data *wanted) {
    test_data got = make_data(model, POSITIONS, 1);
    assert_ok(wf_net_run(which, POSITIONS, (const void *const *)got.inputs, got.outputs, &err));
    bool right = outputs_are((const float *const *)got.outputs, wanted, 0, POSITIONS);
    free_data(&got);
    require(right, "wrong outputs from:\n%s", wf_net_describe(which));
}

/* ---- Batches in device memory ---- */

device_batch upload_batch(const wf_net *which, uint32_t batch, void *const *inputs) {
    const wf_backend *backend = which->backend;
    device_batch b = {.device = wf_device_retain(which->device),
                      .batch = batch,
                      .input_count = which->input_count,
                      .count = which->input_count + which->output_count};
    assert_ok(backend->queue_create(b.device->context, WF_QUEUE_PLAIN, &b.queue, &err));
    for (uint32_t i = 0; i < b.count; i++) {
        bool is_input = i < b.input_count;
        wf_place *place = &b.places[i];
        b.bytes[i] = batch * (is_input ? wf_net_input_bytes(which, i)
                                       : wf_net_output_bytes(which, i - b.input_count));
        place->offset_bytes = (2 * i + 3) * (is_input ? which->input_align[i] : sizeof(float));
        assert_ok(backend->alloc(b.device->context, place->offset_bytes + b.bytes[i] + TAIL_BYTES,
                                 &place->buffer, &err));
        assert_ok(backend->fill(b.queue, place->buffer, UNTOUCHED, &err));
        if (is_input)
            assert_ok(backend->write(b.queue, place->buffer, place->offset_bytes, inputs[i],
                                     b.bytes[i], &err));
    }
    assert_ok(backend->finish(b.queue, &err));
    return b;
}

void free_batch(device_batch *b) {
    b->device->backend->queue_destroy(b->queue);
    for (uint32_t i = 0; i < b->count; i++)
        b->device->backend->free(b->places[i].buffer);
    wf_device_destroy(b->device);
}

void describe_for_cl(const device_batch *b, wf_cl_buffer *out) {
    for (uint32_t i = 0; i < b->count; i++)
        out[i] = (wf_cl_buffer){b->places[i].buffer->native, b->places[i].offset_bytes};
}

void describe_for_cuda(const device_batch *b, wf_cuda_buffer *out) {
    for (uint32_t i = 0; i < b->count; i++) {
        wf_place place = b->places[i];
        size_t offset =
            place.offset_bytes < place.buffer->bytes ? place.offset_bytes : place.buffer->bytes;
        out[i] =
            (wf_cuda_buffer){(char *)place.buffer->native + offset, place.buffer->bytes - offset};
    }
}

wf_status enqueue_batch(wf_runner *on, const device_batch *b, wf_error *err) {
    wf_cl_buffer cl[2 * WF_MAX_PORTS];
    wf_cuda_buffer cuda[2 * WF_MAX_PORTS];
    if (is_cuda()) {
        describe_for_cuda(b, cuda);
        return wf_runner_enqueue_cuda(on, NULL, b->batch, cuda, cuda + b->input_count, err);
    }
    describe_for_cl(b, cl);
    return wf_runner_enqueue_cl(on, b->queue->queue, b->batch, cl, cl + b->input_count, 0, NULL,
                                NULL, err);
}

float *download_output(const device_batch *b, uint32_t index) {
    wf_place place = b->places[b->input_count + index];
    size_t bytes = b->bytes[b->input_count + index], end = place.offset_bytes + bytes;
    uint8_t *whole = allocate(place.buffer->bytes, 1);
    assert_ok(
        b->device->backend->read(b->queue, place.buffer, 0, whole, place.buffer->bytes, &err));
    for (size_t i = 0; i < place.buffer->bytes; i++)
        require(whole[i] == UNTOUCHED || (i >= place.offset_bytes && i < end),
                "byte %zu, which is outside output %u, was written", i, index);
    return memmove(whole, whole + place.offset_bytes, bytes);
}

void assert_batch_holds(const device_batch *b, const test_data *wanted) {
    float *outputs[PORTS] = {download_output(b, 0), download_output(b, 1)};
    bool right = outputs_are((const float *const *)outputs, wanted, 0, b->batch);
    free(outputs[0]);
    free(outputs[1]);
    require(right, "a runner's batch of %u is wrong", b->batch);
}

void clear_outputs(const device_batch *b) {
    for (uint32_t i = b->input_count; i < b->count; i++)
        assert_ok(b->device->backend->fill(b->queue, b->places[i].buffer, UNTOUCHED, &err));
    assert_ok(b->device->backend->finish(b->queue, &err));
}

void assert_runner_gives(wf_runner *on, const device_batch *b, const test_data *wanted) {
    clear_outputs(b);
    assert_ok(enqueue_batch(on, b, &err));
    assert_ok(b->device->backend->finish(on->guest, &err));
    assert_batch_holds(b, wanted);
}
