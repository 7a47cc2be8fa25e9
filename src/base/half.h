/* IEEE halves on the host. The program uses this too, so it is inline. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#define WF_HALF_SIGN 0x8000
#define WF_HALF_INFINITY 0x7c00
#define WF_HALF_NAN 0x7e00

/* Halfway from the largest half, 65504, to the next step: from here on, rounding overflows. */
#define WF_HALF_OVERFLOW 65520.0F

/* Exact. */
static inline float wf_half_to_float(uint16_t bits) {
    uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    float magnitude;
    if (exponent == 0) {
        magnitude = (float)fraction * 0x1p-24f;
    } else if (exponent == 31) {
        magnitude = fraction ? NAN : INFINITY;
    } else {
        uint32_t wide = (exponent + 112) << 23 | fraction << 13;
        memcpy(&magnitude, &wide, sizeof magnitude);
    }
    return bits & WF_HALF_SIGN ? -magnitude : magnitude;
}

/* Rounds to nearest. */
static inline uint16_t wf_float_to_half(float value) {
    uint16_t sign = signbit(value) ? WF_HALF_SIGN : 0;
    float magnitude = fabsf(value);
    if (isnan(value))
        return WF_HALF_NAN;
    if (magnitude >= WF_HALF_OVERFLOW)
        return sign | WF_HALF_INFINITY;
    if (magnitude < 0x1p-14F)
        return sign | (uint16_t)lrintf(magnitude * 0x1p24F);
    /* The leading bit of the 11 adds one to the exponent field, and so does a carry. */
    int exponent;
    long significand = lrintf(frexpf(magnitude, &exponent) * 2048);
    return sign | (uint16_t)(((long)(exponent + 13) << 10) + significand);
}
