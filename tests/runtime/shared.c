#include "runtime/shared.h"
#include "runtime/exec/slot.h"

#include "support/goldens.h"

wf_model *model, *other_model;
test_data expected, other_expected;
wf_net_params params;
wf_net *net;
wf_runner *runner;
wf_backend hooked;
const wf_backend *unhooked;

void make_models(void) {
    model = build_case(&tiny_case);
    other_model = build_case(&tiny_case);
    require(model && other_model, "the tiny graph cannot be built");
    for (wf_node_id id = 0; id < other_model->graph.node_count; id++) {
        const wf_node *node = &other_model->graph.nodes[id];
        for (size_t i = 0; i < node->weights.count; i++)
            node->weights.data[i] *= i % 3 ? 1.25f : -1;
        for (size_t i = 0; i < node->bias.count; i++)
            node->bias.data[i] += 0.25f;
    }
    expected = make_expected(model, POSITIONS, 1);
    other_expected = make_expected(other_model, POSITIONS, 1);
}

void destroy_models(void) {
    free_data(&expected);
    free_data(&other_expected);
    wf_model_destroy(model);
    wf_model_destroy(other_model);
}

int start_test(void **state) {
    (void)state;
    params = (wf_net_params){sizeof params, .max_batch = MAX_BATCH, .slots = SLOTS};
    unhooked = device->backend;
    if (unhooked) {
        hooked = *unhooked;
        device->backend = &hooked;
    }
    return 0;
}

int end_test(void **state) {
    (void)state;
    wf_runner_destroy(runner);
    wf_net_destroy(net);
    runner = NULL;
    net = NULL;
    device->backend = unhooked;
    assert_guards_intact();
    return 0;
}

bool is_cuda(void) {
    return wf_check_api(device, "cuda", NULL) == WF_OK;
}

void make_net(void) {
    wf_net_destroy(net);
    assert_ok(wf_net_create(device, model, &params, &net, &err));
    require(!strstr(wf_net_describe(net), "not using matrix"), "%s", wf_net_describe(net));
}

/* ---- Slots ---- */

wf_slot *acquire(void) {
    wf_slot *slot = NULL;
    assert_ok(wf_net_acquire(net, &slot, &err));
    return slot;
}

void fill(wf_slot *slot, size_t first, uint32_t batch) {
    for (uint32_t port = 0; port < PORTS; port++) {
        size_t bytes = wf_net_input_bytes(slot->net, port);
        void *input = wf_slot_input(slot, port);
        if (input)
            memcpy(input, (char *)expected.inputs[port] + first * bytes, batch * bytes);
    }
}

void submit(wf_slot *slot, size_t first, uint32_t batch) {
    fill(slot, first, batch);
    assert_ok(wf_slot_submit(slot, batch, &err));
}

bool outputs_are(const float *const *outputs, const test_data *wanted, size_t first, size_t count) {
    double tolerance = device->found.desc.caps.matrix > WF_MATRIX_OFF ? 8e-3 : 2e-5;
    for (uint32_t port = 0; port < PORTS; port++) {
        size_t elements = wf_model_output(model, port)->elements;
        if (!outputs[port] ||
            !(golden_relative_error(outputs[port], wanted->outputs[port] + first * elements,
                                    count * elements) <= tolerance))
            return false;
    }
    return true;
}

bool slot_holds(wf_slot *slot, const test_data *wanted, size_t first, uint32_t batch) {
    const float *outputs[PORTS] = {wf_slot_output(slot, 0), wf_slot_output(slot, 1)};
    return outputs_are(outputs, wanted, first, batch);
}

void assert_net_gives(wf_net *which, const test_data *wanted) {
    test_data got = make_data(model, POSITIONS, 1);
    assert_ok(wf_net_run(which, POSITIONS, (const void *const *)got.inputs, got.outputs, &err));
    bool right = outputs_are((const float *const *)got.outputs, wanted, 0, POSITIONS);
    free_data(&got);
    require(right, "wrong outputs from:\n%s", wf_net_describe(which));
}
