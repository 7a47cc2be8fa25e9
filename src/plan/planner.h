/* The planner's state, and the steps that its parts share. A failure is recorded in `error`, after
 * which the steps do nothing harmful, so only the end of planning checks for one. */
#pragma once

#include "plan/plan.h"

#include <string.h>

#define WF_NO_TENSOR UINT32_MAX

typedef struct wf_planner wf_planner;

/* A value that is stored only if some pass reads it. The other fields are the offering family's. */
typedef struct wf_offer {
    wf_arg (*make_tensor)(wf_planner *p, wf_node_id id); /* NULL if there is no offer */
    uint32_t pass, first_arg;
} wf_offer;

/* What a linear layer has stored in place of a node's tensor, or beside it; see linear_rows.c. */
typedef struct wf_stored_rows {
    uint32_t blocked, tensor;   /* no tensor if `blocked` is 0 */
    uint32_t parts, statistics; /* likewise */
} wf_stored_rows;

typedef struct wf_node_state {
    uint32_t uses;     /* by nodes that reach an output, and by outputs */
    int32_t first_use; /* an edge, WF_MAX_OPERANDS * user + operand; -1 ends the list */
    int32_t next_use[WF_MAX_OPERANDS]; /* for the edge of each operand */
    bool claimed;                      /* some pass computes it */
    uint32_t tensor;                   /* holds its value */
    uint32_t transformed; /* for a convolution: its input, if a seam has transformed it already */
    wf_offer offer;
    wf_stored_rows rows;
    uint32_t last_constant; /* counting from 1; it alone outlives a plan */
} wf_node_state;

struct wf_planner {
    const wf_graph *graph;
    wf_caps caps;
    wf_net_params params;
    wf_overrides overrides;
    bool use_mma;         /* products run on matrix instructions */
    bool use_ptx;         /* those are NVIDIA's, which the tower, board and heads kernels need */
    bool half_sums;       /* they sum the large products in fp16 */
    bool attends;         /* the graph has attention */
    bool separates;       /* it has depthwise convolutions, so most of its products are 1x1 too */
    bool overlaps;        /* a kernel may start before the one before it has ended */
    bool preactivates;    /* some seam has a scale and bias, or a mask */
    uint32_t vendor_gemm; /* that computes the products of F(4x4,3x3), or 0 */
    uint32_t cpu_vector;  /* the VECTOR of cpu.h, or 0 if those kernels are not used */
    wf_schedule *schedule;
    wf_node_state *nodes;
    wf_plan plan;            /* being made; its buffer arguments count tensors until the end */
    WF_LIST(size_t) tensors; /* their bytes */
    wf_error error;
};

static inline const wf_node *wf_node_at(const wf_planner *p, wf_node_id id) {
    return &p->graph->nodes[id];
}

static inline wf_shape wf_input_shape(const wf_planner *p, wf_node_id id) {
    return wf_node_at(p, wf_node_at(p, id)->in[0])->shape;
}

/* The first of the nodes that share this one's weights. */
static inline wf_node_id wf_owner_of(const wf_planner *p, wf_node_id id) {
    return wf_node_at(p, id)->owner ? wf_node_at(p, id)->owner : id;
}

/* All zero for WF_NO_NODE. */
static inline wf_shape wf_shape_at(const wf_planner *p, wf_node_id id) {
    return id == WF_NO_NODE ? (wf_shape){0} : wf_node_at(p, id)->shape;
}

/* Channels as stored; see tensor.h. */
static inline uint32_t wf_stride(wf_shape shape) {
    return wf_round_up(shape.channels, 16);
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

/* For a kernel of a plain group that begins with wf_grid_dependency_sync. */
wf_kernel_spec wf_plain_spec(const wf_planner *p, const char *name);

/* Such a kernel, with no defines of its own. */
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

/* Makes the tensor of a node; and finds it, or has it made. WF_NO_NODE gives no buffer. */
wf_arg wf_write_node(wf_planner *p, wf_node_id id);
wf_arg wf_read_node(wf_planner *p, wf_node_id id);

typedef struct wf_defines {
    char text[160];
} wf_defines;

/* Those of window.h. */
wf_defines wf_window_defines(wf_window window);

/* ---- memory.c ---- */

/* Turns the plan's tensors into buffers, sharing those that are never live together. */
void wf_assign_buffers(wf_planner *p);
