/* New weights for a net, and a net whose weights come from another. */
#include "runtime/shared.h"

#include <winofuse/pool.h>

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

/* Two inputs and two outputs, of one shape or of two. Only the names depend on `names`. */
static wf_model *twins(const char *names, uint32_t second_width) {
    wf_graph graph = {0};
    wf_node_id x = wf_graph_input(&graph, (char[]){names[0], 0}, (wf_shape){4, 1, 1});
    wf_node_id z = wf_graph_input(&graph, (char[]){names[1], 0}, (wf_shape){second_width, 1, 1});
    wf_graph_output(&graph, (char[]){names[2], 0}, wf_graph_activation(&graph, x, WF_ACT_RELU));
    wf_graph_output(&graph, (char[]){names[3], 0}, wf_graph_activation(&graph, z, WF_ACT_RELU));
    wf_model *made = NULL;
    assert_ok(wf_model_from_graph(&graph, &model->info, &made, &err));
    return made;
}

static void ports_of_one_shape_must_keep_their_names(void **state) {
    (void)state;
    static const struct {
        const char *names;
        uint32_t width;
        const char *refusal;
    } cases[] = {{"xzpv", 4, NULL},
                 {"xzvp", 4, "the model's output 0 is 'v', and the net's is 'p'"},
                 {"zxpv", 4, "the model's input 0 is 'z', and the net's is 'x'"},
                 {"xz12", 4, "must keep their names"},
                 {"1234", 5, NULL}};
    wf_device *reference = NULL;
    assert_ok(wf_device_open("reference", &reference, &err));
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        wf_model *first = twins("xzpv", cases[i].width),
                 *next = twins(cases[i].names, cases[i].width);
        wf_net_destroy(net);
        assert_ok(wf_net_create(reference, first, &params, &net, &err));
        if (cases[i].refusal)
            assert_fails(wf_net_set_weights(net, next, &err), WF_INVALID, cases[i].refusal);
        else
            assert_ok(wf_net_set_weights(net, next, &err));
        wf_model_destroy(first);
        wf_model_destroy(next);
    }
    wf_device_destroy(reference);
}

static void a_pool_takes_only_nets_that_have_the_same_weights_now(void **state) {
    (void)state;
    make_net();
    wf_net *nets[2] = {net};
    wf_pool *pool;
    assert_ok(wf_net_create(device, other_model, &params, &nets[1], &err));
    assert_fails(wf_pool_create_from_nets(nets, 2, &pool, &err), WF_INVALID, "other weights");
    assert_ok(wf_net_set_weights(nets[1], model, &err));
    assert_ok(wf_pool_create_from_nets(nets, 2, &pool, &err));
    assert_ok(wf_pool_set_weights(pool, other_model, &err));
    wf_pool_destroy(pool);
    assert_net_gives(nets[0], &other_expected);
    assert_net_gives(nets[1], &other_expected);
    wf_net_destroy(nets[1]);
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

static void *call_with_several_batches(void *argument) {
    unsigned *mixed = argument;
    test_data got = make_data(model, POSITIONS, 1);
    const float *const *outputs = (const float *const *)got.outputs;
    do
        *mixed += wf_net_run(net, POSITIONS, (const void *const *)got.inputs, got.outputs, NULL) ||
                  (!outputs_are(outputs, &expected, 0, POSITIONS) &&
                   !outputs_are(outputs, &other_expected, 0, POSITIONS));
    while (!stop);
    free_data(&got);
    return NULL;
}

static void change_weights_beside(void *(*work)(void *mixed)) {
    make_net();
    pthread_t threads[SLOTS];
    unsigned mixed[SLOTS] = {0}, failures = 0;
    stop = false;
    for (size_t i = 0; i < SLOTS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &mixed[i]), 0);
    for (int round = 0; round < 20; round++) {
        failures += wf_net_set_weights(net, round % 2 ? model : other_model, NULL) != WF_OK;
        wf_sleep(1e-3);
    }
    stop = true;
    for (size_t i = 0; i < SLOTS; i++) {
        pthread_join(threads[i], NULL);
        failures += mixed[i];
    }
    assert_int_equal(failures, 0);
}

static void no_batch_sees_a_mixture_of_weights(void **state) {
    (void)state;
    change_weights_beside(evaluate);
}

static void no_call_sees_a_mixture_of_weights(void **state) {
    (void)state;
    change_weights_beside(call_with_several_batches);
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
    assert_true(copied_share(device, other_model, &other_expected) == 0);
    hooked.copy = failing_copy;
    assert_true(copied_share(device, model, &expected) == 0);

    wf_net_destroy(net);
    assert_ok(wf_net_create(reference, model, &params, &net, &err));
    assert_true(copied_share(device, model, &expected) == 0);
    wf_device_destroy(reference);
    wf_device_destroy(second);
}

int test_weights(void) {
    const struct CMUnitTest anywhere[] = {
        TEST(new_weights_need_no_new_kernels),
        TEST(another_structure_is_refused_and_the_weights_stay),
        TEST(batches_in_flight_end_with_the_old_weights),
        TEST(no_batch_sees_a_mixture_of_weights),
        TEST(no_call_sees_a_mixture_of_weights),
        TEST(ports_of_one_shape_must_keep_their_names),
        TEST(a_pool_takes_only_nets_that_have_the_same_weights_now)};
    const struct CMUnitTest on_devices[] = {
        TEST(weights_come_from_a_peer_without_the_host),
        TEST(weights_come_from_the_model_where_a_peer_cannot_help)};
    return cmocka_run_group_tests(anywhere, NULL, NULL) +
           (device->backend ? cmocka_run_group_tests(on_devices, NULL, NULL) : 0);
}
