/* What pointwise.cl computes. Both C and the kernel include this file. */
#ifndef WF_POINTWISE_H
#define WF_POINTWISE_H

#define OP_ACTIVATION 0
#define OP_SCALE_BIAS 1
#define OP_ADD 2
#define OP_MUL 3
#define OP_GATE 4
#define OP_MASK 5

#endif
