#include "faults/machine.h"

static struct entry {
    const void *object;
    const char *origin;
} entries[MAX_CALLS];
static size_t count;

/* Most objects are short-lived, so the search starts at the end. */
static struct entry *find(const void *object) {
    for (size_t i = count; i-- > 0;)
        if (entries[i].object == object)
            return &entries[i];
    return NULL;
}

void ledger_add(const void *object, const char *origin) {
    if (count == WF_COUNT(entries))
        abort();
    entries[count++] = (struct entry){object, origin};
}

bool ledger_remove(const void *object) {
    struct entry *entry = find(object);
    if (entry)
        memmove(entry, entry + 1, (size_t)(entries + --count - entry) * sizeof *entry);
    return entry;
}

bool ledger_has(const void *object) {
    return find(object);
}

size_t ledger_size(void) {
    return count;
}

const char *ledger_newest(void) {
    return entries[count - 1].origin;
}

void ledger_forget_newest(void) {
    count--;
}

void ledger_drop(const void *object, const char *call) {
    ledger_check(object, call);
    ledger_remove(object);
}

void ledger_check(const void *object, const char *call) {
    if (!ledger_has(object))
        complain("%s got an object to which no reference is held", call);
}
