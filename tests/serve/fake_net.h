/* Nets that stand in for the runtime's: they have a set speed, can be held up, and fail on request.
 * A position has two inputs and two outputs, all made from one number. */
#ifndef WF_TESTS_FAKE_NET_H
#define WF_TESTS_FAKE_NET_H

#include "host/check.h"

#include <pthread.h>

enum {
    FAKE_PLANES = 24,
    FAKE_POLICY = 40
};

typedef enum fake_fault {
    FAKE_SOUND,
    FAKE_SUBMIT_BREAKS, /* as a lost device does */
    FAKE_WAIT_BREAKS,
    FAKE_REFUSES, /* an error that leaves the slot usable */
    FAKE_REFUSES_WEIGHTS
} fake_fault;

/* A batch takes `batch_us`, and batches run one after another. */
wf_net *fake_create(const char *id, uint32_t max_batch, uint32_t slots, uint32_t batch_us);

/* Fails the test if a slot is still borrowed, or was ever misused. */
void fake_destroy(wf_net *net);

/* The fault sets in after that many more batches. */
void fake_set_fault(wf_net *net, fake_fault fault, uint32_t after_batches);
void fake_set_input_type(wf_net *net, wf_input_type type);
void fake_set_precision(wf_net *net, wf_precision precision);

/* No batch ends while the net is held. */
void fake_hold(wf_net *net, bool held);

uint32_t fake_in_flight(wf_net *net);
uint32_t fake_largest_batch(wf_net *net);

/* Inputs for positions numbered from `first` on, and room for their outputs. */
typedef struct fake_work {
    size_t count;
    uint32_t first;
    const void *inputs[2];
    float *outputs[2];
} fake_work;

fake_work fake_work_create(size_t count, uint32_t first);

/* Frees it, and says whether every position had its own answer. */
bool fake_work_finish(fake_work *work);

void sleep_us(uint32_t us);

#endif
