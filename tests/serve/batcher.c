/* The batcher, on fake nets. No test depends on how long anything takes. */
#include <winofuse/batcher.h>

#include "serve/fake_net.h"

#include <stdatomic.h>

#define NEVER_US 3600000000U

/* Threads that each send `calls` positions, one at a time. */
typedef struct crowd {
    wf_batcher *batcher;
    uint32_t count, calls;
    pthread_t threads[256];
    atomic_uint next_number, right, failed;
    wf_error failure; /* the first */
} crowd;

static wf_error err;

static void *send_positions(void *argument) {
    crowd *c = argument;
    for (uint32_t i = 0; i < c->calls; i++) {
        fake_work work = fake_work_create(1, c->next_number++);
        wf_error own;
        wf_status status = wf_batcher_run(c->batcher, work.inputs, work.outputs, &own);
        c->right += fake_work_finish(&work) && status == WF_OK;
        if (status != WF_OK && c->failed++ == 0)
            c->failure = own;
    }
    return NULL;
}

static crowd *crowd_start(wf_batcher *batcher, uint32_t count, uint32_t calls) {
    crowd *c = allocate(1, sizeof *c);
    *c = (crowd){.batcher = batcher, .count = count, .calls = calls};
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&c->threads[i], NULL, send_positions, c), 0);
    return c;
}

/* Each call got its own answer or an error. Returns how many got an error, and sets `err`. */
static uint32_t crowd_finish(crowd *c) {
    for (uint32_t i = 0; i < c->count; i++)
        pthread_join(c->threads[i], NULL);
    assert_int_equal(c->right + c->failed, c->count * c->calls);
    uint32_t failed = c->failed;
    err = c->failure;
    free(c);
    return failed;
}

static wf_batcher_params params_of(uint32_t max_batch, uint32_t deadline_us) {
    return (wf_batcher_params){sizeof(wf_batcher_params), max_batch, deadline_us};
}

static wf_batcher *batcher_on(wf_net *net, uint32_t max_batch, uint32_t deadline_us) {
    wf_batcher_params params = params_of(max_batch, deadline_us);
    wf_batcher *batcher;
    require_ok(wf_batcher_create(net, &params, &batcher, &err), &err);
    return batcher;
}

static wf_batcher_stats stats_of(wf_batcher *batcher) {
    wf_batcher_stats stats = WF_BATCHER_STATS_INIT;
    require_ok(wf_batcher_get_stats(batcher, &stats, &err), &err);
    return stats;
}

static void await_waiting(wf_batcher *batcher, uint32_t positions) {
    while (stats_of(batcher).waiting < positions)
        sleep_us(500);
}

static void finish(wf_batcher *batcher, wf_net *net, uint64_t positions, uint64_t batches) {
    wf_batcher_stats stats = stats_of(batcher);
    assert_int_equal(stats.positions, positions);
    assert_int_equal(stats.waiting, 0);
    if (batches)
        assert_int_equal(stats.batches, batches);
    wf_batcher_destroy(batcher);
    fake_destroy(net);
}

static void each_thread_gets_its_own_answer(void **state) {
    (void)state;
    static const struct {
        uint32_t threads, calls, max_batch, slots, deadline_us;
    } cases[] = {{256, 12, 128, 3, 1000},
                 {256, 4, 7, 2, 50},
                 {64, 20, 32, 1, 1},
                 {16, 50, 1, 2, 1000},
                 {5, 100, 64, 4, 20}};
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        wf_net *net = fake_create("a", 128, cases[i].slots, 50);
        wf_batcher *batcher = batcher_on(net, cases[i].max_batch, cases[i].deadline_us);
        assert_int_equal(crowd_finish(crowd_start(batcher, cases[i].threads, cases[i].calls)), 0);
        assert_in_range(fake_largest_batch(net), 1, cases[i].max_batch);
        finish(batcher, net, (uint64_t)cases[i].threads * cases[i].calls, 0);
    }
}

static void full_batches_start_at_once_and_overlap(void **state) {
    (void)state;
    wf_net *net = fake_create("a", 16, 2, 0);
    wf_batcher *batcher = batcher_on(net, 0, NEVER_US);
    fake_hold(net, true);
    crowd *c = crowd_start(batcher, 64, 1);
    await_waiting(batcher, 64);
    while (fake_in_flight(net) < 2)
        sleep_us(500);
    fake_hold(net, false);
    assert_int_equal(crowd_finish(c), 0);
    finish(batcher, net, 64, 4);
}

static void the_deadline_starts_a_lone_position(void **state) {
    (void)state;
    wf_net *net = fake_create("a", 16, 2, 0);
    wf_batcher *batcher;
    require_ok(wf_batcher_create(net, NULL, &batcher, &err), &err);
    assert_int_equal(crowd_finish(crowd_start(batcher, 1, 3)), 0);
    finish(batcher, net, 3, 3);
}

