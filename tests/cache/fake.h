/* Devices whose compiler takes no time. A kernel, and its binary, is the first line of its source.
 */
#ifndef WF_TESTS_FAKE_H
#define WF_TESTS_FAKE_H

#include "host/check.h"
#include "runtime/net.h"

typedef struct fake_driver {
    wf_device_desc desc;
    wf_compiler compiler;
    wf_status (*before_compiling)(uint32_t number, wf_error *err); /* may be NULL */
    bool refuses_binaries, gives_no_binaries;
    atomic_uint compiles, loads, gemm_loads, live_kernels;
} fake_driver;

extern fake_driver fake;

void reset_fake(void);
wf_device *open_fake(void);

wf_kernel_spec numbered_spec(uint32_t number);
bool is_kernel(const wf_kernel *kernel, uint32_t number);

#endif
