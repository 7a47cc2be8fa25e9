#include "chess_verdict.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"
#include "tensor.h"

enum {
    SQUARES = 64
};

/* The outputs that `narrow` leaves. */
enum {
    POLICY,
    VALUE,
    MOVES_LEFT
};

static bool has_output(const session *s, const char *name) {
    for (uint32_t i = 0; i < s->info->output_count; i++)
        if (strcmp(wf_model_output(s->model, i)->name, name) == 0)
            return true;
    return false;
}

/* Makes the model give the legal moves' logits alone, and no output that is not wanted. */
static bool narrow(session *s, bool moves_left) {
    static const char *const names[] = {"policy", "value", "moves_left"};
    wf_model *fewer = NULL, *picking = NULL;
    wf_error err;
    bool ok =
        succeeded(wf_model_with_outputs(s->model, names, 2 + moves_left, &fewer, &err), &err) &&
        succeeded(wf_model_with_moves(fewer, NULL, WF_CHESS_MAX_MOVES, 0, &picking, &err), &err);
    wf_model_destroy(fewer);
    if (ok)
        session_take_model(s, picking);
    return ok;
}

bool chess_load(session *s, const options *opts, bool moves_left) {
    if (!session_load(s, opts->operands[0], opts))
        return false;
    if (!s->info->chess_input_format || !has_output(s, "policy") || !has_output(s, "value"))
        return fail(
            "%s is not a chess network: its format is %s. 'winofuse run' evaluates any network",
            s->name, s->info->format);
    return narrow(s, moves_left && has_output(s, "moves_left"));
}

bool chess_compile(session *s, const options *opts) {
    wf_net_params params = opts->params;
    params.max_batch = params.max_batch ? params.max_batch : 1;
    params.slots = params.slots ? params.slots : 1;
    return session_open_device(s, opts->device) && session_compile(s, params);
}

static bool evaluate(const session *s, const wf_chess_position *position) {
    float planes[WF_CHESS_PLANES * SQUARES];
    for (size_t i = 0; i < COUNT(planes); i++) {
        const wf_packed_plane *plane = &position->planes[i / SQUARES];
        planes[i] = plane->mask >> i % SQUARES & 1 ? plane->value : 0;
    }
    wf_slot *slot = s->slots[0];
    float *moves = wf_slot_input(slot, s->info->input_count - 1);
    for (uint32_t i = 0; i < WF_CHESS_MAX_MOVES; i++)
        moves[i] = i < position->move_count ? (float)position->moves[i].policy_index : -1;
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
static void rank_moves(const wf_chess_position *position, const float *logits, double temperature,
                       ranked_move *moves) {
    uint32_t count = position->move_count;
    for (uint32_t i = 0; i < count; i++)
        moves[i] = (ranked_move){position->moves[i].name, logits[i], 0};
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
static void judge_by_rules(const wf_chess_position *position, chess_verdict *out) {
    out->game_over = position->in_check ? "checkmate" : "stalemate";
    out->wdl[position->in_check ? LOSS : DRAW] = 1;
    out->value = out->wdl[WIN] - out->wdl[LOSS];
}

bool chess_judge(const session *s, const wf_chess_position *position, double temperature,
                 chess_verdict *out) {
    *out = (chess_verdict){.has_wdl = wf_model_output(s->model, VALUE)->elements == WDL_SIZE,
                           .has_moves_left = s->info->output_count > MOVES_LEFT};
    if (position->move_count == 0) {
        judge_by_rules(position, out);
        return true;
    }
    if (!evaluate(s, position))
        return false;
    wf_slot *slot = s->slots[0];
    rank_moves(position, wf_slot_output(slot, POLICY), temperature, out->moves);
    out->move_count = position->move_count;
    const float *value = wf_slot_output(slot, VALUE);
    for (int i = 0; out->has_wdl && i < WDL_SIZE; i++)
        out->wdl[i] = value[i];
    out->value = out->has_wdl ? out->wdl[WIN] - out->wdl[LOSS] : value[0];
    if (out->has_moves_left)
        out->plies_left = *wf_slot_output(slot, MOVES_LEFT);
    return true;
}
