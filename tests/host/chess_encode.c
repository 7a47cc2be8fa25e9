/* Input planes and policy indices, against values worked out from the format's description. */
#include "chess/policy.h"
#include "host/check.h"

#define START "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
#define ALL UINT64_MAX

enum {
    OUR_PAWNS = 0,
    OUR_KNIGHTS = 1,
    OUR_ROOKS = 3,
    OUR_KING = 5,
    THEIR_PAWNS = 6,
    THEIR_KING = 11,
    SLOT = 13
};

static uint8_t square(const char *name) {
    return (uint8_t)(8 * (name[1] - '1') + name[0] - 'a');
}

static uint64_t bit(const char *name) {
    return (uint64_t)1 << square(name);
}

static wf_chess_position encode(const char *fen, uint32_t format) {
    wf_chess_position position;
    wf_error err;
    require_ok(wf_chess_encode(fen, format, &position, &err), &err);
    return position;
}

static size_t filled_slots(const char *fen, uint32_t format) {
    wf_chess_position p = encode(fen, format);
    size_t count = 0;
    for (size_t slot = 0; slot < 8; slot++)
        count += p.planes[slot * SLOT + OUR_KING].mask != 0;
    return count;
}

/* The legal move `name` must point at the table's entry for the squares in `seen_as`. */
static void check_move(const wf_chess_position *p, const char *name, const char *seen_as,
                       wf_policy_promotion promotion) {
    uint32_t i = 0;
    while (i < p->move_count && strcmp(p->moves[i].name, name) != 0)
        i++;
    require(i < p->move_count, "%s is not among the moves", name);
    wf_policy_move entry = wf_policy_moves()[p->moves[i].policy_index];
    assert_int_equal(entry.from, square(seen_as));
    assert_int_equal(entry.to, square(seen_as + 2));
    assert_int_equal(entry.promotion, promotion);
}

static void the_move_table_can_be_searched(void **state) {
    (void)state;
    const wf_policy_move *moves = wf_policy_moves();
    bool taken[WF_POLICY_PLANES][64] = {{false}};
    for (int i = 0; i < WF_CHESS_POLICY_SIZE; i++) {
        int plane = wf_policy_plane(moves[i]);
        assert_int_equal(wf_policy_index(moves[i]), i);
        require(plane >= 0 && plane < WF_POLICY_PLANES, "move %d is in plane %d", i, plane);
        assert_false(taken[plane][moves[i].from]);
        taken[plane][moves[i].from] = true;
    }
    assert_int_equal(wf_policy_index((wf_policy_move){square("a1"), square("b1"), 0}), 0);
    assert_int_equal(wf_policy_index((wf_policy_move){square("a7"), square("a8"), 1}), 1792);
    assert_int_equal(wf_policy_index((wf_policy_move){square("a1"), square("b4"), 0}), -1);
}

static void black_sees_the_board_from_its_side(void **state) {
    (void)state;
    wf_chess_position p = encode("r3k2r/8/8/8/4P3/8/8/R3K2R b Kq e3 7 9", 1);
    assert_int_equal(p.planes[OUR_KING].mask, bit("e1"));
    assert_int_equal(p.planes[THEIR_PAWNS].mask, bit("e5"));
    assert_int_equal(p.planes[SLOT + THEIR_PAWNS].mask, bit("e7"));
    assert_int_equal(p.planes[7 * SLOT + THEIR_PAWNS].mask, bit("e7"));
    const uint64_t last_planes[] = {ALL, 0, 0, ALL, ALL, ALL, 0, ALL};
    for (size_t i = 0; i < WF_COUNT(last_planes); i++)
        assert_int_equal(p.planes[104 + i].mask, last_planes[i]);
    for (size_t i = 0; i < WF_CHESS_PLANES; i++)
        assert_true(p.planes[i].value == (i == 109 ? 7 : 1));
    check_move(&p, "e8c8", "e1a1", WF_POLICY_PLAIN);
    check_move(&p, "h8h1", "h1h8", WF_POLICY_PLAIN);
}

