/* What the planner and the kernels for CPUs agree on. Both C and the kernels include this file. */
#ifndef WF_CPU_LAYOUT_H
#define WF_CPU_LAYOUT_H

/* The rows of a block of accumulators. At two vectors a row, they and their operands fill 15
 * registers. */
#define CPU_ROWS 6

/* A chunk of more rows reads the weights less often, but leaves the nearer caches sooner. */
#define CPU_CHUNK_ROWS 24

/* Workers share a layer's columns in multiples of this, and its weights are padded to one. */
#define CPU_COLUMNS(vector) ((vector) > 8 ? 32u : 16u)

/* What follows the bias; see wf_finish_row. */
typedef struct wf_cpu_epilogue {
    unsigned stride, points; /* of the result */
    unsigned scale_bias, act;
} wf_cpu_epilogue;

typedef struct wf_cpu_layer {
    wf_cpu_epilogue epilogue;
    unsigned winograd;
    unsigned channels, stride, height, width; /* of the source */
    /* A row is one place of the window: a point of the result, or for Winograd a tile of 4x4. */
    unsigned taps_down, taps_across, step_down, step_across, pad_top, pad_left;
    unsigned rows_across, rows_per_position;
    unsigned depth, columns; /* of each product */
    unsigned pitch;          /* floats between the rows of a slab */
} wf_cpu_layer;

typedef struct wf_cpu_se {
    wf_cpu_epilogue epilogue;
    unsigned channels, hidden, hidden_act;
    unsigned hidden_stride;
} wf_cpu_se;

/* The spare cache line keeps the same place of different slabs out of one cache set. */
#define CPU_SLAB_FLOATS(rows, pitch) ((size_t)(rows) * (pitch) + 16)

#endif
