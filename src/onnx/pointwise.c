/* Operators that work element by element.
 *
 * Exporters spell one activation in many ways: Mish may be one node, or Softplus, Tanh and Mul, or
 * nine nodes with Exp or Where. So activations are known by what they compute. A value that depends
 * on one earlier value alone keeps its curve, which is the function between the two at a few
 * arguments. Once a curve is that of an activation, the activation replaces the whole chain.
 *
 * A few arguments cannot rule out a narrow feature between them, such as that of x == 1. So a curve
 * may have one kink at most, and is smooth on both sides of it. */
#include "onnx/operators.h"

#include <math.h>
#include <string.h>

#define MAX_OPERANDS 3
#define MAX_CURVES 6
#define MANY_KINKS 2
#define SELU_ALPHA 1.67326319f
#define SELU_GAMMA 1.05070102f

/* The first is 0 and the last is the largest. */
static const double probes[] = {0,    1e-7, -1e-7, 1e-5, -1e-5, 1e-3, -1e-3, 0.01, -0.01, 0.1,
                                -0.1, 0.3,  -0.3,  0.7,  -0.7,  1.5,  -1.5,  3.1,  -3.1,  6.5,
                                -6.5, 15,   -15,   30,   -30,   300,  -300,  -1e9, 1e9};
#define PROBES WF_COUNT(probes)

typedef struct curve {
    onnx_value *origin;
    uint32_t kinks;
    double at[PROBES];
} curve;

/* From the nearest origin to the farthest. */
typedef struct onnx_curves {
    uint32_t count;
    uint32_t rank; /* the highest of any constant on the way */
    curve at[MAX_CURVES];
} onnx_curves;

/* An operator's attributes stand in for the operands that it lacks. */
typedef struct call {
    onnx_function function;
    onnx_value *operands[MAX_OPERANDS];
    double defaults[MAX_OPERANDS];
} call;

static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double evaluate(onnx_function function, const double operands[MAX_OPERANDS]) {
    double x = operands[0], y = operands[1], z = operands[2];
    switch (function) {
    case ONNX_ADD: return x + y;
    case ONNX_SUB: return x - y;
    case ONNX_MUL: return x * y;
    case ONNX_DIV: return x / y;
    case ONNX_NEG: return -x;
    case ONNX_RELU: return x < 0 ? 0 : x;
    case ONNX_MISH: return x * tanh(softplus(x));
    case ONNX_ELU:
    case ONNX_SELU: return z * (x > 0 ? x : y * expm1(x));
    case ONNX_SIGMOID: return 1 / (1 + exp(-x));
    case ONNX_SOFTPLUS: return softplus(x);
    case ONNX_TANH: return tanh(x);
    case ONNX_CLIP: return fmin(fmax(x, y), z);
    case ONNX_EQUAL: return x == y;
    case ONNX_EXP: return exp(x);
    case ONNX_GREATER: return x > y;
    case ONNX_LESS: return x < y;
    case ONNX_LOG: return log(x);
    case ONNX_MAX: return fmax(fmax(x, y), z);
    case ONNX_MIN: return fmin(fmin(x, y), z);
    case ONNX_MOD: return x - y * floor(x / y);
    case ONNX_POW: return pow(x, y);
    case ONNX_RECIPROCAL: return 1 / x;
    case ONNX_SQRT: return sqrt(x);
    case ONNX_WHERE: return x != 0 ? y : z;
    }
    return NAN;
}

static double activate(wf_activation activation, double x) {
    static const onnx_function functions[] = {
        [WF_ACT_RELU] = ONNX_RELU,        [WF_ACT_MISH] = ONNX_MISH,
        [WF_ACT_SELU] = ONNX_SELU,        [WF_ACT_TANH] = ONNX_TANH,
        [WF_ACT_SILU] = ONNX_SIGMOID,     [WF_ACT_SIGMOID] = ONNX_SIGMOID,
        [WF_ACT_SOFTPLUS] = ONNX_SOFTPLUS};
    double y = evaluate(functions[activation], (double[]){x, SELU_ALPHA, SELU_GAMMA});
    return activation == WF_ACT_SILU ? x * y : y;
}