static void later_formats_change_the_last_planes(void **state) {
    (void)state;
    const char *fen = "r3k2r/8/8/8/4P3/8/8/R3K2R b KQq e3 50 9";
    static const uint32_t formats[] = {2, 3, 4, 5, 132, 133};
    for (size_t i = 0; i < WF_COUNT(formats); i++) {
        wf_chess_position p = encode(fen, formats[i]);
        assert_int_equal(p.planes[104].mask, bit("a1") | bit("a8"));
        assert_int_equal(p.planes[105].mask, bit("h8"));
        assert_int_equal(p.planes[106].mask | p.planes[107].mask, 0);
        assert_int_equal(p.planes[108].mask, formats[i] == 2 ? ALL : bit("e8"));
        assert_true(p.planes[109].value == (formats[i] < 4 ? 50 : 0.5f));
        assert_int_equal(p.planes[110].mask, formats[i] >= 132 ? ALL : 0);
    }
    assert_int_equal(encode(START, 132).planes[110].mask, 0);
}

static void history_is_filled_as_each_format_says(void **state) {
    (void)state;
    const char *quiet = "4k3/8/8/8/4P3/8/8/4K3 b - - 3 9";
    assert_int_equal(filled_slots(START, 1), 1);
    assert_int_equal(filled_slots("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 4 3", 1),
                     1);
    assert_int_equal(filled_slots("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQk - 0 1", 1), 8);
    assert_int_equal(filled_slots("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR b KQkq - 0 1", 1),
                     8);
    assert_int_equal(filled_slots("4k3/8/8/8/4P3/8/8/4K3 b - - 0 9", 2), 8);
    assert_int_equal(filled_slots("4k3/8/8/8/4P3/8/8/4K3 b - - 0 9", 3), 1);
    assert_int_equal(filled_slots("4k3/8/8/8/4P3/8/8/4K3 b - e3 3 9", 3), 1);
    assert_int_equal(filled_slots(quiet, 4), 8);
    assert_int_equal(filled_slots(quiet, 132), 8);
    assert_int_equal(filled_slots(quiet, 5), 1);
    assert_int_equal(filled_slots(quiet, 133), 1);
}

static void canonical_formats_move_the_king_towards_h1(void **state) {
    (void)state;
    /* Pawns allow only the mirror. */
    wf_chess_position p = encode("4k3/8/1K6/2pP4/8/8/8/8 w - c6", 3);
    assert_int_equal(p.planes[OUR_KING].mask, bit("g6"));
    assert_int_equal(p.planes[108].mask, bit("f8"));
    check_move(&p, "d5c6", "e5f6", WF_POLICY_PLAIN);

    p = encode("1K6/8/8/8/8/8/3R4/4k3 w - -", 3);
    assert_int_equal(p.planes[OUR_KING].mask, bit("g1"));
    assert_int_equal(p.planes[OUR_ROOKS].mask, bit("e7"));
    check_move(&p, "d2d3", "e7e6", WF_POLICY_PLAIN);

    /* h3 reflects to f1, while moves turn by half a circle. */
    p = encode("k7/8/8/8/8/7K/1R6/8 w - -", 3);
    assert_int_equal(p.planes[OUR_KING].mask, bit("f1"));
    assert_int_equal(p.planes[OUR_ROOKS].mask, bit("g7"));
    check_move(&p, "b2b3", "g7g6", WF_POLICY_PLAIN);

    assert_int_equal(encode("4k2r/8/8/8/8/8/8/1K6 w k -", 3).planes[OUR_KING].mask, bit("b1"));
    assert_int_equal(encode("4k3/8/8/8/8/8/8/1K6 w - -", 2).planes[OUR_KING].mask, bit("b1"));
}

