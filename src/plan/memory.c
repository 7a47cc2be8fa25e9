/* Gives tensors their buffers, by liveness. */
#include "plan/planner.h"

#include <stdlib.h>

typedef struct lifetime {
    uint32_t last_pass, buffer;
    bool live;
} lifetime;

/* The buffers that hold no live tensor, by size and then by number. */
typedef struct spares {
    uint32_t *at, count;
} spares;

/* Where a buffer of this size and number belongs among them. */
static uint32_t place_of(const wf_planner *p, const spares *s, size_t bytes, uint32_t buffer) {
    uint32_t first = 0, end = s->count;
    while (first < end) {
        uint32_t middle = (first + end) / 2;
        size_t found = p->schedule->buffers.at[s->at[middle]];
        if (found < bytes || (found == bytes && s->at[middle] < buffer))
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static void give_back(const wf_planner *p, spares *s, uint32_t buffer) {
    if (p->overrides.separate_buffers || p->error.status)
        return;
    uint32_t place = place_of(p, s, p->schedule->buffers.at[buffer], buffer);
    memmove(s->at + place + 1, s->at + place, (s->count++ - place) * sizeof *s->at);
    s->at[place] = buffer;
}

/* The smallest spare that is large enough; or else the largest, which grows; or else a new one. */
static uint32_t take(wf_planner *p, spares *s, size_t bytes) {
    if (!s->count) {
        if (!wf_list_append(&p->schedule->buffers, bytes))
            wf_out_of_memory(p);
        return p->schedule->buffers.count - 1;
    }
    size_t *sizes = p->schedule->buffers.at, largest = sizes[s->at[s->count - 1]];
    uint32_t place = place_of(p, s, bytes < largest ? bytes : largest, 0), buffer = s->at[place];
    memmove(s->at + place, s->at + place + 1, (--s->count - place) * sizeof *s->at);
    sizes[buffer] = bytes > sizes[buffer] ? bytes : sizes[buffer];
    return buffer;
}

/* A pass takes all its buffers before it gives any back. */
static void place_pass(wf_planner *p, uint32_t pass, lifetime *lives, spares *s) {
    wf_arg *args = p->plan.passes.at[pass].args;
    for (const wf_arg *arg = args; arg->kind != WF_ARG_END; arg++) {
        if (arg->kind == WF_ARG_BUFFER && !lives[arg->value].live) {
            lives[arg->value].live = true;
            lives[arg->value].buffer = take(p, s, p->tensors.at[arg->value]);
        }
    }
    for (wf_arg *arg = args; arg->kind != WF_ARG_END; arg++) {
        if (arg->kind != WF_ARG_BUFFER)
            continue;
        lifetime *life = &lives[arg->value];
        arg->value = life->buffer;
        if (life->live && life->last_pass == pass) {
            life->live = false;
            give_back(p, s, life->buffer);
        }
    }
}

static void place_tensors(wf_planner *p, lifetime *lives, spares *s) {
    for (uint32_t i = 0; i < p->plan.passes.count; i++)
        for (const wf_arg *arg = p->plan.passes.at[i].args; arg->kind != WF_ARG_END; arg++)
            if (arg->kind == WF_ARG_BUFFER)
                lives[arg->value].last_pass = i;
    for (uint32_t buffer = 0; buffer < p->schedule->buffers.count; buffer++)
        give_back(p, s, buffer);
    for (uint32_t i = 0; i < p->plan.passes.count; i++)
        place_pass(p, i, lives, s);
}

void wf_assign_buffers(wf_planner *p) {
    lifetime *lives = calloc(p->tensors.count + 1, sizeof *lives);
    spares s = {.at = calloc(p->tensors.count + p->schedule->buffers.count + 1, sizeof *s.at)};
    if (lives && s.at)
        place_tensors(p, lives, &s);
    else
        wf_out_of_memory(p);
    free(lives);
    free(s.at);
}
