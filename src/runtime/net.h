/* A model compiled for a device, with its slots and runners. */
#pragma once

#include "graph/model.h"
#include "runtime/device.h"

/* The thread that waits for batches and calls back. All but `thread` is under the net's lock. */
typedef struct wf_callbacks {
    pthread_t thread;
    bool started, closing;
    pthread_cond_t changed;
    wf_slot *first, *last, *running;
} wf_callbacks;

/* A lock that many can share. All pass the turnstile first, so they cannot starve a writer. */
typedef struct wf_gate {
    pthread_rwlock_t lock;
    pthread_mutex_t turnstile;
} wf_gate;

/* An input or output of the model that the net was made from. */
typedef struct wf_known_port {
    wf_tensor_info info;
    char name[sizeof((wf_port *)0)->name];
} wf_known_port;

/* A call of wf_net_run that waits for a slot. */
typedef struct wf_waiter wf_waiter;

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
    bool loaded;          /* the call that made it has returned */
    uint32_t trial_batch; /* most positions that the self-check gives a plan */
    uint32_t input_count, output_count, slot_count;
    size_t input_bytes[WF_MAX_PORTS], input_align[WF_MAX_PORTS];
    uint32_t outputs_before[WF_MAX_PORTS + 1];

    wf_schedule schedule;
    wf_kernel **kernels;
    wf_kernel_spec unbuilt; /* the last one that failed to build; its name is NULL if none has */
    wf_buffer **constants;
    uint64_t *fingerprints; /* of the constants' layouts */
    _Atomic uint64_t
        identity; /* wf_hash_graph of the model whose weights it has, from wf_net_load on */
    WF_LIST(uint64_t) structure; /* a hash for each node, and one for the ports */
    wf_known_port inputs[WF_MAX_PORTS], outputs[WF_MAX_PORTS];
    bool takes_moves; /* it has a WF_OP_PICK */
    wf_text description;
    WF_LIST(wf_error) warnings;
    wf_memory_info memory;

    /* Shared for the whole of a call of several batches, and exclusive to change weights. It is
     * entered before a slot is taken, and before `batches`. */
    wf_gate long_calls;
    /* Shared while a batch is enqueued, and exclusive to change weights or `runners`. */
    wf_gate batches;
    wf_runner *runners;
    bool weights_mixed; /* setting them has failed part way */

    wf_slot *slots;
    pthread_mutex_t lock;
    wf_waiter *first_waiter, *last_waiter; /* none while a slot is free */
    uint32_t slots_running; /* taken by wf_net_run, which is sure to give them back */
    wf_callbacks callbacks;
};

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

/* ---- params.c ---- */

/* Checks the caller's parameters against the net's device and the graph, and fills in what follows
 * from them: `params`, `slot_count` and the sizes of the ports. */
wf_status wf_read_params(wf_net *net, const wf_net_params *given, const wf_graph *graph,
                         wf_error *err);

wf_status wf_check_batch(const wf_net *net, uint32_t batch, wf_error *err);

/* ---- gate.c ---- */

void wf_gate_init(wf_gate *gate);
void wf_gate_clear(wf_gate *gate);
void wf_gate_enter(wf_gate *gate, bool exclusive);
void wf_gate_leave(wf_gate *gate);

/* Enters `batches` to enqueue a batch, unless the net has no whole set of weights. */
wf_status wf_use_weights(wf_net *net, wf_error *err);
