/* Batches in device memory, for runners. */
#include "runtime/memory.h"
#include "runtime/shared.h"

#include "opencl/opencl.h"

#define UNTOUCHED 0xff
#define TAIL_BYTES 8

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