static call current_call(const onnx_translator *t) {
    call c = {.function = t->node->kind->variant, .defaults = {0, NAN, NAN}};
    bool selu = c.function == ONNX_SELU;
    if (selu || c.function == ONNX_ELU) {
        c.defaults[1] = wf_onnx_float(t, "alpha", selu ? SELU_ALPHA : 1);
        c.defaults[2] = wf_onnx_float(t, "gamma", selu ? SELU_GAMMA : 1);
    } else if (c.function == ONNX_CLIP) {
        c.defaults[1] = wf_onnx_float(t, "min", -INFINITY);
        c.defaults[2] = wf_onnx_float(t, "max", INFINITY);
    }
    for (uint32_t i = 0; i < MAX_OPERANDS; i++)
        c.operands[i] = wf_onnx_input(t, i);
    return c;
}

/* ---- On constants ---- */

static onnx_kind folded_kind(const call *c) {
    if (c->function == ONNX_EQUAL || c->function == ONNX_GREATER || c->function == ONNX_LESS)
        return ONNX_INTEGERS;
    return c->operands[c->function == ONNX_WHERE]->kind;
}

/* The stand-in for a dynamic batch is right in products and exact quotients only. */
static bool survives_batch(const call *c, const double operands[MAX_OPERANDS]) {
    bool batch = false;
    for (int i = 0; i < MAX_OPERANDS; i++)
        batch |= c->operands[i] && c->operands[i]->kind == ONNX_INTEGERS && operands[i] != 0 &&
                 fmod(operands[i], ONNX_ANY_BATCH) == 0;
    switch (c->function) {
    case ONNX_MUL:
    case ONNX_WHERE: return true;
    case ONNX_EQUAL: return !batch || operands[0] <= 0 || operands[1] <= 0;
    case ONNX_DIV: return !batch || fmod(operands[0], operands[1]) == 0;
    default: return !batch;
    }
}

static onnx_value *fold(onnx_translator *t, call c) {
    onnx_ints dims = {0};
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (c.operands[i] && !wf_onnx_broadcast_dims(t, c.operands[i], &dims))
            return NULL;
    for (int i = 0; i < MAX_OPERANDS; i++)
        c.operands[i] = wf_onnx_expanded(t, c.operands[i], &dims);
    onnx_value *y = wf_onnx_failed(t) ? NULL : wf_onnx_blank(t, folded_kind(&c), &dims);
    if (y && !wf_onnx_visit(t, MAX_OPERANDS * y->count))
        return NULL;
    for (size_t at = 0; y && at < y->count; at++) {
        double operands[MAX_OPERANDS];
        for (int i = 0; i < MAX_OPERANDS; i++)
            operands[i] = c.operands[i] ? wf_onnx_number(c.operands[i], at) : c.defaults[i];
        if (!survives_batch(&c, operands))
            return wf_onnx_refuse(t, "on the batch size");
        wf_onnx_set_number(y, at, evaluate(c.function, operands));
    }
    return y;
}

/* ---- Curves ---- */

static bool is_finished(const onnx_value *value) {
    return value->kind == ONNX_VIEW || value->kind == ONNX_LOST;
}

/* The operand as a function of `origin`, if it is one. */
static bool trace(const call *c, int operand, const onnx_value *origin, curve *out) {
    const onnx_value *value = c->operands[operand];
    *out = (curve){0};
    if (!value || (wf_onnx_is_constant(value) && value->count == 1)) {
        for (size_t i = 0; i < PROBES; i++)
            out->at[i] = value ? wf_onnx_number(value, 0) : c->defaults[operand];
        return true;
    }
    if (value == origin) {
        memcpy(out->at, probes, sizeof probes);
        return true;
    }
    for (uint32_t i = 0; value->curves && i < value->curves->count; i++)
        if (value->curves->at[i].origin == origin)
            *out = value->curves->at[i];
    return out->origin != NULL;
}

