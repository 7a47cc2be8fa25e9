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
    pthread_rwlock_t weights_lock;
    pthread_mutex_t turnstile;
    wf_runner *runners;
    bool weights_mixed; /* setting them has failed part way */

    wf_slot *slots;
    pthread_mutex_t lock;
    pthread_cond_t slot_freed;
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

/* ---- weights_lock.c ---- */

void wf_lock_weights(wf_net *net, bool exclusive);
void wf_unlock_weights(wf_net *net);

/* Takes the shared lock to enqueue a batch, unless the net has no whole set of weights. */
wf_status wf_use_weights(wf_net *net, wf_error *err);
