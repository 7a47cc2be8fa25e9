/* The functions that nodes apply to each value, and what they give in double precision. */
#pragma once

/* activation.h uses the same numbers. */
typedef enum wf_activation {
    WF_ACT_NONE = 0,
    WF_ACT_RELU = 1,
    WF_ACT_MISH = 2,
    WF_ACT_SELU = 3,
    WF_ACT_TANH = 4,
    WF_ACT_SILU = 5,
    WF_ACT_SIGMOID = 6,
    WF_ACT_SOFTPLUS = 7,
    WF_ACT_SQUARED_RELU = 8,
    WF_ACT_GELU = 9,
    WF_ACT_GELU_TANH = 10,
    WF_ACT_HARD_SIGMOID = 11, /* x / 6 + 1 / 2, kept between 0 and 1 */
    WF_ACT_HARD_SWISH = 12,
    WF_ACT_RELU6 = 13,
    WF_ACT_ELU = 14,
    WF_ACT_LEAKY_RELU = 1 << 28 /* and all up to twice this; see wf_leaky_relu */
} wf_activation;
#define WF_ACT_LAST WF_ACT_ELU /* of those that have one number */

/* A leaky ReLU carries its slope, from 0 to below 1, in its number. So it goes wherever any other
 * activation does: in a define, an argument or a table. */
static inline wf_activation wf_leaky_relu(double slope) {
    return (wf_activation)(WF_ACT_LEAKY_RELU + (int)(slope * WF_ACT_LEAKY_RELU));
}

/* Of x, y and z. formula.cl uses the same numbers. */
typedef enum wf_function {
    WF_EXP,
    WF_LOG,
    WF_SQRT,
    WF_ERF,
    WF_ABS,
    WF_FLOOR,
    WF_ROUND, /* a tie goes to the even number */
    WF_SIN,
    WF_COS,
    WF_ADD,
    WF_SUB,
    WF_MUL,
    WF_DIV,
    WF_FMOD,
    WF_POW,
    WF_MAXIMUM, /* NaN if either is */
    WF_MINIMUM,
    WF_GREATER, /* 1 or 0 */
    WF_EQUAL,
    WF_WHERE /* y if x is not 0, else z */
} wf_function;
#define WF_MAX_ARITY 3

static inline unsigned wf_arity(wf_function function) {
    return function < WF_ADD ? 1 : function < WF_WHERE ? 2 : 3;
}

/* NaN comes out as NaN, so that a comparison of results cannot pass by losing it. */
double wf_activation_value(wf_activation activation, double x);

double wf_function_value(wf_function function, const double operands[WF_MAX_ARITY]);
