/* The fp8 format e4m3: a sign, four bits of exponent and three of fraction, and no infinity. */
#ifndef WF_FP8_H
#define WF_FP8_H

#include "common/dialect.h"

#define FP8_MAX 448.0f

/* To nearest even, and saturating. */
WF_FN uint wf_fp8_of_float(float value) {
    uint bits = wf_bits_of_float(value), sign = bits >> 24 & 0x80;
    float size = wf_float_of_bits(bits & 0x7fffffff);
    if (!(size < FP8_MAX))
        return sign | (size == size ? 0x7e : 0x7f);
    if (size < 0x1p-6f) /* subnormal: the sum's last bit is worth 2^-9 */
        return sign | (wf_bits_of_float(size + 0x1p14f) & 15);
    bits = wf_bits_of_float(size);
    return sign | (((bits + 0x7ffff + (bits >> 20 & 1)) >> 20) - (120 << 3));
}

#if EMULATE

static float wf_float_of_fp8(uint bits) {
    return (bits & 0x7f) == 0x7f
               ? NAN
               : 256.0f * wf_float_of_half((bits & 0x80) << 8 | (bits & 0x7f) << 7);
}

/* Four halves to four bytes. */
static uint wf_fp8_of_halves(uint low, uint high) {
    float2 a = wf_unpack(low), b = wf_unpack(high);
    return wf_fp8_of_float(a.x) | wf_fp8_of_float(a.y) << 8 | wf_fp8_of_float(b.x) << 16 |
           wf_fp8_of_float(b.y) << 24;
}

#elif FP8

WF_FN uint wf_fp8_of_halves(uint low, uint high) {
    asm("{ .reg .b16 a, b; cvt.rn.satfinite.e4m3x2.f16x2 a, %0; cvt.rn.satfinite.e4m3x2.f16x2 b, "
        "%1; "
        "mov.b32 %0, {a, b}; }"
        : "+r"(low)
        : "r"(high));
    return low;
}

#endif

#endif
