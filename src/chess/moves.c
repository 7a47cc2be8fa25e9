/* Legal moves: each candidate is played, and kept if it leaves the mover's king safe. */
#include "chess/board.h"

static void add_if_legal(const wf_board *board, wf_board_move move, wf_board_moves *out) {
    wf_board next = wf_board_play(board, move);
    /* No position with legal material has more than 218 moves, so none is ever dropped. */
    if (wf_board_checkers(&next, board->mover) == 0 && out->count < WF_COUNT(out->moves))
        out->moves[out->count++] = move;
}

static bool is_empty(const wf_board *board, int square) {
    return board->squares[square].kind == WF_EMPTY;
}

static bool is_enemy(const wf_board *board, int square) {
    return !is_empty(board, square) && board->squares[square].colour != board->mover;
}

static void add_pawn_move(const wf_board *board, int from, int to, wf_board_moves *out) {
    if (to / 8 != 0 && to / 8 != 7) {
        add_if_legal(board, (wf_board_move){from, to, WF_EMPTY}, out);
        return;
    }
    for (wf_piece_kind kind = WF_QUEEN; kind >= WF_KNIGHT; kind--)
        add_if_legal(board, (wf_board_move){from, to, kind}, out);
}

static void add_pawn_moves(const wf_board *board, int from, wf_board_moves *out) {
    int forward = wf_forward(board->mover), ahead = from + 8 * forward;
    if (is_empty(board, ahead)) {
        add_pawn_move(board, from, ahead, out);
        bool unmoved = from == wf_home_square(board->mover, from % 8) + 8 * forward;
        if (unmoved && is_empty(board, ahead + 8 * forward))
            add_pawn_move(board, from, ahead + 8 * forward, out);
    }
    for (int files = -1; files <= 1; files += 2) {
        int to = wf_square_step(from, files, forward);
        if (to != WF_NO_SQUARE && (is_enemy(board, to) || to == board->en_passant))
            add_pawn_move(board, from, to, out);
    }
}

static void add_steps(const wf_board *board, int from, const int step[2], int reach,
                      wf_board_moves *out) {
    for (int to = from; reach > 0; reach--) {
        to = wf_square_step(to, step[0], step[1]);
        if (to == WF_NO_SQUARE)
            return;
        if (is_empty(board, to) || is_enemy(board, to))
            add_if_legal(board, (wf_board_move){from, to, WF_EMPTY}, out);
        if (!is_empty(board, to))
            return;
    }
}

static void add_piece_moves(const wf_board *board, int from, wf_board_moves *out) {
    int kind = board->squares[from].kind;
    for (int d = 0; d < 8; d++) {
        if (kind == WF_KNIGHT)
            add_steps(board, from, wf_knight_steps[d], 1, out);
        else if (kind == WF_KING)
            add_steps(board, from, wf_ray_steps[d], 1, out);
        else if (kind == WF_QUEEN || kind == (d % 2 ? WF_BISHOP : WF_ROOK))
            add_steps(board, from, wf_ray_steps[d], 7, out);
    }
}

/* Both ends count. */
static bool lies_between(int square, int a, int b) {
    return a < b ? square >= a && square <= b : square >= b && square <= a;
}

static void add_castling(const wf_board *board, int wing, wf_board_moves *out) {
    int rook = board->castling_rook[board->mover][wing];
    if (rook == WF_NO_SQUARE)
        return;
    int king = wf_board_king(board, board->mover);
    int king_goal = wf_home_square(board->mover, wing == WF_KINGSIDE ? 6 : 2);
    int rook_goal = wf_home_square(board->mover, wing == WF_KINGSIDE ? 5 : 3);
    for (int file = 0; file < 8; file++) {
        int square = wf_home_square(board->mover, file);
        bool king_passes = lies_between(square, king, king_goal);
        bool blocked = !is_empty(board, square) && square != king && square != rook;
        if (blocked && (king_passes || lies_between(square, rook, rook_goal)))
            return;
        if (king_passes && wf_board_attackers(board, square, !board->mover) > 0)
            return;
    }
    add_if_legal(board, (wf_board_move){king, rook, WF_EMPTY}, out);
}

static void add_plain_moves(const wf_board *board, int from, wf_board_moves *out) {
    if (is_empty(board, from) || is_enemy(board, from))
        return;
    if (board->squares[from].kind == WF_PAWN)
        add_pawn_moves(board, from, out);
    else
        add_piece_moves(board, from, out);
}

void wf_board_legal_moves(const wf_board *board, wf_board_moves *out) {
    out->count = 0;
    for (int from = 0; from < 64; from++)
        add_plain_moves(board, from, out);
    add_castling(board, WF_KINGSIDE, out);
    add_castling(board, WF_QUEENSIDE, out);
}

void wf_board_legal_moves_from(const wf_board *board, int from, wf_board_moves *out) {
    out->count = 0;
    add_plain_moves(board, from, out);
    if (wf_board_holds(board, from, board->mover, WF_KING)) {
        add_castling(board, WF_KINGSIDE, out);
        add_castling(board, WF_QUEENSIDE, out);
    }
}
