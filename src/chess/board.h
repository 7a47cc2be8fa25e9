/* A chess position and its rules, Chess960 castling included. Squares are 8 * rank + file, with
 * a1 = 0, always from White's side. */
#pragma once

#include "base/base.h"

#include <winofuse/chess.h>

#define WF_BLANKS " \t\r\n"
#define WF_SHOWN_CHARACTERS 24 /* of the user's text, in a message */
#define WF_NO_SQUARE (-1)
#define WF_PIECE_LETTERS " pnbrqk" /* by wf_piece_kind */

typedef enum wf_piece_kind {
    WF_EMPTY,
    WF_PAWN,
    WF_KNIGHT,
    WF_BISHOP,
    WF_ROOK,
    WF_QUEEN,
    WF_KING
} wf_piece_kind;

enum {
    WF_WHITE,
    WF_BLACK
};

enum {
    WF_QUEENSIDE,
    WF_KINGSIDE
};

typedef struct wf_piece {
    uint8_t kind; /* a wf_piece_kind */
    uint8_t colour;
} wf_piece;

typedef struct wf_board {
    wf_piece squares[64];
    int mover;               /* the colour to move */
    int castling_rook[2][2]; /* [colour][wing]: its square while the right lasts, or WF_NO_SQUARE */
    int en_passant;          /* the square that a pawn has just passed over, or WF_NO_SQUARE */
    uint32_t halfmove_clock;
} wf_board;

/* Castling is the king taking its own rook, which is unambiguous in Chess960 too. */
typedef struct wf_board_move {
    int from, to;
    wf_piece_kind promotion; /* WF_EMPTY if none */
} wf_board_move;

typedef struct wf_board_moves {
    uint32_t count;
    wf_board_move moves[WF_CHESS_MAX_MOVES];
} wf_board_moves;

/* Steps as (file, rank). Even rays are straight and odd ones diagonal. Both go clockwise from
 * north, which is the order of a convolution policy's planes. */
extern const int wf_ray_steps[8][2], wf_knight_steps[8][2];

static inline bool wf_board_holds(const wf_board *board, int square, int colour, int kind) {
    return square != WF_NO_SQUARE && board->squares[square].kind == kind &&
           board->squares[square].colour == colour;
}

/* The rank step of that colour's pawns. */
static inline int wf_forward(int colour) {
    return colour == WF_WHITE ? 1 : -1;
}

/* The square on `file` of that colour's first rank. */
static inline int wf_home_square(int colour, int file) {
    return (colour == WF_WHITE ? 0 : 56) + file;
}

/* WF_NO_SQUARE if the step leaves the board. */
int wf_square_step(int square, int files, int ranks);

/* Bit s is set if square s holds such a piece. */
uint64_t wf_board_mask(const wf_board *board, int colour, int kind);

/* The board must hold that king. */
int wf_board_king(const wf_board *board, int colour);

/* How many pieces of colour `by` attack the square. */
int wf_board_attackers(const wf_board *board, int square, int by);

/* How many pieces attack that colour's king. */
int wf_board_checkers(const wf_board *board, int colour);

bool wf_board_is_castling(const wf_board *board, wf_board_move move);

/* Leaves an en-passant square only if an enemy pawn stands beside the pawn, as lc0 does. */
wf_board wf_board_play(const wf_board *board, wf_board_move move);

/* UCI's name. Castling is the king's two steps where ordinary chess has that move, unless
 * `chess960`. Otherwise it keeps the rook's square, since the king's goal could be a plain move. */
void wf_board_name_move(const wf_board *board, wf_board_move move, bool chess960, char name[6]);

/* Parses a FEN, an EPD line or "startpos", and refuses a position that breaks the rules. The
 * functions above and below rely on those checks. `*moves` is what follows the word "moves", or an
 * empty string. */
wf_status wf_board_from_fen(const char *fen, wf_board *out, const char **moves, wf_error *err);

void wf_board_legal_moves(const wf_board *board, wf_board_moves *out);

/* Those of the piece on one square. */
void wf_board_legal_moves_from(const wf_board *board, int from, wf_board_moves *out);
