/* Lays out weights and tables in device buffers that all the plans share. */
#pragma once

#include "plan/planner.h"

/* A node and a role name a constant. A family numbers its own roles with wf_family_role. */
enum {
    WF_ROLE_MATRIX,
    WF_ROLE_BIAS,
    WF_ROLE_TERMS
};
#define wf_family_role(family, number) ((WF_FAMILY_##family + 1) << 16 | (number))

/* A constant being laid out. If an earlier plan made it, the same steps only find its places. */
typedef struct wf_store {
    wf_arg arg;
    size_t bytes;
    bool fresh;
} wf_store;

wf_store wf_open_store(wf_planner *p, wf_node_id node, uint32_t role);

/* Each of these adds a part, and returns its place in units of 16 bytes. Parts of a multiple of 64
 * bytes follow one another with no gap. */
uint32_t wf_store_floats(wf_planner *p, wf_store *store, const float *data, size_t count,
                         size_t padded_count);
uint32_t wf_store_copy(wf_planner *p, wf_store *store, const void *data, size_t bytes);
/* Takes over `fill.owned`, which must be NULL unless the store is fresh. */
uint32_t wf_store_fill(wf_planner *p, wf_store *store, wf_fill fill, size_t bytes);
/* The caller writes the part, unless the result is NULL. `place` receives its place. */
void *wf_store_owned(wf_planner *p, wf_store *store, size_t bytes, uint32_t *place);
/* Works out `packing.items`. Only PACK_SQUEEZE has a `b`. */
uint32_t wf_store_packed(wf_planner *p, wf_store *store, const float *a, const float *b,
                         wf_packing packing);
/* The weights of a convolution or dense node. Works out the packing's outputs, inputs and taps. */
uint32_t wf_store_weights(wf_planner *p, wf_store *store, wf_node_id id, wf_packing packing);
/* The same, as conv.h wants them. */
uint32_t wf_store_matrix(wf_planner *p, wf_store *store, wf_node_id id);
/* Turns [channels][points] into [points][stride]. */
uint32_t wf_store_by_point(wf_planner *p, wf_store *store, const float *data, uint32_t channels,
                           uint32_t points, bool to_half);
uint32_t wf_store_bias(wf_planner *p, wf_store *store, wf_node_id id);
/* The two arrays of a scale-and-bias or layer-norm node, as [2][stride]. */
void wf_store_scale_bias(wf_planner *p, wf_store *store, wf_node_id id);

/* Whole constants. WF_NO_NODE gives no buffer. */
wf_arg wf_matrix_constant(wf_planner *p, wf_node_id id);
wf_arg wf_bias_constant(wf_planner *p, wf_node_id id);
wf_arg wf_scale_bias_constant(wf_planner *p, wf_node_id id);
/* The `terms` of conv.h. `scale_bias` may be WF_NO_NODE. */
wf_arg wf_terms_constant(wf_planner *p, wf_node_id conv, wf_node_id scale_bias);
