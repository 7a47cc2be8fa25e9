/* Chains of layers for tower.cl and tower_split.cl, and their shapes. */
#ifndef WF_PLAN_TOWER_H
#define WF_PLAN_TOWER_H

#include "plan/planner.h"

#include "winograd1d/tower_layout.h"

#define WF_TOWER_MAX_SE 128

typedef struct wf_tower_config {
    wf_tower_shape shape;
    uint32_t channels, positions; /* for each group */
    uint32_t group, local_bytes, rings, stages, stage_steps;
    bool whole_layers; /* a group takes all the channels in turn, so a launch runs many layers */
    bool linked;       /* or groups wait for each other between the layers of a launch */
} wf_tower_config;

/* ---- choose_tower.c ---- */

/* Whether the tower kernels take a convolution's board, rather than board.cl. */
bool wf_suits_tower(const wf_planner *p, wf_shape shape);

/* Reads the layers' steps and channels. False if no shape fits them and the device. */
bool wf_choose_tower(const wf_planner *p, const wf_tower_layer *layers, uint32_t count,
                     uint32_t se_stride, wf_tower_config *out);

/* ---- emit_tower.c ---- */

/* Adds the passes of the longest chain that starts at a convolution, and claims its layers. */
void wf_emit_tower(wf_planner *p, wf_node_id conv);

#endif
