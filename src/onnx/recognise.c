/* Finds the activations and norms that a file spells out. That is only a speed-up: what is not
 * found runs as a formula.
 *
 * Exporters spell one function in many ways: Mish may be Softplus, Tanh and Mul, or nine nodes with
 * Exp or Where. So they are known by what they compute. A chain of steps that all follow from one
 * origin is evaluated at many arguments, and compared with each candidate.
 *
 * Arguments cannot rule out a narrow feature between them. So a chain has no large constants, its
 * only kinks and jumps are where two straight lines cross, and the arguments crowd in, at every
 * scale, on those places and on the zero of each line. */
#include "onnx/translator.h"

#include <math.h>

#define MAX_STEPS 24
#define MAX_NODES (WF_MAX_ARITY * MAX_STEPS + 1)
#define MAX_ANCHORS 16
#define LARGEST_CONSTANT 32 /* a guarded softplus has 20 */
#define MARGIN 1e-6         /* for constants in fp32 */

typedef struct chain {
    onnx_translator *t;
    wf_node_id ids[MAX_NODES]; /* descending: the steps, and then what they read */
    size_t steps, count;
} chain;

static const wf_node *node_at(const chain *c, size_t place) {
    return &c->t->graph.nodes[c->ids[place]];
}

static size_t place_of(const chain *c, wf_node_id id) {
    size_t place = 0;
    while (place < c->count && c->ids[place] > id)
        place++;
    return place;
}

/* NaN unless the node is one number. */
static double number_of(const chain *c, wf_node_id id) {
    const wf_node *node = &c->t->graph.nodes[id];
    return node->op == WF_OP_CONSTANT && node->weights.count == 1 ? node->weights.data[0] : NAN;
}

bool wf_onnx_is_uniform(const wf_node *node) {
    bool uniform = node->op == WF_OP_SCALE_BIAS;
    for (size_t i = 1; uniform && i < node->bias.count; i++)
        uniform = node->weights.data[i] == node->weights.data[0] &&
                  node->bias.data[i] == node->bias.data[0];
    return uniform;
}

static wf_function function_of(const wf_node *node) {
    return node->op == WF_OP_ADD ? WF_ADD : node->op == WF_OP_MUL ? WF_MUL : node->function;
}

static bool is_step(const wf_node *node) {
    wf_function f = node->function;
    if (node->op == WF_OP_FUNCTION)
        return (f < WF_FLOOR || f > WF_COS) && f != WF_FMOD && f != WF_EQUAL && f != WF_POW;
    if (node->op == WF_OP_STATISTIC)
        return node->groups == 1 && !node->whole_board &&
               (node->statistic <= WF_MEAN || node->statistic == WF_ROOT_MEAN_SQUARE);
    return node->op == WF_OP_ACTIVATION || node->op == WF_OP_ADD || node->op == WF_OP_MUL ||
           wf_onnx_is_uniform(node);
}

/* Makes a step of the latest node that the chain reads, if that can be one. */
static bool extend(chain *c) {
    if (c->steps == MAX_STEPS || c->steps == c->count || !is_step(node_at(c, c->steps)))
        return false;
    const wf_node *node = node_at(c, c->steps++);
    for (size_t i = 0; i < WF_MAX_ARITY && node->in[i] != WF_NO_NODE; i++) {
        size_t place = place_of(c, node->in[i]);
        if (!isnan(number_of(c, node->in[i])) || (place < c->count && c->ids[place] == node->in[i]))
            continue;
        for (size_t later = c->count++; later > place; later--)
            c->ids[later] = c->ids[later - 1];
        c->ids[place] = node->in[i];
    }
    return true;
}

static double step_value(const chain *c, const wf_node *node, const double *values, size_t width,
                         size_t channel) {
    double in[WF_MAX_ARITY] = {0};
    for (size_t i = 0; i < WF_MAX_ARITY && node->in[i] != WF_NO_NODE; i++) {
        in[i] = number_of(c, node->in[i]);
        in[i] = isnan(in[i]) ? values[place_of(c, node->in[i]) * width + channel] : in[i];
    }
    if (node->op == WF_OP_ACTIVATION)
        return wf_activation_value(node->activation, in[0]);
    if (node->op == WF_OP_SCALE_BIAS)
        return node->weights.data[0] * in[0] + node->bias.data[0];
    return wf_function_value(function_of(node), in);
}

static double statistic_value(wf_statistic statistic, const double *x, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += statistic == WF_ROOT_MEAN_SQUARE ? x[i] * x[i] : x[i];
    sum /= statistic == WF_SUM ? 1 : (double)count;
    return statistic == WF_ROOT_MEAN_SQUARE ? sqrt(sum) : sum;
}

/* `values` has `width` channels for each node, the origin's last. The result comes first. */
static void evaluate(const chain *c, double *values, size_t width) {
    for (size_t place = c->steps; place-- > 0;) {
        const wf_node *node = node_at(c, place);
        double *y = values + place * width;
        if (node->op == WF_OP_STATISTIC)
            y[0] = statistic_value(node->statistic, values + place_of(c, node->in[0]) * width,
                                   wf_onnx_shape(c->t, node->in[0]).channels);
        for (size_t i = node->op == WF_OP_STATISTIC; i < width; i++)
            y[i] = node->op == WF_OP_STATISTIC ? y[0] : step_value(c, node, values, width, i);
    }
}

