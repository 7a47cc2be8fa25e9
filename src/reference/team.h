/* Threads that share the tasks of one operation after another. */
#pragma once

#include "base/base.h"

#include <stdatomic.h>

#define WF_MAX_TEAM 32

/* `member` is below the team's size. No two tasks that run at once have the same. */
typedef void wf_task(const void *job, size_t task, uint32_t member);

typedef struct wf_team {
    uint32_t size; /* counting the caller, which is member 0 */
    pthread_mutex_t lock;
    pthread_cond_t posted, finished;
    pthread_t helpers[WF_MAX_TEAM];
    uint32_t started, numbered; /* helpers */
    uint32_t wanted, busy;      /* helpers, for this job */
    bool stopping;
    wf_task *run;
    const void *job;
    size_t count;
    atomic_size_t next;
} wf_team;

/* Threads start when there is work enough for them. Any that cannot start is done without. */
void wf_team_init(wf_team *team, uint32_t threads);
void wf_team_clear(wf_team *team);

/* Returns when all `count` tasks have run. `cost` is that of them all, in multiply-adds. */
void wf_team_run(wf_team *team, wf_task *run, const void *job, size_t count, double cost);
