/* cpu_ceiling: the multiplying of ceiling.cl, on the vectors and with the accumulators of
 * cpu_layer.cl. */
#include "cpu/cpu.h"

WF_CPU_KERNEL void cpu_ceiling(const WF_GLOBAL half *source, WF_GLOBAL float *target, uint turns) {
    wf_vector scale = WIDE(vload_half)(0, source), term = WIDE(vload_half)(1, source);
    wf_vector acc[2 * CPU_ROWS], total = 0.0f;
    WF_UNROLL
    for (uint i = 0; i < 2 * CPU_ROWS; i++)
        acc[i] = (float)i;
    WF_NO_UNROLL
    for (uint turn = 0; turn < turns; turn++) {
        WF_UNROLL
        for (uint i = 0; i < 2 * CPU_ROWS; i++)
            acc[i] = acc[i] * scale + term;
    }
    WF_UNROLL
    for (uint i = 0; i < 2 * CPU_ROWS; i++)
        total += acc[i];
    wf_store_floats(target + wf_group() * VECTOR, total);
}
