/* FEN and EPD, with the Shredder and X-FEN spellings of castling rights, and the checks of a
 * position. */
#include "base/utf8.h"
#include "chess/board.h"

#include <stdlib.h>
#include <string.h>

#define MAX_CLOCK_DIGITS 4
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define START_FEN "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

enum {
    PLACEMENT,
    MOVER,
    CASTLING,
    EN_PASSANT,
    FIELD_COUNT
};

typedef struct field {
    const char *text;
    size_t length;
} field;

static const char *const colour_names[] = {"White", "Black"};

/* The precision for "%.*s". */
static int shown(field f) {
    return f.length < WF_SHOWN_CHARACTERS ? (int)f.length : WF_SHOWN_CHARACTERS;
}

static bool is_just(field f, char letter) {
    return f.length == 1 && f.text[0] == letter;
}

/* The next word, and moves past it. A semicolon ends a word, and is not taken. */
static field take_field(const char **text) {
    *text += strspn(*text, WF_BLANKS);
    field f = {*text, strcspn(*text, WF_BLANKS ";")};
    *text += f.length;
    return f;
}

/* Moves past the next word if it is `word`. */
static bool take_word(const char **text, const char *word) {
    const char *rest = *text;
    field f = take_field(&rest);
    if (f.length != strlen(word) || strncmp(f.text, word, f.length) != 0)
        return false;
    *text = rest;
    return true;
}

/* Upper case is White. This does not depend on the locale, as tolower does. */
static int colour_of(char letter) {
    return letter >= 'A' && letter <= 'Z' ? WF_WHITE : WF_BLACK;
}

static int lower_case(char letter) {
    return colour_of(letter) == WF_WHITE ? letter - 'A' + 'a' : letter;
}

/* Web pages and word processors put in spaces, dashes and quotes that look like the plain ones.
 * An EPD line's strings may hold any text. */
static wf_status check_characters(const char *fen, wf_error *err) {
    for (const char *c = fen; *c && *c != '"'; c++) {
        uint32_t code;
        wf_utf8_decode(c, &code);
        if (code > '~' || (code < ' ' && !strchr(WF_BLANKS, *c)))
            return wf_fail(err, WF_INVALID,
                           "character %td is U+%04X, which is not plain ASCII; type it again",
                           c - fen + 1, code);
    }
    return WF_OK;
}

static wf_status split(const char **text, field fields[FIELD_COUNT], wf_error *err) {
    static const char *const names[] = {"the pieces", "the side to move", "the castling rights",
                                        "the en-passant square"};
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        fields[i] = take_field(text);
        if (fields[i].length == 0)
            return wf_fail(err, WF_INVALID, "it ends before %s", names[i]);
    }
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
        field row = {text, strcspn(text, "/;" WF_BLANKS)};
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

static wf_status parse_fields(const char **text, wf_board *board, wf_error *err) {
    field fields[FIELD_COUNT];
    WF_TRY(split(text, fields, err));
    WF_TRY(parse_placement(fields[PLACEMENT], board, err));
    WF_TRY(check_material(board, WF_WHITE, err));
    WF_TRY(check_material(board, WF_BLACK, err));
    WF_TRY(parse_mover(fields[MOVER], board, err));
    WF_TRY(check_checks(board, err));
    WF_TRY(parse_castling(fields[CASTLING], board, err));
    return parse_en_passant(fields[EN_PASSANT], board, err);
}

static wf_status parse_counter(const char **text, const char *what, uint32_t *out, wf_error *err) {
    field f = take_field(text);
    if (f.length == 0 || strspn(f.text, DIGITS) != f.length || f.length > MAX_CLOCK_DIGITS)
        return wf_fail(err, WF_INVALID, "the %s is '%.*s', not a number from 0 to 9999", what,
                       shown(f), f.text);
    *out = (uint32_t)strtoul(f.text, NULL, 10);
    return WF_OK;
}

/* "moves" and EPD's opcodes begin with a letter. */
static bool counter_follows(const char *text) {
    field f = take_field(&text);
    return f.length > 0 && !strchr(LETTERS, f.text[0]);
}

static wf_status parse_counters(const char **text, wf_board *board, wf_error *err) {
    uint32_t move_number;
    if (counter_follows(*text))
        WF_TRY(parse_counter(text, "halfmove clock", &board->halfmove_clock, err));
    return counter_follows(*text) ? parse_counter(text, "move number", &move_number, err) : WF_OK;
}

/* Moves up to the semicolon that ends an EPD operation, or to the end of its line. */
static wf_status skip_operands(const char **text, wf_error *err) {
    while (*(*text += strcspn(*text, "\";\r\n")) == '"') {
        const char *end = strchr(*text + 1, '"');
        if (!end)
            return wf_fail(err, WF_INVALID, "the string %.*s has no closing quote",
                           WF_SHOWN_CHARACTERS, *text);
        *text = end + 1;
    }
    return WF_OK;
}

/* Reads EPD's operations, up to the end or past "moves". Only hmvc, the halfmove clock, is part of
 * the position. Text without any semicolon is more likely moves that lack their keyword. */
static wf_status parse_operations(const char **text, wf_board *board, wf_error *err) {
    bool is_epd = strchr(*text, ';');
    while (*(*text += strspn(*text, WF_BLANKS ";")) && !take_word(text, "moves")) {
        if (is_epd && take_word(text, "hmvc")) {
            WF_TRY(parse_counter(text, "halfmove clock", &board->halfmove_clock, err));
            continue;
        }
        field opcode = take_field(text);
        if (!is_epd || strspn(opcode.text, LETTERS DIGITS "_") != opcode.length)
            return wf_fail(err, WF_INVALID,
                           "'%.*s' follows the position; moves come after the word 'moves', and an "
                           "EPD operation ends with ';'",
                           shown(opcode), opcode.text);
        WF_TRY(skip_operands(text, err));
    }
    return WF_OK;
}

/* It also takes UCI's whole command, as engines' logs have it. */
static wf_status parse(const char **text, wf_board *board, wf_error *err) {
    if (strncmp(*text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        *text += strlen(BYTE_ORDER_MARK);
    WF_TRY(check_characters(*text, err));
    take_word(text, "position");
    take_word(text, "fen");
    if (take_word(text, "startpos")) {
        const char *start = START_FEN;
        WF_TRY(parse_fields(&start, board, err));
    } else {
        WF_TRY(parse_fields(text, board, err));
        WF_TRY(parse_counters(text, board, err));
    }
    return parse_operations(text, board, err);
}

wf_status wf_board_from_fen(const char *fen, wf_board *out, const char **moves, wf_error *err) {
    *out = (wf_board){.castling_rook = {{WF_NO_SQUARE, WF_NO_SQUARE}, {WF_NO_SQUARE, WF_NO_SQUARE}},
                      .en_passant = WF_NO_SQUARE};
    *moves = fen;
    wf_status status = parse(moves, out, err);
    if (status != WF_OK)
        wf_error_prefix(err, "illegal FEN");
    return status;
}
