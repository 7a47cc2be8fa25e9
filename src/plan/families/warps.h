/* The kernels of conv_warps.h: direct products on any vendor's matrix instructions. */
#ifndef WF_WARPS_H
#define WF_WARPS_H

#include "plan/planner.h"

typedef struct wf_warp_config {
    wf_kernel_spec spec; /* its name, group and local bytes */
    uint32_t min_groups;
    uint32_t rows, columns; /* for each group */
    wf_defines defines;     /* the instructions and the split of the work */
} wf_warp_config;

wf_warp_config wf_choose_warps(const wf_planner *p, wf_product product);

#endif
