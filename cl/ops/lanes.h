/* For kernels in which `lanes` neighbouring work-items share a row. `lanes` divides GROUP, and
 * `parts` holds GROUP floats. */
#ifndef WF_LANES_H
#define WF_LANES_H

#include "common/tensor.h"

/* Gives each of a row's work-items the sum of their values, or the largest. */
WF_FN float wf_join_lanes(WF_LOCAL_PTR float *parts, uint lanes, bool largest, float value) {
    wf_barrier();
    parts[wf_item()] = value;
    wf_barrier();
    parts += wf_item() / lanes * lanes;
    value = parts[0];
    for (uint lane = 1; lane < lanes; lane++)
        value = largest ? wf_larger(value, parts[lane]) : value + parts[lane];
    return value;
}

#endif
