/* ceiling: what the device can do at best, for profiles to compare with. With COPY, each work-item
 * copies 16 bytes. Otherwise it multiplies for `turns` turns on data held on chip, which it takes
 * from `source`; src/runtime/ceilings.c counts the operations of a turn. */
#include "arch/accumulator.h"
#if PTX >= 90
#include "arch/wgmma.h"
#elif PTX
#include "arch/mma.h"
#endif

WF_KERNEL void ceiling(const WF_GLOBAL uint4 *WF_RESTRICT source,
                       WF_GLOBAL uint4 *WF_RESTRICT target, uint turns) {
    uint4 words = source[wf_global_item()];
#if !COPY
    wf_accumulator acc[16] = {WF_ZERO_ACCUMULATOR};
#if PTX >= 90
    WF_LOCAL_BYTES(memory);
    wf_shared lines = wf_shared_of(memory);
    for (uint i = wf_item(); i < LOCAL_BYTES / 16; i += GROUP)
        wf_store16(lines + 16 * i, source[i]);
    wf_fence_async();
    wf_barrier();
    WF_NO_UNROLL
    for (uint turn = 0; turn < turns; turn++) {
        wf_wgmma_fence();
        WF_UNROLL
        for (uint i = 0; i < 4; i++)
            wf_wgmma(16, acc, wf_operand_of(lines + 2048 * i),
                     wf_operand_of(lines + 8192 + 2048 * i));
        wf_wgmma_commit();
        wf_wgmma_wait(1);
    }
    wf_wgmma_wait(0);
    wf_wgmma_pin(16, acc);
#elif PTX
    WF_LANES(lanes);
    WF_NO_UNROLL
    for (uint turn = 0; turn < turns; turn++) {
        WF_UNROLL
        for (uint i = 0; i < 16; i++)
            wf_mma(lanes, acc + i, words,
                   i % 2 ? wf_uint2(words.y, words.x) : wf_uint2(words.w, words.z));
    }
#else
    float2 terms = wf_unpack(words.x);
    WF_UNROLL
    for (uint i = 0; i < 64; i++)
        wf_read_out(acc[i / 4], i % 4) = (float)i;
    WF_NO_UNROLL
    for (uint turn = 0; turn < turns; turn++) {
        WF_UNROLL
        for (uint i = 0; i < 64; i++)
            wf_read_out(acc[i / 4], i % 4) = wf_read_out(acc[i / 4], i % 4) * terms.x + terms.y;
    }
#endif
    float total = 0.0f;
    WF_UNROLL
    for (uint i = 0; i < 64; i++)
        total += wf_read_out(acc[i / 4], i % 4);
    words.x = wf_bits_of_float(total);
#endif
    target[wf_global_item()] = words;
}
