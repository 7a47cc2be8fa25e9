/* A pool and a batcher on two real devices, against the reference.
 *
 *     test_pool_devices KIND KIND       each is opencl-cpu, opencl-gpu or cuda
 *
 * Two of one kind are different devices if there are two, and else two contexts on a GPU. */
#include <winofuse/batcher.h>

#include "device/harness.h"

#include <stdio.h>

enum {
    POSITIONS = 24,
    BATCH = 4,
    ROUNDS = 10
};

static char ids[64];
static wf_model *model;
static wf_pool *pool;
static test_data expected, got;

static const wf_device_info *find(const wf_device_list *list, const char *kind,
                                  const wf_device_info *taken) {
    const wf_device_info *info;
    for (uint32_t i = 0; (info = wf_device_list_get(list, i)); i++)
        if (is_of_kind(info, kind) && info != taken)
            return info;
    return taken && taken->kind != WF_DEVICE_CPU && is_of_kind(taken, kind) ? taken : NULL;
}

static int choose_devices(const char *first_kind, const char *second_kind) {
    wf_device_list *list = NULL;
    wf_device_list_create(&list, NULL);
    const wf_device_info *first = find(list, first_kind, NULL);
    const wf_device_info *second = first ? find(list, second_kind, first) : NULL;
    if (second)
        snprintf(ids, sizeof ids, "%s,%s", first->id, second->id);
    wf_device_list_destroy(list);
    return second ? 0 : missing("such pair of devices", strcmp(second_kind, "opencl-cpu") == 0);
}

static int set_up(void **state) {
    (void)state;
    assert_ok(wf_model_random("8x1-se4", &model, &err));
    expected = make_expected(model, POSITIONS, 1);
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = BATCH;
    assert_ok(wf_pool_create(ids, model, &params, &pool, &err));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    wf_pool_destroy(pool);
    free_data(&expected);
    wf_model_destroy(model);
    return 0;
}

/* The nets may differ in precision, and either may have made a position's outputs. */
static void check_and_free(test_data *data) {
    const wf_net *coarser = wf_pool_net(pool, 0);
    if (wf_net_get_params(coarser)->precision == WF_PRECISION_FP32)
        coarser = wf_pool_net(pool, 1);
    for (uint32_t i = 0; wf_model_output(model, i); i++)
        assert_true(
            is_close(coarser, model, i, data->outputs[i], expected.outputs[i], POSITIONS, ids));
    free_data(data);
}

static uint64_t positions_of(uint32_t index) {
    wf_pool_stats stats = WF_POOL_STATS_INIT;
    assert_ok(wf_pool_get_stats(pool, index, &stats, &err));
    assert_int_equal(stats.failure.status, WF_OK);
    return stats.positions;
}

/* With enough work waiting, even the slower device is worth using. */
static void both_devices_give_right_answers(void **state) {
    (void)state;
    static test_data data[1024];
    static wf_job *jobs[WF_COUNT(data)];
    for (size_t count = 16; !positions_of(0) || !positions_of(1); count *= 4) {
        assert_in_range(count, 1, WF_COUNT(data));
        for (size_t i = 0; i < count; i++)
            data[i] = make_data(model, POSITIONS, 1);
        for (size_t i = 0; i < count; i++)
            assert_ok(wf_pool_submit(pool, POSITIONS, (const void *const *)data[i].inputs,
                                     data[i].outputs, &jobs[i], &err));
        for (size_t i = 0; i < count; i++) {
            assert_ok(wf_job_wait(jobs[i], &err));
            check_and_free(&data[i]);
        }
    }
    printf("%s: %zu and %zu positions; %zu bytes of weights came from the first device\n", ids,
           (size_t)positions_of(0), (size_t)positions_of(1),
           wf_net_get_memory(wf_pool_net(pool, 1))->peer_bytes);
}

typedef struct sender {
    pthread_t thread;
    wf_batcher *batcher;
    size_t position;
    wf_error err;
} sender;

static void *send_position(void *argument) {
    sender *s = argument;
    const void *inputs[] = {(float *)got.inputs[0] +
                            s->position * wf_model_input(model, 0)->elements};
    float *outputs[WF_MAX_PORTS];
    for (uint32_t i = 0; wf_model_output(model, i); i++)
        outputs[i] = got.outputs[i] + s->position * wf_model_output(model, i)->elements;
    for (int round = 0; round < ROUNDS && s->err.status == WF_OK; round++)
        wf_batcher_run(s->batcher, inputs, outputs, &s->err);
    return NULL;
}

static void each_thread_gets_its_own_answer(void **state) {
    (void)state;
    wf_batcher *batcher;
    assert_ok(wf_batcher_create_on_pool(pool, NULL, &batcher, &err));
    got = make_data(model, POSITIONS, 1);
    sender senders[POSITIONS];
    for (size_t i = 0; i < POSITIONS; i++) {
        senders[i] = (sender){.batcher = batcher, .position = i};
        assert_int_equal(pthread_create(&senders[i].thread, NULL, send_position, &senders[i]), 0);
    }
    for (size_t i = 0; i < POSITIONS; i++)
        pthread_join(senders[i].thread, NULL);
    wf_batcher_destroy(batcher);
    for (size_t i = 0; i < POSITIONS; i++)
        require_ok(senders[i].err.status, &senders[i].err);
    check_and_free(&got);
}

static void wrong_lists_are_refused(void **state) {
    (void)state;
    wf_pool *other;
    assert_fails(wf_pool_create("reference,", model, NULL, &other, &err), WF_INVALID, "empty item");
    assert_fails(wf_pool_create("", model, NULL, &other, &err), WF_INVALID, "empty item");
    assert_fails(wf_pool_create("reference,abacus", model, NULL, &other, &err), WF_INVALID,
                 "abacus");
    assert_fails(wf_pool_create("all", NULL, NULL, &other, &err), WF_INVALID, "model");
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.algorithm = WF_ALGORITHM_WINOGRAD;
    assert_fails(wf_pool_create("reference,reference", model, &params, &other, &err),
                 WF_UNSUPPORTED, "reference: ");
    assert_null(other);
}

int main(int argc, char **argv) {
    int status = argc == 3 ? choose_devices(argv[1], argv[2]) : 2;
    if (status)
        return status;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_devices_give_right_answers),
        cmocka_unit_test(each_thread_gets_its_own_answer),
        cmocka_unit_test(wrong_lists_are_refused),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
