/* Pointwise formulas in postfix notation, on views and constants alike. A word is a whole number,
 * one of the operands x, y and z, or a name from the table, which takes its operands off the stack.
 */
#include "onnx/translator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_STACK 8

typedef struct word {
    const char *name;
    wf_function function;
    wf_activation activation; /* if it is one, and then the function only gives its arity */
} word;

/* clang-format off */
#define FUNCTION(name, function) {name, WF_##function, WF_ACT_NONE}
#define ACTIVATION(name, activation) {name, WF_EXP, WF_ACT_##activation}
static const word words[] = {
    FUNCTION("+", ADD), FUNCTION("-", SUB), FUNCTION("*", MUL), FUNCTION("/", DIV),
    FUNCTION(">", GREATER), FUNCTION("=", EQUAL), FUNCTION("?", WHERE), FUNCTION("fmod", FMOD),
    FUNCTION("pow", POW), FUNCTION("max", MAXIMUM), FUNCTION("min", MINIMUM), FUNCTION("exp", EXP),
    FUNCTION("log", LOG), FUNCTION("sqrt", SQRT), FUNCTION("erf", ERF), FUNCTION("abs", ABS),
    FUNCTION("floor", FLOOR), FUNCTION("round", ROUND), FUNCTION("sin", SIN), FUNCTION("cos", COS),
    ACTIVATION("relu", RELU), ACTIVATION("mish", MISH), ACTIVATION("tanh", TANH),
    ACTIVATION("sigmoid", SIGMOID), ACTIVATION("softplus", SOFTPLUS), ACTIVATION("gelu", GELU),
    ACTIVATION("gelu_tanh", GELU_TANH), ACTIVATION("hard_swish", HARD_SWISH)};
/* clang-format on */

/* Whether the result's type is an integer or bool. */
static bool gives_whole(word w, onnx_value *const *in) {
    if (w.function == WF_GREATER || w.function == WF_EQUAL)
        return true;
    bool whole = w.function >= WF_ADD || w.function == WF_ABS;
    for (size_t i = w.function == WF_WHERE; i < wf_arity(w.function); i++)
        whole &= in[i]->whole;
    return whole;
}

/* ---- On constants ---- */

/* The stand-in for a dynamic batch is right in products and exact quotients only. */
static bool survives_batch(wf_function function, onnx_value *const *in, const double *numbers) {
    bool batch = false;
    for (size_t i = 0; i < wf_arity(function); i++)
        batch |= in[i]->whole && numbers[i] != 0 && fmod(numbers[i], ONNX_ANY_BATCH) == 0;
    switch (function) {
    case WF_MUL:
    case WF_WHERE: return true;
    case WF_EQUAL: return !batch || numbers[0] <= 0 || numbers[1] <= 0;
    case WF_DIV: return !batch || fmod(numbers[0], numbers[1]) == 0;
    default: return !batch;
    }
}

static onnx_value *fold(onnx_translator *t, word w, onnx_value *const *operands) {
    size_t arity = wf_arity(w.function);
    onnx_value *in[WF_MAX_ARITY];
    onnx_ints dims;
    if (!wf_onnx_joint_dims(t, operands, arity, &dims))
        return NULL;
    for (size_t i = 0; i < arity; i++)
        if (!(in[i] =
                  operands[i]->count == 1 ? operands[i] : wf_onnx_expanded(t, operands[i], &dims)))
            return NULL;
    onnx_value *y = wf_onnx_blank(t, gives_whole(w, in) ? ONNX_INTEGERS : ONNX_REALS, &dims);
    if (!y || !wf_onnx_visit(t, WF_MAX_ARITY * y->count))
        return NULL;
    for (size_t at = 0; at < y->count; at++) {
        double numbers[WF_MAX_ARITY] = {0};
        for (size_t i = 0; i < arity; i++)
            numbers[i] = wf_onnx_number(in[i], in[i]->count == 1 ? 0 : at);
        if (!survives_batch(w.function, in, numbers))
            return wf_onnx_refuse(t, "on the batch size");
        wf_onnx_set_number(y, at,
                           w.activation ? wf_activation_value(w.activation, numbers[0])
                                        : wf_function_value(w.function, numbers));
    }
    return y;
}

/* ---- On views ---- */

/* Part of a vector stays where it is, so that SE's gates are still a dense layer's. */
static onnx_value *activated(onnx_translator *t, wf_activation activation, onnx_value *x) {
    if (!wf_onnx_settle(t, wf_onnx_compact_channels(t, x)))
        return NULL;
    return wf_onnx_moved(t, x, wf_graph_activation(&t->graph, x->node, activation));
}

