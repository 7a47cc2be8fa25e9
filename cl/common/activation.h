/* Activations, numbered as wf_activation in src/graph/graph.h. None of them makes a number of NaN,
 * or in fp16 of infinity; finite.h says why. */
#ifndef WF_ACTIVATION_H
#define WF_ACTIVATION_H

#include "common/finite.h"

#define ACT_NONE 0
#define ACT_RELU 1
#define ACT_MISH 2
#define ACT_SELU 3
#define ACT_TANH 4
#define ACT_SILU 5
#define ACT_SIGMOID 6
#define ACT_SOFTPLUS 7
#define ACT_SQUARED_RELU 8

WF_FN float wf_relu(float x) {
    x = wf_finite_or_nan(x);
#if PTX >= 80 && !EMULATE
    asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(x));
    return x;
#else
    return x < 0.0f ? 0.0f : x;
#endif
}

WF_FN float wf_sigmoid(float x) {
    return wf_divide(1.0f, 1.0f + wf_exp(-wf_finite_or_nan(x)));
}

/* tanh(ln(1 + e)) = n / (n + 2) with n = e * (e + 2). Above 20 it is 1 in fp32. */
WF_FN float wf_mish(float x) {
    float e = wf_exp(x > 20.0f ? 20.0f : x), n = e * (e + 2.0f);
    return x * wf_divide(n, n + 2.0f);
}

WF_FN float wf_activate(uint kind, float x) {
    switch (kind) {
    case ACT_RELU: return wf_relu(x);
    case ACT_MISH: return wf_mish(x);
    case ACT_SELU:
        return 1.05070098f * (x > 0.0f ? x : 1.67326324f * wf_expm1(wf_finite_or_nan(x)));
    case ACT_TANH: return wf_tanh(wf_finite_or_nan(x));
    case ACT_SILU: return x * wf_sigmoid(x);
    case ACT_SIGMOID: return wf_sigmoid(x);
    case ACT_SOFTPLUS: return x > 20.0f ? x : log1p(wf_exp(wf_finite_or_nan(x)));
    case ACT_SQUARED_RELU: return wf_relu(x) * x;
    default: return x;
    }
}

WF_FN float2 wf_activate2(uint kind, float2 v) {
    return wf_float2(wf_activate(kind, v.x), wf_activate(kind, v.y));
}

#endif
