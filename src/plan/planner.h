/* The planner's state, and the steps that its parts share. A failure is recorded in `error`, after
 * which the steps do nothing harmful, so only the end of planning checks for one. */
#ifndef WF_PLANNER_H
#define WF_PLANNER_H

#include "plan/plan.h"

#include <string.h>

#define WF_NO_TENSOR UINT32_MAX

/* A pass that can store a node's value if asked; see emit_board.c. `first_arg` is 0 if none can. */
typedef struct wf_offer {
    uint32_t pass, first_arg;
} wf_offer;

typedef struct wf_node_state {
    uint32_t uses;        /* by nodes that reach an output, and by outputs */
    int32_t first_use;    /* an edge, 2 * user + operand; -1 ends the list */
    int32_t next_use[2];  /* for the edge of each operand */
    bool claimed;         /* some pass computes it */
    uint32_t tensor;      /* holds its value */
    uint32_t transformed; /* for a convolution: its input, if a seam has transformed it already */
    wf_offer offer;
    uint32_t last_constant; /* counting from 1; it alone outlives a plan */
} wf_node_state;

typedef struct wf_planner {
    const wf_graph *graph;
    wf_caps caps;
    wf_net_params params;
    wf_overrides overrides;
    bool use_mma;         /* products run on matrix instructions */
    bool use_ptx;         /* those are NVIDIA's, which the tower, board and heads kernels need */
    bool preactivates;    /* some seam has a scale and bias, or a mask */
    uint32_t vendor_gemm; /* that computes the products of F(4x4,3x3), or 0 */
    uint32_t cpu_vector;  /* the VECTOR of cpu.h, or 0 if those kernels are not used */
    wf_schedule *schedule;
    wf_node_state *nodes;
    wf_plan plan;            /* being made; its buffer arguments count tensors until the end */
    WF_LIST(size_t) tensors; /* their bytes */
    wf_error error;
} wf_planner;

static inline const wf_node *wf_node_at(const wf_planner *p, wf_node_id id) {
    return &p->graph->nodes[id];
}

static inline wf_shape wf_input_shape(const wf_planner *p, wf_node_id id) {
    return wf_node_at(p, wf_node_at(p, id)->in[0])->shape;
}

/* All zero for WF_NO_NODE. */
static inline wf_shape wf_shape_at(const wf_planner *p, wf_node_id id) {
    return id == WF_NO_NODE ? (wf_shape){0} : wf_node_at(p, id)->shape;
}

/* Channels as stored; see tensor.h. */
static inline uint32_t wf_stride(wf_shape shape) {
    return wf_round_up(shape.channels, 16);
}

/* Channels in whole teams of ring.h. */
static inline uint32_t wf_team_stride(wf_shape shape) {
    return wf_round_up(shape.channels, 64);
}

/* The points that a convolution or dense node reads for each output. */
static inline uint32_t wf_taps_of(const wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    return node->op == WF_OP_DENSE ? wf_shape_points(wf_input_shape(p, id))
                                   : wf_window_taps(node->window);
}

/* Whether each output reads its own point and no other. */
static inline bool wf_is_pointwise(wf_window window) {
    wf_window point = wf_square_window(1, 1, 0);
    return memcmp(&window, &point, sizeof window) == 0;
}

static inline uint32_t wf_stored_values(wf_shape shape) {
    return wf_stride(shape) * wf_shape_points(shape);
}

static inline uint32_t wf_value_bytes(const wf_planner *p) {
    return p->schedule->half ? 2 : 4;
}

/* Of one position. */
static inline double wf_stored_bytes(const wf_planner *p, wf_shape shape) {
    return (double)wf_stored_values(shape) * wf_value_bytes(p);
}

static inline uint32_t wf_float_bits(float value) {
    return (union {
               float value;
               uint32_t bits;
           }){value}
        .bits;
}

#define WF_NO_BUFFER ((wf_arg){WF_ARG_NULL, 0})

/* ---- options.c ---- */

/* Sets the schedule's precision and matrix instructions, and the planner's fields from `use_mma` to
 * `cpu_vector`. */
void wf_resolve_options(wf_planner *p);

/* ---- builder.c: kernels, tensors and passes ---- */

#define wf_refuse(p, code, ...)                                                                    \
    ((p)->error.status ? (void)0 : wf_error_set(&(p)->error, code, 0, __VA_ARGS__))

void wf_out_of_memory(wf_planner *p);

/* `spec` gives the name, group and local bytes. Adds the defines that every kernel has. */
uint32_t wf_add_kernel(wf_planner *p, wf_kernel_spec spec, uint32_t min_groups, const char *format,
                       ...) WF_PRINTF(4, 5);

/* A kernel with no defines of its own and a plain group. */
uint32_t wf_add_plain_kernel(wf_planner *p, const char *name);