static bool is_number(const onnx_value *x, double number) {
    return wf_onnx_is_scalar(x) && wf_onnx_number(x, 0) == number;
}

static const char *power_by_products(const onnx_value *exponent) {
    static const struct {
        double exponent;
        const char *steps;
    } powers[] = {{1, "x"}, {2, "x x *"}, {3, "x x * x *"}, {0.5, "x sqrt"}, {-0.5, "1 x sqrt /"}};
    for (size_t i = 0; i < WF_COUNT(powers); i++)
        if (is_number(exponent, powers[i].exponent))
            return powers[i].steps;
    return NULL;
}

static onnx_value *sum_or_product(onnx_translator *t, bool sum, onnx_value *x, onnx_value *z) {
    if (!x || !z)
        return NULL;
    if (x->kind != ONNX_VIEW)
        return sum_or_product(t, sum, z, x);
    if (z->kind == ONNX_VIEW)
        return sum ? wf_onnx_add(t, x, z) : wf_onnx_multiply(t, x, z);
    return wf_onnx_affine(t, x, sum ? NULL : z, sum ? z : NULL);
}

/* An input's quotient must be exact, for the sake of a floor or a comparison. */
static onnx_value *quotient(onnx_translator *t, onnx_value *const *in) {
    onnx_value *x = in[0];
    if (x->whole && in[1]->whole)
        return wf_onnx_formula(t, ONNX_TRUNCATE, wf_onnx_function(t, WF_DIV, in), NULL, NULL);
    if (in[1]->kind == ONNX_VIEW || !wf_onnx_settle(t, x) ||
        !(wf_onnx_traits(t, x->node) & ONNX_LEARNT))
        return wf_onnx_function(t, WF_DIV, in);
    return sum_or_product(t, false, x,
                          wf_onnx_formula(t, "1 x /", wf_onnx_typed(t, in[1], false), NULL, NULL));
}

static onnx_value *compute(onnx_translator *t, word w, onnx_value *const *in) {
    if (w.activation)
        return activated(t, w.activation, in[0]);
    switch (w.function) {
    case WF_ADD:
    case WF_MUL: return sum_or_product(t, w.function == WF_ADD, in[0], in[1]);
    case WF_SUB:
        if (in[0]->kind != in[1]->kind)
            return wf_onnx_formula(t, "x y -1 * +", in[0], in[1], NULL);
        break;
    case WF_DIV: return quotient(t, in);
    case WF_POW:
        if (power_by_products(in[1]) && in[1]->dims.count <= in[0]->dims.count)
            return wf_onnx_formula(t, power_by_products(in[1]), in[0], NULL, NULL);
        break;
    case WF_MAXIMUM:
    case WF_MINIMUM:
        if (is_number(in[1], w.function == WF_MAXIMUM ? -INFINITY : INFINITY) && !in[1]->dims.count)
            return in[0];
        break;
    default: break;
    }
    return wf_onnx_function(t, w.function, in);
}

static onnx_value *apply(onnx_translator *t, word w, onnx_value *const *in) {
    bool constant = true, batch = false;
    for (size_t i = 0; i < wf_arity(w.function); i++) {
        if (!in[i])
            return NULL;
        constant &= wf_onnx_is_constant(in[i]);
        batch |= wf_onnx_holds_batch(in[i]);
    }
    if (constant)
        return fold(t, w, in);
    if (batch)
        return wf_onnx_refuse(t, "on the batch size");
    return wf_onnx_typed(t, compute(t, w, in), gives_whole(w, in));
}

static const word *find_word(const char *name, size_t length) {
    for (size_t i = 0; i < WF_COUNT(words); i++)
        if (strlen(words[i].name) == length && memcmp(words[i].name, name, length) == 0)
            return &words[i];
    return NULL;
}

onnx_value *wf_onnx_formula(onnx_translator *t, const char *steps, onnx_value *x, onnx_value *y,
                            onnx_value *z) {
    onnx_value *stack[MAX_STACK] = {0}, *operands[] = {x, y, z};
    for (size_t height = 0, length; *steps; steps += length + (steps[length] == ' '), height++) {
        length = strcspn(steps, " ");
        const word *w = find_word(steps, length);
        height -= w ? wf_arity(w->function) : 0;
        stack[height] = w ? apply(t, *w, stack + height)
                        : *steps >= 'x'
                            ? operands[*steps - 'x']
                            : wf_onnx_scalar(t, ONNX_INTEGERS, (double)strtol(steps, NULL, 10));
    }
    return stack[0];
}

onnx_value *wf_onnx_formula_with(onnx_translator *t, const char *steps, onnx_value *x, double y) {
    return wf_onnx_formula(t, steps, x, wf_onnx_scalar(t, ONNX_REALS, y), NULL);
}
