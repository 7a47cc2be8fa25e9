/* Gives tensors their buffers, by liveness. */
#include "plan/planner.h"

#include <stdlib.h>

typedef struct lifetime {
    uint32_t last_pass, buffer;
    bool placed;
} lifetime;

/* Prefers the smallest free buffer that is large enough, then the largest one. */
static bool suits_better(size_t candidate, size_t best, size_t wanted) {
    if ((candidate >= wanted) != (best >= wanted))
        return candidate >= wanted;
    return candidate >= wanted ? candidate < best : candidate > best;
}

/* `free_from[buffer]` is the first pass that may write the buffer again. */
static uint32_t pick_buffer(wf_planner *p, const uint32_t *free_from, uint32_t pass, size_t bytes) {
    size_t *sizes = p->schedule->buffers.at;
    uint32_t count = p->schedule->buffers.count, best = count;
    for (uint32_t i = 0; i < count && !p->overrides.separate_buffers; i++)
        if (free_from[i] <= pass && (best == count || suits_better(sizes[i], sizes[best], bytes)))
            best = i;
    if (best < count)
        sizes[best] = bytes > sizes[best] ? bytes : sizes[best];
    else if (!wf_list_append(&p->schedule->buffers, bytes))
        wf_out_of_memory(p);
    return best;
}

static void place_tensors(wf_planner *p, lifetime *lives, uint32_t *free_from) {
    for (uint32_t i = 0; i < p->plan.passes.count; i++)
        for (const wf_arg *arg = p->plan.passes.at[i].args; arg->kind != WF_ARG_END; arg++)
            if (arg->kind == WF_ARG_BUFFER)
                lives[arg->value].last_pass = i;

    for (uint32_t i = 0; i < p->plan.passes.count; i++) {
        for (wf_arg *arg = p->plan.passes.at[i].args; arg->kind != WF_ARG_END; arg++) {
            if (arg->kind != WF_ARG_BUFFER)
                continue;
            lifetime *life = &lives[arg->value];
            if (!life->placed) {
                life->placed = true;
                life->buffer = pick_buffer(p, free_from, i, p->tensors.at[arg->value]);
                free_from[life->buffer] = life->last_pass + 1;
            }
            arg->value = life->buffer;
        }
    }
}

void wf_assign_buffers(wf_planner *p) {
    lifetime *lives = calloc(p->tensors.count + 1, sizeof *lives);
    uint32_t *free_from =
        calloc(p->tensors.count + p->schedule->buffers.count + 1, sizeof *free_from);
    if (lives && free_from)
        place_tensors(p, lives, free_from);
    else
        wf_out_of_memory(p);
    free(lives);
    free(free_from);
}
