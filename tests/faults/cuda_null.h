/* A CUDA driver that runs nothing, but fails calls, counts objects, and complains of races and of
 * what NVIDIA's documents forbid. */
#ifndef WF_TESTS_FAULTS_CUDA_NULL_H
#define WF_TESTS_FAULTS_CUDA_NULL_H

#include "faults/machine.h"

#include <cuda.h>

#define MAX_GRAPH_USES 1024

struct CUctx_st {
    CUdevice device;
};

struct CUgraph_st {
    struct graph_use {
        const void *memory;
        bool writes;
    } uses[MAX_GRAPH_USES];
    uint32_t use_count, work;
};

struct CUstream_st {
    CUcontext context;
    command *last;
    CUgraph capture;
};

/* Takes the lock. Gives the fault, or else complains if `context` is set but not current. */
CUresult cu_begin(const char *call, CUcontext context);
CUresult cu_end(CUresult code);

/* Leaves a mock function if it must fail. */
#define BEGIN(context)                                                                             \
    do {                                                                                           \
        CUresult fault = cu_begin(__func__, context);                                              \
        if (fault)                                                                                 \
            return cu_end(fault);                                                                  \
    } while (0)

/* An object that is in the ledger. */
void *cu_make(size_t bytes, const char *call);

/* Nobody can mend a release that fails, so it takes effect all the same. */
CUresult cu_release(const void *object, const char *call);

CUcontext cu_current(void);

/* Adds a command to a stream or to its capture, and then says what memory that command uses. */
void cu_enqueue(CUstream stream);
void cu_use(CUstream stream, const void *memory, bool writes, const char *call);
void cu_use_address(CUstream stream, CUdeviceptr address, size_t bytes, bool writes,
                    const char *call);

/* Device memory that kernels are taken to write. Free it with cuMemFree. */
CUdeviceptr cu_workspace(size_t bytes);

/* Anything smaller is a number, not an address. */
#define FIRST_ADDRESS ((CUdeviceptr)1 << 44)

#endif
