/* Recognises the matrix instructions of AMD's and Intel's GPUs. */
#pragma once

#include "opencl/opencl.h"

/* What a driver says of a device. It is zero where the driver does not answer. */
typedef struct wf_cl_traits {
    char name[256];
    cl_uint wave;          /* AMD's wavefront width */
    bool has_extensions;   /* those of Intel's that xmx.h uses */
    cl_bitfield features;  /* Intel's feature flags */
    size_t sub_groups[16]; /* Intel's sub-group sizes */
} wf_cl_traits;

wf_cl_traits wf_cl_traits_of(cl_device_id device);

/* A wf_matrix, which is WF_MATRIX_OFF for other vendors. */
uint32_t wf_cl_matrix_of(const wf_cl_traits *traits);
