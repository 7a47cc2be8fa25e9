#include "chess/game.h"

#include <stdlib.h>
#include <string.h>

/* It stops at the first word past the limit. */
static int count_words(const char *text) {
    int count = 0;
    for (; count <= WF_CHESS_MAX_PLIES && *(text += strspn(text, WF_BLANKS)); count++)
        text += strcspn(text, WF_BLANKS);
    return count;
}

static int square_named(const char *name) {
    bool valid = name[0] >= 'a' && name[0] <= 'h' && name[1] >= '1' && name[1] <= '8';
    return valid ? 8 * (name[1] - '1') + name[0] - 'a' : WF_NO_SQUARE;
}

/* Copies the word in lower case, if it has the form of a move. */
static bool read_name(const char *word, size_t length, char name[6]) {
    if (length != 4 && length != 5)
        return false;
    for (size_t i = 0; i < length; i++)
        name[i] = (char)(word[i] >= 'A' && word[i] <= 'Z' ? word[i] - 'A' + 'a' : word[i]);
    name[length] = '\0';
    return square_named(name) != WF_NO_SQUARE && square_named(name + 2) != WF_NO_SQUARE;
}

/* Returns what is wrong with the move, or NULL. */
static const char *play(const wf_board *board, const char *word, size_t length, wf_board *next) {
    char name[6], candidate[6];
    if (!read_name(word, length, name))
        return "is not in UCI's notation, as e2e4, e1g1 and e7e8q are";
    wf_board_moves legal;
    wf_board_legal_moves_from(board, square_named(name), &legal);
    for (uint32_t i = 0; i < legal.count; i++) {
        for (int chess960 = 0; chess960 < 2; chess960++) {
            wf_board_name_move(board, legal.moves[i], chess960, candidate);
            if (strcmp(candidate, name) == 0) {
                *next = wf_board_play(board, legal.moves[i]);
                return NULL;
            }
            if (length == 4 && strncmp(candidate, name, 4) == 0)
                return "lacks the piece that the pawn becomes: q, r, b or n";
        }
    }
    return board->mover == WF_WHITE ? "is not legal for White" : "is not legal for Black";
}

static wf_status play_all(const char *moves, wf_game *game, wf_error *err) {
    for (int ply = 0; ply < game->plies; ply++) {
        moves += strspn(moves, WF_BLANKS);
        size_t length = strcspn(moves, WF_BLANKS);
        const char *problem = play(&game->boards[ply], moves, length, &game->boards[ply + 1]);
        if (problem)
            return wf_fail(err, WF_INVALID, "move %d of the history, '%.*s', %s", ply + 1,
                           length < WF_SHOWN_CHARACTERS ? (int)length : WF_SHOWN_CHARACTERS, moves,
                           problem);
        moves += length;
    }
    return WF_OK;
}

wf_status wf_game_read(const char *text, wf_game *out, wf_error *err) {
    wf_board first;
    const char *moves;
    WF_TRY(wf_board_from_fen(text, &first, &moves, err));
    out->plies = count_words(moves);
    if (out->plies > WF_CHESS_MAX_PLIES)
        return wf_fail(err, WF_UNSUPPORTED,
                       "the history has more than %d moves, which is the limit",
                       WF_CHESS_MAX_PLIES);
    out->boards = malloc((size_t)(out->plies + 1) * sizeof first);
    if (!out->boards)
        return wf_fail(err, WF_NO_MEMORY, "allocating a history of %d moves", out->plies);
    out->boards[0] = first;
    wf_status status = play_all(moves, out, err);
    if (status != WF_OK)
        wf_game_free(out);
    return status;
}

void wf_game_free(wf_game *game) {
    free(game->boards);
    game->boards = NULL;
}

/* For two boards with the same side to move. */
static bool same_position(const wf_board *a, const wf_board *b) {
    return memcmp(a->squares, b->squares, sizeof a->squares) == 0 &&
           memcmp(a->castling_rook, b->castling_rook, sizeof a->castling_rook) == 0 &&
           a->en_passant == b->en_passant;
}

/* Nothing before the last capture or pawn move can recur. */
bool wf_game_repeats(const wf_game *game, int ply) {
    for (int back = 4; back <= ply && back <= (int)game->boards[ply].halfmove_clock; back += 2)
        if (same_position(&game->boards[ply], &game->boards[ply - back]))
            return true;
    return false;
}
