/* A net's device memory: its allocator, workspaces, and the caller's buffers. */
#pragma once

#include "runtime/net.h"

/* The schedule's buffers, then the vendor GEMM's if it needs one. */
typedef struct wf_workspace {
    wf_buffer **buffers;
    bool is_callers; /* they are views of the caller's memory */
} wf_workspace;

typedef struct wf_place {
    wf_buffer *buffer;
    size_t offset_bytes;
} wf_place;

/* From the caller's allocator, or else the device's pool. */
wf_status wf_net_alloc(const wf_net *net, size_t bytes, wf_buffer **out, wf_error *err);
void wf_net_free(const wf_net *net, wf_buffer *buffer);

/* Refuses a caller's buffer unless it has `bytes` at the place, aligned to `align`, or for a
 * workspace as views need. `out` receives the extent of just those bytes. */
wf_status wf_check_place(const wf_net *net, wf_place place, wf_use use, size_t bytes, size_t align,
                         wf_extent *out, wf_error *err);

/* Allocates the buffers and clears them on `queue`; or with `callers`, cuts them from that. */
wf_status wf_workspace_init(wf_workspace *workspace, const wf_net *net, wf_queue *queue,
                            const wf_place *callers, wf_error *err);
void wf_workspace_clear(wf_workspace *workspace, const wf_net *net);

/* Makes a queue ready for the net's passes. */
wf_status wf_prepare_queue(const wf_net *net, wf_queue *queue, const wf_workspace *workspace,
                           wf_error *err);

/* Fills in `net->memory` from the schedule, as if no pinning fails. */
void wf_count_memory(wf_net *net);

/* The most that the net takes on the device while it is made. */
size_t wf_peak_bytes(const wf_net *net);

/* Refuses more bytes than the device has beside its nets and runners. Some drivers accept any
 * amount, and abort when it is used. */
wf_status wf_check_room(const wf_device *device, const char *what, size_t bytes, wf_error *err);
