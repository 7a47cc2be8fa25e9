#include "soak.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <winofuse/chess.h>

#define MAX_OUTPUTS 16

static wf_packed_plane planes[POSITIONS][WF_CHESS_PLANES];
static float *answers[MAX_OUTPUTS];
static size_t floats[MAX_OUTPUTS];
static double usual_length[MAX_OUTPUTS];

/* Two kings and some of the other men. Most such positions are illegal. */
static void scatter_men(char *fen) {
    static const char men[] = "KkPpPpPpPpRrNnBbPpPpQqRrNnBb";
    char board[64];
    memset(board, '1', sizeof board);
    for (uint32_t i = 0, count = 8 + draw(sizeof men - 8); i < count; i++)
        board[strchr("Pp", men[i]) ? 8 + draw(48) : draw(64)] = men[i];
    for (size_t i = 0; i < sizeof board; i++) {
        if (i % 8 && board[i] == '1' && fen[-1] < '8')
            fen[-1]++;
        else
            *fen++ = board[i];
        if (i % 8 == 7 && i < 63)
            *fen++ = '/';
    }
    memcpy(fen, " w - - 0 30", sizeof " w - - 0 30");
}

static void make_position(uint32_t format, wf_packed_plane *out) {
    char fen[96];
    wf_chess_position position;
    do
        scatter_men(fen);
    while (wf_chess_encode(fen, format, &position, NULL) == WF_INVALID);
    CHECK(wf_chess_encode(fen, format, &position, &last_error));
    memcpy(out, position.planes, sizeof position.planes);
}

static void ask_reference(const wf_model *model) {
    wf_device *reference;
    wf_net *net;
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.input_type = WF_INPUT_PACKED;
    CHECK(wf_device_open("reference", &reference, &last_error));
    CHECK(wf_net_create(reference, model, &params, &net, &last_error));
    CHECK(wf_net_run(net, POSITIONS, (const void *[]){planes}, answers, &last_error));
    wf_net_destroy(net);
    wf_device_destroy(reference);
}

void make_positions(const wf_model *model) {
    const wf_model_info *info = wf_model_get_info(model);
    check(!info->chess_input_format || info->output_count > MAX_OUTPUTS,
          "the check that NET is a chess network");
    for (uint32_t i = 0; i < POSITIONS; i++)
        make_position(info->chess_input_format, planes[i]);
    for (uint32_t i = 0; i < info->output_count; i++) {
        floats[i] = wf_model_output(model, i)->elements;
        answers[i] = calloc(POSITIONS * floats[i], sizeof(float));
        check(!answers[i], "calloc");
    }
    ask_reference(model);
    for (uint32_t i = 0; i < info->output_count; i++) {
        double squares = 0;
        for (size_t at = 0; at < POSITIONS * floats[i]; at++)
            squares += (double)answers[i][at] * answers[i][at];
        usual_length[i] = sqrt(squares / POSITIONS);
    }
}

void free_positions(void) {
    for (uint32_t i = 0; i < MAX_OUTPUTS; i++)
        free(answers[i]);
}

void copy_positions(void *to, uint32_t first, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        memcpy((char *)to + i * sizeof *planes, planes[(first + i) % POSITIONS], sizeof *planes);
}

double distance_from_answer(uint32_t position, uint32_t output, const float *got) {
    const float *answer = answers[output] + position % POSITIONS * floats[output];
    float squares = 0;
    for (size_t i = 0; i < floats[output]; i++)
        squares += (got[i] - answer[i]) * (got[i] - answer[i]);
    return isnan(squares) ? INFINITY : sqrtf(squares) / usual_length[output];
}
