#include "formats/random/random.h"

#include "base/random.h"
#include "chess/planes.h"

#include <math.h>
#include <stdlib.h>

/* Uniform values, three to a draw. Their 21 bits are more than fp16 holds, as in a real network. */
wf_array wf_random_array(wf_draws *draws, size_t count, double mean, double deviation) {
    const size_t per_draw = 3;
    float *data = draws->out_of_memory ? NULL : malloc((count + per_draw) * sizeof *data);
    if (!data) {
        draws->out_of_memory = true;
        return (wf_array){0};
    }
    double range = sqrt(12) * deviation;
    float lowest = (float)(mean - range / 2), step = (float)(range * 0x1p-21);
    for (size_t i = 0; i < count; i += per_draw) {
        uint64_t bits = wf_next_bits(&draws->state);
        for (size_t j = 0; j < per_draw; j++)
            data[i + j] = lowest + step * (float)(int32_t)(bits >> 21 * j & 0x1fffff);
    }
    return (wf_array){data, count};
}

wf_lc0_layer wf_random_dense(wf_draws *draws, size_t outputs, size_t inputs,
                             double input_mean_square, double mean, double deviation) {
    wf_lc0_layer layer = {0};
    layer.weights = wf_random_array(draws, outputs * inputs, 0,
                                    deviation / sqrt((double)inputs * input_mean_square));
    layer.bias = wf_random_array(draws, outputs, mean, 0.2 * deviation);
    return layer;
}

void wf_cancel_shared_level(wf_array weights, size_t inputs, size_t taps) {
    for (size_t first = 0; inputs > 1 && first < weights.count; first += inputs * taps) {
        float *output = weights.data + first, sums[9] = {0};
        for (size_t i = 0; i < inputs; i++)
            for (size_t t = 0; t < taps; t++)
                sums[t] += output[i * taps + t];
        for (size_t t = 0; t < taps; t++)
            sums[t] /= (float)inputs;
        for (size_t i = 0; i < inputs; i++)
            for (size_t t = 0; t < taps; t++)
                output[i * taps + t] -= sums[t];
    }
}

float wf_plane_strength(size_t plane) {
    if (plane < WF_SLOT_PLANES) /* the current position */
        return 1.5f;
    if (plane == WF_CLOCK_PLANE) /* which reaches 100 */
        return 0.009f;
    /* History is sparse; the other planes fill the board. */
    return plane < WF_CASTLING_PLANE ? 1 : 0.3f;
}
