/* Polls, the ways to wait, the line for a slot, and callbacks. */
#include "runtime/shared.h"

#include <semaphore.h>

static unsigned busy_polls; /* that are still to come, however soon the device is done */

static wf_status slow_poll(wf_queue *queue, wf_error *err) {
    return busy_polls && busy_polls-- ? WF_BUSY : unhooked->poll(queue, err);
}

static void a_poll_takes_the_place_of_a_wait(void **state) {
    (void)state;
    hooked.poll = slow_poll;
    make_net();
    wf_slot *slot = acquire();
    assert_fails(wf_slot_poll(slot, &err), WF_INVALID, "no batch in flight");
    assert_fails(wf_slot_poll(NULL, &err), WF_INVALID, "no batch in flight");
    for (uint32_t batch = 1; batch <= 3; batch++) {
        submit(slot, batch, batch);
        if (device->backend) {
            busy_polls = 1;
            assert_fails(wf_slot_poll(slot, &err), WF_BUSY, "still running");
            assert_null(wf_slot_output(slot, 0));
        }
        wf_status status;
        while ((status = wf_slot_poll(slot, NULL)) == WF_BUSY)
            wf_sleep(20e-6);
        assert_int_equal(status, WF_OK);
        assert_true(slot_holds(slot, &expected, batch, batch));
    }
    assert_fails(wf_slot_wait(slot, &err), WF_INVALID, "no batch in flight");
    wf_slot_release(slot);
}

static void spinning_and_sleeping_last_until_the_batch_ends(void **state) {
    (void)state;
    hooked.poll = slow_poll;
    for (params.wait = WF_WAIT_SPIN; params.wait <= WF_WAIT_SLEEP; params.wait++) {
        make_net();
        busy_polls = device->backend ? 7 : 0;
        assert_net_gives(net, &expected);
        assert_int_equal(busy_polls, 0);
    }
    wf_net *refused;
    assert_fails(wf_net_create(device, model, &params, &refused, &err), WF_INVALID, "wait is 3");
}

/* ---- Calls of wf_net_run ---- */

static int stop_after_two(void *batches) {
    return ++*(int *)batches > 2;
}

static void a_long_call_can_be_stopped(void **state) {
    (void)state;
    make_net();
    test_data got = make_data(model, POSITIONS, 1);
    int batches = 0;
    assert_fails(wf_net_run_until(net, POSITIONS, (const void *const *)got.inputs, got.outputs,
                                  stop_after_two, &batches, &err),
                 WF_STOPPED, "of 12 positions");
    free_data(&got);
    assert_int_equal(batches, 3);
    assert_ok(wf_net_set_weights(net, other_model, &err));
    assert_net_gives(net, &other_expected);
    for (size_t i = 0; i < SLOTS; i++)
        acquire();
}

static sem_t first_is_running, all_are_waiting;
static _Thread_local char caller;
static char order[16];

static wf_status note_caller(wf_queue *queue, wf_error *err) {
    if (caller && !*order) {
        sem_post(&first_is_running);
        sem_wait(&all_are_waiting);
    }
    order[strlen(order)] = caller;
    return unhooked->finish(queue, err);
}

static void *run_as(void *name) {
    caller = *(char *)name;
    for (int calls = caller == 'a' ? 2 : 1; calls > 0; calls--)
        wf_net_run(net, 1, (const void *const *)expected.inputs, (float *[PORTS]){NULL}, NULL);
    return NULL;
}

static const void *last_in_line(void) {
    pthread_mutex_lock(&net->lock);
    const void *last = net->last_waiter;
    pthread_mutex_unlock(&net->lock);
    return last;
}

