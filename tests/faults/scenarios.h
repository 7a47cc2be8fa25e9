/* The life cycles that are walked, and what they share. */
#ifndef WF_TESTS_FAULTS_SCENARIOS_H
#define WF_TESTS_FAULTS_SCENARIOS_H

#include "faults/walk.h"

#define MAX_BATCH 4
#define POSITIONS (MAX_BATCH + 2) /* two batches */
#define OUTPUTS 3
#define MOST_FLOATS 1858 /* in an output */
#define BUFFER_BYTES (sizeof(float) * MAX_BATCH * MOST_FLOATS)

typedef void visit_fn(const scenario *s);

/* ---- models.c ---- */

void visit_host_scenarios(visit_fn *visit);
void visit_file_scenario(visit_fn *visit, const char *path);

/* ---- devices.c ---- */

/* `api` is "opencl", "cuda", "reference", or "pocl" for the machine's own OpenCL. False if there is
 * no such device. */
bool visit_device_scenarios(visit_fn *visit, const char *api);

/* ---- limits.c ---- */

/* Runs on odd cards, with no fault. Gives the number that failed. */
uint32_t check_limits(void);

/* ---- nets.c ---- */

/* Two chess networks of one structure. */
extern wf_model *models[2];
extern const void *const test_inputs[1];

void make_models(const char *spec);
void destroy_models(void);

/* If it is set, it stands for every device, so that kernels are built once. */
extern wf_device *kept_device;

wf_device *open_mock(const char *id);
wf_net_params params_of(const scenario *s);
wf_net *make_net(wf_device *device, const wf_net_params *params);
void note_net(const wf_net *net);

/* The same on the scenario's first device, which is then destroyed. */
wf_net *open_net(const scenario *s);

/* Evaluates the test's positions, and notes the first output. */
bool use_net(wf_net *net, uint32_t place);

void live_plainly(const scenario *s);
void live_on_open_device(const scenario *s);
void list_devices(const scenario *s);
void use_slots(const scenario *s);
void change_weights(const scenario *s);
void copy_weights(const scenario *s);
void use_cache(const scenario *s);
void measure(const scenario *s);

/* ---- checking.c ---- */

void check_self(const scenario *s);
void check_new_weights(const scenario *s);
void tune(const scenario *s);
void time_at_load(const scenario *s);
void report(const scenario *s);

/* ---- serving.c ---- */

void use_pool(const scenario *s);
void use_batcher(const scenario *s);

/* ---- runners_cl.c and runners_cuda.c ---- */

void use_cl_runners(const scenario *s);
void use_cuda_runners(const scenario *s);

#endif
