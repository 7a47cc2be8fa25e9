/* Turns an ONNX graph into ours, node by node.
 *
 * What does not depend on the input is computed at once. Everything else is a view: for each of its
 * elements, it says where in our graph that element is found. Reshapes, transposes, slices, gathers
 * and concatenations only make other views, so they cost nothing unless an operation needs its
 * operand in an order that no node has.
 *
 * A function that fails gives NULL or WF_NO_NODE, and accepts those from the one before. The cause
 * is in `graph.error`, which ends the translation, or in the node's `refusal`. After a refusal the
 * node's results are lost and the translation goes on, so that one message can list them all. */
#pragma once

#include "base/text.h"
#include "formats/loaders.h"
#include "graph/graph.h"
#include "onnx/proto.h"

#define ONNX_MAX_INTS 16   /* dimensions, axes, or parts of a split */
#define ONNX_MAX_INPUTS 64 /* of a node */
#define ONNX_TERMS 2

/* Stands for a dynamic batch in shape arithmetic. A prime, so that it shows in any product. */
#define ONNX_ANY_BATCH 1000003

/* As the dimensions of a view, they are those of one position. */
typedef struct onnx_ints {
    uint32_t count;
    int64_t at[ONNX_MAX_INTS];
    uint32_t batch_axis;    /* the dimension that has been divided by the batch */
    int64_t batch_restarts; /* along that axis: T - 1 if it was [T][N], and 0 if it was [N][T] */
} onnx_ints;

#define ONNX_INTS(...)                                                                             \
    ((onnx_ints){.count = WF_COUNT(((int64_t[]){__VA_ARGS__})), .at = {__VA_ARGS__}})

/* flat(node)[index], or 0 if the node is WF_NO_NODE. */
typedef struct onnx_term {
    wf_node_id node;
    int32_t index;
} onnx_term;

/* An element of a view is a sum, so that additions can wait until a gather has picked from them. */
typedef struct onnx_element {
    onnx_term terms[ONNX_TERMS];
} onnx_element;

typedef enum onnx_kind {
    ONNX_REALS,         /* a constant of floats */
    ONNX_INTEGERS,      /* a constant of int64_t */
    ONNX_VIEW,          /* of int32_t places in its one node, or else of onnx_element */
    ONNX_SEQUENCE,      /* of pointers to values, for SequenceAt alone */
    ONNX_LOST,          /* follows from something that was refused */
    ONNX_LOST_CONSTANT, /* the same, for a shape */
    ONNX_SPARE          /* an optional result that is not computed */
} onnx_kind;

typedef struct onnx_node onnx_node;

typedef struct onnx_value {
    onnx_kind kind;
    onnx_ints dims;
    size_t count;
    const void *data; /* maybe unaligned. NULL for a view that is flat(node) */
    wf_node_id node;  /* the one node that holds every element of a view, or WF_NO_NODE */
    bool sums;        /* some element has a second term */
    bool whole;       /* its type is an integer or bool */
    onnx_node *producer;
} onnx_value;

typedef struct onnx_translator onnx_translator;

typedef struct onnx_operator {
    const char *name;
    onnx_value *(*translate)(onnx_translator *t);
    int variant;            /* tells `translate` which operator this is */
    uint32_t inputs;        /* that must be there */
    const char *attributes; /* those allowed, between spaces; "name=1" allows that value alone */
} onnx_operator;

struct onnx_node {
    wf_pb_message message;
    const onnx_operator *kind;
    onnx_value **inputs; /* NULL where one is left out */
    uint32_t input_count, output_count;
    const char *refusal; /* the words after the operator's name; NULL if it is supported */
    bool started;        /* it is translated, or waits for the nodes that make its inputs */
};

typedef struct onnx_definition {
    onnx_string name;
    onnx_value *value;
    size_t maker; /* 1 + the index of the node whose result it is, or 0 */
} onnx_definition;

typedef struct onnx_external_file {
    uint64_t name_hash, bytes_read;
} onnx_external_file;

