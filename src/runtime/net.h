/* A model compiled for a device, and its slots. */
#ifndef WF_NET_H
#define WF_NET_H

#include "graph/model.h"
#include "runtime/device.h"

/* A recording for each batch size. Sizes this far apart take each other's place. */
#define WF_MAX_RECORDINGS 1024

typedef enum wf_slot_state {
    WF_SLOT_IDLE,
    WF_SLOT_IN_FLIGHT,
    WF_SLOT_DONE,
    WF_SLOT_BROKEN /* a driver call failed, and its memory may be neither side's */
} wf_slot_state;

typedef struct wf_recorded {
    uint32_t batch;
    wf_recording *recording;
} wf_recorded;

struct wf_slot {
    wf_net *net;
    wf_queue *queue;
    wf_buffer **buffers;
    wf_staging inputs[WF_MAX_PORTS], output;
    wf_recorded *recordings;
    wf_slot_state state;
    uint32_t batch;
    bool taken; /* under the net's lock */
};

struct wf_net {
    wf_device *device;
    const wf_backend *backend; /* NULL on the reference */
    wf_model *model;           /* kept for the reference only */
    wf_net_params params;
    wf_overrides overrides;
    uint32_t input_count, output_count;
    size_t input_bytes[WF_MAX_PORTS];
    uint32_t outputs_before[WF_MAX_PORTS + 1];

    wf_schedule schedule;
    wf_kernel **kernels;
    wf_buffer **constants;
    wf_text description;

    wf_slot *slots;
    pthread_mutex_t lock;
    pthread_cond_t slot_freed;
    uint32_t slots_running; /* taken by wf_net_run, which is sure to give them back */
};

/* ---- net.c ---- */

/* wf_net_create with the switches for tests. */
wf_status wf_net_create_with(wf_device *device, const wf_model *model, const wf_net_params *params,
                             const wf_overrides *overrides, wf_net **out, wf_error *err);

void wf_report_progress(const wf_net *net, const char *stage, uint32_t done, uint32_t total);

/* ---- upload.c ---- */

/* Allocates and fills the schedule's constants. */
wf_status wf_upload_constants(wf_net *net, wf_queue *queue, wf_error *err);

/* ---- slot.c ---- */

/* The slot starts zeroed; wf_slot_clear accepts it in any state, and zeroes it again. */
wf_status wf_slot_init(wf_slot *slot, wf_net *net, wf_error *err);
void wf_slot_clear(wf_slot *slot);

/* Whether the slot can take such a batch now. */
wf_status wf_slot_check(const wf_slot *slot, uint32_t batch, wf_error *err);

/* ---- ceilings.c ---- */

wf_kernel_spec wf_ceiling_kernel(bool copy, uint32_t ptx, uint32_t group);

/* ---- execute.c ---- */

/* Enqueues a whole batch, transfers included. With `seconds`, it times each pass into that array.
 */
wf_status wf_enqueue_batch(wf_slot *slot, wf_queue *queue, const wf_plan *plan, uint32_t batch,
                           double *seconds, wf_error *err);

/* The same on the slot's own queue, from a recording where the backend has them. */
wf_status wf_start_batch(wf_slot *slot, uint32_t batch, wf_error *err);

#endif
