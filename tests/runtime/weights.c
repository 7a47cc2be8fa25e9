/* New weights for a net, and a net whose weights come from another. */
#include "runtime/shared.h"

static void new_weights_need_no_new_kernels(void **state) {
    (void)state;
    make_net();
    uint32_t kernels = device->kernels.count;
    assert_net_gives(net, &expected);
    reset_counters();
    assert_ok(wf_net_set_weights(net, other_model, &err));
    assert_net_gives(net, &other_expected);
    assert_ok(wf_net_set_weights(net, model, &err));
    assert_net_gives(net, &expected);
    assert_int_equal(device->kernels.count, kernels);
    assert_int_equal(counted.builds, 0);
    assert_false(outputs_are((const float *const *)expected.outputs, &other_expected, 0, 1));
}

static void another_structure_is_refused_and_the_weights_stay(void **state) {
    (void)state;
    make_net();
    kernel_case unlike[] = {tiny_case, tiny_case, tiny_case, tiny_case};
    unlike[0].channels--; /* which padding would hide */
    unlike[1].act = WF_ACT_MISH;
    unlike[2].extra = 0;
    unlike[3].in.width = 7;
    for (size_t i = 0; i < WF_COUNT(unlike); i++) {
        wf_model *wrong = build_case(&unlike[i]);
        assert_fails(wf_net_set_weights(net, wrong, &err), WF_INVALID, "structure differs");
        wf_model_destroy(wrong);
    }
    assert_fails(wf_net_set_weights(net, NULL, &err), WF_INVALID, "NULL");
    assert_fails(wf_net_set_weights(NULL, model, &err), WF_INVALID, "NULL");
    assert_net_gives(net, &expected);
}

static void batches_in_flight_end_with_the_old_weights(void **state) {
    (void)state;
    make_net();
    wf_slot *slots[SLOTS];
    for (size_t i = 0; i < SLOTS; i++)
        submit(slots[i] = acquire(), i, MAX_BATCH);
    assert_ok(wf_net_set_weights(net, other_model, &err));
    for (size_t i = 0; i < SLOTS; i++) {
        assert_ok(wf_slot_wait(slots[i], &err));
        assert_true(slot_holds(slots[i], &expected, i, MAX_BATCH));
    }
}

static atomic_bool stop;

static void *evaluate(void *argument) {
    unsigned *mixed = argument;
    wf_slot *slot = NULL;
    wf_net_acquire(net, &slot, NULL);
    do {
        fill(slot, 0, MAX_BATCH);
        *mixed += wf_slot_submit(slot, MAX_BATCH, NULL) || wf_slot_wait(slot, NULL) ||
                  (!slot_holds(slot, &expected, 0, MAX_BATCH) &&
                   !slot_holds(slot, &other_expected, 0, MAX_BATCH));
    } while (!stop);
    wf_slot_release(slot);
    return NULL;
}

static void no_batch_sees_a_mixture_of_weights(void **state) {
    (void)state;
    make_net();
    pthread_t threads[SLOTS];
    unsigned mixed[SLOTS] = {0}, failures = 0;
    stop = false;
    for (size_t i = 0; i < SLOTS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, evaluate, &mixed[i]), 0);
    for (int round = 0; round < 20; round++)
        failures += wf_net_set_weights(net, round % 2 ? model : other_model, NULL) != WF_OK;
    stop = true;
    for (size_t i = 0; i < SLOTS; i++) {
        pthread_join(threads[i], NULL);
        failures += mixed[i];
    }
    assert_int_equal(failures, 0);
}

/* ---- From another net ---- */

/* Makes a net from `net`, checks it, and gives the share of its weights that was copied. */
static double copied_share(wf_device *target, const wf_model *which, const test_data *wanted) {
    wf_net *made = NULL;
    assert_ok(wf_net_create_from(target, which, &params, net, &made, &err));
    assert_net_gives(made, wanted);
    const wf_memory_info *memory = wf_net_get_memory(made);
    double share =
        memory->peer_bytes ? (double)memory->peer_bytes / (double)memory->weight_bytes : 0;
    wf_net_destroy(made);
    return share;
}

static wf_status no_write(wf_queue *queue, wf_buffer *buffer, size_t offset, const void *data,
                          size_t bytes, wf_error *err) {
    (void)queue, (void)buffer, (void)offset, (void)data;
    return wf_fail(err, WF_NO_MEMORY, "%zu bytes came from the host", bytes);
}

static void weights_come_from_a_peer_without_the_host(void **state) {
    (void)state;
    make_net();
    assert_ok(wf_net_set_weights(net, other_model, &err));
    hooked.write = no_write;
    assert_true(copied_share(device, other_model, &other_expected) == 1);
}

static wf_status failing_copy(wf_queue *queue, wf_buffer *target, wf_buffer *source,
                              wf_error *err) {
    (void)queue, (void)target, (void)source;
    return wf_fail(err, WF_DRIVER, "the link is down");
}

static void weights_come_from_the_model_where_a_peer_cannot_help(void **state) {
    (void)state;
    wf_device *reference = NULL, *second = NULL;
    assert_ok(wf_device_open("reference", &reference, &err));
    assert_ok(wf_device_open(device->found.id, &second, &err));
    make_net();
    assert_true(copied_share(reference, model, &expected) == 0);
    assert_true(copied_share(second, model, &expected) == is_cuda()); /* OpenCL: another context */
    assert_true(copied_share(device, other_model, &other_expected) < 1);
    hooked.copy = failing_copy;
    assert_true(copied_share(device, model, &expected) == 0);

    wf_net_destroy(net);
    assert_ok(wf_net_create(reference, model, &params, &net, &err));
    assert_true(copied_share(device, model, &expected) == 0);
    wf_device_destroy(reference);
    wf_device_destroy(second);
}

int test_weights(void) {
    const struct CMUnitTest anywhere[] = {TEST(new_weights_need_no_new_kernels),
                                          TEST(another_structure_is_refused_and_the_weights_stay),
                                          TEST(batches_in_flight_end_with_the_old_weights),
                                          TEST(no_batch_sees_a_mixture_of_weights)};
    const struct CMUnitTest on_devices[] = {
        TEST(weights_come_from_a_peer_without_the_host),
        TEST(weights_come_from_the_model_where_a_peer_cannot_help)};
    return cmocka_run_group_tests(anywhere, NULL, NULL) +
           (device->backend ? cmocka_run_group_tests(on_devices, NULL, NULL) : 0);
}