static void a_batch_grows_while_no_slot_is_free(void **state) {
    (void)state;
    wf_net *net = fake_create("a", 16, 1, 0);
    wf_batcher *batcher = batcher_on(net, 0, 1);
    fake_hold(net, true);
    crowd *first = crowd_start(batcher, 1, 1);
    while (!fake_in_flight(net))
        sleep_us(500);
    crowd *later = crowd_start(batcher, 11, 1);
    await_waiting(batcher, 12);
    fake_hold(net, false);
    assert_int_equal(crowd_finish(first) + crowd_finish(later), 0);
    finish(batcher, net, 12, 2);
}

static void a_flush_starts_what_is_there(void **state) {
    (void)state;
    wf_net *net = fake_create("a", 16, 2, 0);
    wf_batcher *batcher = batcher_on(net, 0, NEVER_US);
    wf_batcher_flush(batcher);
    crowd *c = crowd_start(batcher, 5, 1);
    await_waiting(batcher, 5);
    assert_int_equal(stats_of(batcher).batches, 0);
    wf_batcher_flush(batcher);
    assert_int_equal(crowd_finish(c), 0);
    finish(batcher, net, 5, 1);
}

static void flushes_race_with_arrivals(void **state) {
    (void)state;
    wf_net *net = fake_create("a", 8, 2, 0);
    wf_batcher *batcher = batcher_on(net, 0, NEVER_US);
    crowd *c = crowd_start(batcher, 13, 100);
    while (stats_of(batcher).positions < 1300) {
        wf_batcher_flush(batcher);
        sleep_us(20);
    }
    assert_int_equal(crowd_finish(c), 0);
    finish(batcher, net, 1300, 0);
}

static void *let_go_soon(void *net) {
    sleep_us(5000);
    fake_hold(net, false);
    return NULL;
}

/* One batch is on the device, one waits for the slot, and one is still being gathered. */
static void destroying_answers_the_calls_in_progress(void **state) {
    (void)state;
    wf_net *net = fake_create("a", 8, 1, 0);
    wf_batcher *batcher = batcher_on(net, 0, NEVER_US);
    fake_hold(net, true);
    crowd *c = crowd_start(batcher, 19, 1);
    await_waiting(batcher, 19);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, let_go_soon, net), 0);
    wf_batcher_destroy(batcher);
    pthread_join(thread, NULL);
    fake_destroy(net);
    assert_int_equal(crowd_finish(c), 0);
}

static void a_failed_net_is_reported_to_every_caller(void **state) {
    (void)state;
    for (fake_fault fault = FAKE_SUBMIT_BREAKS; fault <= FAKE_WAIT_BREAKS; fault++) {
        wf_net *net = fake_create("cuda:7", 8, 2, 50);
        wf_batcher *batcher = batcher_on(net, 0, NEVER_US);
        fake_set_fault(net, fault, 1);
        assert_int_equal(crowd_finish(crowd_start(batcher, 40, 1)), 32);
        require_error(&err, WF_DRIVER, "cuda:7: the device fell off the bus");
        assert_int_equal(err.driver_code, -5);
        finish(batcher, net, 40, 5);
    }
}

static void a_refused_batch_leaves_the_batcher_usable(void **state) {
    (void)state;
    wf_net *net = fake_create("a", 4, 2, 0);
    wf_batcher *batcher = batcher_on(net, 0, NEVER_US);
    fake_set_fault(net, FAKE_REFUSES, 0);
    assert_int_equal(crowd_finish(crowd_start(batcher, 4, 1)), 4);
    require_error(&err, WF_NO_MEMORY, "no memory just now");
    fake_set_fault(net, FAKE_SOUND, 0);
    assert_int_equal(crowd_finish(crowd_start(batcher, 4, 1)), 0);
    finish(batcher, net, 8, 2);
}

static void batches_of_a_failed_device_run_on_another(void **state) {
    (void)state;
    wf_net *nets[] = {fake_create("a", 8, 2, 0), fake_create("b", 8, 2, 2000)};
    wf_pool *pool;
    require_ok(wf_pool_create_from_nets(nets, 2, &pool, &err), &err);
    wf_batcher *batcher;
    wf_batcher_params params = params_of(0, NEVER_US);
    require_ok(wf_batcher_create_on_pool(pool, &params, &batcher, &err), &err);
    fake_set_fault(nets[0], FAKE_WAIT_BREAKS, 0);
    fake_hold(nets[1], true);
    crowd *c = crowd_start(batcher, 256, 1);
    wf_pool_stats stats = WF_POOL_STATS_INIT;
    for (; stats.failure.status == WF_OK; sleep_us(500))
        require_ok(wf_pool_get_stats(pool, 0, &stats, &err), &err);
    wf_pool_destroy(pool);
    fake_hold(nets[1], false);
    assert_int_equal(crowd_finish(c), 0);
    finish(batcher, nets[1], 256, 32);
    fake_destroy(nets[0]);
}

