/* What a chess network says of a position: the moves' probabilities and the value. */
#pragma once

#include <winofuse/chess.h>

#include "options.h"
#include "session.h"

enum {
    WIN,
    DRAW,
    LOSS,
    WDL_SIZE
};

typedef struct ranked_move {
    const char *name;
    double logit;
    double probability;
} ranked_move;

/* All for the side to move. */
typedef struct chess_verdict {
    const char *game_over; /* "checkmate", "stalemate" or NULL */
    uint32_t move_count;
    ranked_move moves[WF_CHESS_MAX_MOVES]; /* likeliest first; the position owns the names */
    bool has_wdl;
    bool has_moves_left;
    double wdl[WDL_SIZE];
    double value; /* from -1 to 1 */
    double plies_left;
} chess_verdict;

/* Loads NET, and refuses it unless it is a chess network. Its moves-left head may be left out. */
bool chess_load(session *s, const options *opts, bool moves_left);

/* Opens the device, and compiles for one position at a time. */
bool chess_compile(session *s, const options *opts);

/* `temperature` is above 0. */
bool chess_judge(const session *s, const wf_chess_position *position, double temperature,
                 chess_verdict *out);
