/* The pool, on fake nets. */
#include "serve/pool.h"

#include "runtime/identity.h"
#include "serve/fake_net.h"

enum {
    BATCH = 8,
    SLOTS = 2
};

static wf_error err;
static wf_net *nets[2];
static wf_pool *pool;

static void start(uint32_t first_us, uint32_t second_us) {
    nets[0] = fake_create("a", BATCH, SLOTS, first_us);
    nets[1] = fake_create("b", 2 * BATCH, SLOTS, second_us);
    require_ok(wf_pool_create_from_nets(nets, 2, &pool, &err), &err);
}

/* In place of what was measured, so that the choices do not depend on the machine's load. */
static void assume_batch_s(uint32_t index, double seconds) {
    pool->members[index].speed = (wf_speed){0};
    wf_speed_record(&pool->members[index].speed, BATCH, seconds);
}

static void finish(void) {
    wf_pool_destroy(pool);
    fake_destroy(nets[0]);
    fake_destroy(nets[1]);
}

static wf_pool_stats stats_of(uint32_t index) {
    wf_pool_stats stats = WF_POOL_STATS_INIT;
    require_ok(wf_pool_get_stats(pool, index, &stats, &err), &err);
    return stats;
}

static bool runs_right(size_t count, uint32_t first) {
    fake_work work = fake_work_create(count, first);
    wf_status status = wf_pool_run(pool, count, work.inputs, work.outputs, NULL);
    return fake_work_finish(&work) && status == WF_OK;
}

static wf_job *submit(const fake_work *work) {
    wf_job *job;
    require_ok(wf_pool_submit(pool, work->count, work->inputs, work->outputs, &job, &err), &err);
    return job;
}

static void *run_many_sizes(void *argument) {
    uint32_t *first_then_wrong = argument, wrong = 0;
    for (uint32_t count = 0; count <= 40; count++)
        wrong += !runs_right(count, *first_then_wrong + count);
    *first_then_wrong = wrong;
    return NULL;
}

static void threads_share_a_pool(void **state) {
    (void)state;
    start(20, 50);
    pthread_t threads[6];
    uint32_t numbers[6];
    for (uint32_t i = 0; i < 6; i++) {
        numbers[i] = 1000 * i;
        assert_int_equal(pthread_create(&threads[i], NULL, run_many_sizes, &numbers[i]), 0);
    }
    for (uint32_t i = 0; i < 6; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(numbers[i], 0);
    }
    assert_int_equal(stats_of(0).positions + stats_of(1).positions, 6 * 820);
    assert_in_range(fake_largest_batch(nets[1]), 1, BATCH);
    finish();
}

static void the_faster_device_is_found_and_gets_more(void **state) {
    (void)state;
    start(30000, 0);
    assert_true(runs_right((size_t)100 * BATCH, 0));
    assert_true(stats_of(1).positions > 2 * stats_of(0).positions);
    assert_true(stats_of(1).positions_per_s > stats_of(0).positions_per_s);
    finish();
}

/* The members of the lanes that the pool lends until it would rather wait, as in "aab". */
static void assert_lends(size_t pending_batches, const char *expected) {
    wf_lane *lanes[2 * SLOTS + 1];
    char got[2 * SLOTS + 1] = "";
    size_t count = 0;
    pool->pending = pending_batches * BATCH;
    for (; (lanes[count] = wf_lane_try_acquire(pool, BATCH)); count++)
        got[count] = (char)('a' + (lanes[count]->member - pool->members));
    pool->pending = 0;
    while (count)
        wf_lane_release(pool, lanes[--count]);
    assert_string_equal(got, expected);
}

static void batches_go_where_they_end_soonest(void **state) {
    (void)state;
    start(0, 0);
    assume_batch_s(0, 1);
    assume_batch_s(1, 1.1);
    assert_lends(0, "abab");
    assume_batch_s(0, 2.5);
    assume_batch_s(1, 1);
    assert_lends(0, "bba");
    assume_batch_s(0, 20);
    assert_lends(0, "bb");
    assert_lends(25, "bba");
    assert_lends(50, "bbaa");
    finish();
}

static void a_slow_spell_is_forgiven(void **state) {
    (void)state;
    start(0, 0);
    assume_batch_s(0, 1);
    assume_batch_s(1, 1.1);
    wf_speed_record(&pool->members[0].speed, BATCH, 500);
    assert_lends(0, "bb");
    for (int i = 0; i < 600; i++)
        wf_lane_release(pool, wf_lane_try_acquire(pool, BATCH));
    assert_lends(0, "abab");
    finish();
}