/* The first is still awake when it calls again, so it could take the slot before any other. */
static void callers_get_a_slot_in_the_order_of_their_arrival(void **state) {
    (void)state;
    params.slots = 1;
    make_net();
    hooked.finish = note_caller;
    sem_init(&first_is_running, 0, 0);
    sem_init(&all_are_waiting, 0, 0);
    char names[] = {'a', 'b', 'c', 'd', 'e', 'f'};
    pthread_t threads[sizeof names];
    for (size_t i = 0; i < sizeof names; i++) {
        const void *before = last_in_line();
        assert_int_equal(pthread_create(&threads[i], NULL, run_as, &names[i]), 0);
        if (i == 0)
            sem_wait(&first_is_running);
        while (i > 0 && last_in_line() == before)
            wf_sleep(1e-4);
    }
    sem_post(&all_are_waiting);
    for (size_t i = 0; i < sizeof names; i++)
        pthread_join(threads[i], NULL);
    assert_string_equal(order, "abcdefa");
}

/* ---- Callbacks ---- */

/* cmocka's assertions belong to the main thread, so callbacks only keep count. */
typedef struct errand {
    size_t first;
    uint32_t rounds_left, right, place;
    bool release;
    sem_t *hold; /* to wait for before anything else */
    wf_error failure;
} errand;

static sem_t finished;
static uint32_t calls;

static void on_done(void *user, wf_slot *slot, const wf_error *failure) {
    errand *e = user;
    if (e->hold)
        sem_wait(e->hold);
    e->place = calls++;
    e->right += !failure && slot_holds(slot, &expected, e->first, 2);
    if (failure)
        e->failure = *failure;
    if (!failure && e->rounds_left && e->rounds_left--) {
        e->first = (e->first + 1) % (POSITIONS - 1);
        fill(slot, e->first, 2);
        if (wf_slot_submit_callback(slot, 2, on_done, e, &e->failure) == WF_OK)
            return;
    }
    if (e->release)
        wf_slot_release(slot);
    sem_post(&finished);
}

static wf_slot *send_errand(errand *e) {
    wf_slot *slot = acquire();
    fill(slot, e->first, 2);
    assert_ok(wf_slot_submit_callback(slot, 2, on_done, e, &err));
    return slot;
}

static void start_errands(void) {
    make_net();
    calls = 0;
    sem_init(&finished, 0, 0);
}

static void callbacks_may_submit_again_and_release(void **state) {
    (void)state;
    start_errands();
    errand errands[SLOTS];
    for (size_t i = 0; i < SLOTS; i++) {
        errands[i] = (errand){.first = 3 * i, .rounds_left = 9, .release = true};
        send_errand(&errands[i]);
    }
    for (size_t i = 0; i < SLOTS; i++)
        sem_wait(&finished);
    for (size_t i = 0; i < SLOTS; i++) {
        assert_int_equal(errands[i].right, 10);
        acquire();
    }
}

static void a_slot_is_not_the_callers_until_its_callback(void **state) {
    (void)state;
    start_errands();
    sem_t hold;
    sem_init(&hold, 0, 0);
    errand errands[] = {{.hold = &hold}, {.first = 4}, {.first = 7}};
    wf_slot *first = send_errand(&errands[0]), *second = send_errand(&errands[1]);
    wf_slot *third = send_errand(&errands[2]), *extra;
    assert_fails(wf_slot_wait(second, &err), WF_INVALID, "callback");
    assert_fails(wf_slot_poll(second, &err), WF_INVALID, "callback");
    assert_fails(wf_slot_submit(second, 1, &err), WF_INVALID, "in flight");
    assert_null(wf_slot_input(second, 0));
    assert_null(wf_slot_output(second, 0));
    wf_slot_release(second);
    assert_fails(wf_net_acquire(net, &extra, &err), WF_BUSY, "borrowed");

    sem_post(&hold);
    for (size_t i = 0; i < WF_COUNT(errands); i++)
        sem_wait(&finished);
    for (size_t i = 0; i < WF_COUNT(errands); i++) {
        assert_int_equal(errands[i].right, 1);
        assert_int_equal(errands[i].place, i);
    }
    assert_ptr_equal(acquire(), second);
    assert_true(slot_holds(first, &expected, 0, 2));
    wf_slot_release(third);
    assert_ptr_equal(acquire(), third);
}

