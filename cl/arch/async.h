/* Instructions that move data into and out of local memory: ldmatrix, cp.async (PTX 80), and bulk
 * copies with their barriers (PTX 90). With EMULATE, copies happen at once and each wait is a
 * barrier of the whole group. */
#ifndef WF_ASYNC_H
#define WF_ASYNC_H

#include "arch/half_sums.h"

#if EMULATE

typedef WF_LOCAL_PTR uchar *wf_shared;
#define wf_shared_of(pointer) (pointer)

/* Four blocks of 8 x 8 halves. Lanes 8i to 8i + 7 give the addresses of the rows of block i. */
static uint4 wf_load_blocks(wf_lanes lanes, wf_shared base, uint offset) {
    lanes[wf_item()] = offset;
    wf_barrier();
    uint words[4];
    for (uint i = 0; i < 4; i++) {
        wf_shared row = base + lanes[wf_warp() * 32 + 8 * i + wf_lane_g()];
        words[i] = ((WF_LOCAL_PTR uint *)row)[wf_lane_t()];
    }
    wf_barrier();
    return vload4(0, words);
}

/* The same, with each block transposed. */
static uint4 wf_load_blocks_transposed(wf_lanes lanes, wf_shared base, uint offset) {
    lanes[wf_item()] = offset;
    wf_barrier();
    ushort halves[8];
    for (uint i = 0; i < 8; i++) {
        wf_shared row = base + lanes[wf_warp() * 32 + i / 2 * 8 + 2 * wf_lane_t() + i % 2];
        halves[i] = ((WF_LOCAL_PTR ushort *)row)[wf_lane_g()];
    }
    wf_barrier();
    return as_uint4(vload8(0, halves));
}

WF_FN void wf_store16(wf_shared to, uint4 words) {
    *(WF_LOCAL_PTR uint4 *)to = words;
}

WF_FN void wf_copy16(wf_shared to, const WF_GLOBAL uchar *from) {
    wf_store16(to, *(const WF_GLOBAL uint4 *)from);
}

WF_FN void wf_copy_bulk(wf_shared to, const WF_GLOBAL uchar *from, uint bytes, wf_shared mbarrier) {
    for (uint at = 0; at < bytes; at += 16)
        wf_copy16(to + at, from + at);
}

#define wf_copies_commit()
#define wf_copies_wait(pending)
#define wf_mbarrier_init(mbarrier, arrivals)
#define wf_mbarrier_expect(mbarrier, bytes)
#define wf_mbarrier_arrive(mbarrier)
#define wf_mbarrier_wait(mbarrier, phase) wf_barrier_global()
#define wf_mbarrier_wait_alone(mbarrier, phase)
#define wf_fence_async()
#define wf_fence_async_global()
#define wf_elect() (wf_lane() == 0)
#define wf_warpgroup_barrier(warpgroup) wf_barrier()
#define wf_follow(leads)
#define wf_hold_loads()
#define wf_stage_init(mbarrier)
#define wf_leaves_last(mbarrier, warps) (wf_barrier(), wf_item() % (32 * (warps)) == 0)
#define wf_load_once(pointer) (*(pointer))

#else

typedef uint wf_shared; /* an address in local memory */
#ifdef __CUDACC_RTC__
#define wf_shared_of(pointer) ((uint)__cvta_generic_to_shared(pointer))
#else
#define wf_shared_of(pointer) ((uint)(size_t)(pointer))
#endif

WF_FN uint4 wf_load_blocks(wf_lanes lanes, wf_shared base, uint offset) {
    uint x, y, z, w;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                 : "r"(base + offset)
                 : "memory");
    return wf_uint4(x, y, z, w);
}

WF_FN uint4 wf_load_blocks_transposed(wf_lanes lanes, wf_shared base, uint offset) {
    uint x, y, z, w;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                 : "r"(base + offset)
                 : "memory");
    return wf_uint4(x, y, z, w);
}

