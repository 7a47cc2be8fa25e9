/* Evaluates one position with no C library. Its exit status is 0 if the value's parts sum to 1. */
#include <winofuse/batcher.h>
#include <winofuse/builder.h>
#include <winofuse/chess.h>
#include <winofuse/cuda.h>
#include <winofuse/pool.h>
#include <winofuse/report.h>
#include <winofuse/tune.h>

/* Microsoft's compilers ask for it where floats are used. */
int _fltused; /* NOLINT(bugprone-reserved-identifier) */

int main(void) {
    static wf_chess_position position;
    static wf_net_params params = WF_NET_PARAMS_INIT;
    static float value[3];
    const void *inputs[] = {position.planes};
    static float *outputs[] = {NULL, value, NULL};
    wf_model *model = NULL;
    wf_device *device = NULL;
    wf_net *net = NULL;
    params.input_type = WF_INPUT_PACKED;

    wf_status status = wf_chess_encode("7k/8/8/8/8/8/6q1/7K w - -", 1, &position, NULL);
    status = status ? status : wf_model_random("8x1", &model, NULL);
    status = status ? status : wf_device_open("reference", &device, NULL);
    status = status ? status : wf_net_create(device, model, &params, &net, NULL);
    status = status ? status : wf_net_run(net, 1, inputs, outputs, NULL);
    wf_net_destroy(net);
    wf_device_destroy(device);
    wf_model_destroy(model);
    float sum = value[0] + value[1] + value[2];
    return status != WF_OK || !(sum > 0.999f && sum < 1.001f);
}
