/* FEN parsing, the checks of a position, and move generation. */
#include "chess/board.h"
#include "host/check.h"

#define START_PIECES "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR"

static wf_board board_of(const char *fen) {
    wf_board board;
    const char *moves;
    wf_error err;
    require_ok(wf_board_from_fen(fen, &board, &moves, &err), &err);
    return board;
}

static uint64_t perft(const wf_board *board, int depth) {
    wf_board_moves legal;
    wf_board_legal_moves(board, &legal);
    if (depth == 1)
        return legal.count;
    uint64_t leaves = 0;
    for (uint32_t i = 0; i < legal.count; i++) {
        wf_board next = wf_board_play(board, legal.moves[i]);
        leaves += perft(&next, depth - 1);
    }
    return leaves;
}

/* The positions and counts that chess programs commonly test with. */
static void perft_counts_are_the_known_ones(void **state) {
    (void)state;
    static const struct {
        const char *fen;
        int depth;
        uint64_t leaves;
    } cases[] = {
        {START_PIECES " w KQkq - 0 1", 4, 197281},
        {"r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -", 3, 97862},
        {"8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - -", 5, 674624},
        {"r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1", 4, 422333},
        {"rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8", 3, 62379},
        {"r4rk1/1pp1qppp/p1np1n2/2b1p1B1/2B1P1b1/P1NP1N2/1PP1QPPP/R4RK1 w - - 0 10", 3, 89890},
        {"R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1", 1, 218},
        /* Chess960 */
        {"bqnb1rkr/pp3ppp/3ppn2/2p5/5P2/P2P4/NPP1P1PP/BQ1BNRKR w HFhf - 2 9", 4, 326672},
        {"2nnrbkr/p1qppppp/8/1ppb4/6PP/3PP3/PPP2P2/BQNNRBKR w HEhe - 1 9", 3, 18002},
        {"b1q1rrkb/pppppppp/3nn3/8/P7/1PPP4/4PPPP/BQNNRKRB w GE - 1 9", 4, 273318},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        wf_board board = board_of(cases[i].fen);
        uint64_t leaves = perft(&board, cases[i].depth);
        require(leaves == cases[i].leaves, "%s: %llu leaves", cases[i].fen,
                (unsigned long long)leaves);
    }
}

static void spellings_of_one_position_agree(void **state) {
    (void)state;
    static const char *const spellings[] = {START_PIECES " w KQkq -",
                                            START_PIECES " w KQkq - 0",
                                            START_PIECES " w qkQK - 0 0",
                                            START_PIECES " w HAha - 0 1",
                                            "  " START_PIECES "\tw   KQkq  - 0  1 \r\n",
                                            "startpos",
                                            START_PIECES " w KQkq -;",
                                            START_PIECES " w KQkq - bm e4 d4; id \"a;b\"",
                                            START_PIECES " w KQkq - 0 1 ;D1 20 ;D2 400\n"};
    wf_board expected = board_of(START_PIECES " w KQkq - 0 1");
    for (size_t i = 0; i < WF_COUNT(spellings); i++) {
        wf_board board = board_of(spellings[i]);
        assert_memory_equal(&board, &expected, sizeof board);
    }
}

static void a_side_letter_means_the_outermost_rook(void **state) {
    (void)state;
    assert_int_equal(board_of("4k3/8/8/8/8/8/8/1K2R1R1 b K -").castling_rook[0][WF_KINGSIDE], 6);
    assert_int_equal(board_of("4k3/8/8/8/8/8/8/1K2R1R1 b E -").castling_rook[0][WF_KINGSIDE], 4);
}