/* Whether every operand is `origin` itself or a constant. */
static bool is_direct(const call *c, const onnx_value *origin) {
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (c->operands[i] && c->operands[i] != origin && !wf_onnx_is_constant(c->operands[i]))
            return false;
    return true;
}

static uint32_t added_kinks(const call *c, const onnx_value *origin) {
    switch (c->function) {
    case ONNX_EQUAL:
    case ONNX_MOD: return MANY_KINKS;
    case ONNX_CLIP:
    case ONNX_ELU:
    case ONNX_GREATER:
    case ONNX_LESS:
    case ONNX_MAX:
    case ONNX_MIN:
    case ONNX_RELU:
    case ONNX_SELU: return is_direct(c, origin) ? 1 : MANY_KINKS;
    default: return 0;
    }
}

static void add_curve(const call *c, onnx_value *origin, onnx_curves *curves) {
    curve traces[MAX_OPERANDS], sum = {.origin = origin, .kinks = added_kinks(c, origin)};
    for (int i = 0; i < MAX_OPERANDS; i++) {
        if (!trace(c, i, origin, &traces[i]))
            return;
        sum.kinks += traces[i].kinks;
    }
    for (size_t i = 0; i < PROBES; i++)
        sum.at[i] =
            evaluate(c->function, (double[]){traces[0].at[i], traces[1].at[i], traces[2].at[i]});
    if (sum.kinks < MANY_KINKS && curves->count < MAX_CURVES)
        curves->at[curves->count++] = sum;
}

/* The result's curves: one for each origin that all the operands share. */
static const onnx_curves *find_curves(onnx_translator *t, const call *c, onnx_value *variable) {
    onnx_curves found = {0};
    if (is_finished(variable))
        add_curve(c, variable, &found);
    for (uint32_t i = 0; variable->curves && i < variable->curves->count; i++)
        add_curve(c, variable->curves->at[i].origin, &found);
    for (int i = 0; i < MAX_OPERANDS; i++) {
        const onnx_value *operand = c->operands[i];
        if (operand)
            found.rank = wf_max(found.rank, operand->dims.count);
        if (operand && operand->curves)
            found.rank = wf_max(found.rank, operand->curves->rank);
    }
    onnx_curves *kept = found.count ? wf_onnx_allocate(t, 1, sizeof *kept) : NULL;
    if (kept)
        *kept = found;
    return kept;
}

/* With WF_ACT_NONE, whether it is the line of this slope. The margin is for constants in fp32. */
static bool follows(const curve *f, wf_activation activation, double slope) {
    for (size_t i = 0; i < PROBES; i++) {
        double expected =
            activation ? activate(activation, probes[i]) : f->at[0] + slope * probes[i];
        if (!(fabs(f->at[i] - expected) <= 1e-6 * fabs(expected) + 1e-8) || !isfinite(expected))
            return false;
    }
    return true;
}

static onnx_value *recognise(onnx_translator *t, const call *c, const curve *f, uint32_t rank) {
    double slope = (f->at[PROBES - 1] - f->at[0]) / probes[PROBES - 1];
    /* A line is taken from one step of arithmetic only: anything can be flat at the probes. */
    bool may_be_line = c->function <= ONNX_NEG && is_direct(c, f->origin);
    wf_activation activation = may_be_line ? WF_ACT_NONE : WF_ACT_RELU;
    while (!follows(f, activation, slope))
        if (activation++ == WF_ACT_SOFTPLUS)
            return NULL;
    onnx_value *x = f->origin;
    if (x->kind == ONNX_LOST)
        return wf_onnx_lost(t, ONNX_LOST);
    if (rank > x->dims.count)
        return NULL;
    if (activation == WF_ACT_NONE)
        return slope == 1 && f->at[0] == 0 ? x : wf_onnx_scaled(t, x, slope, f->at[0]);
    if (!wf_onnx_settle(t, x))
        return NULL;
    return wf_onnx_moved(t, x, wf_graph_activation(&t->graph, x->node, activation));
}

