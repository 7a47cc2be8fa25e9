/* Nets and slots as a caller uses them, rightly and wrongly, on one tiny graph.
 *
 *   test_runtime DEVICE [PATTERN] */
#include "device/cases.h"
#include "device/harness.h"

#include <stdio.h>

#define MAX_BATCH 5
#define SLOTS 3
#define PORTS 2
#define POSITIONS 23
#define THREADS 6

static wf_model *model;
static test_data expected; /* POSITIONS of them */
static wf_net *net;

static wf_net_params usual_params(void) {
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = MAX_BATCH;
    params.slots = SLOTS;
    return params;
}

static int make_net(void **state) {
    (void)state;
    wf_net_params params = usual_params();
    assert_ok(wf_net_create(device, model, &params, &net, &err));
    poison_workspace(net);
    return 0;
}

static int destroy_net(void **state) {
    (void)state;
    wf_net_destroy(net);
    net = NULL;
    assert_guards_intact();
    return 0;
}

static const void *input_from(uint32_t port, size_t first) {
    return (const float *)expected.inputs[port] + first * wf_model_input(model, port)->elements;
}

static void assert_output(uint32_t port, const float *got, size_t first, size_t count) {
    require(got, "output %u is NULL", port);
    const float *wanted = expected.outputs[port] + first * wf_model_output(model, port)->elements;
    require(is_close(net, model, port, got, wanted, count, "tiny"), "from position %zu\n%s", first,
            wf_net_describe(net));
}

static wf_slot *acquire(void) {
    wf_slot *slot = NULL;
    assert_ok(wf_net_acquire(net, &slot, &err));
    return slot;
}

static void fill(wf_slot *slot, size_t first, uint32_t batch) {
    for (uint32_t port = 0; port < PORTS; port++) {
        void *input = wf_slot_input(slot, port);
        require(input, "input %u is NULL", port);
        memcpy(input, input_from(port, first), batch * wf_net_input_bytes(net, port));
    }
}

static void submit(wf_slot *slot, size_t first, uint32_t batch) {
    fill(slot, first, batch);
    assert_ok(wf_slot_submit(slot, batch, &err));
}

static void assert_slot_holds(wf_slot *slot, size_t first, uint32_t batch) {
    for (uint32_t port = 0; port < PORTS; port++)
        assert_output(port, wf_slot_output(slot, port), first, batch);
}

static void wait_and_check(wf_slot *slot, size_t first, uint32_t batch) {
    assert_ok(wf_slot_wait(slot, &err));
    assert_slot_holds(slot, first, batch);
}

static wf_status run(size_t first, size_t count, float *const *outputs, wf_error *err) {
    const void *inputs[PORTS] = {input_from(0, first), input_from(1, first)};
    return wf_net_run(net, count, inputs, outputs, err);
}

static void run_and_check(size_t first, size_t count) {
    test_data got = make_data(model, count + 1, 0);
    assert_ok(run(first, count, got.outputs, &err));
    for (uint32_t port = 0; port < PORTS; port++) {
        assert_output(port, got.outputs[port], first, count);
        assert_true(isnan(got.outputs[port][count * wf_model_output(model, port)->elements]));
    }
    free_data(&got);
}

/* ---- Slots ---- */

static void a_slot_takes_one_batch_after_another(void **state) {
    (void)state;
    static const uint32_t batches[] = {MAX_BATCH, 1, 3, MAX_BATCH, 3};
    wf_slot *slot = acquire();
    for (size_t i = 0; i < WF_COUNT(batches); i++) {
        submit(slot, 3 * i, batches[i]);
        wait_and_check(slot, 3 * i, batches[i]);
    }
    wf_slot_release(slot);
}

static void slots_in_flight_keep_their_own_data(void **state) {
    (void)state;
    wf_slot *slots[SLOTS];
    for (uint32_t i = 0; i < SLOTS; i++)
        slots[i] = acquire();
    for (size_t round = 0; round < 4; round++) {
        for (uint32_t i = 0; i < SLOTS; i++)
            submit(slots[i], round + (size_t)i * MAX_BATCH, MAX_BATCH - i);
        for (uint32_t i = SLOTS; i-- > 0;)
            assert_ok(wf_slot_wait(slots[i], &err));
        for (uint32_t i = 0; i < SLOTS; i++)
            assert_slot_holds(slots[i], round + (size_t)i * MAX_BATCH, MAX_BATCH - i);
    }
    for (uint32_t i = 0; i < SLOTS; i++)
        wf_slot_release(slots[i]);
}

