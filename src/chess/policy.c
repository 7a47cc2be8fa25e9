#include "chess/policy.h"

#include "chess/board.h"

#include <pthread.h>
#include <stdlib.h>

#define FIRST_KNIGHT_PLANE 56
#define FIRST_PROMOTION_PLANE 64

static wf_policy_move table[WF_CHESS_POLICY_SIZE];
static pthread_once_t table_once = PTHREAD_ONCE_INIT;

static bool queen_or_knight_move(int from, int to) {
    int files = abs(to % 8 - from % 8), ranks = abs(to / 8 - from / 8);
    return from != to && (files == 0 || ranks == 0 || files == ranks || files * ranks == 2);
}

static void fill_table(void) {
    wf_policy_move *next = table;
    for (uint8_t from = 0; from < 64; from++)
        for (uint8_t to = 0; to < 64; to++)
            if (queen_or_knight_move(from, to))
                *next++ = (wf_policy_move){from, to, WF_POLICY_PLAIN};
    for (uint8_t from = 48; from < 56; from++)
        for (uint8_t to = 56; to < 64; to++)
            if (abs(to % 8 - from % 8) <= 1)
                for (int piece = WF_POLICY_QUEEN; piece <= WF_POLICY_BISHOP; piece++)
                    *next++ = (wf_policy_move){from, to, (uint8_t)piece};
}

const wf_policy_move *wf_policy_moves(void) {
    pthread_once(&table_once, fill_table);
    return table;
}

/* The table is in ascending order of this key. */
static int sort_key(const wf_policy_move *move) {
    return (move->promotion != WF_POLICY_PLAIN) << 24 | move->from << 16 | move->to << 8 |
           move->promotion;
}

static int compare_moves(const void *a, const void *b) {
    return sort_key(a) - sort_key(b);
}

int wf_policy_index(wf_policy_move move) {
    const wf_policy_move *moves = wf_policy_moves();
    const wf_policy_move *found =
        bsearch(&move, moves, WF_CHESS_POLICY_SIZE, sizeof move, compare_moves);
    return found ? (int)(found - moves) : -1;
}

int wf_policy_plane(wf_policy_move move) {
    static const int piece_order[] = {
        [WF_POLICY_ROOK] = 0, [WF_POLICY_BISHOP] = 1, [WF_POLICY_QUEEN] = 2};

    int files = move.to % 8 - move.from % 8, ranks = move.to / 8 - move.from / 8;
    if (move.promotion != WF_POLICY_PLAIN)
        return FIRST_PROMOTION_PLANE + 3 * (files + 1) + piece_order[move.promotion];
    int distance = abs(files) > abs(ranks) ? abs(files) : abs(ranks);
    for (int d = 0; d < 8; d++) {
        if (files == wf_knight_steps[d][0] && ranks == wf_knight_steps[d][1])
            return FIRST_KNIGHT_PLANE + d;
        if (files == distance * wf_ray_steps[d][0] && ranks == distance * wf_ray_steps[d][1])
            return 7 * d + distance - 1;
    }
    return -1;
}
