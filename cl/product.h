/* The portable matrix product: SIDE * SIDE work-items each hold 4 x 4 sums of a TILE x TILE block.
 * Work-item i has the rows from i / SIDE * 4 and the columns from i % SIDE * 4. */
#ifndef WF_PRODUCT_H
#define WF_PRODUCT_H

#include "tensor.h"

#if GROUP != SIDE * SIDE
#error "a group is SIDE * SIDE work-items"
#endif

#define TILE (4 * SIDE)
#define DEPTH 16
#define PITCH (TILE + 4) /* spreads the writes of one line over the local-memory banks */
#define PANEL (DEPTH * PITCH)

/* Adds the product of two [DEPTH][PITCH] panels that the group has just written, and returns when
 * they may be written again. */
WF_FN void wf_multiply_panels(const WF_LOCAL_PTR float *left, const WF_LOCAL_PTR float *right,
                              float sums[4][4]) {
    left += wf_item() / SIDE * 4;
    right += wf_item() % SIDE * 4;
    wf_barrier();
    WF_UNROLL
    for (uint k = 0; k < DEPTH; k++) {
        WF_UNROLL
        for (uint i = 0; i < 4; i++) {
            WF_UNROLL
            for (uint j = 0; j < 4; j++)
                sums[i][j] += left[k * PITCH + i] * right[k * PITCH + j];
        }
    }
    wf_barrier();
}

#endif