/* A load from global memory that stays where it is written, and leaves the L1 cache alone. */
WF_FN uint4 wf_load_once(const WF_GLOBAL uint4 *from) {
    uint x, y, z, w;
    asm volatile("ld.global.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                 : "l"(from)
                 : "memory");
    return wf_uint4(x, y, z, w);
}

/* The assembler moves no load across this. It may otherwise load so far ahead that it spills, or so
 * late that it waits. */
#define wf_hold_loads() asm volatile("bar.warp.sync -1;" ::: "memory")

/* A barrier of one of up to four warpgroups. */
WF_FN void wf_warpgroup_barrier(uint warpgroup) {
    asm volatile("bar.sync %0, 128;" ::"r"(1 + warpgroup) : "memory");
}

/* A warpgroup waits here until the one that `leads` has passed. It orders time, not memory. */
WF_FN void wf_follow(bool leads) {
    if (leads)
        asm volatile("bar.arrive 5, 256;");
    else
        asm volatile("bar.sync 5, 256;");
}

WF_FN void wf_store16(wf_shared to, uint4 words) {
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(words.x), "r"(words.y),
                 "r"(words.z), "r"(words.w)
                 : "memory");
}

#if PTX >= 80
WF_FN void wf_copy16(wf_shared to, const WF_GLOBAL uchar *from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
}

/* Ends a batch of this work-item's copies; and waits until at most `pending` batches are left. */
#define wf_copies_commit() asm volatile("cp.async.commit_group;" ::: "memory")
#define wf_copies_wait(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")
#endif

#if PTX >= 90
/* An mbarrier is eight bytes of local memory. Its phase ends when it has had its arrivals
 * and the bytes that they announced. */
WF_FN void wf_mbarrier_init(wf_shared mbarrier, uint arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(mbarrier), "r"(arrivals)
                 : "memory");
}

WF_FN void wf_mbarrier_expect(wf_shared mbarrier, uint bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(mbarrier),
                 "r"(bytes)
                 : "memory");
}

WF_FN void wf_mbarrier_arrive(wf_shared mbarrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(mbarrier) : "memory");
}

/* Waits for the end of the phase of that parity. */
WF_FN void wf_mbarrier_wait(wf_shared mbarrier, uint phase) {
    asm volatile("{ .reg .pred done;\n"
                 "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@!done bra.uni again; }" ::"r"(mbarrier),
                 "r"(phase)
                 : "memory");
}

/* The same, where only some of the group wait. */
#define wf_mbarrier_wait_alone wf_mbarrier_wait

/* True in one lane of the warp. Unlike a test of the lane, it leaves the compiler sure of that. */
WF_FN bool wf_elect(void) {
    uint chosen;
    asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p; }" : "=r"(chosen));
    return chosen;
}

/* For a stage whose mbarrier is followed by a count of the warps that have left it. */
WF_FN void wf_stage_init(wf_shared mbarrier) {
    wf_mbarrier_init(mbarrier, 1);
    asm volatile("st.shared.b32 [%0 + 8], 0;" ::"r"(mbarrier) : "memory");
}

/* True in one lane of the last of the stage's `warps` to call it. */
WF_FN bool wf_leaves_last(wf_shared mbarrier, uint warps) {
    if (!wf_elect())
        return false;
    uint before;
    asm volatile("atom.shared.inc.u32 %0, [%1 + 8], %2;"
                 : "=r"(before)
                 : "r"(mbarrier), "r"(warps - 1)
                 : "memory");
    return before == warps - 1;
}

WF_FN void wf_copy_bulk(wf_shared to, const WF_GLOBAL uchar *from, uint bytes, wf_shared mbarrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(mbarrier)
                 : "memory");
}

/* These order this work-item's ordinary accesses, to local and to global memory, before the bulk
 * copies and wgmma that follow. */
#define wf_fence_async() asm volatile("fence.proxy.async.shared::cta;" ::: "memory")
#define wf_fence_async_global() asm volatile("fence.proxy.async.global;" ::: "memory")
#else
#define wf_elect() (wf_lane() == 0)
#endif

#endif

#endif
