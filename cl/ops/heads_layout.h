/* What the planner and heads.cl agree on. Both C and the kernel include this file. */
#ifndef WF_HEADS_LAYOUT_H
#define WF_HEADS_LAYOUT_H

#define HEAD_SOFTMAX 255 /* as the last activation */
#define HEAD_POSITIONS 8 /* for each group */
#define HEAD_MAX_OUTPUTS 8
#define HEADS_PER_LAUNCH 4

typedef struct wf_head {
    unsigned source;     /* which of two tensors it reads */
    unsigned stride;     /* of that tensor */
    unsigned count;      /* outputs for each position */
    unsigned planes;     /* stride after the 1x1 convolution; 0 if the head is a gather */
    unsigned hidden;     /* width of the first dense layer, padded to 16 */
    unsigned weights[3]; /* places in the constants, in units of 16 bytes; or a gather's indices */
    unsigned bias[3];
    unsigned act[3];
} wf_head;

#endif