/* ---- Activations ---- */

/* What a value is where no bound has clipped it. NaN if that is not straight. */
typedef struct line {
    double slope, offset;
} line;

typedef struct survey {
    line lines[MAX_NODES];
    double anchors[MAX_ANCHORS]; /* the arguments at which something may happen */
    size_t anchor_count;
    bool tame;
} survey;

static void add_crossing(survey *s, line a, line b) {
    double at = (b.offset - a.offset) / (a.slope - b.slope);
    bool known = !isfinite(at);
    for (size_t i = 0; i < s->anchor_count; i++)
        known |= s->anchors[i] == at;
    s->tame &= !isnan(a.slope + b.slope) && (known || s->anchor_count < MAX_ANCHORS);
    if (s->tame && !known)
        s->anchors[s->anchor_count++] = at;
}

static bool is_smooth(wf_activation activation) {
    return activation == WF_ACT_MISH ||
           (activation >= WF_ACT_TANH && activation <= WF_ACT_SOFTPLUS) ||
           activation == WF_ACT_GELU || activation == WF_ACT_GELU_TANH;
}

static line survey_step(survey *s, const wf_node *node, const line in[WF_MAX_ARITY]) {
    static const double corners[] = {0, -3, 3, 6}; /* of any activation */
    const line curved = {NAN, NAN};
    if (node->op == WF_OP_SCALE_BIAS) {
        double scale = node->weights.data[0], bias = node->bias.data[0];
        s->tame &= fmax(fabs(scale), fabs(bias)) <= LARGEST_CONSTANT;
        return (line){scale * in[0].slope, scale * in[0].offset + bias};
    }
    if (node->op == WF_OP_ACTIVATION) {
        for (size_t i = 0; i < WF_COUNT(corners) && !is_smooth(node->activation); i++)
            add_crossing(s, in[0], (line){0, corners[i]});
        return node->activation == WF_ACT_RELU || node->activation == WF_ACT_RELU6 ? in[0] : curved;
    }
    s->tame &= node->op != WF_OP_STATISTIC;
    wf_function f = function_of(node);
    if (f == WF_ABS || f == WF_GREATER || f == WF_MAXIMUM || f == WF_MINIMUM)
        add_crossing(s, in[0], in[1]);
    if ((f == WF_MAXIMUM || f == WF_MINIMUM) && in[0].slope * in[1].slope == 0)
        return in[in[0].slope == 0];
    if (f == WF_DIV && in[1].slope == 0)
        return (line){in[0].slope / in[1].offset, in[0].offset / in[1].offset};
    return curved;
}

static survey survey_chain(const chain *c) {
    survey s = {.anchor_count = 1, .tame = true};
    s.lines[c->steps] = (line){1, 0};
    for (size_t place = c->steps; s.tame && place-- > 0;) {
        const wf_node *node = node_at(c, place);
        line in[WF_MAX_ARITY] = {0};
        for (size_t i = 0; i < WF_MAX_ARITY && node->in[i] != WF_NO_NODE; i++) {
            double number = number_of(c, node->in[i]);
            in[i] = isnan(number) ? s.lines[place_of(c, node->in[i])] : (line){0, number};
            s.tame &= !(fabs(number) > LARGEST_CONSTANT);
        }
        s.lines[place] = survey_step(&s, node, in);
        if (!isnan(s.lines[place].slope))
            add_crossing(&s, s.lines[place], (line){0, 0});
    }
    return s;
}

static double value_at(const chain *c, double x) {
    double values[MAX_NODES] = {0};
    values[c->steps] = x;
    evaluate(c, values, 1);
    return values[0];
}

static bool agrees(const chain *c, wf_activation activation, double x) {
    double expected = wf_activation_value(activation, x);
    return wf_onnx_visit(c->t, c->steps) &&
           fabs(value_at(c, x) - expected) <= MARGIN * (fabs(expected) + fmin(fabs(x), 1) / 4);
}

static bool follows(const chain *c, const survey *s, wf_activation activation) {
    bool all = true;
    for (int quarters = 1; all && quarters <= 64; quarters++)
        all = agrees(c, activation, quarters / 4.0) && agrees(c, activation, quarters / -4.0);
    for (const double *at = s->anchors; all && at < s->anchors + s->anchor_count; at++) {
        all = agrees(c, activation, *at);
        for (int power = -24; all && power <= 30; power++)
            all = agrees(c, activation, *at + ldexp(1, power)) &&
                  agrees(c, activation, *at - ldexp(1, power));
    }
    return all;
}

static wf_activation activation_of(const chain *c) {
    survey s = survey_chain(c);
    for (wf_activation activation = WF_ACT_RELU; s.tame && activation <= WF_ACT_LAST; activation++)
        if (follows(c, &s, activation))
            return activation;
    double slope = s.tame ? -value_at(c, -1) : 0;
    return slope > 0 && slope < 1 && follows(c, &s, wf_leaky_relu(slope)) ? wf_leaky_relu(slope)
                                                                          : WF_ACT_NONE;
}

