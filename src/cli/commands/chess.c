/* winofuse chess */
#include <stdio.h>

#include "chess_verdict.h"
#include "commands.h"
#include "setup.h"

static void print_text(const chess_verdict *v) {
    if (v->game_over)
        puts(v->game_over);
    for (uint32_t i = 0; i < v->move_count; i++)
        printf("%s %.4f\n", v->moves[i].name, v->moves[i].probability);
    printf("value %.4f", v->value);
    if (v->has_wdl)
        printf(" (win %.4f, draw %.4f, loss %.4f)", v->wdl[WIN], v->wdl[DRAW], v->wdl[LOSS]);
    putchar('\n');
    if (v->has_moves_left)
        printf("moves left %.1f plies\n", v->plies_left);
}

static void print_json(const session *s, const char *fen, const chess_verdict *v) {
    json out = {0};
    json_begin_object(&out, NULL);
    setup_json(s, &s->params, &out);
    json_string(&out, "fen", fen);
    json_string(&out, "game_over", v->game_over);
    json_begin_array(&out, "moves");
    for (uint32_t i = 0; i < v->move_count; i++) {
        json_begin_object(&out, NULL);
        json_string(&out, "move", v->moves[i].name);
        json_number(&out, "probability", v->moves[i].probability);
        json_end_object(&out);
    }
    json_end_array(&out);
    json_number(&out, "value", v->value);
    if (v->has_wdl) {
        json_number(&out, "win", v->wdl[WIN]);
        json_number(&out, "draw", v->wdl[DRAW]);
        json_number(&out, "loss", v->wdl[LOSS]);
    }
    if (v->has_moves_left)
        json_number(&out, "moves_left", v->plies_left);
    json_end_object(&out);
}

bool command_chess(const options *opts) {
    const char *fen = opts->operands[1];
    session s = {0};
    wf_chess_position position;
    chess_verdict v;
    wf_error err;
    bool ok = chess_load(&s, opts, true) &&
              succeeded(wf_chess_encode(fen, s.info->chess_input_format, &position, &err), &err) &&
              chess_compile(&s, opts) && chess_judge(&s, &position, opts->temperature, &v);
    if (ok && v.move_count > opts->top)
        v.move_count = opts->top;
    if (ok && opts->json)
        print_json(&s, fen, &v);
    else if (ok)
        print_text(&v);
    session_close(&s);
    return ok;
}
