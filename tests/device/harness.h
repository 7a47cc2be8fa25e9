/* Runs networks on a device, between guard bands, and compares them with the reference. */
#ifndef WF_TESTS_HARNESS_H
#define WF_TESTS_HARNESS_H

#include "host/check.h"
#include "runtime/net.h"

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        wf_error err = {0};                                                                        \
        require((call) == WF_OK, "%s: %s", #call, err.message);                                    \
    } while (0)

#define assert_fails(call, expected_status, words)                                                 \
    do {                                                                                           \
        wf_error err = {0};                                                                        \
        assert_int_equal(call, expected_status);                                                   \
        require_error(&err, expected_status, words);                                               \
    } while (0)

extern wf_device *device;

/* Opens `device`: "opencl-cpu", "opencl-gpu", "cuda" or "reference". Every buffer that it allocates
 * lies between guard bands, which are checked when it is freed. Returns 0, or else the program's
 * exit status. */
int open_device(const char *kind);

/* The same for a program whose arguments are DEVICE [PATTERN]. */
int start_tests(int argc, char **argv);

/* Returns the program's exit status. It is a failure if a buffer, a queue or staging memory was
 * never freed, which LeakSanitizer cannot tell from a driver's own leaks. */
int close_device(int failures);

/* `kind` is as for open_device. */
bool is_of_kind(const wf_device_info *info, const char *kind);

bool has_transfer(uint32_t transfer);

/* So that they reach the compiler again. No net may be using them. */
void forget_kernels(void);

/* Fails the test if a guard band was overwritten since the last call. */
void assert_guards_intact(void);

/* Sets the workspace of every slot to NaN, so that reading what no pass wrote spoils the result. */
void poison_workspace(wf_net *net);

/* ---- compare.c ---- */

typedef struct test_data {
    void *inputs[WF_MAX_PORTS];
    float *outputs[WF_MAX_PORTS];
} test_data;

/* Seeded float32 inputs. An input named "mask" is 0 or 1. The outputs start as NaN. */
test_data make_data(const wf_model *model, size_t positions, uint32_t seed);
void free_data(test_data *data);

/* Seeded inputs, with the reference's outputs. */
test_data make_expected(const wf_model *model, size_t positions, uint32_t seed);

/* Whether `count` positions of output `index` are as close as the net's precision should bring
 * them. If not, it prints the worst value. */
bool is_close(const wf_net *net, const wf_model *model, uint32_t index, const float *got,
              const float *expected, size_t count, const char *label);

/* Runs `batch` positions, which must come out close to the reference's. Except on Oclgrind, which
 * is slow and finds races by itself, a second run must give the same bits. */
void check_net(wf_net *net, const wf_model *model, uint32_t batch, const char *label);

#endif
