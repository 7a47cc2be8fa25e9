/* A model compiled for a device, with its slots and runners. */
#ifndef WF_NET_H
#define WF_NET_H

#include "graph/model.h"
#include "runtime/device.h"

/* A recording for each batch size. Sizes this far apart take each other's place. */
#define WF_MAX_RECORDINGS 1024

/* The schedule's buffers, then the vendor GEMM's if it needs one. */
typedef struct wf_workspace {
    wf_buffer **buffers;
    bool is_callers; /* they are views of the caller's memory */
} wf_workspace;

typedef struct wf_place {
    wf_buffer *buffer;
    size_t offset_bytes;
} wf_place;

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
    wf_staging inputs[WF_MAX_PORTS], output; /* the outputs lie one after another */
    wf_recorded *recordings;
    wf_slot_state state;
    bool alarm_raised; /* by the last batch */
    uint32_t batch;
    /* For the sleeping wait: when the batch was submitted, and how long a position took before. */
    double submitted_at, seconds_per_position;

    atomic_bool callback_due; /* set and cleared under the net's lock, as are the rest */
    bool taken, release_due;
    wf_done_fn done;
    void *done_user;
    wf_slot *next_due;
};

struct wf_runner {
    wf_net *net;
    wf_queue *guest;
    wf_workspace workspace;
    wf_runner *next;
};

/* The thread that waits for batches and calls back. All but `thread` is under the net's lock. */
typedef struct wf_callbacks {
    pthread_t thread;
    bool started, closing;
    pthread_cond_t changed;
    wf_slot *first, *last, *running;
} wf_callbacks;

struct wf_net {
    atomic_uint references; /* the caller's, and one for each runner */
    wf_device *device;
    const wf_backend *backend; /* NULL on the reference */
    wf_model *model;           /* kept for the reference only */
    wf_net_params params;
    wf_overrides overrides;
    wf_caps caps;         /* the device's, less what had to be given up */
    bool trusted;         /* a test's net, which gets no self-check */
    bool tuned;           /* a tuning has changed `params` or `overrides` */
    uint32_t trial_batch; /* most positions that the self-check gives a plan */
    uint32_t input_count, output_count, slot_count;
    size_t input_bytes[WF_MAX_PORTS], input_align[WF_MAX_PORTS];
    uint32_t outputs_before[WF_MAX_PORTS + 1];

    wf_schedule schedule;
    wf_kernel **kernels;
    wf_kernel_spec unbuilt; /* the last one that failed to build; its name is NULL if none has */
    wf_buffer **constants;
    uint64_t *fingerprints;      /* of the constants' contents */
    WF_LIST(uint64_t) structure; /* a hash for each node, and one for the ports */
    wf_text description;
    WF_LIST(wf_error) warnings;
    wf_memory_info memory;

    /* Held for reading while a batch is enqueued, and for writing to change weights or `runners`.
     * Both pass the turnstile first, so that readers cannot starve a writer. */
    pthread_rwlock_t gate;
    pthread_mutex_t turnstile;
    wf_runner *runners;
    bool weights_mixed; /* setting them has failed part way */

    wf_slot *slots;
    pthread_mutex_t lock;
    pthread_cond_t slot_freed;
    uint32_t slots_running; /* taken by wf_net_run, which is sure to give them back */
    wf_callbacks callbacks;
};

/* All that planning reads from a net, beside the graph. */
typedef struct wf_choices {
    wf_net_params params;
    wf_caps caps;
    wf_overrides overrides;
    bool tuned;
} wf_choices;

static inline wf_choices wf_choices_of(const wf_net *net) {
    return (wf_choices){net->params, net->caps, net->overrides, net->tuned};
}

static inline void wf_set_choices(wf_net *net, const wf_choices *choices) {
    net->params = choices->params;
    net->caps = choices->caps;
    net->overrides = choices->overrides;
    net->tuned = choices->tuned;
}

/* ---- net.c ---- */

/* wf_net_create with the switches for tests. There is no self-check, and so no safer plan in place
 * of the one under test, unless `params` asks for WF_SELF_CHECK_FRESH. */
wf_status wf_net_create_with(wf_device *device, const wf_model *model, const wf_net_params *params,
                             const wf_overrides *overrides, wf_net **out, wf_error *err);

/* A net that has its parameters, and nothing on the device. Destroy it even after a failure. */
wf_status wf_net_new(wf_device *device, const wf_model *model, const wf_net_params *params,
                     wf_net **out, wf_error *err);

/* Drops a reference. */
void wf_net_release(wf_net *net);

/* Adds a line to the description and to the warnings. */
void wf_warn(wf_net *net, const char *given_up, const char *reason);

void wf_report_progress(const wf_net *net, const char *stage, uint32_t done, uint32_t total);

/* ---- load.c ---- */

/* Plans a graph as the net's own was planned. */
wf_status wf_net_schedule(const wf_net *net, const wf_graph *graph, wf_schedule *out,
                          wf_error *err);

