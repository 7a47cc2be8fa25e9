/* What the mock drivers share: which call fails, who holds what, and which commands are pending.
 * Hold the lock for all that follows it here. */
#ifndef WF_TESTS_FAULTS_MACHINE_H
#define WF_TESTS_FAULTS_MACHINE_H

#include "base/base.h"

#include <stdlib.h>
#include <string.h>

/* What the mocks pretend to be. Each has two devices. */
typedef struct card {
    const char *platform;  /* OpenCL's */
    uint32_t capability;   /* NVIDIA's, as major * 10 + minor; or 0 */
    int driver_version;    /* CUDA's, if it is not that of the headers */
    uint32_t kernel_group; /* the largest that a kernel can have, if less than the device says */
    size_t memory_bytes;   /* if it is scarce */
    bool allocates_late;   /* at a buffer's first use */
    uint32_t first_capability; /* of CUDA's first device, if it differs */
    uint32_t context_units;    /* that a CUDA context has, if not all */
    uint32_t most_local_bytes; /* that OpenCL's compiler takes, if it has a limit */
    bool lists_a_cpu;          /* as OpenCL's second device */
    bool no_pools;
    bool raises_alarms;
    bool clblast_keeps_contexts;
    bool fast_clock;          /* each reading is 20 ms later, so the tuner is soon done */
    bool real_sources;        /* or else short texts, which save much time */
    uint32_t subgroup_builds; /* so far; it has them as a feature, but not as an extension */
} card;

extern card mock_card;

/* It may be taken again by the thread that holds it. */
void machine_lock(void);
void machine_unlock(void);

/* ---- faults.c ---- */

typedef enum fault_kind {
    FAULT_HOST, /* memory and threads */
    FAULT_DRIVER,
    FAULT_KINDS
} fault_kind;

typedef enum fault_effect {
    NO_FAULT,
    LACKS_MEMORY, /* this call, once */
    BREAKS,       /* this call, once, with another error */
    LASTS         /* this call and all later ones of its kind */
} fault_effect;

#define MAX_CALLS 65536

typedef struct trial {
    fault_kind kind;
    fault_effect effect;
    uint32_t index; /* of the call that fails */
    bool armed;     /* calls before this are not counted */

    uint32_t calls[FAULT_KINDS];
    uint64_t *sites[FAULT_KINDS]; /* NULL, or gets a hash of each call's site */
    const char *struck;           /* the name of the first call that failed */
    uint32_t work;                /* commands that compute or carry data */
    char complaint[640];          /* the first thing that was wrong */
} trial;

extern trial current;

/* While this is above 0, the thread's calls are the application's, and never fail. */
extern _Thread_local int sheltered;

/* Counts a call, and says how it must fail. */
fault_effect fault_at(fault_kind kind, const char *call);

/* Whether the driver has failed for good, which ends all its commands. */
bool device_is_lost(void);

void complain(const char *format, ...) WF_PRINTF(1, 2);

/* Writes what the host reads from a null driver: zeros, and perhaps the alarm after them. */
void *deliver(void *host, size_t bytes);

/* ---- host.c ---- */

/* The mocks' own memory is not counted, and never fails. */
void *__real_calloc(size_t count, size_t bytes);
void __real_free(void *memory);

/* ---- clblast.c ---- */

/* Those that the library keeps for CLBlast's sake. */
void release_parked_contexts(void);

/* ---- ledger.c: one entry for each allocation, thread, and reference to a driver's object ---- */

void ledger_add(const void *object, const char *origin);
bool ledger_remove(const void *object);
bool ledger_has(const void *object);
size_t ledger_size(void);
const char *ledger_newest(void);
void ledger_forget_newest(void);

/* These two complain if the ledger lacks the object. */
void ledger_drop(const void *object, const char *call);
void ledger_check(const void *object, const char *call);

/* ---- timeline.c: a command ends only when somebody waits for it, or polls it twice ---- */

typedef struct command command;

/* A command that follows these two, either of which may be NULL. */
command *command_after(command *one, command *other);

/* `memory` is any pointer that stands for it. Complains of a race with a pending command. */
void command_uses(command *c, const void *memory, bool writes, const char *call);

/* These accept NULL. */
void command_wait(command *c);
bool command_poll(command *c);

/* Complains if a pending command uses the memory, unless `after` follows it. */
void check_unused(const void *memory, command *after, const char *call);

/* Zeroed memory that lasts until the timeline is reset. */
void *trial_memory(size_t bytes);
void timeline_reset(void);

#endif