static void small_batches_do_not_spoil_the_rate_of_large_ones(void **state) {
    (void)state;
    wf_speed speed = {0};
    wf_speed_record(&speed, 256, 1);
    for (int i = 0; i < 100; i++)
        wf_speed_record(&speed, 1, 0.25);
    assert_float_equal(wf_speed_predict_s(&speed, 1), 0.25, 1e-6);
    assert_float_equal(wf_speed_predict_s(&speed, 256), 1, 1e-6);
    assert_float_equal(wf_speed_predict_s(&speed, 1024), 4, 1e-6);
}

static void a_failed_device_loses_no_batch(void **state) {
    (void)state;
    for (fake_fault fault = FAKE_SUBMIT_BREAKS; fault <= FAKE_WAIT_BREAKS; fault++) {
        start(0, 200);
        assume_batch_s(0, 1e-6);
        assume_batch_s(1, 1);
        fake_set_fault(nets[0], fault, 1);
        assert_true(runs_right(403, 0));
        wf_pool_stats failed = stats_of(0), sound = stats_of(1);
        require_error(&failed.failure, WF_DRIVER, "a: the device fell off the bus");
        assert_int_equal(sound.failure.status, WF_OK);
        assert_int_equal(failed.batches, 1);
        assert_int_equal(failed.positions + sound.positions, 403);
        assert_true(runs_right(3, 0));

        fake_set_fault(nets[1], fault, 2);
        for (size_t count = 100; count; count /= 20) {
            fake_work work = fake_work_create(count, 0);
            assert_int_equal(wf_pool_run(pool, count, work.inputs, work.outputs, &err), WF_DRIVER);
            require_error(&err, WF_DRIVER, "all 2 devices have failed: a: the device fell off");
            assert_false(fake_work_finish(&work));
        }
        finish();
    }
}

static void a_refused_batch_fails_its_job_alone(void **state) {
    (void)state;
    start(0, 0);
    for (int i = 0; i < 2; i++)
        fake_set_fault(nets[i], FAKE_REFUSES, 1);
    fake_work work = fake_work_create(50, 0);
    assert_int_equal(wf_job_wait(submit(&work), &err), WF_NO_MEMORY);
    require_error(&err, WF_NO_MEMORY, "no memory just now");
    assert_false(fake_work_finish(&work));
    for (int i = 0; i < 2; i++)
        fake_set_fault(nets[i], FAKE_SOUND, 0);
    assert_true(runs_right(50, 0));
    finish();
}

static void jobs_can_be_awaited_in_any_order(void **state) {
    (void)state;
    start(50, 50);
    fake_work works[] = {fake_work_create(30, 0), fake_work_create(0, 0), fake_work_create(1, 99)};
    wf_job *jobs[] = {submit(&works[0]), submit(&works[1]), submit(&works[2])};
    for (int i = 2; i >= 0; i--) {
        require_ok(wf_job_wait(jobs[i], &err), &err);
        assert_true(fake_work_finish(&works[i]));
    }
    finish();
}

static void *run_one_batch(void *right) {
    *(bool *)right = runs_right(BATCH, 7);
    return NULL;
}

static void destroying_finishes_the_work_in_flight(void **state) {
    (void)state;
    start(500, 500);
    bool right = false;
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        fake_hold(nets[i], true);
    assert_int_equal(pthread_create(&thread, NULL, run_one_batch, &right), 0);
    while (!fake_in_flight(nets[0]) && !fake_in_flight(nets[1]))
        sleep_us(500);
    fake_work work = fake_work_create(200, 0);
    submit(&work);
    for (int i = 0; i < 2; i++)
        fake_hold(nets[i], false);
    finish();
    assert_true(fake_work_finish(&work));
    pthread_join(thread, NULL);
    assert_true(right);
}

static void a_device_that_fails_at_once_is_left_out(void **state) {
    (void)state;
    nets[0] = fake_create("a", BATCH, SLOTS, 0);
    nets[1] = fake_create("b", BATCH, SLOTS, 0);
    fake_set_fault(nets[1], FAKE_WAIT_BREAKS, 0);
    require_ok(wf_pool_create_from_nets(nets, 2, &pool, &err), &err);
    assert_int_equal(stats_of(1).failure.status, WF_DRIVER);
    assert_true(runs_right(50, 0));
    wf_pool_destroy(pool);
    wf_pool_create_from_nets(nets, 2, &pool, &err);
    require_error(&err, WF_DRIVER, "failed on net 1");
    finish();
}

