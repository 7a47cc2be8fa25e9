/* Tensors between passes: [position][point][stride], where the stride is the channel count rounded
 * up to 16. Passes write finite values to the padding, and weights are zero there.
 *
 * Defines: HALF (1 stores fp16, 0 fp32). Arithmetic is fp32 either way. */
#ifndef WF_TENSOR_H
#define WF_TENSOR_H

#include "common/finite.h"

#if HALF

typedef ushort wf_value;
typedef uint wf_pair; /* two neighbouring channels */
#define wf_get wf_float_of_half
#define wf_put wf_half_of_float
#define wf_get_pair wf_unpack
#define wf_put_pair wf_pack

typedef uint2 wf_quad; /* four of them */

WF_FN float4 wf_get_quad(wf_quad bits) {
    float2 low = wf_unpack(bits.x), high = wf_unpack(bits.y);
    return wf_float4(low.x, low.y, high.x, high.y);
}

WF_FN wf_quad wf_put_quad(float4 v) {
    return wf_uint2(wf_pack(wf_float2(v.x, v.y)), wf_pack(wf_float2(v.z, v.w)));
}

#else

typedef float wf_value;
typedef float2 wf_pair;
typedef float4 wf_quad;
#define wf_get(v) (v)
#define wf_put(v) (v)
#define wf_get_pair(v) (v)
#define wf_put_pair(v) (v)
#define wf_get_quad(v) (v)
#define wf_put_quad(v) (v)

#endif

/* `p` is aligned to four values. */
WF_FN float4 wf_load4(const WF_GLOBAL wf_value *p) {
    return wf_get_quad(*(const WF_GLOBAL wf_quad *)p);
}

#define WF_LOWEST wf_float_of_bits(0xff800000u) /* minus infinity */

/* Unlike fmax, this passes NaN on. Values from a tensor go through wf_finite_or_nan first. */
WF_FN float wf_larger(float a, float b) {
    return a > b || a != a ? a : b;
}

/* Whether `mask`, a tensor of one channel or null, takes a row off the board. */
WF_FN bool wf_is_masked(const WF_GLOBAL wf_value *mask, uint row) {
    return mask && wf_get(mask[(size_t)row * 16]) == 0.0f;
}

WF_FN float wf_dot4(float4 a, float4 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

#endif