/* Fills in `net->schedule`, which is empty, and `net->memory`. */
wf_status wf_net_plan(wf_net *net, const wf_graph *graph, wf_error *err);

/* The same for a new net, with its tuning. */
wf_status wf_net_plan_as_asked(wf_net *net, const wf_graph *graph, wf_error *err);

/* Makes a new net ready to run. `source` may be NULL. */
wf_status wf_net_load(wf_net *net, const wf_model *model, wf_net *source, wf_error *err);

/* Frees all that it has on the device, and keeps the schedule. */
void wf_net_unload(wf_net *net);
void wf_clear_slots(wf_net *net);

/* ---- self_check.c ---- */

uint32_t wf_trial_batch(const wf_net *net, const wf_model *model);

/* ---- params.c ---- */

/* Checks the caller's parameters against the net's device and the graph, and fills in what follows
 * from them: `params`, `slot_count` and the sizes of the ports. */
wf_status wf_read_params(wf_net *net, const wf_net_params *given, const wf_graph *graph,
                         wf_error *err);

wf_status wf_check_batch(const wf_net *net, uint32_t batch, wf_error *err);

/* ---- memory.c ---- */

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

/* ---- compile.c ---- */

/* Fills in `net->kernels`. If several fail, the error is that of the first in the schedule. */
wf_status wf_compile_kernels(wf_net *net, wf_error *err);

/* ---- upload.c ---- */

/* Bytes of the buffer through which the fills' array `index` goes to pack.cl. */
size_t wf_scratch_bytes(const wf_schedule *schedule, int index);

/* Allocates the constants, and fills them from `source` where it can, which may be NULL. */
wf_status wf_create_constants(wf_net *net, wf_net *source, wf_error *err);

/* Overwrites them from a schedule that equals the net's, once the work in flight has ended. */
wf_status wf_replace_constants(wf_net *net, const wf_schedule *schedule, wf_error *err);

/* ---- gate.c ---- */

void wf_gate_enter(wf_net *net, bool alone);
void wf_gate_leave(wf_net *net);

/* Passes the gate to enqueue a batch, unless the net has no whole set of weights. */
wf_status wf_gate_admit(wf_net *net, wf_error *err);

/* ---- fingerprint.c ---- */

/* As wf_hash, with other results, for large arrays. */
uint64_t wf_hash_quickly(uint64_t hash, const void *data, size_t bytes);

/* Of the structure and of every weight. */
uint64_t wf_hash_graph(const wf_graph *graph);

/* Of the kernels and the passes. */
uint64_t wf_hash_schedule(const wf_schedule *schedule);

/* Fills in `net->structure`. */
wf_status wf_note_structure(wf_net *net, const wf_graph *graph, wf_error *err);
wf_status wf_check_structure(const wf_net *net, const wf_graph *graph, wf_error *err);

/* Whether two schedules differ in their fills' values at most. */
bool wf_same_schedule(const wf_schedule *a, const wf_schedule *b);

/* One for each constant. They cover its layout and a sample of its values. */
void wf_fingerprint_constants(const wf_schedule *schedule, uint64_t *out);

/* ---- slot.c ---- */

/* The slot starts zeroed; wf_slot_clear accepts it in any state, and zeroes it again. It takes
 * `capacity` positions. If `transfer` fails, the slot is pageable, and `fallback` says why. */
wf_status wf_slot_init(wf_slot *slot, wf_net *net, uint32_t capacity, uint32_t transfer,
                       wf_error *fallback, wf_error *err);
void wf_slot_clear(wf_slot *slot);

/* Whether the slot can take such a batch now. */
wf_status wf_slot_check(const wf_slot *slot, uint32_t batch, wf_error *err);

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

/* ---- lend.c ---- */

/* wf_slot_release, for a slot with no callback due. */
void wf_slot_give_back(wf_slot *slot, bool from_run);

/* ---- callback.c ---- */

/* Runs the callbacks that are due, refuses new ones, and ends their thread. */
void wf_stop_callbacks(wf_net *net);

/* ---- on_reference.c ---- */

wf_status wf_run_on_reference(wf_slot *slot, wf_error *err);

/* ---- ceilings.c ---- */

wf_kernel_spec wf_ceiling_kernel(bool copy, uint32_t ptx, uint32_t group);

/* ---- execute.c ---- */

/* With `seconds`, it waits for each pass and times it into that array. */
wf_status wf_enqueue_passes(const wf_task *task, const wf_plan *plan, double *seconds,
                            wf_error *err);

/* The task of the slot's current batch, on the slot's queue. */
wf_task wf_slot_task(wf_slot *slot);

/* Enqueues the change of turn of all the slot's memory. */
wf_status wf_change_turns(wf_slot *slot, wf_queue *queue, wf_direction direction, wf_error *err);

/* Starts the slot's batch, from a recording where the backend has them. */
wf_status wf_start_batch(wf_slot *slot, wf_error *err);

/* Once the queue has run it, brings the outputs to the host if they are not there yet. */
wf_status wf_end_batch(wf_slot *slot, wf_error *err);

/* ---- runner.c ---- */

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

#endif
