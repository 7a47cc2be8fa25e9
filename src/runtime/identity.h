/* What a pool needs to know of nets and devices, beyond the public API. */
#pragma once

#include "base/base.h"

/* Equal for nets of one structure that have the same weights now. */
uint64_t wf_net_identity(const wf_net *net);

/* Whether its model is of wf_model_with_moves. */
bool wf_net_takes_moves(const wf_net *net);

/* Whether the list has a better way to the same GPU: CUDA, or else a driver that is ranked higher.
 */
bool wf_has_better_twin(const wf_device_list *list, uint32_t index);
