/* FEN, with the Shredder and X-FEN spellings of castling rights, and the checks of a position. */
#include "base/utf8.h"
#include "chess/board.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define SHOWN_CHARACTERS 24
#define MAX_CLOCK_DIGITS 4

enum {
    PLACEMENT,
    MOVER,
    CASTLING,
    EN_PASSANT,
    HALFMOVE_CLOCK,
    MOVE_NUMBER,
    FIELD_COUNT
};

typedef struct field {
    const char *text;
    size_t length;
} field;

static const char *const colour_names[] = {"White", "Black"};

/* The precision for "%.*s". */
static int shown(field f) {
    return f.length < SHOWN_CHARACTERS ? (int)f.length : SHOWN_CHARACTERS;
}

static bool is_just(field f, char letter) {
    return f.length == 1 && f.text[0] == letter;
}

/* Upper case is White. This does not depend on the locale, as tolower does. */
static int colour_of(char letter) {
    return letter >= 'A' && letter <= 'Z' ? WF_WHITE : WF_BLACK;
}

static int lower_case(char letter) {
    return colour_of(letter) == WF_WHITE ? letter - 'A' + 'a' : letter;
}

/* Web pages and word processors put in spaces, dashes and quotes that look like the plain ones. */
static wf_status check_characters(const char *fen, wf_error *err) {
    for (const char *c = fen; *c; c++) {
        uint32_t code;
        wf_utf8_decode(c, &code);
        if (code > '~' || (code < ' ' && !strchr(BLANKS, *c)))
            return wf_fail(err, WF_INVALID,
                           "character %td is U+%04X, which is not plain ASCII; type it again",
                           c - fen + 1, code);
    }
    return WF_OK;
}

static wf_status split(const char *fen, field fields[FIELD_COUNT], wf_error *err) {
    static const char *const required[] = {"the pieces", "the side to move", "the castling rights",
                                           "the en-passant square"};
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        fen += strspn(fen, BLANKS);
        fields[i] = (field){fen, strcspn(fen, BLANKS)};
        fen += fields[i].length;
        if (fields[i].length == 0 && i < WF_COUNT(required))
            return wf_fail(err, WF_INVALID, "it ends before %s", required[i]);
    }
    fen += strspn(fen, BLANKS);
    if (*fen)
        return wf_fail(err, WF_INVALID, "'%.*s' follows the move number", SHOWN_CHARACTERS, fen);
    return WF_OK;
}

static wf_status parse_rank(field f, int rank, wf_board *board, wf_error *err) {
    static const char letters[] = WF_PIECE_LETTERS;
    size_t file = 0;
    for (size_t i = 0; i < f.length; i++) {
        char letter = f.text[i];
        if (letter >= '1' && letter <= '8') {
            file += (size_t)(letter - '0');
            continue;
        }
        const char *kind = strchr(letters, lower_case(letter));
        if (!kind)
            return wf_fail(err, WF_INVALID, "'%c' on rank %d is not a piece", letter, rank + 1);
        if (file < 8)
            board->squares[8 * rank + (int)file] =
                (wf_piece){(uint8_t)(kind - letters), (uint8_t)colour_of(letter)};
        file++;
    }
    if (file != 8)
        return wf_fail(err, WF_INVALID, "rank %d has %zu squares instead of 8", rank + 1, file);
    return WF_OK;
}

static wf_status parse_placement(field f, wf_board *board, wf_error *err) {
    size_t ranks = 1;
    for (size_t i = 0; i < f.length; i++)
        ranks += f.text[i] == '/';
    if (ranks != 8)
        return wf_fail(err, WF_INVALID, "the board needs 8 ranks, not %zu", ranks);
    const char *text = f.text;
    for (int rank = 7; rank >= 0; rank--) {
        field row = {text, strcspn(text, "/" BLANKS)};
        WF_TRY(parse_rank(row, rank, board, err));
        text += row.length + 1;
    }
    return WF_OK;
}

static int count_pieces(const wf_board *board, int colour, int kind) {
    return __builtin_popcountll(wf_board_mask(board, colour, kind));
}

static wf_status check_material(const wf_board *board, int colour, wf_error *err) {
    static const int at_start[] = {[WF_KNIGHT] = 2, [WF_BISHOP] = 2, [WF_ROOK] = 2, [WF_QUEEN] = 1};
    const uint64_t end_ranks = 0xff000000000000ff;
    const char *name = colour_names[colour];
    int kings = count_pieces(board, colour, WF_KING), pawns = count_pieces(board, colour, WF_PAWN);
    if (kings == 0)
        return wf_fail(err, WF_INVALID, "%s has no king", name);
    if (kings > 1)
        return wf_fail(err, WF_INVALID, "%s has %d kings", name, kings);
    if (wf_board_mask(board, colour, WF_PAWN) & end_ranks)
        return wf_fail(err, WF_INVALID, "%s has a pawn on the first or last rank", name);
    if (pawns > 8)
        return wf_fail(err, WF_INVALID, "%s has %d pawns", name, pawns);
    int promoted = 0;
    for (int kind = WF_KNIGHT; kind <= WF_QUEEN; kind++) {
        int extra = count_pieces(board, colour, kind) - at_start[kind];
        promoted += extra > 0 ? extra : 0;
    }
    if (pawns + promoted > 8)
        return wf_fail(err, WF_INVALID, "%s has more pieces than its missing pawns could become",
                       name);
    return WF_OK;
}

