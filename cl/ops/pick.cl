/* pick: writes the logits of each position's moves to an output, or their softmax.
 *   table  [available]        where each logit lies, as in gather.cl
 *   moves  [position][count]  the caller's floats, from byte `moves_offset` on: indices into the
 *                             table. A negative one is padding, and any other value gives NaN
 *   y      [position][count]  float32, from byte `y_offset` on
 * With SOFTMAX, `sharpness` holds the bits of 1 / temperature. LANES work-items share a
 * position, and each keeps SHARE of its logits, since the moves may lie in the host's memory. */
#include "ops/lanes.h"

#define PADDING (-1e9f)
#define MASKED (-1e4f)

WF_KERNEL void pick(const WF_GLOBAL wf_value *WF_RESTRICT x,
                    const WF_GLOBAL wf_value *WF_RESTRICT z, const WF_GLOBAL int *WF_RESTRICT table,
                    const WF_GLOBAL float *WF_RESTRICT moves, wf_u64 moves_offset,
                    WF_GLOBAL float *WF_RESTRICT y, wf_u64 y_offset, ALARM_PARAMETERS, uint x_size,
                    uint z_size, uint available, uint count, uint sharpness, uint batch) {
    size_t position = wf_global_item() / LANES;
    /* Work-items past the end have no moves, but must still reach the barriers. */
    uint first = position < batch ? wf_item() % LANES : count;
    float values[SHARE], top = PADDING, sum = 0.0f;
    WF_UNROLL
    for (uint i = 0; i < SHARE; i++) {
        uint k = first + i * LANES;
        values[i] = k < count ? moves[moves_offset / 4 + position * count + k] : -1.0f;
    }
    WF_UNROLL
    for (uint i = 0; i < SHARE; i++) {
        float move = values[i], logit = move < 0.0f ? PADDING : wf_float_of_bits(0x7fc00000);
        if (move >= 0.0f && move < (float)available && move == (float)(uint)move) {
            int at = table[(uint)move];
            logit = at >= (int)x_size ? wf_get(z[position * z_size + at - x_size])
                    : at >= 0         ? wf_get(x[position * x_size + at])
                                      : 0.0f;
        }
        values[i] = wf_finite_or_nan(logit);
        top = wf_larger(top, values[i]);
    }
#if SOFTMAX
    WF_LOCAL float parts[GROUP];
    top = wf_join_lanes(parts, LANES, true, top);
    WF_UNROLL
    for (uint i = 0; i < SHARE; i++) {
        values[i] =
            values[i] <= MASKED ? 0.0f : wf_exp((values[i] - top) * wf_float_of_bits(sharpness));
        sum += values[i];
    }
    sum = wf_join_lanes(parts, LANES, false, sum);
#endif
    WF_UNROLL
    for (uint i = 0; i < SHARE; i++) {
        uint k = first + i * LANES;
        float value = sum == 0.0f ? values[i] : values[i] / sum;
        if (k < count) {
            wf_alarm_unless_finite(value);
            y[y_offset / 4 + position * count + k] = value;
        }
    }
}
