#include "fuzz/parser.h"

#include <string.h>
#include <winofuse/chess.h>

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

static void encode(const uint8_t *data, size_t size) {
    static const uint32_t formats[] = {1, 2, 3, 4, 5, 132, 133};
    char *fen = strndup((const char *)data, size);
    insist(fen);
    wf_chess_position position;
    wf_error err;
    uint32_t format = formats[wf_hash(WF_HASH_START, data, size) % WF_COUNT(formats)];
    wf_status status = wf_chess_encode(fen, format, &position, &err);
    if (status == WF_OK)
        check_moves(&position);
    else
        insist_on_cause(status, &err);
    free(fen);
}

static void write_seeds(void) {
    static const char *const fens[] = {"rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1",
                                       "r3k2r/8/8/8/3pP3/8/8/R3K2R b KQq e3 50 9",
                                       " 4k3/8/1K6/2pP4/8/8/8/8  w - c6\n",
                                       "1r2k1r1/8/8/8/8/8/1p6/R1R2K1R b HCgb -",
                                       "k7/2Q2Q2/1Q5Q/4Q3/2Q3Q1/8/3Q1Q2/1R2R2K w - - 99",
                                       "7k/5Q2/6K1/8/8/8/8/8 b - - 0 1"};
    for (size_t i = 0; i < WF_COUNT(fens); i++)
        save_seed(fens[i], strlen(fens[i]));
}

const parser fen_parser = {"fen", encode, write_seeds, mutate_text};
