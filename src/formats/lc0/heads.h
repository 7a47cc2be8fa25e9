/* The heads of a multi-head lc0 file, by name. */
#pragma once

#include "formats/protobuf.h"

typedef struct wf_lc0_head_kind {
    const char *name;
    uint32_t group;       /* the field of Weights that holds the heads */
    uint32_t first;       /* the first head's field there; the others follow it */
    const char *heads[5]; /* ended by NULL */
} wf_lc0_head_kind;

extern const wf_lc0_head_kind wf_lc0_policy_heads, wf_lc0_value_heads;

/* Says whether the file has several heads of the kind, and gives the message that holds the chosen
 * one: its own if so, else `weights`. A missing head is a failure in the message's `error`. */
bool wf_lc0_find_head(wf_pb_message weights, const wf_lc0_head_kind *kind, uint32_t choice,
                      wf_pb_message *head);
