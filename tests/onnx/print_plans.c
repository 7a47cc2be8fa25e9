/* usage: print_plans NET portable|h100... Prints the plans for those GPUs, with no device. */
#include "graph/model.h"
#include "support/caps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RANDOM "random:"

static wf_status print_plans(const wf_model *model, const wf_caps *caps, wf_error *err) {
    wf_net_params params = {.max_batch = 256, .slots = 2};
    wf_schedule schedule;
    WF_TRY(wf_schedule_make(&model->graph, caps, &params, &(wf_overrides){0}, &schedule, err));
    wf_text text = {0};
    wf_schedule_describe(&schedule, &text);
    puts(text.chars);
    free(text.chars);
    wf_schedule_clear(&schedule);
    return WF_OK;
}

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    const wf_caps devices[] = {
        imagined_caps(WF_MATRIX_OFF, WF_GEMM_CLBLAST, 40, 32 * 1024, 256),
        imagined_caps(WF_MATRIX_SM90, WF_GEMM_CUBLAS, H100_UNITS, H100_LOCAL_BYTES, 1024)};
    wf_model *model = NULL;
    wf_error err;
    wf_status status = strncmp(argv[1], RANDOM, strlen(RANDOM)) == 0
                           ? wf_model_random(argv[1] + strlen(RANDOM), &model, &err)
                           : wf_model_load(argv[1], &model, &err);
    for (int i = 2; i < argc && status == WF_OK; i++)
        status = print_plans(model, &devices[strcmp(argv[i], "h100") == 0], &err);
    if (status != WF_OK)
        fprintf(stderr, "%s\n", err.message);
    wf_model_destroy(model);
    return status != WF_OK;
}
