/* The baselines, written straight on each API. */
#ifndef WF_BENCH_PLAIN_H
#define WF_BENCH_PLAIN_H

#include "../common.h"

#define LANES 4   /* batches in flight */
#define OUTPUTS 3 /* of a random network */

typedef struct plain_api {
    /* Makes a queue for each lane, and a pinned and a device buffer of `bytes`. */
    void (*start)(wf_device *device, size_t bytes);
    /* Copies between those two, and waits. */
    void (*copy)(wf_direction direction);
    /* Gives a lane a runner, and buffers on the device with a batch of `input` in them. */
    void (*load)(int lane, wf_net *net, uint32_t batch, const void *input);
    void (*enqueue)(int lane);
    void (*finish)(int lane);
    void (*unload)(int lane);
} plain_api;

extern const plain_api plain_opencl, plain_cuda;

#endif
