/* The moves after a FEN, and the history planes that they give. */
#include "host/check.h"

#include <winofuse/chess.h>

#define START "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
#define KNIGHTS " g1f3 g8f6 f3g1 f6g8"
#define KINGS " e1f1 e8f8 f1e1 f8e8"

enum {
    OUR_PAWNS = 0,
    OUR_KING = 5,
    THEIR_PAWNS = 6,
    REPEATED = 12,
    SLOT = 13
};

static wf_chess_position encoded(const char *text, uint32_t format) {
    wf_chess_position position;
    wf_error err;
    require_ok(wf_chess_encode(text, format, &position, &err), &err);
    return position;
}

/* `slots` has a character for each: r for a repetition, p for another position, - for nothing. */
static void slots_follow_each_formats_rules(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint32_t format;
        const char *slots;
    } cases[] = {
        {"startpos moves e2e4 e7e5", 1, "ppp-----"},
        {"startpos moves" KNIGHTS " g1f3", 1, "rrpppp--"},
        {"startpos moves" KNIGHTS KNIGHTS KNIGHTS, 2, "rrrrrrrr"},
        {"4k3/8/8/8/8/8/8/4K3 w - - 0 1 moves" KINGS, 1, "rppppppp"},
        /* Castling rights and en-passant marks tell positions apart. */
        {"4k3/8/8/8/8/8/8/4K2R w K - 0 1 moves" KINGS " e1f1", 1, "rppppppp"},
        {"4k3/8/8/4p3/8/8/8/4K3 w - e6 0 1 moves" KINGS, 1, "pppppppp"},
        {"4k3/4p3/8/3P4/8/8/8/4K3 b - - 0 1 moves e7e5" KINGS, 1, "pppppppp"},
        {"4k3/4p3/8/2P5/8/8/8/4K3 b - - 0 1 moves e7e5" KINGS, 1, "rppppppp"},
        /* A canonical history holds only what could come back. */
        {"startpos moves e2e4 e7e5 g1f3", 3, "pp------"},
        {"4k3/8/8/8/8/8/8/4K2R w K - 9 9 moves e1f1 e8f8 f1e1", 3, "ppp-----"},
        {"4k3/4p3/8/3P4/8/8/8/4K3 b - - 5 9 moves e7e5 e1f1 e8f8", 4, "pp------"},
        {"4k3/8/8/8/8/8/8/4K3 w - - 0 1 moves e1f1", 3, "pp------"},
        {"4k3/8/8/8/8/8/8/4K3 w - - 1 1 moves e1f1", 3, "pppppppp"},
        {"startpos moves" KNIGHTS " g1f3 b8c6 b1c3", 5, "prr-----"},
        {"startpos moves" KNIGHTS " e2e3 b8c6", 5, "p-------"},
        {"4k3/8/8/8/8/8/8/4K3 w - - 7 9 moves" KINGS " e1d1", 133, "pr------"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        wf_chess_position p = encoded(cases[i].text, cases[i].format);
        char slots[9] = "--------";
        for (size_t slot = 0; slot < 8; slot++)
            if (p.planes[slot * SLOT + OUR_KING].mask)
                slots[slot] = p.planes[slot * SLOT + REPEATED].mask == UINT64_MAX ? 'r' : 'p';
        require(strcmp(slots, cases[i].slots) == 0, "case %zu gives %s", i, slots);
    }
}

static void every_slot_is_seen_by_the_last_mover(void **state) {
    (void)state;
    const uint64_t e2 = 1ULL << 12, e4 = 1ULL << 28, e5 = 1ULL << 36, e7 = 1ULL << 52;
    wf_chess_position p = encoded("4k3/8/8/8/4P3/8/8/4K3 b - e3 0 9 moves e8d8", 1);
    assert_int_equal(p.planes[SLOT + OUR_PAWNS].mask, e4);
    assert_int_equal(p.planes[2 * SLOT + OUR_PAWNS].mask, e2);
    p = encoded("4k3/8/8/8/8/8/4P3/4K3 w - - 0 9 moves e2e4", 1);
    assert_int_equal(p.planes[THEIR_PAWNS].mask, e5);
    assert_int_equal(p.planes[7 * SLOT + THEIR_PAWNS].mask, e7);
}

static void spellings_of_one_game_agree(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"startpos", START " moves"},
        {"startpos moves e2e4 e7e5", "position fen " START "\tmoves  E2E4\r\ne7e5 \r\n"},
        {"startpos moves e2e4", "\xef\xbb\xbfposition startpos moves e2e4"},
        {"4k3/8/8/8/8/8/8/4K2R w K - moves e1g1", "4k3/8/8/8/8/8/8/4K2R w H - 0 moves e1h1"},
        {"4k3/P7/8/8/8/8/8/4K3 w - - moves a7a8q", "4k3/P7/8/8/8/8/8/4K3 w - - moves a7a8Q"},
        {"4k3/8/8/8/8/8/8/4K3 w - - 12 30 moves e1e2",
         "4k3/8/8/8/8/8/8/4K3 w - - c0 \"R\xc3\xa9ti; moves\"; hmvc 12; fmvn 30; moves e1e2"},
    };
    for (size_t i = 0; i < WF_COUNT(pairs); i++) {
        wf_chess_position a = encoded(pairs[i][0], 1), b = encoded(pairs[i][1], 1);
        require(memcmp(&a, &b, sizeof a) == 0, "%s differs", pairs[i][1]); /* NOLINT: no padding */
    }
}

static void wrong_moves_are_refused_with_their_number(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"startpos moves e2e4 e2e4", "move 2 of the history, 'e2e4', is not legal for Black"},
        {"startpos moves e1g1", "is not legal for White"},
        {"startpos moves e2e4q", "is not legal for White"},
        {"startpos moves e2e4 Nf6", "'Nf6', is not in UCI's notation"},
        {"startpos moves 0000", "'0000', is not in UCI's notation"},
        {"4k3/P7/8/8/8/8/8/4K3 w - - moves a7a8", "lacks the piece that the pawn becomes"},
        {"startpos moves f2f3 e7e5 g2g4 d8h4 e1f2", "move 5"},
        {"startpos e2e4", "moves come after the word 'moves'"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        wf_chess_position p;
        wf_error err = {0};
        assert_int_equal(wf_chess_encode(cases[i][0], 1, &p, &err), WF_INVALID);
        require_error(&err, WF_INVALID, cases[i][1]);
    }
}

static void the_limit_is_checked_before_any_move_is_played(void **state) {
    (void)state;
    static char text[32 + 5 * WF_CHESS_MAX_PLIES] = "startpos moves";
    char *first = text + strlen(text), *end = first;
    for (int plies = 0; plies < WF_CHESS_MAX_PLIES; plies += 4, end += strlen(KNIGHTS))
        memcpy(end, KNIGHTS, sizeof KNIGHTS);
    wf_chess_position p = encoded(text, 1);
    assert_true(p.planes[109].value == WF_CHESS_MAX_PLIES);

    wf_error err;
    first[1] = '?';
    memcpy(end, " g1f3", 6);
    assert_int_equal(wf_chess_encode(text, 1, &p, &err), WF_UNSUPPORTED);
    require_error(&err, WF_UNSUPPORTED, "more than 20000 moves");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slots_follow_each_formats_rules),
        cmocka_unit_test(every_slot_is_seen_by_the_last_mover),
        cmocka_unit_test(spellings_of_one_game_agree),
        cmocka_unit_test(wrong_moves_are_refused_with_their_number),
        cmocka_unit_test(the_limit_is_checked_before_any_move_is_played),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
