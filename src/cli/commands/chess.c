/* winofuse chess */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winofuse/chess.h>

#include "commands.h"
#include "report.h"
#include "setup.h"
#include "tensor.h"

enum {
    SQUARES = 64
};

enum {
    WIN,
    DRAW,
    LOSS,
    WDL_SIZE
};

typedef struct ranked_move {
    const char *name;
    double logit;
    double probability;
} ranked_move;

/* Indices of the model's outputs; -1 for one that it lacks. */
typedef struct heads {
    int policy;
    int value;
    int moves_left;
} heads;

/* All for the side to move. */
typedef struct verdict {
    const char *game_over; /* "checkmate", "stalemate" or NULL */
    uint32_t move_count;
    ranked_move moves[WF_CHESS_MAX_MOVES];
    bool has_wdl;
    bool has_moves_left;
    double wdl[WDL_SIZE];
    double value; /* from -1 to 1 */
    double plies_left;
} verdict;

static int find_output(const session *s, const char *name) {
    for (uint32_t i = 0; i < s->info->output_count; i++)
        if (strcmp(wf_model_output(s->model, i)->name, name) == 0)
            return (int)i;
    return -1;
}

static bool find_heads(const session *s, heads *out) {
    *out = (heads){find_output(s, "policy"), find_output(s, "value"), find_output(s, "moves_left")};
    if (!s->info->chess_input_format || out->policy < 0 || out->value < 0)
        return fail(
            "%s is not a chess network: its format is %s. 'winofuse run' evaluates any network",
            s->name, s->info->format);
    return true;
}

static bool evaluate(const session *s, const wf_chess_position *position) {
    float planes[WF_CHESS_PLANES * SQUARES];
    for (size_t i = 0; i < COUNT(planes); i++) {
        const wf_packed_plane *plane = &position->planes[i / SQUARES];
        planes[i] = plane->mask >> i % SQUARES & 1 ? plane->value : 0;
    }
    wf_slot *slot = s->slots[0];
    wf_error err;
    return tensor_encode(wf_model_input(s->model, 0), s->params.input_type, planes, 0,
                         wf_slot_input(slot, 0)) &&
           succeeded(wf_slot_submit(slot, 1, &err), &err) &&
           has_outputs(wf_slot_wait(slot, &err), &err) && session_check_slot(s, slot, 0, 0);
}

static int likeliest_first(const void *left, const void *right) {
    const ranked_move *a = left, *b = right;
    if (a->logit != b->logit)
        return a->logit > b->logit ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* The softmax runs over the legal moves only. */
static void rank_moves(const wf_chess_position *position, const float *policy, double temperature,
                       ranked_move *moves) {
    uint32_t count = position->move_count;
    for (uint32_t i = 0; i < count; i++)
        moves[i] =
            (ranked_move){position->moves[i].name, policy[position->moves[i].policy_index], 0};
    qsort(moves, count, sizeof *moves, likeliest_first);
    double sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        moves[i].probability = exp((moves[i].logit - moves[0].logit) / temperature);
        sum += moves[i].probability;
    }
    for (uint32_t i = 0; i < count; i++)
        moves[i].probability /= sum;
}

/* No network is trained on finished games, and the rules give their value exactly. */
static void judge_by_rules(const wf_chess_position *position, verdict *out) {
    out->game_over = position->in_check ? "checkmate" : "stalemate";
    out->wdl[position->in_check ? LOSS : DRAW] = 1;
    out->value = out->wdl[WIN] - out->wdl[LOSS];
}

static bool judge(const session *s, heads at, const wf_chess_position *position,
                  const options *opts, verdict *out) {
    *out = (verdict){.has_wdl = wf_model_output(s->model, at.value)->elements == WDL_SIZE,
                     .has_moves_left = at.moves_left >= 0};
    if (position->move_count == 0) {
        judge_by_rules(position, out);
        return true;
    }
    if (!evaluate(s, position))
        return false;
    wf_slot *slot = s->slots[0];
    rank_moves(position, wf_slot_output(slot, at.policy), opts->temperature, out->moves);
    out->move_count = opts->top < position->move_count ? opts->top : position->move_count;
    const float *value = wf_slot_output(slot, at.value);
    for (int i = 0; out->has_wdl && i < WDL_SIZE; i++)
        out->wdl[i] = value[i];
    out->value = out->has_wdl ? out->wdl[WIN] - out->wdl[LOSS] : value[0];
    if (out->has_moves_left)
        out->plies_left = *wf_slot_output(slot, at.moves_left);
    return true;
}

static void print_text(const verdict *v) {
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

static void print_json(const session *s, const char *fen, const verdict *v) {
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
    wf_net_params params = opts->params;
    params.max_batch = params.max_batch ? params.max_batch : 1;
    params.slots = params.slots ? params.slots : 1;

    session s = {0};
    heads at;
    wf_chess_position position;
    verdict v;
    wf_error err;
    bool ok = session_load(&s, opts->operands[0]) && find_heads(&s, &at) &&
              succeeded(wf_chess_encode(fen, s.info->chess_input_format, &position, &err), &err) &&
              session_open_device(&s, opts->device) && session_compile(&s, params) &&
              judge(&s, at, &position, opts, &v);
    if (ok && opts->json)
        print_json(&s, fen, &v);
    else if (ok)
        print_text(&v);
    session_close(&s);
    return ok;
}
