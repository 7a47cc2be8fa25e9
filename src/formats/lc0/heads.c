#include "formats/lc0/heads.h"

#include "formats/lc0/schema.h"
#include "formats/loaders.h"

#include <string.h>

#define LIST_BYTES 64

const wf_lc0_head_kind wf_lc0_policy_heads = {"policy",
                                              LC0_WEIGHTS_POLICY_HEADS,
                                              LC0_POLICY_HEADS_VANILLA,
                                              {"vanilla", "optimistic", "soft", "opponent"}};
const wf_lc0_head_kind wf_lc0_value_heads = {
    "value", LC0_WEIGHTS_VALUE_HEADS, LC0_VALUE_HEADS_WINNER, {"winner", "q", "st"}};

/* Those whose bits are set. */
static const char *list_heads(const wf_lc0_head_kind *kind, uint32_t bits, char text[LIST_BYTES]) {
    int used = 0;
    for (uint32_t i = 0; kind->heads[i]; i++)
        if (bits >> i & 1)
            used += snprintf(text + used, (size_t)(LIST_BYTES - used), "%s%s", used ? ", " : "",
                             kind->heads[i]);
    return used ? text : "none";
}

static wf_status choose(const wf_lc0_head_kind *kind, const char *name, uint32_t *out,
                        wf_error *err) {
    for (*out = 0; kind->heads[*out]; ++*out)
        if (!name || strcmp(name, kind->heads[*out]) == 0)
            return WF_OK;
    char known[LIST_BYTES];
    return wf_fail(err, WF_INVALID, "the %s head must be one of %s, not '%.40s'", kind->name,
                   list_heads(kind, UINT32_MAX, known), name);
}

wf_status wf_lc0_choose_heads(const wf_load_params *params, wf_lc0_heads *out, wf_error *err) {
    WF_TRY(choose(&wf_lc0_policy_heads, params->policy_head, &out->policy, err));
    return choose(&wf_lc0_value_heads, params->value_head, &out->value, err);
}

bool wf_lc0_find_head(wf_pb_message weights, const wf_lc0_head_kind *kind, uint32_t choice,
                      wf_pb_message *head) {
    bool several = wf_pb_has(weights, kind->group);
    wf_pb_message group = wf_pb_child(weights, kind->group);
    uint32_t present = !several;
    for (uint32_t i = 0; kind->heads[i]; i++)
        present |= (uint32_t)wf_pb_has(group, kind->first + i) << i;
    char others[LIST_BYTES];
    if (!(present >> choice & 1) && weights.error->status == WF_OK)
        wf_error_set(weights.error, WF_INVALID, 0, "the file lacks '%s'; it has %s",
                     kind->heads[choice], list_heads(kind, present, others));
    *head = several ? wf_pb_child(group, kind->first + choice) : weights;
    return several;
}