static void illegal_fens_are_refused_with_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "ends before the pieces"},
        {START_PIECES, "ends before the side to move"},
        {START_PIECES " w KQkq", "ends before the en-passant square"},
        {START_PIECES " w KQkq - 0 1 e2e4 e7e5", "'e2e4' follows the position"},
        {START_PIECES " w KQkq - bm e4;\n" START_PIECES " b - - bm e5;", "'rnbqkbnr/ppp"},
        {START_PIECES " w KQkq - id \"open;", "no closing quote"},
        {START_PIECES " w KQkq - hmvc;", "halfmove clock is ''"},
        {START_PIECES " white KQkq - 0 1", "side to move is 'white'"},
        {START_PIECES " w KQkq - -1 1", "halfmove clock is '-1'"},
        {START_PIECES " w KQkq - 99999999999 1", "halfmove clock"},
        {START_PIECES " w KQkq - 0 1x", "move number is '1x'"},
        {START_PIECES " w KQxq -", "'x' is not a castling right"},
        {START_PIECES " w KH -", "'H' repeats"},
        {START_PIECES " w B -", "White has no rook there"},
        {START_PIECES " w KQkq e3", "on rank 6"},
        {START_PIECES " w KQkq i6", "en-passant square is 'i6'"},
        {START_PIECES " w KQkq e6", "no pawn can just have passed"},
        {START_PIECES "/8 w - -", "8 ranks, not 9"},
        {"4k3/8/8/8/8/8/4K3 w - -", "8 ranks, not 7"},
        {"4k3/8/8/7/8/8/8/4K3 w - -", "rank 5 has 7 squares"},
        {"4k3p/8/8/8/8/8/8/4K3 w - -", "rank 8 has 9 squares"},
        {"4k3/8/8/8/8/8/8/ w - -", "rank 1 has 0 squares"},
        {"4k3/8/8/3x4/8/8/8/4K3 w - -", "'x' on rank 5 is not a piece"},
        {"4k3/8/8/3\xc3\xa9/8/8/8/4K3 w - -", "character 10 is U+00E9"},
        {"8/8/8/8/8/8/8/4K3 w - -", "Black has no king"},
        {"4k3/8/8/8/8/8/8/K3K3 w - -", "White has 2 kings"},
        {"P3k3/8/8/8/8/8/8/4K3 w - -", "White has a pawn on the first or last rank"},
        {"4k3/pppppppp/p7/8/8/8/8/4K3 w - -", "Black has 9 pawns"},
        {"4k3/8/8/8/8/8/PPPPPPPP/QQ2K3 w - -", "White has more pieces"},
        {"4k3/8/8/8/8/8/4R3/4K3 w - -", "Black is in check, but it is White's move"},
        {"8/8/8/8/8/8/4k3/4K3 b - -", "White is in check, but it is Black's move"},
        {"4k3/8/3N4/1B6/8/8/4R3/4K3 b - -", "in check from 3 pieces"},
        {"4k3/8/8/8/8/8/4K3/7R w K -", "White's king has moved"},
        {"r3k3/8/8/8/8/8/8/4K3 w k -", "Black has no rook there"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        wf_board board;
        const char *moves;
        wf_error err = {0};
        assert_int_equal(wf_board_from_fen(cases[i][0], &board, &moves, &err), WF_INVALID);
        require_error(&err, WF_INVALID, cases[i][1]);
    }
}

/* Whatever is accepted must be safe to generate moves from and have a logit for each. */
static void changing_any_character_is_safe(void **state) {
    (void)state;
    char fen[] = "r3k2r/pP1pqpb1/bn2pnp1/2pPN3/1p2P3/2N2Q1p/P1PBBPPP/R3K2R w KQkq c6 0 2";
    size_t accepted = 0;
    for (size_t i = 0; i + 1 < sizeof fen; i++) {
        char original = fen[i];
        for (int letter = 0; letter < 256; letter++) {
            wf_chess_position position;
            fen[i] = (char)letter;
            accepted += wf_chess_encode(fen, 3, &position, NULL) == WF_OK;
            for (uint32_t m = 0; m < position.move_count; m++)
                assert_in_range(position.moves[m].policy_index, 0, WF_CHESS_POLICY_SIZE - 1);
        }
        fen[i] = original;
    }
    assert_true(accepted > sizeof fen);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(perft_counts_are_the_known_ones),
        cmocka_unit_test(spellings_of_one_position_agree),
        cmocka_unit_test(a_side_letter_means_the_outermost_rook),
        cmocka_unit_test(illegal_fens_are_refused_with_the_cause),
        cmocka_unit_test(changing_any_character_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