struct onnx_translator {
    wf_graph graph;
    const char *path;
    const wf_onnx_alias *aliases;
    int64_t opset, batch;
    uint32_t height, width; /* for the inputs that leave them open */
    bool open_board;        /* some input does */
    bool channels_last;     /* and has them before its channels */
    uint64_t budget; /* bytes and steps left, so that a small file cannot take much of either */
    uint64_t external_bytes;
    WF_LIST(onnx_external_file) external_files;
    WF_LIST(void *) blocks;
    onnx_definition *definitions; /* sorted by name */
    size_t definition_count;
    onnx_node *nodes, *node; /* all, and the current one */
    size_t node_count;
    onnx_value *results[ONNX_MAX_INTS]; /* of the current node, from the second on */
    WF_LIST(uint8_t) traits;            /* of our nodes; see fills.c */
    const onnx_value *scores;           /* the last of attention, whose layout the next may share */
};

static inline bool wf_onnx_counts_batch(int64_t number) {
    return number != 0 && number % ONNX_ANY_BATCH == 0;
}

static inline bool wf_onnx_failed(const onnx_translator *t) {
    return t->graph.error.status != WF_OK;
}

static inline onnx_value *wf_onnx_input(const onnx_translator *t, uint32_t index) {
    return index < t->node->input_count ? t->node->inputs[index] : NULL;
}

static inline bool wf_onnx_is_constant(const onnx_value *value) {
    return value->kind == ONNX_REALS || value->kind == ONNX_INTEGERS;
}

static inline bool wf_onnx_is_scalar(const onnx_value *value) {
    return wf_onnx_is_constant(value) && value->count == 1;
}

/* Whether an axis of the value holds several positions. */
static inline bool wf_onnx_has_batch(const onnx_translator *t, const onnx_value *value) {
    return value->kind == ONNX_VIEW && t->batch > 1;
}

/* Where an element of a view that has one node lies in it. */
#define wf_onnx_index(view, at) ((uint32_t)wf_onnx_element(view, at).terms[0].index)

static inline wf_shape wf_onnx_shape(const onnx_translator *t, wf_node_id id) {
    return t->graph.nodes[id].shape;
}

/* ---- refusals.c ---- */

/* Both keep the first cause. They are macros, so that static analysis sees the NULL. */
#define wf_onnx_invalid(t, ...) (wf_onnx_set_error(t, WF_INVALID, __VA_ARGS__), NULL)
#define wf_onnx_refuse(t, ...) (wf_onnx_set_refusal(t, __VA_ARGS__), NULL)
void wf_onnx_set_error(onnx_translator *t, wf_status status, const char *format, ...)
    WF_PRINTF(3, 4);
void wf_onnx_set_refusal(onnx_translator *t, const char *format, ...) WF_PRINTF(2, 3);

/* Refuses the node if `x` has a batch, and the node would work `along` it. */
bool wf_onnx_keeps_batch(onnx_translator *t, const onnx_value *x, bool along);

/* Notes that `value` is needed as it is, which only a view or a constant can be. */
void wf_onnx_need(const onnx_value *value);

/* Fails with a list of all the refusals, if there are any. */
void wf_onnx_report(onnx_translator *t);

/* ---- value.c ---- */

void wf_onnx_earn(onnx_translator *t, uint64_t file_bytes);
bool wf_onnx_spend(onnx_translator *t, uint64_t amount);
/* Pays for a loop over `count` elements that allocates nothing. */
bool wf_onnx_visit(onnx_translator *t, size_t count);
/* Zeroed, and freed with the translator. */
void *wf_onnx_allocate(onnx_translator *t, size_t count, size_t size);
/* Zeroed, for the graph to own. */
wf_array wf_onnx_array(onnx_translator *t, size_t count);
/* The same with a constant's values. */
wf_array wf_onnx_array_of(onnx_translator *t, const onnx_value *constant);

/* Of dims[first] to dims[end - 1]. */
int64_t wf_onnx_product(const onnx_ints *dims, uint32_t first, uint32_t end);

