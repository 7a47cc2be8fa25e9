/* A game: a first position, and the position after each of its moves. */
#pragma once

#include "chess/board.h"

typedef struct wf_game {
    wf_board *boards; /* plies + 1 of them */
    int plies;
} wf_game;

/* Reads the text that wf_chess_encode takes. There is nothing to free after a failure. */
wf_status wf_game_read(const char *text, wf_game *out, wf_error *err);

void wf_game_free(wf_game *game);

static inline const wf_board *wf_game_last(const wf_game *game) {
    return &game->boards[game->plies];
}

/* Whether the position after that many plies has occurred before. False for a negative `ply`. */
bool wf_game_repeats(const wf_game *game, int ply);
