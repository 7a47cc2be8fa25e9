#include "reference/team.h"

#define HELPER_COST 3e5 /* less work than this does not pay for waking a thread */

void wf_team_init(wf_team *team, uint32_t threads) {
    *team = (wf_team){.size = threads < WF_MAX_TEAM ? wf_max(threads, 1) : WF_MAX_TEAM};
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->posted, NULL);
    pthread_cond_init(&team->finished, NULL);
}

static void take_tasks(wf_team *team, uint32_t member) {
    for (size_t task; (task = atomic_fetch_add(&team->next, 1)) < team->count;)
        team->run(team->job, task, member);
}

static void *help(void *argument) {
    wf_team *team = argument;
    pthread_mutex_lock(&team->lock);
    uint32_t member = ++team->numbered;
    while (!team->stopping) {
        if (team->wanted == 0) {
            pthread_cond_wait(&team->posted, &team->lock);
            continue;
        }
        team->wanted--;
        team->busy++;
        pthread_mutex_unlock(&team->lock);
        take_tasks(team, member);
        pthread_mutex_lock(&team->lock);
        if (--team->busy == 0)
            pthread_cond_signal(&team->finished);
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

void wf_team_run(wf_team *team, wf_task *run, const void *job, size_t count, double cost) {
    uint32_t helpers = 0;
    while (helpers + 1 < team->size && helpers + 1 < count && (helpers + 1) * HELPER_COST < cost)
        helpers++;
    while (team->started < helpers && wf_thread_start(&team->helpers[team->started], help, team))
        team->started++;

    pthread_mutex_lock(&team->lock);
    team->run = run;
    team->job = job;
    team->count = count;
    atomic_store(&team->next, 0);
    team->wanted = helpers;
    pthread_mutex_unlock(&team->lock);
    if (helpers)
        pthread_cond_broadcast(&team->posted);

    take_tasks(team, 0);
    pthread_mutex_lock(&team->lock);
    team->wanted = 0; /* a helper that has yet to wake is not waited for */
    while (team->busy > 0)
        pthread_cond_wait(&team->finished, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

void wf_team_clear(wf_team *team) {
    pthread_mutex_lock(&team->lock);
    team->stopping = true;
    pthread_cond_broadcast(&team->posted);
    pthread_mutex_unlock(&team->lock);
    for (uint32_t i = 0; i < team->started; i++)
        pthread_join(team->helpers[i], NULL);
    pthread_cond_destroy(&team->finished);
    pthread_cond_destroy(&team->posted);
    pthread_mutex_destroy(&team->lock);
}
