/* A game as lc0's 112 planes, and its legal moves as places in the policy.
 *
 * The network sees the board from the mover's side: "our" pieces start on rank 1. */
#include "chess/game.h"
#include "chess/planes.h"
#include "chess/policy.h"

#include <string.h>

#define ALL_SQUARES UINT64_MAX

#define MIRROR_FILES 7 /* to XOR a square with */
#define REVERSE_RANKS 56

/* Each input format adds one of these to the format before it. */
typedef struct format {
    bool marks_rooks, canonical, scales_clock, repetitions_only, armageddon;
} format;

/* Applied in this order. */
typedef struct symmetry {
    int flip;       /* XORed with each square */
    bool reflected; /* in the h1-a8 diagonal */
} symmetry;

static wf_status describe_format(uint32_t number, format *out, wf_error *err) {
    bool armageddon = number == 132 || number == 133;
    uint32_t base = armageddon ? number - 128 : number;
    if (base < 1 || base > 5)
        return wf_fail(err, WF_UNSUPPORTED, "chess input format %u is none of 1 to 5, 132 and 133",
                       number);
    *out = (format){base >= 2, base >= 3, base >= 4, base >= 5, armageddon};
    return WF_OK;
}

static uint64_t square_mask(int square) {
    return square == WF_NO_SQUARE ? 0 : (uint64_t)1 << square;
}

static uint64_t transform(uint64_t mask, symmetry s) {
    uint64_t result = 0;
    for (; mask; mask &= mask - 1) {
        int square = __builtin_ctzll(mask) ^ s.flip;
        result |= square_mask(s.reflected ? 8 * (7 - square % 8) + 7 - square / 8 : square);
    }
    return result;
}

static uint64_t kind_mask(const wf_board *board, int kind) {
    return wf_board_mask(board, WF_WHITE, kind) | wf_board_mask(board, WF_BLACK, kind);
}

static uint64_t colour_mask(const wf_board *board, int colour) {
    uint64_t mask = 0;
    for (int kind = WF_PAWN; kind <= WF_KING; kind++)
        mask |= wf_board_mask(board, colour, kind);
    return mask;
}

static uint64_t castling_rooks(const wf_board *board, int wing) {
    return square_mask(board->castling_rook[WF_WHITE][wing]) |
           square_mask(board->castling_rook[WF_BLACK][wing]);
}

static uint64_t all_castling_rooks(const wf_board *board) {
    return castling_rooks(board, WF_QUEENSIDE) | castling_rooks(board, WF_KINGSIDE);
}

/* Breaks the tie when our king is on the diagonal. */
static bool reflection_is_smaller(const wf_board *board, int flip) {
    uint64_t ours = colour_mask(board, board->mover);
    const uint64_t masks[] = {ours | colour_mask(board, !board->mover),
                              ours,
                              kind_mask(board, WF_KING),
                              kind_mask(board, WF_QUEEN),
                              kind_mask(board, WF_ROOK),
                              kind_mask(board, WF_KNIGHT),
                              kind_mask(board, WF_BISHOP)};
    for (size_t i = 0; i < WF_COUNT(masks); i++) {
        uint64_t plain = transform(masks[i], (symmetry){flip, false});
        uint64_t reflected = transform(masks[i], (symmetry){flip, true});
        if (reflected != plain)
            return reflected < plain;
    }
    return false;
}

static int mover_flip(const wf_board *board) {
    return board->mover == WF_BLACK ? REVERSE_RANKS : 0;
}

/* From the board to the network's view. Canonical formats also bring our king towards h1, by those
 * symmetries that leave the rules as they are. */
static symmetry choose_view(const wf_board *board, format f) {
    symmetry view = {mover_flip(board), false};
    if (!f.canonical || all_castling_rooks(board))
        return view;
    int king = wf_board_king(board, board->mover);
    if (king % 8 < 4)
        view.flip ^= MIRROR_FILES;
    if (kind_mask(board, WF_PAWN))
        return view;
    if ((king ^ view.flip) / 8 >= 4)
        view.flip ^= REVERSE_RANKS;
    king ^= view.flip;
    int diagonal = king / 8 + king % 8;
    view.reflected = diagonal > 7 || (diagonal == 7 && reflection_is_smaller(board, view.flip));
    return view;
}

static bool is_starting_position(const wf_board *board) {
    static const uint64_t white[] = {[WF_PAWN] = 0xff00, [WF_KNIGHT] = 0x42, [WF_BISHOP] = 0x24,
                                     [WF_ROOK] = 0x81,   [WF_QUEEN] = 0x08,  [WF_KING] = 0x10};
    for (int kind = WF_PAWN; kind <= WF_KING; kind++)
        if (wf_board_mask(board, WF_WHITE, kind) != white[kind] ||
            wf_board_mask(board, WF_BLACK, kind) !=
                transform(white[kind], (symmetry){REVERSE_RANKS, false}))
            return false;
    return board->mover == WF_WHITE && all_castling_rooks(board) == kind_mask(board, WF_ROOK);
}

/* An en-passant square is all that a FEN tells about the past. */
static wf_board previous_board(const wf_board *board) {
    wf_board previous = *board;
    if (board->en_passant != WF_NO_SQUARE) {
        int ahead = 8 * wf_forward(board->mover);
        previous.squares[board->en_passant + ahead] = board->squares[board->en_passant - ahead];
        previous.squares[board->en_passant - ahead] = (wf_piece){0};
    }
    return previous;
}

