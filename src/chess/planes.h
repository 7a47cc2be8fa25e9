/* The order of lc0's input planes: the boards of the history, then planes for the rest of the
 * state. */
#pragma once

#include <winofuse/chess.h>

enum {
    WF_HISTORY_SLOTS = 8,
    WF_SLOT_PLANES = 13, /* six of our pieces, six of theirs, and repetition */
    WF_CASTLING_PLANE = WF_HISTORY_SLOTS * WF_SLOT_PLANES, /* four of them */
    WF_SIDE_PLANE = 108, /* canonical formats put the en-passant file here */
    WF_CLOCK_PLANE = 109,
    WF_ARMAGEDDON_PLANE = 110,
    WF_ONES_PLANE = 111
};