/* ---- On views ---- */

static onnx_value *negated(onnx_translator *t, onnx_value *x) {
    return x->kind == ONNX_VIEW ? wf_onnx_scaled(t, x, -1, 0)
                                : fold(t, (call){.function = ONNX_NEG, .operands = {x}});
}

/* ONNX_ADD to ONNX_DIV, on views and constants. */
static onnx_value *combine(onnx_translator *t, onnx_function function, onnx_value *x,
                           onnx_value *z) {
    if (function == ONNX_SUB)
        z = negated(t, z);
    else if (function == ONNX_DIV)
        z = fold(t, (call){.function = ONNX_RECIPROCAL, .operands = {z}});
    if (!z)
        return NULL;
    bool sum = function == ONNX_ADD || function == ONNX_SUB;
    if (x->kind == ONNX_VIEW && z->kind == ONNX_VIEW)
        return sum ? wf_onnx_add(t, x, z) : wf_onnx_multiply(t, x, z);
    onnx_value *view = x->kind == ONNX_VIEW ? x : z, *constant = view == x ? z : x;
    return wf_onnx_affine(t, view, sum ? NULL : constant, sum ? constant : NULL);
}

static bool is_arithmetic(const call *c) {
    return c->function < ONNX_DIV ||
           (c->function == ONNX_DIV && c->operands[1]->kind == ONNX_REALS);
}

static bool has_operand(const call *c, onnx_kind kind) {
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (c->operands[i] && c->operands[i]->kind == kind)
            return true;
    return false;
}

/* For a result that is no activation. */
static onnx_value *compute(onnx_translator *t, const call *c, bool has_curves) {
    bool unfinished = has_operand(c, ONNX_UNFINISHED), lost = has_operand(c, ONNX_LOST);
    if (is_arithmetic(c) && !unfinished)
        return lost ? wf_onnx_lost(t, ONNX_LOST)
                    : combine(t, c->function, c->operands[0], c->operands[1]);
    if (has_curves)
        return wf_onnx_lost(t, ONNX_UNFINISHED);
    if (c->function >= ONNX_FIRST_PARTIAL)
        return wf_onnx_refuse(t, "%s", "");
    return unfinished ? wf_onnx_spelt_layer_norm(t) : wf_onnx_refuse(t, "with these operands");
}

onnx_value *wf_onnx_pointwise(onnx_translator *t) {
    call c = current_call(t);
    bool variadic = c.function == ONNX_CLIP || c.function == ONNX_MAX || c.function == ONNX_MIN;
    if (t->node->input_count > (variadic ? MAX_OPERANDS : t->node->kind->inputs))
        return wf_onnx_refuse(t, "with %u inputs", t->node->input_count);
    if (has_operand(&c, ONNX_LOST_CONSTANT) || has_operand(&c, ONNX_SPARE) ||
        has_operand(&c, ONNX_SEQUENCE))
        return NULL;
    onnx_value *variable = NULL;
    for (int i = 0; i < MAX_OPERANDS && !variable; i++)
        if (c.operands[i] && !wf_onnx_is_constant(c.operands[i]))
            variable = c.operands[i];
    if (!variable)
        return fold(t, c);

    const onnx_curves *curves = find_curves(t, &c, variable);
    onnx_value *y = NULL;
    for (uint32_t i = 0; curves && i < curves->count && !y; i++)
        y = recognise(t, &c, &curves->at[i], curves->rank);
    y = y ? y : compute(t, &c, curves != NULL);
    if (y && y->producer == t->node)
        y->curves = curves;
    return y;
}
