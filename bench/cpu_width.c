/* What vectors gain: the kernels for CPUs at the device's width and at a width of 1.
 *
 *   bench_cpu_width DEVICE NET [BATCH]
 *
 * It prints a JSON object of positions per second, in fp32. */
#include "runtime/net.h"

#include <stdio.h>
#include <stdlib.h>

#define SECONDS 2.0

static wf_status time_batches(wf_net *net, const wf_model *model, uint32_t batch, double *rate,
                              wf_error *err) {
    wf_slot *slot;
    WF_TRY(wf_net_acquire(net, &slot, err));
    for (uint32_t i = 0; wf_model_input(model, i); i++) {
        float *values = wf_slot_input(slot, i);
        for (size_t j = 0; j < batch * wf_model_input(model, i)->elements; j++)
            values[j] = (float)(j % 3 == 0);
    }
    wf_status status = WF_OK;
    double start = wf_seconds(), positions = 0;
    while (status == WF_OK && wf_seconds() < start + SECONDS) {
        status = wf_slot_submit(slot, batch, err);
        if (status == WF_OK)
            status = wf_slot_wait(slot, err);
        positions += batch;
    }
    *rate = positions / (wf_seconds() - start);
    wf_slot_release(slot);
    return status;
}

static wf_status measure(wf_device *device, const wf_model *model, uint32_t batch, uint32_t vector,
                         double *rate, wf_error *err) {
    wf_net_params params = {sizeof params, .max_batch = batch, .precision = WF_PRECISION_FP32,
                            .slots = 1};
    wf_overrides overrides = {.cpu_vector = vector};
    wf_net *net = NULL;
    WF_TRY(wf_net_create_with(device, model, &params, &overrides, &net, err));
    wf_status status = time_batches(net, model, batch, rate, err);
    wf_net_destroy(net);
    return status;
}

static wf_status compare(wf_device *device, const wf_model *model, uint32_t batch, wf_error *err) {
    uint32_t vector = device->found.desc.caps.cpu_vector;
    if (!vector)
        return wf_fail(err, WF_UNSUPPORTED, "the device is not an OpenCL CPU");
    double wide, narrow;
    WF_TRY(measure(device, model, batch, vector, &wide, err));
    WF_TRY(measure(device, model, batch, 1, &narrow, err));
    printf("{\"width\": %u, \"at_width\": %.1f, \"at_1\": %.1f}\n", vector, wide, narrow);
    return WF_OK;
}

int main(int argc, char **argv) {
    uint32_t batch = argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 10) : 64;
    if (argc < 3 || !batch) {
        fprintf(stderr, "usage: bench_cpu_width DEVICE NET [BATCH]\n");
        return 2;
    }
    wf_device *device = NULL;
    wf_model *model = NULL;
    wf_error err = {0};
    bool done = wf_device_open(argv[1], &device, &err) == WF_OK &&
                wf_model_load(argv[2], &model, &err) == WF_OK &&
                compare(device, model, batch, &err) == WF_OK;
    if (!done)
        fprintf(stderr, "bench_cpu_width: %s\n", err.message);
    wf_model_destroy(model);
    wf_device_destroy(device);
    return !done;
}
