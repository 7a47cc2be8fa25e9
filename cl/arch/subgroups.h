/* Sums across the work-items that run in step, where the device lets us. Elsewhere every work-item
 * is a sub-group of its own. All of a group must make the same calls. */
#ifndef WF_SUBGROUPS_H
#define WF_SUBGROUPS_H

#include "common/dialect.h"

#if defined(__CUDACC_RTC__)

#define wf_subgroup() (wf_item() / 32)
#define wf_subgroup_count() (GROUP / 32)
#define wf_leads_subgroup() (wf_item() % 32 == 0)

WF_FN float wf_subgroup_sum(float value) {
    WF_UNROLL
    for (uint step = 16; step; step /= 2)
        value += __shfl_xor_sync(~0u, value, step);
    return value;
}

#elif SUBGROUPS /* from the host, since some compilers claim extensions that the device lacks */

#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#define wf_subgroup get_sub_group_id
#define wf_subgroup_count get_num_sub_groups
#define wf_leads_subgroup() (get_sub_group_local_id() == 0)
#define wf_subgroup_sum sub_group_reduce_add

#else

#define wf_subgroup wf_item
#define wf_subgroup_count() GROUP
#define wf_leads_subgroup() true
#define wf_subgroup_sum(value) (value)

#endif

#endif