static void calls_out_of_order_are_refused_and_harmless(void **state) {
    (void)state;
    wf_slot *slot = acquire();
    assert_fails(wf_slot_wait(slot, &err), WF_INVALID, "no batch in flight");
    assert_null(wf_slot_output(slot, 0));
    submit(slot, 4, 2);
    assert_null(wf_slot_input(slot, 0));
    assert_null(wf_slot_output(slot, 0));
    assert_fails(wf_slot_submit(slot, 1, &err), WF_INVALID, "in flight");
    wait_and_check(slot, 4, 2);
    assert_fails(wf_slot_wait(slot, &err), WF_INVALID, "no batch in flight");
    assert_slot_holds(slot, 4, 2);
    wf_slot_release(slot);
    slot = acquire();
    assert_null(wf_slot_output(slot, 0));
    wf_slot_release(slot);
}

static void batches_and_ports_out_of_range_are_refused(void **state) {
    (void)state;
    wf_slot *slot = acquire();
    assert_fails(wf_slot_submit(slot, 0, &err), WF_INVALID, "a batch of 0");
    assert_fails(wf_slot_submit(slot, MAX_BATCH + 1, &err), WF_INVALID, "max_batch");
    assert_null(wf_slot_input(slot, PORTS));
    assert_int_equal(wf_net_input_bytes(net, PORTS), 0);
    submit(slot, 0, MAX_BATCH);
    wait_and_check(slot, 0, MAX_BATCH);
    assert_null(wf_slot_output(slot, PORTS));
    wf_slot_release(slot);
}

static void borrowing_every_slot_makes_the_net_busy(void **state) {
    (void)state;
    wf_slot *slots[SLOTS];
    for (uint32_t i = 0; i < SLOTS; i++)
        slots[i] = acquire();
    wf_slot *extra = slots[0];
    assert_fails(wf_net_acquire(net, &extra, &err), WF_BUSY, "borrowed");
    assert_null(extra);
    assert_fails(run(0, 1, (float *[PORTS]){NULL}, &err), WF_BUSY, "borrowed");
    wf_slot_release(slots[1]);
    run_and_check(0, POSITIONS);
    assert_ptr_equal(acquire(), slots[1]);
    for (uint32_t i = 0; i < SLOTS; i++)
        wf_slot_release(slots[i]);
}

static void release_and_destroy_wait_for_a_batch_in_flight(void **state) {
    wf_slot *slot = acquire();
    submit(slot, 0, MAX_BATCH);
    wf_slot_release(slot);
    slot = acquire();
    submit(slot, 7, 4);
    wait_and_check(slot, 7, 4);
    submit(slot, 0, MAX_BATCH);
    submit(acquire(), 5, MAX_BATCH);
    destroy_net(state);
    make_net(state);
    run_and_check(2, 3);
}

/* Kernels put several positions in one tile, and must never mix them, even times zero. */
static void nan_stays_in_its_position(void **state) {
    (void)state;
    wf_slot *slot = acquire();
    for (uint32_t spoiled = 0; spoiled < MAX_BATCH; spoiled++) {
        fill(slot, 0, MAX_BATCH);
        for (uint32_t port = 0; port < PORTS; port++) {
            size_t bytes = wf_net_input_bytes(net, port);
            memset((char *)wf_slot_input(slot, port) + spoiled * bytes, 0xff, bytes);
        }
        assert_ok(wf_slot_submit(slot, MAX_BATCH, &err));
        assert_fails(wf_slot_wait(slot, &err), WF_NOT_FINITE, "the outputs of 1 of");
        assert_true(isnan(wf_slot_output(slot, 1)[spoiled * wf_model_output(model, 1)->elements]));
        for (uint32_t port = 0; port < PORTS; port++) {
            size_t elements = wf_model_output(model, port)->elements;
            for (uint32_t i = 0; i < MAX_BATCH; i++)
                if (i != spoiled)
                    assert_output(port, wf_slot_output(slot, port) + i * elements, i, 1);
        }
        submit(slot, 9, 2);
        wait_and_check(slot, 9, 2);
    }
    wf_slot_release(slot);
}

/* ---- The blocking call ---- */

