/* Weights go to the device as they are, one array at a time, and are transformed there. */
#include "runtime/net.h"

static wf_status apply_fill(wf_net *net, wf_queue *queue, const wf_fill *fill,
                            wf_buffer *const *scratch, wf_error *err) {
    const wf_backend *backend = net->backend;
    wf_buffer *target = net->constants[fill->constant];
    const wf_packing *how = &fill->packing;
    if (!how->items)
        return backend->write(queue, target, fill->offset_bytes, fill->data[0], fill->bytes[0],
                              err);

    for (int i = 0; i < 2 && fill->bytes[i]; i++)
        WF_TRY(backend->write(queue, scratch[i], 0, fill->data[i], fill->bytes[i], err));
    uint32_t kernel = net->schedule.pack_kernel;
    wf_launch launch = {.kernel = net->kernels[kernel],
                        .groups = wf_ceil_div(how->items, net->schedule.kernels.at[kernel].group),
                        .arg_count = 3,
                        .args = {{true, target, 0}, {true, scratch[0], 0}, {true, scratch[1], 0}}};
    const uint32_t values[] = {(uint32_t)(fill->offset_bytes / 16),
                               how->to_half,
                               how->form,
                               how->outputs,
                               how->inputs,
                               how->taps,
                               how->out_stride,
                               how->in_stride,
                               how->items};
    for (size_t i = 0; i < WF_COUNT(values); i++)
        launch.args[launch.arg_count++].value = values[i];
    return backend->launch(queue, &launch, NULL, err);
}

static wf_status upload(wf_net *net, wf_queue *queue, wf_buffer **scratch, wf_error *err) {
    const wf_schedule *schedule = &net->schedule;
    const wf_backend *backend = net->backend;
    for (int i = 0; i < 2; i++) {
        size_t most = 0;
        for (const wf_fill *f = schedule->fills.at; f < schedule->fills.at + schedule->fills.count;
             f++)
            if (f->packing.items && f->bytes[i] > most)
                most = f->bytes[i];
        if (most)
            WF_TRY(backend->alloc(net->device->context, most, &scratch[i], err));
    }
    for (uint32_t i = 0; i < schedule->constants.count; i++) {
        WF_TRY(backend->alloc(net->device->context, schedule->constants.at[i].bytes,
                              &net->constants[i], err));
        WF_TRY(backend->fill(queue, net->constants[i], 0, err));
    }
    for (uint32_t i = 0; i < schedule->fills.count; i++) {
        WF_TRY(apply_fill(net, queue, &schedule->fills.at[i], scratch, err));
        wf_report_progress(net, "uploading weights", i + 1, schedule->fills.count);
    }
    return WF_OK;
}

wf_status wf_upload_constants(wf_net *net, wf_queue *queue, wf_error *err) {
    wf_buffer *scratch[2] = {NULL, NULL};
    wf_status status = upload(net, queue, scratch, err);
    wf_status finished = net->backend->finish(queue, status == WF_OK ? err : NULL);
    net->backend->free(scratch[0]);
    net->backend->free(scratch[1]);
    return status != WF_OK ? status : finished;
}
