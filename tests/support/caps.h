/* Capabilities of devices that are not there, for tests that only plan. */
#ifndef WF_TESTS_CAPS_H
#define WF_TESTS_CAPS_H

#include "plan/plan.h"

#define H100_UNITS 132
#define H100_LOCAL_BYTES (227 * 1024)

static inline wf_caps imagined_caps(uint32_t matrix, uint32_t gemm, uint32_t compute_units,
                                    uint32_t local_bytes, uint32_t max_group) {
    uint32_t align = gemm == WF_GEMM_CLBLAST ? 64 : 1;
    return (wf_caps){.matrix = matrix,
                     .vendor_gemm = gemm,
                     .gemm_row_align = align,
                     .gemm_column_align = align,
                     .compute_units = compute_units,
                     .local_bytes = local_bytes,
                     .max_group = max_group,
                     .max_buffer_bytes = UINT32_MAX};
}

#endif
