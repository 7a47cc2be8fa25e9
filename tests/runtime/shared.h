/* What the tests of this folder share: one tiny graph with two sets of weights, and a net of it. */
#ifndef WF_TESTS_RUNTIME_SHARED_H
#define WF_TESTS_RUNTIME_SHARED_H

#include "device/cases.h"
#include "device/harness.h"
#include "runtime/exec/runner.h"

#include <winofuse/cuda.h>
#include <winofuse/opencl.h>

#define MAX_BATCH 5
#define SLOTS 3
#define PORTS 2 /* inputs, and outputs */
#define POSITIONS 12

extern wf_model *model, *other_model;
extern test_data expected, other_expected; /* POSITIONS of them, with equal inputs */

/* Each test starts with the usual parameters and no net; what it leaves here is destroyed. */
extern wf_net_params params;
extern wf_net *net;
extern wf_runner *runner;

/* The device's backend for the length of a test, which may replace entries; and the original. */
extern wf_backend hooked;
extern const wf_backend *unhooked;

void make_models(void);
void destroy_models(void);
int start_test(void **state);
int end_test(void **state);
#define TEST(test) cmocka_unit_test_setup_teardown(test, start_test, end_test)

bool is_cuda(void);
void make_net(void);

wf_slot *acquire(void);
void fill(wf_slot *slot, size_t first, uint32_t batch);
void submit(wf_slot *slot, size_t first, uint32_t batch);
/* These two make no assertion, so any thread may call them. */
bool outputs_are(const float *const *outputs, const test_data *wanted, size_t first, size_t count);
bool slot_holds(wf_slot *slot, const test_data *wanted, size_t first, uint32_t batch);
void assert_net_gives(wf_net *which, const test_data *wanted);

/* ---- batches.c ---- */

/* One buffer for each input and output of a batch, each at an offset in device memory. */
typedef struct device_batch {
    wf_device *device;
    wf_queue *queue;
    uint32_t batch, input_count, count;
    wf_place places[2 * WF_MAX_PORTS]; /* the inputs, then the outputs */
    size_t bytes[2 * WF_MAX_PORTS];
} device_batch;

/* The offsets are odd multiples of a value's size. `inputs` are uploaded. */
device_batch upload_batch(const wf_net *which, uint32_t batch, void *const *inputs);
void free_batch(device_batch *b);
void describe_for_cl(const device_batch *b, wf_cl_buffer *out);
void describe_for_cuda(const device_batch *b, wf_cuda_buffer *out);
void clear_outputs(const device_batch *b);
/* Through the public call of the device's API, on `b->queue` or CUDA's default stream. */
wf_status enqueue_batch(wf_runner *on, const device_batch *b, wf_error *err);
/* Reads an output whose work has ended, and checks that the bytes around it are untouched. */
float *download_output(const device_batch *b, uint32_t index);
void assert_batch_holds(const device_batch *b, const test_data *wanted);
/* Enqueues, waits and compares. */
void assert_runner_gives(wf_runner *on, const device_batch *b, const test_data *wanted);

/* ---- counters.c ---- */

/* Calls by the library, and for OpenCL by CLBlast too. */
typedef struct counters {
    atomic_uint host_allocations, buffers, builds, copies, waits;
} counters;
extern counters counted;
void reset_counters(void);

/* ---- Each gives its count of failures ---- */

int test_async(void);
int test_cuda(void);
int test_forks(void);
int test_memory(void);
int test_opencl(void);
int test_runners(void);
int test_transfers(void);
int test_weights(void);

#endif
