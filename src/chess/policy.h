/* The 1858 moves of an lc0 policy. Squares are 8 * rank + file, seen from the mover's side. */
#pragma once

#include <winofuse/chess.h>

#define WF_POLICY_PLANES 73 /* of a convolution head's output that hold moves */

/* A promotion to a knight shares the entry of the plain move. */
typedef enum wf_policy_promotion {
    WF_POLICY_PLAIN = 0,
    WF_POLICY_QUEEN = 1,
    WF_POLICY_ROOK = 2,
    WF_POLICY_BISHOP = 3
} wf_policy_promotion;

/* Castling is the king taking its own rook. */
typedef struct wf_policy_move {
    uint8_t from, to;
    uint8_t promotion; /* a wf_policy_promotion */
} wf_policy_move;

/* WF_CHESS_POLICY_SIZE entries, in the order of the logits. Any thread may call this. */
const wf_policy_move *wf_policy_moves(void);

/* The move's place in that table, or -1. */
int wf_policy_index(wf_policy_move move);

/* The plane of a convolution head's output that holds the move's logit, at square `from`. */
int wf_policy_plane(wf_policy_move move);
