#include "faults/machine.h"

#include "common/alarm.h"

#include <execinfo.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#define SITE_FRAMES 8 /* about three are the mock's */

card mock_card;
trial current;
_Thread_local int sheltered;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int lock_depth;

void machine_lock(void) {
    if (!lock_depth++)
        pthread_mutex_lock(&lock);
}

void machine_unlock(void) {
    if (!--lock_depth)
        pthread_mutex_unlock(&lock);
}

static uint64_t hash_site(void) {
    void *frames[SITE_FRAMES];
    int count = backtrace(frames, WF_COUNT(frames));
    return wf_hash(WF_HASH_START, frames, (size_t)count * sizeof *frames);
}

fault_effect fault_at(fault_kind kind, const char *call) {
    if (!current.armed || sheltered)
        return NO_FAULT;
    uint32_t index = current.calls[kind]++;
    if (current.sites[kind] && index < MAX_CALLS)
        current.sites[kind][index] = hash_site();
    if (!current.effect || kind != current.kind || index < current.index ||
        (index > current.index && current.effect != LASTS))
        return NO_FAULT;
    current.struck = current.struck ? current.struck : call;
    return current.effect;
}

bool device_is_lost(void) {
    return current.struck && current.kind == FAULT_DRIVER && current.effect == LASTS;
}

void *deliver(void *host, size_t bytes) {
    const uint32_t alarm = ALARM_RAISED;
    memset(host, 0, bytes);
    if (mock_card.raises_alarms && bytes >= sizeof alarm)
        memcpy((char *)host + bytes - sizeof alarm, &alarm, sizeof alarm);
    return host;
}

void complain(const char *format, ...) {
    va_list args;
    va_start(args, format);
    machine_lock();
    if (!*current.complaint)
        vsnprintf(current.complaint, sizeof current.complaint, format, args);
    machine_unlock();
    va_end(args);
}
