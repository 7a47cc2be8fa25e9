/* A net's kernels on several threads. The linker's --wrap sets the number of cores, and of threads
 * that can be started. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for cpu_set_t */

#include "cache/fake.h"
#include "runtime/load.h"

#include <errno.h>
#include <sched.h>

#define KERNELS 40
#define CALLERS 4
#define PATIENCE_SECONDS 20

static uint32_t cores, startable;
static atomic_uint attempts, running, arrivals;
static atomic_bool overlapped;
static wf_device *device;

/* The linker dictates these names. NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument) {
    return attempts++ < startable ? __real_pthread_create(thread, attributes, start, argument)
                                  : EAGAIN;
}

int __wrap_sched_getaffinity(pid_t process, size_t size, cpu_set_t *set) {
    (void)process, (void)size;
    CPU_ZERO(set);
    for (uint32_t i = 0; i < cores; i++)
        CPU_SET(i, set);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void nap(void) {
    wf_sleep(1e-3);
}

static bool await_arrivals(uint32_t count) {
    for (double start = wf_seconds(); arrivals < count && wf_seconds() < start + PATIENCE_SECONDS;)
        nap();
    return arrivals >= count;
}

/* ---- Callers ---- */

typedef struct caller {
    pthread_t thread;
    uint32_t reports;
    bool misreported, right;
    wf_error err;
} caller;

static void on_progress(void *user, const char *stage, uint32_t done, uint32_t total) {
    (void)stage;
    caller *c = user;
    c->misreported |=
        !pthread_equal(pthread_self(), c->thread) || done != c->reports++ || total != KERNELS;
}

static void *call(void *argument) {
    caller *c = argument;
    *c = (caller){.thread = pthread_self()};
    wf_kernel_spec specs[KERNELS];
    for (uint32_t i = 0; i < KERNELS; i++)
        specs[i] = numbered_spec(i);
    wf_net net = {.device = device,
                  .params = {.progress = on_progress, .progress_user = c},
                  .schedule.kernels = {specs, KERNELS}};
    c->right = wf_compile_kernels(&net, &c->err) == WF_OK && c->reports == KERNELS + 1;
    for (uint32_t i = 0; c->right && i < KERNELS; i++)
        c->right = is_kernel(net.kernels[i], i);
    free(net.kernels);
    return NULL;
}

static void assert_right(const caller *c) {
    require(c->right && !c->misreported, "after %u reports: '%s'", c->reports, c->err.message);
}

static void call_and_check(void) {
    caller c;
    call(&c);
    assert_right(&c);
}

static void call_at_once(caller callers[CALLERS]) {
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(__real_pthread_create(&threads[i], NULL, call, &callers[i]), 0);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
}

/* ---- Compilers ---- */

static wf_status meet_on_all_cores(uint32_t number, wf_error *err) {
    (void)number;
    arrivals++;
    return await_arrivals(cores) ? WF_OK : wf_fail(err, WF_DRIVER, "too few threads came");
}

static wf_status take_a_while(uint32_t number, wf_error *err) {
    (void)number, (void)err;
    if (running++)
        overlapped = true;
    nap();
    running--;
    return WF_OK;
}

/* The later one fails sooner. */
static wf_status fail_5_and_7(uint32_t number, wf_error *err) {
    arrivals += number == 7;
    if (number == 5 && await_arrivals(1))
        nap();
    if (number != 5 && number != 7)
        return WF_OK;
    wf_error_set(err, WF_DRIVER, (int32_t)number, "number %u is broken", number);
    return WF_DRIVER;
}

/* ---- Tests ---- */

static void every_core_compiles_and_the_caller_reports(void **state) {
    (void)state;
    fake.before_compiling = meet_on_all_cores;
    call_and_check();
    assert_int_equal(attempts, cores);
    call_and_check();
    assert_int_equal(attempts, cores);
    assert_int_equal(fake.compiles, KERNELS);
}

static void threads_are_capped(void **state) {
    (void)state;
    cores = 128;
    call_and_check();
    assert_int_equal(attempts, 16);
}

static void one_thread_is_enough(void **state) {
    (void)state;
    startable = 1;
    call_and_check();
    assert_int_equal(attempts, 2);
}

static void no_thread_is_enough(void **state) {
    (void)state;
    startable = 0;
    call_and_check();
    assert_int_equal(attempts, 1);
}

static void the_first_failure_in_order_is_reported(void **state) {
    (void)state;
    fake.before_compiling = fail_5_and_7;
    caller c;
    call(&c);
    require_error(&c.err, WF_DRIVER, "number 5 is broken");
    assert_int_equal(c.err.driver_code, 5);
    assert_false(c.misreported);
    fake.before_compiling = NULL;
    call_and_check();
    assert_int_equal(fake.compiles, KERNELS + 2);
}

static void callers_share_the_work(void **state) {
    (void)state;
    fake.before_compiling = take_a_while;
    caller callers[CALLERS];
    call_at_once(callers);
    for (int i = 0; i < CALLERS; i++)
        assert_right(&callers[i]);
    assert_int_equal(fake.compiles, KERNELS);
}

static void every_caller_learns_of_a_failure(void **state) {
    (void)state;
    fake.before_compiling = fail_5_and_7;
    caller callers[CALLERS];
    call_at_once(callers);
    for (int i = 0; i < CALLERS; i++)
        require_error(&callers[i].err, WF_DRIVER, "number 5 is broken");
}

static void *compile_on_another_device(void *argument) {
    wf_kernel *kernel;
    for (uint32_t i = 0; i < KERNELS; i++) {
        wf_kernel_spec spec = numbered_spec(i);
        wf_device_kernel(argument, &spec, NULL, &kernel, NULL);
    }
    return NULL;
}

static void a_serial_compiler_is_never_entered_twice(void **state) {
    (void)state;
    fake.before_compiling = take_a_while;
    wf_device *other = open_fake();
    other->compiler.parallel = device->compiler.parallel = false;
    pthread_t thread;
    assert_int_equal(__real_pthread_create(&thread, NULL, compile_on_another_device, other), 0);
    call_and_check();
    pthread_join(thread, NULL);
    wf_device_destroy(other);
    assert_int_equal(fake.compiles, 2 * KERNELS);
    assert_false(overlapped);
    assert_int_equal(attempts, 0);
}

static int set_up(void **state) {
    (void)state;
    reset_fake();
    cores = 4;
    startable = UINT32_MAX;
    attempts = arrivals = 0;
    overlapped = false;
    device = open_fake();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    wf_device_destroy(device);
    return (int)fake.live_kernels;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(every_core_compiles_and_the_caller_reports),
                                       TEST(threads_are_capped),
                                       TEST(one_thread_is_enough),
                                       TEST(no_thread_is_enough),
                                       TEST(the_first_failure_in_order_is_reported),
                                       TEST(callers_share_the_work),
                                       TEST(every_caller_learns_of_a_failure),
                                       TEST(a_serial_compiler_is_never_entered_twice)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