/* Without data. */
onnx_value *wf_onnx_value(onnx_translator *t, onnx_kind kind, const onnx_ints *dims);
onnx_value *wf_onnx_lost(onnx_translator *t, onnx_kind kind);
/* With room for the data, to be filled and then passed to wf_onnx_finish. */
onnx_value *wf_onnx_blank(onnx_translator *t, onnx_kind kind, const onnx_ints *dims);
onnx_value *wf_onnx_finish(const onnx_translator *t, onnx_value *value);
onnx_value *wf_onnx_scalar(onnx_translator *t, onnx_kind kind, double number);
/* 0 to `count` - 1. */
onnx_value *wf_onnx_counting(onnx_translator *t, size_t count);
void wf_onnx_copy_item(onnx_value *blank, size_t to, const onnx_value *source, size_t from);
void wf_onnx_set_number(onnx_value *blank, size_t to, double number);

double wf_onnx_number(const onnx_value *constant, size_t index);
int64_t wf_onnx_integer(const onnx_value *constant, size_t index);
onnx_element wf_onnx_element(const onnx_value *view, size_t index);

/* flat(node) in these dimensions. */
onnx_value *wf_onnx_view(onnx_translator *t, wf_node_id node, const onnx_ints *dims);
/* flat(node)[places[i]]. It keeps the places, which are the translator's. */
onnx_value *wf_onnx_view_at(onnx_translator *t, wf_node_id node, const onnx_ints *dims,
                            const int32_t *places);
/* The same places as `view` has in its one node, in another. */
onnx_value *wf_onnx_moved(onnx_translator *t, const onnx_value *view, wf_node_id node);
/* Makes an element of a blank view flat(node)[index]. */
void wf_onnx_point_at(onnx_value *blank, size_t to, wf_node_id node, size_t index);
/* A constant's values as a node of the graph. */
wf_node_id wf_onnx_constant_node(onnx_translator *t, const onnx_value *constant, wf_shape shape);
/* `x` itself if it is a view. */
onnx_value *wf_onnx_as_view(onnx_translator *t, onnx_value *x);

/* ---- constants.c, external.c ---- */

onnx_value *wf_onnx_read_tensor(onnx_translator *t, wf_pb_message tensor);
const uint8_t *wf_onnx_read_external(onnx_translator *t, wf_pb_message tensor, size_t bytes);
bool wf_onnx_holds_batch(const onnx_value *constant);
/* The same values, said to be `whole` or not. A constant loses its fractions. */
onnx_value *wf_onnx_typed(onnx_translator *t, onnx_value *x, bool whole);

/* ---- attributes.c: of the current node ---- */

void wf_onnx_check_attributes(onnx_translator *t);
/* Empty if absent. */
wf_pb_message wf_onnx_attribute(const onnx_translator *t, const char *name);
int64_t wf_onnx_int(const onnx_translator *t, const char *name, int64_t otherwise);
float wf_onnx_float(const onnx_translator *t, const char *name, float otherwise);
onnx_string wf_onnx_string(const onnx_translator *t, const char *name);
bool wf_onnx_read_ints(onnx_translator *t, wf_pb_message message, uint32_t field, onnx_ints *out);
/* Lists became inputs as opsets advanced, so this takes either. Empty if absent. */
#define ONNX_NO_INPUT UINT32_MAX
bool wf_onnx_ints(onnx_translator *t, const char *name, uint32_t input, onnx_ints *out);
/* Counts a negative axis from the end. */
bool wf_onnx_axis(onnx_translator *t, int64_t axis, uint32_t rank, uint32_t *out);
/* A bit for each. */
bool wf_onnx_axes(onnx_translator *t, const onnx_ints *axes, uint32_t rank, uint32_t *out);
/* These refuse the node if the input is of the other kind. */
onnx_value *wf_onnx_constant_input(onnx_translator *t, uint32_t index);
onnx_value *wf_onnx_view_input(onnx_translator *t, uint32_t index);

/* ---- reshape.c, rearrange.c: for constants and views alike ---- */

/* The element of `dims` at coordinates c is element `first` + the sum of c[i] * steps[i]. */
typedef struct onnx_walk {
    onnx_ints dims;
    int64_t first, steps[ONNX_MAX_INTS];
} onnx_walk;

onnx_walk wf_onnx_walk_in_order(const onnx_value *x);
onnx_value *wf_onnx_follow(onnx_translator *t, const onnx_value *x, const onnx_walk *w);