static wf_status parse_mover(field f, wf_board *board, wf_error *err) {
    if (!is_just(f, 'w') && !is_just(f, 'b'))
        return wf_fail(err, WF_INVALID, "the side to move is '%.*s', not w or b", shown(f), f.text);
    board->mover = is_just(f, 'w') ? WF_WHITE : WF_BLACK;
    return WF_OK;
}

static wf_status check_checks(const wf_board *board, wf_error *err) {
    const char *mover = colour_names[board->mover];
    if (wf_board_checkers(board, !board->mover) > 0)
        return wf_fail(err, WF_INVALID, "%s is in check, but it is %s's move",
                       colour_names[!board->mover], mover);
    int checkers = wf_board_checkers(board, board->mover);
    if (checkers > 2)
        return wf_fail(err, WF_INVALID, "%s is in check from %d pieces", mover, checkers);
    return WF_OK;
}

/* A file letter names the rook; k and q mean the outermost one on that side of the king. */
static int find_castling_rook(const wf_board *board, int colour, int king, int right) {
    if (right != 'k' && right != 'q') {
        int square = wf_home_square(colour, right - 'a');
        return wf_board_holds(board, square, colour, WF_ROOK) ? square : WF_NO_SQUARE;
    }
    int inward = right == 'k' ? -1 : 1;
    for (int square = wf_home_square(colour, right == 'k' ? 7 : 0); square != king;
         square += inward)
        if (wf_board_holds(board, square, colour, WF_ROOK))
            return square;
    return WF_NO_SQUARE;
}

static wf_status parse_castling_right(char letter, wf_board *board, wf_error *err) {
    int colour = colour_of(letter), right = lower_case(letter);
    if (!strchr("kqabcdefgh", right))
        return wf_fail(err, WF_INVALID, "'%c' is not a castling right", letter);
    int king = wf_board_king(board, colour);
    if (king != wf_home_square(colour, king % 8) || king % 8 == 0 || king % 8 == 7)
        return wf_fail(err, WF_INVALID, "castling right '%c', but %s's king has moved", letter,
                       colour_names[colour]);
    int rook = find_castling_rook(board, colour, king, right);
    if (rook == WF_NO_SQUARE)
        return wf_fail(err, WF_INVALID, "castling right '%c', but %s has no rook there", letter,
                       colour_names[colour]);
    int *slot = &board->castling_rook[colour][rook > king ? WF_KINGSIDE : WF_QUEENSIDE];
    if (*slot != WF_NO_SQUARE)
        return wf_fail(err, WF_INVALID, "castling right '%c' repeats an earlier one", letter);
    *slot = rook;
    return WF_OK;
}

static wf_status parse_castling(field f, wf_board *board, wf_error *err) {
    for (size_t i = 0; i < f.length && !is_just(f, '-'); i++)
        WF_TRY(parse_castling_right(f.text[i], board, err));
    return WF_OK;
}

static wf_status parse_en_passant(field f, wf_board *board, wf_error *err) {
    if (is_just(f, '-'))
        return WF_OK;
    int rank = board->mover == WF_WHITE ? 6 : 3;
    if (f.length != 2 || f.text[0] < 'a' || f.text[0] > 'h' || f.text[1] != '0' + rank)
        return wf_fail(err, WF_INVALID,
                       "the en-passant square is '%.*s'; with %s to move it is - or on rank %d",
                       shown(f), f.text, colour_names[board->mover], rank);
    int square = 8 * (rank - 1) + f.text[0] - 'a', ahead = 8 * wf_forward(board->mover);
    if (!wf_board_holds(board, square - ahead, !board->mover, WF_PAWN) ||
        board->squares[square].kind != WF_EMPTY || board->squares[square + ahead].kind != WF_EMPTY)
        return wf_fail(err, WF_INVALID, "no pawn can just have passed the en-passant square %.2s",
                       f.text);
    board->en_passant = square;
    return WF_OK;
}

/* A missing field is 0. */
static wf_status parse_counter(field f, const char *what, uint32_t *out, wf_error *err) {
    if (strspn(f.text, "0123456789") != f.length || f.length > MAX_CLOCK_DIGITS)
        return wf_fail(err, WF_INVALID, "the %s is '%.*s', not a number from 0 to 9999", what,
                       shown(f), f.text);
    *out = (uint32_t)strtoul(f.text, NULL, 10);
    return WF_OK;
}

static wf_status parse(const char *fen, wf_board *board, wf_error *err) {
    field fields[FIELD_COUNT];
    uint32_t move_number;
    WF_TRY(check_characters(fen, err));
    WF_TRY(split(fen, fields, err));
    WF_TRY(parse_placement(fields[PLACEMENT], board, err));
    WF_TRY(check_material(board, WF_WHITE, err));
    WF_TRY(check_material(board, WF_BLACK, err));
    WF_TRY(parse_mover(fields[MOVER], board, err));
    WF_TRY(check_checks(board, err));
    WF_TRY(parse_castling(fields[CASTLING], board, err));
    WF_TRY(parse_en_passant(fields[EN_PASSANT], board, err));
    WF_TRY(parse_counter(fields[HALFMOVE_CLOCK], "halfmove clock", &board->halfmove_clock, err));
    return parse_counter(fields[MOVE_NUMBER], "move number", &move_number, err);
}

wf_status wf_board_from_fen(const char *fen, wf_board *out, wf_error *err) {
    *out = (wf_board){.castling_rook = {{WF_NO_SQUARE, WF_NO_SQUARE}, {WF_NO_SQUARE, WF_NO_SQUARE}},
                      .en_passant = WF_NO_SQUARE};
    wf_status status = parse(fen, out, err);
    if (status != WF_OK)
        wf_error_prefix(err, "illegal FEN");
    return status;
}
