/* The operators that work element by element, each as a formula. */
#include "onnx/operators.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define PLACES 3 /* x, y and z */

typedef enum form {
    PLAIN,    /* the result has the type of the first input */
    TYPED,    /* the formula gives the type */
    VARIADIC, /* the formula joins each input with the result so far */
    MEAN      /* the same, and then divides */
} form;

/* The attributes stand, in their order, for y and z where those are no inputs. */
typedef struct pointwise {
    onnx_operator kind;
    const char *steps;
    float defaults[PLACES - 1];
} pointwise;

#define ROW(name, form, inputs, steps, attributes, ...)                                            \
    {                                                                                              \
        {name, wf_onnx_pointwise, form, inputs, attributes}, steps, {                              \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define UNARY(name, steps) ROW(name, PLAIN, 1, steps, "", 0)
#define BINARY(name, form, steps) ROW(name, form, 2, steps, "", 0)

#define BELOW_ZERO(steps) "x 0 > x " steps " ?"
#define ELU BELOW_ZERO("x 0 min exp 1 - y *")

static const pointwise table[] = {
    UNARY("Abs", "x abs"),
    UNARY("Acosh", "x x x * 1 - sqrt + log"),
    BINARY("Add", PLAIN, "x y +"),
    BINARY("And", PLAIN, "x y min"),
    UNARY("Asinh", "x abs x x * 1 + sqrt + log 0 x > -1 1 ? *"),
    UNARY("Atanh", "1 x + 1 x - / log 2 /"),
    UNARY("Ceil", "0 0 x - floor -"),
    ROW("Celu", PLAIN, 1, BELOW_ZERO("x 0 min y / exp 1 - y *"), "alpha", 1),
    ROW("Clip", PLAIN, 1, "x y max z min", "min max", -INFINITY, INFINITY),
    UNARY("Cos", "x cos"),
    UNARY("Cosh", "x exp 0 x - exp + 2 /"),
    BINARY("Div", PLAIN, "x y /"),
    ROW("Elu", PLAIN, 1, ELU, "alpha", 1),
    BINARY("Equal", TYPED, "x y ="),
    UNARY("Erf", "x erf"),
    UNARY("Exp", "x exp"),
    UNARY("Expm1", "x 2 / tanh x exp 1 + *"),
    UNARY("Floor", "x floor"),
    ROW("Gelu", PLAIN, 1, "x gelu", "approximate", 0),
    BINARY("Greater", TYPED, "x y >"),
    BINARY("GreaterOrEqual", TYPED, "1 y x > -"),
    ROW("HardSigmoid", PLAIN, 1, "x y * z + 0 max 1 min", "alpha beta", 0.2f, 0.5f),
    UNARY("HardSwish", "x hard_swish"),
    ROW("IsInf", TYPED, 1, "1 y x abs > -", "bound detect_negative=1 detect_positive=1",
        WF_LARGEST_FILL),
    ROW("IsNaN", TYPED, 1, "1 x x = -", "", 0),
    ROW("LeakyRelu", PLAIN, 1, BELOW_ZERO("x y *"), "alpha", 0.01f),
    BINARY("Less", TYPED, "y x >"),
    BINARY("LessOrEqual", TYPED, "1 x y > -"),
    UNARY("Log", "x log"),
    UNARY("Log1p", "x 1 + log"),
    ROW("Max", VARIADIC, 1, "x y max", "", 0),
    ROW("Mean", MEAN, 1, "x y +", "", 0),
    ROW("Min", VARIADIC, 1, "x y min", "", 0),
    UNARY("Mish", "x mish"),
    ROW("Mod", PLAIN, 2, "x y fmod y + y fmod", "fmod", 0),
    BINARY("Mul", PLAIN, "x y *"),
    UNARY("Neg", "x -1 *"),
    UNARY("Not", "1 x -"),
    BINARY("Or", PLAIN, "x y max"),
    BINARY("PRelu", PLAIN, BELOW_ZERO("x y *")),
    BINARY("Pow", PLAIN, "x y pow"),
    UNARY("Reciprocal", "1 x /"),
    UNARY("Relu", "x relu"),
    UNARY("Round", "x round"),
    ROW("Selu", PLAIN, 1, ELU " z *", "alpha gamma", 1.67326319f, 1.05070102f),
    ROW("Shrink", PLAIN, 1, "x abs z > x 0 > x y - x y + ? 0 ?", "bias lambd", 0, 0.5f),
    UNARY("Sigmoid", "x sigmoid"),
    UNARY("Sign", "x 0 > 0 x > -"),
    UNARY("Sin", "x sin"),
    UNARY("Sinh", "x exp 0 x - exp + 2 / x tanh *"),
    UNARY("Softplus", "x softplus"),
    UNARY("Softsign", "x x abs 1 + /"),
    UNARY("Sqrt", "x sqrt"),
    BINARY("Sub", PLAIN, "x y -"),
    ROW("Sum", VARIADIC, 1, "x y +", "", 0),
    ROW("Swish", PLAIN, 1, "x x y * sigmoid *", "alpha", 1),
    UNARY("Tan", "x sin x cos /"),
    UNARY("Tanh", "x tanh"),
    ROW("ThresholdedRelu", PLAIN, 1, "x y > x 0 ?", "alpha", 1),
    ROW("Where", TYPED, 3, "x y z ?", "", 0),
    BINARY("Xor", PLAIN, "x y - abs"),
    BINARY(ONNX_ORT "BiasGelu", PLAIN, "x y + gelu"),
    ROW(ONNX_ORT "FastGelu", PLAIN, 1, "x y + gelu_tanh", "bias", 0),
    UNARY(ONNX_ORT "Gelu", "x gelu"),
    ROW(ONNX_ORT "QuickGelu", PLAIN, 1, "x x y * sigmoid *", "alpha", 1.702f),
};

const onnx_operator *wf_onnx_pointwise_operator(onnx_string name) {
    for (size_t i = 0; i < WF_COUNT(table); i++)
        if (wf_onnx_is(name, table[i].kind.name))
            return &table[i].kind;
    return NULL;
}

static bool is(const pointwise *row, const char *name) {
    return strcmp(row->kind.name, name) == 0;
}

static const char *steps_of(const onnx_translator *t, const pointwise *row) {
    if (is(row, "Gelu") && wf_onnx_is(wf_onnx_string(t, "approximate"), "tanh"))
        return "x gelu_tanh";
    return is(row, "Mod") && wf_onnx_int(t, "fmod", 0) ? "x y fmod" : row->steps;
}

/* Operand `place`, for an operator that has no input there. NULL if it has no attribute either. */
static onnx_value *parameter(onnx_translator *t, const pointwise *row, uint32_t place) {
    const char *names = row->kind.attributes;
    names += place == 2 ? strcspn(names, " ") : 0;
    char name[16];
    if (sscanf(names, "%15s", name) != 1 || !strchr(row->steps, place == 1 ? 'y' : 'z'))
        return NULL;
    return wf_onnx_scalar(t, ONNX_REALS, wf_onnx_float(t, name, row->defaults[place - 1]));
}

static onnx_value *joined(onnx_translator *t, const pointwise *row) {
    onnx_value *y = wf_onnx_input(t, 0);
    for (uint32_t i = 1; i < t->node->input_count; i++)
        y = wf_onnx_formula(t, row->steps, y, wf_onnx_input(t, i), NULL);
    return row->kind.variant == MEAN ? wf_onnx_formula_with(t, "x y /", y, t->node->input_count)
                                     : y;
}

onnx_value *wf_onnx_pointwise(onnx_translator *t) {
    const pointwise *row = (const pointwise *)t->node->kind;
    onnx_value *in[PLACES] = {t->node->inputs[0]}, *y;
    for (uint32_t i = 1; i < PLACES; i++)
        in[i] = wf_onnx_input(t, i) ? wf_onnx_input(t, i) : parameter(t, row, i);
    bool has_optional = is(row, "Clip") || is(row, ONNX_ORT "FastGelu");
    if (row->kind.variant >= VARIADIC)
        y = joined(t, row);
    else if (t->node->input_count > (has_optional ? PLACES : row->kind.inputs))
        return wf_onnx_refuse(t, "with %u inputs", t->node->input_count);
    else if (is(row, "IsNaN") && in[0]->node != WF_NO_NODE &&
             t->graph.nodes[in[0]->node].op == WF_OP_SOFTMAX)
        return wf_onnx_typed(t, wf_onnx_all_masked(t, in[0]), true);
    else
        y = wf_onnx_formula(t, steps_of(t, row), in[0], in[1], in[2]);
    if (!y)
        return NULL;
    /* PRelu's slope is a weight, on whose value the passes must not depend. */
    return wf_onnx_typed(t, is(row, "PRelu") ? y : wf_onnx_recognise(t, y),
                         row->kind.variant == TYPED ? y->whole : in[0]->whole);
}

onnx_value *wf_onnx_fused_activation(onnx_translator *t, onnx_value *x) {
    onnx_string name = wf_onnx_string(t, "activation");
    const pointwise *row = (const pointwise *)wf_onnx_pointwise_operator(name);
    if (!name.size)
        return x;
    if (!row || row->kind.variant != PLAIN || row->kind.inputs != 1)
        return wf_onnx_refuse(t, "with activation=%.*s", ONNX_SHOW(name));
    float numbers[] = {wf_onnx_float(t, "activation_alpha", row->defaults[0]),
                       wf_onnx_float(t, is(row, "Selu") ? "activation_gamma" : "activation_beta",
                                     row->defaults[1])};
    onnx_numbers list = {.rest = wf_onnx_attribute(t, "activation_params"),
                         .field = ONNX_ATTRIBUTE_FLOATS,
                         .wire = WF_PB_FIXED32};
    uint64_t bits;
    for (size_t i = 0; i < WF_COUNT(numbers) && wf_onnx_next_number(&list, &bits); i++)
        memcpy(&numbers[i], &(uint32_t){(uint32_t)bits}, sizeof *numbers);
    return wf_onnx_recognise(t, wf_onnx_formula(t, row->steps, x,
                                                wf_onnx_scalar(t, ONNX_REALS, numbers[0]),
                                                wf_onnx_scalar(t, ONNX_REALS, numbers[1])));
}
