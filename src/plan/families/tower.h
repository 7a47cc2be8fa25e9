/* Chains of layers for tower.cl and tower_split.cl, and their shapes. */
#pragma once

#include "plan/families/rates.h"

#include "winograd1d/tower_layout.h"

#define WF_TOWER_MAX_SE 128

/* The shapes in which a tower can be run; see tower.cl and tower_split.cl. */
typedef enum wf_tower_shape {
    WF_TOWER_AUTO = 0,
    WF_TOWER_SPLIT, /* 16 channels of 4 positions for each group */
    WF_TOWER_64X4,
    WF_TOWER_128X4,
    WF_TOWER_64X8,
    WF_TOWER_128X8,
    WF_TOWER_64X8_SHARED, /* two warpgroups share the points */
    WF_TOWER_64X4_SHARED,
    WF_TOWER_SHAPES
} wf_tower_shape;

typedef struct wf_tower_config {
    wf_tower_shape shape;
    uint32_t channels, positions; /* for each group */
    uint32_t group, local_bytes, pipelines, stages, stage_steps;
    bool whole_layers; /* a group takes all the channels in turn, so a launch runs many layers */
    bool linked;       /* or groups wait for each other between the layers of a launch */
} wf_tower_config;

/* Whether the tower kernels take a convolution's board, rather than board.cl. */
bool wf_suits_tower(const wf_planner *p, wf_shape shape);

/* Reads the layers' steps and channels. False if no shape fits them and the device. */
bool wf_choose_tower(const wf_planner *p, const wf_tower_layer *layers, uint32_t count,
                     uint32_t se_stride, wf_tower_config *out);
