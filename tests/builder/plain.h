/* Seeded weights, and what layers make of one position, by plain loops. */
#ifndef WF_TESTS_PLAIN_H
#define WF_TESTS_PLAIN_H

#include "host/check.h"

#include <winofuse/builder.h>

/* Everything here lives until free_plain, which serves as a teardown. */
int free_plain(void **state);
float *new_floats(size_t count);

/* Uniform within `spread` of `middle`. */
wf_floats seeded(size_t count, float middle, float spread);
wf_batch_norm seeded_norm(uint32_t channels);
/* With a bias and a batch norm. */
wf_weights seeded_weights(uint32_t outputs, uint32_t width);
/* SE has `terms` values for each channel: 0 for no SE, 1 for a gate, 2 for a gate and a shift. */
wf_block seeded_block(uint32_t channels, uint32_t terms);

typedef struct plain {
    uint32_t channels, height, width;
    const float *at;
} plain;

size_t count_of(plain x);
plain plain_norm(plain x, const wf_batch_norm *norm);
plain plain_conv(plain x, uint32_t kernel, uint32_t stride, uint32_t padding, const wf_weights *w);
plain plain_dense(plain x, const wf_weights *w);
plain plain_activation(plain x, wf_nonlinearity activation);
plain plain_block(plain x, const wf_block *block, wf_nonlinearity activation);

void assert_near(const float *got, const float *expected, size_t count, double tolerance);

#endif
