/* What the planner and the linear kernels agree on. Both C and the kernels include this file.
 *
 * A product's constant is [2][columns] in fp32, the bias and the weights' scale, and then the
 * weights as [step][columns / 8][8 core matrices], where a step is 128 bytes of depth. So any
 * columns of one step are one bulk copy, and tiles of every width share the weights. */
#ifndef WF_LINEAR_LAYOUT_H
#define WF_LINEAR_LAYOUT_H

#define STEP_BYTES 128
#define wf_linear_weights(packed, columns) ((packed) + 8 * (columns))
#define WEIGHTS_SLACK_BYTES 32768 /* for a last tile that reaches past the columns */

/* Stages in local memory, with their mbarriers. */
#define wf_ring_bytes(ptx, stages, bytes)                                                          \
    ((stages) * (bytes) + ((ptx) >= 90) * (((stages) + 7) / 8 * 128))

/* The forms of the weights. The second is for x_staged.h. */
#define FORM_FP8 1
#define FORM_STAGED 2

/* Rows of terms in local memory. */
#define TERM_BIAS 0
#define TERM_WEIGHT_SCALE 1
#define TERM_SKIP_NORM 2  /* gamma, beta */
#define TERM_SCALE_BIAS 4 /* likewise */
#define LINEAR_TERMS 6
#define TERM_LAST_BIAS 1 /* feed_forward.cl has these too */
#define TERM_NORM 6
#define FEED_FORWARD_TERMS 8
#define FEED_FORWARD_STAGE_BYTES (128 * STEP_BYTES)

/* A tensor's statistics are [row][part] of a sum and a sum of squares. The argument that describes
 * them is the number of parts, plus these. */
#define NORM_APPLIED 0x10000
#define NORM_CENTRED 0x20000

#endif
