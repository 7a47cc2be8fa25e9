/* formula: a tree of pointwise operations, computed in fp32. PROGRAM lists its values in order,
 * each as one of these, and the last is the result:
 *
 *   T(slot, spread, on_board)  a tensor. It is a vector unless `on_board`
 *   K(slot, spread, row)       floats, [row][stride]. 2 and 3 are the point's own in [2][point]
 *   I()                        `input`, the caller's floats, if INPUT is 1; y is then a vector
 *   F(function, a, b, c)       a wf_function of earlier values, counted from 0
 *   M(a, b, c)                 a * b + c
 *   A(kind, a)                 an activation
 *
 * Each channel of an operand serves `spread` neighbouring channels of y, or all if that is 0.
 *
 * With OUTPUT, y is a vector and goes to the caller. With FILLS, it stops at the lowest fill that
 * it can hold. One work-item for each four channels of y. */
#include "common/activation.h"
#include "common/tensor.h"

#define LOWEST_FILL (HALF && !OUTPUT ? -32768.0f : -1e30f)
#define MAX_VALUES 48

/* OpenCL's quotient may be two places off, which would show in the floor of a whole number. */
WF_FN float divide(float x, float y) {
    float quotient = x / y, rest = fma(-quotient, y, x) / y;
    return rest == rest ? quotient + rest : quotient;
}

/* Numbered as wf_function in src/graph/functions.h. */
WF_FN float apply(uint function, float x, float y, float z) {
    switch (function) {
    case 0: return wf_exp(x);
    case 1: return log(x);
    case 2: return wf_sqrt(x);
    case 3: return erf(x);
    case 4: return fabs(x);
    case 5: return floor(x);
    case 6: return rint(x);
    case 7: return sin(x);
    case 8: return cos(x);
    case 9: return x + y;
    case 10: return x - y;
    case 11: return x * y;
    case 12: return divide(x, y);
    case 13: return fmod(x, y);
    case 14: return pow(x, y);
    case 15: return wf_larger(x, y);
    case 16: return -wf_larger(-x, -y);
    case 17: return x > y ? 1.0f : 0.0f;
    case 18: return x == y ? 1.0f : 0.0f;
    default: return x != 0.0f ? y : z;
    }
}

WF_FN float part(float4 values, uint i) {
    return wf_part_of(values, i);
}

#define NEXT(value)                                                                                \
    WF_UNROLL                                                                                      \
    for (uint j = 0; j < 4; j++)                                                                   \
        v[count][j] = (value);                                                                     \
    count++;

#define STRIDE(spread) ((spread) ? WF_ROUND_UP(channels / WF_MAX(spread, 1), 16) : 16)
#define CHANNEL(spread) ((spread) ? min(first + j, channels - 1) / WF_MAX(spread, 1) : 0)
#define TENSOR(slot, spread, on_board)                                                             \
    ((const WF_GLOBAL wf_value *)in##slot + (size_t)((on_board) ? row : position) * STRIDE(spread))
#define FLOATS(slot, spread, at)                                                                   \
    ((const WF_GLOBAL float *)in##slot +                                                           \
     ((at) < 2 ? (at) : ((at)-2) * points + row % points) * STRIDE(spread))

/* An overflow in any tensor reaches the result through the witness, whatever the steps make of it.
 */
#define T(slot, spread, on_board)                                                                  \
    quad = (spread) == 1 ? wf_load4(TENSOR(slot, 1, on_board) + first) : WF_ZERO4;                 \
    NEXT((spread) == 1 ? part(quad, j) : wf_get(TENSOR(slot, spread, on_board)[CHANNEL(spread)]))  \
    WF_UNROLL                                                                                      \
    for (uint j = 0; HALF && j < 4; j++)                                                           \
        witness[j] = wf_witness(witness[j], v[count - 1][j]);
#define K(slot, spread, at)                                                                        \
    quad = (spread) == 1 ? *(const WF_GLOBAL float4 *)(FLOATS(slot, 1, at) + first) : WF_ZERO4;    \
    NEXT((spread) == 1 ? part(quad, j) : FLOATS(slot, spread, at)[CHANNEL(spread)])
#define I() NEXT(input[input_offset / 4 + (size_t)row * channels + CHANNEL(1)])
#define F(function, a, b, c) NEXT(apply(function, v[a][j], v[b][j], v[c][j]))
#define M(a, b, c) NEXT(v[a][j] * v[b][j] + v[c][j])
#define A(kind, a) NEXT(wf_activate(kind, v[a][j]))

#define SLOT(number) const WF_GLOBAL uchar *WF_RESTRICT in##number

WF_KERNEL void formula(SLOT(0), SLOT(1), SLOT(2), SLOT(3), SLOT(4), SLOT(5), SLOT(6), SLOT(7),
                       SLOT(8), SLOT(9),
#if INPUT
                       const WF_GLOBAL float *WF_RESTRICT input, wf_u64 input_offset,
#endif
#if OUTPUT
                       WF_GLOBAL float *WF_RESTRICT y, wf_u64 y_offset, ALARM_PARAMETERS,
#else
                       WF_GLOBAL wf_quad *WF_RESTRICT y,
#endif
                       uint channels, uint points, uint batch) {
    wf_grid_dependency_sync();
    uint quads = WF_ROUND_UP(channels, 16) / 4, i = wf_global_item();
    uint row = i / quads, first = i % quads * 4, position = row / points, count = 0;
    if (position >= batch)
        return;
    float v[MAX_VALUES][4], witness[4] = {0.0f, 0.0f, 0.0f, 0.0f}, result[4];
    float4 quad;
    PROGRAM
    WF_UNROLL
    for (uint j = 0; j < 4; j++) {
        float value = v[count - 1][j];
        value = FILLS && value < LOWEST_FILL ? LOWEST_FILL : value;
        result[j] = first + j < channels ? value + witness[j] : 0.0f;
#if OUTPUT
        if (first + j < channels)
            y[y_offset / 4 + (size_t)row * channels + first + j] = result[j];
        wf_alarm_unless_finite(result[j]);
#endif
    }
#if !OUTPUT
    y[i] = wf_put_quad(wf_float4(result[0], result[1], result[2], result[3]));
#endif
}
