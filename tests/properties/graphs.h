/* Random graphs. Most are residual towers with something odd about them. */
#ifndef WF_TESTS_GRAPHS_H
#define WF_TESTS_GRAPHS_H

#include "graph/model.h"
#include "properties/dice.h"

#include <string.h>

typedef struct graph_limits {
    uint32_t channels, side; /* of most tensors; 8x8 occurs with any */
    uint32_t steps;          /* blocks or other operations, between the stem and the outputs */
    uint32_t outputs;
    bool transformer; /* its blocks are encoders */
} graph_limits;

/* `theme` chooses the board, the width and the activation, which shape kernels; `d` the rest. */
wf_model *random_graph(dice *theme, dice *d, graph_limits limits);

/* Such an input must hold zeros and ones. */
static inline bool is_mask_name(const char *name) {
    return strncmp(name, "mask", 4) == 0;
}

#endif