static void run_takes_any_count(void **state) {
    (void)state;
    for (size_t count = 1; count <= POSITIONS; count++)
        run_and_check(POSITIONS - count, count);
    test_data got = make_data(model, 1, 0);
    assert_ok(run(0, 0, got.outputs, &err));
    assert_true(isnan(got.outputs[0][0]) && isnan(got.outputs[1][0]));
    free_data(&got);
}

static void run_leaves_out_null_outputs(void **state) {
    (void)state;
    test_data got = make_data(model, POSITIONS, 0);
    for (uint32_t port = 0; port < PORTS; port++) {
        float *outputs[PORTS] = {NULL};
        outputs[port] = got.outputs[port];
        assert_ok(run(0, POSITIONS, outputs, &err));
        assert_output(port, got.outputs[port], 0, POSITIONS);
    }
    free_data(&got);
}

typedef struct worker {
    pthread_t thread;
    size_t first, count;
    test_data got;
    wf_error err;
} worker;

/* cmocka's assertions belong to the main thread. Each round writes a part of its own. */
static void *work(void *argument) {
    worker *w = argument;
    for (size_t done = 0, step = 1; done < w->count && !w->err.status; done += step, step += 3) {
        step = step < w->count - done ? step : w->count - done;
        float *outputs[PORTS];
        for (uint32_t port = 0; port < PORTS; port++)
            outputs[port] = w->got.outputs[port] + done * wf_model_output(model, port)->elements;
        run(w->first + done, step, outputs, &w->err);
    }
    return NULL;
}

static void more_threads_than_slots_share_a_net(void **state) {
    (void)state;
    for (int round = 0; round < 10; round++) {
        worker workers[THREADS];
        for (size_t i = 0; i < THREADS; i++)
            workers[i] =
                (worker){.first = i, .count = POSITIONS - i, .got = make_data(model, POSITIONS, 0)};
        for (size_t i = 0; i < THREADS; i++)
            assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
        for (size_t i = 0; i < THREADS; i++)
            pthread_join(workers[i].thread, NULL);
        for (worker *w = workers; w < workers + THREADS; w++) {
            require(w->err.status == WF_OK, "thread %zu: %s", w->first, w->err.message);
            for (uint32_t port = 0; port < PORTS; port++)
                assert_output(port, w->got.outputs[port], w->first, w->count);
            free_data(&w->got);
        }
    }
}

/* ---- Making nets ---- */

static void a_net_outlives_its_device_and_model(void **state) {
    (void)state;
    wf_device *own_device = NULL;
    wf_model *own_model = build_case(&tiny_case);
    wf_net_params params = usual_params();
    assert_ok(wf_device_open(device->found.id, &own_device, &err));
    assert_ok(wf_net_create(own_device, own_model, &params, &net, &err));
    wf_device_destroy(own_device);
    wf_model_destroy(own_model);
    run_and_check(0, POSITIONS);
}

static void defaults_are_resolved(void **state) {
    (void)state;
    assert_ok(wf_net_create(device, model, NULL, &net, &err));
    const wf_net_params *params = wf_net_get_params(net);
    bool matrix = wf_device_get_info(device)->matrix > WF_MATRIX_OFF;
    assert_int_equal(params->max_batch, 256);
    assert_int_equal(params->slots, 2);
    assert_int_equal(params->precision, matrix ? WF_PRECISION_FP16 : WF_PRECISION_FP32);
    run_and_check(0, POSITIONS);
}