onnx_value *wf_onnx_reshaped(onnx_translator *t, const onnx_value *x, const onnx_ints *dims);
/* The dimensions of the whole batch. */
onnx_ints wf_onnx_full_dims(const onnx_translator *t, const onnx_value *x);
/* Reshapes to such dimensions, and finds the batch among them. */
onnx_value *wf_onnx_regrouped(onnx_translator *t, const onnx_value *x, onnx_ints dims);
onnx_value *wf_onnx_with_axis(onnx_translator *t, const onnx_value *x, uint32_t axis);
/* Drops axes of length 1, for each of which `axes` has a bit. */
onnx_value *wf_onnx_without_axes(onnx_translator *t, const onnx_value *x, uint32_t axes);
/* Elements of `x`. It uses up the indices. */
onnx_value *wf_onnx_select(onnx_translator *t, const onnx_value *x, const onnx_ints *dims,
                           int32_t *indices);
onnx_value *wf_onnx_permuted(onnx_translator *t, const onnx_value *x, const onnx_ints *order);
/* Widens `dims` to take `x` too, as numpy does. */
bool wf_onnx_broadcast_dims(onnx_translator *t, const onnx_value *x, onnx_ints *dims);
/* Those of the result of a pointwise operation. It refuses operands whose batches do not meet. */
bool wf_onnx_joint_dims(onnx_translator *t, onnx_value *const *operands, size_t count,
                        onnx_ints *out);
/* For each element of `dims`, the index of its value in `x`. */
int32_t *wf_onnx_broadcast_indices(onnx_translator *t, const onnx_value *x, const onnx_ints *dims);
onnx_value *wf_onnx_expanded(onnx_translator *t, onnx_value *x, const onnx_ints *dims);
/* With a fixed batch, a constant that repeats itself for each position of `view` as a view too.
 * Any other stays as it is. */
onnx_value *wf_onnx_unrepeated(onnx_translator *t, onnx_value *constant, const onnx_value *view);
/* To dimensions that may count the batch. */
onnx_value *wf_onnx_expanded_fully(onnx_translator *t, onnx_value *x, onnx_ints dims);

/* ---- place.c: from views to nodes ---- */

/* A board if the view is [1][channels][height][width], else a vector. */
wf_shape wf_onnx_natural_shape(const onnx_value *view);
/* A shape with these channels, on the board of the view's node if that has as many points. */
wf_shape wf_onnx_board_of(const onnx_translator *t, const onnx_value *view, size_t channels);
/* A node of this shape with the view's elements in their order. */
wf_node_id wf_onnx_place(onnx_translator *t, onnx_value *view, wf_shape shape);

/* ---- layouts.c: gives a view the node that an operation needs. Its values stay. ---- */

/* Gives the view one node. */
onnx_value *wf_onnx_settle(onnx_translator *t, onnx_value *view);
/* Whether the view has each element of one node once. */
bool wf_onnx_is_compact(onnx_translator *t, const onnx_value *view);
/* Makes it so. */
onnx_value *wf_onnx_compact(onnx_translator *t, onnx_value *view);
/* The same if it consists of whole channels of boards. Any other view stays as it is. */
onnx_value *wf_onnx_compact_channels(onnx_translator *t, onnx_value *view);
/* The same elements, such that each run of `length` at intervals of `step` is a run of channels at
 * one point: all of the node's if `whole`, else one of its equal groups. */
onnx_value *wf_onnx_along_channels(onnx_translator *t, onnx_value *view, size_t length, size_t step,
                                   bool whole);

/* ---- linear.c: new layers from the rows of dense layers and 1x1 convolutions ---- */

/* What such a layer reads, if `id` is one or scales one; else WF_NO_NODE. */
wf_node_id wf_onnx_linear_input(const onnx_translator *t, wf_node_id id);

/* Channel `first + i` of the new layer gets channel `rows[i]` of `node` added, unless that is -1.
 */
typedef struct onnx_rows {
    wf_node_id node;
    const int32_t *rows; /* NULL: rows[i] = i */
    uint32_t first, count;
} onnx_rows;

/* The parts read the same node in the same way. */
wf_node_id wf_onnx_combine_rows(onnx_translator *t, uint32_t channels, const onnx_rows *parts,
                                size_t part_count);

/* ---- arithmetic.c ---- */

