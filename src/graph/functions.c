#include "graph/functions.h"

#include <math.h>

#define SELU_SCALE 1.05070098
#define SELU_ALPHA 1.67326324
#define ROOT_OF_2_OVER_PI 0.7978845608028654

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

/* ln(1 + e^x), in a form whose exponential cannot overflow. */
static double softplus(double x) {
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

static double relu6(double x) {
    return x < 0 ? 0 : x > 6 ? 6 : x;
}

double wf_activation_value(wf_activation activation, double x) {
    switch (activation) {
    case WF_ACT_NONE: return x;
    case WF_ACT_RELU: return x < 0 ? 0 : x;
    case WF_ACT_MISH: return x * tanh(softplus(x));
    case WF_ACT_SELU: return SELU_SCALE * (x > 0 ? x : SELU_ALPHA * expm1(x));
    case WF_ACT_TANH: return tanh(x);
    case WF_ACT_SILU: return x * sigmoid(x);
    case WF_ACT_SIGMOID: return sigmoid(x);
    case WF_ACT_SOFTPLUS: return softplus(x);
    case WF_ACT_SQUARED_RELU: return x < 0 ? 0 : x * x;
    case WF_ACT_GELU: return x * erfc(-x / sqrt(2)) / 2;
    case WF_ACT_GELU_TANH:
        return x * (1 + tanh(ROOT_OF_2_OVER_PI * x * (1 + 0.044715 * x * x))) / 2;
    case WF_ACT_HARD_SIGMOID: return relu6(x + 3) / 6;
    case WF_ACT_HARD_SWISH: return x * relu6(x + 3) / 6;
    case WF_ACT_RELU6: return relu6(x);
    case WF_ACT_ELU: return x > 0 ? x : expm1(x);
    case WF_ACT_LEAKY_RELU: break;
    }
    return x < 0 ? x * (activation - WF_ACT_LEAKY_RELU) / WF_ACT_LEAKY_RELU : x;
}

double wf_function_value(wf_function function, const double operands[WF_MAX_ARITY]) {
    double x = operands[0], y = operands[1];
    switch (function) {
    case WF_EXP: return exp(x);
    case WF_LOG: return log(x);
    case WF_SQRT: return sqrt(x);
    case WF_ERF: return erf(x);
    case WF_ABS: return fabs(x);
    case WF_FLOOR: return floor(x);
    case WF_ROUND: return x - remainder(x, 1);
    case WF_SIN: return sin(x);
    case WF_COS: return cos(x);
    case WF_ADD: return x + y;
    case WF_SUB: return x - y;
    case WF_MUL: return x * y;
    case WF_DIV: return x / y;
    case WF_FMOD: return fmod(x, y);
    case WF_POW: return pow(x, y);
    case WF_MAXIMUM: return x > y || isnan(x) ? x : y;
    case WF_MINIMUM: return x < y || isnan(x) ? x : y;
    case WF_GREATER: return x > y;
    case WF_EQUAL: return x == y;
    case WF_WHERE: break;
    }
    return x != 0 ? y : operands[2];
}
