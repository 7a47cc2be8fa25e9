/* Prints the move that a chess network likes best.
 *
 *     best_move NET FEN [DEVICE]
 *
 * NET is an lc0 or Maia file, or "demo" for a network with random weights. FEN may be "startpos",
 * and may go on with "moves e2e4 ...". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winofuse/chess.h>

static wf_status load(const char *name, wf_model **model, wf_error *err) {
    if (strcmp(name, "demo") == 0)
        return wf_model_random("64x6-se8", model, err);
    return wf_model_load(name, model, err);
}

/* Asks for the policy alone: outputs whose pointer is NULL are left out. */
static wf_status run_policy(wf_net *net, const wf_model *model, const wf_chess_position *position,
                            float *policy, wf_error *err) {
    const void *inputs[] = {position->planes};
    float *outputs[3] = {NULL}; /* policy, value and moves left */
    for (uint32_t i = 0; i < 3 && wf_model_output(model, i); i++)
        if (strcmp(wf_model_output(model, i)->name, "policy") == 0)
            outputs[i] = policy;
    return wf_net_run(net, 1, inputs, outputs, err);
}

static const char *best_move(const wf_chess_position *position, const float *policy) {
    if (position->move_count == 0)
        return position->in_check ? "checkmate" : "stalemate";
    const wf_chess_move *best = &position->moves[0];
    for (uint32_t i = 1; i < position->move_count; i++)
        if (policy[position->moves[i].policy_index] > policy[best->policy_index])
            best = &position->moves[i];
    return best->name;
}

int main(int argc, char **argv) {
    if (argc != 3 && argc != 4) {
        fputs("usage: best_move NET FEN [DEVICE]\n", stderr);
        return 2;
    }
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = 1;
    params.input_type = WF_INPUT_PACKED;

    wf_model *model = NULL;
    wf_device *device = NULL;
    wf_net *net = NULL;
    wf_chess_position position;
    float policy[WF_CHESS_POLICY_SIZE] = {0};
    wf_error err;

    wf_status status = load(argv[1], &model, &err);
    if (status == WF_OK)
        status =
            wf_chess_encode(argv[2], wf_model_get_info(model)->chess_input_format, &position, &err);
    if (status == WF_OK)
        status = wf_device_open(argc == 4 ? argv[3] : "auto", &device, &err);
    if (status == WF_OK)
        status = wf_net_create(device, model, &params, &net, &err);
    if (status == WF_OK)
        status = run_policy(net, model, &position, policy, &err);

    if (status == WF_OK)
        puts(best_move(&position, policy));
    else
        fprintf(stderr, "best_move: %s\n", err.message);

    wf_net_destroy(net);
    wf_device_destroy(device);
    wf_model_destroy(model);
    return status == WF_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
