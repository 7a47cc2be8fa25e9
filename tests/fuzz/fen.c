#include "base/text.h"
#include "fuzz/parser.h"

#include <string.h>
#include <winofuse/chess.h>

#define MOST_CHOICES 24

static void check_moves(const wf_chess_position *position) {
    bool taken[WF_CHESS_POLICY_SIZE] = {0};
    insist(position->move_count <= WF_CHESS_MAX_MOVES);
    for (uint32_t i = 0; i < position->move_count; i++) {
        const wf_chess_move *move = &position->moves[i];
        insist(move->policy_index < WF_CHESS_POLICY_SIZE && !taken[move->policy_index]);
        insist(strlen(move->name) == 4 || strlen(move->name) == 5);
        taken[move->policy_index] = true;
    }
}

/* Changed bytes seldom make a legal move, so each byte after a zero chooses one. */
static void play_on(wf_text *game, uint32_t format, const uint8_t *choices, size_t count) {
    wf_chess_position position;
    wf_error err;
    wf_status status = wf_chess_encode(game->chars, format, &position, &err);
    if (status != WF_OK) {
        insist_on_cause(status, &err);
        return;
    }
    check_moves(&position);
    if (!strstr(game->chars, "moves") || strchr(game->chars, ';')) /* EPD may quote that word */
        return;
    for (size_t i = 0; i < count && i < MOST_CHOICES && position.move_count; i++) {
        wf_text_printf(game, " %s", position.moves[choices[i] % position.move_count].name);
        insist(!game->failed && wf_chess_encode(game->chars, format, &position, NULL) == WF_OK);
        check_moves(&position);
    }
}

static void encode(const uint8_t *data, size_t size) {
    static const uint32_t formats[] = {1, 2, 3, 4, 5, 132, 133};
    size_t length = strnlen((const char *)data, size), skipped = length + (length < size);
    wf_text game = {0};
    wf_text_printf(&game, "%.*s", (int)length, (const char *)data);
    insist(game.chars);
    uint32_t format = formats[wf_hash(WF_HASH_START, data, size) % WF_COUNT(formats)];
    play_on(&game, format, data + skipped, size - skipped);
    free(game.chars);
}

static void write_seeds(void) {
    static const char *const fens[] = {
        "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1",
        "r3k2r/8/8/8/3pP3/8/8/R3K2R b KQq e3 50 9",
        " 4k3/8/1K6/2pP4/8/8/8/8  w - c6\n",
        "1r2k1r1/8/8/8/8/8/1p6/R1R2K1R b HCgb -",
        "k7/2Q2Q2/1Q5Q/4Q3/2Q3Q1/8/3Q1Q2/1R2R2K w - - 99",
        "7k/5Q2/6K1/8/8/8/8/8 b - - 0 1",
        "position startpos moves g1f3 g8f6 f3g1 f6g8 e2e4 a7a6 e4e5 d7d5 e5d6",
        "1r2k1r1/8/8/8/8/8/1p6/R1R2K1R b HCgb - moves b2a1q f1h1 e8b8",
        "4k3/8/8/8/8/8/8/4K2R w K - bm O-O; id \"a;b\"; hmvc 3; moves e1g1"};
    static const char played[] = "r3k2r/1P4p1/8/5P2/8/8/8/R3K2R b KQkq - 3 9 moves\0winofuse";
    save_seed(played, sizeof played - 1);
    for (size_t i = 0; i < WF_COUNT(fens); i++)
        save_seed(fens[i], strlen(fens[i]));
}

const parser fen_parser = {"fen", encode, write_seeds, mutate_text};