static void a_refused_submission_has_no_callback(void **state) {
    (void)state;
    start_errands();
    errand e = {0};
    wf_slot *slot = acquire();
    assert_fails(wf_slot_submit_callback(slot, MAX_BATCH + 1, on_done, &e, &err), WF_INVALID,
                 "max_batch");
    assert_fails(wf_slot_submit_callback(slot, 1, NULL, &e, &err), WF_INVALID, "NULL");
    assert_fails(wf_slot_submit_callback(NULL, 1, on_done, &e, &err), WF_INVALID, "NULL");
    wf_slot_release(slot);
    send_errand(&e);
    wf_net_destroy(net);
    net = NULL;
    assert_int_equal(calls, 1);
    assert_int_equal(e.right, 1);
}

static void destroying_a_net_ends_an_endless_chain_of_callbacks(void **state) {
    (void)state;
    start_errands();
    errand errands[] = {{.rounds_left = UINT32_MAX}, {.rounds_left = UINT32_MAX, .release = true}};
    send_errand(&errands[0]);
    send_errand(&errands[1]);
    wf_net_destroy(net);
    net = NULL;
    for (size_t i = 0; i < WF_COUNT(errands); i++) {
        assert_int_equal(errands[i].right, UINT32_MAX - errands[i].rounds_left);
        require_error(&errands[i].failure, WF_INVALID, "being destroyed");
    }
}

static void a_release_ends_a_chain_of_callbacks(void **state) {
    (void)state;
    start_errands();
    sem_t hold;
    sem_init(&hold, 0, 0);
    errand errands[] = {{.hold = &hold}, {.rounds_left = 100}, {.release = true}};
    send_errand(&errands[0]);
    wf_slot *chained = send_errand(&errands[1]);
    send_errand(&errands[2]);
    wf_slot_release(chained);
    sem_post(&hold);
    for (size_t i = 0; i < WF_COUNT(errands); i++)
        sem_wait(&finished);
    assert_int_equal(errands[1].right, 1);
    require_error(&errands[1].failure, WF_INVALID, "has been released");

    errand next = {.rounds_left = 2};
    assert_ptr_equal(send_errand(&next), chained);
    sem_wait(&finished);
    assert_int_equal(next.right, 3);
}

static wf_status lost_poll(wf_queue *queue, wf_error *err) {
    WF_TRY(unhooked->finish(queue, err));
    return wf_fail(err, WF_DRIVER, "the device is lost");
}

static void a_failure_reaches_the_poll_and_the_callback(void **state) {
    (void)state;
    hooked.poll = lost_poll;
    params.wait = WF_WAIT_SLEEP;
    start_errands();
    errand e = {0};
    assert_non_null(send_errand(&e));
    sem_wait(&finished);
    require_error(&e.failure, WF_DRIVER, "the device is lost");
    wf_slot *slot = acquire();
    submit(slot, 0, 1);
    assert_fails(wf_slot_poll(slot, &err), WF_DRIVER, "the device is lost");
    assert_null(wf_slot_output(slot, 0));
}

int test_async(void) {
    const struct CMUnitTest anywhere[] = {
        TEST(a_poll_takes_the_place_of_a_wait),
        TEST(spinning_and_sleeping_last_until_the_batch_ends),
        TEST(a_long_call_can_be_stopped),
        TEST(a_release_ends_a_chain_of_callbacks),
        TEST(callbacks_may_submit_again_and_release),
        TEST(a_slot_is_not_the_callers_until_its_callback),
        TEST(a_refused_submission_has_no_callback),
        TEST(destroying_a_net_ends_an_endless_chain_of_callbacks)};
    const struct CMUnitTest on_devices[] = {TEST(callers_get_a_slot_in_the_order_of_their_arrival),
                                            TEST(a_failure_reaches_the_poll_and_the_callback)};
    return cmocka_run_group_tests(anywhere, NULL, NULL) +
           (device->backend ? cmocka_run_group_tests(on_devices, NULL, NULL) : 0);
}