static void a_king_on_the_diagonal_takes_the_smaller_board(void **state) {
    (void)state;
    assert_int_equal(encode("7k/8/8/8/8/8/6K1/8 w - -", 3).planes[THEIR_KING].mask, bit("a1"));
    assert_int_equal(encode("8/8/8/8/8/8/6K1/k7 w - -", 3).planes[THEIR_KING].mask, bit("a1"));
    /* The occupied squares are symmetric here, so the rooks decide. */
    wf_chess_position p = encode("k7/8/8/8/8/7R/8/5N1K w - -", 3);
    assert_int_equal(p.planes[OUR_ROOKS].mask, bit("f1"));
    assert_int_equal(p.planes[OUR_KNIGHTS].mask, bit("h3"));
}

static void promotions_have_their_own_logits_except_to_a_knight(void **state) {
    (void)state;
    wf_chess_position p = encode("4k3/8/8/8/8/8/1p6/R3K3 b - -", 1);
    assert_int_equal(p.planes[OUR_PAWNS].mask, bit("b7"));
    check_move(&p, "b2b1q", "b7b8", WF_POLICY_QUEEN);
    check_move(&p, "b2a1r", "b7a8", WF_POLICY_ROOK);
    check_move(&p, "b2a1b", "b7a8", WF_POLICY_BISHOP);
    check_move(&p, "b2b1n", "b7b8", WF_POLICY_PLAIN);
}

static void chess960_castles_in_every_format(void **state) {
    (void)state;
    const char *fen = "4k3/8/8/8/8/8/8/1R3K1R w HB -";
    wf_chess_position p = encode(fen, 2);
    assert_int_equal(p.planes[104].mask, bit("b1"));
    check_move(&p, "f1h1", "f1h1", WF_POLICY_PLAIN);
    check_move(&p, "f1b1", "f1b1", WF_POLICY_PLAIN);
    check_move(&p, "f1g1", "f1g1", WF_POLICY_PLAIN);

    p = encode(fen, 1);
    assert_int_equal(p.planes[104].mask & p.planes[105].mask, ALL);
    check_move(&p, "f1b1", "f1b1", WF_POLICY_PLAIN);

    assert_int_equal(wf_chess_encode_960("4k3/8/8/8/8/8/8/4K2R w K -", 1, &p, NULL), WF_OK);
    check_move(&p, "e1h1", "e1h1", WF_POLICY_PLAIN);
}

static void mate_and_stalemate_differ(void **state) {
    (void)state;
    wf_chess_position mate = encode("k1Q5/8/1K6/8/8/8/8/8 b - -", 1);
    wf_chess_position stalemate = encode("k7/2Q5/1K6/8/8/8/8/8 b - -", 1);
    assert_int_equal(mate.move_count + stalemate.move_count, 0);
    assert_int_equal(mate.in_check, 1);
    assert_int_equal(stalemate.in_check, 0);
}

static void wrong_arguments_are_refused(void **state) {
    (void)state;
    static const uint32_t unknown[] = {0, 6, 129, 131, 134, UINT32_MAX};
    wf_chess_position p;
    for (size_t i = 0; i < WF_COUNT(unknown); i++)
        assert_int_equal(wf_chess_encode(START, unknown[i], &p, NULL), WF_UNSUPPORTED);
    assert_int_equal(wf_chess_encode(NULL, 1, &p, NULL), WF_INVALID);
    assert_int_equal(wf_chess_encode(START, 1, NULL, NULL), WF_INVALID);
    assert_int_equal(wf_chess_encode("e2e4", 1, &p, NULL), WF_INVALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_move_table_can_be_searched),
        cmocka_unit_test(black_sees_the_board_from_its_side),
        cmocka_unit_test(later_formats_change_the_last_planes),
        cmocka_unit_test(history_is_filled_as_each_format_says),
        cmocka_unit_test(canonical_formats_move_the_king_towards_h1),
        cmocka_unit_test(a_king_on_the_diagonal_takes_the_smaller_board),
        cmocka_unit_test(promotions_have_their_own_logits_except_to_a_knight),
        cmocka_unit_test(chess960_castles_in_every_format),
        cmocka_unit_test(mate_and_stalemate_differ),
        cmocka_unit_test(wrong_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
