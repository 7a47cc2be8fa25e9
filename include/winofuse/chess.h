/* Chess positions for lc0 and Maia networks: a FEN and its moves in, input planes and legal moves
 * out. */
#ifndef WINOFUSE_CHESS_H
#define WINOFUSE_CHESS_H

#include "winofuse.h"

#ifdef __cplusplus
extern "C" {
#endif

#define WF_CHESS_PLANES 112
#define WF_CHESS_POLICY_SIZE 1858
#define WF_CHESS_MAX_MOVES 256
#define WF_CHESS_MAX_PLIES 20000 /* in a history; the 75-move rule ends every game sooner */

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

/* Encodes a position and its history as lc0 does by default. `fen` is a FEN, whose two clocks may
 * be missing, or an EPD line, or "startpos". Any of them may go on with "moves e2e4 e7e5 ...", in
 * UCI's notation; castling is "e1g1" or the king taking its rook. The first position also stands in
 * for the history before it, unless it is the starting position.
 *
 * `input_format` is the model's chess_input_format: 1 to 5, 132 or 133. An illegal position or move
 * is WF_INVALID, and more than WF_CHESS_MAX_PLIES moves are WF_UNSUPPORTED. Any number of threads
 * may call this at once. */
WF_API wf_status wf_chess_encode(const char *fen, uint32_t input_format, wf_chess_position *out,
                                 wf_error *err);

/* Both functions take Chess960. wf_chess_encode names castling as the king taking its rook only
 * where ordinary chess has no such move. This one always does, as UCI_Chess960 asks: "e1h1". */
WF_API wf_status wf_chess_encode_960(const char *fen, uint32_t input_format, wf_chess_position *out,
                                     wf_error *err);

#ifdef __cplusplus
}
#endif

#endif
