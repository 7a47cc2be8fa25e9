/* Chess positions for lc0 and Maia networks: a FEN in, input planes and legal moves out. */
#ifndef WINOFUSE_CHESS_H
#define WINOFUSE_CHESS_H

#include "winofuse.h"

#ifdef __cplusplus
extern "C" {
#endif

#define WF_CHESS_PLANES 112
#define WF_CHESS_POLICY_SIZE 1858
#define WF_CHESS_MAX_MOVES 256

typedef struct wf_chess_move {
    char name[6];          /* "e2e4", "e7e8q"; castling is "e1g1" */
    uint16_t policy_index; /* its logit in the "policy" output */
} wf_chess_move;

typedef struct wf_chess_position {
    wf_packed_plane planes[WF_CHESS_PLANES]; /* the "planes" input, as WF_INPUT_PACKED */
    uint32_t in_check;                       /* with no moves: 1 is mate, 0 is stalemate */
    uint32_t move_count;
    wf_chess_move moves[WF_CHESS_MAX_MOVES]; /* the legal moves */
} wf_chess_position;

/* Encodes a position as lc0 does by default: unless it is the starting position, it also stands in
 * for the history before it. `input_format` is the model's chess_input_format: 1 to 5, 132 or 133.
 * The FEN's two clocks may be missing. An illegal position is WF_INVALID. Any number of threads may
 * call this at once. */
WF_API wf_status wf_chess_encode(const char *fen, uint32_t input_format, wf_chess_position *out,
                                 wf_error *err);

#ifdef __cplusplus
}
#endif

#endif