static void bad_params_are_named(void **state) {
    (void)state;
    const size_t size = sizeof(wf_net_params);
    bool cuda = strncmp(device->found.id, "cuda", 4) == 0;
    const struct {
        wf_net_params params;
        wf_status status;
        const char *words;
    } refusals[] = {{{0}, WF_INVALID, "WF_NET_PARAMS_INIT"},
                    {{size, .max_batch = UINT32_MAX}, WF_INVALID, "max_batch"},
                    {{size, .slots = 65}, WF_INVALID, "slots"},
                    {{size, .input_type = WF_INPUT_PACKED + 1}, WF_INVALID, "input_type"},
                    {{size, .precision = WF_PRECISION_FP8 + 1}, WF_INVALID, "precision"},
                    {{size, .fusion = WF_FUSION_OFF + 1}, WF_INVALID, "fusion"},
                    {{size, .gemm = WF_GEMM_HALF + 1}, WF_INVALID, "gemm"},
                    {{size, .algorithm = WF_ALGORITHM_WINOGRAD_1D + 1}, WF_INVALID, "algorithm"},
                    {{size, .matrix = WF_MATRIX_LAST + 1}, WF_INVALID, "matrix"},
                    {{size, .gemm = cuda ? WF_GEMM_CLBLAST : WF_GEMM_CUBLAS},
                     WF_UNSUPPORTED,
                     cuda ? "clblast" : "cublas"},
                    {{size, .precision = WF_PRECISION_FP32, .algorithm = WF_ALGORITHM_WINOGRAD_1D},
                     WF_UNSUPPORTED,
                     "matrix instructions"}};
    for (size_t i = 0; i < WF_COUNT(refusals); i++) {
        wf_net *refused = (wf_net *)&refused;
        assert_fails(wf_net_create(device, model, &refusals[i].params, &refused, &err),
                     refusals[i].status, refusals[i].words);
        assert_null(refused);
        assert_int_equal(wf_net_create(device, model, &refusals[i].params, &refused, NULL),
                         refusals[i].status);
    }

    struct {
        wf_net_params known;
        uint64_t added;
    } later = {{.size = sizeof later}, 1};
    assert_fails(wf_net_create(device, model, &later.known, &net, &err), WF_UNSUPPORTED,
                 "does not have");

    kernel_case wide = tiny_case;
    wide.in.width = 9;
    wf_model *wide_model = build_case(&wide);
    wf_net_params packed = {size, .input_type = WF_INPUT_PACKED};
    assert_fails(wf_net_create(device, wide_model, &packed, &net, &err), WF_UNSUPPORTED, "8x9");
    wf_model_destroy(wide_model);
}

static void null_arguments_are_refused(void **state) {
    (void)state;
    wf_net *other;
    wf_slot *slot;
    double rate;
    const void *inputs[PORTS] = {input_from(0, 0), NULL};
    float *outputs[PORTS] = {NULL};
    assert_fails(wf_net_create(NULL, model, NULL, &other, &err), WF_INVALID, "NULL");
    assert_fails(wf_net_create(device, NULL, NULL, &other, &err), WF_INVALID, "NULL");
    assert_fails(wf_net_create(device, model, NULL, NULL, &err), WF_INVALID, "NULL");
    assert_fails(wf_net_run(NULL, 1, inputs, outputs, &err), WF_INVALID, "NULL");
    assert_fails(wf_net_run(net, 1, NULL, outputs, &err), WF_INVALID, "NULL");
    assert_fails(wf_net_run(net, 1, inputs, NULL, &err), WF_INVALID, "NULL");
    assert_fails(wf_net_run(net, 1, inputs, outputs, &err), WF_INVALID, "input 1 is NULL");
    assert_fails(wf_net_acquire(NULL, &slot, &err), WF_INVALID, "NULL");
    assert_fails(wf_net_acquire(net, NULL, &err), WF_INVALID, "NULL");
    assert_fails(wf_slot_submit(NULL, 1, &err), WF_INVALID, "NULL");
    assert_fails(wf_slot_wait(NULL, &err), WF_INVALID, "slot");
    assert_fails(wf_net_measure_ceilings(net, &rate, NULL, &err), WF_INVALID, "NULL");
    assert_null(wf_slot_input(NULL, 0));
    assert_null(wf_slot_output(NULL, 0));
    wf_slot_release(NULL);
    wf_net_destroy(NULL);
}

typedef struct progress {
    char stage[64];
    uint32_t done, total, stages, faults;
} progress;

static void note_progress(void *user, const char *stage, uint32_t done, uint32_t total) {
    progress *p = user;
    bool same = strcmp(stage, p->stage) == 0;
    if (done > total || (same ? done <= p->done || total != p->total : p->done != p->total)) {
        print_error("%s %u/%u follows %s %u/%u\n", stage, done, total, p->stage, p->done, p->total);
        p->faults++;
    }
    snprintf(p->stage, sizeof p->stage, "%s", stage);
    p->done = done;
    p->total = total;
    p->stages += !same;
}

static void progress_reaches_the_end_of_each_stage(void **state) {
    (void)state;
    progress seen = {0};
    wf_net_params params = usual_params();
    params.progress = note_progress;
    params.progress_user = &seen;
    assert_ok(wf_net_create(device, model, &params, &net, &err));
    assert_int_equal(seen.faults, 0);
    assert_int_equal(seen.done, seen.total);
    assert_true(!device->backend || seen.stages >= 2);
}

