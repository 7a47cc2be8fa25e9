/* F(4,3) along one axis, on two channels at once. F(4x4,3x3) applies it along both.
 *
 * The six points are 0, a, -a, b, -b and infinity, with a = 1 / sqrt(2) and b = sqrt(2). In fp16
 * they give half the error of the usual 0, 1, -1, 2, -2. */
#ifndef WF_WINOGRAD_H
#define WF_WINOGRAD_H

#include "common/dialect.h"

#define POINT_A 0.70710678119f
#define POINT_B 1.41421356237f

/* The point that F(4,3) along rows stores, and multiplies, in place `slot`. */
#define wf_point_of(slot) ((slot) < 4 ? (slot) + 1 : (slot) == 4 ? 0 : 5)

/* Six neighbouring inputs to the six points. */
WF_FN void wf_transform_in(const float2 d[6], float2 v[6]) {
    float2 even_a = d[4] - 2.0f * d[2], odd_a = d[3] - 2.0f * d[1];
    float2 even_b = d[4] - 0.5f * d[2], odd_b = d[3] - 0.5f * d[1];
    v[0] = d[0] + (d[4] - 2.5f * d[2]);
    v[1] = even_a + POINT_A * odd_a;
    v[2] = even_a - POINT_A * odd_a;
    v[3] = even_b + POINT_B * odd_b;
    v[4] = even_b - POINT_B * odd_b;
    v[5] = d[5] + (d[1] - 2.5f * d[3]);
}

/* Products at the six points to four neighbouring outputs. */
WF_FN void wf_transform_out(const float2 m[6], float2 y[4]) {
    float2 sum_a = m[1] + m[2], odd_a = POINT_A * (m[1] - m[2]);
    float2 sum_b = m[3] + m[4], odd_b = POINT_B * (m[3] - m[4]);
    y[0] = sum_a + sum_b + m[0];
    y[1] = odd_a + odd_b;
    y[2] = 0.5f * sum_a + 2.0f * sum_b;
    y[3] = 0.5f * odd_a + 2.0f * odd_b + m[5];
}

/* Three taps to the six points. */
WF_FN void wf_transform_taps(float g0, float g1, float g2, float u[6]) {
    u[0] = g0;
    u[1] = (g0 + POINT_A * g1 + 0.5f * g2) * (-1.0f / 1.5f);
    u[2] = (g0 - POINT_A * g1 + 0.5f * g2) * (-1.0f / 1.5f);
    u[3] = (g0 + POINT_B * g1 + 2.0f * g2) * (1.0f / 6.0f);
    u[4] = (g0 - POINT_B * g1 + 2.0f * g2) * (1.0f / 6.0f);
    u[5] = g2;
}

#endif
