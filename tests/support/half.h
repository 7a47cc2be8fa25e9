#ifndef WF_TESTS_HALF_H
#define WF_TESTS_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/* The bits of a float16, for a value that it holds exactly and that is not subnormal. */
static inline uint16_t half_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t size = value == 0 ? 0 : (bits & 0x7fffffff) - ((127u - 15) << 23);
    return bits >> 16 & 0x8000 | (isnan(value) ? 0x7e00 : isinf(value) ? 0x7c00 : size >> 13);
}

#endif
