/* A forked child is refused at once, by everything that its parent made. */
#include "runtime/shared.h"

#include <sys/wait.h>
#include <unistd.h>
#include <winofuse/batcher.h>
#include <winofuse/report.h>
#include <winofuse/tune.h>

static wf_error failure;
static wf_slot *idle, *busy;
static wf_pool *pool;
static wf_batcher *batcher;
static wf_job *job;
static test_data got;

static void refused(wf_status status, const char *call) {
    if (status != WF_UNSUPPORTED || !strstr(failure.message, "'spawn'")) {
        fprintf(stderr, "%s gave %d: %s\n", call, status, failure.message);
        _exit(1);
    }
    failure = (wf_error){0};
}

#define REFUSED(function, ...) refused(function(__VA_ARGS__, &failure), #function)

static void ignore_line(void *user, const char *line) {
    (void)user, (void)line;
}

static void try_the_device(void) {
    wf_device *other;
    wf_net *made;
    if (device->backend) {
        REFUSED(wf_device_open, device->found.id, &other);
        REFUSED(wf_device_open, "auto", &other);
    }
    REFUSED(wf_net_create, device, model, &params, &made);
    REFUSED(wf_tune, device, model, &params, NULL, &(wf_tune_result)WF_TUNE_RESULT_INIT);
    REFUSED(wf_report_device, device, ignore_line, NULL);
    REFUSED(wf_device_measure_transfer, device, 0, 0, 4096,
            &(wf_transfer_cost)WF_TRANSFER_COST_INIT);

    /* The model and a reference of its own are the child's to use. */
    if (wf_device_open("reference", &other, NULL) ||
        wf_net_create(other, model, NULL, &made, NULL) ||
        wf_net_run(made, 1, (const void *const *)got.inputs, got.outputs, NULL))
        _exit(2);
    REFUSED(wf_net_create_from, other, model, NULL, net, &made);
}

static void try_the_net(const device_batch *b) {
    wf_slot *slot;
    wf_runner *other;
    double rate;
    REFUSED(wf_net_run, net, 1, (const void *const *)got.inputs, got.outputs);
    REFUSED(wf_net_set_weights, net, other_model);
    REFUSED(wf_net_measure_ceilings, net, &rate, &rate);
    REFUSED(wf_net_acquire, net, &slot);
    REFUSED(wf_slot_submit, idle, 1);
    REFUSED(wf_slot_wait, busy);
    REFUSED(wf_slot_poll, busy);
    REFUSED(wf_runner_create, net, &other);
    if (runner)
        REFUSED(enqueue_batch, runner, b);
}

static void try_the_pool(void) {
    const void *const *inputs = (const void *const *)got.inputs;
    wf_pool *other;
    wf_batcher *another;
    REFUSED(wf_job_wait, job);
    REFUSED(wf_pool_run, pool, POSITIONS, inputs, got.outputs);
    REFUSED(wf_pool_submit, pool, 1, inputs, got.outputs, &job);
    REFUSED(wf_pool_set_weights, pool, other_model);
    REFUSED(wf_pool_get_stats, pool, 0, &(wf_pool_stats)WF_POOL_STATS_INIT);
    REFUSED(wf_pool_create_from_nets, &net, 1, &other);
    REFUSED(wf_batcher_create_on_pool, pool, NULL, &another);
    REFUSED(wf_batcher_run, batcher, inputs, got.outputs);
    REFUSED(wf_batcher_get_stats, batcher, &(wf_batcher_stats)WF_BATCHER_STATS_INIT);
    wf_batcher_flush(batcher);
}

static void let_go(void) {
    wf_batcher_destroy(batcher);
    wf_pool_destroy(pool);
    wf_slot_release(idle);
    wf_slot_release(busy);
}

static void a_child_is_refused_and_the_parent_goes_on(void **state) {
    (void)state;
    make_net();
    got = make_data(model, POSITIONS, 1);
    device_batch b = {0};
    if (device->backend) {
        assert_ok(wf_runner_create(net, &runner, &err));
        b = upload_batch(net, 1, expected.inputs);
    }
    idle = acquire();
    submit(busy = acquire(), 0, 1);
    assert_ok(wf_pool_create_from_nets(&net, 1, &pool, &err));
    assert_ok(wf_batcher_create_on_pool(pool, NULL, &batcher, &err));
    assert_ok(
        wf_pool_submit(pool, 0, NULL, NULL, &job, &err)); /* which starts the pool's threads */

    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        try_the_net(&b);
        try_the_pool();
        try_the_device();
        let_go();
        wf_runner_destroy(runner);
        wf_net_destroy(net);
        wf_device_destroy(device);
        _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    let_go();
    free_data(&got);
    if (device->backend)
        free_batch(&b);
    assert_int_equal(status, 0);
    assert_net_gives(net, &expected);
}

int test_forks(void) {
    const struct CMUnitTest tests[] = {TEST(a_child_is_refused_and_the_parent_goes_on)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
