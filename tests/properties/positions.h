/* A few random positions for a trial, as its caller would store them, with their right outputs.
 * Batches of any size are drawn from them, so the reference has little to do. */
#ifndef WF_TESTS_POSITIONS_H
#define WF_TESTS_POSITIONS_H

#include "properties/trial.h"

/* The ordinary ones come first. The others hold such values, as far as the input type can. */
enum {
    ORDINARY_POSITIONS = 3,
    ALL_NAN = ORDINARY_POSITIONS,
    SOME_INFINITE,
    ALL_HUGE,
    POSITION_KINDS
};

typedef struct positions {
    char *inputs[WF_MAX_PORTS];    /* of each kind, in the trial's type and layout */
    float *expected[WF_MAX_PORTS]; /* of the ordinary ones, in its layout */
} positions;

positions make_positions(trial *t);
void free_positions(positions *p);

#endif
