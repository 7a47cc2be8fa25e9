/* Slots, and the way of a batch through one. */
#pragma once

#include "runtime/memory.h"

/* A recording for each batch size. Sizes this far apart take each other's place. */
#define WF_MAX_RECORDINGS 1024

/* One batch, and all that its passes work on. */
typedef struct wf_task {
    const wf_net *net;
    wf_queue *queue;
    const wf_workspace *workspace;
    uint32_t batch;
    wf_place inputs[WF_MAX_PORTS], outputs[WF_MAX_PORTS];
    wf_place alarm; /* a runner has none */
} wf_task;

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
    wf_workspace workspace;
    bool borrows_workspace;                  /* if the two are set before wf_slot_init */
    wf_staging inputs[WF_MAX_PORTS], output; /* the outputs lie one after another */
    wf_recorded *recordings;
    wf_slot_state state;
    bool alarm_raised; /* by the last batch */
    uint32_t batch;
    /* For the sleeping wait: when the batch was submitted, and how long a position took before. */
    double submitted_at, seconds_per_position;

    atomic_bool callback_due; /* set and cleared under the net's lock, as are the rest */
    atomic_bool released;     /* by its borrower, but it is not back yet */
    bool taken, release_due;
    wf_done_fn done;
    void *done_user;
    wf_slot *next_due;
};

/* Whether its slots keep a recording for each batch size. */
static inline bool wf_net_records(const wf_net *net) {
    return net->backend->records_copies || net->schedule.in_command_buffers;
}

/* ---- slot.c ---- */

/* The slot starts zeroed; wf_slot_clear accepts it in any state, and zeroes it again. It takes
 * `capacity` positions. If `transfer` fails, the slot is pageable, and `fallback` says why. */
wf_status wf_slot_init(wf_slot *slot, wf_net *net, uint32_t capacity, uint32_t transfer,
                       wf_error *fallback, wf_error *err);
void wf_slot_clear(wf_slot *slot);

/* Whether the slot can take such a batch now. */
wf_status wf_slot_check(const wf_slot *slot, uint32_t batch, wf_error *err);

/* ---- execute.c ---- */

/* With `seconds`, it waits for each pass and times it into that array. */
wf_status wf_enqueue_passes(const wf_task *task, const wf_plan *plan, double *seconds,
                            wf_error *err);

/* The task of the slot's current batch, on the slot's queue. */
wf_task wf_slot_task(wf_slot *slot);

/* Enqueues the change of turn of all the slot's memory. */
wf_status wf_change_turns(wf_slot *slot, wf_queue *queue, wf_direction direction, wf_error *err);

/* Runs the slot's batch by any plan, as its batches will be run, and waits. It is for the
 * self-check. */
wf_status wf_try_plan(wf_slot *slot, const wf_plan *plan, wf_error *err);

/* Starts the slot's batch, from a recording where the backend has them. */
wf_status wf_start_batch(wf_slot *slot, wf_error *err);

/* Once the queue has run it, brings the outputs to the host if they are not there yet. */
wf_status wf_end_batch(wf_slot *slot, wf_error *err);

/* ---- wait.c ---- */

/* wf_slot_wait, for a slot that is known to have a batch in flight. */
wf_status wf_slot_await(wf_slot *slot, wf_error *err);

/* ---- alarm.c ---- */

/* Where the alarm of the slot's batch lies in its output memory. */
size_t wf_alarm_offset(const wf_slot *slot);

/* WF_OK or WF_NOT_FINITE, for a batch whose outputs have reached the host. */
wf_status wf_heed_alarm(wf_slot *slot, wf_error *err);

/* The same, by reading every value. */
wf_status wf_check_outputs(const wf_net *net, const float *const *outputs, size_t positions,
                           wf_error *err);

/* Between batches. The last one's outputs are lost. */
wf_status wf_reset_alarm(wf_slot *slot, wf_error *err);

/* ---- slot_pool.c ---- */

/* wf_slot_release, for a slot with no callback due. */
void wf_slot_give_back(wf_slot *slot, bool from_run);

/* ---- callback.c ---- */

/* Runs the callbacks that are due, refuses new ones, and ends their thread. */
void wf_stop_callbacks(wf_net *net);

/* ---- on_reference.c ---- */

wf_status wf_run_on_reference(wf_slot *slot, wf_error *err);