static const wf_model *const any_model = (const wf_model *)&err;

/* The fakes complain of new weights while they have a batch in flight. */
static void new_weights_wait_for_the_jobs(void **state) {
    (void)state;
    start(200, 200);
    for (uint32_t round = 1; round <= 5; round++) {
        fake_work work = fake_work_create(100, round);
        wf_job *job = submit(&work);
        require_ok(wf_pool_set_weights(pool, any_model, &err), &err);
        assert_true(fake_work_finish(&work));
        require_ok(wf_job_wait(job, &err), &err);
        assert_true(wf_net_identity(nets[0]) == round && wf_net_identity(nets[1]) == round);
    }
    finish();
}

static void the_nets_in_use_never_differ_in_their_weights(void **state) {
    (void)state;
    start(0, 0);
    fake_set_precision(nets[1], WF_PRECISION_FP16);
    fake_set_fault(nets[1], FAKE_REFUSES_WEIGHTS, 0);
    wf_pool_set_weights(pool, any_model, &err);
    require_error(&err, WF_UNSUPPORTED, "need precision fp32");
    assert_int_equal(wf_net_identity(nets[0]), 0);

    fake_set_precision(nets[1], WF_PRECISION_FP32);
    require_ok(wf_pool_set_weights(pool, any_model, &err), &err);
    assert_int_equal(stats_of(1).failure.status, WF_UNSUPPORTED);
    assert_true(runs_right(50, 0));
    assert_int_equal(stats_of(1).positions, 0);

    wf_pool_destroy(pool);
    wf_pool_create_from_nets(nets, 2, &pool, &err);
    require_error(&err, WF_INVALID, "net 1 has other weights than net 0");
    finish();
}

static void wrong_arguments_are_named(void **state) {
    (void)state;
    start(0, 0);
    wf_pool *other;
    wf_pool_create_from_nets(nets, 0, &other, &err);
    require_error(&err, WF_INVALID, "1 to 64 nets, not 0");
    wf_pool_create_from_nets((wf_net *[]){nets[0], NULL}, 2, &other, &err);
    require_error(&err, WF_INVALID, "net 1 of the pool is NULL");
    wf_pool_create_from_nets(nets, 2, &other, &err);
    require_error(&err, WF_BUSY, "net 0 has no free slot");
    fake_set_input_type(nets[1], WF_INPUT_UINT8);
    wf_pool_create_from_nets(nets, 2, &other, &err);
    require_error(&err, WF_INVALID, "net 1 differs from net 0");
    assert_null(other);

    wf_job *job;
    wf_pool_run(pool, 1, (const void *[]){NULL, NULL}, (float *[]){NULL, NULL}, &err);
    require_error(&err, WF_INVALID, "wf_pool_run: input 0 is NULL");
    wf_pool_submit(pool, 1, NULL, NULL, &job, &err);
    require_error(&err, WF_INVALID, "wf_pool_submit: `inputs` or `outputs` is NULL");
    assert_int_equal(wf_job_wait(job, NULL), WF_INVALID);
    wf_pool_get_stats(pool, 2, &(wf_pool_stats)WF_POOL_STATS_INIT, &err);
    require_error(&err, WF_INVALID, "none at index 2");
    assert_ptr_equal(wf_pool_net(pool, 1), nets[1]);
    assert_null(wf_pool_net(pool, 2));
    wf_pool_destroy(NULL);
    assert_true(runs_right(20, 0));
    finish();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_pool),
        cmocka_unit_test(the_faster_device_is_found_and_gets_more),
        cmocka_unit_test(batches_go_where_they_end_soonest),
        cmocka_unit_test(a_slow_spell_is_forgiven),
        cmocka_unit_test(small_batches_do_not_spoil_the_rate_of_large_ones),
        cmocka_unit_test(a_failed_device_loses_no_batch),
        cmocka_unit_test(a_refused_batch_fails_its_job_alone),
        cmocka_unit_test(jobs_can_be_awaited_in_any_order),
        cmocka_unit_test(destroying_finishes_the_work_in_flight),
        cmocka_unit_test(a_device_that_fails_at_once_is_left_out),
        cmocka_unit_test(new_weights_wait_for_the_jobs),
        cmocka_unit_test(the_nets_in_use_never_differ_in_their_weights),
        cmocka_unit_test(wrong_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
