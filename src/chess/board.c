#include "chess/board.h"

#include <stdlib.h>

const int wf_ray_steps[8][2] = {{0, 1},  {1, 1},   {1, 0},  {1, -1},
                                {0, -1}, {-1, -1}, {-1, 0}, {-1, 1}};
const int wf_knight_steps[8][2] = {{1, 2},   {2, 1},   {2, -1}, {1, -2},
                                   {-1, -2}, {-2, -1}, {-2, 1}, {-1, 2}};

int wf_square_step(int square, int files, int ranks) {
    int file = square % 8 + files, rank = square / 8 + ranks;
    return file >= 0 && file < 8 && rank >= 0 && rank < 8 ? 8 * rank + file : WF_NO_SQUARE;
}

uint64_t wf_board_mask(const wf_board *board, int colour, int kind) {
    uint64_t mask = 0;
    for (int square = 0; square < 64; square++)
        mask |= (uint64_t)wf_board_holds(board, square, colour, kind) << square;
    return mask;
}

int wf_board_king(const wf_board *board, int colour) {
    int square = 0;
    while (square < 63 && !wf_board_holds(board, square, colour, WF_KING))
        square++;
    return square;
}

static int first_piece_along(const wf_board *board, int square, const int step[2]) {
    do
        square = wf_square_step(square, step[0], step[1]);
    while (square != WF_NO_SQUARE && board->squares[square].kind == WF_EMPTY);
    return square;
}

int wf_board_attackers(const wf_board *board, int square, int by) {
    int count = 0;
    for (int files = -1; files <= 1; files += 2)
        count += wf_board_holds(board, wf_square_step(square, files, -wf_forward(by)), by, WF_PAWN);
    for (int d = 0; d < 8; d++) {
        const int *ray = wf_ray_steps[d], *jump = wf_knight_steps[d];
        int far = first_piece_along(board, square, ray);
        count += wf_board_holds(board, far, by, WF_QUEEN);
        count += wf_board_holds(board, far, by, d % 2 ? WF_BISHOP : WF_ROOK);
        count += wf_board_holds(board, wf_square_step(square, ray[0], ray[1]), by, WF_KING);
        count += wf_board_holds(board, wf_square_step(square, jump[0], jump[1]), by, WF_KNIGHT);
    }
    return count;
}

int wf_board_checkers(const wf_board *board, int colour) {
    return wf_board_attackers(board, wf_board_king(board, colour), !colour);
}

bool wf_board_is_castling(const wf_board *board, wf_board_move move) {
    return wf_board_holds(board, move.to, board->mover, WF_ROOK);
}

static bool is_ordinary_castling(const wf_board *board, wf_board_move move) {
    return wf_board_is_castling(board, move) && move.from % 8 == 4 &&
           (move.to % 8 == 0 || move.to % 8 == 7);
}

void wf_board_name_move(const wf_board *board, wf_board_move move, bool chess960, char name[6]) {
    if (!chess960 && is_ordinary_castling(board, move))
        move.to = move.from + (move.to > move.from ? 2 : -2);
    *name++ = (char)('a' + move.from % 8);
    *name++ = (char)('1' + move.from / 8);
    *name++ = (char)('a' + move.to % 8);
    *name++ = (char)('1' + move.to / 8);
    if (move.promotion != WF_EMPTY)
        *name++ = WF_PIECE_LETTERS[move.promotion];
    *name = '\0';
}

static void castle(wf_board *board, wf_board_move move) {
    wf_piece king = board->squares[move.from], rook = board->squares[move.to];
    bool kingside = move.to > move.from;
    board->squares[move.from] = board->squares[move.to] = (wf_piece){0};
    board->squares[wf_home_square(king.colour, kingside ? 6 : 2)] = king;
    board->squares[wf_home_square(king.colour, kingside ? 5 : 3)] = rook;
}

static void move_piece(wf_board *board, wf_board_move move) {
    wf_piece piece = board->squares[move.from];
    if (piece.kind == WF_PAWN || board->squares[move.to].kind != WF_EMPTY)
        board->halfmove_clock = 0;
    if (piece.kind == WF_PAWN && move.to == board->en_passant)
        board->squares[move.to - 8 * wf_forward(piece.colour)] = (wf_piece){0};
    if (move.promotion != WF_EMPTY)
        piece.kind = (uint8_t)move.promotion;
    board->squares[move.from] = (wf_piece){0};
    board->squares[move.to] = piece;
}

static void drop_castling_rights(wf_board *board, wf_piece moved, wf_board_move move) {
    for (int colour = WF_WHITE; colour <= WF_BLACK; colour++) {
        bool king_moved = moved.kind == WF_KING && moved.colour == colour;
        for (int wing = WF_QUEENSIDE; wing <= WF_KINGSIDE; wing++) {
            int *rook = &board->castling_rook[colour][wing];
            if (king_moved || *rook == move.from || *rook == move.to)
                *rook = WF_NO_SQUARE;
        }
    }
}

static bool has_pawn_beside(const wf_board *board, int square, int colour) {
    return wf_board_holds(board, wf_square_step(square, -1, 0), colour, WF_PAWN) ||
           wf_board_holds(board, wf_square_step(square, 1, 0), colour, WF_PAWN);
}

wf_board wf_board_play(const wf_board *board, wf_board_move move) {
    wf_board next = *board;
    wf_piece moved = board->squares[move.from];
    next.halfmove_clock++;
    if (wf_board_is_castling(board, move))
        castle(&next, move);
    else
        move_piece(&next, move);
    drop_castling_rights(&next, moved, move);
    bool double_push = moved.kind == WF_PAWN && abs(move.to - move.from) == 16;
    next.mover = !board->mover;
    next.en_passant = double_push && has_pawn_beside(board, move.to, next.mover)
                          ? (move.from + move.to) / 2
                          : WF_NO_SQUARE;
    return next;
}
