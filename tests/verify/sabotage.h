/* Makes `device` compute wrongly, as a driver with a faulty compiler would. Most faults are planted
 * in launches, so that they need no kernels of their own. */
#ifndef WF_TESTS_SABOTAGE_H
#define WF_TESTS_SABOTAGE_H

#include "device/harness.h"

typedef enum fault_kind {
    DOES_NOTHING,
    FORGETS_THE_LAST, /* of two positions or more */
    CANNOT_LAUNCH,
    CANNOT_BUILD,
    MISCOMPILED /* ReLU lets negative values through */
} fault_kind;

typedef struct sabotage {
    /* The fault strikes kernels whose "NAME DEFINES" holds this. "vendor" is the GEMM. */
    const char *victim;
    fault_kind kind;
    uint32_t largest_batch; /* that any kernel was given */
} sabotage;

extern sabotage planted;

/* Fixtures. They work in a new folder, and a CPU plans as a GPU does. */
int begin_sabotage(void **state);
int end_sabotage(void **state);

/* So that they reach the compiler again. No net may be using them. */
void forget_victims(void);

extern wf_caps true_caps;

#endif
