/* What the kernels for CPUs share. A group is one work-item, which is one thread's task, and all
 * arithmetic is on explicit vectors of neighbouring channels. These kernels are OpenCL only.
 *
 * Defines: VECTOR, the floats in a vector: 1, 4, 8 or 16. */
#ifndef WF_CPU_H
#define WF_CPU_H

#include "common/epilogue.h"
#include "common/pack_layout.h"
#include "common/vector.h"
#include "cpu/cpu_layout.h"

#if GROUP != 1 || PACK_PANEL % VECTOR != 0
#error "a group is one work-item, and a panel is whole vectors"
#endif

typedef wf_vector __attribute__((aligned(4))) wf_unaligned;

#define WF_CPU_KERNEL WF_KERNEL WF_VECTOR_HINT

#define wf_load_floats(p) (*(const WF_GLOBAL wf_unaligned *)(p))
#define wf_store_floats(p, v) (*(WF_GLOBAL wf_unaligned *)(p) = (v))
#if HALF
#define wf_load_values(p) WIDE(vload_half)(0, (const WF_GLOBAL half *)(p))
#define wf_store_values(p, v) WIDE(vstore_half)(v, 0, (WF_GLOBAL half *)(p))
#else
#define wf_load_values wf_load_floats
#define wf_store_values wf_store_floats
#endif

/* The weights of `column` and its neighbours; those of the next input are PACK_PANEL floats on. */
WF_FN const WF_GLOBAL float *wf_column_weights(const WF_GLOBAL float *weights, uint depth,
                                               uint column) {
    return weights + (size_t)(column - column % PACK_PANEL) * depth + column % PACK_PANEL;
}

/* As activation.h, on vectors. All but ReLU stay out of line, to be compiled once. */
static __attribute__((noinline)) wf_vector wf_activate_smooth(uint kind, wf_vector x) {
    bool selu = kind == ACT_SELU;
    if (selu || kind == ACT_ELU)
        return (selu ? 1.05070098f : 1.0f) *
               (x > 0.0f ? x : (selu ? 1.67326324f : 1.0f) * expm1(x));
    if (kind >= ACT_LEAKY_RELU)
        return x < 0.0f ? wf_leaky_slope(kind) * x : x;
    if (kind >= ACT_HARD_SIGMOID) {
        wf_vector u = kind == ACT_RELU6 ? x : x + 3.0f;
        u = u < 0.0f ? 0.0f : u > 6.0f ? 6.0f : u;
        return kind == ACT_RELU6 ? u : (kind == ACT_HARD_SWISH ? x : 1.0f) * u * (1.0f / 6);
    }
    if (kind == ACT_GELU) {
        wf_vector t = 1.0f / wf_tail_base(x), square = x * x;
        wf_vector tail = wf_tail_factor(t) * exp(square > 140.0f ? -70.0f : -0.5f * square);
        return (x < 0.0f ? 0.0f : x) - fabs(x) * tail;
    }
    if (kind == ACT_TANH)
        return tanh(x);
    if (kind == ACT_SILU || kind == ACT_SIGMOID || kind == ACT_GELU_TANH) {
        wf_vector u = kind == ACT_GELU_TANH ? wf_gelu_logit(x) : x;
        return (kind == ACT_SIGMOID ? 1.0f : x) / (1.0f + exp(u < -80.0f ? 80.0f : -u));
    }
    wf_vector e = exp(x > 20.0f ? 20.0f : x), n = e * (e + 2.0f);
    if (kind == ACT_MISH)
        return x * (n / (n + 2.0f));
    return x > 20.0f ? x : log1p(e);
}

WF_FN wf_vector wf_activate_vector(uint kind, wf_vector x) {
    x = wf_finite_or_nan(x);
    if (kind == ACT_RELU || kind == ACT_SQUARED_RELU)
        return x < 0.0f ? 0.0f : kind == ACT_RELU ? x : x * x;
    return kind == ACT_NONE ? x : wf_activate_smooth(kind, x);
}

#define EPILOGUE_PARAMETERS const WF_GLOBAL float *terms, EPILOGUE_TENSORS(wf_value, const)

/* The epilogue, on the channels from `first` to `end` of one point. */
WF_FN void wf_finish_row(const WF_GLOBAL float *values, uint position, uint point, uint first,
                         uint end, wf_cpu_epilogue epilogue, EPILOGUE_PARAMETERS) {
    uint row = position * epilogue.points + point;
    size_t start = (size_t)row * epilogue.stride;
    bool masked = wf_is_masked(mask, row);
    WF_NO_UNROLL
    for (size_t c = first; c < end; c += VECTOR) {
        wf_vector value = wf_load_floats(values + c) + wf_load_floats(terms + c);
        if (shift)
            value += wf_load_values(shift + (size_t)position * epilogue.stride + c);
        if (skip)
            value += wf_load_values(skip + start + c);
        if (epilogue.scale_bias) {
            if (sum)
                wf_store_values(sum + start + c, value);
            value = value * wf_load_floats(terms + epilogue.stride + c) +
                    wf_load_floats(terms + 2 * epilogue.stride + c);
        }
        value = masked ? (wf_vector)0.0f : wf_activate_vector(epilogue.act, value);
        wf_store_values(y + start + c, value);
    }
}

#endif
