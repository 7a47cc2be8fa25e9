/* A user's program: evaluates one position, and says why any API offers no device. */
#include <stdio.h>
#include <winofuse/chess.h>

static wf_status evaluate(float *value, wf_error *err) {
    wf_model *model = NULL;
    wf_device *device = NULL;
    wf_net *net = NULL;
    wf_chess_position position;
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.input_type = WF_INPUT_PACKED;
    const void *inputs[] = {position.planes};
    float *outputs[] = {NULL, value, NULL};

    wf_status status = wf_chess_encode("7k/8/8/8/8/8/6q1/7K w - -", 1, &position, err);
    status = status ? status : wf_model_random("8x1", &model, err);
    status = status ? status : wf_device_open("reference", &device, err);
    status = status ? status : wf_net_create(device, model, &params, &net, err);
    status = status ? status : wf_net_run(net, 1, inputs, outputs, err);
    wf_net_destroy(net);
    wf_device_destroy(device);
    wf_model_destroy(model);
    return status;
}

int main(void) {
    wf_error err;
    wf_device_list *list;
    float value[3];
    if (evaluate(value, &err) != WF_OK || wf_device_list_create(&list, &err) != WF_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    printf("winofuse %s: win, draw and loss sum to %.3f\n", wf_version(),
           value[0] + value[1] + value[2]);
    for (uint32_t i = 0; wf_device_list_note(list, i); i++)
        puts(wf_device_list_note(list, i));
    wf_device_list_destroy(list);
    return 0;
}