static void encode_slot(const wf_board *board, int us, bool repeats, symmetry view,
                        wf_packed_plane *planes) {
    for (int side = 0; side < 2; side++)
        for (int kind = WF_PAWN; kind <= WF_KING; kind++)
            (planes++)->mask = transform(wf_board_mask(board, us ^ side, kind), view);
    planes->mask = repeats ? ALL_SQUARES : 0;
}

/* Whether the game can never come back from `later`, the next position, to `board`. */
static bool is_out_of_reach(const wf_board *board, const wf_board *later) {
    return later->halfmove_clock == 0 || board->en_passant != WF_NO_SQUARE ||
           all_castling_rooks(board) != all_castling_rooks(later);
}

/* Goes back from the last position. At negative plies, the first one stands in for the unknown. */
static void encode_history(const wf_game *game, format f, symmetry view, wf_packed_plane *planes) {
    const wf_board *first = game->boards, *later = wf_game_last(game);
    int us = later->mover;
    bool fills = !f.repetitions_only && !is_starting_position(first);
    wf_board filler = previous_board(first);
    encode_slot(later, us, wf_game_repeats(game, game->plies), view, planes);
    size_t slot = 1;
    for (int ply = game->plies - 1; slot < WF_HISTORY_SLOTS && (ply >= 0 || fills); ply--) {
        const wf_board *board = ply >= 0 ? first + ply : &filler;
        if (f.canonical && is_out_of_reach(board, later))
            return;
        bool repeats = wf_game_repeats(game, ply);
        if (repeats || !f.repetitions_only)
            encode_slot(board, us, repeats, view, planes + WF_SLOT_PLANES * slot++);
        later = board;
    }
}

static void encode_castling(const wf_board *board, format f, symmetry view,
                            wf_packed_plane *planes) {
    for (int wing = WF_QUEENSIDE; wing <= WF_KINGSIDE; wing++) {
        if (f.marks_rooks) {
            planes[wing].mask = transform(castling_rooks(board, wing), view);
            continue;
        }
        for (int side = 0; side < 2; side++)
            if (board->castling_rook[board->mover ^ side][wing] != WF_NO_SQUARE)
                planes[2 * side + wing].mask = ALL_SQUARES;
    }
}

static void encode_planes(const wf_game *game, format f, symmetry view, wf_packed_plane *planes) {
    const wf_board *board = wf_game_last(game);
    for (size_t i = 0; i < WF_CHESS_PLANES; i++)
        planes[i] = (wf_packed_plane){0, 1};
    encode_history(game, f, view, planes);
    encode_castling(board, f, view, planes + WF_CASTLING_PLANE);

    uint64_t black_to_move = board->mover == WF_BLACK ? ALL_SQUARES : 0;
    if (!f.canonical)
        planes[WF_SIDE_PLANE].mask = black_to_move;
    else if (board->en_passant != WF_NO_SQUARE)
        planes[WF_SIDE_PLANE].mask =
            transform(square_mask(wf_home_square(!board->mover, board->en_passant % 8)), view);
    float clock = (float)board->halfmove_clock;
    planes[WF_CLOCK_PLANE] = (wf_packed_plane){ALL_SQUARES, f.scales_clock ? clock / 100 : clock};
    planes[WF_ARMAGEDDON_PLANE].mask = f.armageddon ? black_to_move : 0;
    planes[WF_ONES_PLANE].mask = ALL_SQUARES;
}

static uint16_t policy_index(const wf_board *board, symmetry view, wf_board_move move) {
    static const uint8_t promotions[WF_KING] = {
        [WF_QUEEN] = WF_POLICY_QUEEN, [WF_ROOK] = WF_POLICY_ROOK, [WF_BISHOP] = WF_POLICY_BISHOP};
    /* Where it has reflected the planes, lc0 looks moves up on a board turned by half a circle,
     * whatever other flips the planes had. We do the same, so as to give lc0's moves. */
    int flip = view.reflected ? mover_flip(board) ^ MIRROR_FILES ^ REVERSE_RANKS : view.flip;
    return (uint16_t)wf_policy_index((wf_policy_move){
        (uint8_t)(move.from ^ flip), (uint8_t)(move.to ^ flip), promotions[move.promotion]});
}

static void list_moves(const wf_board *board, symmetry view, bool chess960,
                       wf_chess_position *out) {
    wf_board_moves legal;
    wf_board_legal_moves(board, &legal);
    out->in_check = wf_board_checkers(board, board->mover) > 0;
    out->move_count = legal.count;
    for (uint32_t i = 0; i < legal.count; i++) {
        wf_board_name_move(board, legal.moves[i], chess960, out->moves[i].name);
        out->moves[i].policy_index = policy_index(board, view, legal.moves[i]);
    }
}

static wf_status encode(const char *fen, uint32_t input_format, bool chess960,
                        wf_chess_position *out, wf_error *err) {
    if (!fen || !out)
        return wf_fail(err, WF_INVALID, "wf_chess_encode: fen or out is NULL");
    memset(out, 0, sizeof *out);
    format f;
    wf_game game;
    WF_TRY(describe_format(input_format, &f, err));
    WF_TRY(wf_game_read(fen, &game, err));
    symmetry view = choose_view(wf_game_last(&game), f);
    encode_planes(&game, f, view, out->planes);
    list_moves(wf_game_last(&game), view, chess960, out);
    wf_game_free(&game);
    return WF_OK;
}

wf_status wf_chess_encode(const char *fen, uint32_t input_format, wf_chess_position *out,
                          wf_error *err) {
    return encode(fen, input_format, false, out, err);
}

wf_status wf_chess_encode_960(const char *fen, uint32_t input_format, wf_chess_position *out,
                              wf_error *err) {
    return encode(fen, input_format, true, out, err);
}