static void outputs_can_be_left_out(void **state) {
    (void)state;
    wf_net *net = fake_create("a", 1, 1, 0);
    wf_batcher *batcher = batcher_on(net, 0, 0);
    fake_work work = fake_work_create(1, 3);
    require_ok(wf_batcher_run(batcher, work.inputs, (float *[]){work.outputs[0], NULL}, &err),
               &err);
    assert_true(work.outputs[1][0] == 0);
    require_ok(wf_batcher_run(batcher, work.inputs, (float *[]){NULL, work.outputs[1]}, &err),
               &err);
    assert_true(fake_work_finish(&work));
    finish(batcher, net, 2, 2);
}

static void structs_of_a_later_release_are_taken(void **state) {
    (void)state;
    wf_net *net = fake_create("a", 8, 2, 0);
    wf_batcher *batcher;
    struct {
        wf_batcher_params known;
        uint64_t added;
    } params = {{sizeof params, 0, 0}, 1};
    wf_batcher_create(net, &params.known, &batcher, &err);
    require_error(&err, WF_UNSUPPORTED, "wf_batcher_params sets a field, at byte 16");
    params.known.size = SIZE_MAX;
    wf_batcher_create(net, &params.known, &batcher, &err);
    require_error(&err, WF_INVALID, "WF_BATCHER_PARAMS_INIT");
    params.known.size = sizeof params;
    params.added = 0;
    require_ok(wf_batcher_create(net, &params.known, &batcher, &err), &err);

    fake_work work = fake_work_create(1, 0);
    require_ok(wf_batcher_run(batcher, work.inputs, work.outputs, &err), &err);
    assert_true(fake_work_finish(&work));
    struct {
        wf_batcher_stats known;
        uint64_t added;
    } stats = {{sizeof stats, 0, 0, 0}, 7};
    require_ok(wf_batcher_get_stats(batcher, &stats.known, &err), &err);
    assert_int_equal(stats.known.size, sizeof stats);
    assert_int_equal(stats.known.positions, 1);
    assert_int_equal(stats.added, 7);
    finish(batcher, net, 1, 1);
}

static void wrong_arguments_are_named(void **state) {
    (void)state;
    wf_net *net = fake_create("a", 8, 2, 0);
    wf_batcher *batcher, *second;
    wf_batcher_params params = params_of(9, 0);
    wf_batcher_create(net, &params, &batcher, &err);
    require_error(&err, WF_INVALID, "max_batch is 9, but the net's is only 8");
    assert_null(batcher);
    wf_batcher_create(net, &(wf_batcher_params){0}, &batcher, &err);
    require_error(&err, WF_INVALID, "WF_BATCHER_PARAMS_INIT");
    wf_batcher_create(NULL, NULL, &batcher, &err);
    require_error(&err, WF_INVALID, "the net or `out` is NULL");
    wf_batcher_create_on_pool(NULL, NULL, &batcher, &err);
    require_error(&err, WF_INVALID, "the pool or `out` is NULL");

    batcher = batcher_on(net, 0, 0);
    wf_batcher_create(net, NULL, &second, &err);
    require_error(&err, WF_BUSY, "no free slot");
    fake_work work = fake_work_create(1, 0);
    wf_batcher_run(batcher, (const void *[]){work.inputs[0], NULL}, work.outputs, &err);
    require_error(&err, WF_INVALID, "input 1 is NULL");
    wf_batcher_run(batcher, work.inputs, NULL, &err);
    require_error(&err, WF_INVALID, "`outputs` is NULL");
    assert_int_equal(wf_batcher_run(NULL, work.inputs, work.outputs, NULL), WF_INVALID);
    wf_batcher_get_stats(batcher, &(wf_batcher_stats){0}, &err);
    require_error(&err, WF_INVALID, "stats.size is 0");

    require_ok(wf_batcher_run(batcher, work.inputs, work.outputs, &err), &err);
    assert_true(fake_work_finish(&work));
    wf_batcher_destroy(NULL);
    finish(batcher, net, 1, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_thread_gets_its_own_answer),
        cmocka_unit_test(full_batches_start_at_once_and_overlap),
        cmocka_unit_test(the_deadline_starts_a_lone_position),
        cmocka_unit_test(a_batch_grows_while_no_slot_is_free),
        cmocka_unit_test(a_flush_starts_what_is_there),
        cmocka_unit_test(flushes_race_with_arrivals),
        cmocka_unit_test(destroying_answers_the_calls_in_progress),
        cmocka_unit_test(a_failed_net_is_reported_to_every_caller),
        cmocka_unit_test(a_refused_batch_leaves_the_batcher_usable),
        cmocka_unit_test(batches_of_a_failed_device_run_on_another),
        cmocka_unit_test(outputs_can_be_left_out),
        cmocka_unit_test(structs_of_a_later_release_are_taken),
        cmocka_unit_test(wrong_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