/* ---- Norms ---- */

/* The number that the chain adds, if it has a statistic and is plain algebra otherwise; else 0. */
static float epsilon_of(const chain *c) {
    float epsilon = 0;
    bool reduces = false;
    for (size_t place = 0; place < c->steps; place++) {
        const wf_node *node = node_at(c, place);
        wf_function f = function_of(node);
        /* Keras keeps its variance from being negative. */
        bool guard = node->activation == WF_ACT_RELU && node->shape.channels == 1;
        if (node->op == WF_OP_STATISTIC)
            reduces = true;
        else if (node->op == WF_OP_SCALE_BIAS)
            epsilon = fmaxf(epsilon, node->bias.data[0]);
        else if (!guard && f != WF_SQRT && (f < WF_ADD || f > WF_DIV))
            return 0;
    }
    return reduces ? epsilon : 0;
}

static bool is_norm(const chain *c, wf_op op, double epsilon, double *values) {
    size_t width = node_at(c, 0)->shape.channels;
    double *x = values + c->steps * width;
    bool all = true;
    for (int power = -12; all && power <= 12; power += 3) {
        for (size_t i = 0; i < width; i++)
            x[i] = ldexp(sin((double)(i * i) + power) + power % 2, power);
        evaluate(c, values, width);
        double mean = op == WF_OP_LAYER_NORM ? statistic_value(WF_MEAN, x, width) : 0, variance = 0;
        for (size_t i = 0; i < width; i++)
            variance += (x[i] - mean) * (x[i] - mean) / (double)width;
        for (size_t i = 0; i < width; i++) {
            double expected = (x[i] - mean) / sqrt(variance + epsilon);
            all &= fabs(values[i] - expected) <= MARGIN * (fabs(expected) + 1e-3);
        }
    }
    return all;
}

static wf_node_id norm_of(const chain *c) {
    float epsilon = epsilon_of(c);
    size_t count = c->count * node_at(c, 0)->shape.channels;
    double *values = epsilon > 0 ? wf_onnx_allocate(c->t, count, sizeof *values) : NULL;
    for (wf_op op = WF_OP_LAYER_NORM; values && op <= WF_OP_RMS_NORM; op++)
        if (wf_onnx_visit(c->t, 8 * count) && is_norm(c, op, epsilon, values))
            return wf_onnx_plain_norm(c->t, op, c->ids[c->steps], epsilon);
    return WF_NO_NODE;
}

/* ---- Either ---- */

/* The nearest activation, or the farthest norm: a layer norm ends in an RMS norm. */
static wf_node_id recognise(onnx_translator *t, wf_node_id id) {
    chain c = {.t = t, .ids = {id}, .count = 1};
    wf_shape shape = wf_onnx_shape(t, id);
    wf_node_id found = id;
    while (t->graph.nodes[id].op != WF_OP_ACTIVATION && wf_onnx_visit(t, shape.channels / 8) &&
           extend(&c)) {
        if (c.count != c.steps + 1 || node_at(&c, c.steps)->shape.channels != shape.channels)
            continue;
        wf_activation activation = activation_of(&c);
        if (activation != WF_ACT_NONE)
            return wf_graph_activation(&t->graph, c.ids[c.steps], activation);
        wf_node_id norm = norm_of(&c);
        found = norm == WF_NO_NODE ? found : norm;
    }
    return found;
}

/* Keras multiplies by gamma too early for a norm to show: x * (1 / deviation * gamma). */
static wf_node_id with_gamma_last(onnx_translator *t, wf_node_id id) {
    wf_node product = t->graph.nodes[id];
    if (product.op != WF_OP_MUL)
        return id;
    wf_node factors = t->graph.nodes[product.in[1]];
    if (factors.op != WF_OP_FUNCTION || factors.function != WF_MUL)
        return id;
    wf_node gamma = t->graph.nodes[factors.in[1]];
    uint32_t channels = product.shape.channels;
    if (gamma.op != WF_OP_CONSTANT || gamma.shape.channels != channels ||
        gamma.weights.count != channels || wf_onnx_shape(t, factors.in[0]).channels != 1)
        return id;
    wf_node_id plain = wf_graph_mul(&t->graph, product.in[0], factors.in[0]);
    wf_node_id norm = plain == WF_NO_NODE ? plain : recognise(t, plain);
    if (norm == plain)
        return id;
    wf_array scale = wf_onnx_array(t, channels);
    for (size_t i = 0; i < scale.count; i++)
        scale.data[i] = gamma.weights.data[i];
    return wf_graph_scale_bias(&t->graph, norm, scale, wf_onnx_array(t, channels));
}

onnx_value *wf_onnx_recognise(onnx_translator *t, onnx_value *y) {
    if (!y || y->node == WF_NO_NODE)
        return y;
    wf_node_id found = recognise(t, y->node);
    found = found == y->node ? with_gamma_last(t, found) : found;
    return found == y->node ? y : wf_onnx_moved(t, y, found);
}
