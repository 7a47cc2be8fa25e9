/* One spelling for OpenCL C 1.2 and CUDA. Every kernel includes this first.
 *
 * The host defines, for every kernel:
 *   GROUP        work-items in a group; grids have one dimension
 *   MIN_GROUPS   groups that should fit on a multiprocessor at once, which caps registers on CUDA
 *   LOCAL_BYTES  the size of what WF_LOCAL_BYTES declares
 *   HALF         1 if tensors are fp16; see tensor.h
 *   PTX          0, or the NVIDIA architecture whose instructions may be used: 75, 80, 90
 *   OVERLAP      1, or undefined; see wf_grid_dependency_sync
 *   HALF_SUMS    1, or undefined; see half_sums.h
 *   EMULATE      1 replaces matrix instructions by plain C, so that any device can test them */
#ifndef WF_DIALECT_H
#define WF_DIALECT_H

#ifndef HALF_SUMS
#define HALF_SUMS 0
#endif

#define WF_UNROLL _Pragma("unroll")
#define WF_PRAGMA(text) _Pragma(#text)
#define WF_UNROLL_BY(n) WF_PRAGMA(unroll n)
#define WF_NO_UNROLL WF_UNROLL_BY(1)
#define WF_CEIL_DIV(n, d) (((n) + (d)-1) / (d))
#define WF_ROUND_UP(n, d) (WF_CEIL_DIV(n, d) * (d))
#define WF_MIN(a, b) ((a) < (b) ? (a) : (b))
#define WF_MAX(a, b) ((a) > (b) ? (a) : (b))

#ifdef __CUDACC_RTC__

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long long wf_u64;

#define WF_KERNEL extern "C" __global__ __launch_bounds__(GROUP, MIN_GROUPS)
#define WF_FN static __device__ __forceinline__
#define WF_GLOBAL
#if OVERLAP
#define WF_RESTRICT /* a load could then move above wf_grid_dependency_sync */
#else
#define WF_RESTRICT __restrict__
#endif
#define WF_LOCAL __shared__ /* declares an array */
#define WF_LOCAL_PTR        /* qualifies a pointer into one */
/* Declares LOCAL_BYTES of local memory, which may be more than a static array can have. */
#define WF_LOCAL_BYTES(name) extern __shared__ __align__(256) uchar name[]

#define wf_item() (threadIdx.x)
#define wf_group() (blockIdx.x)
#define wf_groups() (gridDim.x)
#define wf_barrier() __syncthreads()
#define wf_barrier_global() __syncthreads() /* orders the group's global accesses too */
#define wf_float2 make_float2
#define wf_uint2 make_uint2
#define wf_uint4 make_uint4
#define wf_float4 make_float4
#define wf_float_of_bits __uint_as_float
#define wf_bits_of_float __float_as_uint
#define wf_expm1 expm1f
#define wf_tanh tanhf
#define wf_sqrt sqrtf
#define wf_rsqrt rsqrtf
#define wf_fmax fmaxf

WF_FN float2 operator+(float2 a, float2 b) {
    return make_float2(a.x + b.x, a.y + b.y);
}
WF_FN float2 operator-(float2 a, float2 b) {
    return make_float2(a.x - b.x, a.y - b.y);
}
WF_FN float2 operator*(float2 a, float2 b) {
    return make_float2(a.x * b.x, a.y * b.y);
}
WF_FN float2 operator*(float a, float2 b) {
    return make_float2(a * b.x, a * b.y);
}
WF_FN float4 operator+(float4 a, float4 b) {
    return make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
}
WF_FN float4 operator*(float a, float4 b) {
    return make_float4(a * b.x, a * b.y, a * b.z, a * b.w);
}

#else

typedef ulong wf_u64;

#define WF_KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define WF_FN static inline __attribute__((always_inline))
#define WF_GLOBAL __global
#define WF_RESTRICT restrict
#define WF_LOCAL __local
#define WF_LOCAL_PTR __local
#define WF_LOCAL_BYTES(name) __local uchar name[LOCAL_BYTES] __attribute__((aligned(256)))

#define wf_item() ((uint)get_local_id(0))
#define wf_group() ((uint)get_group_id(0))
#define wf_groups() ((uint)get_num_groups(0))
#define wf_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define wf_barrier_global() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define wf_float2(x, y) ((float2)(x, y))
#define wf_uint2(x, y) ((uint2)(x, y))
#define wf_uint4(x, y, z, w) ((uint4)(x, y, z, w))
#define wf_float4(x, y, z, w) ((float4)(x, y, z, w))
#define wf_float_of_bits as_float
#define wf_bits_of_float as_uint
#define wf_expm1 expm1
#define wf_tanh tanh
#define wf_sqrt sqrt
#define wf_rsqrt rsqrt
#define wf_fmax fmax

#endif

#define wf_global_item() (wf_group() * GROUP + wf_item())
#define wf_part_of(four, i)                                                                        \
    ((i) == 0 ? (four).x : (i) == 1 ? (four).y : (i) == 2 ? (four).z : (four).w)
#define WF_ZERO2 wf_float2(0.0f, 0.0f)
#define WF_ZERO4 wf_float4(0.0f, 0.0f, 0.0f, 0.0f)

/* Two halves travel as one uint, the first in the low bits, so no device needs cl_khr_fp16. */
#if defined(__CUDACC_RTC__) || (PTX && !EMULATE)

/* These two flush subnormal numbers, which saves three instructions each. */
WF_FN float wf_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
#define wf_exp(x) wf_exp2((x)*1.44269504f)

WF_FN float wf_divide(float a, float b) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(b));
    return a * b;
}

WF_FN uint wf_pack(float2 v) {
    uint bits;
#if PTX >= 80
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(v.x), "f"(v.y));
#else
    asm("{ .reg .b16 lo, hi; cvt.rn.f16.f32 lo, %1; cvt.rn.f16.f32 hi, %2; mov.b32 %0, {lo, hi}; }"
        : "=r"(bits)
        : "f"(v.x), "f"(v.y));
#endif
    return bits;
}

WF_FN float2 wf_unpack(uint bits) {
    float x, y;
    asm("{ .reg .b16 lo, hi; mov.b32 {lo, hi}, %2; cvt.f32.f16 %0, lo; cvt.f32.f16 %1, hi; }"
        : "=f"(x), "=f"(y)
        : "r"(bits));
    return wf_float2(x, y);
}

#else

#define wf_exp exp
#define wf_exp2 exp2
#define wf_divide(a, b) ((a) / (b))

WF_FN uint wf_pack(float2 v) {
    union {
        uint bits;
        ushort halves[2];
    } pair;
    vstore_half2(v, 0, (__private half *)pair.halves);
    return pair.bits;
}

WF_FN float2 wf_unpack(uint bits) {
    union {
        uint bits;
        ushort halves[2];
    } pair;
    pair.bits = bits;
    return vload_half2(0, (const __private half *)pair.halves);
}

#endif

WF_FN ushort wf_half_of_float(float v) {
    return (ushort)wf_pack(wf_float2(v, 0.0f));
}

WF_FN float wf_float_of_half(ushort bits) {
    return wf_unpack(bits).x;
}

/* Turns two rows of two packed halves into two columns, and back. */
WF_FN uint2 wf_turn_words(uint a, uint b) {
    return wf_uint2((a & 0xffff) | b << 16, a >> 16 | (b & 0xffff0000));
}

/* On CUDA with PTX 90, a launch may start while the one before still runs. This waits for that one
 * to end, and then lets the next one start. */
WF_FN void wf_grid_dependency_sync(void) {
#if OVERLAP
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

#endif