/* `scale` * x + `bias`. The two are constants of the same dimensions, and one may be NULL. */
onnx_value *wf_onnx_affine(onnx_translator *t, onnx_value *x, onnx_value *scale, onnx_value *bias);
/* The same with two numbers. */
onnx_value *wf_onnx_scaled(onnx_translator *t, onnx_value *x, double scale, double bias);
onnx_value *wf_onnx_add(onnx_translator *t, onnx_value *x, onnx_value *z);
onnx_value *wf_onnx_multiply(onnx_translator *t, onnx_value *x, onnx_value *z);

/* ---- broadcast.c, formulas.c, recognise.c ---- */

/* A node of the function, on as many views and constants as it takes. One is a view. */
onnx_value *wf_onnx_function(onnx_translator *t, wf_function function, onnx_value *const *operands);

/* Computes `steps`, such as "x y - abs", on views and constants. formulas.c lists the words. */
onnx_value *wf_onnx_formula(onnx_translator *t, const char *steps, onnx_value *x, onnx_value *y,
                            onnx_value *z);
#define ONNX_TRUNCATE "x 0 > x floor 0 0 x - floor - ?"
/* The same, on one value and a number. */
onnx_value *wf_onnx_formula_with(onnx_translator *t, const char *steps, onnx_value *x, double y);

/* `y` as one activation or norm, if the steps that led to it compute one; else `y` itself. */
onnx_value *wf_onnx_recognise(onnx_translator *t, onnx_value *y);
/* Whether the node scales and shifts all its channels alike. */
bool wf_onnx_is_uniform(const wf_node *node);
/* A norm over the channels, without gamma and beta. `op` tells which. */
wf_node_id wf_onnx_plain_norm(onnx_translator *t, wf_op op, wf_node_id x, float epsilon);

/* ---- reductions.c ---- */

/* Over the axes that have a bit in `axes`, which stay, with a length of 1. */
onnx_value *wf_onnx_reduced(onnx_translator *t, onnx_value *x, uint32_t axes,
                            wf_statistic statistic);
/* `op` over runs as those of wf_onnx_along_channels. */
onnx_value *wf_onnx_softmax_of(onnx_translator *t, wf_op op, onnx_value *x, size_t length,
                               size_t step);

/* ---- products.c, attention.c ---- */

/* As numpy's matmul. */
onnx_value *wf_onnx_times(onnx_translator *t, onnx_value *a, onnx_value *b);
onnx_value *wf_onnx_last_two_swapped(onnx_translator *t, const onnx_value *x);
/* The product of two views as scores or as a mix of values. NULL, with no failure, if it is
 * neither.
 */
onnx_value *wf_onnx_attend(onnx_translator *t, onnx_value *a, onnx_value *b);
/* Whether the view is all of a node, in the order [heads][queries][keys] of scores. */
bool wf_onnx_lies_as_scores(const onnx_translator *t, const onnx_value *view);
/* For IsNaN: whether the softmax `view` had nothing but fills. */
onnx_value *wf_onnx_all_masked(onnx_translator *t, const onnx_value *view);

/* ---- fills.c ---- */

enum {
    ONNX_VARIES = 1, /* with the input */
    ONNX_LEARNT = 2, /* it follows from a layer, and not through a comparison */
    ONNX_FILLED = 4  /* it may hold a fill */
};
unsigned wf_onnx_traits(onnx_translator *t, wf_node_id id);
/* Sets `fills` in the finished graph's nodes, and `binary` in the inputs that mask. */
void wf_onnx_mark_fills(onnx_translator *t);

/* ---- ports.c, names.c ---- */

/* Lists the names of the graph, and reads its initializers. */
void wf_onnx_read_names(onnx_translator *t, wf_pb_message graph);
/* Translates each node after those that make its inputs. */
void wf_onnx_translate_nodes(onnx_translator *t, wf_pb_message graph);
void wf_onnx_add_inputs(onnx_translator *t, wf_pb_message graph);
void wf_onnx_add_outputs(onnx_translator *t, wf_pb_message graph);
/* NULL if nothing in the file defines the name. */
onnx_definition *wf_onnx_find(const onnx_translator *t, onnx_string name);
/* Fails unless the name has its value by now. */
onnx_value *wf_onnx_look_up(onnx_translator *t, onnx_string name);
