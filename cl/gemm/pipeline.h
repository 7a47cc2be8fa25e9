/* A pipeline of STAGES stages in local memory, which a group fills ahead of its matrix
 * instructions. The kernel lays out the stages, issues their copies, and multiplies. There is no
 * producer warp.
 *
 * With PTX 90, one lane issues bulk copies, and each stage has two mbarriers: it is full once its
 * bytes have arrived, and empty once every warp has released it. They are private to the group:
 * sharing stages across a cluster gained 1 to 2%, and racecheck reported hazards on the mbarriers.
 * Below that, every work-item copies, and the wait for a stage is a barrier of the group. */
#ifndef WF_PIPELINE_H
#define WF_PIPELINE_H

#include "arch/async.h"

#define MBARRIER_BYTES (STAGES * 16)

/* The stages that are loaded before the first is read. With mbarriers, a stage is refilled two
 * stages after its use, when the other warps have most likely left it too, so that the producer
 * seldom waits. Any sooner, it would wait for its own warp. */
#define AHEAD (STAGES - (PTX >= 90 ? 2 : 1))

typedef struct {
    uint stage, phase;
} wf_cursor;

typedef struct {
    wf_shared mbarriers;
    wf_cursor write, read;
} wf_pipeline;

WF_FN void wf_advance(wf_cursor *cursor) {
    if (++cursor->stage == STAGES) {
        cursor->stage = 0;
        cursor->phase ^= 1;
    }
}

#if PTX >= 90

#define wf_full(pipeline, stage) ((pipeline)->mbarriers + 16 * (stage))
#define wf_empty(pipeline, stage) (wf_full(pipeline, stage) + 8)
#define wf_pipeline_wait(p) wf_mbarrier_wait(wf_full(p, (p)->read.stage), (p)->read.phase)

/* `item` counts the work-items of the pipeline's `warps`. A barrier must follow. */
WF_FN void wf_pipeline_init(const wf_pipeline *p, uint item, uint warps) {
    if (item < STAGES) {
        wf_mbarrier_init(wf_full(p, item), 1);
        wf_mbarrier_init(wf_empty(p, item), warps);
    }
}

/* Warp 0 waits until the next stage to write is empty. True in the lane that must copy `bytes`. */
WF_FN bool wf_pipeline_acquire(const wf_pipeline *p, uint warp, uint bytes) {
    if (warp == 0)
        wf_mbarrier_wait_alone(wf_empty(p, p->write.stage), p->write.phase ^ 1);
    if (warp != 0 || !wf_elect())
        return false;
    wf_mbarrier_expect(wf_full(p, p->write.stage), bytes);
    return true;
}

/* The warp has finished with the stage before the one to read. */
WF_FN void wf_pipeline_release(const wf_pipeline *p) {
    if (wf_elect())
        wf_mbarrier_arrive(wf_empty(p, p->read.stage ? p->read.stage - 1 : STAGES - 1));
}

#else

/* It orders global memory too, as an epilogue may write over what was loaded. */
WF_FN void wf_pipeline_wait(const wf_pipeline *p) {
#if PTX >= 80
    wf_copies_wait(AHEAD - 1);
#endif
    wf_barrier_global();
}

#endif

#endif