/* These append to a pass's arguments. C leaves the order of a list's side effects open. */
void wf_add_arg(wf_pass *pass, wf_arg arg);
void wf_add_values(wf_pass *pass, const uint32_t *values, size_t count);
void wf_add_args(wf_pass *pass, const wf_arg *args);
#define WF_ADD_ARGS(pass, ...) wf_add_args(pass, (wf_arg[]){__VA_ARGS__, {WF_ARG_END, 0}})
#define WF_ADD_VALUES(pass, ...)                                                                   \
    wf_add_values(pass, (uint32_t[]){__VA_ARGS__}, WF_COUNT(((uint32_t[]){__VA_ARGS__})))

void wf_add_pass(wf_planner *p, wf_pass pass, const char *name_format, ...) WF_PRINTF(3, 4);

wf_arg wf_new_tensor(wf_planner *p, size_t bytes);

/* Makes the tensor of a node; and finds it. WF_NO_NODE gives no buffer. The first read of an input
 * adds the pass that expands it. */
wf_arg wf_write_node(wf_planner *p, wf_node_id id);
wf_arg wf_read_node(wf_planner *p, wf_node_id id);

/* The kernel and grid of a pass that follows transpose.h, with the bytes of its tensor. */
wf_pass wf_transposing_pass(wf_planner *p, const char *name, wf_shape shape);

/* The tensors of a pass that reads the operands of one node and writes `result`, with its costs. */
typedef struct wf_op_start {
    wf_arg x, z, y;
    wf_pass pass;
} wf_op_start;
wf_op_start wf_start_op(wf_planner *p, wf_node_id id, wf_node_id result);

typedef struct wf_defines {
    char text[160];
} wf_defines;

/* Those of window.h. */
wf_defines wf_window_defines(wf_window window);

/* ---- constants.c ---- */

typedef enum wf_role {
    WF_ROLE_MATRIX,
    WF_ROLE_BIAS,
    WF_ROLE_WINOGRAD,
    WF_ROLE_TERMS,
    WF_ROLE_INDICES,
    WF_ROLE_OUTPUT_INDICES, /* plus the output's index, since a node may be several outputs */
    WF_ROLE_HEADS = WF_ROLE_OUTPUT_INDICES + WF_MAX_PORTS,
    WF_ROLE_HEADS_TABLE,
    WF_ROLE_BOARD,
    WF_ROLE_CPU,
    WF_ROLE_ZEROS,
    WF_ROLE_TOWER,
    WF_ROLE_TOWER_TABLE /* and the numbers above it, one for each way to run the tower */
} wf_role;

/* A constant being laid out. If an earlier plan made it, the same steps only find its places. */
typedef struct wf_store {
    wf_arg arg;
    size_t bytes;
    bool fresh;
} wf_store;

wf_store wf_open_store(wf_planner *p, wf_node_id node, uint32_t role);

/* Each of these adds a part, and returns its place in units of 16 bytes. Parts of a multiple of 64
 * bytes follow one another with no gap. */
uint32_t wf_store_floats(wf_planner *p, wf_store *store, const float *data, size_t count,
                         size_t padded_count);
uint32_t wf_store_copy(wf_planner *p, wf_store *store, const void *data, size_t bytes);
/* Works out `packing.items`. Only PACK_SQUEEZE has a `b`. */
uint32_t wf_store_packed(wf_planner *p, wf_store *store, const float *a, const float *b,
                         wf_packing packing);
/* The weights of a convolution or dense node. Works out the packing's outputs, inputs and taps. */
uint32_t wf_store_weights(wf_planner *p, wf_store *store, wf_node_id id, wf_packing packing);
/* The same, as conv.h wants them. */
uint32_t wf_store_matrix(wf_planner *p, wf_store *store, wf_node_id id);
uint32_t wf_store_bias(wf_planner *p, wf_store *store, wf_node_id id);
/* The two arrays of a scale-and-bias or layer-norm node, as [2][stride]. */
void wf_store_scale_bias(wf_planner *p, wf_store *store, wf_node_id id);

/* Whole constants. WF_NO_NODE gives no buffer. */
wf_arg wf_matrix_constant(wf_planner *p, wf_node_id id);
wf_arg wf_bias_constant(wf_planner *p, wf_node_id id);
/* The `terms` of conv.h. `scale_bias` may be WF_NO_NODE. */
wf_arg wf_terms_constant(wf_planner *p, wf_node_id conv, wf_node_id scale_bias);

/* ---- layers.c: which nodes go together ---- */

/* A convolution or dense node and what follows it, in this order. Absent parts are WF_NO_NODE. */
typedef struct wf_layer {
    wf_node_id conv;
    wf_node_id se1, se2; /* SE's dense nodes */
    wf_activation se_act;
    wf_node_id shift;      /* a vector to add */
    wf_node_id skip;       /* a tensor to add */
    wf_node_id sum;        /* the value so far, if others need it as well as `scale_bias` */
    wf_node_id scale_bias; /* the node itself */
    wf_activation act;
    wf_node_id mask;   /* a tensor */
    wf_node_id result; /* the last node */
    wf_node_id members[12];
    uint32_t member_count;
} wf_layer;

enum {
    WF_TAKE_SE = 1,
    WF_TAKE_SHIFT = 2,
    WF_TAKE_SKIP = 4,
    WF_TAKE_SCALE_BIAS = 8,
    WF_TAKE_ACT = 16,
    WF_TAKE_MASK = 32,
    WF_TAKE_ALL = 63
};