/* ---- Profiling ---- */

static void check_pass(void *user, const wf_pass_profile *pass) {
    uint32_t *count = user;
    const wf_plan *plan = wf_schedule_plan(&net->schedule, MAX_BATCH);
    require(*count < plan->passes.count, "'%s' is one pass too many", pass->name);
    assert_string_equal(pass->name, plan->passes.at[(*count)++].name);
    require(isfinite(pass->seconds) && pass->seconds >= 0 && pass->bytes > 0 && pass->flops >= 0,
            "%s: %g s, %g bytes, %g flops", pass->name, pass->seconds, pass->bytes, pass->flops);
}

static void a_profile_reports_each_pass_and_gives_the_outputs(void **state) {
    (void)state;
    uint32_t count = 0;
    wf_slot *slot = acquire();
    fill(slot, 6, MAX_BATCH);
    assert_fails(wf_slot_profile(slot, 0, check_pass, &count, &err), WF_INVALID, "a batch of 0");
    if (device->backend) {
        assert_fails(wf_slot_profile(slot, 1, NULL, NULL, &err), WF_INVALID, "NULL");
        assert_ok(wf_slot_profile(slot, MAX_BATCH, check_pass, &count, &err));
        assert_int_equal(count, wf_schedule_plan(&net->schedule, MAX_BATCH)->passes.count);
        assert_slot_holds(slot, 6, MAX_BATCH);
    } else {
        assert_fails(wf_slot_profile(slot, 1, check_pass, &count, &err), WF_UNSUPPORTED,
                     "reference");
    }
    submit(slot, 1, 2);
    wait_and_check(slot, 1, 2);
    wf_slot_release(slot);
}

static void ceilings_are_positive_and_finite(void **state) {
    (void)state;
    double bytes = 0, flops = 0;
    if (!device->backend) {
        assert_fails(wf_net_measure_ceilings(net, &bytes, &flops, &err), WF_UNSUPPORTED,
                     "reference");
        return;
    }
    assert_ok(wf_net_measure_ceilings(net, &bytes, &flops, &err));
    require(bytes > 0 && flops > 0 && isfinite(bytes + flops), "%g B/s, %g flop/s", bytes, flops);
    run_and_check(0, 2);
}

static int make_model(void **state) {
    (void)state;
    model = build_case(&tiny_case);
    assert_non_null(model);
    expected = make_expected(model, POSITIONS, 1);
    return 0;
}

static int destroy_model(void **state) {
    (void)state;
    free_data(&expected);
    wf_model_destroy(model);
    return 0;
}

#define WITH_NET(test) cmocka_unit_test_setup_teardown(test, make_net, destroy_net)
#define MAKES_NET(test) cmocka_unit_test_teardown(test, destroy_net)

int main(int argc, char **argv) {
    int status = start_tests(argc, argv);
    if (status)
        return status;
    const struct CMUnitTest tests[] = {WITH_NET(a_slot_takes_one_batch_after_another),
                                       WITH_NET(slots_in_flight_keep_their_own_data),
                                       WITH_NET(calls_out_of_order_are_refused_and_harmless),
                                       WITH_NET(batches_and_ports_out_of_range_are_refused),
                                       WITH_NET(borrowing_every_slot_makes_the_net_busy),
                                       WITH_NET(release_and_destroy_wait_for_a_batch_in_flight),
                                       WITH_NET(nan_stays_in_its_position),
                                       WITH_NET(run_takes_any_count),
                                       WITH_NET(run_leaves_out_null_outputs),
                                       WITH_NET(more_threads_than_slots_share_a_net),
                                       MAKES_NET(a_net_outlives_its_device_and_model),
                                       MAKES_NET(defaults_are_resolved),
                                       MAKES_NET(bad_params_are_named),
                                       WITH_NET(null_arguments_are_refused),
                                       MAKES_NET(progress_reaches_the_end_of_each_stage),
                                       WITH_NET(a_profile_reports_each_pass_and_gives_the_outputs),
                                       WITH_NET(ceilings_are_positive_and_finite)};
    return close_device(cmocka_run_group_tests(tests, make_model, destroy_model));
}
