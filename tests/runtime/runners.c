/* Runners, in what OpenCL and CUDA have in common. */
#include "runtime/exec/runner.h"
#include "runtime/shared.h"

static void make_runner(void) {
    make_net();
    assert_ok(wf_runner_create(net, &runner, &err));
}

/* The bytes are small numbers in every input type. */
static void assert_same_bits_as_a_slot(const wf_model *which, uint32_t batch) {
    wf_net *own = NULL;
    wf_runner *own_runner = NULL;
    assert_ok(wf_net_create(device, which, &params, &own, &err));
    assert_ok(wf_runner_create(own, &own_runner, &err));
    test_data data = make_data(which, batch, 1);
    for (uint32_t port = 0; port < own->input_count; port++)
        for (size_t i = 0; i < batch * wf_net_input_bytes(own, port); i++)
            ((uint8_t *)data.inputs[port])[i] = (uint8_t)(0x38 + i * i / 3 % 7);
    assert_ok(wf_net_run(own, batch, (const void *const *)data.inputs, data.outputs, &err));

    device_batch b = upload_batch(own, batch, data.inputs);
    assert_ok(enqueue_batch(own_runner, &b, &err));
    assert_ok(hooked.finish(own_runner->guest, &err));
    for (uint32_t port = 0; port < own->output_count; port++) {
        float *got = download_output(&b, port);
        assert_true(isfinite(got[0]));
        assert_memory_equal(got, data.outputs[port], batch * wf_net_output_bytes(own, port));
        free(got);
    }
    free_batch(&b);
    free_data(&data);
    wf_runner_destroy(own_runner);
    wf_net_destroy(own);
}

static void every_input_type_works_at_an_odd_offset(void **state) {
    (void)state;
    for (; params.input_type <= WF_INPUT_PACKED; params.input_type++)
        assert_same_bits_as_a_slot(model, 1 + params.input_type);
}

/* A large board has a kernel of its own, and so have chess heads with matrix instructions. */
static void every_kind_of_output_works_at_an_odd_offset(void **state) {
    (void)state;
    kernel_case large = portable_cases[0];
    large.in = (wf_shape){2, 19, 19};
    wf_model *other = build_case(&large);
    assert_same_bits_as_a_slot(other, 2);
    wf_model_destroy(other);
    if (device->found.desc.caps.matrix == WF_MATRIX_OFF)
        return;
    assert_ok(wf_model_random("64x1-se16", &other, &err));
    params.input_type = WF_INPUT_PACKED;
    assert_same_bits_as_a_slot(other, MAX_BATCH);
    wf_model_destroy(other);
}

static void wrong_buffers_are_refused_and_the_runner_goes_on(void **state) {
    (void)state;
    make_runner();
    device_batch good = upload_batch(net, 3, expected.inputs), bad = good;
    bad.batch = 0;
    assert_fails(enqueue_batch(runner, &bad, &err), WF_INVALID, "a batch of 0");
    bad.batch = MAX_BATCH + 1;
    assert_fails(enqueue_batch(runner, &bad, &err), WF_INVALID, "max_batch, which is 5");
    bad.batch = 4;
    assert_fails(enqueue_batch(runner, &bad, &err), WF_INVALID, "input 0: it is too small");
    bad = good;
    bad.places[PORTS + 1].offset_bytes += 12;
    assert_fails(enqueue_batch(runner, &bad, &err), WF_INVALID, "output 1: it is too small");
    bad.places[PORTS + 1].offset_bytes = SIZE_MAX - 3;
    assert_fails(enqueue_batch(runner, &bad, &err), WF_INVALID, "output 1: it is too small");
    bad.places[PORTS + 1].offset_bytes = 2;
    assert_fails(enqueue_batch(runner, &bad, &err), WF_INVALID, "output 1: it is not aligned to 4");
    bad.places[PORTS + 1] = good.places[PORTS];
    assert_fails(enqueue_batch(runner, &bad, &err), WF_INVALID, "output 1: it overlaps output 0");
    bad.places[PORTS + 1] = good.places[0];
    assert_fails(enqueue_batch(runner, &bad, &err), WF_INVALID, "output 1: it overlaps input 0");
    bad.places[1] = (wf_place){&(wf_buffer){.bytes = 4096}, 0};
    assert_fails(enqueue_batch(runner, &bad, &err), WF_INVALID, "input 1: it is NULL");
    assert_fails(enqueue_batch(NULL, &good, &err), WF_INVALID, "NULL");

    wf_cl_buffer cl[PORTS] = {{0}};
    wf_cuda_buffer cuda[PORTS] = {{0}};
    assert_fails(is_cuda() ? wf_runner_enqueue_cl(runner, NULL, 1, cl, cl, 0, NULL, NULL, &err)
                           : wf_runner_enqueue_cuda(runner, NULL, 1, cuda, cuda, &err),
                 WF_INVALID, device->found.id);
    assert_runner_gives(runner, &good, &expected);
    free_batch(&good);
}

static void runners_share_the_weights_and_outlive_the_net(void **state) {
    (void)state;
    params.slots = WF_NO_SLOTS;
    make_runner();
    wf_slot *slot;
    wf_runner *second = NULL;
    assert_fails(wf_net_acquire(net, &slot, &err), WF_INVALID, "WF_NO_SLOTS");
    assert_ok(wf_runner_create(net, &second, &err));
    device_batch a = upload_batch(net, MAX_BATCH, expected.inputs);
    device_batch b = upload_batch(net, 2, expected.inputs);
    assert_ok(enqueue_batch(runner, &a, &err));
    assert_ok(enqueue_batch(second, &b, &err));
    wf_runner_destroy(second);
    assert_ok(wf_net_set_weights(net, other_model, &err)); /* it waits for both */
    assert_batch_holds(&a, &expected);
    assert_batch_holds(&b, &expected);
    wf_net_destroy(net);
    net = NULL;
    assert_runner_gives(runner, &a, &other_expected);
    free_batch(&a);
    free_batch(&b);
}

static void the_reference_has_no_runners(void **state) {
    (void)state;
    cl_context context;
    cl_device_id id;
    make_net();
    assert_fails(wf_runner_create(net, &runner, &err), WF_UNSUPPORTED, "reference");
    assert_fails(wf_runner_create(NULL, &runner, &err), WF_INVALID, "NULL");
    assert_fails(wf_device_get_cl(device, &context, &id, &err), WF_INVALID, "not for reference");

    /* Whether or not there is a CUDA driver, this program has no current context. */
    wf_device *adopted = device;
    wf_error failure = {0};
    assert_int_not_equal(wf_device_adopt_cuda(NULL, &adopted, &failure), WF_OK);
    assert_true(!adopted && *failure.message);
}

int test_runners(void) {
    const struct CMUnitTest on_reference[] = {TEST(the_reference_has_no_runners)};
    const struct CMUnitTest on_devices[] = {TEST(every_input_type_works_at_an_odd_offset),
                                            TEST(every_kind_of_output_works_at_an_odd_offset),
                                            TEST(wrong_buffers_are_refused_and_the_runner_goes_on),
                                            TEST(runners_share_the_weights_and_outlive_the_net)};
    return device->backend ? cmocka_run_group_tests(on_devices, NULL, NULL)
                           : cmocka_run_group_tests(on_reference, NULL, NULL);
}
