/* One 3x3 convolution and ReLU on one channel, whose input is zero but for a spike. */
#ifndef WF_TESTS_SPIKE_H
#define WF_TESTS_SPIKE_H

#include "device/harness.h"
#include "host/arrays.h"

wf_model *finish_graph(wf_graph *graph);

/* Its first tap is 0.1, and the others are `tap`. It has the result as two outputs. */
wf_model *spike_model(uint32_t side, float tap);

/* Inputs with a spike of each height, and room for the outputs. */
test_data make_spikes(const wf_model *model, const float *heights, uint32_t count);

bool all_finite(const float *values, size_t count);

#endif
