/* Runners: a net on the application's own queues and buffers. */
#pragma once

#include "runtime/memory.h"

struct wf_runner {
    wf_net *net;
    wf_queue *guest;
    wf_workspace workspace;
    wf_runner *next;
};

/* How one API's public header describes the application's buffers. */
typedef struct wf_api {
    const char *name; /* "opencl" or "cuda", which the net's device must be of */
    /* Fills in `buffer` from item `index` of the caller's array, and gives its offset. */
    size_t (*read_buffer)(const void *array, uint32_t index, wf_buffer *buffer);
} wf_api;

wf_status wf_runner_create_on(wf_net *net, const wf_api *api, const void *workspace,
                              wf_runner **out, wf_error *err);

wf_status wf_runner_enqueue(wf_runner *runner, const wf_api *api, uint32_t batch,
                            const void *inputs, const void *outputs, const wf_visit *visit,
                            wf_error *err);
