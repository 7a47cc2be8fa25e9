/* Runs a scenario again and again, and fails another of its calls each time.
 *
 * A scenario makes its calls whatever came of those before, as a careless application would. So
 * every handle is used and destroyed after every failure. */
#ifndef WF_TESTS_FAULTS_WALK_H
#define WF_TESTS_FAULTS_WALK_H

#include "faults/machine.h"

typedef struct scenario scenario;
struct scenario {
    const char *name;
    void (*run)(const scenario *s);
    const char *devices[2];
    card card;
    wf_net_params params;
    const void *detail;
    bool work_varies; /* with the timing */
};

typedef enum thoroughness {
    EVERY_CALL, /* with each effect */
    EVERY_SITE, /* one call for each way through the innermost functions, with one effect */
    SAMPLE      /* a fifth of those */
} thoroughness;

/* ---- For main ---- */

/* Prints a line of counts, and what went wrong. Gives the number of trials that failed. */
uint32_t walk(const scenario *s, thoroughness how);

/* Runs it with no fault, and prints any complaint. */
bool run_once(const scenario *s);

/* The same for what is made once and then kept, so it may leak. */
void warm_up(const scenario *s);

void print_totals(void);

/* ---- For scenarios ---- */

/* Calls may fail from here on. */
void arm(void);

/* Makes a call that takes `&err`, and checks how it fails. Yields whether it succeeded. */
extern _Thread_local wf_error err;
#define STEP(call) (err = (wf_error){0}, check_step(call, #call))
bool check_step(wf_status status, const char *call);

/* A call of the application's own to a driver. */
#define OWN(statement)                                                                             \
    do {                                                                                           \
        sheltered++;                                                                               \
        statement;                                                                                 \
        sheltered--;                                                                               \
    } while (0)

/* The library said that it does the work in another way. */
void note_fallback(void);

/* Results that were given without an error must be those of the run without a fault. `place` tells
 * a scenario's results apart. */
#define MAX_RESULTS 16
void note_result(uint32_t place, const float *values, size_t count);
void note_hash(uint32_t place, uint64_t hash);

#endif
