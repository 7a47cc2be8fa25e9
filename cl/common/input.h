/* Reads the caller's input, [position][channel][point], in any wf_input_type. NHWC is the case of
 * one point, with each point of the batch as a position. */
#ifndef WF_INPUT_H
#define WF_INPUT_H

#include "common/dialect.h"

#define INPUT_FLOAT32 0
#define INPUT_FLOAT16 1
#define INPUT_UINT8 2
#define INPUT_PACKED 3 /* a plane is three words: two of mask, then the value */

/* `plane` is position * channels + channel. */
WF_FN float wf_read_input(const WF_GLOBAL uchar *input, uint type, size_t plane, uint points,
                          uint point) {
    size_t at = plane * points + point;
    if (type == INPUT_FLOAT32)
        return ((const WF_GLOBAL float *)input)[at];
    if (type == INPUT_FLOAT16)
        return wf_float_of_half(((const WF_GLOBAL ushort *)input)[at]);
    if (type == INPUT_UINT8)
        return (float)input[at];
    const WF_GLOBAL uint *words = (const WF_GLOBAL uint *)input + 3 * plane;
    uint mask = words[point / 32], value = words[2];
    return wf_float_of_bits(mask >> point % 32 & 1 ? value : 0);
}

#endif
