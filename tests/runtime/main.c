/* Callbacks, transfer modes, memory, new weights, and an application's own queues and buffers.
 *
 *   test_application DEVICE [PATTERN] */
#include "runtime/shared.h"

int main(int argc, char **argv) {
    int status = start_tests(argc, argv);
    if (status)
        return status;
    make_models();
    int failures = test_async() + test_transfers() + test_weights() + test_runners() + test_forks();
    if (device->backend)
        failures += test_memory();
    if (device->backend && !is_cuda())
        failures += test_opencl();
#ifdef WITH_CUDA
    if (is_cuda())
        failures += test_cuda();
#endif
    destroy_models();
    return close_device(failures);
}