void wf_count_uses(wf_planner *p);

/* The node that makes the only use of `id`, if that is an `op`. */
wf_node_id wf_sole_user(const wf_planner *p, wf_node_id id, wf_op op);

/* An unclaimed 3x3 convolution of `id`. */
wf_node_id wf_next_conv3(const wf_planner *p, wf_node_id id);

/* The longest layer from `conv` with the parts in `take`. All its operands come before `conv`. */
wf_layer wf_match_layer(const wf_planner *p, wf_node_id conv, unsigned take);
void wf_claim_layer(wf_planner *p, const wf_layer *layer);

/* For the name of a pass: those of " shift", " skip" and " mask" that the layer has. */
typedef struct wf_words {
    char text[24];
} wf_words;
wf_words wf_ending_words(const wf_layer *layer);

/* ---- choose.c ---- */

/* A wf_algorithm for a convolution or dense node. */
uint32_t wf_choose_algorithm(const wf_planner *p, wf_node_id conv);

/* ---- emit_*.c: each adds the passes that start at a node, and claims what they compute ---- */

void wf_emit_direct(wf_planner *p, wf_node_id conv);
void wf_emit_winograd(wf_planner *p, wf_node_id conv);
void wf_emit_cpu(wf_planner *p, wf_node_id conv, bool winograd);
void wf_emit_gather(wf_planner *p, wf_node_id id); /* or a flattening */
void wf_emit_pool(wf_planner *p, wf_node_id id);
void wf_emit_op(wf_planner *p, wf_node_id id);

/* What wf_transposing_pass is to input.cl, for cpu_input.cl. */
wf_pass wf_cpu_input_pass(wf_planner *p, wf_shape shape);

/* Adds a pass under the name of a direct convolution or dense layer. */
void wf_add_direct_pass(wf_planner *p, wf_pass pass, const wf_layer *layer);

/* Pools the operands of a node by reduce.cl, and returns the vector. It claims nothing. */
wf_arg wf_emit_reduce(wf_planner *p, wf_node_id id, uint32_t pooling, uint32_t outputs,
                      const char *name);

/* The sizes of a pass of conv.h. */
typedef struct wf_product {
    uint32_t x_stride, y_stride, height, width, rows_per_position;
    uint32_t products; /* 1, or the 36 of F(4x4,3x3) */
    wf_activation act;
} wf_product;

/* Puts those 36 on matrix instructions. The pass comes with v, the weights and m as its arguments.
 */
void wf_set_winograd_products(wf_planner *p, wf_pass *pass, uint32_t tiles, uint32_t depth,
                              uint32_t columns);

/* Outputs claim their last steps before the other nodes are planned, and are emitted after them. */
typedef struct wf_output_step {
    wf_node_id source; /* the tensor that it reads */
    wf_node_id gather; /* or flattening, that it applies, if any */
    wf_node_id second; /* the other operand of that, if any */
    wf_layer chain[3]; /* or a 1x1 convolution and two dense layers, if `chained` */
    bool chained, softmax;
} wf_output_step;
void wf_claim_outputs(wf_planner *p, wf_output_step *steps);
void wf_emit_outputs(wf_planner *p, const wf_output_step *steps);

/* An output that is not chained, in a pass of its own. */
void wf_emit_output(wf_planner *p, const wf_output_step *step, uint32_t output);
bool wf_output_is_nhwc(const wf_planner *p, uint32_t output);
/* Whether it goes through output.cl, and so needs no table. */
bool wf_output_is_tiled(const wf_planner *p, const wf_output_step *step, uint32_t output);
/* Adds the indices of gather.cl for such an output, and returns their place. */
uint32_t wf_store_output_table(wf_planner *p, wf_store *store, const wf_output_step *step,
                               uint32_t output);

/* ---- panels.c: products without matrix instructions ---- */

typedef struct wf_panels {
    uint32_t group, across, tall, wide, depth; /* the defines of panels.h */
    uint32_t rows, columns;                    /* for each group */
    bool half_sums;
} wf_panels;

typedef struct wf_panels_need {
    uint32_t rows_per_position, columns, products;
    bool has_ending; /* the kernel does more than store the sums */
} wf_panels_need;

wf_panels wf_choose_panels(const wf_planner *p, wf_panels_need need);
/* For small products of any size, with sums in fp32. */
wf_panels wf_square_panels(const wf_planner *p);
uint32_t wf_add_panels_kernel(wf_planner *p, const char *name, wf_panels shape,
                              const char *defines);

/* Whether wino_seam.cl should compute its own products. */
bool wf_products_fit_seam(const wf_planner *p, wf_shape in, wf_shape out);

/* Sets the kernel and the grid of a pass of conv.h that has one product. */
void wf_set_portable_kernel(wf_planner *p, wf_pass *pass, wf_product product, wf_window window);

/* ---- memory.c ---- */

/* Turns the plan's tensors into buffers, sharing those that are never live together. */
void wf_assign_buffers(wf_planner *p);

#endif
