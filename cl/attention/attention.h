/* What the attention kernels share. They never store a score: each query keeps a running maximum
 * and sum while it walks the keys, as in FlashAttention. Scores are fp32, and in base 2.
 *
 *   q, k, v   tensors, or parts of one that start at channels `k_first` and `v_first`
 *   bias      null, or [position][head][query * tokens + key], each head padded to 16
 *   mask      null, or a tensor of one channel. Nothing of a masked key reaches a result
 *   rotary    null, or [token][shared head][KEY_WIDTH]: the cosine and sine of each pair's angle
 *   y         a tensor of `heads` * VALUE_WIDTH channels
 *
 * Each `sharing` neighbouring heads have the same keys and values.
 *
 * Defines: KEY_WIDTH and VALUE_WIDTH, of a head. */
#ifndef WF_ATTENTION_H
#define WF_ATTENTION_H

#include "common/tensor.h"

#define ATTENTION_PARAMETERS                                                                       \
    const WF_GLOBAL wf_value *q, const WF_GLOBAL wf_value *k, const WF_GLOBAL wf_value *v,         \
        const WF_GLOBAL wf_value *bias, const WF_GLOBAL wf_value *mask,                            \
        const WF_GLOBAL wf_value *rotary, WF_GLOBAL wf_value *y, float scale, float bias_scale,    \
        uint tokens, uint heads, uint sharing, uint q_stride, uint k_stride, uint v_stride,        \
        uint k_first, uint v_first, uint batch

/* A running maximum starts here, so that a masked key's score minus it is not NaN. */
#define LEAST_SCORE (-3e38f)

/* A head's part of a tensor, for one position. */
typedef struct {
    const WF_GLOBAL wf_value *values, *rotary;
    uint stride, rotary_stride;
} wf_head;

#define wf_head_of(tensor, position, stride, first, rotary_first)                                  \
    {                                                                                              \
        (tensor) + (size_t)(position)*tokens *(stride) + (first),                                  \
            rotary ? rotary + (rotary_first) : rotary, stride, heads / sharing *KEY_WIDTH          \
    }

#endif
