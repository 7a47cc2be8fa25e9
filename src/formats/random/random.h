/* Networks with seeded weights. They play no game, but on real positions their activations stay
 * near 1 at any depth and every tensor moves the outputs, so a wrong kernel shows. */
#pragma once

#include "formats/lc0/net.h"

/* docs/formats.md has the meanings. A 0 means none. */
typedef struct wf_random_spec {
    uint32_t width, depth, seed;
    uint32_t se, mish;                        /* of a tower */
    uint32_t heads, feed_forward;             /* of either transformer */
    uint32_t relu2, smolgen, position, value; /* of lc0's */
    uint32_t nested, groups, rms;             /* of KataGo's */
} wf_random_spec;

/* These two say whether memory sufficed. Clear the net afterwards either way. */
bool wf_random_lc0_tower(const wf_random_spec *spec, wf_lc0_net *net);
bool wf_random_lc0_transformer(const wf_random_spec *spec, wf_lc0_net *net);

wf_status wf_random_katago(const wf_random_spec *spec, wf_model **out, wf_error *err);

/* The width of a transformer's layers. */
static inline uint32_t wf_random_layer_width(const wf_random_spec *spec) {
    return spec->nested ? wf_ceil_div(spec->width, 2) : spec->width;
}

typedef struct wf_draws {
    uint64_t state;
    bool out_of_memory; /* from then on, arrays are empty */
} wf_draws;

wf_array wf_random_array(wf_draws *draws, size_t count, double mean, double deviation);

/* Gives outputs of this mean and deviation. */
wf_lc0_layer wf_random_dense(wf_draws *draws, size_t outputs, size_t inputs,
                             double input_mean_square, double mean, double deviation);

/* Makes the weights of each output and tap sum to zero over the inputs. Activations share a
 * positive level, which would otherwise give each output a large constant of its own. */
void wf_cancel_shared_level(wf_array weights, size_t inputs, size_t taps);

/* How strongly lc0's first layer should read a plane. */
float wf_plane_strength(size_t plane);
