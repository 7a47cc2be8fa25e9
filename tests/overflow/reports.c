/* Every way to run a net says which positions are not finite, and delivers the others.
 *
 *   test_overflow_reports DEVICE [PATTERN] */
#include "overflow/spike.h"
#include "runtime/exec/slot.h"

#include <semaphore.h>
#include <winofuse/batcher.h>
#include <winofuse/pool.h>

#define SIDE 8
#define POINTS ((size_t)SIDE * SIDE)
#define MAX_BATCH 4
#define COUNT 23

static wf_model *model;
static wf_net *net;
static test_data data; /* position i has a spike of i, unless it is spoilt and so overflows */
static const char *remedy;

static bool is_spoilt(size_t position) {
    return position == 1 || position == 9 || position >= 15;
}

static void make_net(uint32_t precision, uint32_t transfer) {
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = MAX_BATCH;
    params.precision = precision;
    params.transfer = transfer;
    params.algorithm = WF_ALGORITHM_DIRECT;
    wf_net_destroy(net);
    assert_ok(wf_net_create_with(device, model, &params, &(wf_overrides){0}, &net, &err));
    bool half = net->schedule.half;
    remedy = half ? "use precision fp32" : "too large even for fp32";
    float heights[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        heights[i] = !is_spoilt(i) ? (float)i : half ? 40000 : 3e38f;
    free_data(&data);
    data = make_spikes(model, heights, COUNT);
}

static int set_up(void **state) {
    (void)state;
    make_net(WF_PRECISION_FP16, WF_TRANSFER_AUTO);
    return 0;
}

static void check_board(const float *board, size_t position) {
    if (is_spoilt(position))
        assert_false(all_finite(board, POINTS));
    else
        require(board[0] == 2.0f * (float)position + 1, "position %zu gives %g", position,
                board[0]);
}

static void check_boards(const float *boards, size_t first, size_t count) {
    require(boards, "there are no outputs");
    for (size_t i = 0; i < count; i++)
        check_board(boards + i * POINTS, first + i);
}

static void fill(wf_slot *slot, size_t first, size_t count) {
    memcpy(wf_slot_input(slot, 0), (float *)data.inputs[0] + first * POINTS,
           count * POINTS * sizeof(float));
}

static void check_slot(void) {
    wf_slot *slot = NULL;
    assert_ok(wf_net_acquire(net, &slot, &err));
    for (uint32_t batch = 2; batch <= MAX_BATCH; batch++) {
        fill(slot, 0, batch);
        assert_ok(wf_slot_submit(slot, batch, &err));
        assert_fails(wf_slot_wait(slot, &err), WF_NOT_FINITE, "positions (1) are not finite");
        check_boards(wf_slot_output(slot, 0), 0, batch);

        fill(slot, 2, batch);
        assert_ok(wf_slot_submit(slot, batch, &err));
        assert_ok(wf_slot_wait(slot, &err));
        check_boards(wf_slot_output(slot, 0), 2, batch);
        assert_false(slot->alarm_raised);
    }
    wf_slot_release(slot);
}

static void a_wait_tells_in_every_transfer_mode(void **state) {
    (void)state;
    for (uint32_t transfer = WF_TRANSFER_PAGEABLE; wf_transfer_name(transfer); transfer++) {
        if (has_transfer(transfer)) {
            make_net(WF_PRECISION_FP16, transfer);
            check_slot();
        }
    }
}

static wf_error heard;

static void hear(void *user, wf_slot *slot, const wf_error *failure) {
    (void)slot;
    heard = failure ? *failure : (wf_error){0};
    sem_post(user);
}

static void polls_and_callbacks_tell(void **state) {
    (void)state;
    wf_slot *slot = NULL;
    assert_ok(wf_net_acquire(net, &slot, &err));
    fill(slot, 9, 1);
    assert_ok(wf_slot_submit(slot, 1, &err));
    while (wf_slot_poll(slot, &heard) == WF_BUSY)
        wf_sleep(1e-3);
    require_error(&heard, WF_NOT_FINITE, remedy);
    check_boards(wf_slot_output(slot, 0), 9, 1);

    sem_t called;
    sem_init(&called, 0, 0);
    fill(slot, 7, 3);
    assert_ok(wf_slot_submit_callback(slot, 3, hear, &called, &err));
    sem_wait(&called);
    require_error(&heard, WF_NOT_FINITE, "1 of 3 positions (2)");
    check_boards(wf_slot_output(slot, 0), 7, 3);
    wf_slot_release(slot);
    sem_destroy(&called);
}

static const char *const all_named = "10 of 23 positions (1, 9, 15, 16, 17, 18, 19, 20, ...)";

static void a_run_finishes_in_either_precision(void **state) {
    (void)state;
    for (uint32_t precision = WF_PRECISION_FP32; precision <= WF_PRECISION_FP16; precision++) {
        make_net(precision, WF_TRANSFER_AUTO);
        const void *const *inputs = (const void *const *)data.inputs;
        assert_fails(wf_net_run(net, COUNT, inputs, data.outputs, &err), WF_NOT_FINITE, all_named);
        check_boards(data.outputs[0], 0, COUNT);
        assert_fails(wf_net_run(net, 2, inputs, data.outputs, &err), WF_NOT_FINITE, remedy);
        assert_int_equal(wf_net_run(net, 2, inputs, data.outputs, NULL), WF_NOT_FINITE);
        assert_ok(wf_net_run(net, COUNT, inputs, (float *[]){NULL, data.outputs[1]}, &err));
    }
}

static void a_pool_finishes_and_keeps_its_device(void **state) {
    (void)state;
    const void *const *inputs = (const void *const *)data.inputs;
    wf_pool *pool = NULL;
    assert_ok(wf_pool_create_from_nets(&net, 1, &pool, &err));
    assert_fails(wf_pool_run(pool, 3, inputs, data.outputs, &err), WF_NOT_FINITE, remedy);
    check_boards(data.outputs[0], 0, 3);
    assert_fails(wf_pool_run(pool, COUNT, inputs, data.outputs, &err), WF_NOT_FINITE, all_named);
    check_boards(data.outputs[0], 0, COUNT);
    assert_ok(wf_pool_run(pool, COUNT, inputs, (float *[]){NULL, data.outputs[1]}, &err));
    assert_ok(wf_pool_run(pool, 1, inputs, data.outputs, &err));
    wf_pool_destroy(pool);
}

typedef struct rider {
    wf_batcher *batcher;
    size_t position;
    pthread_t thread;
    wf_error err;
} rider;

static void *ride(void *argument) {
    rider *r = argument;
    const void *inputs[] = {(float *)data.inputs[0] + r->position * POINTS};
    float *outputs[] = {data.outputs[0] + r->position * POINTS, NULL};
    r->err.status = wf_batcher_run(r->batcher, inputs, outputs, &r->err);
    return NULL;
}

static void a_batcher_tells_only_the_caller_concerned(void **state) {
    (void)state;
    wf_batcher_params params = WF_BATCHER_PARAMS_INIT;
    params.deadline_us = UINT32_MAX; /* so that all share one batch */
    wf_batcher *batcher = NULL;
    assert_ok(wf_batcher_create(net, &params, &batcher, &err));
    rider riders[MAX_BATCH];
    for (size_t i = 0; i < MAX_BATCH; i++) {
        riders[i] = (rider){batcher, i};
        assert_int_equal(pthread_create(&riders[i].thread, NULL, ride, &riders[i]), 0);
    }
    for (size_t i = 0; i < MAX_BATCH; i++) {
        pthread_join(riders[i].thread, NULL);
        assert_int_equal(riders[i].err.status, is_spoilt(i) ? WF_NOT_FINITE : WF_OK);
    }
    require_error(&riders[1].err, WF_NOT_FINITE, remedy);
    check_boards(data.outputs[0], 0, MAX_BATCH);
    wf_batcher_destroy(batcher);
}

int main(int argc, char **argv) {
    int status = start_tests(argc, argv);
    if (status)
        return status;
    model = spike_model(SIDE, 2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_tells_in_every_transfer_mode),
        cmocka_unit_test_setup(polls_and_callbacks_tell, set_up),
        cmocka_unit_test(a_run_finishes_in_either_precision),
        cmocka_unit_test_setup(a_pool_finishes_and_keeps_its_device, set_up),
        cmocka_unit_test_setup(a_batcher_tells_only_the_caller_concerned, set_up)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    wf_net_destroy(net);
    wf_model_destroy(model);
    free_data(&data);
    return close_device(failures);
}
